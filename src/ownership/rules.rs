//! What rules gave a project where it was before. Rules go by path, so a launch checks that a move has lost none.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::model::Identity;
use crate::os::fs::Optional;
use crate::resolve::config::Config;
use crate::resolve::rule::Rule;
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
    let mut given = unless_at(ws, &project.natural_root, own.iter().chain(main).chain(earlier))?;
    if project.top() != project.natural_root {
        given.extend(unless_at(ws, project.top(), Identity::of(project.top()).iter())?);
    }
    Ok(given)
}

/// What the first of these folders to have a note was given, unless that was at `path`.
fn unless_at<'f>(
    ws: Workspace,
    path: &Path,
    folders: impl Iterator<Item = &'f Identity>,
) -> io::Result<Vec<GivenSetting>> {
    for folder in folders {
        if let Some(note) = ws.store.repository_note(folder.id)? {
            return Ok(if note.path == path { Vec::new() } else { still_meant(ws, note) });
        }
    }
    Ok(Vec::new())
}

/// What the noted rules give now, and any that has come to cover the noted path. The user may have edited a rule's path
/// since, rightly or not. The project is then also owed whatever it had that some rule still gives.
fn still_meant(ws: Workspace, note: RepositoryNote) -> Vec<GivenSetting> {
    let Ok(other) = other_config(ws, &note.config) else { return note.given };
    let config = other.as_ref().unwrap_or(&ws.resolver.config);
    let mut settings = config.settings_for(&note.path);
    let had_followed = |rule: &&Rule| note.rules.contains(&rule.origin.path) && !rule.covers(&note.path);
    settings.rules.splice(..0, config.rules.iter().filter(had_followed).cloned());
    let mut meant = settings.given(&note.path);

    let is_in_config = |path: &PathBuf| config.origins().any(|rule| rule.path == *path);
    if note.rules.is_empty() || !note.rules.iter().all(is_in_config) {
        let anywhere = config.rules.iter().flat_map(|rule| rule.given(&note.path));
        let was_given = |now: &GivenSetting| note.given.iter().any(|old| old.key == now.key && old.value == now.value);
        meant.extend(anywhere.filter(was_given));
    }
    meant
}

/// The configs that the user's other terminals read: those of earlier launches, and the usual one if this launch has
/// none. One that is broken is an error only if it has had a rule for a folder above `cwd`.
pub fn other_configs(ws: Workspace, cwd: &Path) -> anyhow::Result<Vec<Config>> {
    let noted = ws.store.rule_folders()?;
    let mut files: BTreeSet<_> = noted.iter().map(|it| it.config.clone()).collect();
    if ws.resolver.config.file.is_none() {
        files.insert(Config::usual_path(&ws.resolver.home));
    }
    let mut configs = Vec::new();
    for file in files {
        match other_config(ws, &file) {
            Ok(config) => configs.extend(config),
            Err(e) if noted.iter().any(|it| it.config == file && cwd.starts_with(&it.folder.path)) => {
                return Err(e.into());
            }
            Err(_) => {}
        }
    }
    Ok(configs)
}

/// The config in `file`, unless that is this launch's own or has been deleted. A relative path would lead into the
/// project, from which nothing is read as config.
pub fn other_config(ws: Workspace, file: &Path) -> Result<Option<Config>, Failure> {
    let is_own = file == Config::path(&ws.resolver.env, &ws.resolver.home);
    if is_own || file.is_relative() || matches!(file.symlink_metadata().optional(), Ok(None)) {
        return Ok(None);
    }
    Config::read(file, ws.store).map(Some)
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
