//! One launch, for as long as its process lives: a record `windows/<id>.json`, and a scratch folder
//! `windows/<id>`. The id holds all that decides whether a window is open, so a launch reads no
//! record, and a full disk or a kill cannot make an open window look closed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fs_err::os::unix::fs::OpenOptionsExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Store;
use super::instance::Id;
use crate::claude::sessions::UNCHECKED_LIFE;
use crate::os::fs::{self, Optional};
use crate::os::path::{self, exact};
use crate::os::process::{self, HOST, PID_NAMESPACE};

/// Stands for the host and PID namespace in which a pid means something.
static REALM: LazyLock<String> =
    LazyLock::new(|| hex::encode(&Sha256::digest(format!("{} {}", *HOST, *PID_NAMESPACE))[..4]));

pub struct Window {
    /// `<instance>.<realm>.<pid>.<the process's start>.<microseconds since 1970>`
    pub id: String,
    pub instance: Id,
    pub pid: u32,
    pub started: SystemTime,
    pub scratch: PathBuf,
    process_start: u64,
    is_checkable: bool,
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
}

impl Window {
    fn parse(dir: &Path, id: &str) -> Option<Self> {
        let [instance, realm, pid, start, micros] = id.split('.').collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            id: id.into(),
            instance: Id::parse(instance)?,
            pid: pid.parse().ok()?,
            started: UNIX_EPOCH.checked_add(Duration::from_micros(micros.parse().ok()?))?,
            scratch: dir.join(id),
            process_start: start.parse().ok()?,
            is_checkable: realm == *REALM,
        })
    }

    pub fn is_open(&self) -> bool {
        if self.is_checkable {
            process::lives(self.pid, Some(self.process_start))
        } else {
            self.started.elapsed().unwrap_or_default() < UNCHECKED_LIFE
        }
    }

    fn record(&self) -> PathBuf {
        self.scratch.with_added_extension("json")
    }

    pub fn details(&self) -> anyhow::Result<Option<Details>> {
        fs::read_json(&self.record())
    }

    /// The record comes first and goes last, so that no folder is ever without one. A closed window of
    /// the same instance hands its folder on if it is empty: removing one is a launch's slowest step.
    pub fn open(&self, details: &Details, closed: Option<&Self>) -> io::Result<()> {
        let create = || fs_err::OpenOptions::new().write(true).create_new(true).mode(0o600).open(self.record());
        let mut record = match create().optional()? {
            Some(record) => record,
            None => self.scratch.parent().map_or(Ok(()), fs::create_private_dir).and_then(|()| create())?,
        };
        let unused = closed.filter(|closed| closed.scratch.read_dir().is_ok_and(|mut inside| inside.next().is_none()));
        if unused.is_none_or(|closed| std::fs::rename(&closed.scratch, &self.scratch).is_err()) {
            fs::create_private_dir(&self.scratch)?;
        }
        record.write_all(&serde_json::to_vec(details)?)
    }

    pub fn clear(&self) -> io::Result<()> {
        fs::remove(&self.scratch)?;
        fs::remove(&self.record())
    }
}

/// How many windows are open, for each instance that has any.
pub type OpenWindows = HashMap<Id, usize>;

impl Store {
    pub fn open_windows(&self) -> io::Result<OpenWindows> {
        let mut open = OpenWindows::new();
        for window in self.windows()?.iter().filter(|window| window.is_open()) {
            *open.entry(window.instance).or_default() += 1;
        }
        Ok(open)
    }

    /// Every recorded window, open or closed, grouped by instance.
    pub fn windows(&self) -> io::Result<Vec<Window>> {
        let dir = self.dir.join("windows");
        let window = |record: &PathBuf| Window::parse(&dir, path::name(record).strip_suffix(".json")?);
        Ok(fs::entries(&dir)?.iter().filter_map(window).collect())
    }

    /// The window that this process will be, once it is opened.
    pub fn new_window(&self, instance: Id) -> io::Result<Window> {
        let us = process::current()?;
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let id = format!("{instance}.{}.{}.{}.{micros}", *REALM, us.pid, us.start);
        Window::parse(&self.dir.join("windows"), &id).ok_or_else(|| io::Error::other("the clock is out of range"))
    }
}
