//! `--restore`: unpack and check everything, then make a copy plan for each piece, into its project's instance.

mod destination;
mod source;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use destination::Destination;
use source::Piece;

use super::tally::Tally;
use crate::catalog::Usage;
use crate::claude::entries::PROJECTS;
use crate::lifecycle::Event;
use crate::model::Rename;
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::transfer::ConfigDir;
use crate::transfer::archive::Unpacked;

pub fn run(ws: Workspace, file: &Path, renames: &[Rename], dry_run: bool) -> Result<Tally> {
    let (mut tally, failed) = (Tally::default(), || format!("nothing was restored from {}", file.display()));
    let unpacked = (!file.is_dir()).then(|| Unpacked::new(file, &ws.store.dir, ws.progress)).transpose();
    let unpacked = unpacked.with_context(failed)?;
    let dir = unpacked.as_ref().map_or_else(|| resolve(file), |unpacked| unpacked.dir.clone());
    let mut pieces = source::pieces(ws, &dir, renames, &mut tally).with_context(failed)?;
    // A new named instance takes its trust from the usual one, so that comes first.
    pieces.sort_by_key(|piece| (piece.part.which.name.is_some(), Reverse(piece.part.last_launched)));

    let mut dirs: Vec<_> = pieces.iter().map(|piece| piece.from.dir.join(PROJECTS)).collect();
    dirs.dedup();
    ws.progress.as_one("restoring", dirs.iter().map(|dir| Usage::of(dir).bytes).sum(), |progress| {
        // Of the projects that have been at one root, the one that was launched last is the current one.
        let mut current_slots = HashMap::new();
        for piece in &pieces {
            let (root, which) = (&piece.part.root, &piece.part.which);
            let is_superseded = *current_slots.entry(which.in_slot(0).id(root)).or_insert(which.slot) != which.slot;
            if let Err(e) = restore(Workspace { progress, ..ws }, piece, is_superseded, dry_run, &mut tally) {
                tally.fail(e.context(piece.root.display().to_string()));
            }
        }
    });
    tally.events.retain(|event| !matches!(event, Event::Offer(_)));
    Ok(tally)
}

fn restore(ws: Workspace, piece: &Piece, is_superseded: bool, dry_run: bool, tally: &mut Tally) -> Result<()> {
    let destination = Destination::of(ws, piece, is_superseded)?;
    let instance = destination.instance().clone();
    let is_in_base = || piece.plan(ws, ConfigDir::base_of(&instance.record.which)).is_empty();
    // What a base had is no news where this machine's base has it too.
    if resolve(&instance.dir) == resolve(&piece.from.dir) || (piece.part.instance.is_none() && is_in_base()) {
        return Ok(());
    }
    let remark = matches!(destination, Destination::Waiting(_)).then(|| match instance.root.exists() {
        true => format!("another project is at this path; to take it: claudebox --adopt {}", instance.id),
        false => "not here yet, so it waits for its clone".into(),
    });
    let mut plan = piece.plan(ws, ConfigDir::instance(ws.store, &instance));
    let has_history = !plan.copies.is_empty() || plan.prompts.is_some();
    if !has_history && remark.is_some() && !instance.dir.exists() && piece.part.instance.is_none() {
        // A base has an entry for every folder that Claude ever ran in. Those are not worth an instance.
        tally.rest.absorb(plan.exceptions);
        return Ok(());
    }
    let opened = (!dry_run && !plan.is_empty()).then(|| destination.open(ws, piece, &mut tally.events)).transpose()?;
    if let Some(opened) = opened.as_ref().filter(|opened| opened.was_changed || opened.instance.dir != instance.dir) {
        plan = piece.plan(ws, ConfigDir::instance(ws.store, &opened.instance));
    }
    tally.check_sweep(ws.store, instance.base(), &plan);
    let report = if opened.is_some() { plan.apply(&ws.store.budget, ws.progress) } else { plan.into_forecast() };
    let line = tally.line(instance.root, instance.record.which.name);
    line.report.absorb(report);
    line.remark = line.remark.take().or(remark);
    Ok(())
}
