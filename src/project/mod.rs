//! Which project a folder belongs to.

mod git;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use git::{Found, Repo};
use serde::{Deserialize, Serialize};

use crate::config::{Config, Scope, Settings};
use crate::os::path::exact;

#[derive(Clone)]
pub struct Project {
    /// The canonical path that identifies the project, under its `scope`.
    pub root: PathBuf,
    /// What the root would be with no `scope`. Rules are matched against this.
    pub natural_root: PathBuf,
    pub settings: Settings,
    /// Why the root's `.git` is unusable, if it is.
    pub broken: Option<String>,
    repo: Option<Repo>,
}

impl Project {
    /// The project of a canonical folder.
    pub fn locate(dir: &Path, home: &Path, config: &Config) -> Self {
        let (natural_root, repo, broken) = match git::find(dir, home) {
            Found::Repo(repo) => (repo.root().to_owned(), Some(repo), None),
            Found::Broken { top, cause } => (top, None, Some(format!("{cause:#}"))),
            Found::Nothing => (dir.to_owned(), None, None),
        };
        let settings = config.settings_for(&natural_root);
        let root = match (&settings.scope, &repo) {
            (Some(scope), _) if scope.value == Scope::Path => scope.rule.path.clone(),
            (Some(scope), Some(repo)) if scope.value == Scope::Worktree && repo.linked => repo.top.clone(),
            _ => natural_root.clone(),
        };
        Self { root, natural_root, settings, broken, repo }
    }

    /// Whether the folders under the root are part of the project, as they are not with a plain folder.
    pub fn has_subfolders(&self) -> bool {
        self.repo.is_some() || self.broken.is_some() || self.settings.scope() == Scope::Path
    }

    /// Whether Claude lets a trusted ancestor stand in for trust in the project.
    pub fn inherits_trust(&self) -> bool {
        self.repo.is_none() || self.settings.scope() == Scope::Path
    }

    /// The root and every checkout of its repository: where its conversations can have started.
    pub fn places(&self) -> Vec<PathBuf> {
        let checkouts =
            |repo: &Repo| repo.worktrees().into_iter().chain([repo.top.clone()]).chain(repo.detached_checkout());
        [self.root.clone()].into_iter().chain(self.repo.iter().flat_map(checkouts)).collect()
    }

    /// The paths under which Claude may keep this repository's trust and memory: the main checkout,
    /// a submodule's checkout, or a bare git dir.
    pub fn claude_keys(&self) -> Vec<PathBuf> {
        let others = |repo: &Repo| {
            let bare = Some(repo.common.clone()).filter(|common| !common.ends_with(".git"));
            bare.into_iter().chain(repo.detached_checkout())
        };
        [self.natural_root.clone()].into_iter().chain(self.repo.iter().flat_map(others)).collect()
    }

    /// `None` where the file system keeps no birth times.
    pub fn identity(&self) -> Option<Identity> {
        let repo =
            self.repo.as_ref().filter(|_| self.root == self.natural_root && self.settings.scope() != Scope::Path);
        Identity::of(repo.map_or(&self.root, |repo| &repo.common))
    }
}

/// What a rename keeps and a copy does not: the inode and birth time of a project's common dir, or
/// of its root where that is not one repository.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    #[serde(with = "exact")]
    path: PathBuf,
    inode: u64,
    born: (u64, u32),
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let born = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok().filter(|born| !born.is_zero())?;
        Some(Self { path: path.into(), inode: metadata.ino(), born: (born.as_secs(), born.subsec_nanos()) })
    }

    /// Whether the folder is still where it was recorded. A link left in its place does not count.
    pub fn is_in_place(&self) -> bool {
        Self::of(&self.path).as_ref() == Some(self) && self.path.canonicalize().is_ok_and(|real| real == self.path)
    }

    pub fn has_moved_to(&self, now: &Self) -> bool {
        (self.inode, self.born) == (now.inode, now.born) && self.path != now.path && !self.is_in_place()
    }
}
