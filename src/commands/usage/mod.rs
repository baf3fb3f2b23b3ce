//! `--usage`: what each project and client cost.

pub mod gather;
mod increase;
mod ledger;
mod period;
mod render;
mod report;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use period::DateRange;
use render::{CostGroup, UsageRow};
use report::{CostReport, CostSum, GroupKey, Grouping};

use super::context::{self, Context};
use super::run::{JsonFlag, Run};
use crate::claude::turns::{self, SubagentFinder};
use crate::failure::{ExitStatus, Failure};
use crate::os::fs;
use crate::ownership::Projects;
use crate::resolve::Choice;
use crate::ui;

#[derive(Args)]
pub struct Usage {
    /// Only the projects at or under this folder
    #[arg(value_name = "PATH", value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// Only this project
    #[arg(long, conflicts_with = "path")]
    here: bool,
    /// What each row is: project, rule, branch, model, day, month or conversation
    #[arg(long, value_name = "GROUP", value_enum, default_value_t = Grouping::Project, hide_possible_values = true)]
    by: Grouping,
    #[command(flatten)]
    period: DateRange,
    #[command(flatten)]
    json: JsonFlag,
    /// Print comma-separated values, under a header
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl Run for Usage {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let zone = TimeZone::system();
        let period = self.period.range(cx.store.now, &zone);
        if period.is_empty() {
            bail!(Failure::usage("that period ends before it starts"));
        }
        let projects = if self.here {
            Projects::At(cx.resolver.project_at(&context::cwd()?).root)
        } else {
            cx.projects_at(self.path.as_deref())?
        };
        let mut attribution = cx.attribution(&projects)?;
        let finder = SubagentFinder::default();
        let conversations = gather::conversations(&mut attribution, &projects, &finder)?;
        if let Some(path) =
            projects.path().filter(|path| !path.exists() && !conversations.iter().any(|it| it.payer.is_wanted))
        {
            bail!("no project is or was at or under {}", cx.short(path));
        }
        if self.by == Grouping::Rule && cx.store.confinement.is_none() {
            warn_of_rules_without_folder(&cx);
        }
        let report = CostReport::of(&conversations, &finder, self.by, &period, &zone);
        let errors = attribution.errors.iter().chain(&report.errors).map(ToString::to_string).unique().collect_vec();
        errors.iter().for_each(ui::warn);
        if let Some(after) = report.swept_after(&conversations, &attribution.survey, &projects, &period) {
            warn_of_sweep(after);
        }

        let mut groups =
            report.groups.iter().map(|(key, sum)| CostGroup { key, title: title(key, sum), sum }).collect_vec();
        if !matches!(self.by, Grouping::Day | Grouping::Month) {
            groups.sort_by_key(|CostGroup { sum, .. }| Reverse((sum.nanodollars, sum.tokens.total())));
        }
        if self.json.on {
            ui::print_json(&groups.iter().map(UsageRow::of).collect_vec())?;
        } else if self.csv {
            ui::print(render::csv(self.by, &groups)?)?;
        } else if groups.is_empty() {
            ui::print("No usage is recorded.\n")?;
        } else {
            ui::print(render::table(&cx, self.by, &groups, &report))?;
        }
        // A sum that lacks a transcript must not pass for whole in a script.
        Ok(ExitStatus::failure_if(!errors.is_empty()))
    }
}

/// Every project's sums by month as CSV, if deleting the store would take some of them along. That is so for a
/// conversation that has only a receipt left, or that `is_deleted` with the store.
pub fn sums_to_save(cx: &Context, is_deleted: impl Fn(&Path) -> bool) -> Result<Option<Vec<u8>>> {
    let mut attribution = cx.attribution(&Projects::All)?;
    let finder = SubagentFinder::default();
    let conversations = gather::conversations(&mut attribution, &Projects::All, &finder)?;
    let by = Grouping::ProjectAndMonth;
    let report = CostReport::of(&conversations, &finder, by, &(Timestamp::MIN..Timestamp::MAX), &TimeZone::system());
    // A file of the store that stays unusable stops the export, and one in a base is not deleted.
    if let Some(e) = attribution.errors.iter().chain(&report.errors).find(|e| !fs::is_unusable(e)) {
        bail!("cannot add up what your projects cost: {e}");
    }
    if !report.total.conversations.values().any(|transcript| transcript.is_none_or(&is_deleted)) {
        return Ok(None);
    }
    let groups = report.groups.iter().map(|(key, sum)| CostGroup { key, title: None, sum }).collect_vec();
    render::csv(by, &groups).map(Some)
}

fn warn_of_rules_without_folder(cx: &Context) {
    for rule in cx.resolver.config.origins().filter(|rule| !rule.path.is_dir()) {
        ui::warn(format_args!(
            "no folder is at {}, which a rule in your config names; if you renamed it, change that rule, or its \
             projects are counted in another row",
            cx.short(&rule.path)
        ));
    }
}

fn title(key: &GroupKey, sum: &CostSum) -> Option<String> {
    let GroupKey::Conversation(_) = key else { return None };
    let Some(file) = sum.conversations.values().next()? else { return Some("(deleted)".into()) };
    Some(turns::title(file).inspect_err(|e| ui::warn(e)).unwrap_or_default())
}

fn warn_of_sweep(after: Duration) {
    let days = ui::count((after.as_secs() / (24 * 3600)) as usize, "day");
    ui::warn(format_args!(
        "older usage may be missing: Claude deletes a conversation {days} after its last turn, and its cost is kept \
         only if claudebox saw it first"
    ));
    ui::hint("to have Claude keep conversations for longer: claudebox --keep-history");
}
