//! All that goes into choosing a project and a base.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::env::Env;
use super::project::Project;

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
}
