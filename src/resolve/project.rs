//! Which project a folder belongs to.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::git;
use super::project_settings::ProjectSettings;
use super::repo::{self, Found, Repo};
use crate::model::{Identity, Scope};
use crate::store::Instance;

#[derive(Clone)]
pub struct Project {
    /// The canonical path that identifies the project, under its `scope`.
    pub root: PathBuf,
    /// What the root would be with no `scope`. A rule that covers this is the project's own.
    pub natural_root: PathBuf,
    pub settings: ProjectSettings,
    /// Why the root's `.git` or `.jj` is unusable, if it is.
    pub broken: Option<String>,
    /// The repository's own folder, or the root where the project is not one whole repository.
    pub identity: Option<Identity>,
    /// The folders that a launch is typed in or leads to, other than `natural_root`. The rules over them apply too.
    launch_folders: Vec<PathBuf>,
    pub(super) repo: Option<Repo>,
    pub(super) home: PathBuf,
}

impl Project {
    /// The project of a canonical folder.
    pub fn locate(dir: &Path, home: &Path, config: &Config) -> Self {
        let (natural_root, repo, broken) = match repo::find(dir, home) {
            Found::Repo(repo) => (repo.root.clone(), Some(repo), None),
            Found::Broken { top, cause } => (top, None, Some(format!("{cause:#}"))),
            Found::Nothing => (dir.to_owned(), None, None),
        };
        let settings = config.settings_for(&natural_root);
        let (root, own_folder) = match (settings.deepest(|rule| rule.keys.scope), &repo) {
            (Some(scope), _) if scope.value == Scope::Path => (scope.rule.path.clone(), None),
            (Some(scope), Some(repo)) if scope.value == Scope::Worktree && repo.linked => (repo.top.clone(), None),
            _ => (natural_root.clone(), repo.as_ref().map(|repo| &repo.common)),
        };
        let identity = Identity::of(own_folder.unwrap_or(&root));
        let mut project = Self {
            root,
            natural_root,
            settings,
            broken,
            identity,
            launch_folders: Vec::new(),
            repo,
            home: home.into(),
        };
        project.add_launch_folder(dir, config);
        project
    }

    pub fn add_launch_folder(&mut self, dir: &Path, config: &Config) {
        if dir != self.natural_root {
            self.launch_folders.push(dir.into());
            self.settings = self.settings_under(config);
        }
    }

    /// The rules that `config` has for the project. A launch's folder may lie under a rule that the root does not, as
    /// with a submodule or a worktree. The root's rules then keep the last word, and alone say what the project is.
    pub fn settings_under(&self, config: &Config) -> ProjectSettings {
        let mut settings = config.settings_for(&self.natural_root);
        for dir in &self.launch_folders {
            let mut rules = config.settings_for(dir).rules;
            for rule in rules.iter_mut().filter(|rule| !rule.covers(&self.natural_root)) {
                rule.keys.scope = None;
            }
            settings.rules.retain(|own| rules.iter().all(|rule| rule.origin != own.origin));
            settings.rules.splice(..0, rules);
        }
        settings
    }

    /// A project that is no longer at its root, or not yet. It has its rules, and nothing else.
    pub fn absent(root: &Path, config: &Config) -> Self {
        Self {
            root: root.into(),
            natural_root: root.into(),
            settings: config.settings_for(root),
            broken: None,
            identity: None,
            launch_folders: Vec::new(),
            repo: None,
            home: config.home.clone(),
        }
    }

    /// The same for an instance's project. A worktree that has been removed still has its repository's rules.
    pub fn absent_from(instance: &Instance, config: &Config) -> Self {
        let main_checkout = instance.record.seen.main_checkout.as_ref().filter(|it| it.is_in_place());
        Self {
            root: instance.root.clone(),
            ..Self::absent(main_checkout.map_or(&instance.root, |it| &it.path), config)
        }
    }

    /// The worktree that it was found from, if git cannot use that until `git worktree repair`.
    pub fn unrepaired_worktree(&self) -> Option<&Path> {
        self.repo.as_ref().filter(|repo| repo.needs_repair).map(|repo| &*repo.top)
    }

    /// Whether the folders under the root are part of the project, as they are not with a plain folder.
    pub fn has_subfolders(&self) -> bool {
        self.repo.is_some() || self.broken.is_some() || self.settings.scope() == Scope::Path
    }

    /// Whether Claude lets a trusted ancestor stand in for trust in the project.
    pub fn inherits_trust(&self) -> bool {
        !self.repo.as_ref().is_some_and(Repo::is_git) || self.settings.scope() == Scope::Path
    }

    /// The root and every checkout of its repository that is on record there.
    pub fn places(&self) -> Vec<PathBuf> {
        let checkouts = |repo: &Repo| {
            [repo.top.clone()].into_iter().chain(git::worktrees(&repo.common)).chain(repo.detached_checkout())
        };
        let all = [self.root.clone()].into_iter().chain(self.repo.iter().flat_map(checkouts));
        all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Whether it may have checkouts that [`Project::places`] does not know.
    pub fn may_reach_anywhere(&self) -> bool {
        self.settings.scope() == Scope::Path || self.root.join(".jj").exists()
    }

    /// The paths under which Claude may keep this repository's trust and memory: the main checkout,
    /// a submodule's checkout, or a bare git dir.
    pub fn claude_keys(&self) -> Vec<PathBuf> {
        let others = |repo: &Repo| {
            let bare = Some(repo.common.clone()).filter(|common| !common.ends_with(".git"));
            bare.into_iter().chain(repo.detached_checkout())
        };
        let git = self.repo.iter().filter(|repo| repo.is_git());
        [self.natural_root.clone()].into_iter().chain(git.flat_map(others)).collect()
    }

    /// The one of [`Project::claude_keys`] under which Claude keeps the memory now.
    pub fn memory_key(&self) -> PathBuf {
        self.claude_keys().pop().unwrap_or_default()
    }

    /// The repository that the project is, or is a worktree of. Under `scope = "path"` there is none.
    pub(super) fn own_repo(&self) -> Option<&Repo> {
        if self.settings.scope() == Scope::Path { None } else { self.repo.as_ref() }
    }

    /// Whether the folder that it was found from is in one, whatever its `scope`.
    pub fn is_in_a_repository(&self) -> bool {
        self.repo.is_some()
    }

    pub fn is_a_repository(&self) -> bool {
        self.own_repo().is_some()
    }
}
