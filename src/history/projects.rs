//! The `projects` entries of `.claude.json`: trust, local MCP servers and approvals.

use std::io;
use std::path::{Path, PathBuf};

use super::{Report, Transfer};
use crate::claude::FileLock;
use crate::claude::json::Json;
use crate::claude::state::{self, StateFile};

impl Transfer<'_> {
    /// Adds what the destination lacks, and returns the paths of all the source's entries.
    pub(super) fn copy_project_entries(&self, report: &mut Report) -> io::Result<Vec<PathBuf>> {
        let source = StateFile::read(&self.from.state_file)?;
        let entries = source.parse()?.projects();
        let keys = entries.keys().map(PathBuf::from).collect();
        let wanted: Vec<_> =
            entries.into_iter().filter_map(|(path, entry)| self.select(Path::new(&path), entry)).collect();
        if wanted.is_empty() {
            return Ok(keys);
        }
        let lock = || FileLock::take(&self.to.state_file, &self.cx.patience);
        let _lock = (!self.dry_run).then(lock).transpose()?;
        let destination = StateFile::read(&self.to.state_file)?;
        let mut state = destination.parse()?;
        let added = wanted.into_iter().map(|(path, entry)| state.add_project(&path.to_string_lossy(), entry));
        let added = added.filter(|&added| added).count();
        if added > 0 && !self.dry_run {
            state.save(&destination.path)?;
        }
        report.entries += added;
        Ok(keys)
    }

    fn select<'j>(&self, path: &Path, mut entry: Json<'j>) -> Option<(PathBuf, Json<'j>)> {
        let entry = match self.owner() {
            Some(owner) if owner.is_kin(path) => entry,
            Some(owner) if owner.project.inherits_trust() && owner.project.root.starts_with(path) => {
                state::trust_only(entry)?
            }
            Some(_) => return None,
            // An ancestor's flag was only lent to the instance. The user may have withdrawn it since.
            None if self.from.is_above_root(path) && entry.open().is_some_and(|entry| entry.len() == 1) => return None,
            None => entry,
        };
        Some((self.relocation.apply(path), entry))
    }
}
