//! Claude's own record of its running processes, `sessions/<pid>.json`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::entries::SESSIONS;
use crate::os::machine::{self, PID_NAMESPACE};
use crate::os::{fs, path, process};

/// How long a process that we cannot inspect is taken to run.
pub const UNCHECKED_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Session {
    #[serde(skip)]
    pub file: PathBuf,
    pub pid: u32,
    proc_start: serde_json::Value,
    pid_domain: Option<String>,
    kind: String,
    pub cwd: PathBuf,
    pub session_id: Option<String>,
    pub job_id: Option<String>,
    pub name: Option<String>,
    /// As `session:@window.%pane`.
    tmux: Option<String>,
    /// `waiting`, `busy` or `idle`.
    pub status: Option<String>,
    pub waiting_for: Option<String>,
    /// These three are milliseconds since 1970.
    pub started_at: u64,
    status_updated_at: Option<u64>,
    updated_at: Option<u64>,
}

impl Session {
    pub fn is_background(&self) -> bool {
        self.kind == "bg"
    }

    pub fn tmux_pane(&self) -> Option<&str> {
        self.tmux.as_deref()?.rsplit('.').next()
    }

    pub fn time(millis: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(millis.min(1 << 48))
    }

    pub fn status_since(&self) -> Option<SystemTime> {
        self.status_updated_at.or(self.updated_at).map(Self::time)
    }

    /// Whether its pid means anything here. On another machine, or in another PID namespace, it does not.
    pub fn is_checkable(&self) -> bool {
        // As `linux:<machine id>:pid:[<namespace>]`. The first namespace has the same number on every machine.
        let Some(domain) = self.pid_domain.as_ref().filter(|domain| domain.contains("pid:[")) else { return true };
        let machine = domain.split(':').nth(1).and_then(|id| machine::digest_of_id(id.as_bytes()));
        domain.ends_with(&*PID_NAMESPACE) && machine.is_none_or(|id| Some(id) == machine::THIS.id)
    }

    fn read(file: PathBuf) -> Option<Self> {
        let named_pid = path::name(&file).strip_suffix(".json")?.parse().ok();
        // A record that is being written still has its pid in its name.
        let session: Self = fs::read_json(&file).ok().flatten().unwrap_or_default();
        Some(Self { file, pid: Some(session.pid).filter(|&pid| pid != 0).or(named_pid)?, ..session })
    }

    fn lives(&self, now: SystemTime) -> bool {
        if !self.is_checkable() {
            let written = self.file.metadata().and_then(|metadata| metadata.modified());
            return written.is_ok_and(|written| fs::time_between(written, now) < UNCHECKED_LIFE);
        }
        // Claude's start times are comparable with ours where both come from /proc.
        let start = self.proc_start.as_u64().or_else(|| self.proc_start.as_str()?.parse().ok());
        process::lives(self.pid, start.filter(|_| !PID_NAMESPACE.is_empty()))
    }
}

/// The sessions of a config dir whose process still runs.
pub fn live(config_dir: &Path, now: SystemTime) -> io::Result<Vec<Session>> {
    let recorded = fs::entries(&config_dir.join(SESSIONS))?.into_iter().filter_map(Session::read);
    Ok(recorded.filter(|session| session.lives(now)).collect())
}
