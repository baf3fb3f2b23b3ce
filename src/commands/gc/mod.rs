//! `--gc`.

mod plan;
mod prune;

use std::collections::HashSet;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::style;
use serde::{Serialize, Serializer};

use super::context::{self, Context};
use super::events;
use super::run::{DryRun, JsonFlag, Run, Since};
use crate::failure::ExitStatus;
use crate::resolve::Choice;
use crate::ui::{self, JsonPath, Table};
use plan::{Judged, Options};
use prune::Action;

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

#[derive(Serialize)]
struct GcRow {
    id: String,
    root: Option<JsonPath>,
    #[serde(serialize_with = "serialize_action")]
    action: Action,
    reason: String,
    bytes: u64,
}

impl Run for Gc {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        // Pruning also works from a folder that has been deleted.
        let cwd = context::cwd().ok();
        let idle = self.idle.map(|since| cx.store.now.duration_since(since.time(cx.store.now)).unwrap_or_default());
        let options = Options { idle, at_once: self.now, dry_run: self.dry_run.on, cwd: cwd.as_deref() };
        let outcome = plan::run(cx.ws(), &options)?;
        events::tell(&cx, None, outcome.events);
        let mut told = HashSet::new();
        outcome.errors.iter().filter(|error| told.insert(error.to_string())).for_each(ui::warn);

        let failed = !outcome.errors.is_empty() || outcome.judged.iter().any(|judged| judged.verdict.is_fault);
        let rows: Vec<_> = outcome.judged.into_iter().map(GcRow::from).collect();
        if self.json.on { ui::print_json(&rows) } else { ui::print(table(&cx, &rows, self.dry_run.on)) }?;
        Ok(ExitStatus::failure_if(failed))
    }
}

impl From<Judged> for GcRow {
    fn from(Judged { id, root, bytes, verdict }: Judged) -> Self {
        Self { id, root: root.map(JsonPath), action: verdict.action, reason: verdict.reason, bytes }
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Keep => "keep",
        Action::Trash(_) => "trash",
        Action::Delete => "delete",
        Action::Restore => "restore",
    }
}

fn serialize_action<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(verb(*action))
}

fn table(cx: &Context, rows: &[GcRow], dry_run: bool) -> String {
    if rows.is_empty() {
        return "Nothing to prune.\n".into();
    }
    let cells = |row: &GcRow| {
        let action = style(verb(row.action));
        let action = match row.action {
            Action::Keep => action,
            Action::Trash(_) => action.yellow(),
            Action::Delete => action.red(),
            Action::Restore => action.green(),
        };
        let project = row.root.as_ref().map_or("?".into(), |root| cx.short(&root.0));
        let id = style(ui::printable(&row.id)).dim().to_string();
        [project, action.to_string(), ui::size(row.bytes), id, cx.short_text(&row.reason)]
    };
    let table = Table::new(["PROJECT", "ACTION", ">SIZE", "ID", "REASON"], rows.iter().map(cells));
    format!("{table}{}{}\n", if dry_run { "dry run, would be: " } else { "" }, totals(rows))
}

fn totals(rows: &[GcRow]) -> String {
    let total = |done: &str, is_counted: fn(Action) -> bool| {
        let sizes: Vec<_> = rows.iter().filter(|row| is_counted(row.action)).map(|row| row.bytes).collect();
        (!sizes.is_empty()).then(|| format!("{} {done} ({})", sizes.len(), ui::size(sizes.iter().sum())))
    };
    let totals = [
        total("trashed", |action| matches!(action, Action::Trash(_))),
        total("deleted", |action| action == Action::Delete),
        total("restored", |action| action == Action::Restore),
        total("kept", |action| action == Action::Keep),
    ];
    Vec::from_iter(totals.into_iter().flatten()).join(", ")
}
