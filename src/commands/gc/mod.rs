//! `--gc`: finish what launches left for later, judge each instance, and act. A dry run only judges.

mod originals;
mod policy;
mod retention;
mod rows;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueHint};
use itertools::Itertools;

use super::context::Context;
use super::run::{DryRun, JsonFlag, Run, Since};
use super::{events, leftovers};
use crate::catalog::Footprint;
use crate::claude::settings::SWEEP_KEY;
use crate::disposal::Grounds;
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::{Event, Hold, collect, discard, handover, prepare};
use crate::os::fs;
use crate::os::lock::{self, LockBudget};
use crate::ownership::conversations::Attribution;
use crate::ownership::ids::Ids;
use crate::ownership::{Projects, Survey, Surveyed, choose};
use crate::resolve::search::Reach;
use crate::resolve::{Choice, Target, Workspace};
use crate::store::trash::TrashEntry;
use crate::store::window::OpenWindows;
use crate::store::{self, Instance, PendingCopy};
use crate::ui::{self, JsonPath};
use crate::user_state::{Merger, secrets};
use originals::Originals;
use policy::{Action, IN_USE, Policy, Verdict};
use rows::Row;

#[derive(Args)]
pub struct Gc {
    #[command(flatten)]
    dry_run: DryRun,
    /// Also trash the instances unused for this long, such as 90d, or since this day
    #[arg(long, value_name = "AGE|DATE", value_hint = ValueHint::Other)]
    idle: Option<Since>,
    /// Wait for nothing: skip the trash, empty it, and delete closed temps
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Default)]
struct Outcome {
    rows: Vec<Row>,
    left_in_bases: BTreeMap<PathBuf, Originals>,
    events: Vec<Event>,
    /// What went wrong outside any one verdict.
    errors: Vec<anyhow::Error>,
}

impl Run for Gc {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let outcome = self.prune(&cx)?;
        events::tell(&cx, None, outcome.events);
        outcome.errors.iter().map(ToString::to_string).unique().for_each(ui::warn);

        let rows = outcome.rows;
        let failed = !outcome.errors.is_empty() || rows.iter().any(|row| row.verdict.is_fault);
        let left_in_bases = originals::text(&cx, &outcome.left_in_bases);
        if self.json.on {
            ui::print_json(&rows)?;
            ui::print_to_stderr(left_in_bases.trim_start())?;
        } else {
            ui::print(rows::table(&cx, &rows, self.dry_run.on) + &left_in_bases)?;
        }
        Ok(ExitStatus::failure_if(failed))
    }
}

impl Gc {
    fn prune(&self, cx: &Context) -> Result<Outcome> {
        let (ws, dry_run) = (cx.ws(), self.dry_run.on);
        let idle = self.idle.map(|since| ws.store.now.duration_since(since.time(ws.store.now))).transpose();
        let idle = idle.map_err(|_| Failure::usage("the day given to --idle is still to come"))?;
        let mut outcome = Outcome::default();
        let undamaged = |survey: &Survey| -> Vec<_> {
            let live = survey.instances.iter().filter(|it| it.damage.is_none() && !it.instance.is_in_trash());
            live.map(|it| it.instance.clone()).collect()
        };
        let mut survey = cx.survey(Reach::Thorough, &Projects::All)?;
        if !dry_run {
            let mut instances = undamaged(&survey);
            tidy(ws, &instances, &mut outcome);
            instances.retain(|it| !it.record.moves.is_empty() || it.record.pending.contains(&PendingCopy::Duplicates));
            for instance in &instances {
                outcome.errors.extend(finish_moves(&survey, instance, &mut outcome.events).err());
            }
            if !instances.is_empty() {
                survey = cx.survey(Reach::Thorough, &Projects::All)?;
            }
        }
        outcome.errors.extend(survey.trash_error.take().map(Into::into));
        let mut attribution = Attribution::new(survey);
        let judged = judge_conversations(&mut attribution, dry_run, &mut outcome);
        outcome.errors.extend(judged.err().map(Into::into));
        let survey = attribution.survey;
        let mut unfinished = undamaged(&survey);
        unfinished.retain(|instance| !instance.record.pending.is_empty() && survey.project_of(instance).is_some());
        let policy = Policy { idle, at_once: self.now, survey: &survey, unfinished: &unfinished };
        let windows = ws.store.open_windows()?;
        let mut collector =
            Collector { cx, policy, second_survey: None, windows, ids: Ids::of(ws.store), dry_run, outcome };

        ws.progress.start("pruning", survey.instances.len() as u64);
        for (dir, why) in &survey.foreign {
            collector.note(
                dir,
                store::recorded_root(dir).ok(),
                Footprint::of(dir).bytes,
                Verdict::keep(format!("{why:#}")),
            );
        }
        survey.instances.iter().for_each(|surveyed| collector.collect(surveyed));
        ws.progress.finish();
        Ok(collector.outcome)
    }
}

/// Deletes the conversations that are past their time, and notes what deleted projects are left with in the bases.
fn judge_conversations(attribution: &mut Attribution, dry_run: bool, outcome: &mut Outcome) -> io::Result<()> {
    let ws = attribution.survey.ws;
    let ids = Ids::of(ws.store);
    let conversations = retention::all_conversations(&attribution.survey)?;
    let mut expired = HashSet::new();
    for mut overdue in retention::overdue(attribution, &conversations)? {
        let bytes = overdue.files(ws.store)?.iter().map(|file| size_of(file)).sum();
        if !dry_run && let Err(e) = overdue.delete(ws) {
            if !lock::is_busy(&e) {
                outcome.errors.push(e);
            }
            continue;
        } else if overdue.transcripts.is_empty() {
            continue;
        }
        let (id, place) = match overdue.place.instance() {
            Some(instance) => (ids.of_dir(&instance.dir), String::new()),
            None => (String::new(), format!(" in {}", overdue.place.dir().display())),
        };
        let (number, days) =
            (ui::count(overdue.transcripts.len(), "conversation"), ui::count(overdue.sweep.days(), "day"));
        let verdict = Verdict::new(Action::Expire, format!("{number}{place} older than {days} ({SWEEP_KEY})"));
        let transcripts = overdue.transcripts.iter().map(|transcript| (&transcript.file).into()).collect();
        outcome.rows.push(Row { id, root: Some(JsonPath(overdue.root)), verdict, bytes, transcripts });
        expired.extend(overdue.transcripts.into_iter().map(|transcript| transcript.file));
    }
    let kept = conversations.iter().filter(|it| !it.0.iter().any(|copy| expired.contains(&copy.transcript.file)));
    outcome.left_in_bases = originals::of_deleted_projects(attribution, kept)?;
    attribution.errors.drain(..).find(|e| !fs::is_unusable(e)).map_or(Ok(()), Err)
}

fn size_of(file: &Path) -> u64 {
    match file.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => Footprint::of(file).bytes,
        other => other.map_or(0, |metadata| metadata.len()),
    }
}

/// Clears what kills left, and gathers every instance's changes into its base. The base's changes reach
/// an idle instance at its next launch; only a logout is handed out now.
fn tidy(ws: Workspace, instances: &[Instance], outcome: &mut Outcome) {
    let errors = &mut outcome.errors;
    let store = ws.store;
    let mut merger = Merger::new(store);
    errors.extend(leftovers::clear(store, instances).into_iter().map(Into::into));
    errors.extend(store.clear_stale_links().err().map(Into::into));
    match collect::from_windows(store, &mut merger) {
        Ok(mut windows) => {
            outcome.events.append(&mut windows.events);
            // The command has told the user of the handovers already.
            let closed = handover::after_windows(ws, windows, &mut Vec::new());
            errors.extend(closed.iter().filter_map(|window| window.clear().err()).map(Into::into));
        }
        Err(e) => errors.push(e.into()),
    }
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

/// Other pending copies wait for a launch, which can tell the user.
fn finish_moves(survey: &Survey, instance: &Instance, events: &mut Vec<Event>) -> Result<()> {
    let ws = survey.ws;
    let Some(project) = survey.project_of(instance).filter(|it| it.root == instance.root) else { return Ok(()) };
    let target = Target::usual(ws.resolver, ws.store, project).like(&instance.record.key);
    let plan = choose::plan(ws, &target)?;
    if ws.store.is_local(instance) && plan.wanted.id == instance.id {
        prepare::open_to_change(ws, &target, plan, events)?;
    }
    Ok(())
}

struct Collector<'a> {
    cx: &'a Context,
    policy: Policy<'a>,
    /// Made before the first instance is taken away.
    second_survey: Option<Survey<'a>>,
    windows: OpenWindows,
    ids: Ids,
    dry_run: bool,
    outcome: Outcome,
}

impl Collector<'_> {
    fn collect(&mut self, surveyed: &Surveyed) {
        self.cx.ws().progress.advance(1);
        let dir = &surveyed.instance.dir;
        let footprint = Footprint::of(dir);
        if !self.dry_run && surveyed.damage.is_none() && !dir.is_symlink() {
            let cleared = self.clear_leftovers(&surveyed.instance, &footprint);
            self.outcome.events.extend(cleared.err().map(Event::warning));
        }
        let Some(mut verdict) = self.policy.judge(surveyed, &self.windows, &footprint) else { return };
        let root = store::recorded_root(dir).ok();
        // A record seems to be missing while another run moves the folder, so that verdict too is checked under the lock.
        let cause = surveyed.damage.as_ref().and_then(|damage| damage.downcast_ref::<io::Error>());
        let may_be_stale = verdict.is_fault && cause.is_some_and(|e| e.kind() == io::ErrorKind::NotFound);
        if !self.dry_run && (verdict.action != Action::Keep || may_be_stale) {
            verdict = match self.enforce(dir) {
                Ok(Some(verdict)) => verdict,
                Ok(None) => return,
                Err(e) if lock::is_busy(&e) => Verdict::keep(IN_USE),
                Err(e) if fs::exists(dir).unwrap_or(true) => Verdict::fault(e),
                Err(e) => return self.outcome.errors.push(e),
            };
        }
        self.note(dir, root, footprint.bytes, verdict);
    }

    fn note(&mut self, dir: &Path, root: Option<PathBuf>, bytes: u64, verdict: Verdict) {
        // An instance that a launch or another `--gc` has taken away meanwhile is neither kept nor damaged.
        if verdict.action != Action::Keep || fs::exists(dir).unwrap_or(true) {
            let (id, root) = (self.ids.of_dir(dir), root.map(JsonPath));
            self.outcome.rows.push(Row { id, root, bytes, verdict, transcripts: Vec::new() });
        }
    }

    /// Abandoned drafts, and Claude's copies of a state file with a key that has been logged out since.
    fn clear_leftovers(&self, instance: &Instance, footprint: &Footprint) -> io::Result<()> {
        let store = &self.cx.store;
        footprint.abandoned.iter().try_for_each(|draft| leftovers::remove(store, draft))?;
        if footprint.has_state_copies
            && !secrets::has_api_key(instance)
            && !store.is_in_use(&instance.dir, &self.windows)?
        {
            secrets::remove_copies_with_key(&instance.dir)?;
        }
        Ok(())
    }

    /// Judges again under the folder's lock, and then acts. A launch may have come between, and a disk that failed for a
    /// moment may have hidden a moved project from the first search. Whoever else holds the lock is not waited for.
    fn enforce(&mut self, dir: &Path) -> Result<Option<Verdict>> {
        let ws @ Workspace { store, resolver, .. } = self.cx.ws();
        let survey = match &mut self.second_survey {
            Some(survey) => survey,
            unmade => unmade.insert(self.cx.survey(Reach::Thorough, &Projects::All)?),
        };
        let policy = Policy { survey, ..self.policy };
        let Some(hold) = Hold::take(store, dir, &LockBudget::none())? else { return Ok(None) };
        let surveyed = Surveyed::at(store, resolver, dir)?;
        let Some(verdict) = policy.judge(&surveyed, &store.open_windows()?, &Footprint::of(dir)) else {
            return Ok(None);
        };
        match verdict.action {
            Action::Keep | Action::Expire => {}
            Action::Trash(reason) => self.outcome.events.extend(discard::trash(ws, hold, reason)?),
            Action::Delete => self.outcome.events.extend(discard::delete(ws, hold, Grounds::Expired)?),
            Action::Restore => TrashEntry::at(dir).iter().try_for_each(|entry| store.restore(entry))?,
        }
        Ok(Some(verdict))
    }
}
