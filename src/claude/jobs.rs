//! Claude's background jobs, `jobs/<id>/state.json`. A job outlives its process, and can be started again.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::entries::SESSIONS;
use crate::os::{fs, path};

const STATE: &str = "state.json";

fn job_dirs(config_dir: &Path) -> Vec<PathBuf> {
    fs::entries(&config_dir.join("jobs")).unwrap_or_default()
}

/// Whether a job would need this file to start again.
pub fn any_names(config_dir: &Path, file: &Path) -> bool {
    let names_it = |state: Vec<u8>| memchr::memmem::find(&state, path::name(file).as_bytes()).is_some();
    job_dirs(config_dir).iter().any(|job| fs::read_small(&job.join(STATE)).is_ok_and(names_it))
}

/// Whether `word` names a job there, as `attach` takes it: by the start of its id, by its conversation's id, or by a part
/// of its name.
pub fn has(config_dir: &Path, word: &str) -> bool {
    let read = |file: &Path| fs::read_json::<Value>(file).ok().flatten().unwrap_or_default();
    let is_named = |id: &str, record: &Value| {
        let name = record["name"].as_str().map(str::to_lowercase);
        id.starts_with(word) || record["sessionId"] == word || name.is_some_and(|it| it.contains(&word.to_lowercase()))
    };
    if job_dirs(config_dir).iter().any(|job| job.is_dir() && is_named(path::name(job), &read(&job.join(STATE)))) {
        return true;
    }
    // A job that is running is also in its session's record.
    let sessions = fs::entries(&config_dir.join(SESSIONS)).unwrap_or_default();
    let mut records = sessions.iter().filter(|file| path::name(file).ends_with(".json")).map(|file| read(file));
    records.any(|record| record["jobId"].as_str().is_some_and(|id| is_named(id, &record)))
}
