//! All that goes into choosing a project and a base.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::env::Env;
use super::project::Project;
use crate::os::path::resolve;
use crate::progress::Progress;
use crate::store::{Confinement, Store};

/// What the operations on instances work with.
#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    pub store: &'a Store,
    pub resolver: &'a Resolver,
    pub progress: &'a dyn Progress,
}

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

    /// The same for a command that is typed in `cwd`. If the shell followed links on its way there, the rules over the
    /// folders that hold those links apply too.
    pub fn project_typed_in(&self, cwd: &Path) -> Project {
        let mut project = self.project_at(cwd);
        if let Some(typed) = self.env.path("PWD")
            && typed != cwd
            && typed.is_absolute()
            && resolve(&typed) == cwd
        {
            for holder in typed.ancestors().filter(|dir| dir.is_symlink()).filter_map(Path::parent) {
                project.add_launch_folder(&resolve(holder), &self.config);
            }
        }
        project
    }

    /// Forgets the rules for the projects that a confined window does not see.
    pub fn confine(&mut self, confinement: &Confinement) {
        let own = self.project_at(&confinement.root).settings;
        self.config.rules.retain(|rule| own.has(rule) || confinement.includes(&rule.origin.path));
    }
}
