//! `--move`: a conversation that was begun in the wrong folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use itertools::Itertools;

use super::events;
use super::run::{DryRun, Run};
use crate::catalog::{self, TranscriptCopy};
use crate::claude::{folder, turns};
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::{self, Event, handover};
use crate::os::fs;
use crate::os::path::resolve;
use crate::ownership::conversations::Attribution;
use crate::ownership::{Projects, Survey, choose, relation};
use crate::resolve::search::Reach;
use crate::resolve::{Choice, Target, Workspace};
use crate::transfer::Report;
use crate::ui;

#[derive(Args)]
pub struct MoveConversation {
    /// A conversation's id, or the start of it
    #[arg(value_name = "ID")]
    id: String,
    /// The folder in which it is to go on; by default, the current one
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for MoveConversation {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let cwd = resolve(&cx.given_path(self.path.as_deref().unwrap_or(Path::new(".")))?);
        if !fs::is_dir(&cwd)? {
            bail!("{} is not a folder", cwd.display());
        }
        let target = Target::at(&cx.resolver, &cx.store, &cwd, choice)?.named(None, false);
        cx.warn_if_broken(&target);
        let departures = plan(cx.ws(), &self.id, &target, &cwd)?;
        let Some(first) = departures.first().map(|it| &it.copy.transcript) else {
            ui::print(format!("That conversation is in {} already.\n", cx.short(&cwd)))?;
            return Ok(ExitStatus::Success);
        };
        let id = first.id().unwrap_or_default();
        let title = ui::printable(turns::title(&first.file)?);
        let from = departures.iter().map(|it| cx.short(&it.root)).sorted().dedup().join(" and ");
        let what = format!("\"{title}\" from {from} to {}", cx.short(&cwd));
        if self.dry_run.on {
            ui::print(format!("Would move {what}\n"))?;
            return Ok(ExitStatus::Success);
        }
        let mut happened = Vec::new();
        let report = apply(cx.ws(), id, &target, &cwd, &mut happened);
        let had_trouble = happened.iter().any(|event| matches!(event, Event::Warning(_)));
        events::tell(&cx, None, happened);
        let report = report?;
        events::tell_exceptions(&report);
        ui::print(format!("Moved {what}\n"))?;
        Ok(ExitStatus::failure_if(had_trouble || !report.failures.is_empty()))
    }
}

/// A copy of the conversation that is to move.
struct Departure {
    copy: TranscriptCopy,
    /// The root of the project that has it now.
    root: PathBuf,
}

/// The copies to move. There are none if the conversation goes on in `cwd` already. Fails while it is open.
fn plan(ws: Workspace, start_of_id: &str, target: &Target, cwd: &Path) -> Result<Vec<Departure>> {
    let mut attribution = Attribution::new(Survey::new(ws, Reach::Nearby, [cwd])?);
    let all = attribution.list(&Projects::All)?;
    if let Some(e) = attribution.errors.first() {
        bail!(Failure::general(format!("cannot look for that conversation everywhere: {e}")).hint("mend it first"));
    }
    let own = choose::plan(ws, target)?.recorded;
    let mut departures = Vec::new();
    for (rank, copy) in catalog::by_id(all, start_of_id)?.0.into_iter().enumerate() {
        lifecycle::check_closed(ws.store, &copy)?;
        let is_in_destination = own.as_ref().is_some_and(|own| own.dir == copy.place.dir());
        if is_in_destination && copy.cwd(&mut folder::Finder::default())?.as_deref() == Some(cwd) {
            continue;
        }
        // A base's original stays, and so does a working copy in this project, unless it is the one that counts.
        let may_stay = match copy.place.instance() {
            Some(holder) => holder.record.key.name.is_some() && relation::of(ws, &target.project, holder)?.is_proved(),
            None => true,
        };
        if rank == 0 || !may_stay {
            let Some(root) = attribution.root(&copy) else { bail!("that conversation holds no turn") };
            departures.push(Departure { copy, root });
        }
    }
    Ok(departures)
}

/// Opening the destination may import the conversation or follow a rename, so the plan is made again after that.
fn apply(ws: Workspace, id: &str, target: &Target, cwd: &Path, events: &mut Vec<Event>) -> Result<Report> {
    let opened = handover::open_destination(ws, target, events)?;
    let mut report = Report::default();
    for departure in plan(ws, id, target, cwd)? {
        report.absorb(handover::give(ws, &departure.copy, &opened.instance, cwd, events)?);
    }
    Ok(report)
}
