//! The pending copies into an instance.
//!
//! An import and an adoption go the same way. The copy is put on record as pending, a
//! [`CopyPlan`] is made and applied, and the record is cleared. So a later launch finishes what a kill or a
//! full disk has cut short.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::event::Event;
use super::{adopt, follow, transfers};

use crate::claude::Base;
use crate::os::path::resolve;

use crate::resolve::{Owner, Target, Workspace};
use crate::store::{Instance, PendingCopy};
use crate::transfer::{ConfigDir, CopyPlan};

/// The plans that a pending copy stands for, each with the base or root that it copies from.
pub fn plans(ws: Workspace, target: &Target, into: &Instance, copy: &PendingCopy) -> Result<Vec<(PathBuf, CopyPlan)>> {
    let owner = Owner::new(ws.resolver, &target.project);
    let bases = match copy {
        PendingCopy::Import(Some(base)) => vec![ConfigDir::base(base)],
        PendingCopy::Import(None) => {
            let accounts = account_folders(ws, target).map(|dir| ConfigDir::base(&dir));
            [ConfigDir::base_of(&target.key)].into_iter().chain(accounts).collect()
        }
        PendingCopy::Adopt { .. } | PendingCopy::Duplicates => Vec::new(),
    };
    let mut plans = Vec::new();
    for base in bases {
        plans.push((base.dir.clone(), transfers::from_base(ws, &target.project, into, base)?));
    }
    for source in adopt::sources(ws, into, copy)? {
        plans.push((source.root.clone(), transfers::from_instance(ws, &source, &owner, into).plan()));
    }
    Ok(plans)
}

/// The config dirs under `[accounts]`, in which the user ran Claude before there was claudebox.
fn account_folders(ws: Workspace, target: &Target) -> impl Iterator<Item = Base> + use<> {
    let mut folders: BTreeSet<_> = ws.resolver.config.accounts.values().map(|dir| resolve(dir)).collect();
    folders.remove(&resolve(target.base().dir()));
    folders.into_iter().filter(|dir| dir.is_dir()).map(Base::Custom)
}

/// Follows the moves on record and makes every pending copy. What a later launch should try again stays on record.
/// The caller holds the instance's lock exclusively.
pub fn finish_pending(ws: Workspace, target: &Target, into: &mut Instance, events: &mut Vec<Event>) {
    follow::all(ws, into, events);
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
    if matches!(copy, PendingCopy::Import(_)) {
        for (from, plan) in plans(ws, target, into, copy)? {
            reports.push((from, transfers::import(ws, plan, into)));
        }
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
        events.push(Event::Copied { copy: copy.clone(), from, is_finished: !report.is_worth_retrying, report });
    }
    Ok(is_finished)
}
