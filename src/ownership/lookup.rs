//! Finding instances from what a user types: an id, or a project's path.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::claude::records;
use crate::model::Id;
use crate::os::path;
use crate::os::path::resolve;
use crate::resolve::{Fit, Project, Target, Workspace};
use crate::store::trash::Entry;
use crate::store::{Instance, NewerFormat};
use crate::{catalog, store};

/// The folders of the instance that `word` names by its id or by its folder's name: the live one, then
/// those in the trash, latest first.
pub fn by_id(ws: Workspace, word: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(id) = Id::at(word) else { return Ok(Vec::new()) };
    let is_bare_id = word.to_str().and_then(Id::parse).is_some();
    let mut dirs = ws.store.live_and_trashed_dirs()?;
    dirs.retain(|dir| Id::at(dir) == Some(id) && (is_bare_id || path::name(dir) == path::name(word)));
    Ok(dirs)
}

/// The instances of the project that is or was at an absolute path, in the trash or not. For each name,
/// the one that a launch there would have used comes first.
pub fn by_path(ws: Workspace, given: &Path) -> io::Result<Vec<Instance>> {
    // The old path may now be a link to the new one, or a worktree or subfolder of the project meant.
    let unlinked = given.parent().zip(given.file_name()).map(|(parent, name)| resolve(parent).join(name));
    let real = resolve(given);
    let enclosing = real.is_dir().then(|| ws.resolver.project_at(&real).root);
    let mut found: Vec<_> =
        ws.store.live_and_trashed_dirs()?.iter().filter_map(|dir| Instance::load(dir).ok()).collect();
    let root =
        [unlinked, Some(real), enclosing].into_iter().flatten().find(|root| found.iter().any(|it| it.root == *root));
    let Some(root) = root else { return Ok(Vec::new()) };
    found.retain(|instance| instance.root == root);

    let target = root.is_dir().then(|| Target::usual(ws.resolver, ws.store, ws.resolver.project_at(&root)));
    found.sort_by_cached_key(|instance| {
        let is_other_project =
            target.as_ref().is_some_and(|target| target.project.fit(&instance.record.seen) == Fit::Unrelated);
        let is_other_base = target.as_ref().is_some_and(|target| !target.which.has_same_base(&instance.record.which));
        let is_trashed = Entry::at(&instance.dir).is_some();
        (is_other_project, is_other_base, is_trashed, std::cmp::Reverse(instance.last_launched()))
    });
    Ok(found)
}

/// The instance at `dir`, for its history's sake. Where its record is damaged, the rest is guessed.
pub fn salvage(ws: Workspace, dir: &Path) -> Result<Instance> {
    let damage = match Instance::load(dir) {
        Err(e) if !e.is::<NewerFormat>() => e,
        loaded => return loaded,
    };
    let first_cwd = || {
        let mut transcripts = catalog::conversations_in(dir).into_iter().flatten();
        transcripts.find_map(|transcript| Some(records::origin(&transcript.file).ok()??.cwd))
    };
    let root = store::recorded_root(dir).ok().filter(|root| root.is_absolute()).or_else(first_cwd);
    let Some(id) = Id::at(dir) else { return Err(damage) };
    let project = Project::absent(root.as_ref().unwrap_or(&ws.store.home), &ws.resolver.config);
    let guessed = Target::usual(ws.resolver, ws.store, project).instance(ws.resolver, ws.store, 0, None);
    let record = Instance::load_record(dir).map_or(guessed.record, |(record, _)| record);
    Ok(Instance { id, dir: dir.into(), record, ..guessed })
}
