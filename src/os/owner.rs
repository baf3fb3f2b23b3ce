//! Running as root in another user's home, as under `sudo -E`, without leaving them files that they
//! cannot open.

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_GUEST: AtomicBool = AtomicBool::new(false);

/// Call this once, before anything is created.
pub fn note_home(home: &Path) {
    IS_GUEST.store(nix::unistd::geteuid().is_root() && home.metadata().is_ok_and(|home| home.uid() != 0), Relaxed);
}

/// Gives what was just created to the owner of the folder that it is in.
pub fn pass_on(created: &Path) {
    if IS_GUEST.load(Relaxed)
        && let Some(Ok(folder)) = created.parent().map(Path::metadata)
    {
        // Where this fails, the file system keeps no owners.
        _ = lchown(created, Some(folder.uid()), Some(folder.gid()));
    }
}
