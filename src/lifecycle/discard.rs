//! Taking away an instance whose history goes with it.

use anyhow::Result;

use super::event::Event;
use super::hold::Hold;
use super::{claims, handover};
use crate::disposal::Grounds;
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::store::trash::{Reason, TrashEntry};

/// For one that is in the trash already, only the reason changes.
pub fn trash(ws: Workspace, hold: Hold, reason: Reason) -> Result<Vec<Event>> {
    if let Ok(instance) = Instance::load(hold.dir) {
        handover::check_done(ws, &instance)?;
        claims::note_departure(ws.store, &instance, reason == Reason::Removed)?;
    }
    if TrashEntry::at(hold.dir).is_some() {
        reason.record(hold.dir)?;
        return Ok(Vec::new());
    }
    hold.trash(reason)
}

pub fn delete(ws: Workspace, hold: Hold, grounds: Grounds) -> Result<Vec<Event>> {
    // An export has taken every conversation to the base, filed under the path where it goes on.
    if !matches!(grounds, Grounds::Copied(_))
        && let Ok(instance) = Instance::load(hold.dir)
    {
        handover::check_done(ws, &instance)?;
        claims::note_departure(ws.store, &instance, false)?;
    }
    hold.delete(grounds)
}
