//! The copies into an instance: what each pending one stands for, and carrying them out.
//!
//! An import, an adoption and a move all go the same way. The copy is put on record as pending, a
//! [`CopyPlan`] is made and applied, and the record is cleared.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::event::Event;
use super::relocate;
use super::retire::Claim;
use crate::model::Id;
use crate::ownership::offers;
use crate::resolve::{Fit, Owner, Project, Target, Workspace};
use crate::store::trash::Entry;
use crate::store::{Instance, Key, PendingCopy};
use crate::transfer::{ConfigDir, CopyPlan, PathMap, Report, Selection, Transfer};

/// The plans that a pending copy stands for, each with the base or root that it copies from.
pub fn plans(ws: Workspace, target: &Target, into: &Instance, copy: &PendingCopy) -> Result<Vec<(PathBuf, CopyPlan)>> {
    let from_instance = |source: Instance| (source.root.clone(), from_instance(ws, &source, target, into));
    Ok(match copy {
        PendingCopy::Import(_) | PendingCopy::Conversation(_) => {
            let plan = from_base(ws, target, into, copy);
            vec![(plan.from.dir.clone(), plan)]
        }
        PendingCopy::Adopt(id) => adoption_source(ws, into, *id)?.into_iter().map(from_instance).collect(),
        PendingCopy::Move { project, .. } => {
            relocate::sources(ws, into, *project).into_iter().map(from_instance).collect()
        }
        PendingCopy::Checkouts(renames) => {
            let from = renames.first().map(|rename| rename.from.clone()).unwrap_or_default();
            vec![(from, relocate::within_instance(ws, into, renames))]
        }
    })
}

/// Makes every pending copy, and leaves on record those that a later launch should try again. The caller
/// holds the instance's lock exclusively.
pub fn finish_pending(ws: Workspace, target: &Target, into: &mut Instance, events: &mut Vec<Event>) {
    let mut still_pending = Vec::new();
    for copy in &into.record.pending {
        let rest = match copy {
            PendingCopy::Import(_) | PendingCopy::Conversation(_) => {
                let plan = from_base(ws, target, into, copy);
                let (from, report) = (plan.from.dir.clone(), plan.apply(&ws.store.budget, ws.progress));
                Ok(conclude(copy, from, report, events))
            }
            PendingCopy::Adopt(id) => adopt(ws, target, into, *id, events),
            PendingCopy::Move { project, copied_once } => {
                relocate::follow(ws, target, into, *project, *copied_once, events)
            }
            PendingCopy::Checkouts(renames) => relocate::follow_checkouts(ws, into, renames, events),
        };
        still_pending.extend(rest.unwrap_or_else(|e| {
            events.push(Event::Warning(e.context("cannot finish copying this project's history")));
            Some(copy.clone())
        }));
    }
    if still_pending != into.record.pending {
        into.record.pending = still_pending;
        events.extend(into.save_record().err().map(Event::warning));
    }
}

/// Reports a copy whose source stays as it is, and returns it if it is to be tried again.
fn conclude(copy: &PendingCopy, from: PathBuf, report: Report, events: &mut Vec<Event>) -> Option<PendingCopy> {
    let is_finished = !report.is_worth_retrying;
    events.push(Event::Copied { copy: copy.clone(), from, report, is_finished });
    (!is_finished).then(|| copy.clone())
}

pub fn from_base(ws: Workspace, target: &Target, into: &Instance, copy: &PendingCopy) -> CopyPlan {
    let (own_base, owner) = (ConfigDir::base_of(&target.which), &Owner::new(ws.resolver, &target.project));
    let (from, selection) = match copy {
        PendingCopy::Conversation(id) => (own_base, Selection::Conversation(owner, id)),
        PendingCopy::Import(Some(base)) => (ConfigDir::base(base), Selection::HistoryOf(owner)),
        _ => (own_base, Selection::HistoryOf(owner)),
    };
    Transfer { from, to: ConfigDir::instance(ws.store, into), selection, map: PathMap::default() }.plan()
}

pub fn export(ws: Workspace, instance: &Instance, to: ConfigDir, map: PathMap) -> CopyPlan {
    Transfer { from: ConfigDir::instance(ws.store, instance), to, selection: Selection::AllHistory, map }.plan()
}

/// Gives an instance that imports nothing the project's trust and local servers: from its usual instance,
/// or else from its base, unless what the base has at this path is another project's.
pub fn copy_project_settings(ws: Workspace, target: &Target, into: &Instance) {
    let mut here = ws.store.find(&[Key::Root(&into.root)]);
    here.retain(|other| other.record.which.name.is_none() && other.record.which.has_same_base(&target.which));
    let usual = here.iter().find(|usual| target.project.fit(&usual.record.seen) == Fit::Same);
    let has_moved_away =
        |entry: &Entry| entry.reason().is_ok_and(|reason| reason == crate::store::trash::Reason::Moved);
    let first_id = target.named(None, false).which.id(&into.root);
    let had_predecessor =
        || ws.store.trash().unwrap_or_default().iter().any(|entry| entry.id == first_id && has_moved_away(entry));
    let from = match usual {
        Some(usual) => ConfigDir::instance(ws.store, usual),
        None if here.is_empty() && !had_predecessor() => ConfigDir::base_of(&target.which),
        None => return,
    };
    let selection = Selection::Settings(&Owner::new(ws.resolver, &target.project));
    let plan = Transfer { from, to: ConfigDir::instance(ws.store, into), selection, map: PathMap::default() }.plan();
    // Without them Claude asks for trust again, and no more.
    _ = plan.apply(&ws.store.budget, ws.progress);
}

/// Another instance's history. From one that will not be launched again, all else comes too.
pub fn from_instance(ws: Workspace, source: &Instance, target: &Target, into: &Instance) -> CopyPlan {
    let (project, owner) = (&target.project, Owner::new(ws.resolver, &target.project));
    let has_moved = source.root != project.root
        && (project.shares_a_folder_with(&source.record.seen) || source.is_root_gone().unwrap_or(false));
    // Under another base or scope the paths still hold, but a wider instance has more than this project.
    let is_in_place = !has_moved && ws.store.has_same_home(source) && offers::overlaps(&owner, source);
    let recognised = Project::moved_checkouts(&source.record.seen, &into.record.seen);
    let map = if is_in_place { PathMap::default() } else { PathMap::between(&source.root, project, recognised) };
    let selection = if is_in_place && !owner.owns(&source.root) {
        Selection::HistoryOf(&owner)
    } else if has_moved || Entry::at(&source.dir).is_some() {
        Selection::Everything
    } else {
        Selection::AllHistory
    };
    Transfer { from: ConfigDir::instance(ws.store, source), to: ConfigDir::instance(ws.store, into), selection, map }
        .plan()
}

/// The live instance with this id, or else the latest in the trash.
fn adoption_source(ws: Workspace, into: &Instance, id: Id) -> Result<Option<Instance>> {
    let trashed = ws.store.trash()?.into_iter().filter(|entry| entry.id == id).map(|entry| entry.dir);
    let live = Some(ws.store.instance_dir(id)).filter(|dir| dir.is_dir() && id != into.id);
    live.into_iter().chain(trashed).next().map(|dir| Instance::load(&dir)).transpose()
}

/// A source whose project is gone is retired afterwards.
fn adopt(
    ws: Workspace,
    target: &Target,
    into: &Instance,
    id: Id,
    events: &mut Vec<Event>,
) -> Result<Option<PendingCopy>> {
    let Some(source) = adoption_source(ws, into, id)? else { return Ok(None) };
    let claim = Claim::unused(ws.store, &source.dir)?.with_context(|| format!("{} has moved", source.dir.display()))?;
    let mut report = from_instance(ws, &source, target, into).apply(&ws.store.budget, ws.progress);
    let is_gone = source.is_root_gone()?;
    if is_gone || Entry::at(&source.dir).is_some() {
        report.attempt(crate::user_state::servers::hand_over(ws.store, &source, into));
    }
    if is_gone && report.failures.is_empty() {
        events.extend(claim.retire_into(into)?);
    }
    Ok(conclude(&PendingCopy::Adopt(id), source.root, report, events))
}
