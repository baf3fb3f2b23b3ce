//! The way from a root to its instance, with no index read.
//!
//! A root has a row of slots, each a name in `instances/` that is made from the root's hash. An instance is created in
//! the first free one, and stays there for good. After a rename, the first free slot of its new root is a link to it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::instance::Instance;
use super::layout::Store;
use super::record::InstanceKey;
use crate::model::Id;
use crate::os::fs::{self, Optional};

impl Store {
    /// The instances that the root's slots lead to, up to the first free slot. They may be any project's by now.
    pub fn in_slots(&self, key: &InstanceKey, root: &Path) -> impl Iterator<Item = io::Result<Id>> {
        key.slots(root).map_while(|slot| self.occupant(slot).transpose())
    }

    /// The slot of its root that leads to the instance, or else the first free one.
    pub fn slot_of(&self, instance: &Instance) -> Id {
        let is_anothers = |slot: &Id| matches!(self.occupant(*slot), Ok(Some(other)) if other != instance.id);
        instance.record.key.slots(&instance.root).find(|slot| !is_anothers(slot)).unwrap_or(instance.id)
    }

    /// Makes a slot of its root lead to the instance, unless one does.
    pub fn link(&self, instance: &Instance) -> io::Result<()> {
        let slot = self.slot_of(instance);
        if self.occupant(slot)?.is_some() {
            return Ok(());
        }
        match self.change_instances_soon(|| fs::symlink(instance.id.to_string().as_ref(), &self.instance_dir(slot))) {
            Err(e) if e.kind() == ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Removes the link from its root to an instance that is leaving that root.
    pub fn unlink(&self, instance: &Instance) -> io::Result<()> {
        let slot = self.slot_of(instance);
        if self.link_target(slot)? == Some(instance.id) { self.free_slot(slot) } else { Ok(()) }
    }

    /// Removes the links that a kill has left: those to no instance, or to one that has another root now.
    pub fn clear_stale_links(&self) -> io::Result<()> {
        for (name, _) in fs::list(&self.instances_dir())?.iter().filter(|(_, kind)| kind.is_symlink()) {
            let Some(slot) = name.to_str().and_then(Id::parse) else { continue };
            let Some(target) = self.link_target(slot)?.map(|id| self.instance_dir(id)) else { continue };
            if !fs::is_dir(&target)? || Instance::load(&target).is_ok_and(|it| self.slot_of(&it) != slot) {
                self.free_slot(slot)?;
            }
        }
        Ok(())
    }

    /// Removes the slot's link, if it is one of ours.
    #[expect(clippy::disallowed_methods, reason = "a launch makes the link again")]
    pub(super) fn free_slot(&self, slot: Id) -> io::Result<()> {
        if self.link_target(slot)?.is_some() { fs::remove(&self.instance_dir(slot)) } else { Ok(()) }
    }

    /// `None` unless the slot is a link of ours. One that the user made names more than an id.
    pub(super) fn link_target(&self, slot: Id) -> io::Result<Option<Id>> {
        let target: Option<PathBuf> = match fs_err::read_link(self.instance_dir(slot)) {
            Err(e) if e.kind() == ErrorKind::InvalidInput => None,
            read => read.optional()?,
        };
        Ok(target.and_then(|target| Id::parse(target.to_str()?)))
    }

    /// The id that a slot leads to, unless it is free.
    pub fn occupant(&self, slot: Id) -> io::Result<Option<Id>> {
        Ok(match fs_err::symlink_metadata(self.instance_dir(slot)).optional()? {
            None => None,
            Some(entry) if entry.is_symlink() => self.link_target(slot)?.or(Some(slot)),
            Some(_) => Some(slot),
        })
    }
}
