//! How both files looked when they last agreed, so that most launches can skip the merge. This is
//! only a cache: marks that are missing or torn match nothing, which costs one merge.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;

use crate::claude::state::{State, StateFile};
use crate::os::fs::{self, Optional};
use crate::store::instance::OUR_DIR;

#[derive(Clone, Copy, PartialEq)]
pub struct Mark {
    /// Changes with any write.
    pub stamp: u64,
    /// Changes with the user-wide content.
    pub fingerprint: u64,
}

impl Mark {
    pub fn new(metadata: Option<&Metadata>, state: &State) -> Self {
        Self { stamp: metadata.map_or(0, fs::stamp), fingerprint: state.fingerprint() }
    }

    /// The file's mark now. It is read only if it has been written since this one.
    pub fn renewed(self, path: &Path) -> io::Result<Self> {
        if stamp(path)? == self.stamp {
            return Ok(self);
        }
        let file = StateFile::read(path)?;
        Ok(Self::new(file.metadata.as_ref(), &file.parse()?))
    }
}

pub fn stamp(path: &Path) -> io::Result<u64> {
    Ok(fs_err::metadata(path).optional()?.as_ref().map_or(0, fs::stamp))
}

#[derive(Clone, Copy, PartialEq)]
pub struct Marks {
    pub base: Mark,
    pub instance: Mark,
}

impl Marks {
    pub fn read(instance_dir: &Path) -> Option<Self> {
        let bytes = fs::read_small(&file(instance_dir)).ok()?;
        let (&[a, b, c, d], []) = bytes.as_chunks() else { return None };
        let mark = |stamp, fingerprint| Mark {
            stamp: u64::from_le_bytes(stamp),
            fingerprint: u64::from_le_bytes(fingerprint),
        };
        Some(Self { base: mark(a, b), instance: mark(c, d) })
    }

    /// Overwrites in place, which is much cheaper than a rename.
    pub fn write(self, instance_dir: &Path) -> io::Result<()> {
        let numbers = [self.base.stamp, self.base.fingerprint, self.instance.stamp, self.instance.fingerprint];
        let mut options = fs_err::OpenOptions::new();
        options.write(true).create(true).mode(0o600).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW);
        options.open(file(instance_dir))?.write_all(numbers.map(u64::to_le_bytes).as_flattened())
    }

    pub fn forget(instance_dir: &Path) -> io::Result<()> {
        fs::remove(&file(instance_dir))
    }
}

fn file(instance_dir: &Path) -> PathBuf {
    instance_dir.join(OUR_DIR).join("marks")
}
