//! Taking away an instance whose history goes with it.

use anyhow::Result;

use super::event::Event;
use super::hold::Hold;
use super::{claims, handover, receipts};
use crate::disposal::Grounds;
use crate::os::fs;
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
    let mut events = Vec::new();
    // An export has taken every conversation to the base, filed under the path where it goes on.
    if !matches!(grounds, Grounds::Copied(_))
        && let Ok(instance) = Instance::load(hold.dir)
    {
        handover::check_done(ws, &instance)?;
        if matches!(grounds, Grounds::Expired) && TrashEntry::at(hold.dir).is_none_or(|entry| entry.may_return()) {
            match receipts::outlive(ws.store, &instance) {
                // Deleting is how the user makes room.
                Err(e) if fs::is_out_of_room(&e) => events.push(Event::warning(format_args!(
                    "--usage will no longer count all that {} cost: {e}",
                    instance.root.display()
                ))),
                kept => kept?,
            }
        }
        claims::note_departure(ws.store, &instance, false)?;
    }
    events.extend(hold.delete(grounds)?);
    Ok(events)
}
