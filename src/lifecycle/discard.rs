//! Taking away an instance whose history goes with it. What `/cd` has given to other projects goes to them first.

use anyhow::{Result, ensure};

use super::claim::Claim;
use super::event::Event;
use super::handover;
use crate::disposal::Grounds;
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::store::trash::{Reason, TrashEntry};

pub fn trash(ws: Workspace, claim: Claim, reason: Reason) -> Result<Vec<Event>> {
    let mut events = hand_over(ws, &claim)?;
    events.extend(claim.trash(reason)?);
    Ok(events)
}

pub fn delete(ws: Workspace, claim: Claim, grounds: Grounds) -> Result<Vec<Event>> {
    // An export has taken those conversations to the base, filed under their own projects.
    let mut events = if matches!(grounds, Grounds::Copied(_)) { Vec::new() } else { hand_over(ws, &claim)? };
    // The base still has this project's originals, and they are not for the next project at its path.
    if matches!(grounds, Grounds::Expired)
        && let Ok(instance) = Instance::load(claim.dir)
        && instance.record.key.name.is_none()
    {
        ws.store.note_deletion(&instance)?;
    }
    events.extend(claim.delete(grounds)?);
    Ok(events)
}

fn hand_over(ws: Workspace, claim: &Claim) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    let is_a_copy = TrashEntry::at(claim.dir).is_some_and(|entry| entry.has_moved());
    if let Some(holder) = Instance::load(claim.dir).ok().filter(|_| !is_a_copy) {
        let is_done = handover::from_claimed(ws, &holder, claim, &mut events)?;
        ensure!(is_done, "{} has an open conversation of another project", holder.dir.display());
    }
    Ok(events)
}
