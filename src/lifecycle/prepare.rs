//! Getting hold of a target's instance, and making it ready.
//!
//! A first launch comes here from `commands::launching`, by way of `launch::apply` and [`open`]:
//!
//! 1. The launch's plan has asked [`choose::plan`], which found no instance and said [`Step::Create`].
//! 2. [`create::create`] builds an empty one in a staging folder, and renames it into place.
//! 3. [`carry_out`] plans again, and gets [`Step::Ready`]. Every later launch starts here.
//! 4. [`enter`] locks the instance, and [`inbox`] copies what the base has for the project, if anything is new.
//! 5. Back in `launch::apply`, the set-up is linked, `.claude.json` is merged and the window is recorded. Then
//!    `commands::launching` runs Claude in our place.

use std::io::{self, ErrorKind, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::event::Event;
use super::{accounts, claims, copies, create, inbox, sweep_notice, transfers};
use crate::catalog::TranscriptCopy;
use crate::failure::Failure;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::ownership::choose::{self, Preparation, Step};
use crate::resolve::{PathMap, Project, Target, Workspace};
use crate::store::trash::TrashEntry;
use crate::store::{Instance, Key, MCP};
use crate::user_state::servers;

/// Each round follows a change by another run, so this many mean that something is wrong.
const MOST_ROUNDS: usize = 200;

/// An instance that nothing can take away while this lives.
pub struct Opened {
    pub instance: Instance,
    /// Whether its record or its files may have been changed just now.
    pub was_changed: bool,
    /// `None` for a launch that has given up waiting for it.
    lock: Option<Lock>,
}

impl Opened {
    /// Call this once the window is on record. From then on the instance stays, lock or no lock.
    pub fn check_still_there(&self) -> Result<()> {
        ensure!(
            self.lock.is_some() || self.instance.dir.is_dir(),
            "another claudebox has just removed this project's config dir; try again"
        );
        Ok(())
    }
}

/// For a launch. If another run holds the instance for too long, this goes on with it as it is.
pub fn open(ws: Workspace, target: &Target, mut plan: Preparation, events: &mut Vec<Event>) -> Result<Opened> {
    let resumed = plan.resumed.take();
    follow_with_other_instances(ws, target, &plan, events);
    let opened = carry_out(ws, target, plan, Access::Shared, events)?;
    if let Some(version) = resumed.filter(|version| !version.transcript.file.starts_with(&opened.instance.dir)) {
        fetch(ws, &version, &opened.instance, events);
    }
    // A notice that went to a script's log would keep a person from getting it.
    #[expect(clippy::disallowed_methods, reason = "it prints nothing")]
    if io::stderr().is_terminal() {
        match sweep_notice::check(&opened.instance, opened.was_changed, ws.store.now) {
            Ok(notice) => events.extend(notice),
            Err(e) => events.push(Event::warning(e)),
        }
    }
    Ok(opened)
}

/// For a command that goes on to change the instance, and so fails without its exclusive lock.
pub fn open_to_change(ws: Workspace, target: &Target, plan: Preparation, events: &mut Vec<Event>) -> Result<Opened> {
    follow_with_other_instances(ws, target, &plan, events);
    carry_out(ws, target, plan, Access::Exclusive, events)
}

/// The same for an instance whose project is not here. It comes back from the trash if it is there.
pub fn open_absent(ws: Workspace, instance: &Instance) -> Result<Opened> {
    let lock = wait_for(ws, &instance.dir, Access::Exclusive, &ws.store.copy_budget, || true)?;
    ensure!(lock.is_some(), "{} has just been moved; run this again", instance.dir.display());
    if let Some(entry) = TrashEntry::at(&instance.dir) {
        ws.store.restore(&entry)?;
    }
    Ok(Opened {
        instance: Instance::load(&ws.store.instance_dir(instance.id))?,
        was_changed: instance.is_in_trash(),
        lock,
    })
}

/// The plan is made again whenever the store turns out to have changed.
fn carry_out(
    ws: Workspace,
    target: &Target,
    mut plan: Preparation,
    access: Access,
    events: &mut Vec<Event>,
) -> Result<Opened> {
    for _ in 0..MOST_ROUNDS {
        let offers = std::mem::take(&mut plan.offers);
        let mut opened = None;
        let is_done = match plan.step {
            Step::Create => create::create(ws, target, &plan)?,
            Step::Restore => restore(ws, &plan, events)?,
            Step::Ready | Step::Relocate | Step::FinishCopy => {
                opened = enter(ws, target, plan, access, events)?;
                opened.is_some()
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
    bail!("the instance for {} keeps changing", target.project.root.display())
}

/// The project's named instances, and those on other bases, follow the rename too. Each is done on its
/// own, before the target's is locked.
fn follow_with_other_instances(ws: Workspace, target: &Target, plan: &Preparation, events: &mut Vec<Event>) {
    for old in &plan.left_behind {
        let sibling = Target { account: None, extra_copy: None, ..target.like(&old.record.key) };
        let mut happened = Vec::new();
        let moved =
            choose::plan(ws, &sibling).and_then(|plan| carry_out(ws, &sibling, plan, Access::Exclusive, &mut happened));
        let moved = moved.with_context(|| format!("cannot finish the move from {}", old.root.display()));
        events.extend(moved.err().map(Event::Warning));
        events.extend(happened.into_iter().flat_map(Event::into_warnings));
    }
}

fn fetch(ws: Workspace, version: &TranscriptCopy, into: &Instance, events: &mut Vec<Event>) {
    let plan = transfers::of_conversation(ws, version, into);
    let from = plan.from.dir.clone();
    let report = plan.apply(&ws.store.budget, ws.progress);
    events.push(Event::Copied { copy: None, from, report, is_silent: false });
}

/// Returns false if somebody else has moved the entry meanwhile, or has taken its place.
fn restore(ws: Workspace, plan: &Preparation, events: &mut Vec<Event>) -> Result<bool> {
    let Some(entry) = plan.recorded.as_ref().and_then(|recorded| TrashEntry::at(&recorded.dir)) else {
        return Ok(false);
    };
    // The rename is safe without the lock: whoever holds that will find the folder gone.
    let _lock = unless_busy(wait_for(ws, &entry.dir, Access::Exclusive, &ws.store.copy_budget, || true))?;
    if !entry.dir.is_dir() || !entry.may_return() {
        return Ok(false);
    }
    events.extend(
        entry
            .reason()
            .err()
            .map(|e| Event::warning(format_args!("{e:#}; bringing this project's history back from the trash"))),
    );
    let place = ws.store.instance_dir(entry.id);
    let is_damaged = || Instance::load(&place).is_err() && place.exists();
    match ws.store.restore(&entry) {
        Err(e) if e.kind() == ErrorKind::DirectoryNotEmpty && !is_damaged() => return Ok(false),
        restored => restored?,
    }
    events.push(Event::Restored);
    Ok(true)
}

/// What an instance needs before Claude runs in it.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    None,
    /// If another run holds the instance, this is left to a later launch.
    CanWait,
    /// This is worth the longer wait for the instance's lock.
    Urgent,
}

/// Locks an instance that exists, and brings it up to date. `None` if it is no longer as planned.
fn enter(
    ws: Workspace,
    target: &Target,
    plan: Preparation,
    access: Access,
    events: &mut Vec<Event>,
) -> Result<Option<Opened>> {
    let Preparation { wanted: mut instance, recorded: Some(recorded), damage, is_linked, .. } = plan else {
        return Ok(None);
    };
    let is_as_planned =
        || if damage.is_some() { Instance::load(&recorded.dir).is_err() } else { recorded.is_current() };
    let needs_account = needs_account(target, &instance);
    let mut was_changed = needs_account || instance.record.has_unfinished_copies() || !instance.is_like(&recorded);
    let work_now = || {
        if access == Access::Exclusive || needs_account || instance.record.has_unfinished_copies() {
            Work::Urgent
        } else if damage.is_some() || is_behind(ws, target, &recorded, &instance) {
            Work::CanWait
        } else {
            Work::None
        }
    };
    let work = work_now();
    let (wanted_access, budget) = match work {
        Work::None => (Access::Shared, &ws.store.copy_budget),
        Work::CanWait => (Access::Exclusive, &LockBudget::of(LockBudget::BRIEF)),
        Work::Urgent => (Access::Exclusive, &ws.store.copy_budget),
    };
    let lock = match wait_for(ws, &instance.dir, wanted_access, budget, is_as_planned) {
        Ok(Some(lock)) if is_as_planned() => lock,
        Ok(_) => return Ok(None),
        Err(e) if e.kind() != ErrorKind::WouldBlock || access == Access::Exclusive => return Err(e.into()),
        Err(e) if needs_account => bail!(wrong_account(e.into())),
        Err(e) => {
            let lock = unless_busy(wait_for(ws, &instance.dir, Access::Shared, &ws.store.copy_budget, || true))?;
            // The run that held the lock may have been a launch, and have taken the news.
            if lock.is_none() || work_now() != Work::None {
                go_on_as_recorded(&recorded, &mut instance, e.into(), events)?;
            }
            return Ok(Some(Opened { instance, was_changed: false, lock }));
        }
    };

    if let Some(damage) = damage {
        events.push(Event::warning(format_args!("{damage:#}; claudebox writes that file anew")));
        events.extend(recorded.save_record().err().map(Event::warning));
    }
    if work != Work::None {
        match update_record(ws, &recorded, &instance) {
            Ok(()) => {
                copies::finish_pending(ws, target, &mut instance, events);
                was_changed |= inbox::catch_up(ws, target, &instance, events);
                events.extend(unrepaired_worktrees(&target.project, &recorded, &instance));
            }
            Err(e) if access == Access::Exclusive => return Err(e),
            Err(e) => go_on_as_recorded(&recorded, &mut instance, e, events)?,
        }
    }
    if !is_linked && target.pinned.is_none() {
        // Without the link, the next launch finds the instance by the index.
        _ = ws.store.link(&instance);
    }
    if needs_account {
        accounts::install(ws.store, &mut instance, target.named_account()).map_err(wrong_account)?;
    }
    Ok(Some(Opened { instance, was_changed, lock: Some(lock) }))
}

fn needs_account(target: &Target, instance: &Instance) -> bool {
    let login = &instance.record.login;
    target.account.is_some() && (login.may_mix_accounts || login.account.as_ref() != target.named_account())
}

/// Whether the record is outdated, or an inbox may have news. Catching up reports an inbox that cannot be looked at.
fn is_behind(ws: Workspace, target: &Target, recorded: &Instance, wanted: &Instance) -> bool {
    !wanted.is_like(recorded)
        || !recorded.has_root_file()
        || !inbox::with_news(ws, target, recorded).is_ok_and(|inboxes| inboxes.is_empty())
}

/// Leaves the changes to a later launch, unless Claude would then run without an isolation.
fn go_on_as_recorded(
    recorded: &Instance,
    wanted: &mut Instance,
    cause: anyhow::Error,
    events: &mut Vec<Event>,
) -> Result<()> {
    if let Some(name) = wanted.record.rules.isolate.iter().find(|name| !recorded.record.rules.isolates(name)) {
        let what = if name == MCP { "MCP servers" } else { name };
        let failure = Failure::general(format!("cannot isolate this project's {what}: {cause:#}"));
        bail!(
            failure
                .hint(format!("Claude would run with the shared ones; try again, or take `{name}` out of `isolate`"))
        );
    }
    events.push(Event::warning(format_args!(
        "cannot bring this project's history up to date, so a later launch will: {cause:#}"
    )));
    let layers = std::mem::take(&mut wanted.record.rules.layers);
    *wanted = recorded.clone();
    wanted.record.rules.layers = layers;
    Ok(())
}

fn wrong_account(cause: anyhow::Error) -> Failure {
    Failure::general(format!("cannot switch this project to the account: {cause:#}"))
        .hint("Claude would run with another account's profile and policy; try again, or add --plain")
}

/// `None` if the folder is gone, or once `is_worth_it` says no.
fn wait_for(
    ws: Workspace,
    dir: &Path,
    access: Access,
    budget: &LockBudget,
    is_worth_it: impl Fn() -> bool,
) -> io::Result<Option<Lock>> {
    let mut lock = None;
    let mut attempts = 0;
    budget.wait(dir, || match Lock::take(dir, access, &LockBudget::none()) {
        Err(e) if e.kind() == ErrorKind::WouldBlock => {
            attempts += 1;
            if attempts == LockBudget::ATTEMPTS_IN_TWO_SECONDS {
                ws.progress.waiting_for(dir);
            }
            Ok(!is_worth_it())
        }
        taken => taken.map(|taken| lock = taken).map(|()| true),
    })?;
    Ok(lock)
}

fn unless_busy(taken: io::Result<Option<Lock>>) -> io::Result<Option<Lock>> {
    match taken {
        Err(e) if e.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other,
    }
}

fn update_record(ws: Workspace, recorded: &Instance, wanted: &Instance) -> Result<()> {
    let store = ws.store;
    if recorded.is_like(wanted) && recorded.has_root_file() {
        return Ok(());
    }
    if Key::of_instance(recorded) != Key::of_instance(wanted) {
        store.index(wanted)?;
    }
    claims::update(ws, Some(recorded), wanted)?;
    if recorded.root != wanted.root {
        store.unlink(recorded)?;
    }
    if recorded.record.rules.isolates(MCP) == wanted.record.rules.isolates(MCP) {
        return Ok(wanted.save_record()?);
    }
    servers::switch(store, recorded, wanted, &store.lock()?)
}

/// Claude refuses to enter a worktree that came along with a rename, and so to resume what `-w` began there.
fn unrepaired_worktrees(project: &Project, recorded: &Instance, now: &Instance) -> Option<Event> {
    if recorded.root == now.root {
        return None;
    }
    let map = PathMap::between(&recorded.root, project, recorded.record.seen.moved_checkouts(&now.record.seen));
    let missing = project.places().into_iter().filter(|place| !place.exists());
    let worktrees: Vec<_> =
        missing.filter_map(|old| map.moved(&old)).filter(|new| new.join(".git").is_file()).collect();
    (!worktrees.is_empty()).then_some(Event::WorktreesNeedRepair(worktrees))
}
