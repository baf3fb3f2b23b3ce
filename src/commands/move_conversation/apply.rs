//! `--move`: giving one conversation to another project.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::catalog::{self, Version};
use crate::claude::folder;
use crate::failure::Failure;
use crate::lifecycle::{self, Event, handover};
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::{Target, Workspace};
use crate::transfer::Report;

/// A copy of the conversation that is to move.
pub struct Departure {
    pub version: Version,
    /// The root of the project that has it now.
    pub root: PathBuf,
}

/// Works it out without writing. It is empty if the conversation goes on in `cwd` already, and fails while it is open.
pub fn plan(ws: Workspace, start_of_id: &str, target: &Target, cwd: &Path) -> Result<Vec<Departure>> {
    let mut attribution = Attribution::new(ws, Some(cwd), &Projects::All);
    let all = attribution.list(&Projects::All)?;
    if let Some(e) = attribution.errors.first() {
        bail!(Failure::general(format!("cannot look for that conversation everywhere: {e}")).hint("mend it first"));
    }
    let mut departures = Vec::new();
    for (rank, version) in catalog::by_id(all, start_of_id)?.0.into_iter().enumerate() {
        lifecycle::check_closed(ws.store, &version)?;
        let holder = version.place.instance();
        let is_usual = holder.is_some_and(|holder| holder.record.key.name.is_none());
        let is_in_project =
            holder.is_some_and(|holder| attribution.locator.relate_to(&target.project, holder).is_proved());
        let is_destination =
            is_usual && is_in_project && holder.is_some_and(|it| it.record.key.has_same_base(&target.key));
        let has_arrived = is_destination && version.cwd(&mut folder::Finder::default())?.as_deref() == Some(cwd);
        // A base's original stays, and so does a working copy in this project, unless it is the one that counts.
        let may_stay = holder.is_none() || (is_in_project && !is_usual);
        if !has_arrived && (rank == 0 || !may_stay) {
            let Some(root) = attribution.root(&version) else { bail!("that conversation holds no turn") };
            departures.push(Departure { version, root });
        }
    }
    Ok(departures)
}

/// Opening the destination may import the conversation or follow a rename, so the plan is made again after that.
pub fn apply(ws: Workspace, id: &str, target: &Target, cwd: &Path, events: &mut Vec<Event>) -> Result<Report> {
    let opened = handover::open_destination(ws, target, events)?;
    let mut report = Report::default();
    for Departure { version, root } in plan(ws, id, target, cwd)? {
        report.absorb(handover::move_to(ws, &version, &root, &opened.instance, cwd)?);
    }
    Ok(report)
}
