//! Finding the repository of a worktree that needs `git worktree repair`, because the repository has been renamed.
//!
//! Taken as a project of its own, such a worktree would lose its rules, and its history at the repair.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::git;
use crate::os::fs;
use crate::os::path::{rebase, resolve};

/// The common dir, if exactly one repository proves to have made the worktree at `top`.
pub fn common_dir(top: &Path, dot_git: &Metadata) -> Option<PathBuf> {
    let old_record = resolve(&git::read_git_file(&top.join(".git")).ok()?);
    let mut found = BTreeSet::new();
    // The record is `<common dir>/worktrees/<name>`, and any folder from the common dir up may have been renamed.
    for old in old_record.ancestors().skip(2) {
        let beside = old.parent().into_iter().flat_map(fs::subfolders);
        for new in beside.chain(top.ancestors().map(PathBuf::from)) {
            let record = rebase(&old_record, old, &new)?;
            let names_it = |claimed: PathBuf| claimed == top || rebase(&claimed, old, &new).is_some_and(|it| it == top);
            if git::worktree_of(&record).is_some_and(|claimed| names_it(resolve(&claimed)))
                && is_original(&record, dot_git)
                && let Ok(Some(checkout)) = git::checkout_through(top, dot_git, &record)
            {
                found.insert(checkout.common);
            }
        }
    }
    if found.len() == 1 { found.pop_first() } else { None }
}

/// git makes the record before the worktree's `.git`, so the one in a copy of the repository is younger.
fn is_original(record: &Path, dot_git: &Metadata) -> bool {
    record.metadata().and_then(|record| Ok(record.created()? <= dot_git.created()?)).unwrap_or(false)
}
