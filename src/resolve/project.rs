//! Which project a folder belongs to, and whether it is the one that an instance has on record.

use std::path::{Path, PathBuf};

use super::config::{Config, ProjectSettings};
use super::repo::{self, Found, Repo};
use super::{git, lineage};
use crate::model::{Identity, Lineage, Rename, Scope};
use crate::os::{machine, mount};
use crate::store::LastSeen;

#[derive(Clone)]
pub struct Project {
    /// The canonical path that identifies the project, under its `scope`.
    pub root: PathBuf,
    /// What the root would be with no `scope`. Rules are matched against this.
    pub natural_root: PathBuf,
    pub settings: ProjectSettings,
    /// Why the root's `.git` or `.jj` is unusable, if it is.
    pub broken: Option<String>,
    /// The repository's own folder, or the root where the project is not one whole repository.
    pub identity: Option<Identity>,
    repo: Option<Repo>,
}

/// How a project compares with the one that was last seen at its root.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// The very same folder.
    Same,
    /// A fresh clone or a restored copy, as far as can be told.
    Replacement,
    Unrelated,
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
        let (root, own_folder) = match (&settings.scope, &repo) {
            (Some(scope), _) if scope.value == Scope::Path => (scope.rule.path.clone(), None),
            (Some(scope), Some(repo)) if scope.value == Scope::Worktree && repo.linked => (repo.top.clone(), None),
            _ => (natural_root.clone(), repo.as_ref().map(|repo| &repo.common)),
        };
        let identity = Identity::of(own_folder.unwrap_or(&root));
        Self { root, natural_root, settings, broken, identity, repo }
    }

    /// A project that is no longer at its root, or not yet. It has its rules, and nothing else.
    pub fn absent(root: &Path, config: &Config) -> Self {
        let (root, settings) = (root.to_owned(), config.settings_for(root));
        Self { natural_root: root.clone(), root, settings, broken: None, identity: None, repo: None }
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

    /// The repository that the project is, or is a worktree of. Under `scope = "path"` there is none.
    fn own_repo(&self) -> Option<&Repo> {
        self.repo.as_ref().filter(|_| self.settings.scope() != Scope::Path)
    }

    pub fn lineage(&self) -> Option<Lineage> {
        self.own_repo().map(|repo| lineage::read(&repo.git_dir()))
    }

    /// Where it is now. `before` is taken over if it still holds, which keeps a routine launch cheap.
    pub fn seen(&self, home: &Path, before: Option<&LastSeen>) -> LastSeen {
        let (host, home) = (machine::THIS.clone(), home.to_owned());
        if let Some(before) = before.filter(|before| before.host == host && self.is_just_as(before)) {
            return LastSeen { home, ..before.clone() };
        }
        let places = if self.settings.scope() == Scope::Repo { self.places() } else { vec![self.root.clone()] };
        // A worktree that was moved by hand is missing until a launch comes from its new path.
        let as_before = |place: &PathBuf| before?.checkouts.iter().find(|old| old.path == *place).cloned();
        let mut checkouts: Vec<Identity> = Vec::new();
        for checkout in places.iter().filter_map(|place| Identity::of(place).or_else(|| as_before(place))) {
            if !checkouts.iter().any(|known| known.id == checkout.id) {
                checkouts.push(checkout);
            }
        }
        let (mount, identity, lineage) = (mount::holding(&self.root), self.identity.clone(), self.lineage());
        LastSeen { host, home, mount, identity, checkouts, lineage, is_waiting: false }
    }

    fn is_just_as(&self, seen: &LastSeen) -> bool {
        let has_lineage = |repo: &Repo| {
            let git_dir = repo.git_dir();
            seen.lineage.as_ref().is_some_and(|then| match then.commit {
                Some(_) => then.config_stamp == lineage::config_stamp(&git_dir),
                None => *then == lineage::read(&git_dir),
            })
        };
        let top = self.repo.as_ref().filter(|_| self.settings.scope() == Scope::Repo).map(|repo| &repo.top);
        !seen.is_waiting
            && seen.identity == self.identity
            && self.own_repo().map_or(seen.lineage.is_none(), has_lineage)
            && Identity::of(top.unwrap_or(&self.root)).is_some_and(|top| seen.checkouts.contains(&top))
    }

    /// Whether it has the very folder that was seen then, wherever that was.
    pub fn shares_a_folder_with(&self, seen: &LastSeen) -> bool {
        let same = |then: Option<&Identity>, now: Option<&Identity>| {
            then.zip(now).is_some_and(|(then, now)| then.id.is_same_folder(now.id))
        };
        // `git init` changes the identity and keeps the root. So does cloning into an emptied folder.

        let then_root = seen.checkouts.first().or(seen.identity.as_ref());
        same(seen.identity.as_ref(), self.identity.as_ref())
            || (same(then_root, Identity::of(&self.root).as_ref()) && !self.conflicts_with(seen.lineage.as_ref()))
    }

    pub fn fit(&self, seen: &LastSeen) -> Fit {
        if self.shares_a_folder_with(seen) {
            return Fit::Same;
        }
        let is_replacement = match (&seen.lineage, self.own_repo()) {
            (then, _) if seen.is_waiting => !self.conflicts_with(then.as_ref()),
            (Some(then), Some(_)) => self.descends_from(then),
            // A record of version 0.1.0 has nothing to go by.
            (None, _) if seen.checkouts.is_empty() => true,
            // Nor has a plain folder. But another folder mounted in its place is no copy of it.
            (None, None) => !self.has_reliable_identity() || !mount::is_mounted(&self.root).unwrap_or(false),
            (Some(_), None) | (None, Some(_)) => !self.has_reliable_identity() && self.has_root_inode_of(seen),
        };
        if is_replacement { Fit::Replacement } else { Fit::Unrelated }
    }

    pub fn conflicts_with(&self, then: Option<&Lineage>) -> bool {
        Lineage::conflict(then, self.lineage().as_ref())
    }

    /// Whether it is a clone or a copy of the repository with this lineage.
    pub fn descends_from(&self, then: &Lineage) -> bool {
        let Some((repo, now)) = self.own_repo().zip(self.lineage()) else { return false };
        match (then.shares_a_remote(&now), &then.commit) {
            (Some(true), _) => true,
            // Two projects made from one template share commits. Without birth times, though, this may
            // be the same folder with a new remote.
            (Some(false), _) if self.has_reliable_identity() => false,
            (_, Some(commit)) => lineage::has_commit(&repo.git_dir(), commit),
            (_, None) => (now.commit.is_none() && now.remotes.is_empty()) || !self.has_reliable_identity(),
        }
    }

    pub fn has_reliable_identity(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.id.is_reliable())
    }

    pub fn has_root_inode_of(&self, seen: &LastSeen) -> bool {
        seen.checkouts.first().zip(Identity::of(&self.root)).is_some_and(|(then, now)| then.id.inode == now.id.inode)
    }

    /// The checkouts that were seen then and are now at other paths.
    pub fn moved_checkouts(then: &LastSeen, now: &LastSeen) -> Vec<Rename> {
        let moved = |old: &Identity| {
            let new = now.checkouts.iter().find(|new| new.id.is_same_folder(old.id))?;
            (new.path != old.path && !old.is_in_place())
                .then(|| Rename { from: old.path.clone(), to: new.path.clone() })
        };
        then.checkouts.iter().filter_map(moved).collect()
    }
}
