//! Taking an instance away, never from under a launch and never with changes unmerged.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::event::Event;
use super::references;
use crate::catalog::TranscriptCopy;
use crate::disposal::{self, Grounds, Verified};
use crate::failure::Failure;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::path;
use crate::sharing::refresh;
use crate::store::trash::{Reason, TrashEntry};
use crate::store::{self, Instance, OpenConversations, Store};
use crate::user_state::{self, Merger, secrets};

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

/// Refuses a command that would take a conversation away from a running Claude.
pub fn check_closed(store: &Store, version: &TranscriptCopy) -> Result<()> {
    let open = match version.place.instance() {
        Some(instance) => OpenConversations::of(store, instance)?,
        None => OpenConversations::in_base(store, version.place.dir())?,
    };
    if open.includes(&version.transcript.file)? {
        let id = version.transcript.id().unwrap_or_default();
        let failure = Failure::general(format!("the conversation {id} is open"));
        bail!(failure.hint("close it first, or Claude would write it again; `claudebox --windows` shows where"));
    }
    Ok(())
}

/// Exclusive hold on an instance: while it lasts, no window of it can open.
pub struct Hold<'a> {
    store: &'a Store,
    pub(super) dir: &'a Path,
    _lock: Lock,
}

impl<'a> Hold<'a> {
    /// `None` if the folder is gone. The caller then checks that the instance is not in use.
    pub fn take(store: &'a Store, dir: &'a Path, budget: &LockBudget) -> io::Result<Option<Self>> {
        Ok(Lock::take(dir, Access::Exclusive, budget)?.map(|lock| Self { store, dir, _lock: lock }))
    }

    /// For a command that the user typed, which refuses an instance in use.
    pub fn unused(store: &'a Store, dir: &'a Path) -> Result<Option<Self>> {
        let hold = Self::take(store, dir, &store.budget)?;
        check_unused(store, &[dir.into()])?;
        Ok(hold)
    }

    pub(super) fn trash(self, reason: Reason) -> Result<Vec<Event>> {
        let (store_lock, events) = self.merge_into_base()?;
        secrets::remove_api_key(self.dir)?;
        disposal::trash(self.store, self.dir, reason, &store_lock)?;
        Ok(events)
    }

    pub(super) fn delete(self, grounds: Grounds) -> Result<Vec<Event>> {
        let (store_lock, events) = self.merge_into_base()?;
        disposal::delete_instance(self.store, self.dir, grounds, store_lock)?;
        Ok(events)
    }

    /// For an instance that another has taken over from. It goes to the trash, and with [`Reason::Moved`] it
    /// never comes back, which is why this takes proof of the copy.
    pub(super) fn retire(self, old: &Instance, reason: Reason, verified: &Verified) -> Result<Vec<Event>> {
        Grounds::Copied(verified).check(self.store, self.dir)?;
        if !old.is_in_trash() {
            return self.trash(reason);
        } else if reason == Reason::Moved || TrashEntry::at(self.dir).is_some_and(|entry| entry.may_return()) {
            reason.record(self.dir)?;
        }
        Ok(Vec::new())
    }

    /// Hands what the instance has changed to its base, and warns of what names it. Returns the store's
    /// lock, so that no other merge sees the folder change under it.
    fn merge_into_base(&self) -> Result<(Lock, Vec<Event>)> {
        let store = self.store;
        let live = Instance::load(self.dir).ok().filter(|it| !it.is_in_trash() && store.has_same_home(it));
        let Some(instance) = live else { return Ok((store.lock()?, Vec::new())) };
        let mut events = Vec::new();
        if instance.base().dir().exists() && refresh::may_have_news(&instance)? {
            let (changes, error) = refresh::refresh(store, &instance).into_parts();
            error.map_or(Ok(()), Err)?;
            events.extend(changes.into_iter().map(Event::Shared));
        }
        let store_lock = store.lock()?;
        // If the instance stays after all, its next launch makes the link again.
        store.unlink(&instance)?;
        if Merger::has_news(&instance) {
            user_state::merge_locked(store, self.dir, &store_lock)?;
        }
        let warning = |reference: references::Reference| {
            let message =
                format!("{} names a path in the instance {}, which is now gone", reference.file.display(), instance.id);
            Event::Warning(Failure::general(message).hint(reference.fix(instance.base())).into())
        };
        let references = references::find(store, instance.base()).into_iter();
        events.extend(references.filter(|reference| reference.instance == instance.id).map(warning));
        Ok((store_lock, events))
    }
}
