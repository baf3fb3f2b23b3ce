//! Which project was at a path when Claude's `/cd` took a conversation there. It may have moved since, and another
//! may have the path now.

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use super::locator::{Locator, Whereabouts};
use super::sighting::Sighting;
use crate::model::{Identity, Rename};
use crate::os::fs;
use crate::os::path::resolve;
use crate::resolve::Project;
use crate::store::{Instance, Key};

pub struct NewOwner {
    pub project: Project,
    /// How it and its checkouts have been renamed since, the deepest first.
    pub renames: Vec<Rename>,
    /// Its instance, if the project is gone.
    pub pinned: Option<Instance>,
}

/// The project that was at `cwd` when a conversation went there, which was at some time during `arrival`.
pub fn project_then_at(
    locator: &mut Locator,
    holder: &Instance,
    cwd: &Path,
    arrival: RangeInclusive<SystemTime>,
) -> io::Result<Option<NewOwner>> {
    let ws = locator.ws;
    let (earliest, moved_by) = arrival.into_inner();
    let unmoved = |project| NewOwner { project, renames: Vec::new(), pinned: None };
    let is_old_enough = |folder: &Identity| folder.id.born().is_none_or(|born| born <= moved_by);
    let there = cwd.canonicalize().ok().filter(|dir| Identity::of(dir).as_ref().is_some_and(is_old_enough));
    let now = there.map(|dir| ws.resolver.project_at(&dir));

    // It is seldom that the folder is gone, so reading every record then costs little.
    let mut earlier = match &now {
        Some(project) => ws.store.find(&[Key::Root(&project.root)]),
        None => ws.store.current_dirs()?.iter().filter_map(|dir| Instance::load(dir).ok()).collect(),
    };
    let retired = ws.store.trash()?.into_iter().filter(|it| it.was_trashed_since(earliest) && it.has_moved());
    earlier.extend(retired.filter_map(|entry| Instance::load(&entry.dir).ok()));
    // A checkout that was made later says nothing of who had its path then.
    let depth_of_place = |other: &Instance| {
        let checkouts = other.record.seen.checkouts.iter().filter(|it| is_old_enough(it)).map(|it| &*it.path);
        // A folder that is gone from a repository around the holder's may have been the holder's own worktree.
        let has_subfolder =
            |place: &Path| other.record.seen.lineage.is_some() && (now.is_some() || !holder.root.starts_with(place));
        let reaches = |place: &&Path| cwd == *place || (cwd.starts_with(place) && has_subfolder(place));
        checkouts.chain([&*other.root]).filter(reaches).map(|place| place.components().count()).max()
    };
    earlier.retain(|other| depth_of_place(other).is_some() && now.as_ref().is_none_or(|it| it.root == other.root));
    earlier.retain(|other| other.record.seen.identity.as_ref().is_some_and(is_old_enough));
    // Of those that have been at the path, the last one to be launched there before the move is meant.
    let was_launched_before = |other: &Instance| other.last_launched().is_some_and(|time| time <= moved_by);
    earlier.retain(|other| now.is_none() || was_launched_before(other));
    let rank =
        |it: &Instance| (depth_of_place(it), was_launched_before(it), it.record.key.name.is_none(), it.last_launched());
    let Some(other) = earlier.into_iter().max_by_key(rank) else { return Ok(now.map(unmoved)) };
    Ok(match (locator.locate(Sighting::of(ws.store, &other))?, now) {
        (Whereabouts::Moved(project), Some(newcomer)) if was_renamed_before(&other.root, &project.root, earliest) => {
            Some(unmoved(newcomer))
        }
        (Whereabouts::Moved(project), _) | (Whereabouts::At(project), None) => {
            let renames = project.renames_since(&other.root, &other.record.seen);
            // Under `scope = "path"`, only this says which of the repositories it is.
            let there = Rename::apply(&renames, cwd).canonicalize().map(|dir| ws.resolver.project_at(&dir));
            let project = there.ok().filter(|there| there.root == project.root).unwrap_or(project);
            Some(NewOwner { renames, ..unmoved(project) })
        }
        (_, Some(project)) => Some(unmoved(project)),
        (Whereabouts::Gone, None) if !other.is_in_trash() => {
            let project = Project::absent_from(&other, &ws.resolver.config);
            Some(NewOwner { pinned: Some(other), ..unmoved(project) })
        }
        _ => None,
    })
}

/// Whether the folder at `new` had left `old`, which another has now, by that time. A rename sets a folder's ctime, so
/// it is proof enough if none has changed since on the way to one of the two, from where their paths part.
fn was_renamed_before(old: &Path, new: &Path, time: SystemTime) -> bool {
    let is_unchanged = |dir: &Path| dir.metadata().is_ok_and(|metadata| fs::ctime(&metadata) < time);
    let has_stayed = |path: &Path, other: &Path| {
        !other.starts_with(path) && path.ancestors().take_while(|dir| !other.starts_with(dir)).all(is_unchanged)
    };
    has_stayed(new, old) || has_stayed(old, new)
}

/// Whether the project that is at `cwd` had been launched there by that time, which proves that it had the path then.
pub fn had_an_instance_by(locator: &mut Locator, cwd: &Path, time: SystemTime) -> bool {
    let project = locator.ws.resolver.project_at(&resolve(cwd));
    let is_old_enough = |it: &&Instance| it.dir.metadata().and_then(|it| it.created()).is_ok_and(|born| born <= time);
    let here = locator.ws.store.find(&[Key::Root(&project.root)]);
    cwd.is_dir() && here.iter().filter(is_old_enough).any(|it| locator.relate_to(&project, it).is_proved())
}
