//! Where the files that all projects of a config dir share have each one's part. With this, a plan for each of many
//! projects need not read those files again.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::prompts::{PromptIndex, PromptOffsets};
use super::report::Report;
use crate::claude::entries::{PLANS, PROMPTS};
use crate::claude::records;
use crate::claude::state::StateFile;
use crate::os::fs;

/// A config dir's plans, by the slug that conversations name them by.
pub type Plans = HashMap<String, Vec<PathBuf>>;

pub struct HistoryIndex {
    /// The state file's `projects` entries, as JSON text.
    pub project_entries: HashMap<PathBuf, String>,
    prompts: PromptIndex,
    pub plans: Arc<Plans>,
}

/// The part of a [`HistoryIndex`] for one project.
pub struct ProjectIndex {
    pub project_entries: Vec<(PathBuf, String)>,
    pub prompts: PromptOffsets,
    pub plans: Arc<Plans>,
}

impl HistoryIndex {
    pub fn of(dir: &Path, state_file: &Path, report: &mut Report) -> Self {
        let prompts_file = dir.join(PROMPTS);
        let prompts = report.attempt(PromptIndex::of(&prompts_file)).unwrap_or_default();
        if prompts.has_other_lines {
            report.left.push((prompts_file, "those of its lines that name no project"));
        }
        Self {
            project_entries: report.attempt(project_entries_in(state_file)).unwrap_or_default(),
            prompts,
            plans: report.attempt(plans_in(dir)).unwrap_or_default().into(),
        }
    }

    /// The working directories that prompts and entries name.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.project_entries.keys().chain(self.prompts.paths())
    }

    pub fn for_paths(&self, paths: &[PathBuf]) -> ProjectIndex {
        let entry = |path: &PathBuf| Some((path.clone(), self.project_entries.get(path)?.clone()));
        ProjectIndex {
            project_entries: paths.iter().filter_map(entry).collect(),
            prompts: self.prompts.offsets_for(paths),
            plans: self.plans.clone(),
        }
    }
}

fn project_entries_in(state_file: &Path) -> io::Result<HashMap<PathBuf, String>> {
    let file = StateFile::read(state_file)?;
    Ok(file.parse()?.projects().into_iter().map(|(path, entry)| (path.into(), entry.text().into())).collect())
}

pub fn plans_in(config_dir: &Path) -> io::Result<Plans> {
    let mut plans = Plans::new();
    for plan in fs::entries(&config_dir.join(PLANS))? {
        plans.entry(records::plan_slug_of(&plan).into()).or_default().push(plan);
    }
    Ok(plans)
}
