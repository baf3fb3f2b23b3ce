//! `--gc`: finish what launches left for later, judge each instance, and act. A dry run only judges.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::prune::{Action, IN_USE, Policy, Verdict};
use crate::catalog::Footprint;
use crate::commands::leftovers;
use crate::disposal::Grounds;
use crate::lifecycle::{Claim, Event, collect, discard, handover, prepare};
use crate::os::lock::LockBudget;
use crate::ownership::choose;
use crate::ownership::ids::Ids;
use crate::ownership::status::{Examined, Examiner, Status};
use crate::resolve::Workspace;
use crate::store::trash::TrashEntry;
use crate::store::{self, Instance, PendingCopy};
use crate::user_state::{Merger, secrets};

pub struct Options<'a> {
    pub idle: Option<Duration>,
    pub at_once: bool,
    pub dry_run: bool,
    pub cwd: Option<&'a Path>,
}

/// An instance or trash entry that is not simply present.
pub struct Judged {
    /// As `--list` showed it before this run.
    pub id: String,
    pub root: Option<PathBuf>,
    pub bytes: u64,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Outcome {
    pub judged: Vec<Judged>,
    pub events: Vec<Event>,
    /// What went wrong outside any one verdict.
    pub errors: Vec<anyhow::Error>,
}

pub fn run(ws: Workspace, options: &Options) -> Result<Outcome> {
    let mut examiner = Examiner::new(ws, options.cwd)?;
    let mut outcome = Outcome::default();
    let instances = ws.store.instances()?;
    let mut unfinished: Vec<_> =
        instances.iter().filter(|instance| !instance.record.pending.is_empty()).cloned().collect();
    unfinished.retain(|instance| {
        matches!(examiner.status(instance), Ok(Status::Present | Status::InUse)) && instance.root.exists()
    });
    if !options.dry_run {
        tidy(ws, &instances, &mut outcome);
        unfinished.retain(|instance| !finish_moves(ws, instance, &mut outcome));
        examiner.look_again()?;
    }
    let Options { idle, at_once, dry_run, .. } = *options;
    let policy = Policy { idle, at_once, trash_life: ws.resolver.config.trash_life, now: ws.store.now, unfinished };
    let mut collector = Collector { ws, policy, examiner, ids: Ids::of(ws.store), dry_run, outcome };

    let trash = ws.store.trash().map_err(|e| collector.outcome.errors.push(e.into())).unwrap_or_default();
    let dirs = ws.store.instance_dirs()?;
    ws.progress.start("pruning", (dirs.len() + trash.len()) as u64);
    dirs.iter().for_each(|dir| collector.instance(dir));
    trash.iter().for_each(|entry| collector.trashed(entry));
    ws.progress.finish();
    Ok(collector.outcome)
}

/// Clears what kills left, follows `/cd`, and gathers every instance's changes into its base. The base's changes reach
/// an idle instance at its next launch; only a logout is handed out now.
fn tidy(ws: Workspace, instances: &[Instance], outcome: &mut Outcome) {
    let Outcome { errors, events, .. } = outcome;
    let store = ws.store;
    let mut merger = Merger::new(store);
    errors.extend(leftovers::clear(store, instances).into_iter().map(Into::into));
    let windows = collect::from_windows(store, &mut merger).map_err(|e| errors.push(e.into())).unwrap_or_default();
    let mut unfinished = HashSet::new();
    let returning = store.returning_dirs().unwrap_or_default().into_iter().filter_map(|dir| Instance::load(&dir).ok());
    for holder in instances.iter().cloned().chain(returning) {
        if !handover::from(ws, &holder, events).map_err(|e| errors.push(e)).unwrap_or(false) {
            unfinished.insert(holder.id);
        }
    }
    let finished = windows.closed.iter().filter(|window| !unfinished.contains(&window.instance));
    errors.extend(finished.filter_map(|window| window.clear().err()).map(Into::into));

    let local = || instances.iter().filter(|instance| store.is_local(instance));
    let mut failures = merger.merge_all(local().filter(|instance| Merger::has_news(instance)));
    failures.extend(merger.merge_all(Merger::with_old_login(local()).into_iter()));
    errors.extend(failures.into_iter().map(|(_, error)| error));
    errors.append(&mut merger.warnings);
    if let Ok(lock) = store.lock() {
        // Only a cache: launches do without it.
        _ = store.rebuild_index(&lock);
    }
}

/// Returns whether nothing is pending any more. Other copies wait for a launch, which can tell the user.
fn finish_moves(ws: Workspace, instance: &Instance, outcome: &mut Outcome) -> bool {
    if !instance.record.pending.iter().any(|copy| matches!(copy, PendingCopy::Move { .. })) {
        return false;
    }
    let target = ws.target_like(instance);
    let mut finish = || {
        let plan = choose::plan(ws, &target)?;
        let is_its_own = plan.recorded.as_ref().is_some_and(|recorded| recorded.dir == instance.dir);
        Ok(is_its_own
            && prepare::open_to_change(ws, &target, plan, &mut outcome.events)?.instance.record.pending.is_empty())
    };
    finish().map_err(|e| outcome.errors.push(e)).unwrap_or(false)
}

struct Collector<'a> {
    ws: Workspace<'a>,
    policy: Policy,
    examiner: Examiner<'a>,
    ids: Ids,
    dry_run: bool,
    outcome: Outcome,
}

impl Collector<'_> {
    fn instance(&mut self, dir: &Path) {
        let examined = self.examiner.examine(dir);
        let footprint = Footprint::of(dir);
        if !self.dry_run
            && let Examined::Ours(instance, status) = &examined
        {
            let mut cleared = footprint.abandoned.iter().try_for_each(|draft| leftovers::remove(self.ws.store, draft));
            if *status != Status::InUse && footprint.has_state_copies && !secrets::has_api_key(instance) {
                cleared = cleared.and_then(|()| secrets::remove_copies_with_key(dir));
            }
            self.outcome.events.extend(cleared.err().map(Event::warning));
        }
        let verdict = self.policy.judge(&self.examiner.locator, &examined, &footprint);
        self.conclude(dir, footprint.bytes, verdict, |this| {
            let examined = this.examiner.examine(dir);
            this.policy.judge(&this.examiner.locator, &examined, &Footprint::of(dir))
        });
    }

    fn trashed(&mut self, entry: &TrashEntry) {
        let verdict = self.policy.judge_trashed(&mut self.examiner, entry);
        let footprint = Footprint::of(&entry.dir);
        let is_ours =
            !entry.dir.is_symlink() && !Instance::load(&entry.dir).is_err_and(|e| e.is::<store::NewerFormat>());
        if !self.dry_run && verdict.action == Action::Keep && is_ours {
            // No merge reaches the trash, and version 0.1.0 left the key in what it put there.
            let claim = Claim::take(self.ws.store, &entry.dir, &LockBudget::none()).ok().flatten();
            let clear = |_claim| {
                footprint
                    .abandoned
                    .iter()
                    .try_for_each(|draft| leftovers::remove(self.ws.store, draft))
                    .and(secrets::remove_api_key(&entry.dir))
            };
            self.outcome.errors.extend(claim.and_then(|claim| clear(claim).err()).map(Into::into));
        }
        let judge_again = |this: &mut Self| Some(this.policy.judge_trashed(&mut this.examiner, entry));
        self.conclude(&entry.dir, footprint.bytes, Some(verdict), judge_again);
    }

    fn conclude(
        &mut self,
        dir: &Path,
        bytes: u64,
        verdict: Option<Verdict>,
        judge_again: impl FnOnce(&mut Self) -> Option<Verdict>,
    ) {
        self.ws.progress.advance(1);
        let Some(verdict) = verdict else { return };
        let root = store::recorded_root(dir).ok();
        let verdict = match verdict.action {
            Action::Keep => Some(verdict),
            _ if self.dry_run => Some(verdict),
            _ => self.enforce(dir, judge_again).unwrap_or_else(|e| Some(Verdict::fault(e))),
        };
        // One that a launch or another `--gc` took away while we looked at it is not damaged.
        let verdict = verdict.filter(|verdict| !verdict.is_fault || dir.symlink_metadata().is_ok());
        self.outcome.judged.extend(verdict.map(|verdict| Judged { id: self.ids.of_dir(dir), root, bytes, verdict }));
    }

    /// Judges again under the folder's lock, since a launch may have come between, and then acts.
    /// Whoever else holds that lock is using the instance, and is not waited for.
    fn enforce(
        &mut self,
        dir: &Path,
        judge_again: impl FnOnce(&mut Self) -> Option<Verdict>,
    ) -> Result<Option<Verdict>> {
        let store = self.ws.store;
        let claim = match Claim::take(store, dir, &LockBudget::none()) {
            Err(e) if e.kind() == io::ErrorKind::WouldBlock => return Ok(Some(Verdict::keep(IN_USE))),
            claim => claim?,
        };
        let Some(claim) = claim else { return Ok(None) };
        self.examiner.look_again()?;
        let verdict = judge_again(self);
        let done = match verdict.as_ref().map_or(Action::Keep, |verdict| verdict.action) {
            Action::Keep => Ok(Vec::new()),
            Action::Trash(reason) => discard::trash(self.ws, claim, reason),
            Action::Delete => discard::delete(self.ws, claim, Grounds::Expired),
            Action::Restore => {
                Ok(TrashEntry::at(dir).map_or(Ok(()), |entry| store.restore(&entry)).map(|()| Vec::new())?)
            }
        };
        let is_busy =
            |e: &anyhow::Error| e.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::WouldBlock);
        match done {
            Err(e) if is_busy(&e) => return Ok(Some(Verdict::keep(IN_USE))),
            done => self.outcome.events.extend(done?),
        }
        Ok(verdict)
    }
}
