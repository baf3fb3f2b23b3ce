//! Following a project to its new path. The old instance is copied, and only then trashed, so that
//! it is whole whenever we are stopped.

use anyhow::Result;

use super::create::create;
use super::retire::Claim;
use super::{amend, fill};
use crate::context::Context;
use crate::os::lock::{Access, Lock};
use crate::store::instance::Instance;
use crate::store::trash::{Entry, Reason};
use crate::target::Target;
use crate::ui;

/// Moves every instance that the target's project had at an earlier path, and says so. Returns whether
/// that is finished. It fails only if the target's own instance is left uncreated.
pub fn follow(cx: &Context, target: &Target, instances: &[Instance]) -> Result<bool> {
    let Some(identity) = target.project.identity() else { return Ok(true) };
    let trash = cx.store.trash()?;
    let trashed = trash.iter().filter(|entry| entry.reason().is_ok_and(Reason::may_return));
    let trashed: Vec<_> = trashed.filter_map(|entry| Instance::load(&entry.dir).ok()).collect();
    let olds =
        instances.iter().chain(&trashed).filter(|old| old.has_moved_to(&identity) && old.root != target.project.root);

    let (mut settled, mut followed) = (true, None);
    for old in olds {
        let heir = target.like(&old.meta);
        match follow_one(cx, old, &heir) {
            Ok(Step { copied, finished }) => {
                followed = followed.or(copied.then_some(&old.root));
                settled &= finished;
            }
            Err(e) if heir.id() == target.id() && !cx.store.instance_dir(heir.id()).exists() => return Err(e),
            Err(e) => {
                ui::warn(format_args!("cannot finish the move from {}: {e:#}", cx.short(&old.root)));
                settled = false;
            }
        }
    }
    if let Some(old_root) = followed {
        let later = if settled { "" } else { "; a later launch will fetch the rest" };
        ui::note(format_args!("followed this project's history from {}{later}", cx.short(old_root)));
    }
    Ok(settled)
}

struct Step {
    copied: bool,
    /// The old instance has nothing more to give.
    finished: bool,
}

fn follow_one(cx: &Context, old: &Instance, heir: &Target) -> Result<Step> {
    let Some(claim) = Claim::await_turn(cx, &old.dir)? else {
        // Another launch has moved it meanwhile, unless `--gc` has put it in the trash.
        let entry = cx.store.trash()?.into_iter().find(|entry| entry.id == old.id && entry.dir != old.dir);
        return match entry.filter(|entry| entry.reason().is_ok_and(Reason::may_return)) {
            Some(entry) => follow_one(cx, &Instance::load(&entry.dir)?, heir),
            None => Ok(Step { copied: false, finished: true }),
        };
    };
    let in_use = cx.store.is_in_use(&old.dir)?;
    let mut wanted = heir.instance(cx);
    if in_use && cx.store.instance_at(&wanted.dir).is_some_and(|heir| heir.meta.unsettled) {
        return Ok(Step { copied: false, finished: false });
    }
    // Each heir stays unsettled until a launch or `--gc` has seen the whole move through.
    wanted.meta.unsettled = true;
    let fill = |draft: &Instance| {
        fill::inherit(cx, old, heir, draft, false).and_then(|report| fill::settings(cx, heir, draft).map(|_| report))
    };
    let (report, is_new) = match create(cx, &wanted, fill)? {
        Some(report) => (report, true),
        None => {
            let _lock = Lock::take(&wanted.dir, Access::Shared, &cx.patience)?;
            amend(cx, &wanted, |meta| meta.unsettled = true)?;
            (fill::inherit(cx, old, heir, &Instance::load(&wanted.dir)?, false)?, false)
        }
    };
    report.tell_exceptions();
    let finished = !in_use && report.failures.is_empty();
    if finished {
        retire(claim, old)?;
    } else if in_use {
        // Should the project move back, this instance has to look for its history in turn.
        amend(cx, old, |meta| meta.unsettled = true)?;
    }
    Ok(Step { copied: is_new || report.has_history(), finished })
}

/// Marks an instance whose history has been copied, so that it expires and never comes back.
pub(super) fn retire(claim: Claim, old: &Instance) -> Result<()> {
    match Entry::at(&old.dir) {
        Some(entry) => Ok(Reason::Moved.record(&entry.dir)?),
        None => claim.trash(Reason::Moved),
    }
}

/// The instances that are waiting for the rest of a move.
pub fn awaiting(instances: &[Instance]) -> Vec<Instance> {
    let waits = |i: &&Instance| i.meta.unsettled && i.meta.identity.as_ref().is_some_and(|id| id.is_in_place());
    instances.iter().filter(waits).cloned().collect()
}

/// Tries to finish the move that `heir` is waiting for, and says whether it did.
pub fn finish(cx: &Context, heir: &Instance) -> Result<bool> {
    let target = Target::usual(cx, cx.project_at(&heir.root)).like(&heir.meta);
    let finished = target.id() == heir.id && follow(cx, &target, &cx.store.instances()?)?;
    if finished {
        amend(cx, heir, |meta| meta.unsettled = false)?;
    }
    Ok(finished)
}
