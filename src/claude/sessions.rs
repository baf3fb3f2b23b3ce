//! Claude's own record of its running processes, `sessions/<pid>.json`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::entries::SESSIONS;
use crate::os::machine::{self, PID_NAMESPACE};
use crate::os::{fs, path, process};

/// How long a process that cannot be inspected from here is taken to run.
pub const UNCHECKED_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// How far the clock may have been set back while Claude was starting.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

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
    /// `waiting`, `busy`, `idle`, or `shell` when idle while a command that it started runs on.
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

    /// Whether the session's pid means anything here. On another machine, or in another PID namespace, it does not.
    pub fn is_checkable(&self) -> bool {
        self.pid_domain
            .as_ref()
            .is_none_or(|domain| is_local_domain(domain, machine::THIS.id.as_deref(), &PID_NAMESPACE))
    }

    fn read(file: PathBuf) -> Option<Self> {
        let named_pid = path::name(&file).strip_suffix(".json")?.parse().ok();
        // A record that is being written still has its pid in its name.
        let session: Self = fs::read_json(&file).ok().flatten().unwrap_or_default();
        let pid = if session.pid == 0 { named_pid? } else { session.pid };
        Some(Self { file, pid, ..session })
    }

    fn lives(&self, now: SystemTime) -> bool {
        if !self.is_checkable() {
            let written = self.file.metadata().and_then(|metadata| metadata.modified());
            return written.is_ok_and(|written| fs::time_between(written, now) < UNCHECKED_LIFE);
        }
        if PID_NAMESPACE.is_empty() {
            return process::lives(self.pid, None) && !process::started_at(self.pid).is_ok_and(|it| self.predates(it));
        }
        // On Linux, Claude records its start time in clock ticks from /proc, as `process::lives` takes it.
        process::lives(self.pid, self.proc_start.as_u64().or_else(|| self.proc_start.as_str()?.parse().ok()))
    }

    /// Whether the session is older than a process with this start, which must then have inherited its pid.
    fn predates(&self, process_start: SystemTime) -> bool {
        self.started_at != 0 && Self::time(self.started_at) + CLOCK_SLACK < process_start
    }
}

/// Claude's `pidDomain` is `linux:<machine id>:pid:[<namespace>]` on Linux, and names only the system elsewhere.
/// `namespace` is this process's PID namespace, and is empty on a system without them.
fn is_local_domain(domain: &str, machine_id: Option<&str>, namespace: &str) -> bool {
    if !domain.contains("pid:[") {
        return namespace.is_empty() || !domain.starts_with("darwin");
    }
    // The first namespace has the same number on every machine.
    let recorded_machine = domain.split(':').nth(1).and_then(|id| machine::digest_of_id(id.as_bytes()));
    !namespace.is_empty() && domain.ends_with(namespace) && recorded_machine.is_none_or(|id| Some(&*id) == machine_id)
}

/// The sessions of a config dir whose process still runs.
pub fn live(config_dir: &Path, now: SystemTime) -> io::Result<Vec<Session>> {
    let recorded = fs::entries(&config_dir.join(SESSIONS))?.into_iter().filter_map(Session::read);
    Ok(recorded.filter(|session| session.lives(now)).collect())
}

#[test]
fn a_mac_and_a_container_on_it_cannot_check_each_others_sessions() {
    let domains = ["darwin", "linux::pid:[1]"];
    assert_eq!(domains.map(|domain| is_local_domain(domain, None, "")), [true, false]);
    assert_eq!(domains.map(|domain| is_local_domain(domain, None, "pid:[1]")), [false, true]);
}
