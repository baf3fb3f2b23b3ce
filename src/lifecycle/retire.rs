//! Taking an instance away, never from under a launch and never with changes unmerged.

use std::io;
use std::path::Path;

use anyhow::{Result, bail};

use crate::context::Context;
use crate::os::lock::{Access, Lock, Patience};
use crate::os::{fs, path};
use crate::store::instance::Instance;
use crate::store::trash::Reason;
use crate::sync;
use crate::ui::Failure;

/// Exclusive hold on an instance: while it lasts, no window of it can open.
pub struct Claim<'a> {
    cx: &'a Context,
    dir: &'a Path,
    _lock: Lock,
}

impl<'a> Claim<'a> {
    /// `None` if the folder is gone. The caller then checks that the instance is not in use.
    pub(super) fn take(cx: &'a Context, dir: &'a Path, patience: &Patience) -> io::Result<Option<Self>> {
        Ok(Lock::take(dir, Access::Exclusive, patience)?.map(|lock| Self { cx, dir, _lock: lock }))
    }

    /// For a command that the user typed, which refuses an instance in use.
    pub fn unused(cx: &'a Context, dir: &'a Path) -> Result<Option<Self>> {
        let claim = Self::take(cx, dir, &cx.patience)?;
        if cx.store.is_in_use(dir)? {
            let failure = Failure::new(Failure::GENERAL, format!("the instance {} is in use", path::name(dir)));
            bail!(
                failure
                    .hint("close its windows and background sessions first; `claudebox --windows` shows the windows")
            );
        }
        Ok(claim)
    }

    pub(super) fn await_turn(cx: &'a Context, dir: &'a Path) -> io::Result<Option<Self>> {
        Ok(super::await_lock(dir, Access::Exclusive)?.map(|lock| Self { cx, dir, _lock: lock }))
    }

    pub fn trash(self, reason: Reason) -> Result<()> {
        let _store = self.merge()?;
        Ok(self.cx.store.move_to_trash(self.dir, reason)?)
    }

    pub fn delete(self) -> Result<()> {
        let condemned = self.merge().and_then(|_store| Ok(self.cx.store.condemn(self.dir)?))?;
        Ok(fs::remove(&condemned)?)
    }

    /// Returns the store's lock, so that no other merge sees the folder change under it.
    fn merge(&self) -> Result<Lock> {
        let store = self.cx.store.lock(&self.cx.patience)?;
        if let Ok(instance) = Instance::load(self.dir)
            && !sync::Merger::new(self.cx).agrees(&instance)
        {
            sync::merge_locked(self.cx, self.dir, &store)?;
        }
        Ok(store)
    }
}
