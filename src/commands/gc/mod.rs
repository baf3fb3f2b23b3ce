//! `--gc`: finish what launches left for later, judge each instance, and act. A dry run only judges.

mod policy;

use std::io;
use std::path::Path;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::style;
use itertools::Itertools;
use serde::Serialize;

use super::context::{self, Context};
use super::run::{DryRun, JsonFlag, Run, Since};
use super::{events, leftovers};
use crate::catalog::Footprint;
use crate::disposal::Grounds;
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::{Event, Hold, collect, discard, handover, prepare};
use crate::os::lock::{self, LockBudget};
use crate::ownership::ids::Ids;
use crate::ownership::{Survey, Surveyed, choose};
use crate::resolve::search::Reach;
use crate::resolve::{Choice, Target, Workspace};
use crate::store::trash::TrashEntry;
use crate::store::window::OpenWindows;
use crate::store::{self, Instance, PendingCopy};
use crate::ui::{self, JsonPath, Table};
use crate::user_state::{Merger, secrets};
use policy::{Action, IN_USE, Policy, Verdict};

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

/// An instance or trash entry that is not simply present.
#[derive(Serialize)]
struct Row {
    /// As `--list` showed it before this run.
    id: String,
    root: Option<JsonPath>,
    #[serde(flatten)]
    verdict: Verdict,
    bytes: u64,
}

#[derive(Default)]
struct Outcome {
    rows: Vec<Row>,
    events: Vec<Event>,
    /// What went wrong outside any one verdict.
    errors: Vec<anyhow::Error>,
}

impl Run for Gc {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let outcome = self.prune(cx.ws())?;
        events::tell(&cx, None, outcome.events);
        outcome.errors.iter().map(ToString::to_string).unique().for_each(ui::warn);

        let rows = outcome.rows;
        let failed = !outcome.errors.is_empty() || rows.iter().any(|row| row.verdict.is_fault);
        if self.json.on { ui::print_json(&rows) } else { ui::print(table(&cx, &rows, self.dry_run.on)) }?;
        Ok(ExitStatus::failure_if(failed))
    }
}

impl Gc {
    fn prune(&self, ws: Workspace) -> Result<Outcome> {
        let dry_run = self.dry_run.on;
        // Pruning also works from a folder that has been deleted.
        let cwd = context::cwd().ok();
        let mut outcome = Outcome::default();
        let undamaged = |survey: &Survey| -> Vec<_> {
            let live = survey.instances.iter().filter(|it| it.damage.is_none() && !it.instance.is_in_trash());
            live.map(|it| it.instance.clone()).collect()
        };
        let mut survey = Survey::new(ws, Reach::Thorough, cwd.as_deref())?;
        if !dry_run {
            let mut instances = undamaged(&survey);
            tidy(ws, &instances, &mut outcome);
            instances.retain(|it| !it.record.moves.is_empty() || it.record.pending.contains(&PendingCopy::Duplicates));
            for instance in &instances {
                outcome.errors.extend(finish_moves(&survey, instance, &mut outcome.events).err());
            }
            if !instances.is_empty() {
                survey = Survey::new(ws, Reach::Thorough, cwd.as_deref())?;
            }
        }
        outcome.errors.extend(survey.trash_error.take().map(Into::into));
        let mut unfinished = undamaged(&survey);
        unfinished.retain(|instance| !instance.record.pending.is_empty() && survey.project_of(instance).is_some());
        let now = ws.store.now;
        let idle = self.idle.map(|since| now.duration_since(since.time(now))).transpose();
        let idle = idle.map_err(|_| Failure::usage("the day given to --idle is still to come"))?;
        let policy = Policy { idle, at_once: self.now, survey: &survey, unfinished };
        let windows = ws.store.open_windows()?;
        let mut collector = Collector { ws, policy, windows, ids: Ids::of(ws.store), dry_run, outcome };

        ws.progress.start("pruning", survey.instances.len() as u64);
        for (dir, why) in &survey.foreign {
            collector.note(dir, Footprint::of(dir).bytes, Verdict::keep(format!("{why:#}")));
        }
        survey.instances.iter().for_each(|surveyed| collector.collect(surveyed));
        ws.progress.finish();
        Ok(collector.outcome)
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
    ws: Workspace<'a>,
    policy: Policy<'a>,
    windows: OpenWindows,
    ids: Ids,
    dry_run: bool,
    outcome: Outcome,
}

impl Collector<'_> {
    fn collect(&mut self, surveyed: &Surveyed) {
        self.ws.progress.advance(1);
        let dir = &surveyed.instance.dir;
        let footprint = Footprint::of(dir);
        if !self.dry_run && surveyed.damage.is_none() && !dir.is_symlink() {
            let cleared = self.clear_leftovers(&surveyed.instance, &footprint);
            self.outcome.events.extend(cleared.err().map(Event::warning));
        }
        let Some(verdict) = self.policy.judge(surveyed, &self.windows, &footprint) else { return };
        // A record seems to be missing while another run moves the folder, so that verdict too is checked under the lock.
        let cause = surveyed.damage.as_ref().and_then(|damage| damage.downcast_ref::<io::Error>());
        let may_be_stale = verdict.is_fault && cause.is_some_and(|e| e.kind() == io::ErrorKind::NotFound);
        if self.dry_run || (verdict.action == Action::Keep && !may_be_stale) {
            return self.note(dir, footprint.bytes, verdict);
        }
        let root = store::recorded_root(dir).ok().map(JsonPath);
        let verdict = self.enforce(dir).unwrap_or_else(|e| Some(Verdict::fault(e)));
        if let Some(verdict) = verdict
            && (!verdict.is_fault || dir.symlink_metadata().is_ok())
        {
            self.outcome.rows.push(Row { id: self.ids.of_dir(dir), root, bytes: footprint.bytes, verdict });
        }
    }

    fn note(&mut self, dir: &Path, bytes: u64, verdict: Verdict) {
        // An instance that a launch or another `--gc` has taken away meanwhile is not damaged.
        if dir.symlink_metadata().is_ok() {
            let root = store::recorded_root(dir).ok().map(JsonPath);
            self.outcome.rows.push(Row { id: self.ids.of_dir(dir), root, bytes, verdict });
        }
    }

    /// Abandoned drafts, and Claude's copies of a state file with a key that has been logged out since.
    fn clear_leftovers(&self, instance: &Instance, footprint: &Footprint) -> io::Result<()> {
        let store = self.ws.store;
        footprint.abandoned.iter().try_for_each(|draft| leftovers::remove(store, draft))?;
        if footprint.has_state_copies
            && !secrets::has_api_key(instance)
            && !store.is_in_use(&instance.dir, &self.windows)?
        {
            secrets::remove_copies_with_key(&instance.dir)?;
        }
        Ok(())
    }

    /// Judges again under the folder's lock, since a launch may have come between, and then acts.
    /// Whoever else holds that lock is using the instance, and is not waited for.
    fn enforce(&mut self, dir: &Path) -> Result<Option<Verdict>> {
        let Workspace { store, resolver, .. } = self.ws;
        let act = || -> Result<_> {
            let Some(hold) = Hold::take(store, dir, &LockBudget::none())? else { return Ok(None) };
            let surveyed = Surveyed::at(store, resolver, dir)?;
            let Some(verdict) = self.policy.judge(&surveyed, &store.open_windows()?, &Footprint::of(dir)) else {
                return Ok(None);
            };
            let events = match verdict.action {
                Action::Keep => Vec::new(),
                Action::Trash(reason) => discard::trash(self.ws, hold, reason)?,
                Action::Delete => discard::delete(self.ws, hold, Grounds::Expired)?,
                Action::Restore => TrashEntry::at(dir).map_or(Ok(()), |it| store.restore(&it)).map(|()| Vec::new())?,
            };
            Ok(Some((verdict, events)))
        };
        match act() {
            Err(e) if lock::is_busy(&e) => Ok(Some(Verdict::keep(IN_USE))),
            done => Ok(done?.map(|(verdict, events)| {
                self.outcome.events.extend(events);
                verdict
            })),
        }
    }
}

fn table(cx: &Context, rows: &[Row], dry_run: bool) -> String {
    if rows.is_empty() {
        return "Nothing to prune.\n".into();
    }
    let cells = |row: &Row| {
        let action = style(<&str>::from(row.verdict.action));
        let action = match row.verdict.action {
            Action::Keep => action,
            Action::Trash(_) => action.yellow(),
            Action::Delete => action.red(),
            Action::Restore => action.green(),
        };
        let project = row.root.as_ref().map_or("?".into(), |root| cx.short(&root.0));
        let id = style(ui::printable(&row.id)).dim().to_string();
        [project, action.to_string(), ui::size(row.bytes), id, cx.short_text(&row.verdict.reason)]
    };
    let table = Table::new(["PROJECT", "ACTION", ">SIZE", "ID", "REASON"], rows.iter().map(cells));
    format!("{table}{}{}\n", if dry_run { "dry run, would be: " } else { "" }, totals(rows))
}

fn totals(rows: &[Row]) -> String {
    let total = |done: &str, is_counted: fn(Action) -> bool| {
        let sizes: Vec<_> = rows.iter().filter(|row| is_counted(row.verdict.action)).map(|row| row.bytes).collect();
        (!sizes.is_empty()).then(|| format!("{} {done} ({})", sizes.len(), ui::size(sizes.iter().sum())))
    };
    let totals = [
        total("trashed", |action| matches!(action, Action::Trash(_))),
        total("deleted", |action| action == Action::Delete),
        total("restored", |action| action == Action::Restore),
        total("kept", |action| action == Action::Keep),
    ];
    totals.into_iter().flatten().join(", ")
}
