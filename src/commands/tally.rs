//! What a copy of many projects did for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::catalog::Sweep;
use crate::claude::Base;
use crate::lifecycle::Event;
use crate::model::Name;
use crate::store::Store;
use crate::transfer::{CopyPlan, Counted, Item, Report};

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
}
