//! `--remove`: an instance goes to the trash, and does not come back by itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::catalog::salvage::salvage;
use crate::lifecycle::{Claim, Event, discard};
use crate::os::path;
use crate::ownership::ids::Ids;
use crate::resolve::Workspace;
use crate::store::trash::Reason;

pub struct Removed {
    pub root: PathBuf,
    /// What `--adopt` takes to bring its history back.
    pub id: String,
    pub events: Vec<Event>,
}

pub fn run(ws: Workspace, dir: &Path) -> Result<Removed> {
    let name = path::name(dir);
    let claim = Claim::unused(ws.store, dir)?.with_context(|| format!("{name} has just been moved; run this again"))?;
    let instance = salvage(ws.store, ws.resolver, dir)?.instance;
    let mut events = Vec::new();
    let place = if instance.is_in_trash() { dir.into() } else { ws.store.place_in_trash(dir) };
    ws.store.write_tombstone(&instance)?;
    if instance.is_in_trash() {
        Reason::Removed.record(dir)?;
    } else {
        events = discard::trash(ws, claim, Reason::Removed).with_context(|| format!("cannot remove {name}"))?;
    }
    Ok(Removed { root: instance.root, id: Ids::of(ws.store).of_dir(&place), events })
}
