//! The pending copies into an instance.
//!
//! An import, an adoption and a move all go the same way. The copy is put on record as pending, a
//! [`CopyPlan`] is made and applied, and the record is cleared. So a later launch finishes what a kill or a
//! full disk has cut short.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::event::Event;
use super::{adopt, refile, relocate, transfers};
use crate::catalog::{self, Place, Version};
use crate::claude::Base;
use crate::os::path::resolve;
use crate::ownership::Locator;
use crate::resolve::{Owner, Target, Workspace};
use crate::store::{Instance, PendingCopy};
use crate::transfer::{CopyPlan, Report};

/// The plans that a pending copy stands for, each with the base or root that it copies from.
pub fn plans(ws: Workspace, target: &Target, into: &Instance, copy: &PendingCopy) -> Result<Vec<(PathBuf, CopyPlan)>> {
    let from_instance = |source: Instance| {
        let owner = Owner::new(ws.resolver, &target.project);
        (source.root.clone(), transfers::from_instance(ws, &source, &owner, into).plan())
    };
    let from_base = |plan: CopyPlan| (plan.from.dir.clone(), plan);
    Ok(match copy {
        PendingCopy::Import(Some(base)) => vec![from_base(transfers::from_base(ws, target, into, Some(base)))],
        PendingCopy::Import(None) => {
            let own = transfers::from_base(ws, target, into, None);
            let accounts = account_folders(ws, target).map(|dir| transfers::from_base(ws, target, into, Some(&dir)));
            [own].into_iter().chain(accounts).map(from_base).collect()
        }
        PendingCopy::Conversation(id) => {
            let place = Arc::new(Place::Base(target.key.clone()));
            let transcripts = catalog::with_id(place.dir(), id).into_iter();
            let versions = transcripts.map(|transcript| Version { transcript, place: Arc::clone(&place) });
            versions.map(|version| from_base(transfers::of_conversation(ws, &version, into))).collect()
        }
        PendingCopy::Adopt(id) => adopt::source(ws, into, *id)?.into_iter().map(from_instance).collect(),
        PendingCopy::Move { project, .. } => {
            Locator::new(ws).earlier_instances(into, *project).into_iter().map(from_instance).collect()
        }
        PendingCopy::Checkouts(_) => refile::plans(ws, into),
    })
}

/// The config dirs under `[accounts]`, in which the user ran Claude before there was claudebox.
fn account_folders(ws: Workspace, target: &Target) -> impl Iterator<Item = Base> + use<> {
    let mut folders: BTreeSet<_> = ws.resolver.config.accounts.values().map(|dir| resolve(dir)).collect();
    folders.remove(&resolve(target.base().dir()));
    folders.into_iter().filter(|dir| dir.is_dir()).map(Base::Custom)
}

/// Makes every pending copy, and leaves on record those that a later launch should try again. The caller
/// holds the instance's lock exclusively.
pub fn finish_pending(ws: Workspace, target: &Target, into: &mut Instance, events: &mut Vec<Event>) {
    let mut still_pending = Vec::new();
    for copy in into.record.pending.clone() {
        match make(ws, target, into, &copy, events) {
            Ok(rest) => still_pending.extend(rest),
            Err(e) => {
                events.push(Event::Warning(e.context("cannot finish copying this project's history")));
                still_pending.push(copy);
            }
        }
    }
    if still_pending != into.record.pending {
        if !still_pending.iter().any(|copy| matches!(copy, PendingCopy::Adopt(_))) {
            into.record.adopted_folders.clear();
        }
        into.record.pending = still_pending;
        events.extend(into.save_record().err().map(Event::warning));
    }
}

/// Returns what is left of the copy.
fn make(
    ws: Workspace,
    target: &Target,
    into: &mut Instance,
    copy: &PendingCopy,
    events: &mut Vec<Event>,
) -> Result<Option<PendingCopy>> {
    let is_finished = match copy {
        PendingCopy::Move { project, copied_once } => {
            return relocate::follow(ws, &target.project, into, *project, *copied_once, events);
        }
        PendingCopy::Checkouts(_) => refile::follow(ws, into, events)?,
        PendingCopy::Adopt(id) => {
            let Some(source) = adopt::source(ws, into, *id)? else { return Ok(None) };
            let report = adopt::copy(ws, &source, &target.project, into, events)?;
            conclude(copy, source.root, report, events)
        }
        PendingCopy::Import(_) | PendingCopy::Conversation(_) => {
            let mut is_finished = true;
            for (from, plan) in plans(ws, target, into, copy)? {
                is_finished &= conclude(copy, from, plan.apply(&ws.store.budget, ws.progress), events);
            }
            is_finished
        }
    };
    Ok((!is_finished).then(|| copy.clone()))
}

/// Reports a copy whose source stays as it is, and says whether it is finished.
fn conclude(copy: &PendingCopy, from: PathBuf, report: Report, events: &mut Vec<Event>) -> bool {
    let is_finished = !report.is_worth_retrying;
    events.push(Event::Copied { copy: copy.clone(), from, report, is_finished });
    is_finished
}
