//! The folders of `projects/` that may hold something of one project.

use std::io;
use std::path::{Path, PathBuf};

use super::transcript::folders;
use crate::claude::entries::PROJECTS;
use crate::resolve::Owner;

/// Where a survey has found them already, this lists nothing, so that asking for every project stays linear.
pub fn folders_of(config_dir: &Path, owner: &Owner) -> io::Result<Vec<PathBuf>> {
    match owner.surveyed_folders() {
        // A name that is not text is recorded as empty.
        Some(names) if !names.contains("") => Ok(names.iter().map(|it| config_dir.join(PROJECTS).join(it)).collect()),
        _ => folders(config_dir, |name| owner.may_have_folder(name)),
    }
}
