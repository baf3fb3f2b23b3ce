//! Finding the repository around a folder. The walk is ours, since gix's passes over a broken `.git`
//! into the repository around it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{git, jj, unrepaired};
use crate::os::fs;

#[derive(Clone)]
pub struct Repo {
    pub root: PathBuf,
    /// The folder that all checkouts share: git's common dir, or else `.jj/repo`.
    pub common: PathBuf,
    /// The top of the checkout that we came through, or the git dir if we were inside it.
    pub top: PathBuf,
    /// Whether `top` is a linked worktree or a second workspace.
    pub linked: bool,
    /// Whether `top` is a worktree whose `.git` still leads to where the repository was.
    pub needs_repair: bool,
}

pub enum Found {
    Repo(Repo),
    /// A `.git` or `.jj` that leads nowhere, or to what is not this folder's. The folder is still a
    /// project apart from any around it.
    Broken {
        top: PathBuf,
        cause: anyhow::Error,
    },
    Nothing,
}

/// What is checked out in a folder.
#[derive(Default)]
pub struct Head {
    pub branch: Option<String>,
    /// The top of the checkout, unless that is the main one.
    pub worktree: Option<PathBuf>,
}

impl Head {
    pub fn at(dir: &Path, home: &Path) -> Self {
        let Found::Repo(Repo { top, linked, .. }) = find(dir, home) else { return Self::default() };
        Self { branch: git::branch(&top), worktree: linked.then_some(top) }
    }
}

/// Walks up from a canonical folder.
pub fn find(start: &Path, home: &Path) -> Found {
    let Ok(origin) = start.metadata() else { return Found::Nothing };
    let home = home.metadata().ok();
    let is_ours = |entry: &Metadata| entry.uid() == origin.uid() || entry.uid() == nix::unistd::geteuid().as_raw();
    for dir in start.ancestors() {
        let Ok(here) = (if dir == start { Ok(origin.clone()) } else { dir.metadata() }) else { break };
        let enters_home = dir != start && home.as_ref().is_some_and(|home| fs::same_file(home, &here));
        if enters_home || here.dev() != origin.dev() {
            break;
        }
        for (marker, open) in [(".git", Repo::git as fn(&Path, &Metadata) -> _), (".jj", Repo::jj)] {
            let Ok(marker) = dir.join(marker).symlink_metadata() else { continue };
            if !is_ours(&marker) {
                return Found::Nothing;
            }
            match open(dir, &marker) {
                Ok(Some(repo)) => return Found::Repo(repo),
                Ok(None) => {}
                Err(cause) => return Found::Broken { top: dir.into(), cause },
            }
        }
        // A folder inside a clone can look like a git dir, so its `commondir` is not followed.
        if git::is_git_dir(dir) {
            let repo = Repo {
                root: git::root_of(dir).into(),
                common: dir.into(),
                top: dir.into(),
                linked: false,
                needs_repair: false,
            };
            return if is_ours(&here) { Found::Repo(repo) } else { Found::Nothing };
        }
    }
    Found::Nothing
}

impl Repo {
    fn git(top: &Path, dot_git: &Metadata) -> Result<Option<Self>> {
        let repo = |common: PathBuf, linked, needs_repair| Self {
            root: git::root_of(&common).into(),
            common,
            top: top.into(),
            linked,
            needs_repair,
        };
        match git::checkout(top, dot_git) {
            Ok(found) => Ok(found.map(|checkout| repo(checkout.common, checkout.linked, false))),
            Err(e) => Ok(Some(repo(unrepaired::common_dir(top, dot_git).ok_or(e)?, true, true))),
        }
    }

    /// A workspace belongs to the main one's git repository, if that has one.
    fn jj(top: &Path, dot_jj: &Metadata) -> Result<Option<Self>> {
        ensure!(!dot_jj.is_symlink(), "{} is a link", top.join(".jj").display());
        let Some(main) = jj::main_workspace(top)? else { return Ok(None) };
        let colocated =
            main.join(".git").symlink_metadata().ok().and_then(|dot_git| Self::git(&main, &dot_git).ok()?);
        let (root, common) = colocated.map_or((main.clone(), jj::repo_dir(&main)), |repo| (repo.root, repo.common));
        Ok(Some(Self { root, common, top: top.into(), linked: main != top, needs_repair: false }))
    }

    /// Whether git, and so Claude, knows this repository.
    pub fn is_git(&self) -> bool {
        !self.common.ends_with(".jj/repo")
    }

    /// The git dir that holds the commits and remotes.
    pub fn git_dir(&self) -> PathBuf {
        if self.is_git() { self.common.clone() } else { jj::git_store(&self.common) }
    }

    /// The main checkout where that is not the root, as with a submodule.
    pub fn detached_checkout(&self) -> Option<PathBuf> {
        if !self.linked && self.top != self.common {
            return Some(self.top.clone());
        }
        git::configured_checkout(&self.common).filter(|top| git::is_checked_out_at(&self.common, top))
    }
}
