//! What `--gc` makes of each instance and trash entry. Judging changes nothing.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::retire::Claim;
use super::status::{Examined, Status};
use crate::context::Context;
use crate::os::fs;
use crate::os::lock::Patience;
use crate::store::instance::{Instance, NewerFormat};
use crate::store::trash::{Entry, Reason};
use crate::store::usage::Usage;
use crate::ui::count;

const IN_USE: &str = "in use";
const MOVING: &str = "moved, and not yet copied in full";

pub struct Policy {
    pub idle: Option<Duration>,
    /// Wait for nothing.
    pub now: bool,
    /// The instances whose move is unfinished. What they still need is kept.
    pub heirs: Vec<Instance>,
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

    fn keep(reason: impl Into<String>) -> Self {
        Self::new(Action::Keep, reason)
    }

    pub fn fault(error: impl Display) -> Self {
        Self { is_fault: true, ..Self::keep(format!("{error:#}")) }
    }
}

impl Policy {
    /// `None` for an instance that is simply present.
    pub fn judge(&self, examined: &Examined, usage: &Usage) -> Option<Verdict> {
        let (instance, status) = match examined {
            Examined::Ours(instance, status) => (instance, *status),
            Examined::Foreign(why) => return Some(Verdict::keep(why)),
            Examined::Damaged(e) => return Some(Verdict::fault(e)),
        };
        let (meta, unused) = (&instance.meta, usage.last_used.elapsed().unwrap_or_default());
        let is_spent = meta.temp && (self.now || unused >= Duration::from_hours(24));
        let is_idle = self.idle.is_some_and(|idle| unused >= idle);
        let discard = |reason: Reason| {
            Verdict::new(if self.now { Action::Delete } else { Action::Trash(reason) }, reason.describe())
        };
        Some(match (status, &usage.error) {
            (Status::InUse, _) => Verdict::keep(IN_USE),
            (Status::OtherHost, _) => Verdict::keep(format!("last launched on another host, {}", meta.host)),
            (Status::Offline, _) => Verdict::keep(format!("offline: {} is not mounted", meta.mount.display())),
            _ if self.is_awaited(instance) => Verdict::keep(MOVING),
            // Where a part cannot be read, there is no telling when it was last written.
            (Status::Present, Some(e)) if is_spent || is_idle => Verdict::fault(e),
            (_, None) if is_spent => Verdict::new(Action::Delete, "temporary"),
            (Status::Lost, _) => discard(Reason::Lost),
            (Status::Present, _) if is_idle => discard(Reason::Idle),
            (Status::Present, _) => return None,
        })
    }

    pub fn judge_trashed(&self, cx: &Context, entry: &Entry) -> Verdict {
        let judge = || {
            ensure!(!entry.dir.is_symlink(), "{} is a link", entry.dir.display());
            let reason = entry.reason()?;
            match Instance::load(&entry.dir) {
                Err(e) if e.is::<NewerFormat>() => return Ok(Verdict::keep(e.to_string())),
                Err(e) if reason.may_return() => return Err(e),
                Ok(instance) if reason.may_return() && self.is_awaited(&instance) => {
                    return Ok(Verdict::keep(MOVING));
                }
                Ok(instance) if reason == Reason::Lost && !instance.is_root_gone()? => {
                    return Ok(Verdict::new(Action::Restore, "root is back"));
                }
                _ => {}
            }
            Ok(match entry.days_left(cx.config.trash_life) {
                0 => Verdict::new(Action::Delete, "expired from the trash"),
                _ if self.now => Verdict::new(Action::Delete, "in the trash"),
                days => Verdict::keep(format!("in the trash, {} left", count(days, "day"))),
            })
        };
        judge().unwrap_or_else(Verdict::fault)
    }

    fn is_awaited(&self, old: &Instance) -> bool {
        self.heirs.iter().filter_map(|heir| heir.meta.identity.as_ref()).any(|now| old.has_moved_to(now))
    }

    /// Judges again under the instance's lock, since a launch may have come between, and then acts.
    pub fn enforce(&self, cx: &Context, dir: &Path) -> Result<Option<Verdict>> {
        with_claim(cx, dir, |claim| {
            let verdict = self.judge(&Examined::of(cx, dir, &cx.store.open_windows()?), &Usage::of(dir));
            match verdict.as_ref().map(|verdict| verdict.action) {
                Some(Action::Trash(reason)) => claim.trash(reason)?,
                Some(Action::Delete) => claim.delete()?,
                Some(Action::Keep | Action::Restore) | None => {}
            }
            Ok(verdict)
        })
    }

    pub fn enforce_trashed(&self, cx: &Context, entry: &Entry) -> Result<Option<Verdict>> {
        with_claim(cx, &entry.dir, |_claim| {
            let verdict = self.judge_trashed(cx, entry);
            match verdict.action {
                Action::Restore => cx.store.restore(entry)?,
                Action::Delete => fs::remove(&cx.store.condemn(&entry.dir)?)?,
                Action::Keep | Action::Trash(_) => {}
            }
            Ok(Some(verdict))
        })
    }
}

/// Whoever else holds the folder's lock is using it, and is not waited for.
fn with_claim(cx: &Context, dir: &Path, act: impl FnOnce(Claim) -> Result<Option<Verdict>>) -> Result<Option<Verdict>> {
    match Claim::take(cx, dir, &Patience::none()) {
        Err(e) if e.kind() == io::ErrorKind::WouldBlock => Ok(Some(Verdict::keep(IN_USE))),
        claim => claim?.map_or(Ok(None), act),
    }
}
