//! How the state files looked when they last agreed, so that most launches can skip the merge. Only a
//! cache: one that is missing or torn matches nothing, which costs one merge.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::claude::state::{State, StateFile};
use crate::os::fs;
use crate::store::OUR_DIR;

/// One state file at one moment.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FileVersion {
    /// Changes with any write.
    pub stamp: u64,
    /// Changes with the user-wide content.
    pub fingerprint: u64,
}

impl FileVersion {
    pub fn new(metadata: Option<&Metadata>, state: &State) -> Self {
        Self { stamp: metadata.map_or(0, fs::stamp), fingerprint: state.fingerprint() }
    }

    /// The file's version now. It is read only if it has been written since this one.
    pub fn refreshed(self, path: &Path) -> io::Result<Self> {
        if fs::stamp_at(path)? == self.stamp {
            return Ok(self);
        }
        let file = StateFile::read(path)?;
        Ok(Self::new(file.metadata.as_ref(), &file.parse()?))
    }

    /// The file's version now, if it can be read and its user-wide content is still this one's.
    pub fn if_unchanged(self, path: &Path) -> Option<Self> {
        self.refreshed(path).ok().filter(|now| now.fingerprint == self.fingerprint)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct MergeCache {
    pub base: FileVersion,
    pub instance: FileVersion,
    /// A named account's file; all zeros without one.
    pub account: FileVersion,
}

impl MergeCache {
    pub fn read(instance_dir: &Path) -> Option<Self> {
        let bytes = fs::read_small(&file(instance_dir)).ok()?;
        let (&[a, b, c, d, e, f], []) = bytes.as_chunks() else { return None };
        let version = |stamp, fingerprint| FileVersion {
            stamp: u64::from_le_bytes(stamp),
            fingerprint: u64::from_le_bytes(fingerprint),
        };
        Some(Self { base: version(a, b), instance: version(c, d), account: version(e, f) })
    }

    /// Overwrites in place, which is much cheaper than a rename.
    pub fn write(self, instance_dir: &Path) -> io::Result<()> {
        let numbers = [self.base, self.instance, self.account]
            .map(|version| [version.stamp, version.fingerprint].map(u64::to_le_bytes));
        fs::open_to_write(&file(instance_dir), &mut fs_err::OpenOptions::new())?
            .write_all(numbers.as_flattened().as_flattened())
    }

    #[expect(clippy::disallowed_methods, reason = "it is only a cache")]
    pub fn forget(instance_dir: &Path) -> io::Result<()> {
        fs::remove(&file(instance_dir))
    }
}

fn file(instance_dir: &Path) -> PathBuf {
    instance_dir.join(OUR_DIR).join("marks")
}
