//! The copy plan: a list of copies, as a value. `--dry-run` prints it, and every other run applies it.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::config_dir::ConfigDir;
use super::prompts::NewPrompts;
use super::report::{Item, Report};
use super::rewrite::Rewriter;

pub struct CopyPlan {
    pub from: ConfigDir,
    pub to: ConfigDir,
    /// The `projects` entries of `.claude.json` that add something, as JSON text by their new paths.
    pub project_entries: IndexMap<String, String>,
    pub copies: Vec<Copy>,
    pub prompts: Option<NewPrompts>,
    /// Whether the source has private servers that the destination is to get.
    pub adds_servers: bool,
    /// For each file of the source, the one that holds all of it once the plan is applied.
    pub counterparts: HashMap<PathBuf, PathBuf>,
    /// What is left behind or could not be looked at. It counts nothing as added.
    pub exceptions: Report,
    pub(super) rewriter: Rewriter,
}

pub struct Copy {
    pub item: Item,
    pub from: PathBuf,
    pub to: PathBuf,
    pub bytes: u64,
    pub content: Payload,
    /// The version at `to` that was compared and found to be behind.
    pub replaces: Option<Metadata>,
}

pub enum Payload {
    Bytes,
    /// Records whose paths are rewritten. The lines with these digests are kept from the replaced version.
    Transcript {
        own_lines: HashSet<u64>,
    },
    Link {
        target: PathBuf,
    },
}

impl Copy {
    /// Counts it as made.
    pub fn add_to(&self, report: &mut Report) {
        report.add(self.item, 1);
        if self.item == Item::Conversation && self.replaces.is_none() && self.from.file_name() != self.to.file_name() {
            report.diverged.push(self.to.file_stem().unwrap_or_default().to_string_lossy().into());
        }
    }
}

impl CopyPlan {
    pub fn bytes(&self) -> u64 {
        self.copies.iter().map(|copy| copy.bytes).chain(self.prompts.as_ref().map(|prompts| prompts.bytes)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.project_entries.is_empty() && self.copies.is_empty() && self.prompts.is_none() && !self.adds_servers
    }

    /// What applying it would report, if all went well.
    pub fn into_forecast(self) -> Report {
        let mut report = self.exceptions;
        report.add(Item::ProjectSetting, self.project_entries.len() + usize::from(self.adds_servers));
        report.add(Item::Prompt, self.prompts.map_or(0, |prompts| prompts.len()));
        self.copies.iter().for_each(|copy| copy.add_to(&mut report));
        report
    }
}
