//! Finding instances from what a user types: an id, or a project's path.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::relation::{Sighting, Whereabouts};
use super::survey::Survey;
use super::{choose, ids};
use crate::catalog::salvage::salvage;
use crate::failure::Failure;
use crate::model::{Id, Name};
use crate::os::path::resolve;
use crate::resolve::search::Reach;
use crate::resolve::{Target, Workspace};
use crate::store::Instance;
use crate::store::trash::TrashEntry;

pub const SEE_LIST: &str = "`claudebox --list` shows them";

/// A command's argument, and what it comes to if it is a path.
pub struct PathOrId<'a> {
    pub word: &'a Path,
    pub absolute: PathBuf,
}

/// The folder of the instance that a launch of this target would use.
pub fn of_target(ws: Workspace, target: &Target) -> Result<PathBuf> {
    let failure = || Failure::general(format!("no history is kept for {}", target.project.root.display()));
    Ok(choose::plan(ws, target)?.recorded.ok_or_else(|| failure().hint(SEE_LIST))?.dir)
}

/// The same for the instance that the user named. `name` is what they gave with `--instance`.
pub fn named(ws: Workspace, name: Option<&Name>, given: &PathOrId) -> Result<PathBuf> {
    if let Some(dir) = ids::resolve(ws.store, given.word, None)? {
        if name.is_some() {
            bail!(Failure::usage("give a name or an id, not both"));
        }
        return Ok(dir);
    }
    let mut instances = by_path(ws, &given.absolute)?.into_iter();
    if let Some(found) = instances.find(|it| it.record.key.name.as_ref() == name && !is_retired(it)) {
        return Ok(found.dir);
    }
    let word = given.word.display();
    let failure = match given.word.to_str().and_then(Id::parse) {
        Some(id) => Failure::general(format!("there is no instance {id}")),
        None => Failure::usage(format!("`{word}` is neither an instance's id nor the path of a project that has one")),
    };
    bail!(failure.hint(SEE_LIST))
}

/// The instances that `--adopt` is to copy, each with the target that it goes into. An id means one; a path
/// means one of each name, which it keeps.
pub fn to_adopt(ws: Workspace, target: &Target, given: &PathOrId) -> Result<Vec<(Instance, Target)>> {
    let own_dir = |target: &Target| choose::plan(ws, target).map(|plan| plan.wanted.dir);
    if let Some(dir) = ids::resolve(ws.store, given.word, Some(&own_dir(target)?))? {
        return Ok(vec![(salvage(ws.store, ws.resolver, &dir)?.instance, target.clone())]);
    }
    let mut sources: Vec<(Instance, Target)> = Vec::new();
    for old in by_path(ws, &given.absolute)? {
        let key = &old.record.key;
        let destination = target.named(key.name.clone(), key.temp);
        let is_wanted = target.key.name.is_none() || key.name == target.key.name;
        let is_taken = sources.iter().any(|(_, taken)| taken.key.name == key.name);
        if is_wanted && !is_taken && old.dir != own_dir(&destination)? {
            sources.push((old, destination));
        }
    }
    Ok(sources)
}

/// The instances, in the trash or not, of the project that is at an absolute path. If none is, those of one
/// that was there and is not to be found. For each name, the one that a launch would use comes first.
fn by_path(ws: Workspace, given: &Path) -> Result<Vec<Instance>> {
    // The old path may now be a link to the new one.
    let unlinked = given.parent().zip(given.file_name()).map(|(parent, name)| resolve(parent).join(name));
    let real = resolve(given);
    let there = real.is_dir().then(|| ws.resolver.project_at(&real).root);
    let survey = Survey::new(ws, Reach::Nearby, [&*real])?;
    let mut recorded_there = Vec::new();
    let mut now_there = Vec::new();
    for instance in survey.instances.iter().map(|it| it.instance.clone()) {
        let was_there = instance.root == real || Some(&instance.root) == unlinked.as_ref();
        match survey.whereabouts(&instance) {
            Ok(Whereabouts::Found(it)) if Some(&it.root) == there.as_ref() => now_there.push(instance),
            Ok(Whereabouts::Gone | Whereabouts::Absorbed(_)) if was_there => recorded_there.push(instance),
            Err(e) if was_there => return Err(e.into()),
            _ => {}
        }
    }
    let mut found = if recorded_there.is_empty() { now_there } else { recorded_there };
    let project = there.map(|root| ws.resolver.project_at(&root));
    let folder_there = project.as_ref().and_then(|project| Some(project.identity.as_ref()?.id));
    let base = project.map(|project| Target::usual(ws.resolver, ws.store, project).key);
    found.sort_by_cached_key(|instance| {
        let is_on_its_base = base.as_ref().is_none_or(|base| base.has_same_base(&instance.record.key));
        let has_this_folder = Sighting::of(ws.store, instance).folder() == folder_there;
        Reverse((is_on_its_base, !instance.is_in_trash(), has_this_folder, instance.last_launched()))
    });
    Ok(found)
}

fn is_retired(instance: &Instance) -> bool {
    TrashEntry::at(&instance.dir).is_some_and(|entry| !entry.may_return())
}
