//! What `--gc` makes of each instance and trash entry. Judging changes nothing.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use anyhow::ensure;

use crate::catalog::Footprint;
use crate::ownership::Locator;
use crate::ownership::status::{Examined, Examiner, Status};
use crate::store::trash::{Reason, TrashEntry};
use crate::store::{Instance, NewerFormat, PendingCopy};

pub const IN_USE: &str = "in use";
const BEING_COPIED: &str = "moved, and not yet copied in full";

pub struct Policy {
    pub idle: Option<Duration>,
    /// Wait for nothing.
    pub at_once: bool,
    pub trash_life: Duration,
    pub now: SystemTime,
    /// The instances that are present and have a copy pending. What they still need is kept.
    pub unfinished: Vec<Instance>,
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

    pub fn keep(reason: impl Into<String>) -> Self {
        Self::new(Action::Keep, reason)
    }

    pub fn fault(error: impl Display) -> Self {
        Self { is_fault: true, ..Self::keep(format!("{error:#}")) }
    }
}

impl Policy {
    /// `None` for an instance that is simply present.
    pub fn judge(&self, locator: &Locator, examined: &Examined, footprint: &Footprint) -> Option<Verdict> {
        let (instance, status) = match examined {
            Examined::Ours(instance, status) => (instance, status),
            Examined::Foreign(why) => return Some(Verdict::keep(why)),
            Examined::Damaged(e) => return Some(Verdict::fault(e)),
        };
        let unused = self.now.duration_since(footprint.last_used).unwrap_or_default();
        let is_spent = instance.record.key.temp && (self.at_once || unused >= Duration::from_hours(24));
        let is_idle = self.idle.is_some_and(|idle| unused >= idle);
        let discard = |reason: Reason| {
            Verdict::new(if self.at_once { Action::Delete } else { Action::Trash(reason) }, reason.describe())
        };
        Some(match (status, &footprint.error) {
            (Status::InUse, _) => Verdict::keep(IN_USE),
            (Status::OtherHost | Status::Offline | Status::Waiting, _) => Verdict::keep(status.explain(instance)?),
            (Status::Unreachable(_), _) if instance.record.seen.is_waiting => Verdict::keep(status.explain(instance)?),
            _ if self.is_needed(locator, instance) => Verdict::keep(BEING_COPIED),
            (_, None) if is_spent => Verdict::new(Action::Delete, "temporary"),
            (Status::Lost, _) => discard(Reason::Lost),
            // Where a part cannot be read, there is no telling when it was last written.
            (_, Some(e)) if is_spent || is_idle => Verdict::fault(e),
            _ if is_idle => discard(Reason::Idle),
            _ => Verdict::keep(status.explain(instance)?),
        })
    }

    pub fn judge_trashed(&self, examiner: &mut Examiner, entry: &TrashEntry) -> Verdict {
        let mut judge = || {
            ensure!(!entry.dir.is_symlink(), "{} is a link", entry.dir.display());
            let reason = entry.reason()?;
            match Instance::load(&entry.dir) {
                Err(e) if e.is::<NewerFormat>() => return Ok(Verdict::keep(e.to_string())),
                Err(e) if reason.may_return() => return Err(e),
                Ok(instance) if reason != Reason::Moved && self.is_needed(&examiner.locator, &instance) => {
                    return Ok(Verdict::keep(BEING_COPIED));
                }
                Ok(instance) if reason == Reason::Lost => match examiner.status(&instance)? {
                    Status::Present => return Ok(Verdict::new(Action::Restore, "root is back")),
                    moved @ Status::Moved(_) => return Ok(Verdict::keep(moved.explain(&instance).unwrap_or_default())),
                    _ => {}
                },
                _ => {}
            }
            Ok(match entry.days_left(self.trash_life, self.now) {
                0 => Verdict::new(Action::Delete, "expired from the trash"),
                _ if self.at_once => Verdict::new(Action::Delete, "in the trash"),
                1 => Verdict::keep("in the trash, 1 day left"),
                days => Verdict::keep(format!("in the trash, {days} days left")),
            })
        };
        judge().unwrap_or_else(Verdict::fault)
    }

    fn is_needed(&self, locator: &Locator, source: &Instance) -> bool {
        let needs_it = |into: &Instance| {
            into.record.pending.iter().any(|copy| match copy {
                PendingCopy::Adopt(id) => *id == source.id && into.dir != source.dir,
                PendingCopy::Move { project, .. } => locator.is_earlier_instance(source, into, *project),
                PendingCopy::Import(_) | PendingCopy::Conversation(_) | PendingCopy::Checkouts(_) => false,
            })
        };
        self.unfinished.iter().any(needs_it)
    }
}
