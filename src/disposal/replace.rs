//! Replacing a user's file with one that holds less, or something else.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Grounds;
use crate::claude::lock;
use crate::claude::state::StateFile;
use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::Store;
use crate::transfer::{archive, prompts};

/// Rewrites a prompt history under Claude's lock, without the lines that `is_erased` picks.
pub fn erase_prompts(
    store: &Store,
    file: &Path,
    grounds: Grounds,
    is_erased: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let _lock = lock::take(file, &store.budget)?;
    grounds.check(store, file)?;
    let mut draft = Draft::revise(file)?;
    let mut is_changed = false;
    prompts::each_line(file, |line| {
        if is_erased(line) {
            is_changed = true;
            return Ok(());
        }
        prompts::write_line(&mut draft, line)
    })?;
    if is_changed { draft.replace().map(drop) } else { Ok(()) }
}

/// Rewrites a state file under Claude's lock, without what it has on these paths.
pub fn erase_project_entries(store: &Store, file: &Path, grounds: Grounds, paths: &[String]) -> io::Result<()> {
    let _lock = lock::take(file, &store.budget)?;
    grounds.check(store, file)?;
    let current = StateFile::read(file)?;
    let mut state = current.parse()?;
    let erased = state.remove_projects(|path| paths.iter().any(|erased| erased == path));
    if erased.is_empty() { Ok(()) } else { state.save(file).map(drop) }
}

/// The place for a new backup, where there is nothing to lose but an earlier one.
pub struct BackupFile {
    pub path: PathBuf,
    pub replaces_a_backup: bool,
}

impl BackupFile {
    pub fn at(file: &Path) -> io::Result<Self> {
        let path = path::resolve(file);
        let replaces_a_backup = fs::open(&path).optional()?.is_some_and(|(_, existing)| existing.len() > 0);
        if replaces_a_backup && !archive::is_backup(&path)? {
            return Err(fs::error(&path, ErrorKind::AlreadyExists, "exists, and is not an earlier backup"));
        }
        Ok(Self { path, replaces_a_backup })
    }

    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn draft(&self) -> io::Result<Draft> {
        draft::clear_abandoned(self.dir());
        Draft::new(&self.path, 0o600)
    }
}
