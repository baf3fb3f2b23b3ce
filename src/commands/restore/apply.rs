//! `--restore`: unpack and check everything, then make a copy plan for each piece, into its project's instance.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::cautions::{self, Placed};
use super::destination::Destination;
use super::piece::Piece;
use crate::catalog::{self, Footprint, Place, Transcript, TranscriptCopy};
use crate::claude::entries::PROJECTS;
use crate::claude::{Base, records};
use crate::commands::tally::Tally;
use crate::lifecycle::{Event, Hold, adopt, handover, transfers};
use crate::model::Id;
use crate::os::fs;
use crate::os::path::resolve;
use crate::ownership::{Sighting, Survey};
use crate::resolve::Workspace;
use crate::resolve::search::Reach;
use crate::store::{Instance, InstanceKey};
use crate::transfer::{ConfigDir, CopyPlan, Item, Picked, Report, Selection, Transfer};

pub fn run(ws: Workspace, mut pieces: Vec<Piece>, tally: Tally, dry_run: bool) -> Result<Tally> {
    // A new named instance takes its trust from the usual one, so that comes first.
    pieces.sort_by_key(|piece| (piece.part.key.name.is_some(), Reverse(piece.part.last_launched)));

    let survey = Survey::new(ws, Reach::Nearby, [])?;
    let moved = ws.store.moved_conversations()?;
    let waiting = waiting_elsewhere(&survey, &pieces);
    let dirs: HashSet<_> = pieces.iter().map(|piece| piece.from.dir.join(PROJECTS)).collect();
    ws.progress.as_one("restoring", dirs.iter().map(|dir| Footprint::of(dir).bytes).sum(), |progress| {
        let ws = Workspace { progress, ..ws };
        let mut restore = Restorer {
            ws,
            survey: &survey,
            moved,
            waiting,
            placed: Placed::new(),
            cautioned: HashSet::new(),
            dry_run,
            tally,
        };
        for piece in &mut pieces {
            if let Err(e) = restore.piece(piece) {
                restore.tally.fail(e.context(piece.root.display().to_string()));
            }
        }
        restore.tally.events.retain(|event| !matches!(event, Event::Offer(_)));
        if !dry_run {
            restore.tally.events.extend(cautions::about_misplaced(ws.store, &restore.placed)?);
        }
        Ok(restore.tally)
    })
}

fn why_it_waits(piece: &Piece, instance: &Instance) -> String {
    if instance.root.exists() {
        format!(
            "the project at this path has another remote or no commit in common; to give it this history, run there: claudebox --adopt {}",
            instance.id
        )
    } else if let Some(old) = piece.unplaced_path() {
        format!("was {}; to place it, restore again with --map", old.display())
    } else if piece.seen.lineage.is_some() {
        "not here yet, so it waits for its clone".into()
    } else {
        "not here yet, so it waits for its folder".into()
    }
}

/// The instances that an earlier restore left waiting, and that no piece of this restore goes to, by their
/// conversations' ids. A new `--map` may have sent those conversations elsewhere.
fn waiting_elsewhere(survey: &Survey, pieces: &[Piece]) -> HashMap<String, Instance> {
    let by_root = pieces.iter().into_group_map_by(|piece| &piece.root);
    let is_still_meant = |instance: &Instance| {
        let sighting = Sighting::of(survey.ws.store, instance);
        let mut here = by_root.get(&instance.root).into_iter().flatten();
        here.any(|piece| piece.seen.goes_by_path || piece.sighting().agrees_with(sighting))
    };
    let mut waiting = HashMap::new();
    for instance in survey.current().filter(|it| it.record.seen.is_waiting && !it.is_in_trash() && !is_still_meant(it))
    {
        let transcripts = catalog::conversations_in(&instance.dir).into_iter().flatten();
        waiting.extend(transcripts.filter_map(|it| Some((it.id()?.to_owned(), instance.clone()))));
    }
    waiting
}

struct Restorer<'a> {
    ws: Workspace<'a>,
    survey: &'a Survey<'a>,
    /// The instance that each moved conversation went to.
    moved: HashMap<String, Id>,
    waiting: HashMap<String, Instance>,
    placed: Placed,
    /// The instances whose base has been looked at.
    cautioned: HashSet<PathBuf>,
    dry_run: bool,
    tally: Tally,
}

impl Restorer<'_> {
    fn piece(&mut self, piece: &mut Piece) -> Result<()> {
        let ws = self.ws;
        let destination = Destination::of(self.survey, piece)?;
        let instance = destination.instance().clone();
        self.follow_moved_conversations(piece, &instance)?;
        let is_in_base = || piece.plan(ws, ConfigDir::base_of(&instance.record.key)).is_empty();
        // History from the other machine's base needs no copy if this machine's base has it too.
        if resolve(&instance.dir) == resolve(&piece.from.dir) || (piece.part.instance.is_none() && is_in_base()) {
            return Ok(());
        }
        let is_waiting = matches!(destination, Destination::Waiting(_));
        let plan = piece.plan(ws, ConfigDir::instance(ws.store, &instance));
        let has_history = !plan.copies.is_empty() || plan.prompts.is_some();
        if !has_history && is_waiting && !fs::exists(&instance.dir)? && piece.part.instance.is_none() {
            // A base has an entry for every folder that Claude ever ran in. Those are not worth an instance.
            if !plan.project_entries.lacking.is_empty() {
                let why = "this folder is not here, and the backup has only its trust and local servers";
                self.tally.rest.left.push((instance.root, why));
            }
            self.tally.rest.absorb(plan.exceptions);
            return Ok(());
        }
        if has_history && piece.custom_base().is_some() && self.cautioned.insert(instance.dir.clone()) {
            self.tally.events.extend(cautions::about_base(ws, piece, &instance));
        }
        self.tally.events.extend(cautions::about_servers(piece, &plan, &instance.root)?);
        let earlier = self.earlier_copy(piece, &plan, &instance);
        let ids: Vec<_> =
            plan.counterparts.keys().filter_map(|file| records::conversation_id(file)).map(String::from).collect();
        let report = if self.dry_run || (plan.is_empty() && earlier.is_none()) {
            self.tally.check_sweep(ws.store, instance.base(), &plan);
            self.tally.counted.once(plan, CopyPlan::into_forecast)
        } else {
            self.copy(piece, destination, plan, earlier)?
        };
        let remark = if is_waiting { Some(why_it_waits(piece, &instance)) } else { None };
        let root = if is_waiting { instance.root.clone() } else { self.survey.root_now(&instance) };
        for id in ids {
            self.placed.entry(id).or_default().extend([root.clone(), instance.root.clone()]);
        }
        let line = self.tally.line(root, instance.record.key.name);
        line.report.absorb(report);
        line.remarks.extend(remark);
        Ok(())
    }

    /// `plan` was made before the destination was opened. `earlier` is adopted afterwards.
    fn copy(
        &mut self,
        piece: &Piece,
        destination: Destination,
        mut plan: CopyPlan,
        earlier: Option<Instance>,
    ) -> Result<Report> {
        let ws = self.ws;
        let project = destination.project(ws);
        let mut opened = destination.open(ws, piece, &mut self.tally.events)?;
        let into = &mut opened.instance;
        transfers::inherit_rules(piece.part.given.clone(), into)?;
        let has_own_files = piece.history.is_none() && plan.copies.iter().any(|copy| copy.item == Item::OtherFile);
        if has_own_files {
            transfers::make_room(ws, &piece.from, into)?;
        }
        if has_own_files || opened.was_changed || into.dir != plan.to.dir {
            plan = piece.plan(ws, ConfigDir::instance(ws.store, into));
        }
        self.tally.check_sweep(ws.store, into.base(), &plan);
        let mut report = plan.apply(&ws.store.budget, ws.progress);
        if let Some(earlier) = earlier {
            report.absorb(adopt::copy(ws, &earlier, &project, into, &mut self.tally.events)?);
        }
        Ok(report)
    }

    /// Takes out of the piece each conversation that has gone to another project since. That project gets what is new of it.
    fn follow_moved_conversations(&mut self, piece: &mut Piece, own: &Instance) -> Result<()> {
        if self.moved.is_empty() {
            return Ok(());
        }
        for transcript in catalog::conversations_in(&piece.from.dir) {
            let transcript = transcript?;
            let went_to = transcript.id().and_then(|id| self.moved.get(id)).filter(|id| **id != own.id);
            if let Some(holder) = went_to.and_then(|id| self.survey.current().find(|it| it.id == *id))
                && !piece.from.withheld.contains(&transcript.file)
            {
                self.restore_moved(piece, &transcript, holder)?;
                piece.from.withheld.push(transcript.file);
            }
        }
        Ok(())
    }

    fn restore_moved(&mut self, piece: &Piece, transcript: &Transcript, holder: &Instance) -> Result<()> {
        let ws = self.ws;
        let picked = Picked { transcripts: vec![transcript.file.clone()], ..Picked::default() };
        let (from, to) = (piece.from.clone(), ConfigDir::instance(ws.store, holder));
        let plan = Transfer { from, to, selection: Selection::Only(&picked), map: piece.map.clone() }.plan();
        if !plan.copies.iter().any(|copy| copy.item == Item::Conversation) {
            self.tally.rest.failures.extend(plan.exceptions.failures);
            return Ok(());
        }
        let root = self.survey.root_now(holder);
        self.tally.check_sweep(ws.store, holder.base(), &plan);
        let _hold = Hold::take(ws.store, &holder.dir, &ws.store.budget)?;
        let report = if self.dry_run {
            plan.into_forecast()
        } else if catalog::folders_by_conversation(&holder.dir)?.contains_key(transcript.id().unwrap_or_default()) {
            plan.apply(&ws.store.budget, ws.progress)
        } else {
            // The moved copy has been swept, so the move is made again, as from a base.
            let place = Place::Base(InstanceKey::usual(Base::custom(&piece.from.dir), piece.from.known_as.clone()));
            let copy = TranscriptCopy { transcript: transcript.clone(), place: place.into() };
            handover::give(ws, &copy, holder, &root, &mut self.tally.events)?
        };
        self.tally.line(root, None).report.absorb(report);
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
