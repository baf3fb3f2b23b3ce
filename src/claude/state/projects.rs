//! The entries of `.claude.json` that are each one project's: its trust, local MCP servers and approvals.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::file::{CHECKOUTS, PROJECTS, SERVERS, State, digest};
use crate::claude::json::{Json, Object, child};

const TRUST: &str = "hasTrustDialogAccepted";

impl<'a> State<'a> {
    /// The `projects` entries, by path.
    pub fn projects(&self) -> Object<'a> {
        self.0.get(PROJECTS).cloned().and_then(|mut projects| projects.open().map(std::mem::take)).unwrap_or_default()
    }

    /// Removes every mention of the paths that `is_erased` picks, and returns those paths.
    pub fn remove_projects(&mut self, is_erased: impl Fn(&str) -> bool) -> Vec<String> {
        let mut erased = BTreeSet::new();
        let mut stays = |path: &String| {
            if is_erased(path) {
                erased.insert(path.clone());
            }
            !erased.contains(path)
        };
        if let Some(projects) = self.0.get_mut(PROJECTS).and_then(Json::open) {
            projects.retain(|path, _| stays(path));
        }
        if let Some(repositories) = self.0.get_mut(CHECKOUTS).and_then(Json::open) {
            repositories.retain(|_, list| {
                let Ok(mut paths) = serde_json::from_str::<Vec<String>>(&list.text()) else { return true };
                let before = paths.len();
                paths.retain(&mut stays);
                *list = Json::Texts(paths.clone());
                paths.len() == before || !paths.is_empty()
            });
        }
        erased.into_iter().collect()
    }

    /// The local servers of `entry` whose names this file's entry for `path` gives to other servers.
    pub fn clashing_servers(&mut self, path: &str, entry: Json) -> Vec<String> {
        let existing = child(&mut self.0, PROJECTS).and_then(|projects| projects.get(path).cloned());
        let Some(existing) = existing.map(entry_digests) else { return Vec::new() };
        let differing =
            entry_digests(entry).into_iter().filter(|(name, new)| existing.get(name).is_some_and(|old| old != new));
        differing.filter_map(|(name, _)| Some(name.strip_prefix(SERVERS)?.strip_prefix('.')?.into())).collect()
    }

    /// Removes each part of the entry for `path` that has its digest in `outdated`, and says whether there was any.
    pub fn remove_outdated(&mut self, path: &str, outdated: &EntryDigests) -> bool {
        let entry = child(&mut self.0, PROJECTS).and_then(|projects| projects.get_mut(path));
        let is_outdated = |name: &str, digest: &str| outdated.get(name).is_some_and(|it| it == digest);
        !outdated.is_empty() && entry.is_some_and(|entry| remove_parts(entry, is_outdated))
    }

    /// Adds what this file's entry for `path` lacks, and says whether there was any such thing.
    pub fn add_project(&mut self, path: &str, entry: Json<'a>) -> bool {
        let Some(projects) = child(&mut self.0, PROJECTS) else { return false };
        match projects.get_mut(path) {
            Some(existing) => fill(existing, entry),
            None => {
                projects.insert(path.into(), entry);
                true
            }
        }
    }
}

/// A digest of each value in a project's entry, and of each of its local servers.
pub type EntryDigests = BTreeMap<String, String>;

pub fn entry_digests(mut entry: Json) -> EntryDigests {
    let mut digests = EntryDigests::new();
    remove_parts(&mut entry, |name, digest| {
        digests.insert(name.into(), digest.into());
        false
    });
    digests
}

pub fn lacks_a_server(entry: Json, of: Json) -> bool {
    let own = entry_digests(entry);
    entry_digests(of).keys().any(|name| name.starts_with(SERVERS) && !own.contains_key(name))
}

/// The entry, less each part that is as it was `before`.
pub fn changes_in<'a>(mut entry: Json<'a>, before: &EntryDigests) -> Json<'a> {
    remove_parts(&mut entry, |name, digest| before.get(name).is_some_and(|it| it == digest));
    entry
}

/// Offers `is_removed` the name and digest of each value and each server, and returns whether it picked any.
fn remove_parts(entry: &mut Json, mut is_removed: impl FnMut(&str, &str) -> bool) -> bool {
    let Some(entry) = entry.open() else { return false };
    let mut removed =
        entry.extract_if(.., |key, value| key != SERVERS && is_removed(key, &digest(&[Some(value)]))).count();
    if let Some(servers) = entry.get_mut(SERVERS).and_then(Json::open) {
        let is_picked =
            |name: &String, server: &mut Json| is_removed(&format!("{SERVERS}.{name}"), &digest(&[Some(server)]));
        removed += servers.extract_if(.., is_picked).count();
    }
    removed > 0
}

/// Takes the servers whose text is picked out of a state file or a project's entry, and returns their names.
pub fn take_servers_if(holder: &mut Json, is_picked: impl Fn(&str) -> bool) -> Vec<String> {
    let Some(servers) = holder.open().and_then(|holder| holder.get_mut(SERVERS)?.open()) else { return Vec::new() };
    servers.extract_if(.., |_, server| is_picked(&server.text())).map(|(name, _)| name).collect()
}

/// An entry that holds nothing but the trust flag, if `entry` has it set.
pub fn trust_only(mut entry: Json<'_>) -> Option<Json<'_>> {
    let trusted = entry.open()?.get(TRUST)?.text() == "true";
    trusted.then(|| Json::Object([(TRUST.into(), Json::Raw(RawValue::TRUE))].into()))
}

/// Adds to a project's entry what it lacks of `source`, and returns whether there was any such thing.
fn fill<'a>(entry: &mut Json<'a>, mut source: Json<'a>) -> bool {
    let (Some(entry), Some(source)) = (entry.open(), source.open()) else { return false };
    let mut added = false;
    for (key, value) in source {
        // Claude fills an entry with defaults on first use, so no trust and an empty list count as lacking too.
        let is_lacking = entry.get(key).is_none_or(|present| match (&*present.text(), &*value.text()) {
            ("false", "true") => key == TRUST,
            (present, offered) => present == "[]" && offered != "[]",
        });
        if is_lacking {
            entry.insert(key.clone(), value.clone());
            added = true;
        } else if key == SERVERS
            && let (Some(servers), Some(offered)) = (child(entry, key), value.open())
        {
            let before = servers.len();
            for (name, server) in offered.drain(..) {
                servers.entry(name).or_insert(server);
            }
            added |= servers.len() > before;
        }
    }
    added
}
