//! What `--gc` makes of each instance and trash entry. Judging changes nothing.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::catalog::Footprint;
use crate::lifecycle::adopt;
use crate::ownership::{Status, Survey, Surveyed};
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::store::trash::{Reason, TrashEntry};
use crate::store::window::OpenWindows;

pub const IN_USE: &str = "in use";
const BEING_COPIED: &str = "its project has moved, and the next launch there finishes copying this history";

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub idle: Option<Duration>,
    /// Wait for nothing.
    pub at_once: bool,
    pub survey: &'a Survey<'a>,
    /// The instances that are present and have a copy pending. What they still need is kept.
    pub unfinished: &'a [Instance],
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(into = "&'static str")]
pub enum Action {
    Keep,
    Trash(Reason),
    Delete,
    Restore,
    /// Only some conversations are deleted.
    Expire,
}

#[derive(Serialize)]
pub struct Verdict {
    pub action: Action,
    pub reason: String,
    /// Something is wrong, and the exit code is to say so.
    #[serde(skip)]
    pub is_fault: bool,
}

impl Verdict {
    pub fn new(action: Action, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), is_fault: false }
    }

    pub fn keep(reason: impl Into<String>) -> Self {
        Self::new(Action::Keep, reason)
    }

    pub fn fault(error: impl Display) -> Self {
        Self { is_fault: true, ..Self::keep(format!("{error:#}")) }
    }
}

impl Policy<'_> {
    /// `None` for an instance that is simply present.
    pub fn judge(&self, surveyed: &Surveyed, windows: &OpenWindows, footprint: &Footprint) -> Option<Verdict> {
        let instance = &surveyed.instance;
        if instance.is_in_trash()
            && let Some(entry) = TrashEntry::at(&instance.dir)
        {
            return Some(self.judge_trashed(surveyed, windows, &entry).unwrap_or_else(Verdict::fault));
        }
        let status = match self.survey.status(surveyed, windows) {
            Ok(status) => status,
            Err(e) => return Some(Verdict::fault(e)),
        };
        let unused = self.survey.ws.store.now.duration_since(footprint.last_used).unwrap_or_default();
        let is_spent = instance.record.key.temp && (self.at_once || unused >= Duration::from_hours(24));
        let is_idle = self.idle.is_some_and(|idle| unused >= idle);
        let discard = |reason: Reason| {
            Verdict::new(if self.at_once { Action::Delete } else { Action::Trash(reason) }, reason.describe())
        };
        Some(match (&status, &footprint.error) {
            (Status::InUse, _) => Verdict::keep(IN_USE),
            (Status::Foreign(_) | Status::OtherHost | Status::Offline | Status::Waiting, _) => {
                Verdict::keep(status.explain(instance)?)
            }
            (Status::Unreachable(_), _) if instance.record.seen.is_waiting => Verdict::keep(status.explain(instance)?),
            _ if self.is_needed(instance) => Verdict::keep(BEING_COPIED),
            (_, None) if is_spent => Verdict::new(Action::Delete, "made by --temp, and closed"),
            (Status::Lost, _) => discard(Reason::Lost),
            // Where a part cannot be read, there is no telling when it was last written.
            (_, Some(e)) if is_spent || is_idle => Verdict::fault(e),
            _ if is_idle => discard(Reason::Idle),
            _ => Verdict::keep(status.explain(instance)?),
        })
    }

    fn judge_trashed(&self, surveyed: &Surveyed, windows: &OpenWindows, entry: &TrashEntry) -> Result<Verdict> {
        let Workspace { store, resolver, .. } = self.survey.ws;
        ensure!(!entry.dir.is_symlink(), "{} is a link", entry.dir.display());
        let reason = entry.reason()?;
        if reason.may_return()
            && let Some(damage) = &surveyed.damage
        {
            bail!("{damage:#}");
        } else if reason != Reason::Moved && self.is_needed(&surveyed.instance) {
            return Ok(Verdict::keep(BEING_COPIED));
        } else if matches!(reason, Reason::Lost | Reason::Adopted) {
            match self.survey.status(surveyed, windows)? {
                Status::Present => return Ok(Verdict::new(Action::Restore, "its folder is back")),
                found @ (Status::Moved(_) | Status::Offline) => {
                    return Ok(Verdict::keep(found.explain(&surveyed.instance).unwrap_or_default()));
                }
                _ => {}
            }
        }
        Ok(match entry.days_left(resolver.config.trash_life, store.now) {
            0 => Verdict::new(Action::Delete, "expired from the trash"),
            _ if self.at_once => Verdict::new(Action::Delete, "in the trash"),
            1 => Verdict::keep("in the trash, 1 day left"),
            days => Verdict::keep(format!("in the trash, {days} days left")),
        })
    }

    fn is_needed(&self, source: &Instance) -> bool {
        let store = self.survey.ws.store;
        self.unfinished
            .iter()
            .any(|into| into.record.pending.iter().any(|copy| adopt::takes_from(store, into, copy, source)))
    }
}
