//! Keeping an API key out of the files that no merge reaches, so that a logout removes it everywhere.

use std::io;
use std::path::{Path, PathBuf};

use super::cache::MergeCache;
use super::partner::Partner;
use crate::claude::entries::{BACKUPS, STATE};
use crate::claude::state::{API_KEY, StateFile, Unit};
use crate::os::{fs, path};
use crate::store::Instance;

/// A state file that cannot be read counts as having one.
pub fn has_api_key(instance: &Instance) -> bool {
    StateFile::read(&instance.state_file()).map_or(true, |file| file.mentions(API_KEY))
}

/// Takes the key out of an instance that is in the trash, or on its way there. If the instance comes
/// back, its next merge fetches the account again.
pub fn remove_api_key(dir: &Path) -> io::Result<()> {
    let file = StateFile::read(&dir.join(STATE));
    if let Ok(file) = &file
        && let Ok(mut state) = file.parse()
        && state.has_api_key()
    {
        // The ancestor forgets the login first, or a kill in between would read as a logout.
        if let Ok(instance) = Instance::load(dir) {
            Partner::account(&instance).forget(|unit| *unit == Unit::Account)?;
        }
        MergeCache::forget(dir)?;
        state.retain(|unit| *unit != Unit::Account);
        state.save(&dir.join(STATE))?;
    }
    remove_copies_with_key(dir)
}

/// Removes those of Claude's backups and temporary files that hold a key. No Claude may be running there.
#[expect(clippy::disallowed_methods, reason = "they are Claude's copies of the state file, and behind no link")]
pub fn remove_copies_with_key(dir: &Path) -> io::Result<()> {
    let mut copies = Vec::new();
    for folder in [dir.into(), dir.join(BACKUPS)].iter().take_while(|folder: &&PathBuf| !folder.is_symlink()) {
        copies.extend(fs::entries(folder)?);
    }
    let is_copy = |file: &&PathBuf| path::name(file).strip_prefix(STATE).is_some_and(|rest| !rest.is_empty());
    let has_key = |file: &&PathBuf| StateFile::read(file).is_ok_and(|copy| copy.mentions(API_KEY));
    copies.iter().filter(is_copy).filter(has_key).try_for_each(|copy| fs::remove(copy))
}
