//! `--remove`: an instance goes to the trash, and does not come back by itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::catalog::salvage::salvage;
use crate::lifecycle::{Claim, Event, discard};
use crate::model::Name;
use crate::os::path;
use crate::ownership::ids::Ids;
use crate::resolve::Workspace;
use crate::store::trash::Reason;

pub struct Removed {
    pub root: PathBuf,
    pub name: Option<Name>,
    /// What `--adopt` takes to bring its history back.
    pub id: String,
    pub events: Vec<Event>,
}

/// A project that is in the middle of a move has several folders. If one is in use, none goes.
pub fn run(ws: Workspace, dirs: &[PathBuf]) -> Result<Vec<Removed>> {
    let claim = |dir| {
        Claim::unused(ws.store, dir)?.with_context(|| format!("{} has just been moved; run this again", dir.display()))
    };
    let claims = dirs.iter().map(|dir| claim(dir)).collect::<Result<Vec<_>>>()?;
    dirs.iter().zip(claims).map(|(dir, claim)| one(ws, dir, claim)).collect()
}

fn one(ws: Workspace, dir: &Path, claim: Claim) -> Result<Removed> {
    let name = path::name(dir);
    let instance = salvage(ws.store, ws.resolver, dir)?.instance;
    let mut events = Vec::new();
    let place = if instance.is_in_trash() { dir.into() } else { ws.store.place_in_trash(dir) };
    ws.store.note_removal(&instance)?;
    if instance.is_in_trash() {
        Reason::Removed.record(dir)?;
    } else {
        events = discard::trash(ws, claim, Reason::Removed).with_context(|| format!("cannot remove {name}"))?;
    }
    Ok(Removed { root: instance.root, name: instance.record.key.name, id: Ids::of(ws.store).of_dir(&place), events })
}
