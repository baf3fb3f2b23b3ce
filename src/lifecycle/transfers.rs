//! What a copy into an instance takes from a base, from another instance, or of one conversation.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use crate::catalog::{Place, Version};
use crate::claude::Base;
use crate::ownership::{Locator, Relation, Whereabouts, in_base};
use crate::resolve::{Owner, Target, Workspace};
use crate::sharing::refresh;
use crate::store::{Instance, Key, inventory};
use crate::transfer::{ConfigDir, CopyPlan, PathMap, Period, Picked, Report, Selection, Transfer};

/// The project's history in `base`, or else in its own base.
pub fn from_base(ws: Workspace, target: &Target, into: &Instance, base: Option<&Base>) -> CopyPlan {
    let mut from = base.map_or_else(|| ConfigDir::base_of(&target.key), ConfigDir::base);
    let mut trouble = Report::default();
    let owner = Owner::new(ws.resolver, &target.project);
    let usual = target.named(None, false).key;
    let others_until = trouble.attempt(in_base::others_until(&mut Locator::new(ws), &target.project, &usual));
    from.period = others_until.flatten().map_or(Period::Any, Period::After);
    from.withheld = trouble.attempt(in_base::moved_on(ws.store, &from.dir, &owner, Some(into))).unwrap_or_default();
    let to = ConfigDir::instance(ws.store, into);
    let mut plan = Transfer { from, to, selection: Selection::HistoryOf(&owner), map: PathMap::default() }.plan();
    plan.exceptions.absorb(trouble);
    plan
}

/// One conversation, and none of the trust or the servers around it.
pub fn of_conversation(ws: Workspace, version: &Version, into: &Instance) -> CopyPlan {
    let picked = Picked { transcripts: vec![version.transcript.file.clone()], ..Picked::default() };
    from_place(ws, &version.place, &picked, into).plan()
}

/// What is picked, with the paths that its project has now.
pub fn from_place<'p>(ws: Workspace, place: &Place, picked: &'p Picked, into: &Instance) -> Transfer<'p> {
    let (from, map) = match place {
        Place::Base(base) => (ConfigDir::base_of(base), PathMap::default()),
        Place::Instance(holder) => {
            let map =
                match Locator::new(ws).near(Some(&into.root)).whereabouts(holder).ok().and_then(Whereabouts::project) {
                    Some(project) => PathMap::since(&holder.root, &holder.record.seen, project),
                    None => PathMap::default(),
                };
            (ConfigDir::instance(ws.store, holder), map)
        }
    };
    Transfer { from, to: ConfigDir::instance(ws.store, into), selection: Selection::Only(picked), map }
}

/// Another instance's history and own files. From one that will not be launched again, all else comes too.
pub fn from_instance<'o>(ws: Workspace, source: &Instance, owner: &'o Owner, into: &Instance) -> Transfer<'o> {
    let project = owner.project;
    let relation = Locator::new(ws).relate_to(project, source);
    // Under another base or scope the paths still hold, but a wider instance has more than this project.
    let overlaps = relation == Relation::Overlaps;
    let map = if overlaps {
        PathMap::default()
    } else {
        PathMap::between(&source.root, project, source.record.seen.moved_checkouts(&into.record.seen))
    };
    let selection = if overlaps && !owner.owns(&source.root) {
        Selection::HistoryOf(owner)
    } else if relation == Relation::Moved || source.is_in_trash() || !source.root.exists() {
        Selection::Everything
    } else {
        Selection::AllOwn
    };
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

/// Puts on record that what comes filed under these checkouts is this project's, whoever has those paths now.
pub fn remember_checkouts(paths: impl Iterator<Item = PathBuf>, into: &mut Instance) -> io::Result<()> {
    let before = into.record.seen.clone();
    into.record.seen.remember_checkouts(paths);
    if into.record.seen == before { Ok(()) } else { into.save_record() }
}

/// Makes a copy from the instance `source`.
pub fn apply(ws: Workspace, transfer: Transfer, source: &Instance, into: &mut Instance) -> io::Result<Report> {
    // Until `git worktree repair`, nothing else says that a worktree's new path is this project's.
    let checkouts = source.record.seen.other_checkouts().flat_map(|old| [old.into(), transfer.map.apply(old)]);
    remember_checkouts(checkouts, into)?;
    if transfer.selection.takes_own_files() {
        make_room(ws, &transfer.from, into)?;
    }
    Ok(transfer.plan().apply(&ws.store.budget, ws.progress))
}

/// For a copy that is of no use in part.
pub(super) fn apply_whole(ws: Workspace, transfer: Transfer) -> Result<Report> {
    let mut report = transfer.plan().apply(&ws.store.budget, ws.progress);
    report.failures.pop().map_or(Ok(report), |e| Err(e.into()))
}

/// Gives an instance that imports nothing the project's trust and local servers: from its usual instance,
/// or else from its base, unless what the base has at this path may be another project's.
pub(super) fn copy_project_settings(ws: Workspace, target: &Target, into: &Instance) {
    let mut here = ws.store.find(&[Key::Root(&into.root)]);
    here.retain(|other| other.record.key.name.is_none() && other.record.key.has_same_base(&target.key));
    let mut locator = Locator::new(ws);
    let usual = here.iter().find(|usual| locator.relate_to(&target.project, usual).is_proved());
    let had_predecessor = in_base::is_barred(ws, &target.project, &target.named(None, false).key);
    let from = match usual {
        Some(usual) => ConfigDir::instance(ws.store, usual),
        None if here.is_empty() && !had_predecessor => ConfigDir::base_of(&target.key),
        None => return,
    };
    let selection = Selection::Settings(&Owner::new(ws.resolver, &target.project));
    let plan = Transfer { from, to: ConfigDir::instance(ws.store, into), selection, map: PathMap::default() }.plan();
    // If this fails, Claude only asks for trust again.
    _ = plan.apply(&ws.store.budget, ws.progress);
}
