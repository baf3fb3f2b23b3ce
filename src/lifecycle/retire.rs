//! Taking an instance away, never from under a launch and never with changes unmerged.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::event::Event;
use super::references;
use crate::failure::Failure;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::{draft, fs, mount, path};
use crate::sharing::refresh as share;
use crate::store::trash::{Entry, Reason};
use crate::store::{Instance, Store};
use crate::user_state::{Merger, secrets};
use crate::{store, user_state};

/// Refuses a command that would take away an instance in use.
pub fn check_unused(store: &Store, dirs: &[PathBuf]) -> Result<()> {
    let windows = store.open_windows()?;
    for dir in dirs {
        if store.is_in_use(dir, &windows)? {
            let project = store::recorded_root(dir).map(|root| format!(" of {}", root.display())).unwrap_or_default();
            let failure = Failure::general(format!("the instance {}{project} is in use", path::name(dir)));
            bail!(failure.hint("close its windows and background sessions first; `claudebox --windows` shows them"));
        }
    }
    Ok(())
}

/// Exclusive hold on an instance: while it lasts, no window of it can open.
pub struct Claim<'a> {
    store: &'a Store,
    dir: &'a Path,
    _lock: Lock,
}

impl<'a> Claim<'a> {
    /// `None` if the folder is gone. The caller then checks that the instance is not in use.
    pub fn take(store: &'a Store, dir: &'a Path, budget: &LockBudget) -> io::Result<Option<Self>> {
        Ok(Lock::take(dir, Access::Exclusive, budget)?.map(|lock| Self { store, dir, _lock: lock }))
    }

    /// For a command that the user typed, which refuses an instance in use.
    pub fn unused(store: &'a Store, dir: &'a Path) -> Result<Option<Self>> {
        let claim = Self::take(store, dir, &store.budget)?;
        check_unused(store, &[dir.into()])?;
        Ok(claim)
    }

    pub fn trash(self, reason: Reason) -> Result<Vec<Event>> {
        let (store_lock, events) = self.let_go()?;
        secrets::remove_api_key(self.dir)?;
        self.store.move_to_trash(self.dir, reason, &store_lock)?;
        Ok(events)
    }

    pub fn delete(self) -> Result<Vec<Event>> {
        let (store_lock, events) = self.let_go()?;
        let staged = self.store.change_instances(&store_lock, || self.store.stage_for_delete(self.dir))?;
        drop(store_lock);
        fs::remove(&staged)?;
        Ok(events)
    }

    /// For an instance whose history has been copied into `successor`: once that copy is on disk, it goes
    /// to the trash, never to come back.
    pub fn retire_into(self, successor: &Instance) -> Result<Vec<Event>> {
        mount::sync(&successor.dir)?;
        let old = Instance::load(self.dir)?;
        // What the base holds for the old path has come along, and is not for the next project there.
        if old.record.which.name.is_none() {
            draft::write(&self.store.tombstone(old.record.which.in_slot(0).id(&old.root)), b"")?;
        }
        match Entry::at(self.dir) {
            Some(entry) => Ok(Reason::Moved.record(&entry.dir).map(|()| Vec::new())?),
            None => self.trash(Reason::Moved),
        }
    }

    /// Hands what the instance has changed to its base, and warns of what names it. Returns the store's
    /// lock, so that no other merge sees the folder change under it.
    fn let_go(&self) -> Result<(Lock, Vec<Event>)> {
        let store = self.store;
        let live = Instance::load(self.dir)
            .ok()
            .filter(|instance| Entry::at(self.dir).is_none() && store.has_same_home(instance));
        let Some(instance) = live else { return Ok((store.lock()?, Vec::new())) };
        if instance.base().dir().exists() && share::may_have_news(&crate::sharing::links::list(self.dir)?) {
            share::refresh(store, &instance).into_error().map_or(Ok(()), Err)?;
        }
        let store_lock = store.lock()?;
        if Merger::has_news(&instance) {
            user_state::merge_locked(store, self.dir, &store_lock)?;
        }
        let warning = |reference: references::Reference| {
            let message =
                format!("{} names a path in the instance {}, which is now gone", reference.file.display(), instance.id);
            Event::Warning(Failure::general(message).hint(reference.fix(instance.base())).into())
        };
        let references = references::find(store, instance.base()).into_iter();
        Ok((store_lock, references.filter(|reference| reference.instance == instance.id).map(warning).collect()))
    }
}
