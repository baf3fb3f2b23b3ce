//! Locks on folders. They need no lock file, so they work on a full or read-only disk; they follow
//! the folder through a rename, and end with the process or at its `exec`.

use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fs_err::os::unix::fs::OpenOptionsExt;

use super::fs::{Optional, error, same_file};

#[derive(Clone, Copy)]
pub enum Access {
    Shared,
    Exclusive,
}

/// How much longer a run will wait for locks, all of them together.
pub struct Patience {
    micros: AtomicI64,
}

impl Patience {
    /// Leaves a launch time to finish within two seconds.
    pub const BRIEF: Duration = Duration::from_millis(1800);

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
            std::thread::sleep(Duration::from_millis(5));
            self.micros.fetch_sub(pause.elapsed().as_micros() as i64, Relaxed);
        }
        Ok(())
    }
}

pub struct Lock {
    _folder: std::fs::File,
}

impl Lock {
    /// Locks the folder that is at `dir` when the wait ends, or returns `None` if there is none.
    pub fn take(dir: &Path, access: Access, patience: &Patience) -> io::Result<Option<Self>> {
        loop {
            let opened = fs_err::OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY).open(dir);
            let Some(folder) = opened.optional()?.map(fs_err::File::into_file) else { return Ok(None) };
            patience.wait(dir, || {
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
