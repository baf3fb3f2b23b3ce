//! The user-scope MCP servers of an instance that isolates them. They never reach the base: while
//! the instance shares again, they wait in a file of their own.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::cache::MergeCache;
use super::merge::{Partner, merge_locked};
use crate::claude::lock;
use crate::claude::state::{StateFile, Unit};
use crate::os::lock::Lock;
use crate::os::{draft, fs};
use crate::store::{Instance, MCP, Store};

/// Records `after`, which differs from `before` in whether it isolates servers. At every step in
/// between, a merge would neither send a private server nor delete a shared one.
pub fn switch(store: &Store, before: &Instance, after: &Instance, store_lock: &Lock) -> Result<()> {
    if let Some(e) = merge_locked(store, &before.dir, store_lock)?.unparseable {
        bail!(e);
    }
    let file = before.state_file();
    let _lock = lock::take(&file, &store.budget)?;
    MergeCache::forget(&before.dir)?;
    let base = Partner::base(before);
    if let Ok(Some(mut ancestor)) = base.ancestor() {
        ancestor.units.retain(|unit, _| !matches!(unit, Unit::Server(_)));
        draft::write_json(&base.ancestor_file, &ancestor)?;
    }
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
        fs::remove(&aside(after))?;
    }
    Ok(())
}

/// Gives an instance the private servers of one that it replaces.
pub fn hand_over(store: &Store, from: &Instance, to: &Instance) -> io::Result<()> {
    let _lock = lock::take(&private(to), &store.budget)?;
    add_servers(&private(from), &private(to))
}

/// The file with the servers that only this instance has, if there are any.
pub fn private_file(instance: &Instance) -> Option<PathBuf> {
    let file = StateFile::read(&private(instance)).ok()?;
    let has_servers = file.parse().ok()?.units().keys().any(|unit| matches!(unit, Unit::Server(_)));
    has_servers.then_some(file.path)
}

fn private(instance: &Instance) -> PathBuf {
    if instance.record.rules.isolates(MCP) { instance.state_file() } else { aside(instance) }
}

fn aside(instance: &Instance) -> PathBuf {
    instance.our_file("private-servers.json")
}

fn add_servers(from: &Path, to: &Path) -> io::Result<()> {
    let (source, destination) = (StateFile::read(from)?, StateFile::read(to)?);
    let (source, mut state) = (source.parse()?, destination.parse()?);
    let present = state.units();
    let is_lacking = |unit: &Unit| matches!(unit, Unit::Server(_)) && !present.contains_key(unit);
    let lacking: Vec<_> = source.units().into_keys().filter(is_lacking).collect();
    lacking.iter().for_each(|unit| state.take_over(unit, &source));
    if lacking.is_empty() { Ok(()) } else { state.save(to).map(drop) }
}
