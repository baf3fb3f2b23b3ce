//! What every command starts from.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use crate::config::Config;
use crate::env::{self, Env};
use crate::os::lock::Patience;
use crate::os::path::{expand, tidy};
use crate::project::Project;
use crate::store::Store;
use crate::ui::{self, Failure};

pub struct Context {
    pub env: Env,
    /// The instance whose Claude started us, if one did.
    pub outer: Option<PathBuf>,
    pub home: PathBuf,
    pub store: Store,
    pub config: Config,
    pub patience: Patience,
}

impl Context {
    pub fn load() -> Result<Self> {
        let mut cx = Self::without_config()?;
        cx.load_config()?;
        Ok(cx)
    }

    pub fn without_config() -> Result<Self> {
        let (env, outer) = Env::of_user();
        let Some(home) = env.path("HOME").filter(|home| home.is_absolute()).map(|home| tidy(&home)) else {
            bail!(Failure::usage("HOME is not set to an absolute path, so there is no telling whose Claude to use"));
        };
        let store = match env.path(env::STORE).map(|dir| tidy(&expand(&dir, &home))) {
            Some(dir) if dir.is_absolute() => Store::at(dir),
            Some(dir) => bail!(Failure::usage(format!("{} is not an absolute path: {}", env::STORE, dir.display()))),
            None => Store::default_in(&home),
        };
        Ok(Self { env, outer, store, config: Config::empty(&home), home, patience: Patience::of(Patience::BRIEF) })
    }

    pub fn load_config(&mut self) -> Result<(), Failure> {
        self.config = Config::load(&self.env, &self.home, &self.store)?;
        Ok(())
    }

    /// The project of a canonical folder.
    pub fn project_at(&self, dir: &Path) -> Project {
        Project::locate(dir, &self.home, &self.config)
    }

    pub fn short(&self, path: &Path) -> String {
        ui::short(path, &self.home)
    }
}

pub fn cwd() -> Result<PathBuf> {
    std::env::current_dir().context("the current directory is deleted or out of reach")
}
