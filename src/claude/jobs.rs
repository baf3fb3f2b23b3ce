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
