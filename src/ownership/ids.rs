//! The ids that users see and type. Each names one folder.
//!
//! An instance keeps its id in the trash, and a later instance at its root may get the same. The one in the
//! trash then goes by its folder's name, `<id>-<time>`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::relation::Sighting;
use crate::failure::Failure;
use crate::model::{Id, SHORTEST_ID};
use crate::os::path;
use crate::store::trash::TrashEntry;
use crate::store::{Instance, Store};

pub struct Ids {
    /// How many folders have each.
    counts: HashMap<Id, usize>,
}

impl Ids {
    /// A folder that cannot be listed has no ids to show, and whoever lists it says why.
    pub fn of(store: &Store) -> Self {
        let trashed = store.trash().into_iter().flatten().map(|entry| entry.id);
        let mut counts = HashMap::new();
        for id in store.live_dirs().iter().flatten().filter_map(|dir| Id::at(dir)).chain(trashed) {
            *counts.entry(id).or_default() += 1;
        }
        Self { counts }
    }

    pub fn of_dir(&self, dir: &Path) -> String {
        match Id::at(dir).filter(|id| self.counts.get(id).is_none_or(|&count| count == 1)) {
            Some(id) => id.to_string(),
            None => dir.file_name().unwrap_or_default().to_string_lossy().into(),
        }
    }
}

/// The folder that `word` names, if it is an id or the start of one. `own` is the instance that is to adopt it, and so is not meant.
pub fn resolve(store: &Store, word: &Path, own: Option<&Path>) -> Result<Option<PathBuf>> {
    let whole = whole_id(store, word)?;
    let word = whole.as_deref().map_or(word, Path::new);
    let Some(id) = Id::at(word) else { return Ok(None) };
    let mut trashed = store.trash()?;
    trashed.retain(|entry| entry.id == id);
    if word.to_str().and_then(Id::parse).is_none() {
        return Ok(trashed.into_iter().map(|entry| entry.dir).find(|dir| path::name(dir) == path::name(word)));
    }
    let live = store.occupant(id)?.filter(|it| *it == id || trashed.is_empty()).map(|id| store.instance_dir(id));
    let live = live.filter(|dir| dir.is_dir());
    // What a move left in the trash only repeats another instance.
    if live.as_deref().is_some_and(|live| Some(live) != own) || !trashed.iter().all(TrashEntry::has_moved) {
        trashed.retain(|entry| !entry.has_moved());
    }
    let is_one_project =
        live.as_ref().is_none_or(|live| trashed.iter().all(|it| are_of_one_project(store, live, &it.dir)));
    match (live.clone().filter(|live| Some(live.as_path()) != own), &trashed[..]) {
        (live, []) => Ok(live),
        (Some(live), _) if is_one_project => Ok(Some(live)),
        (None, [only]) if is_one_project => Ok(Some(only.dir.clone())),
        _ => {
            let names: Vec<_> = trashed.iter().map(|entry| path::name(&entry.dir)).collect();
            let otherwise = if live.is_some() { "; for the live one, give its project's path" } else { "" };
            let failure = Failure::usage(format!("more than one instance has had the id {id}"));
            bail!(failure.hint(format!("those in the trash are {}{otherwise}", names.join(", "))))
        }
    }
}

/// The id that starts with `word`, unless a file or folder has that name.
fn whole_id(store: &Store, word: &Path) -> Result<Option<String>> {
    let is_a_start = |text: &&str| text.len() >= SHORTEST_ID && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(start) = word.to_str().filter(is_a_start).filter(|_| !word.exists()) else { return Ok(None) };
    let mut ids: Vec<_> = Ids::of(store).counts.into_keys().map(String::from).collect();
    ids.retain(|id| id.starts_with(start));
    ids.sort();
    if ids.len() > 1 {
        bail!(
            Failure::usage(format!("several ids start with `{start}`: {}", ids.join(", "))).hint("give more of the id")
        );
    }
    Ok(ids.pop())
}

fn are_of_one_project(store: &Store, one: &Path, other: &Path) -> bool {
    let loaded = Instance::load(one).ok().zip(Instance::load(other).ok());
    loaded.is_some_and(|(one, other)| Sighting::of(store, &one).agrees_with(Sighting::of(store, &other)))
}
