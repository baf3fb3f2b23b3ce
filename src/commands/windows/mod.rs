//! `--windows`: what is running, and who needs you.

mod activity;
mod jump;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use console::{style, truncate_str};
use itertools::Itertools;
use serde::Serialize;

use self::activity::Activity;
use super::context::Context;
use super::run::{JsonFlag, Run};
use crate::failure::ExitStatus;
use crate::lifecycle::collect;
use crate::model::{Account, Name};
use crate::os::path::resolve;
use crate::resolve::{Choice, Head};
use crate::ui::{self, JsonPath, JsonTime, Table};

#[derive(Args)]
pub struct Windows {
    #[command(flatten)]
    json: JsonFlag,
    /// With --json, include the background sessions
    #[arg(long)]
    all: bool,
    /// Only the windows in this tmux pane
    #[arg(long, value_name = "ID", value_hint = ValueHint::Other)]
    pane: Option<String>,
    /// Only the windows on this terminal
    #[arg(long, value_name = "PATH", conflicts_with = "pane")]
    tty: Option<PathBuf>,
    /// Switch tmux to the pane that has waited longest, or from there to the next
    #[arg(long, conflicts_with_all = ["json", "all", "pane", "tty"])]
    jump: bool,
    /// With --jump, also take the windows that have finished their turn
    #[arg(long, requires = "jump", conflicts_with_all = ["json", "all", "pane", "tty"])]
    idle: bool,
    /// Take the windows of other machines and containers as closed
    #[arg(long, exclusive = true)]
    clear: bool,
}

#[derive(Serialize)]
struct WindowRow {
    /// The window's id, or a background session's job id.
    id: String,
    kind: &'static str,
    pid: u32,
    host: String,
    root: JsonPath,
    name: Option<Name>,
    account: Option<String>,
    instance: JsonPath,
    dir: Option<JsonPath>,
    cwd: JsonPath,
    branch: Option<String>,
    worktree: Option<JsonPath>,
    tty: Option<JsonPath>,
    pane: Option<String>,
    started: JsonTime,
    /// False for a window of another machine or container.
    checked: bool,
    status: Option<String>,
    waiting_for: Option<String>,
    conversation: Option<String>,
    title: Option<String>,
}

impl Run for Windows {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = Context::without_config()?;
        if self.clear {
            let cleared = ui::count(collect::clear_uncheckable(&cx.store)?, "window");
            ui::print(format!("Cleared {cleared} of other machines and containers.\n"))?;
            return Ok(ExitStatus::Success);
        }
        let mut warnings = Vec::new();
        let activities = activity::all(&cx.store, &mut warnings)?;
        warnings.iter().for_each(ui::warn);
        if self.jump {
            jump::to_next(&cx, &activities, self.idle)?;
        } else {
            self.list(&cx, activities)?;
        }
        Ok(ExitStatus::Success)
    }
}

impl Windows {
    fn list(&self, cx: &Context, mut activities: Vec<Activity>) -> Result<()> {
        if self.json.on && !self.all {
            activities.retain(|activity| activity.window.is_some());
        }
        if self.pane.is_some() {
            activities.retain(|activity| activity.details.pane == self.pane);
        }
        if let Some(tty) = self.tty.as_deref().map(resolve) {
            activities.retain(|activity| activity.details.tty.as_ref() == Some(&tty));
        }
        if self.json.on {
            ui::print_json(&activities.iter().map(|activity| WindowRow::of(cx, activity)).collect_vec())?;
        }
        match (&self.pane, &self.tty) {
            (Some(pane), _) if activities.is_empty() => bail!("no window is open in pane {pane}"),
            (_, Some(tty)) if activities.is_empty() => bail!("no window is open on {}", tty.display()),
            _ if self.json.on => {}
            _ if activities.is_empty() => ui::print("No window is open.\n")?,
            _ => {
                activities.sort_by_key(|activity| (activity.waiting_since().is_none(), activity.waiting_since()));
                ui::print(format!("{}{}\n", table(cx, &activities), totals(&activities)))?;
            }
        }
        Ok(())
    }
}

impl WindowRow {
    fn of(cx: &Context, activity: &Activity) -> Self {
        let Head { branch, worktree } = activity.head(&cx.store.home);
        let Activity { window, details, session, .. } = activity;
        Self {
            id: window.as_ref().map(|window| window.id.clone()).or(session.job_id.clone()).unwrap_or_default(),
            kind: if window.is_some() { "window" } else { "background" },
            pid: activity.pid(),
            host: details.host.clone(),
            root: (&details.root).into(),
            name: activity.instance_name.clone(),
            account: account(activity).map(Into::into),
            instance: (&activity.instance_dir).into(),
            dir: window.as_ref().map(|window| (&window.scratch).into()),
            cwd: (&details.cwd).into(),
            branch,
            worktree: worktree.map(JsonPath),
            tty: details.tty.clone().map(JsonPath),
            pane: details.pane.clone(),
            started: JsonTime(activity.started()),
            checked: activity.is_checkable(),
            status: session.status.clone(),
            waiting_for: session.waiting_for.clone(),
            conversation: session.session_id.clone(),
            title: activity.title(),
        }
    }
}

/// `None` for a background session, whose account Claude does not record.
fn account(activity: &Activity) -> Option<&str> {
    activity.window.as_ref().map(|_| activity.details.account.as_deref().unwrap_or(Account::DEFAULT))
}

fn table(cx: &Context, activities: &[Activity]) -> String {
    let cells = |activity: &Activity| {
        [
            cx.short(&activity.details.root),
            cell(activity.instance_name.as_deref()),
            checkout(activity.head(&cx.store.home)),
            cell(account(activity)),
            status(activity),
            cell(activity.title().as_deref()),
            place(activity),
            activity.pid().to_string(),
            cx.ago(activity.started()),
        ]
    };
    let headings = ["PROJECT", "NAME", "BRANCH", "ACCOUNT", "STATUS", "TITLE", "WHERE", ">PID", "STARTED"];
    Table::new(headings, activities.iter().map(cells)).to_string()
}

fn cell(text: Option<&str>) -> String {
    truncate_str(&ui::printable(text.unwrap_or("-")), 40, "…").into_owned()
}

/// The branch, and a linked worktree's folder where its name says something else.
fn checkout(Head { branch, worktree }: Head) -> String {
    let folder = worktree.as_ref().and_then(|top| top.file_name()).map(|name| name.to_string_lossy());
    match (branch.as_deref(), folder.as_deref()) {
        (Some(branch), Some(folder)) if !branch.ends_with(folder) => cell(Some(&format!("{branch} ({folder})"))),
        (None, Some(folder)) => cell(Some(&format!("({folder})"))),
        (branch, _) => cell(branch),
    }
}

fn status(activity: &Activity) -> String {
    let status = cell(activity.session.status.as_deref());
    match (activity.waiting_since(), activity.session.waiting_for.as_deref()) {
        (None, _) => status,
        (Some(_), None) => style(status).yellow().to_string(),
        (Some(_), what) => style(format!("{status}: {}", cell(what))).yellow().to_string(),
    }
}

fn place(activity: &Activity) -> String {
    match (&activity.window, &activity.details.pane, &activity.details.tty) {
        (None, ..) => format!("background {}", cell(activity.session.job_id.as_deref())),
        (_, Some(pane), _) => format!("pane {}", cell(Some(pane))),
        (_, _, tty) => tty.as_ref().map_or("-".into(), ui::printable),
    }
}

fn totals(activities: &[Activity]) -> String {
    let windows = activities.iter().filter(|activity| activity.window.is_some()).count();
    let background = activities.len() - windows;
    let waiting = activities.iter().filter(|activity| activity.waiting_since().is_some()).count();
    let unchecked = activities.iter().filter(|activity| !activity.is_checkable()).count();
    let totals = [
        (windows, ui::count(windows, "window")),
        (background, ui::count(background, "background session")),
        (waiting, format!("{waiting} waiting")),
        (
            unchecked,
            format!("{unchecked} on another machine or in a container; if closed: claudebox --windows --clear"),
        ),
    ];
    totals.into_iter().filter(|(number, _)| *number > 0).map(|(_, text)| text).join(", ")
}
