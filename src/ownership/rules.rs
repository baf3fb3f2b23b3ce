//! What rules gave a project where it was before. Rules go by path, so a launch checks that a move has lost none.

use std::io;
use std::path::PathBuf;

use crate::model::Identity;
use crate::resolve::{Project, Workspace};
use crate::store::{GivenSetting, Instance, RepositoryNote};

/// What the project had at its last launch under a rule, if it has left that path. `recorded` is its instance.
pub fn left_behind(ws: Workspace, project: &Project, recorded: Option<&Instance>) -> io::Result<Vec<GivenSetting>> {
    let own = Identity::of(&project.natural_root);
    // A worktree that has lost its repository still has its rules from there.
    let main = recorded.and_then(|it| it.record.seen.main_checkout.as_ref());
    // The repository may have been moved into a new folder, and not with its own.
    let renamed = recorded.filter(|it| it.root != project.root).map(|it| &it.record.seen);
    let earlier = renamed.into_iter().flat_map(|seen| seen.repository().into_iter().chain(&seen.identity));
    for repository in own.iter().chain(main).chain(earlier) {
        if let Some(note) = ws.store.repository_note(repository.id)? {
            return Ok(if note.path == project.natural_root { Vec::new() } else { still_meant(ws, note) });
        }
    }
    Ok(Vec::new())
}

/// What the config gives at the noted path now. A rule may have been given another path since, with a slip or not, so
/// then it is also what the project got there and some rule still gives.
fn still_meant(ws: Workspace, note: RepositoryNote) -> Vec<GivenSetting> {
    let config = &ws.resolver.config;
    let mut meant = config.settings_for(&note.path).given(&note.path);
    let has_its_path = |path: &PathBuf| config.origins().any(|rule| rule.path == *path);
    if note.rules.is_empty() || !note.rules.iter().all(has_its_path) {
        let anywhere = config.rules.iter().flat_map(|rule| rule.given(&note.path));
        let was_given = |now: &GivenSetting| note.given.iter().any(|old| old.key == now.key && old.value == now.value);
        meant.extend(anywhere.filter(was_given));
    }
    meant
}

/// What an instance's history was made under, and is to keep wherever it goes.
pub fn to_pass_on(ws: Workspace, instance: &Instance) -> Vec<GivenSetting> {
    let repository = instance.record.seen.repository();
    let path = repository.map_or(&instance.root, |it| &it.path);
    let by_rules = match repository.and_then(|it| ws.store.repository_note(it.id).ok()?) {
        Some(note) => still_meant(ws, note),
        None => ws.resolver.config.settings_for(path).given(path),
    };
    [instance.record.given.clone(), by_rules].concat()
}

/// Whether the last launch of the instance's project was under a rule.
pub fn was_ruled(ws: Workspace, instance: &Instance) -> io::Result<bool> {
    let Some(repository) = instance.record.seen.repository() else { return Ok(false) };
    Ok(ws.store.repository_note(repository.id)?.is_some())
}
