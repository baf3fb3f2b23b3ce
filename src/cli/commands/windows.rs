//! `--windows`: the launches that are still running.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use serde::Serialize;

use super::run::{Json, Run};
use crate::cli::context::Context;
use crate::cli::ui::{self, JsonPath, JsonTime, Table};
use crate::model::Name;
use crate::ops::collect;
use crate::os::path::resolve;
use crate::resolve::Choice;
use crate::store::window::{Details, Window};

#[derive(Args)]
pub struct Windows {
    #[command(flatten)]
    json: Json,
    /// Only the windows in this tmux pane
    #[arg(long, value_name = "ID", value_hint = ValueHint::Other)]
    pane: Option<String>,
    /// Only the windows on this terminal
    #[arg(long, value_name = "PATH", conflicts_with = "pane")]
    tty: Option<PathBuf>,
    /// Take the windows of other machines and containers as closed
    #[arg(long, exclusive = true)]
    clear: bool,
}

impl Run for Windows {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::without_config()?;
        if self.clear {
            ui::print(format!(
                "Cleared {} that could not be checked.\n",
                ui::count(collect::clear_uncheckable(&cx.store)?, "window")
            ))?;
            return Ok(0);
        }
        list(&cx, &self)
    }
}

#[derive(Serialize)]
struct Row {
    id: String,
    pid: u32,
    host: String,
    root: JsonPath,
    name: Option<Name>,
    instance: JsonPath,
    dir: JsonPath,
    cwd: JsonPath,
    tty: Option<JsonPath>,
    pane: Option<String>,
    started: JsonTime,
    /// False for a window of another machine or container.
    checked: bool,
}

fn list(cx: &Context, args: &Windows) -> Result<u8> {
    let open = cx.store.windows()?.into_iter().filter(|window| window.is_open(cx.store.now));
    let mut rows: Vec<_> = open.map(|window| row(cx, window)).collect();
    rows.sort_by_key(|row| row.started.0);

    if let Some(pane) = &args.pane {
        rows.retain(|row| row.pane.as_ref() == Some(pane));
    }
    if let Some(tty) = args.tty.as_deref().map(resolve) {
        rows.retain(|row| row.tty.as_ref().is_some_and(|theirs| theirs.0 == tty));
    }
    if args.json.on {
        ui::print_json(&rows)?;
    }
    match (rows.is_empty(), &args.pane, &args.tty) {
        (true, Some(pane), _) => bail!("no window is open in pane {pane}"),
        (true, _, Some(tty)) => bail!("no window is open on {}", tty.display()),
        _ if args.json.on => {}
        (true, ..) => ui::print("No window is open.\n")?,
        (false, ..) => ui::print(table(cx, &rows))?,
    }
    Ok(0)
}

fn row(cx: &Context, window: Window) -> Row {
    let details = window.details().inspect_err(|e| ui::warn(e)).ok().flatten();
    let Details { host, root, cwd, tty, pane } = details.unwrap_or_default();
    let instance = cx.store.instance_dir(window.instance);
    Row {
        id: window.id,
        pid: window.pid,
        host,
        root: root.into(),
        name: cx.store.instance_at(&instance).and_then(|instance| instance.record.which.name),
        instance: instance.into(),
        dir: window.scratch.into(),
        cwd: cwd.into(),
        tty: tty.map(JsonPath),
        pane,
        started: JsonTime(window.started),
        checked: window.is_checkable,
    }
}

fn table(cx: &Context, rows: &[Row]) -> String {
    let cells = |row: &Row| {
        [
            cx.short(&row.root.0),
            row.name.as_deref().unwrap_or("-").into(),
            row.pid.to_string(),
            row.tty.as_ref().map_or("-".into(), |tty| ui::printable(&tty.0)),
            row.pane.as_ref().map_or("-".into(), ui::printable),
            cx.ago(row.started.0),
            cx.short(&row.cwd.0),
        ]
    };
    let table = Table::new(["PROJECT", "NAME", ">PID", "TTY", "PANE", "STARTED", "CWD"], rows.iter().map(cells));
    let unchecked = match rows.iter().filter(|row| !row.checked).count() {
        0 => String::new(),
        n => format!(", {n} on another machine or in a container; if those are closed: claudebox --windows --clear"),
    };
    format!("{table}{}{unchecked}\n", ui::count(rows.len(), "window"))
}
