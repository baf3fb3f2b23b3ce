//! What a copy into an instance takes from another instance, or of one conversation.

use std::io;

use anyhow::Result;

use crate::catalog::{Place, TranscriptCopy};
use crate::ownership::{Likeness, Relation, Whereabouts, claims, relation};
use crate::resolve::{Owner, PathMap, Target, Workspace};
use crate::sharing::refresh;
use crate::store::{GivenSetting, Instance, Key, inventory};
use crate::transfer::{ConfigDir, CopyPlan, Picked, Report, Selection, Transfer};

/// One conversation, and none of the trust or the servers around it.
pub fn of_conversation(ws: Workspace, version: &TranscriptCopy, into: &Instance) -> CopyPlan {
    let picked = Picked::transcripts([version.transcript.file.clone()]);
    from_place(ws, &version.place, &picked, into).plan()
}

/// What is picked, with the paths that its project has now.
pub fn from_place<'p>(ws: Workspace, place: &Place, picked: &'p Picked, into: &Instance) -> Transfer<'p> {
    let (from, map) = match place {
        Place::Base(base) => (ConfigDir::base_of(base), PathMap::new(into.record.seen.former_renames())),
        Place::Instance(holder) => {
            let found = relation::whereabouts(ws, holder).ok();
            (
                ConfigDir::instance(ws.store, holder),
                PathMap::of_instance(holder, found.as_ref().and_then(Whereabouts::project)),
            )
        }
    };
    Transfer { from, to: ConfigDir::instance(ws.store, into), selection: Selection::Only(picked), map }
}

/// Another instance's history and own files.
pub fn from_instance<'o>(ws: Workspace, source: &Instance, owner: &'o Owner, into: &Instance) -> Transfer<'o> {
    // Under another base or scope the paths still hold, but a wider instance has more than this project.
    let overlaps = matches!(relation::of(ws, owner.project, source), Ok(Relation::Maybe(Likeness::Overlap)));
    let mut map = PathMap::of_instance(source, None);
    if !overlaps {
        map = map.then(PathMap::between(
            &source.root,
            owner.project,
            source.record.seen.moved_checkouts(&into.record.seen),
        ));
    }
    let selection = if overlaps && !owner.owns(&source.root) { Selection::HistoryOf(owner) } else { Selection::AllOwn };
    Transfer { from: ConfigDir::instance(ws.store, source), to: ConfigDir::instance(ws.store, into), selection, map }
}

/// Readies `into` for the files that `from` has for itself, so that they stay the project's own there too. The
/// caller holds its lock exclusively.
pub fn make_room(ws: Workspace, from: &ConfigDir, into: &mut Instance) -> io::Result<()> {
    let names = inventory::own_names(&from.inventory()?)?;
    let before = into.record.rules.clone();
    into.record.rules.keep_as_own(names.iter().filter_map(|name| name.to_str().map(String::from)));
    if into.record.rules != before {
        into.save_record()?;
    }
    names.iter().try_for_each(|name| refresh::make_room(ws.store, into, name))
}

/// Puts on record the rules under which some history was made. The caller holds the lock exclusively.
pub fn inherit_rules(given: Vec<GivenSetting>, into: &mut Instance) -> io::Result<()> {
    let before = into.record.given.len();
    into.record.add_given(given);
    if into.record.given.len() == before { Ok(()) } else { into.save_record() }
}

/// Makes a copy from another instance.
pub fn apply(ws: Workspace, transfer: Transfer, into: &mut Instance) -> io::Result<Report> {
    if transfer.selection.takes_own_files() {
        make_room(ws, &transfer.from, into)?;
    }
    Ok(transfer.plan().apply(&ws.store.budget, ws.progress))
}

/// For a copy that is of no use in part.
pub(super) fn apply_whole(ws: Workspace, plan: CopyPlan) -> Result<Report> {
    let mut report = plan.apply(&ws.store.budget, ws.progress);
    report.failures.pop().map_or(Ok(report), |e| Err(e.into()))
}

/// Gives an instance that imports nothing the project's trust and local servers: from its usual instance, or else from
/// its base. If this fails, Claude only asks for trust again.
pub(super) fn copy_project_settings(ws: Workspace, target: &Target, into: &Instance) {
    let project = &target.project;
    let mut here = ws.store.find(&[Key::Root(&into.root)]);
    here.retain(|other| other.record.key.name.is_none() && other.record.key.has_same_base(&target.key));
    let (from, owner) = match here.iter().find(|usual| relation::of(ws, project, usual).is_ok_and(Relation::is_proved))
    {
        Some(usual) => (ConfigDir::instance(ws.store, usual), Ok(Owner::new(ws.resolver, project))),
        None => (ConfigDir::base_of(&target.key), claims::owner(ws, project, &into.record.seen)),
    };
    let Ok(owner) = owner else { return };
    let selection = Selection::Settings(&owner);
    let plan = Transfer { from, to: ConfigDir::instance(ws.store, into), selection, map: PathMap::default() }.plan();
    plan.apply(&ws.store.budget, ws.progress);
}
