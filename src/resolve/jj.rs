//! Reading the files of jj (Jujutsu).

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::git::read_pointer;

/// The main workspace, for the workspace at `top`. `None` if `top/.jj` holds no repository.
pub fn main_workspace(top: &Path) -> Result<Option<PathBuf>> {
    let repo = repo_dir(top);
    if repo.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Some(top.into()));
    }
    // The path is relative to `.jj`, or absolute before jj 0.39.
    let Some(pointer) = read_pointer(&repo)? else { return Ok(None) };
    let main_repo = fs_err::canonicalize(top.join(".jj").join(pointer))?;
    let is_repo = main_repo.is_dir() && main_repo.ends_with(".jj/repo");
    ensure!(is_repo, "{} leads to {}, which is no jj repository", repo.display(), main_repo.display());
    Ok(main_repo.ancestors().nth(2).map(Into::into))
}

pub fn repo_dir(workspace: &Path) -> PathBuf {
    workspace.join(".jj/repo")
}

/// Where jj keeps its commits when there is no `.git` beside `.jj`.
pub fn git_store(repo_dir: &Path) -> PathBuf {
    let store = repo_dir.join("store");
    store.join(read_pointer(&store.join("git_target")).ok().flatten().unwrap_or("git".into()))
}
