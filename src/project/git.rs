//! Finding the repository around a folder. Neither `GIT_*` variables nor git's config take part, so
//! that a hook or a broken config cannot change which project this is.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use gix::discover::{self, path as git_files};

use crate::os::fs::{self, Optional};
use crate::os::path::resolve;

#[derive(Clone)]
pub struct Repo {
    /// The git dir that all worktrees share.
    pub common: PathBuf,
    /// The top of the checkout that we came through, or the git dir if we were inside it.
    pub top: PathBuf,
    /// Whether `top` is a linked worktree.
    pub linked: bool,
}

pub enum Found {
    Repo(Repo),
    /// A `.git` that leads nowhere. Its folder is still a project apart from any around it.
    Broken {
        top: PathBuf,
        cause: anyhow::Error,
    },
    Nothing,
}

/// Walks up from a canonical folder.
pub fn find(start: &Path, home: &Path) -> Found {
    let Ok(origin) = start.metadata() else { return Found::Nothing };
    let home = home.metadata().ok();
    let is_ours = |entry: &Metadata| [origin.uid(), rustix::process::geteuid().as_raw()].contains(&entry.uid());
    for dir in start.ancestors() {
        let Ok(here) = (if dir == start { Ok(origin.clone()) } else { dir.metadata() }) else { break };
        let enters_home = dir != start && home.as_ref().is_some_and(|home| fs::same_file(home, &here));
        if enters_home || here.dev() != origin.dev() {
            break;
        }
        if let Ok(dot_git) = dir.join(".git").symlink_metadata() {
            if !is_ours(&dot_git) {
                break;
            }
            match checkout(dir) {
                Ok(Some(repo)) => return Found::Repo(repo),
                Ok(None) => {}
                Err(cause) => return Found::Broken { top: dir.into(), cause },
            }
        }
        // A folder inside a clone can look like a git dir, so its `commondir` is not followed.
        if is_git_dir(dir).unwrap_or(false) {
            if !is_ours(&here) {
                break;
            }
            return Found::Repo(Repo { common: dir.into(), top: dir.into(), linked: false });
        }
    }
    Found::Nothing
}

/// The repository that `top/.git` leads to; `None` for a folder that git too would pass over.
fn checkout(top: &Path) -> Result<Option<Repo>> {
    let dot_git = top.join(".git");
    let metadata = fs_err::metadata(&dot_git)?;
    let is_folder = metadata.is_dir();
    let git_dir = if is_folder {
        dot_git
    } else {
        ensure_small(&dot_git, &metadata)?;
        git_files::from_gitdir_file(&dot_git).map_err(|_| anyhow!("{} holds no `gitdir: ` line", dot_git.display()))?
    };
    let pointer = git_dir.join("commondir");
    let shared = if is_safe_for_gix(&pointer)? { git_files::from_plain_file(&pointer) } else { None };
    let shared = shared.transpose().with_context(|| pointer.display().to_string())?;
    let linked = shared.is_some();
    let common = shared.map_or_else(|| git_dir.clone(), |shared| git_dir.join(shared));
    if is_git_dir(&common)? {
        return Ok(Some(Repo { common: fs_err::canonicalize(common)?, top: top.into(), linked }));
    }
    ensure!(is_folder, "{} leads to {}, which is no git dir", top.join(".git").display(), common.display());
    Ok(None)
}

fn is_git_dir(dir: &Path) -> Result<bool> {
    if !is_safe_for_gix(&dir.join("HEAD"))? {
        return Ok(false);
    }
    // gix would look for objects and refs behind a `commondir`.
    if dir.join("commondir").exists() {
        return Ok(dir.join("objects").is_dir() && dir.join("refs").is_dir());
    }
    Ok(discover::is_git(dir).is_ok())
}

/// Whether the file exists. It is an error if gix would wait on it, or read it without end.
fn is_safe_for_gix(file: &Path) -> Result<bool> {
    let Some(metadata) = fs_err::metadata(file).optional()? else { return Ok(false) };
    ensure_small(file, &metadata).map(|()| true)
}

fn ensure_small(file: &Path, metadata: &Metadata) -> Result<()> {
    ensure!(metadata.is_file() && metadata.len() <= 1 << 16, "{} is not a small regular file", file.display());
    Ok(())
}

impl Repo {
    /// The common dir's parent if that parent's `.git` leads to it, else the common dir.
    pub fn root(&self) -> &Path {
        let holds_it = |parent: &&Path| self.common.ends_with(".git") || self.is_checked_out_at(parent);
        self.common.parent().filter(holds_it).unwrap_or(&self.common)
    }

    fn is_checked_out_at(&self, top: &Path) -> bool {
        checkout(top).is_ok_and(|repo| repo.is_some_and(|repo| repo.common == self.common))
    }

    /// The main checkout where that is not the root, as with a submodule.
    pub fn detached_checkout(&self) -> Option<PathBuf> {
        if !self.linked && self.top != self.common {
            return Some(self.top.clone());
        }
        // `core.worktree` is only a lead: it counts if that folder's `.git` leads back here.
        let config = fs::read_small(&self.common.join("config")).ok()?;
        let config = String::from_utf8_lossy(&config);
        let lead = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
        Some(resolve(&self.common.join(lead.trim_matches('"')))).filter(|top| self.is_checked_out_at(top))
    }

    /// The linked worktrees that git has on record, whether or not they still exist.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let records = fs::entries(&self.common.join("worktrees")).unwrap_or_default();
        let pointers = records.iter().map(|record| record.join("gitdir"));
        pointers
            .filter(|pointer| is_safe_for_gix(pointer).unwrap_or(false))
            .filter_map(|pointer| git_files::from_plain_file_relative_to_file(&pointer)?.ok())
            .map(|dot_git| resolve(&git_files::without_dot_git_dir(dot_git)))
            .collect()
    }
}
