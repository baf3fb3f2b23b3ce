//! Reading an instance whose record may be damaged, for its history's sake.

use std::io;
use std::path::Path;

use anyhow::Result;

use super::transcript::conversations_in;
use crate::claude::records;
use crate::model::Id;
use crate::os::fs;
use crate::resolve::{Project, Resolver, Target};
use crate::store::{self, Instance, NewerFormat, Store, inventory};

pub struct Salvaged {
    pub instance: Instance,
    /// Why the record could not be read. The instance's fields are then guessed.
    pub damage: Option<anyhow::Error>,
}

/// Whether a record could not be loaded because it is missing or makes no sense. After any other failure it may be whole.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use io::ErrorKind::*;
    error.downcast_ref::<io::Error>().is_none_or(|e| matches!(e.kind(), NotFound | NotADirectory | InvalidData))
}

/// Loads the instance at `dir`, or guesses its record. Fails only for a folder that is no instance, or has a newer format.
pub fn salvage(store: &Store, resolver: &Resolver, dir: &Path) -> Result<Salvaged> {
    let damage = match Instance::load(dir) {
        Ok(instance) => return Ok(Salvaged { instance, damage: None }),
        Err(e) if e.is::<NewerFormat>() => return Err(e),
        Err(e) => e,
    };

    let first_cwd = || {
        let mut transcripts = conversations_in(dir).into_iter().flatten();
        transcripts.find_map(|transcript| Some(records::origin(&transcript.file).ok()??.cwd))
    };
    let root = store::recorded_root(dir).ok().filter(|root| root.is_absolute()).or_else(first_cwd);
    let project = Project::absent(root.as_ref().unwrap_or(&store.home), &resolver.config);
    match guess(store, resolver, &Target::usual(resolver, store, project), dir) {
        Some(instance) => Ok(Salvaged { instance, damage: Some(damage) }),
        None => Err(damage),
    }
}

/// What is left of the instance at `dir`, taken to be at the target's root. `None` if the folder has no id.
pub fn guess(store: &Store, resolver: &Resolver, target: &Target, dir: &Path) -> Option<Instance> {
    let mut instance = Instance { dir: dir.into(), ..target.instance(resolver, store, Id::at(dir)?, None) };
    let seen = &mut instance.record.seen;
    seen.identity = None;
    seen.checkouts.clear();
    seen.lineage = None;
    seen.goes_by_path = was_there_at_last_launch(&resolver.project_at(&instance.root), dir);
    // There is no telling what was isolated, so nothing that it has may be published.
    let entries = inventory::of(dir, Some(instance.base().dir())).unwrap_or_default();
    let own = inventory::own_names(&entries).unwrap_or_default().into_iter().filter_map(|it| it.into_string().ok());
    instance.record.rules.keep_as_own(own);
    Some(instance)
}

/// A repository that is younger than the instance's last launch cannot be the one that it served.
fn was_there_at_last_launch(project: &Project, dir: &Path) -> bool {
    let born = project.identity.as_ref().and_then(|identity| identity.id.born());
    let launched = store::root_file(dir).metadata().ok().as_ref().map(fs::ctime);
    born.zip(launched).is_none_or(|(born, launched)| born <= launched)
}
