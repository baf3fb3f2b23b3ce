//! What every command starts from: the home folder, the clock, the store and the config.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context as _, Result, bail};

use crate::failure::Failure;
use crate::os::owner;
use crate::os::path::{expand, resolve, tidy};
use crate::ownership::conversations::Attribution;
use crate::ownership::lookup::{self, PathOrId};
use crate::ownership::{Projects, Survey};
use crate::resolve::config::Config;
use crate::resolve::env::{self, Env};
use crate::resolve::search::Reach;
use crate::resolve::{Choice, Resolver, Target, Workspace};
use crate::store::{Store, migrate};
use crate::ui::{self, ProgressBar};

pub struct Context {
    pub store: Store,
    pub resolver: Resolver,
    pub progress: ProgressBar,
}

impl Context {
    /// Inside a window that has the guard or `recall`, the store and the rules are only those that it may see.
    pub fn load() -> Result<Self> {
        let mut cx = Self::without_config()?;
        cx.load_config()?;
        Ok(cx)
    }

    /// A launch merges state and follows moves across the whole store, in any window. Its plan checks where it goes.
    pub fn for_launch() -> Result<Self> {
        let mut cx = Self::without_config()?;
        cx.store.confinement = None;
        cx.load_config()?;
        Ok(cx)
    }

    pub fn without_config() -> Result<Self> {
        let env = Env::of_user();
        // Without HOME, `directories` would guess from the password file, and perhaps pick another account.
        let dirs = env.path("HOME").and_then(|_| directories::BaseDirs::new());
        let Some(home) = dirs.map(|dirs| tidy(dirs.home_dir())).filter(|home| home.is_absolute()) else {
            bail!(Failure::usage("HOME is not set to an absolute path, so there is no telling whose Claude to use"));
        };
        owner::note_home(&home);
        let dir = env.path(env::STORE).map(|dir| tidy(&expand(&dir, &home)));
        if let Some(dir) = dir.as_ref().filter(|dir| !dir.is_absolute()) {
            bail!(Failure::usage(format!("{} is not an absolute path: {}", env::STORE, dir.display())));
        }
        let mut store = Store::new(dir, &home, SystemTime::now());
        store.confinement = env.confinement();
        Ok(Self {
            store,
            resolver: Resolver { config: Config::empty(&home), home, env },
            progress: ProgressBar::default(),
        })
    }

    pub fn load_config(&mut self) -> Result<(), Failure> {
        self.resolver.config = Config::load(&self.resolver.env, &self.store)?;
        if let Some(confinement) = &self.store.confinement {
            self.resolver.confine(confinement);
            return Ok(());
        }
        let file = &Config::path(&self.resolver.env, &self.store.home);
        let given_at = &|root: &Path| self.resolver.config.settings_for(root).given(root);
        if let Err(e) = migrate::run(&self.store, &migrate::Config { file, given_at }) {
            ui::warn(format_args!("{e:#}; the next run tries again"));
        }
        Ok(())
    }

    pub fn ws(&self) -> Workspace<'_> {
        Workspace { store: &self.store, resolver: &self.resolver, progress: &self.progress }
    }

    /// The target for the current folder.
    pub fn target(&self, choice: &Choice) -> Result<Target> {
        let target = Target::at(&self.resolver, &self.store, &cwd()?, choice)?;
        if Projects::At(target.project.root.clone()).seen_in(&self.store).is_none() {
            bail!(self.unseen(&target.project.root));
        }
        self.warn_if_broken(&target);
        Ok(target)
    }

    pub fn warn_if_broken(&self, target: &Target) {
        if let Some(cause) = &target.project.broken {
            ui::warn(format_args!(
                "{cause}; taking {} as a project of its own",
                self.short(&target.project.natural_root)
            ));
            ui::hint("if it is a worktree that has moved, or whose repository has, run `git worktree repair`");
        }
        if let Some(worktree) = target.project.unrepaired_worktree() {
            let repository = &target.project.natural_root;
            ui::warn(format_args!(
                "git cannot use this worktree, since its repository is now {}",
                self.short(repository)
            ));
            ui::hint(format_args!("git -C {} worktree repair {}", ui::quote(repository), ui::quote(worktree)));
        }
    }

    /// A path from the command line, made absolute.
    pub fn given_path(&self, path: &Path) -> Result<PathBuf> {
        Ok(tidy(&std::path::absolute(expand(path, &self.store.home))?))
    }

    pub fn path_or_id<'w>(&self, word: &'w Path) -> Result<PathOrId<'w>> {
        Ok(PathOrId { word, absolute: self.given_path(word)? })
    }

    /// The folder of the instance that the user named, or else of the one that a launch here would use.
    pub fn instance_meant(&self, choice: &Choice, path_or_id: Option<&Path>) -> Result<PathBuf> {
        match path_or_id {
            None => lookup::of_target(self.ws(), &self.target(choice)?),
            Some(word) => lookup::named(self.ws(), choice.instance.name(), &self.path_or_id(word)?),
        }
    }

    /// The projects at or under the given path and the one around it, or else all that this run may see.
    pub fn projects_at(&self, given: Option<&Path>) -> Result<Projects> {
        let projects = match given {
            Some(given) => Projects::under_or_around(&self.resolver, resolve(&self.given_path(given)?)),
            None => Projects::All,
        };
        Ok(projects.seen_in(&self.store).ok_or_else(|| self.unseen(projects.path().unwrap_or(Path::new("/"))))?)
    }

    fn unseen(&self, path: &Path) -> Failure {
        Failure::general(format!("this window sees no project at {}", self.short(path)))
    }

    /// Whether Claude's recall skill may be what reads the output, which is then kept short.
    pub fn is_read_by_model(&self) -> bool {
        let has_recall = self.store.confinement.as_ref().is_some_and(|confinement| confinement.folder.is_some());
        has_recall && !ui::is_stdout_a_terminal()
    }

    /// The store's instances. Renamed projects are looked for around the current folder too, and among `projects`.
    pub fn survey(&self, reach: Reach, projects: &Projects) -> io::Result<Survey<'_>> {
        Survey::new(self.ws(), reach, cwd().ok().as_deref().into_iter().chain(projects.path()))
    }

    /// Tells whose conversations are, for a command about these projects.
    pub fn attribution(&self, projects: &Projects) -> io::Result<Attribution<'_>> {
        self.survey(Reach::Nearby, projects).map(Attribution::new)
    }

    pub fn short(&self, path: &Path) -> String {
        ui::short(path, &self.store.home)
    }

    /// A printable message, with `~` for the home folder in the paths that it names.
    pub fn short_text(&self, text: &str) -> String {
        ui::printable(text.replace(&format!(" {}/", self.store.home.display()), " ~/"))
    }

    pub fn ago(&self, time: SystemTime) -> String {
        ui::ago(self.store.now.duration_since(time).unwrap_or_default())
    }
}

pub fn cwd() -> Result<PathBuf> {
    std::env::current_dir().context("the current directory is deleted or out of reach")
}
