//! What conversations cost, kept for when they are gone.
//!
//! An instance has a receipt for each of its conversations: the transcript without its words. It only ever grows, so
//! a copy plan takes the longer of two. When `--gc` deletes an instance, the receipts go to `receipts/<id>/` in the
//! store, beside a copy of the record, which says whose they are. They stay there only while the project has no
//! usual instance.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use itertools::Itertools;

use super::instance::{Instance, OUR_DIR};
use super::layout::{RECEIPTS, Store};
use super::trash::{Reason, TrashEntry};
use crate::claude::records;
use crate::claude::turns::{self, Subagent};
use crate::model::Id;
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};
use crate::os::path;

/// In [`OUR_DIR`]. Its mtime is when each conversation last had its receipt.
const CHECKED: &str = "receipts-checked";
/// In [`OUR_DIR`]. Its mtime is the first check.
const BEGUN: &str = "receipts-begun";
/// Claude keeps a conversation for at least a day, so it deletes none that was written since a check this recent.
const CHECK_INTERVAL: Duration = Duration::from_hours(12);

pub struct Receipt {
    pub conversation: String,
    pub file: PathBuf,
    /// The transcript's mtime, for as long as the receipt says just what the transcript does.
    pub modified: SystemTime,
}

pub fn dir_in(config_dir: &Path) -> PathBuf {
    config_dir.join(OUR_DIR).join(RECEIPTS)
}

/// False for an instance in the trash whose history has gone to another, which is billed for it.
pub fn is_billed(instance_dir: &Path) -> bool {
    !matches!(TrashEntry::at(instance_dir).map(|entry| entry.reason()), Some(Ok(Reason::Moved | Reason::Adopted)))
}

pub fn all_in(config_dir: &Path) -> io::Result<Vec<Receipt>> {
    let mut receipts = Vec::new();
    for file in fs::entries(&dir_in(config_dir))? {
        if let Some(id) = id_of(&file)
            && let Some(metadata) = fs_err::metadata(&file).optional()?
        {
            receipts.push(Receipt { conversation: id.into(), modified: metadata.modified()?, file });
        }
    }
    Ok(receipts)
}

/// The conversations that a config dir has had, though Claude may have swept them since.
pub fn ids_in(config_dir: &Path) -> io::Result<Vec<String>> {
    Ok(fs::entries(&dir_in(config_dir))?.iter().filter_map(|file| id_of(file).map(String::from)).collect())
}

fn id_of(receipt: &Path) -> Option<&str> {
    path::name(receipt).get(..36).filter(|id| records::is_conversation_id(id))
}

/// Adds to a conversation's receipt in `config_dir` what these files of it say. They may be anywhere.
pub fn write(config_dir: &Path, id: &str, transcript: Option<&Path>, subagents: &[Subagent]) -> io::Result<()> {
    // The time is taken first, so a turn that is added meanwhile makes the receipt out of date.
    let source = transcript.map(fs_err::metadata).transpose()?;
    let lines = turns::receipt_lines(transcript, subagents)?;
    let file = dir_in(config_dir).join(id).with_added_extension("usage");
    add_lines(&file, &lines, source.as_ref())
}

/// Adds a receipt of another config dir to those of `config_dir`.
pub fn absorb(config_dir: &Path, receipt: &Receipt) -> io::Result<()> {
    let (bytes, metadata) = fs::read_with_metadata(&receipt.file, u64::MAX)?;
    let lines = String::from_utf8_lossy(&bytes).lines().map(String::from).collect_vec();
    add_lines(&dir_in(config_dir).join(path::name(&receipt.file)), &lines, Some(&metadata))
}

fn add_lines(file: &Path, lines: &[String], source: Option<&Metadata>) -> io::Result<()> {
    let earlier = fs::read_with_metadata(file, u64::MAX).optional()?;
    let text = String::from_utf8_lossy(earlier.as_ref().map_or(&[], |(bytes, _)| bytes));
    let new: HashSet<_> = lines.iter().map(String::as_str).collect();
    let all = text.lines().chain(lines.iter().map(String::as_str)).unique().collect_vec();
    if all.is_empty() {
        return Ok(());
    }
    fs::create_private_dir(file.parent().unwrap_or(file))?;
    let mut draft = Draft::new(file, 0o600)?;
    all.iter().try_for_each(|line| writeln!(draft, "{line}"))?;
    if let Some(source) = source
        && all.len() == new.len()
    {
        draft.keep_mtime(source)?;
    }
    if earlier.is_some() {
        return draft.replace().map(drop);
    }
    match draft.create() {
        // Another launch has just made the same receipt.
        Err(e) if e.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

pub fn is_check_due(config_dir: &Path, now: SystemTime) -> bool {
    let checked = config_dir.join(OUR_DIR).join(CHECKED).metadata().and_then(|it| it.modified());
    !checked.is_ok_and(|time| fs::time_between(time, now) < CHECK_INTERVAL)
}

pub fn note_check(config_dir: &Path, now: SystemTime) -> io::Result<()> {
    let open = |name| fs::open_to_write(&config_dir.join(OUR_DIR).join(name), &mut fs_err::OpenOptions::new());
    open(BEGUN)?;
    open(CHECKED)?.set_modified(now)
}

/// What Claude deleted from `config_dir` before this time has no receipt.
pub fn kept_since(config_dir: &Path) -> Option<SystemTime> {
    config_dir.join(OUR_DIR).join(BEGUN).metadata().and_then(|it| it.modified()).ok()
}

/// For a copy into `config_dir`, which may bring conversations that are old enough for Claude to delete.
pub fn make_check_due(config_dir: &Path) -> io::Result<()> {
    let mark = fs::open(&config_dir.join(OUR_DIR).join(CHECKED)).optional()?;
    mark.map_or(Ok(()), |(mark, _)| mark.set_modified(UNIX_EPOCH))
}

impl Store {
    /// What is left of the instances that `--gc` has deleted: for each project a record, and receipts.
    pub fn receipt_holders(&self) -> Vec<io::Result<Instance>> {
        let dirs = match fs::entries(&self.dir.join(RECEIPTS)) {
            Ok(dirs) => dirs.into_iter().filter(|dir| Id::at(dir).is_some()),
            Err(e) => return vec![Err(e)],
        };
        let load = |dir: PathBuf| {
            if !fs::exists(&dir_in(&dir))? {
                return Ok(None);
            }
            Instance::load(&dir).map(Some).map_err(|e| io::Error::other(format!("{e:#}")))
        };
        dirs.filter_map(|dir| load(dir).transpose()).collect()
    }

    /// Where the receipts of `instance` go when it is deleted. Its record is not saved yet.
    pub fn receipt_holder_for(&self, instance: &Instance) -> Instance {
        let folder = instance.record.seen.identity.as_ref().map_or(0, |identity| identity.id.inode);
        let id = Id::from_digest_of(&[instance.root.as_os_str().as_encoded_bytes(), &folder.to_be_bytes()].concat());
        let mut holder = Instance { id, dir: self.dir.join(RECEIPTS).join(id.to_string()), ..instance.clone() };
        holder.record.key.name = None;
        holder.record.key.temp = false;
        holder.record.pending.clear();
        holder
    }
}
