//! `--list`: the instances, latest first, then the trash.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::cli::List;
use crate::context::Context;
use crate::lifecycle::status::{Examined, Status};
use crate::os::path;
use crate::store::Name;
use crate::store::instance::{self, Id, Instance};
use crate::store::usage::Usage;
use crate::ui::{self, JsonPath, JsonTime, Progress, Table, count};

#[derive(Serialize)]
struct Row {
    id: String,
    root: Option<JsonPath>,
    name: Option<Name>,
    path: JsonPath,
    status: &'static str,
    windows: usize,
    conversations: usize,
    bytes: u64,
    last_used: JsonTime,
    /// Why it is damaged, or in the trash.
    reason: Option<String>,
    days_left: Option<usize>,
}

impl Row {
    fn new(dir: &Path, instance: Option<Instance>, status: &'static str, reason: Option<String>) -> Self {
        let Usage { conversations, bytes, last_used, .. } = Usage::of(dir);
        let (root, name) = match instance {
            Some(instance) => (Some(instance.root), instance.meta.name),
            None => (instance::recorded_root(dir).ok(), None),
        };
        let id = Id::at(dir).map_or_else(|| path::name(dir).into(), |id| id.to_string());
        Self {
            id,
            root: root.map(JsonPath),
            name,
            path: dir.into(),
            status,
            windows: 0,
            conversations,
            bytes,
            last_used: JsonTime(last_used),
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

pub fn run(cx: &Context, args: &List) -> Result<u8> {
    let mut dirs = cx.store.instance_dirs()?;
    dirs.retain(|dir| Id::parse(path::name(dir)).is_some());
    let trash = if args.paths { Vec::new() } else { cx.store.trash()? };
    let windows = cx.store.open_windows()?;

    let progress = Progress::new("sizing", (dirs.len() + trash.len()) as u64);
    let live = dirs.iter().map(|dir| {
        let row = match Examined::of(cx, dir, &windows) {
            Examined::Ours(instance, status) => Row::new(dir, Some(*instance), describe(status), None),
            Examined::Foreign(why) => Row::new(dir, None, "foreign", Some(why)),
            Examined::Damaged(e) => Row::new(dir, Instance::load(dir).ok(), "damaged", Some(format!("{e:#}"))),
        };
        Row { windows: Id::at(dir).and_then(|id| windows.get(&id)).copied().unwrap_or(0), ..row }
    });
    let mut live: Vec<_> = live.inspect(|_| progress.advance(1)).collect();
    live.sort_by_key(|row| std::cmp::Reverse(row.last_used.0));
    let trash = trash.iter().map(|entry| {
        let reason = entry.reason().map_or_else(|e| format!("{e:#}"), |reason| reason.describe().into());
        let row = Row::new(&entry.dir, Instance::load(&entry.dir).ok(), "trash", Some(reason));
        Row { days_left: Some(entry.days_left(cx.config.trash_life)), ..row }
    });
    let trash: Vec<_> = trash.inspect(|_| progress.advance(1)).collect();
    drop(progress);

    if args.paths {
        print_paths(&live)?;
    } else if args.format.json {
        ui::print_json(&live.iter().chain(&trash).collect::<Vec<_>>())?;
    } else {
        ui::print(live_table(cx, &live) + &trash_table(cx, &trash))?;
    }
    Ok(0)
}

fn describe(status: Status) -> &'static str {
    match status {
        Status::Present => "present",
        Status::InUse => "in-use",
        Status::OtherHost => "other-host",
        Status::Offline => "offline",
        Status::Lost => "lost",
    }
}

fn print_paths(rows: &[Row]) -> std::io::Result<()> {
    let paths: Vec<_> = rows.iter().map(|row| row.path.0.as_os_str()).collect();
    if paths.first().is_some_and(|path| path.as_encoded_bytes().contains(&b',')) {
        ui::warn("the store's path holds a comma, so this list cannot be split on commas");
    }
    let line = paths.join(",".as_ref());
    let line = if std::io::stdout().is_terminal() { ui::printable(line).into() } else { line };
    ui::print([line.as_encoded_bytes(), b"\n"].concat())
}

fn live_table(cx: &Context, rows: &[Row]) -> String {
    if rows.is_empty() {
        return "No instances yet: run claudebox in a project.\n".into();
    }
    let cells = |row: &Row| {
        let status = match row.status {
            "present" => style(row.status),
            "in-use" => style(row.status).green(),
            "damaged" => style(row.status).red(),
            _ => style(row.status).yellow(),
        };
        let (windows, conversations) = (row.windows.to_string(), row.conversations.to_string());
        let id = style(&row.id).dim().to_string();
        [
            row.project(cx),
            row.name(),
            status.to_string(),
            windows,
            conversations,
            ui::size(row.bytes),
            ui::ago(row.last_used.0),
            id,
        ]
    };
    let headings = ["PROJECT", "NAME", "STATUS", ">WINDOWS", ">CONVERSATIONS", ">SIZE", "LAST USED", "ID"];
    format!("{}{}\n", Table::new(headings, rows.iter().map(cells)), totals(rows))
}

fn trash_table(cx: &Context, rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let cells = |row: &Row| {
        let (reason, days) = (ui::printable(row.reason.as_deref().unwrap_or_default()), row.days_left.unwrap_or(0));
        let id = style(&row.id).dim().to_string();
        [row.project(cx), row.name(), reason, row.conversations.to_string(), ui::size(row.bytes), days.to_string(), id]
    };
    let headings = ["IN THE TRASH", "NAME", "REASON", ">CONVERSATIONS", ">SIZE", ">DAYS LEFT", "ID"];
    format!("\n{}{}\n", Table::new(headings, rows.iter().map(cells)), totals(rows))
}

fn totals(rows: &[Row]) -> String {
    let (conversations, bytes) =
        (rows.iter().map(|row| row.conversations).sum(), rows.iter().map(|row| row.bytes).sum());
    format!("{}, {}, {}", count(rows.len(), "instance"), count(conversations, "conversation"), ui::size(bytes))
}
