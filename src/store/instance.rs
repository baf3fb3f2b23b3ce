//! One project's `CLAUDE_CONFIG_DIR`.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::Deserialize;

use super::former_rules::FormerRules;
use super::record::{FORMAT, Record};
use crate::claude::{Base, entries};
use crate::model::Id;
use crate::os::{draft, fs, path};

/// The root's bytes and a newline. Its mtime is the last launch.
const ROOT_FILE: &str = "project-root";
pub const OUR_DIR: &str = ".claudebox";
/// In [`OUR_DIR`] of an instance that has been merged with a named account.
pub const ACCOUNT_ANCESTOR: &str = "account-ancestor.json";
const RECORD: &str = "instance.json";
/// A record lists each conversation of a checkout that is being moved.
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

#[derive(Clone)]
pub struct Instance {
    pub id: Id,
    /// Where it is now, which may be the trash or the staging folder.
    pub dir: PathBuf,
    pub root: PathBuf,
    pub record: Record,
    /// The record file's stamp when it was read; 0 if it was not.
    pub stamp: u64,
}

impl Instance {
    /// What its project is to keep wherever its history goes.
    pub fn rules_to_pass_on(&self) -> Option<FormerRules> {
        let rules = &self.record.rules;
        let base = Some(self.base().clone()).filter(|base| rules.base_from_rule && matches!(base, Base::Custom(_)));
        let current = FormerRules { base, ..rules.as_former(self.record.seen.natural_root(&self.root)) };
        FormerRules::union(self.record.former_rules.clone().into_iter().chain([current]))
    }

    /// Puts on record the rules under which some history was made. The caller holds the lock exclusively.
    pub fn inherit_rules(&mut self, former: Option<FormerRules>) -> io::Result<()> {
        let before = self.record.former_rules.clone();
        self.record.add_former_rules(former);
        if self.record.former_rules == before { Ok(()) } else { self.save_record() }
    }

    pub fn load(dir: &Path) -> Result<Self> {
        let (record, stamp) = Self::load_record(dir)?;
        let root = recorded_root(dir)?;
        let id = record.key.id(&root);
        ensure!(Id::at(dir) == Some(id), "{} does not match the id", dir.join(ROOT_FILE).display());
        Ok(Self { id, dir: dir.into(), root, record, stamp })
    }

    pub fn load_record(dir: &Path) -> Result<(Record, u64)> {
        #[derive(Deserialize)]
        struct RecordFormat {
            format: u32,
        }
        let file = dir.join(OUR_DIR).join(RECORD);
        let (bytes, metadata) = fs::read_with_metadata(&file, RECORD_LIMIT)?;
        let record = Record::parse(&bytes);
        if !record.as_ref().is_ok_and(|record| record.format == FORMAT)
            && let Ok(RecordFormat { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            bail!(NewerFormat(file, format));
        }
        Ok((record.with_context(|| file.display().to_string())?, fs::stamp(&metadata)))
    }

    /// Whether the record on disk is still the one that was read.
    pub fn is_current(&self) -> bool {
        fs::stamp_at(&self.our_file(RECORD)).is_ok_and(|stamp| stamp == self.stamp)
    }

    pub fn save_root(&self) -> io::Result<()> {
        fs::create_private_dir(&self.dir.join(OUR_DIR))?;
        draft::write(&self.dir.join(ROOT_FILE), &[self.root.as_os_str().as_encoded_bytes(), b"\n"].concat())
    }

    /// The caller holds the instance's lock exclusively.
    pub fn save_record(&self) -> io::Result<()> {
        draft::write_json(&self.our_file(RECORD), &self.record)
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
        self.our_file("generated")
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
