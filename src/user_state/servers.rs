//! The user-scope MCP servers of an instance that isolates them. They never reach the base: while
//! the instance shares again, they wait in a file of their own.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::cache::MergeCache;
use super::merge::merge_locked;
use super::partner::Partner;
use crate::claude::lock;
use crate::claude::state::{StateFile, Unit};
use crate::os::fs;
use crate::os::lock::Lock;
use crate::store::inventory::PRIVATE_SERVERS;
use crate::store::{Instance, MCP, OUR_DIR, Store};

/// Records `after`, which differs from `before` in whether it isolates servers. At every step in
/// between, a merge would neither send a private server nor delete a shared one.
pub fn switch(store: &Store, before: &Instance, after: &Instance, store_lock: &Lock) -> Result<()> {
    if let Some(e) = merge_locked(store, &before.dir, store_lock)?.unparseable {
        bail!(e);
    }
    let file = before.state_file();
    let _lock = lock::take(&file, &store.budget)?;
    MergeCache::forget(&before.dir)?;
    Partner::base(before).forget(|unit| matches!(unit, Unit::Server(_)))?;
    if before.record.rules.isolates(MCP) {
        add_servers(&file, &aside(before))?;
    }
    let current = StateFile::read(&file)?;
    let mut state = current.parse()?;
    if !state.take_servers().is_empty() {
        state.save(&file)?;
    }
    after.save_record()?;
    if after.record.rules.isolates(MCP) {
        add_servers(&aside(after), &file)?;
        #[expect(clippy::disallowed_methods, reason = "its servers are back in the state file")]
        fs::remove(&aside(after))?;
    }
    Ok(())
}

/// The file for the servers that only this instance has.
pub fn private_file(instance: &Instance) -> PathBuf {
    if instance.record.rules.isolates(MCP) { instance.state_file() } else { aside(instance) }
}

pub fn aside_in(config_dir: &Path) -> PathBuf {
    config_dir.join(OUR_DIR).join(PRIVATE_SERVERS)
}

fn aside(instance: &Instance) -> PathBuf {
    aside_in(&instance.dir)
}

/// A digest of each server in a state file.
pub(super) fn in_file(file: &Path) -> io::Result<IndexMap<Unit, String>> {
    let mut units = StateFile::read(file)?.parse()?.units();
    units.retain(|unit, _| matches!(unit, Unit::Server(_)));
    Ok(units)
}

/// The servers of the state file `from` that `to` has none of the same name for.
pub fn lacking(from: &Path, to: &Path) -> io::Result<Vec<Unit>> {
    let offered = in_file(from)?;
    let present = if offered.is_empty() { IndexMap::new() } else { in_file(to)? };
    Ok(offered.into_keys().filter(|server| !present.contains_key(server)).collect())
}

/// The names that the two state files give to different servers.
pub fn clashing(from: &Path, to: &Path) -> io::Result<Vec<String>> {
    let offered = in_file(from)?;
    let present = if offered.is_empty() { IndexMap::new() } else { in_file(to)? };
    let clash = |(unit, digest)| match (present.get(&unit), unit) {
        (Some(other), Unit::Server(name)) if *other != digest => Some(name),
        _ => None,
    };
    Ok(offered.into_iter().filter_map(clash).collect())
}

/// The caller holds Claude's lock on `to`.
pub fn add_servers(from: &Path, to: &Path) -> io::Result<()> {
    let lacking = lacking(from, to)?;
    if lacking.is_empty() {
        return Ok(());
    }
    let source = StateFile::read(from)?;
    let destination = StateFile::read(to)?;
    let source = source.parse()?;
    let mut state = destination.parse()?;
    lacking.iter().for_each(|unit| state.take_over(unit, &source));
    state.save(to).map(drop)
}
