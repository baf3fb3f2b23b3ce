//! Waiting for an instance's lock.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use crate::os::lock::{Access, Lock, LockBudget};
use crate::progress::Progress;

/// Longer than anything but a large copy takes.
pub const A_WHILE: Duration = Duration::from_secs(10);

/// Waits for as long as it takes, since another launch may be copying a long history. `None` if the
/// folder is gone.
pub fn wait_for(dir: &Path, access: Access, progress: &dyn Progress) -> io::Result<Option<Lock>> {
    match Lock::take(dir, access, &LockBudget::of(A_WHILE)) {
        Err(e) if e.kind() == ErrorKind::WouldBlock => {
            progress.waiting_for(dir);
            Lock::take(dir, access, &LockBudget::of(Duration::MAX))
        }
        other => other,
    }
}
