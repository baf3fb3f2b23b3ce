//! What a copy of many projects did for each, and how the user is told.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::context::Context;
use super::events;
use crate::catalog::Sweep;
use crate::claude::Base;
use crate::failure::ExitStatus;
use crate::lifecycle::Event;
use crate::model::Name;
use crate::store::Store;
use crate::transfer::{CopyPlan, Counted, Item, Report};
use crate::ui;

#[derive(Default)]
pub struct Tally {
    /// By root and name.
    pub projects: BTreeMap<(PathBuf, Option<Name>), Line>,
    /// What concerns no one project.
    pub rest: Report,
    /// For each base, how many of the copied conversations Claude's sweep is about to delete.
    pub threatened: BTreeMap<Base, usize>,
    pub events: Vec<Event>,
    pub counted: Counted,
    /// The records that could not be read. The history is copied, but not what its project is known by.
    pub damaged: Vec<anyhow::Error>,
}

#[derive(Default)]
pub struct Line {
    pub report: Report,
    pub remarks: BTreeSet<String>,
}

impl Tally {
    pub fn line(&mut self, root: PathBuf, name: Option<Name>) -> &mut Line {
        self.projects.entry((root, name)).or_default()
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.projects.values().map(|line| &line.report).chain([&self.rest])
    }

    pub fn has_failed(&self) -> bool {
        self.reports().any(|report| !report.failures.is_empty())
    }

    pub fn fail(&mut self, error: anyhow::Error) {
        self.rest.failures.push(std::io::Error::other(format!("{error:#}")));
    }

    /// `base` has the settings that hold at the plan's destination.
    pub fn check_sweep(&mut self, store: &Store, base: &Base, plan: &CopyPlan) {
        let sweep = Sweep::of(base);
        let conversations = plan.copies.iter().filter(|copy| copy.item == Item::Conversation);
        let times = conversations.filter_map(|copy| copy.from.metadata().ok()?.modified().ok());
        for _ in times.filter(|&modified| sweep.threatens(modified, store.now)) {
            *self.threatened.entry(base.clone()).or_default() += 1;
        }
    }

    /// Prints a line for each project, and then the total.
    pub fn print(self, cx: &Context, heading: &str) -> Result<ExitStatus> {
        ui::print(self.table(cx))?;
        self.print_total(cx, heading)
    }

    pub fn print_total(self, cx: &Context, heading: &str) -> Result<ExitStatus> {
        let (total, status) = self.tell(cx);
        ui::print(format!("{heading}: {}\n", events::summary(&total)))?;
        Ok(status)
    }

    /// Empty where there is no project.
    pub fn table(&self, cx: &Context) -> String {
        if self.projects.is_empty() {
            return String::new();
        }
        let rows = self.projects.iter().map(|((root, name), line)| {
            let remarks = cx.short_text(&line.remarks.iter().join("; "));
            [cx.short(root), name.as_deref().unwrap_or("-").into(), events::summary(&line.report), remarks]
        });
        ui::Table::new(["PROJECT", "NAME", "HISTORY", ""], rows).to_string()
    }

    /// Tells the user of each event, failure and warning, and returns the sum over all projects.
    pub fn tell(self, cx: &Context) -> (Report, ExitStatus) {
        let mut total = self.rest;
        self.projects.into_values().for_each(|line| total.absorb(line.report));
        events::tell(cx, None, self.events);
        for damage in &self.damaged {
            ui::warn(damage);
            ui::hint("a launch in that project writes its record again");
        }
        events::tell_exceptions(&total);
        for (base, &conversations) in &self.threatened {
            let (warning, fix) = events::sweep_warning(cx, base, &Sweep::of(base), conversations);
            ui::warn(warning);
            ui::hint(fix);
        }
        let status = ExitStatus::failure_if(!total.failures.is_empty() || !self.damaged.is_empty());
        (total, status)
    }
}
