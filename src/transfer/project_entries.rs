//! The `projects` entries of `.claude.json`: trust, local MCP servers and approvals.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::report::Report;
use super::select::{Selection, Transfer};
use crate::claude::json::Json;
use crate::claude::state::{self, EntryDigests, State, StateFile};
use crate::claude::{folder, lock};
use crate::os::fs;
use crate::os::lock::LockBudget;

#[derive(Default)]
pub struct Entries {
    /// The source's entries that change the destination, as JSON text by their new paths.
    pub lacking: IndexMap<String, String>,
    /// For each of those, the parts that were taken before and have changed in the source since. They give way, unless
    /// they have changed in the destination too.
    pub outdated: HashMap<String, EntryDigests>,
    /// All that the source has for the project, by its paths there. `None` if the source could not be read.
    pub offered: Option<BTreeMap<String, EntryDigests>>,
    /// The paths of all the source's entries.
    pub paths: Vec<PathBuf>,
}

pub fn compare(transfer: &Transfer, exceptions: &mut Report) -> io::Result<Entries> {
    if matches!(transfer.selection, Selection::Only(_)) {
        return Ok(Default::default());
    }
    let source;
    let entries: Vec<(PathBuf, Json)> = match &transfer.from.index {
        Some(index) => {
            let parsed =
                index.project_entries.iter().map(|(path, text)| Ok((path.clone(), serde_json::from_str(text)?)));
            parsed.collect::<io::Result<_>>()?
        }
        None => {
            source = StateFile::read(&transfer.from.state_file)?;
            source.parse()?.projects().into_iter().map(|(path, entry)| (path.into(), entry)).collect()
        }
    };
    let taken = &transfer.from.taken;
    let mut found = Entries { paths: entries.iter().map(|(path, _)| path.clone()).collect(), ..Entries::default() };
    let mut offered = BTreeMap::new();
    let mut wanted = Vec::new();
    for (old_path, entry) in entries {
        let Some((path, entry)) = select(transfer, &old_path, entry) else { continue };
        let (old_path, now) = (old_path.to_string_lossy().into_owned(), state::entry_digests(entry.clone()));
        match taken.entries.get(&old_path) {
            None => wanted.push((path, entry)),
            Some(before) if *before == now => {}
            Some(before) => {
                let outdated = before.iter().filter(|(name, digest)| now.get(*name) != Some(digest));
                found.outdated.entry(path.clone()).or_default().extend(outdated.map(|(a, b)| (a.clone(), b.clone())));
                wanted.push((path, state::changes_in(entry, before)));
            }
        }
        offered.insert(old_path, now);
    }
    found.offered = Some(offered);
    if wanted.is_empty() {
        return Ok(found);
    }
    let destination = StateFile::read(&transfer.to.state_file)?;
    let mut state = destination.parse()?;
    if taken.is_estimate {
        // There is no telling what the user has removed from an entry since it was taken.
        let own = state.projects();
        for (path, entry) in &wanted {
            if own.get(path).is_some_and(|own| state::lacks_a_server(own.clone(), entry.clone())) {
                let why = "it has a local MCP server that this project lacks; `claudebox --import` fetches it";
                exceptions.left.push((transfer.from.state_file.clone(), why));
            }
        }
        wanted.retain(|(path, _)| !own.is_empty() && !own.contains_key(path));
    }
    for (path, entry) in wanted {
        let has_lost = found.outdated.get(&path).is_some_and(|outdated| state.remove_outdated(&path, outdated));
        for name in state.clashing_servers(&path, entry.clone()) {
            exceptions.leave_server(&transfer.from.state_file, &name);
        }
        if state.add_project(&path, entry.clone()) || has_lost {
            // The entries of a former path and of the present one come to the same place.
            let mut joined = State::default();
            let earlier = found.lacking.get(&path).cloned();
            if let Some(text) = &earlier {
                joined.add_project(&path, serde_json::from_str(text)?);
            }
            joined.add_project(&path, entry);
            found.lacking.extend(joined.projects().into_iter().map(|(path, entry)| (path, entry.text().into_owned())));
        }
    }
    Ok(found)
}

fn select<'j>(transfer: &Transfer, path: &Path, mut entry: Json<'j>) -> Option<(String, Json<'j>)> {
    let entry = match transfer.selection.owner() {
        Some(owner) if owner.periods(path).iter().any(|period| !period.is_shared) => entry,
        Some(owner) if owner.inherits_trust_from(path) && path != owner.project.root => state::trust_only(entry)?,
        Some(_) => return None,
        // An ancestor's flag was only lent to the instance. The user may have withdrawn it since.
        None if transfer.from.is_above_root(path) && entry.open().is_some_and(|entry| entry.len() == 1) => return None,
        None => entry,
    };
    Some((folder::spelling(&transfer.map.apply(path)).into(), entry))
}

/// Returns how many of the entries changed something.
pub fn add(entries: &Entries, state_file: &Path, budget: &LockBudget) -> io::Result<usize> {
    fs::create_private_dir(state_file.parent().unwrap_or(state_file))?;
    let _lock = lock::take(state_file, budget)?;
    let file = StateFile::read(state_file)?;
    let mut state = file.parse()?;
    let mut added = 0;
    for (path, entry) in &entries.lacking {
        let has_lost = entries.outdated.get(path).is_some_and(|outdated| state.remove_outdated(path, outdated));
        added += usize::from(state.add_project(path, serde_json::from_str(entry)?) || has_lost);
    }
    if added > 0 {
        state.save(state_file)?;
    }
    Ok(added)
}

/// Gives entries another path, all at once. `new_path` returns `None` for those that keep theirs.
pub fn refile(state_file: &Path, budget: &LockBudget, new_path: impl Fn(&Path) -> Option<PathBuf>) -> io::Result<()> {
    let is_moved = |path: &str| new_path(path.as_ref()).is_some();
    if !StateFile::read(state_file)?.parse()?.projects().keys().any(|path| is_moved(path)) {
        return Ok(());
    }
    let _lock = lock::take(state_file, budget)?;
    let file = StateFile::read(state_file)?;
    let mut state = file.parse()?;
    let entries = state.projects();
    state.remove_projects(is_moved);
    for (old, entry) in entries {
        let Some(new) = new_path(old.as_ref()) else { continue };
        let new = folder::spelling(&new);
        // Two servers cannot have one name, so the entry also stays where it was.
        if !state.clashing_servers(&new, entry.clone()).is_empty() {
            state.add_project(&old, entry.clone());
        }
        state.add_project(&new, entry);
    }
    state.save(state_file).map(drop)
}
