//! All that goes into choosing a project and a base.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::env::Env;
use super::project::Project;
use crate::store::Confinement;

pub struct Resolver {
    pub home: PathBuf,
    pub env: Env,
    pub config: Config,
}

impl Resolver {
    /// The project of a canonical folder.
    pub fn project_at(&self, dir: &Path) -> Project {
        Project::locate(dir, &self.home, &self.config)
    }

    /// Forgets the rules for the projects that a confined window does not see.
    pub fn confine(&mut self, confinement: &Confinement) {
        let own = self.project_at(&confinement.root).settings.rules;
        let is_own = |line| own.iter().any(|rule| rule.origin.line == line);
        self.config.rules.retain(|rule| is_own(rule.origin.line) || confinement.includes(&rule.origin.path));
    }
}
