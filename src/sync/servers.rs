//! The user-scope MCP servers of an instance that isolates them. They never reach the base: while
//! the instance shares again, they wait in a file of their own.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::marks::Marks;
use super::{ANCESTOR, Merged, merge_locked, read_ancestor};
use crate::claude::FileLock;
use crate::claude::state::{StateFile, Unit};
use crate::context::Context;
use crate::os::lock::Lock;
use crate::os::{draft, fs};
use crate::store::instance::Instance;

/// Records `after`, which differs from `before` in whether it isolates servers. At every step in
/// between, a merge would neither send a private server nor delete a shared one.
pub fn switch(cx: &Context, before: &Instance, after: &Instance, store: &Lock) -> Result<()> {
    if let Merged::Torn(e) = merge_locked(cx, &before.dir, store)? {
        bail!(e);
    }
    let file = before.state_file();
    let _lock = FileLock::take(&file, &cx.patience)?;
    Marks::forget(&before.dir)?;
    if let Some(mut ancestor) = read_ancestor(before) {
        ancestor.forget_servers();
        draft::write_json(&before.our_file(ANCESTOR), &ancestor)?;
    }
    if before.meta.isolates_servers() {
        add_servers(&file, &aside(before))?;
    }
    let current = StateFile::read(&file)?;
    let mut state = current.parse()?;
    if !state.take_servers().is_empty() {
        state.save(&file)?;
    }
    after.save_meta()?;
    if after.meta.isolates_servers() {
        add_servers(&aside(after), &file)?;
        fs::remove(&aside(after))?;
    }
    Ok(())
}

/// Gives an instance the private servers of one that it replaces.
pub fn hand_over(cx: &Context, from: &Instance, to: &Instance) -> io::Result<()> {
    let _lock = FileLock::take(&private(to), &cx.patience)?;
    add_servers(&private(from), &private(to))
}

fn private(instance: &Instance) -> PathBuf {
    if instance.meta.isolates_servers() { instance.state_file() } else { aside(instance) }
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
