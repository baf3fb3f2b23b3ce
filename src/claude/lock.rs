//! Claude's own lock on a file: a folder beside it, which goes stale after ten seconds.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::os::lock::{LockBudget, MkdirLock};

const STALE_AFTER: Duration = Duration::from_secs(10);

pub fn take(file: &Path, budget: &LockBudget) -> io::Result<MkdirLock> {
    MkdirLock::take(file.with_added_extension("lock"), STALE_AFTER, budget)
}

pub fn clear_stale(file: &Path) {
    MkdirLock::clear_stale(&file.with_added_extension("lock"), STALE_AFTER);
}
