//! Following a renamed project to its new path. On record, that is a [`PendingCopy::Move`].
//!
//! 1. `ownership::choose` sees that an instance at another path has seen this very folder.
//! 2. [`mark_sources`] puts the move on that instance's record, and a new one is created with it pending.
//! 3. [`follow`] copies everything, with the paths rewritten.
//! 4. Once no window is open in the old instance and the copy is verified, the old one goes to the trash.
//!
//! The old instance keeps all its history, so it is whole whenever we are stopped.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::claim::Claim;
use super::event::Event;
use super::{refile, transfers};
use crate::claude::entries::PROJECTS;
use crate::disposal;
use crate::model::FolderId;
use crate::os::path::resolve;
use crate::ownership::{Locator, checkouts};
use crate::resolve::{Owner, Project, Workspace};
use crate::store::trash::Reason;
use crate::store::{Instance, PendingCopy};
use crate::transfer::PathMap;

/// Marks the old instances as pending too: if the project is renamed back before this move ends, they must
/// copy from the new one.
pub fn mark_sources(ws: Workspace, into: &Instance, left_behind: &[Instance]) -> Result<()> {
    for old in left_behind.iter().filter(|old| old.record.key.has_same_name_and_base(&into.record.key)) {
        // If it is busy, `follow` marks it, or says why it cannot.
        if let Ok(Some(_claim)) = Claim::take(ws.store, &old.dir, &ws.store.copy_budget) {
            mark(&mut Instance::load(&old.dir)?)?;
        }
    }
    Ok(())
}

fn mark(old: &mut Instance) -> io::Result<()> {
    let Some(folder) = old.record.seen.identity.as_ref().map(|identity| identity.id) else { return Ok(()) };
    let marked = PendingCopy::Move { project: folder, copied_once: false };
    if old.record.pending.contains(&marked) {
        return Ok(());
    }
    old.record.pending.retain(|copy| !matches!(copy, PendingCopy::Move { project, .. } if *project == folder));
    old.record.pending.push(marked);
    old.save_record()
}

/// Copies from each of the project's earlier instances, and returns what is still pending afterwards. With
/// `copied_once`, an earlier launch has copied what there was, and an instance that is still in use is left for later.
pub fn follow(
    ws: Workspace,
    project: &Project,
    into: &mut Instance,
    folder: FolderId,
    copied_once: bool,
    events: &mut Vec<Event>,
) -> Result<Option<PendingCopy>> {
    let mut is_finished = true;
    let mut is_all_copied = true;
    for listed in Locator::new(ws).earlier_instances(into, folder) {
        let Some(claim) = Claim::take(ws.store, &listed.dir, &ws.store.copy_budget)? else {
            // `--gc` has just put it in the trash.
            return follow(ws, project, into, folder, copied_once, events);
        };
        let mut old = Instance::load(&listed.dir)?;
        let is_in_use = ws.store.is_in_use_now(&old.dir)?;
        let marked = mark(&mut old);
        if is_in_use && copied_once {
            is_finished = false;
            continue;
        }
        let refiled = finish_refiling(ws, &mut old, events);
        let owner = Owner::new(ws.resolver, project);
        let mut transfer = transfers::from_instance(ws, &old, &owner, into);
        // These are under a path that their worktree has left. They have copies under the right one.
        let unfiled = old.record.moved_checkouts.iter().flat_map(|moved| &moved.files);
        transfer.from.withheld = unfiled.map(|file| old.dir.join(PROJECTS).join(file)).collect();

        let unrepaired = unrepaired_worktrees(project, &transfer.map);
        let mut report = transfers::apply(ws, transfer.clone(), &old, into)?;
        report.attempt(marked.and(refiled));
        is_all_copied &= report.failures.is_empty();
        let doomed = resolve(&old.dir);
        let verified = if report.failures.is_empty() && !is_in_use {
            report.attempt(disposal::verify(transfer, |copy| copy.starts_with(&doomed)))
        } else {
            None
        };
        is_finished &= verified.is_some();
        let copy = PendingCopy::Move { project: folder, copied_once };
        events.push(Event::Copied { copy, from: old.root.clone(), report, is_finished: verified.is_some() });
        if !copied_once && !unrepaired.is_empty() {
            events.push(Event::WorktreesNeedRepair(unrepaired));
        }
        if let Some(verified) = verified {
            events.extend(claim.retire(&old, Reason::Moved, &verified)?);
        }
    }
    Ok((!is_finished).then_some(PendingCopy::Move { project: folder, copied_once: is_all_copied }))
}

/// A worktree may have moved before the project did. That move comes first, within the old instance.
fn finish_refiling(ws: Workspace, old: &mut Instance, events: &mut Vec<Event>) -> io::Result<()> {
    let recorded = old.clone();
    checkouts::note_moves(ws.store, &recorded, &mut old.record)?;
    if old.record != recorded.record {
        old.save_record()?;
    }
    let mut happened = Vec::new();
    let result = refile::follow(ws, old, &mut happened);
    events.extend(happened.into_iter().flat_map(Event::into_warnings));
    result.map(drop)
}

/// Claude refuses to enter these, and so to resume a conversation that `-w` began there.
fn unrepaired_worktrees(project: &Project, map: &PathMap) -> Vec<PathBuf> {
    let missing = project.places().into_iter().filter(|place| !place.exists());
    missing.filter_map(|old| map.moved(&old)).filter(|new| new.join(".git").is_file()).collect()
}
