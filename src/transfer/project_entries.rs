//! The `projects` entries of `.claude.json`: trust, local MCP servers and approvals.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::report::Report;
use super::select::{Selection, Transfer};
use crate::claude::json::Json;
use crate::claude::state::{self, StateFile};
use crate::claude::{folder, lock};
use crate::os::fs;
use crate::os::lock::LockBudget;

/// The source's entries that add something to the destination, and the paths of all those that were looked at.
pub fn lacking(transfer: &Transfer, exceptions: &mut Report) -> io::Result<(IndexMap<String, String>, Vec<PathBuf>)> {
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
    let keys = entries.iter().map(|(path, _)| path.clone()).collect();
    let mut wanted: Vec<_> = entries.into_iter().filter_map(|(path, entry)| select(transfer, &path, entry)).collect();
    if !wanted.is_empty() {
        let destination = StateFile::read(&transfer.to.state_file)?;
        let mut state = destination.parse()?;
        for (path, entry) in &wanted {
            for name in state.clashing_servers(path, entry.clone()) {
                exceptions.leave_server(&transfer.from.state_file, &name);
            }
        }
        wanted.retain(|(path, entry)| state.add_project(path, entry.clone()));
    }
    Ok((wanted.into_iter().map(|(path, entry)| (path, entry.text().into_owned())).collect(), keys))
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

/// Returns how many of the entries added something.
pub fn add(entries: &IndexMap<String, String>, state_file: &Path, budget: &LockBudget) -> io::Result<usize> {
    fs::create_private_dir(state_file.parent().unwrap_or(state_file))?;
    let _lock = lock::take(state_file, budget)?;
    let file = StateFile::read(state_file)?;
    let mut state = file.parse()?;
    let mut added = 0;
    for (path, entry) in entries {
        added += usize::from(state.add_project(path, serde_json::from_str(entry)?));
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
