//! The pending copies into an instance.
//!
//! `--import` and an adoption go the same way. The copy is put on record as pending, a
//! [`CopyPlan`] is made and applied, and the record is cleared. So a later launch finishes what a kill or a
//! full disk has cut short.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::event::Event;
use super::inbox::{self, Inbox};
use super::{adopt, follow, transfers};
use crate::resolve::{Owner, Target, Workspace};
use crate::store::{Instance, PendingCopy};
use crate::transfer::{ConfigDir, CopyPlan};

/// The plans that a pending copy stands for, each with the base or root that it copies from.
pub fn plans(ws: Workspace, target: &Target, into: &Instance, copy: &PendingCopy) -> Result<Vec<(PathBuf, CopyPlan)>> {
    let owner = Owner::new(ws.resolver, &target.project);
    let mut plans = Vec::new();
    for inbox in inboxes(ws, target, into, copy)? {
        plans.push((inbox.dir().into(), inbox.plan_for_all()?));
    }
    for source in adopt::sources(ws, into, copy)? {
        plans.push((source.root.clone(), transfers::from_instance(ws, &source, &owner, into).plan()));
    }
    Ok(plans)
}

fn inboxes<'a>(
    ws: Workspace<'a>,
    target: &'a Target,
    into: &'a Instance,
    copy: &PendingCopy,
) -> io::Result<Vec<Inbox<'a>>> {
    let dirs = match copy {
        PendingCopy::Import(Some(base)) => vec![ConfigDir::base(base)],
        PendingCopy::Import(None) => inbox::usual(ws, target),
        PendingCopy::Adopt { .. } | PendingCopy::Duplicates => Vec::new(),
    };
    dirs.into_iter().map(|from| Inbox::look(ws, target, into, from)).collect()
}

/// Follows the moves on record, and makes every pending copy. What a later launch should try again stays on record.
/// The caller holds the instance's lock exclusively.
pub fn finish_pending(ws: Workspace, target: &Target, into: &mut Instance, events: &mut Vec<Event>) {
    follow::recorded_moves(ws, into, events);
    let mut still_pending = Vec::new();
    for copy in into.record.pending.clone() {
        let is_finished = make(ws, target, into, &copy, events).unwrap_or_else(|e| {
            events.push(Event::Warning(e.context("cannot finish copying this project's history")));
            false
        });
        if !is_finished {
            still_pending.push(copy);
        }
    }
    if still_pending != into.record.pending {
        into.record.pending = still_pending;
        events.extend(into.save_record().err().map(Event::warning));
    }
}

/// Returns whether the copy is finished.
fn make(
    ws: Workspace,
    target: &Target,
    into: &mut Instance,
    copy: &PendingCopy,
    events: &mut Vec<Event>,
) -> Result<bool> {
    let mut is_finished = true;
    let mut reports = Vec::new();
    for inbox in inboxes(ws, target, into, copy)? {
        let plan = inbox.plan_for_all()?;
        reports.push((inbox.dir().into(), inbox.take(plan)));
    }
    for source in adopt::sources(ws, into, copy)? {
        if *copy == PendingCopy::Duplicates && ws.store.is_in_use_now(&source.dir)? {
            is_finished = false;
        } else {
            let report = adopt::copy(ws, &source, &target.project, into, events)?;
            reports.push((source.root, report));
        }
    }
    for (from, report) in reports {
        is_finished &= !report.is_worth_retrying;
        events.push(Event::Copied { copy: Some(copy.clone()), from, report, is_silent: false });
    }
    Ok(is_finished)
}
