//! Keeping the user-wide part of `.claude.json` the same in a base and in its instances.

mod marks;
mod merge;
pub mod servers;
mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use marks::{Mark, Marks};
use merge::{Ancestor, Side, Terms};
use sha2::{Digest, Sha256};

use crate::claude::FileLock;
use crate::claude::entries::STATE;
use crate::claude::state::{State, StateFile};
use crate::context::Context;
use crate::os::lock::Lock;
use crate::os::{draft, fs, path};
use crate::store::instance::{Id, Instance};
use crate::ui;

const ANCESTOR: &str = "ancestor.json";
const BACKUPS_KEPT: usize = 5;

pub enum Merged {
    Done,
    /// The instance's own file cannot be parsed. It is left as it is, and has nothing to give.
    Torn(io::Error),
}

pub struct Merger<'a> {
    cx: &'a Context,
    /// Saves reading one base again for each of its instances.
    bases: BTreeMap<PathBuf, Mark>,
    /// The instances found to agree with their base since we last wrote to one.
    agreed: BTreeSet<Id>,
}

impl<'a> Merger<'a> {
    pub fn new(cx: &'a Context) -> Self {
        Self { cx, bases: BTreeMap::new(), agreed: BTreeSet::new() }
    }

    pub fn merge(&mut self, instance: &Instance) -> Result<Merged> {
        if self.agreed.contains(&instance.id) || self.agrees(instance) {
            return Ok(Merged::Done);
        }
        *self = Self::new(self.cx);
        merge_locked(self.cx, &instance.dir, &self.cx.store.lock(&self.cx.patience)?)
    }

    /// Merges several instances, and returns those that failed. The latest goes first, since each
    /// merge makes the base the later file for those that follow.
    pub fn merge_all(&mut self, ids: impl Iterator<Item = Id>) -> Vec<(Id, anyhow::Error)> {
        let mut behind: Vec<_> = ids.filter_map(|id| self.if_behind(id)).collect();
        let written = |instance: &Instance| instance.state_file().metadata().and_then(|m| m.modified()).ok();
        behind.sort_by_cached_key(|instance| std::cmp::Reverse(written(instance)));
        behind.iter().filter_map(|instance| Some((instance.id, self.merge(instance).err()?))).collect()
    }

    fn if_behind(&mut self, id: Id) -> Option<Instance> {
        let dir = self.cx.store.instance_dir(id);
        // A stamp is one file's alone, so if it is a base that we have just seen, no record need be read.
        let is_untouched = |marks: Marks| {
            self.bases.values().any(|base| base.stamp != 0 && base.stamp == marks.base.stamp)
                && marks::stamp(&dir.join(STATE)).is_ok_and(|stamp| stamp == marks.instance.stamp)
        };
        if !self.bases.is_empty() && Marks::read(&dir).is_some_and(is_untouched) {
            self.agreed.insert(id);
            return None;
        }
        Instance::load(&dir).ok().filter(|instance| !self.agrees(instance))
    }

    /// Whether neither side's user-wide state has changed since they were last merged.
    pub fn agrees(&mut self, instance: &Instance) -> bool {
        let Some(before) = Marks::read(&instance.dir) else { return false };
        let Ok(ours) = before.instance.renewed(&instance.state_file()) else { return false };
        if ours.fingerprint != before.instance.fingerprint {
            return false;
        }
        let base_file = instance.meta.base.state_file();
        let Ok(base) = self.bases.get(&base_file).unwrap_or(&before.base).renewed(&base_file) else { return false };
        self.bases.insert(base_file, base);
        if base.fingerprint != before.base.fingerprint {
            return false;
        }
        let now = Marks { base, instance: ours };
        if now != before {
            // Without these the next launch reads the file again, which is all.
            _ = now.write(&instance.dir);
        }
        self.agreed.insert(instance.id);
        true
    }
}

/// One merge, under the store's lock. It writes the base, then the instance, then the ancestor, so
/// that a kill in between never reads as a deletion.
pub fn merge_locked(cx: &Context, instance_dir: &Path, _store: &Lock) -> Result<Merged> {
    // What was recorded before we had the lock may have changed.
    let instance = Instance::load(instance_dir)?;
    let (base_path, our_path) = (instance.meta.base.state_file(), instance.state_file());
    if base_path.parent().is_some_and(|dir| matches!(dir.try_exists(), Ok(false))) {
        return Ok(Merged::Done);
    }
    Marks::forget(instance_dir)?;
    let locks = (FileLock::take(&base_path, &cx.patience)?, FileLock::take(&our_path, &cx.patience)?);

    let our_file = match StateFile::read(&our_path) {
        Err(e) if e.kind() == ErrorKind::InvalidData => return Ok(Merged::Torn(e)),
        other => other?,
    };
    let mut ours = match our_file.parse() {
        Ok(state) => state,
        Err(e) => return Ok(Merged::Torn(e)),
    };
    let base_file = StateFile::read(&base_path)?;
    let mut base = base_file.parse()?;
    let base_before = base.clone();

    let ancestor = read_ancestor(&instance);
    let later = if our_file.modified() > base_file.modified() { Side::Instance } else { Side::Base };
    let terms = Terms { later, isolate_servers: instance.meta.isolates_servers(), now: SystemTime::now() };
    let changes = merge::merge(&mut base, &mut ours, ancestor.as_ref(), &terms);

    if changes.base_lost {
        back_up(cx, &base_path, base_before)?;
    }
    let settle = |file: &StateFile, state: &State, changed: bool| -> io::Result<Mark> {
        let written = changed.then(|| state.save(&file.path)).transpose()?;
        Ok(Mark::new(written.as_ref().or(file.metadata.as_ref()), state))
    };
    let marks =
        Marks { base: settle(&base_file, &base, changes.base)?, instance: settle(&our_file, &ours, changes.instance)? };
    let next = Ancestor::of(&base, &ours, terms.isolate_servers);
    if ancestor.as_ref() != Some(&next) {
        draft::write_json(&instance.our_file(ANCESTOR), &next)?;
    }
    drop(locks);
    marks.write(instance_dir)?;
    Ok(Merged::Done)
}

/// Gives an instance that is being built the base's state, less every project.
pub fn seed(instance: &Instance) -> io::Result<()> {
    let base_file = StateFile::read(&instance.meta.base.state_file())?;
    let (base, isolate_servers) = (base_file.parse()?, instance.meta.isolates_servers());
    if base.is_empty() {
        return Ok(());
    }
    let mut ours = merge::seed(&base, isolate_servers);
    if ours.started().is_none() {
        ours.start(SystemTime::now());
    }
    let written = ours.save(&instance.state_file())?;
    draft::write_json(&instance.our_file(ANCESTOR), &Ancestor::of(&base, &ours, isolate_servers))?;
    Marks { base: Mark::new(base_file.metadata.as_ref(), &base), instance: Mark::new(Some(&written), &ours) }
        .write(&instance.dir)
}

fn read_ancestor(instance: &Instance) -> Option<Ancestor> {
    let damaged = |e: &anyhow::Error| ui::warn(format_args!("{e:#}; this merge will delete nothing"));
    fs::read_json(&instance.our_file(ANCESTOR)).inspect_err(damaged).ok()?
}

fn back_up(cx: &Context, base_path: &Path, state: State) -> io::Result<()> {
    let dir = cx.store.backups();
    let base = hex::encode(&Sha256::digest(base_path.as_os_str().as_encoded_bytes())[..4]);
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    fs::create_private_dir(&dir)?;
    state.without_api_key().save(&dir.join(format!("{base}-{micros}.claude.json")))?;
    let copies = fs::entries(&dir)?.into_iter().filter(|copy| path::name(copy).starts_with(&base));
    copies.rev().skip(BACKUPS_KEPT).try_for_each(|old| fs::remove(&old))
}
