//! Claude's own lock on a file: a folder beside it, which goes stale after ten seconds.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::os::lock::Patience;

pub struct FileLock(PathBuf);

impl FileLock {
    pub fn take(file: &Path, patience: &Patience) -> io::Result<Self> {
        let lock = file.with_added_extension("lock");
        patience.wait(&lock, || {
            Self::clear_stale(file);
            match fs_err::create_dir(&lock) {
                Err(e) if e.kind() == ErrorKind::AlreadyExists => Ok(false),
                other => other.map(|()| true),
            }
        })?;
        Ok(Self(lock))
    }

    pub fn clear_stale(file: &Path) {
        let lock = file.with_added_extension("lock");
        let taken = lock.symlink_metadata().and_then(|metadata| metadata.modified());
        if taken.is_ok_and(|taken| taken.elapsed().is_ok_and(|age| age > Duration::from_secs(10))) {
            drop(Self(lock));
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A lock that cannot be removed goes stale.
        _ = std::fs::remove_dir(&self.0);
    }
}
