//! `--list`: the instances, latest first, then the trash.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum, ValueHint};
use console::style;
use serde::Serialize;

use super::context::Context;
use super::run::{JsonFlag, Run};
use super::usage::gather;
use crate::catalog::Footprint;
use crate::failure::ExitStatus;
use crate::model::{Id, Name};
use crate::os::{path, workers};
use crate::ownership::ids::Ids;
use crate::ownership::{Projects, Status, Survey, Surveyed};
use crate::progress::Progress;
use crate::resolve::Choice;
use crate::resolve::search::Reach;
use crate::store::trash::TrashEntry;
use crate::store::{self, Instance};
use crate::ui::{self, JsonPath, JsonTime, Table, count};

#[derive(Args)]
pub struct List {
    /// Only the projects at or under this folder
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// The order
    #[arg(long, value_name = "BY", default_value = "used")]
    sort: Order,
    #[command(flatten)]
    json: JsonFlag,
    /// Print the instances' paths joined by commas, as ccusage takes them
    #[arg(long, conflicts_with = "json")]
    paths: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    Used,
    Size,
}

#[derive(Serialize)]
struct InstanceRow {
    id: String,
    root: Option<JsonPath>,
    name: Option<Name>,
    base: Option<JsonPath>,
    path: JsonPath,
    status: RowStatus,
    windows: usize,
    conversations: usize,
    bytes: u64,
    last_used: JsonTime,
    /// Why it is not simply present, or is in the trash.
    reason: Option<String>,
    days_left: Option<usize>,
}

#[derive(Clone, Copy, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum RowStatus {
    Present,
    InUse,
    OtherHost,
    Offline,
    Moved,
    Unreachable,
    Waiting,
    Lost,
    Foreign,
    Damaged,
    Trash,
}

impl InstanceRow {
    fn new(dir: &Path, instance: Option<&Instance>, status: RowStatus, reason: Option<String>) -> Self {
        Self {
            id: Id::at(dir).map_or_else(|| path::name(dir).into(), |id| id.to_string()),
            root: instance
                .map(|instance| instance.root.clone())
                .or_else(|| store::recorded_root(dir).ok())
                .map(JsonPath),
            base: instance.map(|instance| instance.record.key.base_as_spelled().into()),
            name: instance.and_then(|instance| instance.record.key.name.clone()),
            path: dir.into(),
            status,
            windows: 0,
            conversations: 0,
            bytes: 0,
            last_used: JsonTime(std::time::UNIX_EPOCH),
            reason,
            days_left: None,
        }
    }

    fn project(&self, cx: &Context) -> String {
        self.root.as_ref().map_or("?".into(), |root| cx.short(&root.0))
    }

    fn name(&self) -> String {
        self.name.as_deref().unwrap_or("-").into()
    }
}

impl Run for List {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let projects = cx.projects_at(self.path.as_deref())?;
        let survey = cx.survey(Reach::Thorough, &projects)?;
        let (mut trash, mut live): (Vec<_>, Vec<_>) =
            rows(&survey, &projects)?.into_iter().partition(|row| row.days_left.is_some());
        let mut status = ExitStatus::Success;
        if self.paths {
            trash.clear();
        } else if let Some(e) = &survey.trash_error {
            status = ui::report(&anyhow::anyhow!("{e}"));
        }
        measure(&cx, live.iter_mut().chain(&mut trash).collect());
        live.sort_by_key(|row| Reverse(row.last_used.0));
        if self.sort == Order::Size {
            [&mut live, &mut trash].into_iter().for_each(|rows| rows.sort_by_key(|row| Reverse(row.bytes)));
        }
        if self.paths {
            print_paths(&live)?;
            warn_of_history_left_out(&cx, &projects, live.is_empty())?;
        } else if self.json.on {
            ui::print_json(&live.iter().chain(&trash).collect::<Vec<_>>())?;
        } else {
            ui::print(live_table(&cx, &live, self.path.is_some()) + &trash_table(&cx, &trash))?;
        }
        Ok(status)
    }
}

/// A listing shows what it can of an instance that cannot be read or checked.
fn rows(survey: &Survey, projects: &Projects) -> Result<Vec<InstanceRow>> {
    let store = survey.ws.store;
    let windows = store.open_windows()?;
    let mut rows = Vec::new();
    for surveyed @ Surveyed { instance, damage, .. } in &survey.instances {
        if !survey.is_among(projects, instance).unwrap_or(true) {
            continue;
        }
        let (status, reason) = match survey.status(surveyed, &windows) {
            Ok(status) => (row_status(&status), status.explain(instance)),
            Err(e) => (RowStatus::Damaged, Some(format!("{e:#}"))),
        };
        rows.push(InstanceRow::new(&instance.dir, damage.is_none().then_some(instance), status, reason));
    }
    let is_wanted =
        |dir: &Path| projects.path().is_none() || store::recorded_root(dir).is_ok_and(|it| projects.include(&it));
    for (dir, why) in survey.foreign.iter().filter(|(dir, _)| Id::at(dir).is_some() && is_wanted(dir)) {
        rows.push(InstanceRow::new(dir, None, RowStatus::Foreign, Some(format!("{why:#}"))));
    }
    let ids = Ids::of(store);
    for row in &mut rows {
        match TrashEntry::at(&row.path.0).filter(|entry| entry.dir.starts_with(store.trash_dir())) {
            Some(entry) => {
                row.id = ids.of_dir(&entry.dir);
                row.status = RowStatus::Trash;
                row.reason = Some(entry.reason().map_or_else(|e| format!("{e:#}"), |reason| reason.describe().into()));
                row.days_left = Some(entry.days_left(survey.ws.resolver.config.trash_life, store.now));
            }
            None => row.windows = Id::at(&row.path.0).and_then(|id| windows.get(&id)).copied().unwrap_or(0),
        }
    }
    Ok(rows)
}

fn measure(cx: &Context, rows: Vec<&mut InstanceRow>) {
    let progress = &cx.progress;
    progress.start("sizing", rows.len() as u64);
    let footprints = workers::map(&rows, |row| {
        let footprint = Footprint::of(&row.path.0);
        progress.advance(1);
        footprint
    });
    progress.finish();
    for (row, footprint) in rows.into_iter().zip(footprints) {
        row.conversations = footprint.conversations;
        row.bytes = footprint.bytes;
        row.last_used = JsonTime(footprint.last_used);
    }
}

fn row_status(status: &Status) -> RowStatus {
    match status {
        Status::Present => RowStatus::Present,
        Status::InUse => RowStatus::InUse,
        Status::OtherHost => RowStatus::OtherHost,
        Status::Offline => RowStatus::Offline,
        Status::Moved(_) => RowStatus::Moved,
        Status::Unreachable(_) => RowStatus::Unreachable,
        Status::Waiting => RowStatus::Waiting,
        Status::Lost => RowStatus::Lost,
        Status::Foreign(_) => RowStatus::Foreign,
    }
}

fn print_paths(rows: &[InstanceRow]) -> std::io::Result<()> {
    let paths: Vec<_> = rows.iter().map(|row| row.path.0.as_os_str()).collect();
    if paths.first().is_some_and(|path| path.as_encoded_bytes().contains(&b',')) {
        ui::warn("these paths hold a comma, so the list cannot be split on commas; use --json instead");
    }
    let line = paths.join(",".as_ref());
    let line = if ui::is_stdout_a_terminal() { ui::printable(line).into() } else { line };
    ui::print([line.as_encoded_bytes(), b"\n"].concat())
}

fn warn_of_history_left_out(cx: &Context, projects: &Projects, is_empty: bool) -> Result<()> {
    const MOST_NAMED: usize = 3;
    let mut attribution = cx.attribution(projects)?;
    let roots = gather::roots_with_history_in_a_base(&mut attribution, projects)?;
    attribution.errors.iter().for_each(ui::warn);
    if !roots.is_empty() {
        let mut named: Vec<_> = roots.iter().take(MOST_NAMED).map(|root| cx.short(root)).collect();
        if roots.len() > MOST_NAMED {
            named.push(format!("and {} more", roots.len() - MOST_NAMED));
        }
        ui::warn(format_args!(
            "this list leaves out conversations that only plain Claude has so far, in: {}",
            named.join(", ")
        ));
        ui::hint("`claudebox --usage` counts them; or run `claudebox --import` in each of those projects first");
    }
    if is_empty {
        ui::warn("the list is empty, which ccusage takes to mean all of ~/.claude");
    }
    Ok(())
}

fn live_table(cx: &Context, rows: &[InstanceRow], is_narrowed: bool) -> String {
    if rows.is_empty() {
        return if is_narrowed {
            "claudebox has not been run in any project there.\n"
        } else {
            "No projects yet: run claudebox in one.\n"
        }
        .into();
    }
    let cells = |row: &InstanceRow| {
        let word = style(<&str>::from(row.status));
        let status = match row.status {
            RowStatus::Present => word,
            RowStatus::InUse => word.green(),
            RowStatus::Damaged => word.red(),
            _ => word.yellow(),
        };
        let id = style(&row.id).dim().to_string();
        [
            row.project(cx),
            row.name(),
            status.to_string(),
            row.windows.to_string(),
            row.conversations.to_string(),
            ui::size(row.bytes),
            cx.ago(row.last_used.0),
            id,
        ]
    };
    let headings = ["PROJECT", "NAME", "STATUS", ">WINDOWS", ">CONVERSATIONS", ">SIZE", "LAST USED", "ID"];
    let note = |row: &InstanceRow| {
        let why = match row.status {
            RowStatus::Lost => "its folder is gone. If you moved it, run claudebox there; if not, `claudebox --gc`",
            _ => row.reason.as_deref()?,
        };
        Some(format!("{} ({}) is {}: {}\n", row.project(cx), row.id, <&str>::from(row.status), cx.short_text(why)))
    };
    let notes: String = rows.iter().filter_map(note).collect();
    format!("{}{}\n{notes}", Table::new(headings, rows.iter().map(cells)), totals(rows))
}

fn trash_table(cx: &Context, rows: &[InstanceRow]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let cells = |row: &InstanceRow| {
        let reason = ui::printable(row.reason.as_deref().unwrap_or_default());
        let days = row.days_left.unwrap_or(0);
        let id = style(&row.id).dim().to_string();
        [row.project(cx), row.name(), reason, row.conversations.to_string(), ui::size(row.bytes), days.to_string(), id]
    };
    let headings = ["IN THE TRASH", "NAME", "REASON", ">CONVERSATIONS", ">SIZE", ">DAYS LEFT", "ID"];
    format!("\n{}{}\n", Table::new(headings, rows.iter().map(cells)), totals(rows))
}

fn totals(rows: &[InstanceRow]) -> String {
    let conversations = rows.iter().map(|row| row.conversations).sum();
    let bytes = rows.iter().map(|row| row.bytes).sum();
    format!("{}, {}, {}", count(rows.len(), "instance"), count(conversations, "conversation"), ui::size(bytes))
}
