//! What rules gave a project where it was before. Rules go by path, so a launch checks that a move has lost none.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::{FolderId, Identity};
use crate::resolve::{Project, Workspace};
use crate::store::{GivenSetting, Instance};

/// What the config gives at the path of the project's last launch under a rule, if the project has left that.
/// `recorded` is its instance.
pub fn left_behind(ws: Workspace, project: &Project, recorded: Option<&Instance>) -> io::Result<Vec<GivenSetting>> {
    let own = Identity::of(&project.natural_root).map(|repository| repository.id);
    // A worktree that has lost its repository still has its rules from there.
    let main = recorded.and_then(|it| it.record.seen.main_checkout.as_ref());
    let renamed = recorded.filter(|it| it.root != project.root).and_then(|it| it.record.seen.identity.as_ref());
    for repository in own.into_iter().chain(main.into_iter().chain(renamed).map(|folder| folder.id)) {
        if let Some(path) = noted_path(ws, repository)? {
            let has_left = path != project.natural_root;
            return Ok(if has_left { given_at(ws, &path) } else { Vec::new() });
        }
    }
    Ok(Vec::new())
}

/// Where no rule covers the path any more, its rule may have been given a new path with a slip in it. So any rule for a
/// folder that does not exist may be the one.
fn given_at(ws: Workspace, path: &Path) -> Vec<GivenSetting> {
    let config = &ws.resolver.config;
    let mut settings = config.settings_for(path);
    if settings.rules.is_empty() {
        settings.rules.extend(config.rules.iter().filter(|rule| !rule.origin.path.exists()).cloned());
    }
    settings.given(path)
}

/// What an instance's history was made under, and is to keep wherever it goes.
pub fn to_pass_on(ws: Workspace, instance: &Instance) -> Vec<GivenSetting> {
    let repository = instance.record.seen.repository();
    let noted = repository.and_then(|repository| noted_path(ws, repository.id).ok()?);
    let path = noted.unwrap_or_else(|| repository.map_or(&instance.root, |it| &it.path).clone());
    [instance.record.given.clone(), ws.resolver.config.settings_for(&path).given(&path)].concat()
}

/// Whether the last launch of the instance's project was under a rule.
pub fn was_ruled(ws: Workspace, instance: &Instance) -> io::Result<bool> {
    let Some(repository) = instance.record.seen.repository() else { return Ok(false) };
    Ok(noted_path(ws, repository.id)?.is_some())
}

fn noted_path(ws: Workspace, repository: FolderId) -> io::Result<Option<PathBuf>> {
    Ok(ws.store.repository_note(repository)?.map(|note| note.path))
}
