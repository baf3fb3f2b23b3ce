//! `--gc`: merge, judge, act, report. `--dry-run` only judges and reports.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::cli::Gc;
use crate::context::Context;
use crate::lifecycle::prune::{Action, Policy, Verdict};
use crate::lifecycle::status::Examined;
use crate::lifecycle::{self, moves};
use crate::os::{fs, process};
use crate::store::instance::{self, Id, Instance};
use crate::store::trash::Entry;
use crate::store::usage::Usage;
use crate::store::window::OpenWindows;
use crate::sync::Merger;
use crate::ui::{self, JsonPath, Progress, Table};

#[derive(Serialize)]
struct Row {
    id: String,
    root: Option<JsonPath>,
    action: &'static str,
    reason: String,
    bytes: u64,
}

struct Collector<'a> {
    cx: &'a Context,
    policy: Policy,
    dry_run: bool,
    rows: Vec<Row>,
    failed: bool,
}

pub fn run(cx: &Context, args: &Gc) -> Result<u8> {
    let instances = cx.store.instances()?;
    let policy = Policy { idle: args.idle, now: args.now, heirs: moves::awaiting(&instances) };
    let mut gc = Collector { cx, policy, dry_run: args.rehearsal.dry_run, rows: Vec::new(), failed: false };
    if !gc.dry_run {
        gc.tidy(&instances);
    }
    let (dirs, trash) = (cx.store.instance_dirs()?, cx.store.trash()?);
    let open = cx.store.open_windows()?;
    let progress = Progress::new("pruning", (dirs.len() + trash.len()) as u64);
    for dir in &dirs {
        gc.instance(dir, &open);
        progress.advance(1);
    }
    for entry in &trash {
        gc.trashed(entry);
        progress.advance(1);
    }
    drop(progress);

    if args.format.json { ui::print_json(&gc.rows) } else { ui::print(gc.table()) }?;
    Ok(gc.failed.into())
}

impl Collector<'_> {
    /// All that launches left for later.
    fn tidy(&mut self, instances: &[Instance]) {
        let (cx, mut merger) = (self.cx, Merger::new(self.cx));
        let mut errors: Vec<anyhow::Error> = lifecycle::sweep(cx, instances).into_iter().map(Into::into).collect();
        let closed = merger.merge_windows().map_err(|e| errors.push(e.into())).unwrap_or_default();
        errors.extend(closed.iter().filter_map(|window| window.clear().err()).map(Into::into));
        // Another host's base is another file, even at the same path.
        let ours = || instances.iter().filter(|i| i.meta.host == *process::HOST).map(|instance| instance.id);
        // The first round gathers every change in the base, and the second hands them all out.
        merger.merge_all(ours());
        let unmerged = merger.merge_all(ours()).into_iter();
        errors.extend(unmerged.filter(|(id, _)| cx.store.instance_dir(*id).exists()).map(|(_, error)| error));
        self.policy.heirs.retain(|heir| !moves::finish(cx, heir).map_err(|e| errors.push(e)).unwrap_or(false));

        let mut told = HashSet::new();
        errors.iter().filter(|error| told.insert(error.to_string())).for_each(ui::warn);
        self.failed |= !errors.is_empty();
    }

    fn instance(&mut self, dir: &Path, open: &OpenWindows) {
        let (examined, usage) = (Examined::of(self.cx, dir, open), Usage::of(dir));
        let root = instance::recorded_root(dir).ok();
        if !self.dry_run && matches!(examined, Examined::Ours(..)) {
            usage.abandoned.iter().for_each(|draft| fs::remove(draft).unwrap_or_else(ui::warn));
        }
        let verdict = match self.policy.judge(&examined, &usage) {
            Some(verdict) if verdict.action != Action::Keep && !self.dry_run => self.policy.enforce(self.cx, dir),
            verdict => Ok(verdict),
        };
        self.record(dir, root.as_deref(), usage.bytes, verdict);
    }

    fn trashed(&mut self, entry: &Entry) {
        let (root, bytes) = (instance::recorded_root(&entry.dir).ok(), Usage::of(&entry.dir).bytes);
        let verdict = match self.policy.judge_trashed(self.cx, entry) {
            verdict if verdict.action == Action::Keep || self.dry_run => Ok(Some(verdict)),
            _ => self.policy.enforce_trashed(self.cx, entry),
        };
        self.record(&entry.dir, root.as_deref(), bytes, verdict);
    }

    fn record(&mut self, dir: &Path, root: Option<&Path>, bytes: u64, verdict: Result<Option<Verdict>>) {
        // One that a launch or another `--gc` took away while we looked at it is not damaged.
        let is_real = |verdict: &Verdict| !verdict.is_fault || dir.symlink_metadata().is_ok();
        let Some(verdict) = verdict.map_or_else(|e| Some(Verdict::fault(e)), |verdict| verdict.filter(is_real)) else {
            return;
        };
        let action = match verdict.action {
            Action::Keep => "keep",
            Action::Trash(_) => "trash",
            Action::Delete => "delete",
            Action::Restore => "restore",
        };
        let name = || dir.file_name().unwrap_or_default().to_string_lossy().into();
        let id = Id::at(dir).map_or_else(name, |id| id.to_string());
        self.failed |= verdict.is_fault;
        self.rows.push(Row { id, root: root.map(Into::into), action, reason: verdict.reason, bytes });
    }

    fn table(&self) -> String {
        if self.rows.is_empty() {
            return "Nothing to prune.\n".into();
        }
        let cells = |row: &Row| {
            let action = match row.action {
                "trash" => style(row.action).yellow(),
                "delete" => style(row.action).red(),
                "restore" => style(row.action).green(),
                _ => style(row.action),
            };
            let project = row.root.as_ref().map_or("?".into(), |root| self.cx.short(&root.0));
            let id = style(ui::printable(&row.id)).dim().to_string();
            [project, action.to_string(), ui::size(row.bytes), id, ui::printable(&row.reason)]
        };
        let total = |(action, done): (&str, &str)| {
            let sizes: Vec<_> = self.rows.iter().filter(|row| row.action == action).map(|row| row.bytes).collect();
            (!sizes.is_empty()).then(|| format!("{} {done} ({})", sizes.len(), ui::size(sizes.iter().sum())))
        };
        let totals = [("trash", "trashed"), ("delete", "deleted"), ("restore", "restored"), ("keep", "kept")];
        let totals: Vec<_> = totals.into_iter().filter_map(total).collect();
        let table = Table::new(["PROJECT", "ACTION", ">SIZE", "ID", "REASON"], self.rows.iter().map(cells));
        format!("{table}{}{}\n", if self.dry_run { "dry run, would be: " } else { "" }, totals.join(", "))
    }
}
