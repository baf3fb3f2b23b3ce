//! `--windows`: what is running, and who needs you.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context as _, Result, bail, ensure};
use clap::{Args, ValueHint};
use console::{style, truncate_str};
use serde::Serialize;

use super::run::{Json, Run};
use crate::catalog::{self, Summary};
use crate::claude::sessions::Session;
use crate::cli::context::Context;
use crate::cli::ui::{self, JsonPath, JsonTime, Table};
use crate::lifecycle::collect;
use crate::model::{Account, Name};
use crate::os::machine;
use crate::os::path::resolve;
use crate::resolve::Choice;
use crate::tasks::activity;
use crate::tasks::activity::Activity;

const WAITING: &str = "waiting";

#[derive(Args)]
pub struct Windows {
    #[command(flatten)]
    json: Json,
    /// With --json, include the background sessions
    #[arg(long)]
    all: bool,
    /// Only the windows in this tmux pane
    #[arg(long, value_name = "ID", value_hint = ValueHint::Other)]
    pane: Option<String>,
    /// Only the windows on this terminal
    #[arg(long, value_name = "PATH", conflicts_with = "pane")]
    tty: Option<PathBuf>,
    /// Switch tmux to the pane that has waited longest
    #[arg(long, exclusive = true)]
    jump: bool,
    /// Take the windows of other machines and containers as closed
    #[arg(long, exclusive = true)]
    clear: bool,
}

#[derive(Serialize)]
struct Row {
    /// A background session's is that of its job.
    id: String,
    kind: &'static str,
    pid: u32,
    host: String,
    root: JsonPath,
    name: Option<Name>,
    /// `None` for a background session, whose account Claude does not record.
    account: Option<String>,
    instance: JsonPath,
    dir: Option<JsonPath>,
    cwd: JsonPath,
    tty: Option<JsonPath>,
    pane: Option<String>,
    started: JsonTime,
    /// False for a window of another machine or container.
    checked: bool,
    status: Option<String>,
    waiting_for: Option<String>,
    conversation: Option<String>,
    title: Option<String>,
    #[serde(skip)]
    status_since: SystemTime,
    #[serde(skip)]
    tmux_socket: Option<PathBuf>,
}

impl Run for Windows {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::without_config()?;
        if self.clear {
            let cleared = ui::count(collect::clear_uncheckable(&cx.store)?, "window");
            return Ok(ui::print(format!("Cleared {cleared} that could not be checked.\n")).map(|()| 0)?);
        }
        let tty = self.tty.as_deref().map(resolve);
        let is_wanted = |activity: &Activity| {
            let details = activity.details.as_ref().ok();
            (activity.window.is_some() || self.all || !self.json.on)
                && (self.pane.is_none() || details.is_some_and(|details| details.pane == self.pane))
                && (tty.is_none() || details.is_some_and(|details| details.tty == tty))
        };
        let mut rows: Vec<_> =
            activity::all(&cx.store)?.into_iter().filter(is_wanted).map(|activity| row(&cx, activity)).collect();
        rows.sort_by_key(|row| row.started.0);
        if self.json.on {
            ui::print_json(&rows)?;
        }
        rows.sort_by_key(|row| (!row.is_waiting(), row.is_waiting().then_some(row.status_since)));
        match (rows.is_empty(), &self.pane, &self.tty) {
            _ if self.jump => jump(&rows)?,
            (true, Some(pane), _) => bail!("no window is open in pane {pane}"),
            (true, _, Some(tty)) => bail!("no window is open on {}", tty.display()),
            _ if self.json.on => {}
            (true, ..) => ui::print("No window is open.\n")?,
            (false, ..) => ui::print(table(&cx, &rows))?,
        }
        Ok(0)
    }
}

impl Row {
    fn is_waiting(&self) -> bool {
        self.status.as_deref() == Some(WAITING)
    }
}

fn row(cx: &Context, Activity { instance, window, details, session }: Activity) -> Row {
    let (details, dir) = (details.inspect_err(|e| ui::warn(e)).unwrap_or_default(), cx.store.instance_dir(instance));
    let (instance, session) = (cx.store.instance_at(&dir), session.unwrap_or_default());
    let transcript = session.session_id.as_ref().and_then(|id| catalog::with_id(&dir, id).pop());
    let title = transcript.and_then(|transcript| Summary::of(&transcript.file).ok()).map(|summary| summary.title);
    let started = window.as_ref().map_or(Session::time(session.started_at), |window| window.started);
    Row {
        id: window.as_ref().map(|window| window.id.clone()).or(session.job_id.clone()).unwrap_or_default(),
        kind: if window.is_some() { "window" } else { "background" },
        pid: window.as_ref().map_or(session.pid, |window| window.pid),
        host: if window.is_some() { details.host } else { machine::THIS.name.clone() },
        root: instance.as_ref().map_or(details.root, |instance| instance.root.clone()).into(),
        account: window.as_ref().map(|_| details.account.as_deref().unwrap_or(Account::DEFAULT).into()),
        name: instance.and_then(|instance| instance.record.which.name),
        instance: dir.into(),
        cwd: details.cwd.into(),
        tty: details.tty.map(JsonPath),
        pane: details.pane,
        started: JsonTime(started),
        checked: window.as_ref().map_or(session.is_checkable(), |window| window.is_checkable),
        dir: window.map(|window| window.scratch.into()),
        status_since: session.status_since().unwrap_or(started),
        title: title.filter(|title| !title.is_empty()).or(session.name),
        status: session.status,
        waiting_for: session.waiting_for,
        conversation: session.session_id,
        tmux_socket: details.tmux_socket,
    }
}

fn jump(rows: &[Row]) -> Result<()> {
    let in_tmux =
        rows.iter().filter(|row| row.is_waiting() && row.checked).find_map(|row| Some((row, row.pane.as_ref()?)));
    let (row, pane) = in_tmux.context("no window in tmux is waiting for you")?;
    let tmux = |command: &str| {
        let mut tmux = std::process::Command::new("tmux");
        tmux.args(row.tmux_socket.iter().flat_map(|socket| ["-S".as_ref(), socket.as_os_str()]));
        tmux.args([command, "-t", pane]).output().context("cannot run tmux")
    };
    for command in ["select-window", "select-pane"] {
        let output = tmux(command)?;
        ensure!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    // This fails only where no client is attached, and then the pane shows at the next attach.
    tmux("switch-client").map(drop)
}

fn table(cx: &Context, rows: &[Row]) -> String {
    let text = |text: Option<&str>| truncate_str(&ui::printable(text.unwrap_or("-")), 40, "…").into_owned();
    let cells = |row: &Row| {
        let status = match &row.waiting_for {
            Some(what) if row.is_waiting() => style(format!("{WAITING}: {}", text(Some(what)))).yellow(),
            _ if row.is_waiting() => style(WAITING.to_owned()).yellow(),
            _ => style(text(row.status.as_deref())),
        };
        let place = match (&row.dir, &row.pane, &row.tty) {
            (None, ..) => format!("background {}", text(Some(&row.id))),
            (_, Some(pane), _) => format!("pane {}", text(Some(pane))),
            (_, _, tty) => tty.as_ref().map_or("-".into(), |tty| ui::printable(&tty.0)),
        };
        let (project, name, title) = (cx.short(&row.root.0), text(row.name.as_deref()), text(row.title.as_deref()));
        [
            project,
            name,
            text(row.account.as_deref()),
            status.to_string(),
            title,
            place,
            row.pid.to_string(),
            cx.ago(row.started.0),
        ]
    };
    let table = Table::new(
        ["PROJECT", "NAME", "ACCOUNT", "STATUS", "TITLE", "WHERE", ">PID", "STARTED"],
        rows.iter().map(cells),
    );
    let number =
        |wanted: fn(&Row) -> bool| Some(rows.iter().filter(|row| wanted(row)).count()).filter(|&number| number > 0);
    let totals = [
        number(|row| row.dir.is_some()).map(|n| ui::count(n, "window")),
        number(|row| row.dir.is_none()).map(|n| ui::count(n, "background session")),
        number(Row::is_waiting).map(|n| format!("{n} waiting")),
        number(|row| !row.checked)
            .map(|n| format!("{n} on another machine or in a container; if closed: claudebox --windows --clear")),
    ];
    format!("{table}{}\n", totals.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
