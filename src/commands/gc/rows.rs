//! What `--gc` reports: as JSON, or as a table with totals.

use console::style;
use itertools::Itertools;
use serde::Serialize;

use super::policy::{Action, Verdict};
use crate::commands::context::Context;
use crate::ui::{self, JsonPath, Table};

/// An instance or trash entry that is not simply present, or some conversations that are past their time.
#[derive(Serialize)]
pub struct Row {
    /// As `--list` showed it before this run. Empty for a base.
    pub id: String,
    pub root: Option<JsonPath>,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub bytes: u64,
    /// The conversations that expire.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transcripts: Vec<JsonPath>,
}

pub fn table(cx: &Context, rows: &[Row], dry_run: bool) -> String {
    if rows.is_empty() {
        return "Nothing to prune.\n".into();
    }
    let cells = |row: &Row| {
        let action = style(<&str>::from(row.verdict.action));
        let action = match row.verdict.action {
            Action::Keep => action,
            Action::Trash(_) => action.yellow(),
            Action::Delete | Action::Expire => action.red(),
            Action::Restore => action.green(),
        };
        let project = row.root.as_ref().map_or("?".into(), |root| cx.short(&root.0));
        let id = style(ui::printable(&row.id)).dim().to_string();
        [project, action.to_string(), ui::size(row.bytes), id, cx.short_text(&row.verdict.reason)]
    };
    let table = Table::new(["PROJECT", "ACTION", ">SIZE", "ID", "REASON"], rows.iter().map(cells));
    if !dry_run {
        return format!("{table}{}\n", totals(rows));
    }
    let transcripts = rows.iter().flat_map(|row| &row.transcripts);
    let listed: String = transcripts.map(|file| format!("would delete {}\n", cx.short(&file.0))).collect();
    format!("{table}{listed}dry run, would be: {}\n", totals(rows))
}

fn totals(rows: &[Row]) -> String {
    let total = |done: &str, is_counted: fn(Action) -> bool| {
        let sizes: Vec<_> = rows.iter().filter(|row| is_counted(row.verdict.action)).map(|row| row.bytes).collect();
        (!sizes.is_empty()).then(|| format!("{} {done} ({})", sizes.len(), ui::size(sizes.iter().sum())))
    };
    let expired = || rows.iter().filter(|row| row.verdict.action == Action::Expire);
    let conversations = expired().flat_map(|row| &row.transcripts).unique_by(|file| file.0.file_name()).count();
    let size = ui::size(expired().map(|row| row.bytes).sum());
    let totals = [
        (conversations > 0).then(|| format!("{} expired ({size})", ui::count(conversations, "conversation"))),
        total("trashed", |action| matches!(action, Action::Trash(_))),
        total("deleted", |action| action == Action::Delete),
        total("restored", |action| action == Action::Restore),
        total("kept", |action| action == Action::Keep),
    ];
    totals.into_iter().flatten().join(", ")
}
