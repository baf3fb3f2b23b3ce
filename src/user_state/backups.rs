//! Copies of a state file from just before a merge removed or replaced something in it. None holds the
//! API key.

use std::io;
use std::path::Path;

use crate::claude::state::State;
use crate::model::short_digest;
use crate::os::{fs, path};
use crate::store::Store;

/// As `<base>-<time>.claude.json`; the last five of each base are kept.
pub fn of_base(store: &Store, file: &Path, state: State) -> io::Result<()> {
    save(store, &format!("{}-", tag(file)), "", 5, state)
}

/// As `instance-<base>-<time>-<content>.claude.json`, less the projects, which no merge touches. One
/// change to a base replaces the same values in all its instances, so each content is kept once.
pub fn of_instance(store: &Store, base_file: &Path, state: &State) -> io::Result<()> {
    let mut units: Vec<_> = state.units().into_iter().map(|(unit, digest)| format!("{unit:?} {digest}")).collect();
    units.sort();
    let content = format!("-{}", short_digest(units.concat().as_bytes()));
    save(store, &format!("instance-{}-", tag(base_file)), &content, 20, state.without_projects())
}

fn tag(file: &Path) -> String {
    short_digest(file.as_os_str().as_encoded_bytes())
}

#[expect(clippy::disallowed_methods, reason = "the oldest of our copies expire")]
fn save(store: &Store, prefix: &str, content: &str, kept: usize, state: State) -> io::Result<()> {
    let dir = store.backups();
    let suffix = format!("{content}.claude.json");
    let time_of = |copy: &Path| path::name(copy).strip_prefix(prefix)?.split(['-', '.']).next()?.parse::<u128>().ok();
    let mut copies: Vec<_> = fs::entries(&dir)?.into_iter().filter_map(|copy| Some((time_of(&copy)?, copy))).collect();
    if !content.is_empty() && copies.iter().any(|(_, copy)| path::name(copy).ends_with(&suffix)) {
        return Ok(());
    }
    copies.sort();
    // The new one must sort last even if the clock was wrong before, or it would be the first to go.
    let time = copies.last().map_or(0, |(time, _)| time + 1).max(store.micros_since_1970());
    fs::create_private_dir(&dir)?;
    state.without_api_key().save(&dir.join(format!("{prefix}{time}{suffix}")))?;
    copies.iter().rev().skip(kept - 1).try_for_each(|(_, old)| fs::remove(old))
}
