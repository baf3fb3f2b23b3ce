//! One project's `CLAUDE_CONFIG_DIR`.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

use super::record::{FORMAT, Record};
use crate::claude::{Base, entries};
use crate::model::Id;
use crate::os::path::exact;
use crate::os::{draft, fs, path};

/// The root's bytes and a newline, for people and scripts. Its mtime is the last launch.
const ROOT_FILE: &str = "project-root";
pub const OUR_DIR: &str = ".claudebox";
/// In [`OUR_DIR`] of an instance that has been merged with a named account.
pub const ACCOUNT_ANCESTOR: &str = "account-ancestor.json";
const GENERATED: &str = "generated";
const RECORD: &str = "instance.json";
/// While a project is being moved, its record lists each conversation.
const RECORD_LIMIT: u64 = 64 << 20;

pub fn is_our_entry(name: &str) -> bool {
    name == ROOT_FILE || name == OUR_DIR
}

/// The error for an instance that a later release wrote, which is left alone.
#[derive(Debug)]
pub struct NewerFormat(PathBuf, u32);

impl Display for NewerFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} has format {}, which needs a newer claudebox", self.0.display(), self.1)
    }
}

#[derive(Serialize, Deserialize)]
struct RecordFile<R> {
    #[serde(with = "exact")]
    root: PathBuf,
    #[serde(flatten)]
    record: R,
}

#[derive(Clone)]
pub struct Instance {
    /// The name of its folder, which no rename changes.
    pub id: Id,
    /// Where it is now, which may be the trash or the staging folder.
    pub dir: PathBuf,
    pub root: PathBuf,
    pub record: Record,
    /// The record file's stamp when it was read; 0 if it was not.
    pub stamp: u64,
}

impl Instance {
    pub fn load(dir: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct RecordFormat {
            format: u32,
        }

        let file = dir.join(OUR_DIR).join(RECORD);
        let id = Id::at(dir).with_context(|| format!("{} is not an instance's own folder", dir.display()))?;
        let (bytes, metadata) = fs::read_with_metadata(&file, RECORD_LIMIT)?;
        let (root, record) = match serde_json::from_slice::<RecordFile<Record>>(&bytes) {
            Ok(RecordFile { root, record }) if record.format == FORMAT => (root, record),
            parsed => match serde_json::from_slice(&bytes) {
                Ok(RecordFormat { format }) if format > FORMAT => bail!(NewerFormat(file, format)),
                Ok(RecordFormat { format }) if format < FORMAT => {
                    Self::read_older_record(dir, &bytes).with_context(|| file.display().to_string())?
                }
                _ => parsed.map(|it| (it.root, it.record)).with_context(|| file.display().to_string())?,
            },
        };
        Ok(Self { id, dir: dir.into(), root, record, stamp: fs::stamp(&metadata) })
    }

    /// Whether both have the same on record.
    pub fn is_like(&self, other: &Self) -> bool {
        self.root == other.root && self.record == other.record
    }

    /// Whether the record on disk is still the one that was read.
    pub fn is_current(&self) -> bool {
        fs::stamp_at(&self.our_file(RECORD)).is_ok_and(|stamp| stamp == self.stamp)
    }

    /// The caller holds the instance's lock exclusively.
    pub fn save_record(&self) -> io::Result<()> {
        fs::create_private_dir(&self.dir.join(OUR_DIR))?;
        draft::write_json(&self.record_file(), &RecordFile { root: self.root.clone(), record: &self.record })?;
        if self.has_root_file() {
            return Ok(());
        }
        let launched = self.last_launched();
        draft::write(&root_file(&self.dir), &[self.root.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        launched.map_or(Ok(()), |time| self.set_last_launched(time))
    }

    /// Whether `project-root` says what the record does.
    pub fn has_root_file(&self) -> bool {
        recorded_root(&self.dir).is_ok_and(|root| root == self.root)
    }

    pub fn mark_launched(&self) -> io::Result<()> {
        let file = self.dir.join(ROOT_FILE);
        let now = TimeSpec::UTIME_NOW;
        utimensat(AT_FDCWD, &file, &now, &now, UtimensatFlags::FollowSymlink)
            .map_err(|e| fs::error(&file, io::Error::from(e).kind(), e.desc()))
    }

    pub fn set_last_launched(&self, time: SystemTime) -> io::Result<()> {
        fs::open(&self.dir.join(ROOT_FILE))?.0.set_modified(time)
    }

    pub fn last_launched(&self) -> Option<SystemTime> {
        self.dir.join(ROOT_FILE).metadata().ok()?.modified().ok()
    }

    pub fn is_in_trash(&self) -> bool {
        self.dir.parent().is_some_and(|parent| parent.ends_with("trash"))
    }

    pub fn base(&self) -> &Base {
        &self.record.key.base
    }

    pub fn our_file(&self, name: &str) -> PathBuf {
        self.dir.join(OUR_DIR).join(name)
    }

    /// Holds what launches generate for Claude, each named after its content.
    pub fn generated_dir(&self) -> PathBuf {
        self.our_file(GENERATED)
    }

    /// Whether a launch generated this file, in any instance.
    pub fn is_generated(file: &Path) -> bool {
        file.parent().is_some_and(|folder| folder.ends_with(Path::new(OUR_DIR).join(GENERATED)))
    }

    pub fn record_file(&self) -> PathBuf {
        self.our_file(RECORD)
    }

    pub fn state_file(&self) -> PathBuf {
        self.dir.join(entries::STATE)
    }
}

pub fn root_file(dir: &Path) -> PathBuf {
    dir.join(ROOT_FILE)
}

pub fn recorded_root(dir: &Path) -> io::Result<PathBuf> {
    let mut bytes = fs::read_small(&dir.join(ROOT_FILE))?;
    bytes.pop_if(|last| *last == b'\n');
    Ok(path::from_bytes(bytes))
}
