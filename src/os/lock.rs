//! Locks, and how long to wait for them.

use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use fs_err::os::unix::fs::OpenOptionsExt;

use super::fs::{Optional, error, same_file, time_between};
use super::owner;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Exclusive,
}

/// How much longer a run will wait for locks, all of them together.
pub struct LockBudget {
    micros: AtomicI64,
}

impl LockBudget {
    /// Leaves a launch time to finish within two seconds.
    pub const BRIEF: Duration = Duration::from_millis(1800);
    const PAUSE_MILLIS: u64 = 5;
    pub const ATTEMPTS_IN_TWO_SECONDS: u64 = 2000 / Self::PAUSE_MILLIS;

    pub fn of(time: Duration) -> Self {
        Self { micros: i64::try_from(time.as_micros()).unwrap_or(i64::MAX).into() }
    }

    pub fn none() -> Self {
        Self::of(Duration::ZERO)
    }

    /// Repeats `attempt` until it takes the lock at `path`, or fails with `WouldBlock`.
    pub fn wait(&self, path: &Path, mut attempt: impl FnMut() -> io::Result<bool>) -> io::Result<()> {
        while !attempt()? {
            if self.micros.load(Relaxed) <= 0 {
                return Err(error(path, ErrorKind::WouldBlock, "locked by another process"));
            }
            let pause = Instant::now();
            std::thread::sleep(Duration::from_millis(Self::PAUSE_MILLIS));
            self.micros.fetch_sub(pause.elapsed().as_micros() as i64, Relaxed);
        }
        Ok(())
    }
}

/// Whether the error is that of a lock which another process holds.
pub fn is_busy(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == ErrorKind::WouldBlock)
}

/// A lock that is a folder of its own, as Claude takes one beside a file. It goes stale with age, since
/// nothing removes it when its holder is killed.
pub struct MkdirLock(PathBuf);

impl MkdirLock {
    pub fn take(lock: PathBuf, stale_after: Duration, budget: &LockBudget) -> io::Result<Self> {
        budget.wait(&lock, || {
            Self::clear_stale(&lock, stale_after);
            match fs_err::create_dir(&lock) {
                Err(e) if e.kind() == ErrorKind::AlreadyExists => Ok(false),
                other => other.map(|()| true),
            }
        })?;
        owner::pass_on(&lock);
        Ok(Self(lock))
    }

    /// A lock dated in the future is stale too, or it would hold until that day.
    pub fn clear_stale(lock: &Path, stale_after: Duration) {
        let taken = lock.symlink_metadata().and_then(|metadata| metadata.modified());
        if taken.is_ok_and(|taken| time_between(taken, SystemTime::now()) > stale_after) {
            drop(Self(lock.into()));
        }
    }
}

impl Drop for MkdirLock {
    fn drop(&mut self) {
        // A lock that cannot be removed goes stale.
        _ = std::fs::remove_dir(&self.0);
    }
}

/// An `flock` on a folder. It needs no lock file, so it works on a full or read-only disk; it follows
/// the folder through a rename, and ends with the process or at its `exec`.
pub struct Lock {
    _folder: std::fs::File,
}

impl Lock {
    /// Locks the folder that is at `dir` when the wait ends, or returns `None` if there is none.
    pub fn take(dir: &Path, access: Access, budget: &LockBudget) -> io::Result<Option<Self>> {
        loop {
            let opened = fs_err::OpenOptions::new().read(true).custom_flags(nix::libc::O_DIRECTORY).open(dir);
            let Some(folder) = opened.optional()?.map(fs_err::File::into_file) else { return Ok(None) };
            budget.wait(dir, || {
                let attempt = match access {
                    Access::Shared => folder.try_lock_shared(),
                    Access::Exclusive => folder.try_lock(),
                };
                match attempt {
                    Ok(()) => Ok(true),
                    Err(TryLockError::WouldBlock) => Ok(false),
                    Err(TryLockError::Error(e)) => Err(error(dir, e.kind(), e)),
                }
            })?;
            let locked = folder.metadata()?;
            if fs_err::metadata(dir).optional()?.is_some_and(|there| same_file(&there, &locked)) {
                return Ok(Some(Self { _folder: folder }));
            }
        }
    }
}
