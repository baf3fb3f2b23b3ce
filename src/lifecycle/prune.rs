//! What `--gc` makes of each instance and trash entry. Judging changes nothing.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::retire::Claim;
use super::status::{Examined, Status};
use crate::context::Context;
use crate::os::fs;
use crate::os::lock::{Access, Lock, Patience};
use crate::store::instance::{Instance, NewerFormat};
use crate::store::trash::{Entry, Reason};
use crate::store::usage::Usage;

pub struct Policy {
    pub idle: Option<Duration>,
    /// Wait for nothing.
    pub now: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Keep,
    Trash(Reason),
    Delete,
    Restore,
}

pub struct Verdict {
    pub action: Action,
    pub reason: String,
    /// Something is wrong, and the exit code is to say so.
    pub is_fault: bool,
}

impl Verdict {
    fn new(action: Action, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), is_fault: false }
    }

    pub fn fault(error: &anyhow::Error) -> Self {
        Self { is_fault: true, ..Self::new(Action::Keep, format!("{error:#}")) }
    }
}

const IN_USE: &str = "in use";

impl Policy {
    /// `None` for an instance that is simply present. `awaited` are those with a move unfinished.
    pub fn judge(&self, examined: &Examined, usage: &Usage, awaited: &[Instance]) -> Option<Verdict> {
        let keep = |reason: &str| Some(Verdict::new(Action::Keep, reason));
        let (instance, is_lost) = match (&examined.status, &examined.instance) {
            (Status::Damaged(e), _) => return Some(Verdict::fault(e)),
            (Status::NotOurs(why), _) => return keep(why),
            (Status::InUse, _) => return keep(IN_USE),
            (Status::OtherHost, Some(i)) => return keep(&format!("last launched on another host, {}", i.meta.host)),
            (Status::Offline, Some(i)) => return keep(&format!("offline: {} is not mounted", i.meta.mount.display())),
            (Status::Lost, Some(instance)) => (instance, true),
            (Status::Present, Some(instance)) => (instance, false),
            (_, None) => return None,
        };
        let unused = usage.last_used.elapsed().unwrap_or_default();
        let discard = |reason| {
            Verdict::new(if self.now { Action::Delete } else { Action::Trash(reason) }, Reason::describe(reason))
        };
        let verdict = if is_awaited(instance, awaited) {
            return keep(MOVING);
        } else if instance.meta.temp && (self.now || unused >= Duration::from_hours(24)) {
            Verdict::new(Action::Delete, "temporary")
        } else if is_lost {
            discard(Reason::Lost)
        } else if self.idle.is_some_and(|idle| unused >= idle) {
            discard(Reason::Idle)
        } else {
            return None;
        };
        // Where a part cannot be read, there is no telling when it was last written.
        Some(match &usage.error {
            Some(e) if !is_lost => Verdict::fault(&anyhow::anyhow!("{e}")),
            _ => verdict,
        })
    }

    pub fn judge_trashed(&self, cx: &Context, entry: &Entry, awaited: &[Instance]) -> Verdict {
        let judge = || {
            ensure!(!entry.dir.is_symlink(), "{} is a link", entry.dir.display());
            let reason = entry.reason()?;
            match Instance::load(&entry.dir) {
                Err(e) if e.is::<NewerFormat>() => return Ok(Verdict::new(Action::Keep, e.to_string())),
                Err(e) if reason.may_return() => return Err(e),
                Ok(instance) if reason.may_return() && is_awaited(&instance, awaited) => {
                    return Ok(Verdict::new(Action::Keep, MOVING));
                }
                Ok(instance) if reason == Reason::Lost && !instance.is_root_gone()? => {
                    return Ok(Verdict::new(Action::Restore, "root is back"));
                }
                _ => {}
            }
            Ok(match entry.days_left(cx.config.trash_life) {
                0 => Verdict::new(Action::Delete, "expired from the trash"),
                _ if self.now => Verdict::new(Action::Delete, "in the trash"),
                days => Verdict::new(Action::Keep, format!("in the trash, {} left", crate::ui::count(days, "day"))),
            })
        };
        judge().unwrap_or_else(|e| Verdict::fault(&e))
    }

    /// Judges again under the instance's lock, since a launch may have come between, and then acts.
    pub fn enforce(&self, cx: &Context, dir: &Path, awaited: &[Instance]) -> Result<Option<Verdict>> {
        let claim = match Claim::take(cx, dir, &Patience::none()) {
            Err(e) if e.kind() == io::ErrorKind::WouldBlock => return Ok(Some(Verdict::new(Action::Keep, IN_USE))),
            other => other?,
        };
        let Some(claim) = claim else { return Ok(None) };
        let in_use = cx.store.is_in_use(dir)?;
        let examined = Examined::of(cx, dir, |_| in_use);
        let verdict = self.judge(&examined, &Usage::of(dir), awaited);
        match (verdict.as_ref().map(|verdict| verdict.action), examined.instance) {
            (Some(Action::Trash(reason)), Some(instance)) => _ = claim.trash(instance.id, reason)?,
            (Some(Action::Delete), _) => claim.delete()?,
            _ => {}
        }
        Ok(verdict)
    }

    pub fn enforce_trashed(&self, cx: &Context, entry: &Entry, awaited: &[Instance]) -> Result<Option<Verdict>> {
        let _lock = match Lock::take(&entry.dir, Access::Exclusive, &Patience::none()) {
            Err(e) if e.kind() == io::ErrorKind::WouldBlock => return Ok(Some(Verdict::new(Action::Keep, IN_USE))),
            Ok(None) => return Ok(None),
            other => other?,
        };
        let verdict = self.judge_trashed(cx, entry, awaited);
        match verdict.action {
            Action::Restore => cx.store.restore(entry)?,
            Action::Delete => fs::remove(&cx.store.condemn(&entry.dir)?)?,
            Action::Keep | Action::Trash(_) => {}
        }
        Ok(Some(verdict))
    }
}

const MOVING: &str = "moved, and not yet copied in full";

fn is_awaited(old: &Instance, heirs: &[Instance]) -> bool {
    let identities = |heir: &'_ Instance| old.meta.identity.clone().zip(heir.meta.identity.clone());
    heirs.iter().filter_map(identities).any(|(old, now)| old.has_moved_to(&now))
}
