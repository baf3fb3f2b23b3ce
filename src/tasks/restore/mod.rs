//! `--restore`: unpack and check everything, then make a copy plan for each piece, into its project's instance.

mod destination;
mod source;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use destination::Destination;
use source::Piece;

use super::tally::Tally;
use crate::catalog::{self, Footprint};
use crate::claude::entries::PROJECTS;
use crate::claude::records;
use crate::lifecycle::{Event, adopt, transfers};
use crate::model::Rename;
use crate::os::path::resolve;
use crate::ownership::{Locator, Sighting};
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::transfer::archive::Unpacked;
use crate::transfer::{ConfigDir, CopyPlan, Item};

pub fn run(ws: Workspace, file: &Path, renames: &[Rename], dry_run: bool) -> Result<Tally> {
    let failed = || format!("nothing was restored from {}", file.display());
    let unpacked = (!file.is_dir()).then(|| Unpacked::new(file, &ws.store.dir, ws.progress)).transpose();
    let unpacked = unpacked.with_context(failed)?;
    let dir = unpacked.as_ref().map_or_else(|| resolve(file), |unpacked| unpacked.dir.clone());
    let mut tally = Tally::default();
    let mut pieces = source::pieces(ws, &dir, renames, &mut tally).with_context(failed)?;
    // A new named instance takes its trust from the usual one, so that comes first.
    pieces.sort_by_key(|piece| (piece.part.key.name.is_some(), Reverse(piece.part.last_launched)));

    let waiting = waiting_elsewhere(ws, &pieces)?;
    let dirs: HashSet<_> = pieces.iter().map(|piece| piece.from.dir.join(PROJECTS)).collect();
    ws.progress.as_one("restoring", dirs.iter().map(|dir| Footprint::of(dir).bytes).sum(), |progress| {
        let ws = Workspace { progress, ..ws };
        let mut restore = Restorer { ws, locator: Locator::new(ws), waiting, dry_run, tally };
        for piece in &mut pieces {
            if let Err(e) = restore.piece(piece) {
                restore.tally.fail(e.context(piece.root.display().to_string()));
            }
        }
        restore.tally.events.retain(|event| !matches!(event, Event::Offer(_)));
        Ok(restore.tally)
    })
}

/// The instances that an earlier restore left waiting at roots to which this one brings nothing, by their
/// conversations' ids. A new `--map` may have sent those conversations elsewhere.
fn waiting_elsewhere(ws: Workspace, pieces: &[Piece]) -> Result<HashMap<String, Instance>> {
    let roots: HashSet<_> = pieces.iter().map(|piece| &piece.root).collect();
    let mut waiting = HashMap::new();
    for instance in ws.store.instances()?.iter().filter(|it| it.record.seen.is_waiting && !roots.contains(&it.root)) {
        let transcripts = catalog::conversations_in(&instance.dir).into_iter().flatten();
        waiting.extend(transcripts.filter_map(|it| Some((it.id()?.to_owned(), instance.clone()))));
    }
    Ok(waiting)
}

struct Restorer<'a> {
    ws: Workspace<'a>,
    locator: Locator<'a>,
    waiting: HashMap<String, Instance>,
    dry_run: bool,
    tally: Tally,
}

impl Restorer<'_> {
    fn piece(&mut self, piece: &mut Piece) -> Result<()> {
        let ws = self.ws;
        let destination = Destination::of(&mut self.locator, piece)?;
        let instance = destination.instance().clone();
        let is_in_base = || piece.plan(ws, ConfigDir::base_of(&instance.record.key)).is_empty();
        // What a base had is no news where this machine's base has it too.
        if resolve(&instance.dir) == resolve(&piece.from.dir) || (piece.part.instance.is_none() && is_in_base()) {
            return Ok(());
        }
        let is_waiting = matches!(destination, Destination::Waiting(_));
        let mut plan = piece.plan(ws, ConfigDir::instance(ws.store, &instance));
        let has_history = !plan.copies.is_empty() || plan.prompts.is_some();
        if !has_history && is_waiting && !instance.dir.exists() && piece.part.instance.is_none() {
            // A base has an entry for every folder that Claude ever ran in. Those are not worth an instance.
            self.tally.rest.absorb(plan.exceptions);
            return Ok(());
        }
        let earlier = self.earlier_copy(piece, &plan, &instance);
        let report = if self.dry_run || (plan.is_empty() && earlier.is_none()) {
            self.tally.check_sweep(ws.store, instance.base(), &plan);
            plan.into_forecast()
        } else {
            let project = destination.project(ws);
            let mut opened = destination.open(ws, piece, &mut self.tally.events)?;
            opened.instance.inherit_rules(piece.part.rules.clone())?;
            let has_own_files = piece.has_own_files() && plan.copies.iter().any(|copy| copy.item == Item::OtherFile);
            if has_own_files {
                transfers::make_room(ws, &piece.from, &mut opened.instance)?;
            }
            if has_own_files || opened.was_changed || opened.instance.dir != instance.dir {
                plan = piece.plan(ws, ConfigDir::instance(ws.store, &opened.instance));
            }
            self.tally.check_sweep(ws.store, instance.base(), &plan);
            let mut report = plan.apply(&ws.store.budget, ws.progress);
            if let Some(earlier) = earlier {
                report.absorb(adopt::copy(ws, &earlier, &project, &mut opened.instance, &mut self.tally.events)?);
            }
            report
        };
        let remark = is_waiting.then(|| match instance.root.exists() {
            true => format!("another project is at this path; to take it: claudebox --adopt {}", instance.id),
            false => "not here yet, so it waits for its clone".into(),
        });
        let root = if is_waiting { instance.root } else { self.locator.root_now(&instance) };
        let line = self.tally.line(root, instance.record.key.name);
        line.report.absorb(report);
        line.remark = line.remark.take().or(remark);
        Ok(())
    }

    /// The waiting instance that an earlier restore made of this piece, under another map.
    fn earlier_copy(&self, piece: &Piece, plan: &CopyPlan, into: &Instance) -> Option<Instance> {
        let ids = plan.counterparts.keys().filter_map(|file| records::conversation_id(file));
        let is_its_copy = |other: &&Instance| {
            other.dir != into.dir
                && other.dir.exists()
                && other.record.key.has_same_name_and_base(&into.record.key)
                && piece.sighting().agrees_with(Sighting::of(self.ws.store, other))
        };
        ids.filter_map(|id| self.waiting.get(id)).find(is_its_copy).cloned()
    }
}
