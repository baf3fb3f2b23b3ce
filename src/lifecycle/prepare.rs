//! Getting hold of a target's instance, and making it ready.
//!
//! A first launch goes round the loop in [`open`] twice. The first plan says `Create`, and the instance
//! appears with an import pending. The second says `FinishCopy`, and the import runs. A launch after a
//! kill or a full disk simply starts with the second.

use anyhow::{Context, Result, bail};

use super::event::Event;
use super::{accounts, copies, create, locks};
use crate::failure::Failure;
use crate::os::lock::{Access, Lock};
use crate::ownership::choose;
use crate::ownership::choose::{Preparation, Step};
use crate::resolve::{Target, Workspace};
use crate::store::trash::Entry;
use crate::store::{Instance, MCP, Store};
use crate::user_state::servers;

/// An instance that nothing can take away while this lives.
pub struct Opened {
    pub instance: Instance,
    /// Whether its record or its files may have been changed just now.
    pub was_changed: bool,
    #[expect(dead_code, reason = "held, not read")]
    pub lock: Lock,
}

/// Carries out `plan`, which is made again whenever the store turns out to have changed.
pub fn open(ws: Workspace, target: &Target, mut plan: Preparation, events: &mut Vec<Event>) -> Result<Opened> {
    follow_with_other_instances(ws, target, &plan, events);
    loop {
        let offers = std::mem::take(&mut plan.offers);
        let (is_done, opened) = match plan.step {
            Step::Create | Step::Relocate => (create::create(ws, target, &plan)?, None),
            Step::Restore => (restore(ws, &plan, events)?, None),
            Step::Ready | Step::FinishCopy => {
                enter(ws, target, plan, events).map(|opened| (opened.is_some(), opened))?
            }
        };
        if is_done {
            events.extend(offers.into_iter().map(Event::Offer));
        }
        match opened {
            Some(opened) => return Ok(opened),
            None => plan = choose::plan(ws, target)?,
        }
    }
}

/// The project's named instances, and those on other bases, move along with it. Each is done on its
/// own, before the target's is locked.
fn follow_with_other_instances(ws: Workspace, target: &Target, plan: &Preparation, events: &mut Vec<Event>) {
    for old in plan.left_behind.iter().filter(|old| !old.record.which.has_same_name_and_base(&target.which)) {
        let (sibling, mut its_events) =
            (Target { account: None, extra_copy: None, ..target.like(&old.record.which) }, Vec::new());
        let moved = choose::plan(ws, &sibling).and_then(|plan| {
            open(ws, &sibling, Preparation { left_behind: Vec::new(), offers: Vec::new(), ..plan }, &mut its_events)
        });
        events.extend(
            moved
                .with_context(|| format!("cannot finish the move from {}", old.root.display()))
                .err()
                .map(Event::Warning),
        );
        for event in its_events {
            match event {
                Event::Copied { report, .. } => events.extend(report.failures.into_iter().map(Event::warning)),
                Event::Warning(_) => events.push(event),
                Event::Restored | Event::Offer(_) => {}
            }
        }
    }
}

/// Returns false if somebody else has moved the entry meanwhile.
fn restore(ws: Workspace, plan: &Preparation, events: &mut Vec<Event>) -> Result<bool> {
    let Some(entry) = plan.recorded.as_ref().and_then(|recorded| Entry::at(&recorded.dir)) else { return Ok(false) };
    let Some(_lock) = locks::wait_for(&entry.dir, Access::Exclusive, ws.progress)? else { return Ok(false) };
    if !entry.may_return() {
        return Ok(false);
    }
    events.extend(entry.reason().err().map(|e| Event::warning(format_args!("{e:#}; bringing the instance back"))));
    ws.store.restore(&entry)?;
    events.push(Event::Restored);
    Ok(true)
}

/// Locks an instance that exists, and brings it up to date. `None` if it is no longer as planned.
fn enter(ws: Workspace, target: &Target, plan: Preparation, events: &mut Vec<Event>) -> Result<Option<Opened>> {
    let Preparation { wanted: mut instance, recorded: Some(recorded), damage, .. } = plan else { return Ok(None) };
    let login = &instance.record.login;
    let needs_account =
        target.account.is_some() && (login.is_contested || login.account.as_ref() != target.named_account());
    let needs_change =
        damage.is_some() || instance.record != recorded.record || !instance.record.pending.is_empty() || needs_account;
    let access = if needs_change { Access::Exclusive } else { Access::Shared };
    let Some(lock) = locks::wait_for(&instance.dir, access, ws.progress)? else { return Ok(None) };
    if let Some(damage) = damage {
        if Instance::load(&instance.dir).is_ok() {
            return Ok(None);
        }
        events.push(Event::warning(format_args!("{damage:#}; writing the instance's record again")));
        events.extend(recorded.save_root().and_then(|()| recorded.save_record()).err().map(Event::warning));
    } else if !recorded.is_current() {
        return Ok(None);
    }
    if needs_change {
        if let Err(e) = update_record(ws.store, &recorded, &instance) {
            if instance.record.rules.isolates(MCP) && !recorded.record.rules.isolates(MCP) {
                let failure = Failure::general(format!("cannot isolate this project's MCP servers: {e:#}"));
                bail!(failure.hint("Claude would run with the shared ones; try again, or take `mcp` out of `isolate`"));
            }
            events.push(Event::warning(format_args!("cannot bring the instance's record up to date: {e:#}")));
            // Saving the rest would record a change that was not made.
            instance.record.rules = recorded.record.rules;
        }
        copies::finish_pending(ws, target, &mut instance, events);
    }
    if needs_account && let Err(e) = accounts::install(ws.store, &mut instance, target.named_account()) {
        let failure = Failure::general(format!("cannot switch this project's instance to the account: {e:#}"));
        bail!(failure.hint("Claude would run with another account's profile and policy; try again, or add --plain"));
    }
    Ok(Some(Opened { instance, was_changed: needs_change, lock }))
}

fn update_record(store: &Store, recorded: &Instance, wanted: &Instance) -> Result<()> {
    if recorded.record == wanted.record {
        return Ok(());
    }
    if recorded.record.seen != wanted.record.seen {
        store.index(wanted)?;
    }
    if recorded.record.rules.isolates(MCP) == wanted.record.rules.isolates(MCP) {
        return Ok(wanted.save_record()?);
    }
    servers::switch(store, recorded, wanted, &store.lock()?)
}
