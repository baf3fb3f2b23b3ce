//! Claude's own record of its running processes, `sessions/<pid>.json`.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::entries::SESSIONS;
use crate::os::{fs, path, process};

/// How long a process that we cannot inspect is taken to run.
pub const UNCHECKED_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Session {
    pid: Option<u32>,
    proc_start: serde_json::Value,
    pid_domain: Option<String>,
    kind: String,
}

impl Session {
    pub fn is_background(&self) -> bool {
        self.kind == "bg"
    }
}

/// The sessions of a config dir whose process still runs.
pub fn live(config_dir: &Path) -> io::Result<Vec<Session>> {
    Ok(fs::entries(&config_dir.join(SESSIONS))?.iter().filter_map(|file| if_live(file)).collect())
}

fn if_live(file: &Path) -> Option<Session> {
    let stem = path::name(file).strip_suffix(".json")?;
    // A record that is being written still has its pid in its name.
    let session: Session = fs::read_json(file).ok().flatten().unwrap_or_default();
    let elsewhere = |domain: &String| domain.contains("pid:[") && !domain.ends_with(&*process::PID_NAMESPACE);
    let lives = if session.pid_domain.as_ref().is_some_and(elsewhere) {
        file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default() < UNCHECKED_LIFE
    } else {
        // Claude's start times are comparable with ours where both come from /proc.
        let start = session.proc_start.as_u64().or_else(|| session.proc_start.as_str()?.parse().ok());
        let start = start.filter(|_| !process::PID_NAMESPACE.is_empty());
        process::lives(session.pid.or_else(|| stem.parse().ok())?, start)
    };
    lives.then_some(session)
}
