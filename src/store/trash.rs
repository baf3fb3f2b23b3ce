//! Instances on their way out, as `trash/<id>-<seconds since 1970>`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::instance::OUR_DIR;
use super::layout::Store;
use crate::model::Id;
use crate::os::{draft, fs, path};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    /// `--gc` did not find its root.
    Lost,
    /// Its root was not found, and another project has a copy of all its history and pays for it.
    Adopted,
    /// `--gc --idle` found it unused.
    Idle,
    /// The user asked, with `--remove`.
    Removed,
    /// Its history has been copied to another instance.
    Moved,
}

impl Reason {
    /// Whether a launch in its project brings the instance back.
    pub fn may_return(self) -> bool {
        matches!(self, Self::Lost | Self::Adopted | Self::Idle)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Lost | Self::Adopted => "its folder was deleted",
            Self::Idle => "idle",
            Self::Removed => "removed",
            Self::Moved => "moved",
        }
    }

    pub fn record(self, dir: &Path) -> io::Result<()> {
        fs::create_private_dir(&dir.join(OUR_DIR))?;
        draft::write_json(&reason_file(dir), &self)
    }
}

pub struct TrashEntry {
    pub dir: PathBuf,
    pub id: Id,
    seconds: u64,
}

impl TrashEntry {
    pub fn at(dir: &Path) -> Option<Self> {
        let (id, seconds) = path::name(dir).split_once('-')?;
        Some(Self { id: Id::parse(id)?, seconds: seconds.parse::<u32>().ok()?.into(), dir: dir.into() })
    }

    pub fn reason(&self) -> Result<Reason> {
        let file = reason_file(&self.dir);
        fs::read_json(&file)?.with_context(|| format!("{} is missing", file.display()))
    }

    /// Whether it only repeats the instance that took over from it.
    pub fn has_moved(&self) -> bool {
        self.reason().is_ok_and(|reason| reason == Reason::Moved)
    }

    pub fn is_adopted(dir: &Path) -> bool {
        Self::at(dir).is_some_and(|entry| entry.reason().is_ok_and(|reason| reason == Reason::Adopted))
    }

    /// In doubt, it may.
    pub fn may_return(&self) -> bool {
        self.reason().map_or(true, Reason::may_return)
    }

    fn trashed_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.seconds)
    }

    pub fn days_left(&self, life: Duration, now: SystemTime) -> usize {
        let age = now.duration_since(self.trashed_at()).unwrap_or_default();
        life.saturating_sub(age).as_secs().div_ceil(24 * 3600) as usize
    }
}

impl Store {
    pub fn trash_dir(&self) -> PathBuf {
        self.dir.join("trash")
    }

    /// Everything in `instances/`, then the trash with the latest first.
    pub fn live_and_trashed_dirs(&self) -> io::Result<Vec<PathBuf>> {
        Ok(self.instance_dirs()?.into_iter().chain(self.trash()?.into_iter().map(|entry| entry.dir)).collect())
    }

    /// The folders whose history is still wanted: each instance, then the trash entries that may come back.
    pub fn current_dirs(&self) -> io::Result<Vec<PathBuf>> {
        let returning = self.trash()?.into_iter().filter(TrashEntry::may_return).map(|entry| entry.dir);
        Ok(self.live_dirs()?.into_iter().chain(returning).collect())
    }

    pub fn live_dirs(&self) -> io::Result<Vec<PathBuf>> {
        Ok(self.instance_dirs()?.into_iter().filter(|dir| Id::parse(path::name(dir)).is_some()).collect())
    }

    /// Latest first.
    pub fn trash(&self) -> io::Result<Vec<TrashEntry>> {
        let mut entries: Vec<_> = fs::entries(&self.trash_dir())?
            .iter()
            .filter(|dir| self.sees(dir))
            .filter_map(|dir| TrashEntry::at(dir))
            .collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.seconds));
        Ok(entries)
    }

    /// A free place in the trash for the instance at `dir`.
    pub fn place_in_trash(&self, dir: &Path) -> PathBuf {
        let place = |seconds: u128| self.trash_dir().join(format!("{}-{seconds}", path::name(dir)));
        let mut seconds = self.micros_since_1970() / 1_000_000;
        while place(seconds).exists() {
            seconds += 1;
        }
        place(seconds)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "a folder takes the place only of an empty one, and the note is ours"
    )]
    pub fn restore(&self, entry: &TrashEntry) -> io::Result<()> {
        let dir = self.instance_dir(entry.id);
        self.create()?;
        self.free_slot(entry.id)?;
        fs_err::rename(&entry.dir, &dir)?;
        fs::remove(&reason_file(&dir))
    }
}

fn reason_file(dir: &Path) -> PathBuf {
    dir.join(OUR_DIR).join("trashed.json")
}
