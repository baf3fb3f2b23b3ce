//! Following a project to its new path.
//!
//! 1. [`choose`](super::choose) sees that an instance at another path has seen this very folder.
//! 2. [`mark_sources`] puts the move on that instance's record, and a new one is created with it pending.
//! 3. [`follow`] copies everything, with the paths rewritten.
//! 4. Once the copy is on disk and no window is open in the old instance, that goes to the trash.
//!
//! The old instance is only read, so it is whole whenever we are stopped.

use anyhow::Result;

use super::event::Event;
use super::retire::Claim;
use super::{copies, locks};
use crate::model::{FolderId, Identity, Rename};
use crate::os::lock::{Access, LockBudget};
use crate::os::{fs, mount};
use crate::resolve::{Target, Workspace};
use crate::store::{Instance, Key, PendingCopy};
use crate::transfer::{ConfigDir, CopyPlan, PathMap, Selection, Transfer};
use crate::user_state::servers;

/// The instances of the same name and base that the project had at other paths.
pub fn sources(ws: Workspace, into: &Instance, project: FolderId) -> Vec<Instance> {
    let is_source = |old: &Instance| {
        let has_left = |identity: &Identity| identity.id.is_same_folder(project) && !identity.is_in_place();
        old.id != into.id
            && ws.store.is_local(old)
            && old.record.which.has_same_name_and_base(&into.record.which)
            && old.record.seen.identity.as_ref().is_some_and(has_left)
    };
    ws.store.find(&[Key::of_folder(project)]).into_iter().filter(is_source).collect()
}

/// Should the project move back before its old instance is retired, that one has to look for its
/// history in turn.
pub fn mark_sources(ws: Workspace, into: &Instance, left_behind: &[Instance]) -> Result<()> {
    for old in left_behind.iter().filter(|old| old.record.which.has_same_name_and_base(&into.record.which)) {
        if let Some(_lock) = locks::wait_for(&old.dir, Access::Exclusive, ws.progress)? {
            mark(Instance::load(&old.dir)?)?;
        }
    }
    Ok(())
}

fn mark(mut old: Instance) -> std::io::Result<()> {
    let Some(identity) = &old.record.seen.identity else { return Ok(()) };
    let marked = PendingCopy::Move { project: identity.id, copied_once: false };
    if old.record.pending.contains(&marked) {
        return Ok(());
    }
    old.record.pending.retain(|copy| !matches!(copy, PendingCopy::Move { project, .. } if *project == identity.id));
    old.record.pending.push(marked);
    old.save_record()
}

/// Copies from each source, and returns what is still pending afterwards.
pub fn follow(
    ws: Workspace,
    target: &Target,
    into: &Instance,
    project: FolderId,
    copied_once: bool,
    events: &mut Vec<Event>,
) -> Result<Option<PendingCopy>> {
    let (mut is_finished, mut is_all_copied) = (true, true);
    for old in sources(ws, into, project) {
        // If it is gone, `--gc` has just put it in the trash.
        let Some(claim) = Claim::take(ws.store, &old.dir, &LockBudget::of(locks::A_WHILE))? else {
            return follow(ws, target, into, project, copied_once, events);
        };
        let is_in_use = ws.store.is_in_use_now(&old.dir)?;
        is_finished &= !is_in_use;
        let mut marked = mark(Instance::load(&old.dir)?);
        if is_in_use && copied_once {
            continue;
        }
        let mut report = copies::from_instance(ws, &old, target, into).apply(&ws.store.budget, ws.progress);
        marked = marked.and_then(|()| servers::hand_over(ws.store, &old, into));
        report.attempt(marked);
        let is_whole = report.failures.is_empty();
        (is_finished, is_all_copied) = (is_finished && is_whole, is_all_copied && is_whole);
        let copy = PendingCopy::Move { project, copied_once };
        events.push(Event::Copied { copy, from: old.root, report, is_finished: is_whole && !is_in_use });
        if is_whole && !is_in_use {
            events.extend(claim.retire_into(into)?);
        }
    }
    Ok((!is_finished).then_some(PendingCopy::Move { project, copied_once: is_all_copied }))
}

/// The plan for checkouts that have moved while their repository, and so their instance, has not.
pub fn within_instance(ws: Workspace, instance: &Instance, renames: &[Rename]) -> CopyPlan {
    let dir = ConfigDir::instance(ws.store, instance);
    Transfer { from: dir.clone(), to: dir, selection: Selection::AllHistory, map: PathMap::new(renames.into()) }.plan()
}

/// Copies the checkouts' history to the folders for their new paths, and then removes the old copies.
pub fn follow_checkouts(
    ws: Workspace,
    instance: &Instance,
    renames: &[Rename],
    events: &mut Vec<Event>,
) -> Result<Option<PendingCopy>> {
    let copy = PendingCopy::Checkouts(renames.into());
    let has_moved = |cwd: &std::path::Path| renames.iter().any(|rename| cwd.starts_with(&rename.from));
    let sessions = crate::claude::sessions::live(&instance.dir, ws.store.now)?;
    let mut windows =
        ws.store.windows()?.into_iter().filter(|window| window.instance == instance.id && window.is_open(ws.store.now));
    // A Claude that started there goes on writing to the old folder.
    let is_in_use = sessions.iter().any(|session| has_moved(&session.cwd))
        || windows
            .any(|window| window.details().is_ok_and(|details| details.is_none_or(|details| has_moved(&details.cwd))));

    let mut plan = within_instance(ws, instance, renames);
    let old_copies = std::mem::take(&mut plan.covered);
    let report = plan.apply(&ws.store.budget, ws.progress);
    let is_finished = report.failures.is_empty() && !is_in_use;
    if is_finished && !old_copies.is_empty() {
        mount::sync(&instance.dir)?;
        old_copies.iter().try_for_each(|old| fs::remove(old))?;
    }
    let from = renames.first().map(|rename| rename.from.clone()).unwrap_or_default();
    events.push(Event::Copied { copy: copy.clone(), from, report, is_finished });
    Ok((!is_finished).then_some(copy))
}
