//! Copying another instance's history on the user's word.

use anyhow::{Context, Result};

use super::event::Event;
use super::hold::Hold;
use super::transfers;
use crate::catalog::salvage::salvage;
use crate::disposal;
use crate::model::{Id, Identity};
use crate::os::path::resolve;
use crate::ownership::{Sighting, Whereabouts, relation};
use crate::resolve::{Owner, Project, Workspace};
use crate::store::trash::Reason;
use crate::store::{Instance, PendingCopy, Store};
use crate::transfer::Report;

/// The instances that a pending copy into `into` takes from, in the trash or not.
pub fn sources(ws: Workspace, into: &Instance, copy: &PendingCopy) -> Result<Vec<Instance>> {
    let mut dirs = match copy {
        PendingCopy::Import(_) => Vec::new(),
        PendingCopy::Adopt { .. } => ws.store.live_and_trashed_dirs()?,
        PendingCopy::Duplicates => ws.store.current_dirs()?,
    };
    if let PendingCopy::Adopt { id, .. } = copy {
        dirs.retain(|dir| Id::at(dir) == Some(*id));
    }
    let readable = dirs.iter().filter_map(|dir| salvage(ws.store, ws.resolver, dir).ok()).map(|it| it.instance);
    let most = if *copy == PendingCopy::Duplicates { usize::MAX } else { 1 };
    Ok(readable.filter(|other| takes_from(ws.store, into, copy, other)).take(most).collect())
}

/// Whether that copy into `into` is from `other`.
pub fn takes_from(store: &Store, into: &Instance, copy: &PendingCopy, other: &Instance) -> bool {
    other.dir != into.dir
        && match copy {
            PendingCopy::Import(_) => false,
            PendingCopy::Adopt { id, folder } => {
                other.id == *id && (folder.is_none() || *folder == Identity::of(&other.dir).map(|it| it.id))
            }
            PendingCopy::Duplicates => is_a_duplicate(store, into, other),
        }
}

/// Whether `other` is the instance of the very folder that `into` serves, from when that was at another root.
fn is_a_duplicate(store: &Store, into: &Instance, other: &Instance) -> bool {
    let folder = Sighting::of(store, into).folder();
    store.is_local(other)
        && other.record.key.has_same_name_and_base(&into.record.key)
        && folder.is_some()
        && Sighting::of(store, other).folder() == folder
        && other.record.seen.identity.as_ref().is_some_and(|identity| !identity.is_in_place())
}

/// Why the source goes to the trash once it has been adopted, if it does.
pub fn fate(ws: Workspace, source: &Instance, into: &Instance) -> Result<Option<Reason>> {
    let sighting = Sighting::of(ws.store, source);
    Ok(match relation::whereabouts(ws, source)? {
        _ if is_a_duplicate(ws.store, into, source) => Some(Reason::Moved),
        Whereabouts::Gone | Whereabouts::Displaced if sighting.seen.is_waiting && sighting.folder().is_none() => {
            Some(Reason::Moved)
        }
        // Its project may only be out of sight, and then still finds it.
        Whereabouts::Gone => Some(Reason::Adopted),
        _ => None,
    })
}

/// The caller holds `into`'s lock exclusively.
pub fn copy(
    ws: Workspace,
    source: &Instance,
    project: &Project,
    into: &mut Instance,
    events: &mut Vec<Event>,
) -> Result<Report> {
    let hold = Hold::unused(ws.store, &source.dir)?.with_context(|| format!("{} has moved", source.dir.display()))?;
    let owner = Owner::new(ws.resolver, project);
    let transfer = transfers::from_instance(ws, source, &owner, into);
    let mut report = transfers::apply(ws, transfer.clone(), into)?;
    let doomed = resolve(&source.dir);
    if report.failures.is_empty()
        && let Some(reason) = fate(ws, source, into)?
        && let Some(verified) = report.attempt(disposal::verify(transfer, |copy| copy.starts_with(&doomed)))
    {
        events.extend(hold.retire(source, reason, &verified)?);
    }
    Ok(report)
}
