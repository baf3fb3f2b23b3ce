//! What a base has under a project's paths, and is not that project's to take.
//!
//! A base files history by path, and keeps its originals when a project, a worktree or a conversation moves on.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::locator::Locator;
use super::sighting::Sighting;
use crate::catalog::{self, Transcript};
use crate::claude::records;
use crate::resolve::{Owner, Project, Workspace};
use crate::store::{FormerProject, Instance, InstanceKey, Key, LastSeen, Store};

/// Until when an earlier project had this one's root, if one did. What the base got until then is that project's.
pub fn others_until(locator: &mut Locator, project: &Project, base: &InstanceKey) -> io::Result<Option<SystemTime>> {
    let store = locator.ws.store;
    let own = project.identity.as_ref().map(|identity| identity.id);
    let departed = store.former_project(base.in_slot(0).id(&project.root))?;
    let departed =
        departed.filter(|(former, _)| Some(former.folder) != own && !takes_over(locator.ws, project, former));
    let mut predecessors = locator.predecessors(project)?;
    predecessors.retain(|other| other.record.seen.identity.is_some());
    let launches = predecessors.iter().filter_map(Instance::last_launched).chain(departed.map(|(_, time)| time));
    let born = own.and_then(|folder| folder.born());
    // A project that had a worktree here goes on elsewhere, so its launches say nothing of this path.
    let was_a_checkout = || store.find(&[Key::Checkout(&project.root)]).iter().any(|it| !is_of(project, it));
    Ok(match launches.max() {
        Some(launched) => born.max(Some(launched)),
        None => born.filter(|_| was_a_checkout()),
    })
}

/// Whether the root's tombstone keeps the base's history and trust from a new instance of this project.
pub fn is_barred(ws: Workspace, project: &Project, base: &InstanceKey) -> bool {
    let id = base.in_slot(0).id(&project.root);
    let is_its_own =
        || matches!(ws.store.former_project(id), Ok(Some((former, _))) if takes_over(ws, project, &former));
    ws.store.tombstone(id).exists() && !is_its_own()
}

/// Whether it is a project that was pruned, come back, or a clone of that.
fn takes_over(ws: Workspace, project: &Project, former: &FormerProject) -> bool {
    let Some(deleted) = &former.deleted else { return false };
    let unknown = Project::absent(&project.root, &ws.resolver.config).seen(&ws.store.home, None);
    let seen = LastSeen { lineage: deleted.lineage.clone(), ..unknown };
    project.identity.as_ref().is_some_and(|identity| identity.id == former.folder)
        || Sighting::at(&project.root, &seen).is_succeeded_by(project)
}

/// The transcripts in a backup that have been moved since, each with its copy: in another folder of `into`, as after a
/// `/cd` within the project, or in another instance.
pub fn moved_since(store: &Store, backup: &Path, into: &Instance) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let moved = store.moved_conversations()?;
    let held = by_id(&into.dir);
    let dirs = if moved.is_empty() { Vec::new() } else { store.current_dirs()? };
    let mut pairs = Vec::new();
    // The copy plan reports what cannot be listed.
    for old in catalog::conversations_in(backup).into_iter().flatten() {
        let id = old.id().unwrap_or_default();
        let copies = match held.get(id) {
            Some(copy) if has_moved_apart(copy, &old) => vec![copy.clone()],
            None if moved.get(id).is_some_and(|note| !note.leads_to(old.folder_name())) => {
                dirs.iter().flat_map(|dir| catalog::with_id(dir, id)).collect()
            }
            None if moved.contains_key(id) => in_namesakes(store, &old, &into.root),
            _ => continue,
        };
        pairs.extend(copies.into_iter().map(|copy| (old.file.clone(), copy.file)));
    }
    Ok(pairs)
}

/// The copies of a transcript in other projects than the one at `root` whose paths give the same folder name. The note
/// on a move cannot tell those apart.
fn in_namesakes(store: &Store, original: &Transcript, root: &Path) -> Vec<Transcript> {
    let others = store.instances().unwrap_or_default().into_iter().filter(|other| other.root != root);
    let copies = others.flat_map(|other| catalog::with_id(&other.dir, original.id().unwrap_or_default()));
    copies.filter(|copy| copy.folder_name() == original.folder_name()).collect()
}

/// The transcripts of a copied base that these instances, copied with it, have in another folder, each with that copy.
pub fn filed_elsewhere<'d>(base: &Path, instances: impl Iterator<Item = &'d Path>) -> Vec<(PathBuf, PathBuf)> {
    let held: HashMap<_, _> = instances.flat_map(by_id).collect();
    let with_copy = |original: Transcript| {
        let copy = held.get(original.id()?).filter(|copy| copy.folder_name() != original.folder_name())?;
        Some((original.file, copy.file.clone()))
    };
    // The copy plan reports what cannot be listed.
    catalog::conversations_in(base).into_iter().flatten().filter_map(with_copy).collect()
}

/// Under another home every folder has another name, so only their records of a move tell.
fn has_moved_apart(a: &Transcript, b: &Transcript) -> bool {
    let last_move = |it: &Transcript| records::relocation(&it.file).ok().map(|moved| moved.map(|moved| moved.time));
    a.folder_name() != b.folder_name() && last_move(a).zip(last_move(b)).is_some_and(|(a, b)| a != b)
}

fn by_id(config_dir: &Path) -> HashMap<String, Transcript> {
    let transcripts = catalog::conversations_in(config_dir).into_iter().flatten();
    transcripts.filter_map(|it| Some((it.id()?.to_owned(), it))).collect()
}

fn is_of(project: &Project, instance: &Instance) -> bool {
    instance.root == project.natural_root
        || instance.record.seen.identity.as_ref().zip(project.identity.as_ref()).is_some_and(|(a, b)| a.id == b.id)
}

/// The base's transcripts that have gone on in another folder: one of `own`, the project's instance, or
/// another project's.
pub fn moved_on(store: &Store, base: &Path, owner: &Owner, own: Option<&Instance>) -> io::Result<Vec<PathBuf>> {
    let moved = store.moved_conversations()?;
    let held = own.map(|own| by_id(&own.dir)).unwrap_or_default();
    if moved.is_empty() && held.is_empty() {
        return Ok(Vec::new());
    }
    let has_moved_on = |original: &Transcript| {
        let id = original.id().unwrap_or_default();
        let folder = original.folder_name();
        let is_in_a_namesake =
            || in_namesakes(store, original, &owner.project.root).iter().any(|it| it.modified >= original.modified);
        moved.get(id).is_some_and(|note| note.supersedes(folder, original.modified) || is_in_a_namesake())
            || held.get(id).is_some_and(|it| it.folder_name() != folder && it.modified >= original.modified)
    };
    // The copy plan reports what cannot be listed.
    let folders = catalog::folders_of(base, owner).unwrap_or_default();
    let originals = folders.iter().flat_map(|folder| catalog::transcripts_in(folder)).flatten();
    Ok(originals.filter(has_moved_on).map(|original| original.file).collect())
}
