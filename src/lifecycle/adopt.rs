//! Copying another instance's history on the user's word.

use anyhow::{Context, Result};

use super::claim::Claim;
use super::event::Event;
use super::transfers;
use crate::catalog::salvage::salvage;
use crate::disposal;
use crate::model::{Id, Identity};
use crate::os::path::resolve;
use crate::ownership::{Locator, Sighting, Whereabouts};
use crate::resolve::{Owner, Project, Workspace};
use crate::store::Instance;
use crate::store::trash::Reason;
use crate::transfer::Report;

/// The instance that a pending adoption copies from, in the trash or not.
pub fn source(ws: Workspace, into: &Instance, id: Id) -> Result<Option<Instance>> {
    let folders = &into.record.adopted_folders;
    let mut dirs = ws.store.live_and_trashed_dirs()?;
    dirs.retain(|dir| Id::at(dir) == Some(id) && *dir != into.dir);
    // Version 0.2.0 recorded only the id.
    dirs.retain(|dir| folders.is_empty() || Identity::of(dir).is_some_and(|it| folders.contains(&it.id)));
    dirs.first().map(|dir| Ok(salvage(ws.store, ws.resolver, dir)?.instance)).transpose()
}

/// Why the source goes to the trash once it has been adopted, if it does.
pub fn fate(ws: Workspace, source: &Instance) -> Result<Option<Reason>> {
    let sighting = Sighting::of(ws.store, source);
    Ok(match Locator::new(ws).locate(sighting)? {
        Whereabouts::Gone | Whereabouts::Displaced if sighting.seen.is_waiting && sighting.folder().is_none() => {
            Some(Reason::Moved)
        }
        // Its project may only be out of sight, and then still finds it.
        Whereabouts::Gone => Some(Reason::Lost),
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
    let claim = Claim::unused(ws.store, &source.dir)?.with_context(|| format!("{} has moved", source.dir.display()))?;
    // At the same root, other rules are the user's own edit.
    into.inherit_rules(if source.root == into.root {
        source.record.former_rules.clone()
    } else {
        source.rules_to_pass_on()
    })?;
    let owner = Owner::new(ws.resolver, project);
    let transfer = transfers::from_instance(ws, source, &owner, into);
    let mut report = transfers::apply(ws, transfer.clone(), source, into)?;
    let doomed = resolve(&source.dir);
    if let Some(reason) = fate(ws, source)?.filter(|_| report.failures.is_empty())
        && let Some(verified) = report.attempt(disposal::verify(transfer, |copy| copy.starts_with(&doomed)))
    {
        events.extend(claim.retire(source, reason, &verified)?);
    }
    Ok(report)
}
