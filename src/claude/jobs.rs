//! Claude's background jobs, `jobs/<id>/state.json`. A job outlives its process, and can be started again.

use std::path::{Path, PathBuf};

use crate::os::{fs, path};

fn state_files(config_dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::entries(&config_dir.join("jobs")).unwrap_or_default().into_iter().map(|job| job.join("state.json"))
}

/// Whether a job would need this file to start again.
pub fn any_names(config_dir: &Path, file: &Path) -> bool {
    let names_it = |state: Vec<u8>| memchr::memmem::find(&state, path::name(file).as_bytes()).is_some();
    state_files(config_dir).any(|state| fs::read_small(&state).is_ok_and(names_it))
}

/// Whether `word` is the start of a job's id there, or a part of its name, as `attach` takes it.
pub fn has(config_dir: &Path, word: &str) -> bool {
    let fits = |file: &Path, id: Option<&str>| {
        let record = fs::read_json::<serde_json::Value>(file).ok().flatten().unwrap_or_default();
        let Some(id) = id.or(record["jobId"].as_str()) else { return false };
        let is_named = record["name"].as_str().is_some_and(|name| name.to_lowercase().contains(&word.to_lowercase()));
        id.starts_with(word) || record["sessionId"] == word || is_named
    };
    let mut sessions = fs::entries(&config_dir.join(super::entries::SESSIONS)).unwrap_or_default().into_iter();
    state_files(config_dir)
        .any(|state| state.parent().is_some_and(|job| job.is_dir() && fits(&state, Some(path::name(job)))))
        || sessions.any(|session| path::name(&session).ends_with(".json") && fits(&session, None))
}
