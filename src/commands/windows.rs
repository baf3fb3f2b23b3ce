//! `--windows`: the launches that are still running.

use anyhow::{Result, bail};
use serde::Serialize;

use crate::cli::Windows;
use crate::context::Context;
use crate::os::path::resolve;
use crate::store::Name;
use crate::store::window::{Details, Window};
use crate::ui::{self, JsonPath, JsonTime, Table};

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
}

pub fn run(cx: &Context, args: &Windows) -> Result<u8> {
    let open = cx.store.windows()?.into_iter().filter(Window::is_open);
    let mut rows: Vec<_> = open.map(|window| row(cx, window)).collect();
    rows.sort_by_key(|row| row.started.0);

    if let Some(pane) = &args.pane {
        rows.retain(|row| row.pane.as_ref() == Some(pane));
    }
    if let Some(tty) = args.tty.as_deref().map(resolve) {
        rows.retain(|row| row.tty.as_ref().is_some_and(|theirs| theirs.0 == tty));
    }
    if args.format.json {
        ui::print_json(&rows)?;
    }
    match (rows.is_empty(), &args.pane, &args.tty) {
        (true, Some(pane), _) => bail!("no window is open in pane {pane}"),
        (true, _, Some(tty)) => bail!("no window is open on {}", tty.display()),
        _ if args.format.json => {}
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
        name: cx.store.instance_at(&instance).and_then(|instance| instance.meta.name),
        instance: instance.into(),
        dir: window.scratch.into(),
        cwd: cwd.into(),
        tty: tty.map(JsonPath),
        pane,
        started: JsonTime(window.started),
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
            ui::ago(row.started.0),
            cx.short(&row.cwd.0),
        ]
    };
    let table = Table::new(["PROJECT", "NAME", ">PID", "TTY", "PANE", "STARTED", "CWD"], rows.iter().map(cells));
    format!("{table}{}\n", ui::count(rows.len(), "window"))
}
