//! One launch, for as long as its process lives: a record `windows/<id>.json`, and a scratch folder
//! `windows/<id>`. The id holds all that decides whether a window is open, so a launch reads no
//! record, and a full disk or a kill cannot make an open window look closed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::layout::Store;
use crate::claude::sessions::{self, UNCHECKED_LIFE};
use crate::model::{Id, Name, short_digest};
use crate::os::fs::{self, Optional};
use crate::os::machine::{self, PID_NAMESPACE};
use crate::os::path::{self, exact};
use crate::os::process;

/// A digest of this machine and PID namespace, within which a pid means something.
pub(super) static PID_SCOPE: LazyLock<String> =
    LazyLock::new(|| pid_scope(machine::THIS.id.as_ref().unwrap_or(&machine::THIS.name)));

pub(super) fn pid_scope(machine: &str) -> String {
    short_digest(format!("{machine} {}", *PID_NAMESPACE).as_bytes())
}

pub struct Window {
    /// `<instance>.<pid scope>.<pid>.<the process's start>.<microseconds since 1970>`
    pub id: String,
    pub instance: Id,
    pub pid: u32,
    pub started: SystemTime,
    pub scratch: PathBuf,
    process_start: u64,
    /// False for a window of another machine or container, which counts as open for a week.
    pub is_checkable: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub host: String,
    #[serde(with = "exact")]
    pub root: PathBuf,
    #[serde(with = "exact")]
    pub cwd: PathBuf,
    pub tty: Option<PathBuf>,
    pub pane: Option<String>,
    #[serde(default)]
    pub tmux_socket: Option<PathBuf>,
    /// `None` is the base's own login.
    #[serde(default)]
    pub account: Option<Name>,
}

impl Window {
    fn parse(dir: &Path, id: &str) -> Option<Self> {
        let [instance, scope, pid, start, micros] = id.split('.').collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            id: id.into(),
            instance: Id::parse(instance)?,
            pid: pid.parse().ok()?,
            started: UNIX_EPOCH.checked_add(Duration::from_micros(micros.parse().ok()?))?,
            scratch: dir.join(id),
            process_start: start.parse().ok()?,
            is_checkable: *PID_SCOPE == scope,
        })
    }

    pub fn is_open(&self, now: SystemTime) -> bool {
        if self.is_checkable {
            process::lives(self.pid, Some(self.process_start))
        } else {
            fs::time_between(self.started, now) < UNCHECKED_LIFE
        }
    }

    /// When it was opened, by the clock that dates files. Whatever its Claude wrote is no older than this.
    pub fn opened(&self) -> SystemTime {
        self.record().metadata().and_then(|record| record.modified()).unwrap_or(self.started)
    }

    pub(super) fn record(&self) -> PathBuf {
        self.scratch.with_added_extension("json")
    }

    pub fn details(&self) -> anyhow::Result<Option<Details>> {
        fs::read_json(&self.record())
    }

    /// The record comes first and goes last, so that no folder is ever without one.
    pub fn open(&self, details: &Details) -> io::Result<()> {
        let create = || fs::open_to_write(&self.record(), &mut fs_err::OpenOptions::new());
        let mut record = match create().optional()? {
            Some(record) => record,
            None => self.scratch.parent().map_or(Ok(()), fs::create_private_dir).and_then(|()| create())?,
        };
        fs::create_private_dir(&self.scratch)?;
        record.write_all(&serde_json::to_vec(details)?)
    }

    #[expect(clippy::disallowed_methods, reason = "a scratch folder goes with its window")]
    pub fn clear(&self) -> io::Result<()> {
        fs::remove(&self.scratch)?;
        fs::remove(&self.record())
    }
}

/// How many windows are open, for each instance that has any.
pub type OpenWindows = HashMap<Id, usize>;

impl Store {
    /// Whether Claude runs in the instance at `dir`. One in the trash is never in use, even if a new
    /// one of the same id is.
    pub fn is_in_use(&self, dir: &Path, windows: &OpenWindows) -> io::Result<bool> {
        let Some(id) = Id::parse(path::name(dir)) else { return Ok(false) };
        Ok(windows.contains_key(&id) || !sessions::live(dir, self.now)?.is_empty())
    }

    pub fn is_in_use_now(&self, dir: &Path) -> io::Result<bool> {
        self.is_in_use(dir, &self.open_windows()?)
    }

    pub fn open_windows(&self) -> io::Result<OpenWindows> {
        let mut open = OpenWindows::new();
        for window in self.windows()?.iter().filter(|window| window.is_open(self.now)) {
            *open.entry(window.instance).or_default() += 1;
        }
        Ok(open)
    }

    /// Every recorded window, open or closed, grouped by instance.
    pub fn windows(&self) -> io::Result<Vec<Window>> {
        let dir = self.windows_dir();
        let window = |record: &PathBuf| Window::parse(&dir, path::name(record).strip_suffix(".json")?);
        let is_seen = |window: &Window| self.sees(&self.instance_dir(window.instance));
        Ok(fs::entries(&dir)?.iter().filter_map(window).filter(is_seen).collect())
    }

    /// The window that this process will be, once it is opened.
    pub fn new_window(&self, instance: Id) -> io::Result<Window> {
        let us = process::current()?;
        let id = format!("{instance}.{}.{}.{}.{}", *PID_SCOPE, us.pid, us.start, self.micros_since_1970());
        Window::parse(&self.windows_dir(), &id).ok_or_else(|| io::Error::other("the clock is out of range"))
    }
}
