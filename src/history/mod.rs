//! Copying a project's history from one config dir and root to another. Import, export, adoption and
//! moves are all this one operation. It never changes the source, and a second run adds nothing.

mod files;
mod owner;
mod placement;
mod plans;
mod projects;
mod prompts;
mod relocation;
mod report;
mod rest;
mod rewrite;
mod survey;
mod transcripts;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use files::Clash;
pub use owner::Owner;
pub use relocation::Relocation;
pub use report::Report;
use rewrite::Rewriter;

use crate::context::Context;
use crate::store::{instance::Instance, links};
use crate::target::Target;
use crate::ui::Progress;

#[derive(Clone)]
pub struct ConfigDir {
    /// Where its files are now.
    dir: PathBuf,
    state_file: PathBuf,
    /// The path by which Claude knows it, and which its transcripts therefore name.
    known_as: PathBuf,
    /// Tells its files from others where both are kept.
    label: String,
    /// An instance's root.
    root: Option<PathBuf>,
    /// The entries that an instance links from its base.
    shared: Vec<String>,
}

impl ConfigDir {
    pub fn base_of(target: &Target) -> Self {
        let (base, known_as) = (&target.base, target.base_dir());
        Self {
            dir: base.dir().into(),
            state_file: base.state_file(),
            known_as,
            label: "base".into(),
            root: None,
            shared: Vec::new(),
        }
    }

    pub fn instance(cx: &Context, instance: &Instance) -> Self {
        let (known_as, label) = (cx.store.instance_dir(instance.id), instance.id.to_string());
        Self {
            dir: instance.dir.clone(),
            state_file: instance.state_file(),
            known_as,
            label,
            root: Some(instance.root.clone()),
            shared: links::shared(&instance.meta).map(String::from).collect(),
        }
    }

    fn is_above_root(&self, path: &Path) -> bool {
        self.root.as_ref().and_then(|root| root.parent()).is_some_and(|parent| parent.starts_with(path))
    }
}

pub enum Cargo<'a> {
    /// Only a project's `projects` entries: its trust and local servers.
    Settings(&'a Owner<'a>),
    /// A project's history, picked from among that of others.
    HistoryOf(&'a Owner<'a>),
    AllHistory,
    /// All history, and whatever else an instance holds.
    Everything,
}

pub struct Transfer<'a> {
    pub cx: &'a Context,
    pub from: ConfigDir,
    pub to: ConfigDir,
    pub cargo: Cargo<'a>,
    pub relocation: Relocation,
    pub dry_run: bool,
}

impl Transfer<'_> {
    /// Fails only if the destination can take no more. Other trouble is in the report.
    pub fn run(&self) -> io::Result<Report> {
        let mut report = Report::default();
        let entries = self.copy_project_entries(&mut report);
        let keys = report.attempt(entries)?.unwrap_or_default();
        if matches!(self.cargo, Cargo::Settings(_)) {
            return Ok(report);
        }
        let survey = self.survey(&keys, &mut report)?;
        let rewriter = &Rewriter::new(self, survey.folders);
        let progress = &Progress::new("copying history", survey.conversations.iter().map(|c| c.bytes).sum());
        let start =
            |report| Run { transfer: self, rewriter, progress, report, handled: HashSet::new(), plans: HashSet::new() };
        let mut run = start(report);
        run.copy_conversations(&survey.conversations, start(Report::default()))?;
        for (from, to) in &survey.memories {
            run.report.memories += run.copy_tree(from, to, Clash::KeepBoth)?;
        }
        for step in [Run::copy_plans, Run::copy_prompts, Run::copy_rest] {
            let done = step(&mut run);
            run.report.attempt(done)?;
        }
        Ok(run.report)
    }

    fn owner(&self) -> Option<&Owner<'_>> {
        match self.cargo {
            Cargo::Settings(owner) | Cargo::HistoryOf(owner) => Some(owner),
            Cargo::AllHistory | Cargo::Everything => None,
        }
    }
}

/// A transfer under way.
struct Run<'a> {
    transfer: &'a Transfer<'a>,
    rewriter: &'a Rewriter<'a>,
    progress: &'a Progress,
    report: Report,
    /// The files and folders of the source that have been dealt with.
    handled: HashSet<PathBuf>,
    /// The slugs that the transcripts name.
    plans: HashSet<String>,
}

/// Whether an error means that every further write would fail too.
pub fn is_fatal(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem | FileTooLarge)
}
