//! Which instance is a target's, and what has to happen before Claude can run in it. Nothing here writes.
//!
//! An instance belongs to one project, not to whatever is at its path. In order of preference, a target gets:
//!
//! 1. the instance that has seen this very folder, at this root or else at another;
//! 2. the instance at its root whose project it replaces, as a fresh clone or a restored copy does;
//! 3. a new one.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::offers::{self, Offer};
use super::relation::{self, Relation, Sighting};
use super::{claims, rules};
use crate::catalog::{TranscriptCopy, salvage};
use crate::claude::entries::PROJECTS;
use crate::model::{Id, Identity, Rename, Scope};
use crate::os::fs;
use crate::resolve::search::{Reach, Search};
use crate::resolve::{ExtraCopy, PathMap, Target, Workspace};
use crate::store::{ACCOUNT_ANCESTOR, GivenSetting, Instance, Key, Move, NewerFormat, PendingCopy, recorded_root};

pub struct Preparation {
    pub step: Step,
    /// The instance as it will be on record, with the copies that are to be made into it.
    pub wanted: Instance,
    /// The instance as it is on record now.
    pub recorded: Option<Instance>,
    /// Why that record could not be read. It is written again.
    pub damage: Option<anyhow::Error>,
    /// Whether a slot of its root is known to lead to it.
    pub is_linked: bool,
    /// The project's instances with other names and bases that still have an earlier root.
    pub left_behind: Vec<Instance>,
    pub offers: Vec<Offer>,
    /// A conversation that is to be resumed in it, and that it has to get a copy of first.
    pub resumed: Option<TranscriptCopy>,
    /// The rules under which history from elsewhere was made. A launch checks these, and takes them off the record.
    pub given: Vec<GivenSetting>,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    Ready,
    /// Bring it back from the trash.
    Restore,
    Create,
    /// Its project has been renamed, so its history is to be filed under the new root.
    Relocate,
    /// A copy into it is pending, or a part of a move.
    FinishCopy,
}

pub fn plan(ws: Workspace, target: &Target) -> Result<Preparation> {
    let mut plan = choose(ws, target)?;
    plan.given = plan.wanted.record.given.clone();
    if target.account.is_some() {
        target.check_isolation(ws.resolver, plan.recorded.as_ref())?;
    }
    if target.settles_rules() {
        plan.wanted.record.given.clear();
    }
    if let Some(ExtraCopy { copy, given, former_root }) = target.extra_copy.clone() {
        let record = &mut plan.wanted.record;
        record.add_pending(copy);
        record.add_given(given);
        if let Some(from) = former_root {
            record.seen.add_former_root(from);
        }
    }
    if plan.step == Step::Ready && plan.wanted.record.has_unfinished_copies() {
        plan.step = Step::FinishCopy;
    }
    Ok(plan)
}

fn choose(ws: Workspace, target: &Target) -> Result<Preparation> {
    let store = ws.store;
    let project = &target.project;
    if let Some(pinned) = &target.pinned {
        // By now it may be back from the trash.
        let dir = match Id::at(pinned) {
            Some(id) if !pinned.exists() => store.instance_dir(id),
            _ => pinned.clone(),
        };
        return Ok(existing(ws, target, Instance::load(&dir)?));
    }

    let mut known = Vec::new();
    let mut damaged = Vec::new();
    for id in store.in_slots(&target.key, &project.root) {
        let dir = store.instance_dir(id?);
        match Instance::load(&dir) {
            // A routine launch ends here, without reading the index.
            Ok(instance)
                if instance.root == project.root && Sighting::of(store, &instance).has_a_folder_of(project) =>
            {
                return Ok(Preparation { is_linked: true, ..existing(ws, target, instance) });
            }
            Ok(instance) => known.push(instance),
            Err(e) if e.is::<NewerFormat>() => return Err(e),
            Err(e) => damaged.push((dir, e)),
        }
    }

    let folders = project.identity.iter().cloned().chain(Identity::of(&project.root));
    let keys: Vec<_> = folders.map(|folder| Key::of_folder(folder.id)).chain([Key::Root(&project.root)]).collect();
    let mut seen: HashSet<_> = known.iter().map(|instance| instance.dir.clone()).collect();
    known.extend(store.find(&keys).into_iter().filter(|instance| seen.insert(instance.dir.clone())));
    let mut search = Search::new(&store.home, Reach::Nearby);
    let mut proved = Vec::new();
    for instance in known {
        // Only a likeness can fail to be checked.
        let relation = Sighting::of(store, &instance).relate(ws, project, &mut search).unwrap_or(Relation::No);
        log::debug!("the project of instance {} was at {}: {relation:?}", instance.id, instance.root.display());
        if relation.is_proved() {
            proved.push((relation, instance));
        }
    }
    proved.sort_by_cached_key(|(relation, it)| {
        (*relation == Relation::Same, it.root == project.root, !it.is_in_trash(), it.last_launched())
    });
    let (mut own, mut left_behind): (Vec<_>, Vec<_>) =
        proved.into_iter().map(|(_, it)| it).partition(|it| it.record.key.has_same_name_and_base(&target.key));
    let is_known = !left_behind.is_empty();
    left_behind.retain(|other| other.root != project.root);

    let plan = if let Some(recorded) = own.pop() {
        let mut plan = existing(ws, target, recorded);
        if own.iter().any(|other| other.root != project.root) {
            plan.wanted.record.add_pending(PendingCopy::Duplicates);
            plan.wanted.record.add_given(own.into_iter().flat_map(|other| other.record.given));
        }
        plan
    } else if let Some(plan) = damaged.into_iter().find_map(|(dir, damage)| repair(ws, target, dir, damage)) {
        plan
    } else {
        let mut wanted = new_instance(ws, target)?;
        let (offers, forerunners) = offers::find(ws, target, &wanted, |_| true);
        if !is_known {
            // History needs proof, but a likeness is enough to ask before another login pays.
            wanted.record.add_given(forerunners.iter().flat_map(|other| rules::to_pass_on(ws, other)));
        }
        Preparation { offers, ..Preparation::of(Step::Create, wanted, None) }
    };
    Ok(Preparation { left_behind, ..plan })
}

impl Preparation {
    fn of(step: Step, wanted: Instance, recorded: Option<Instance>) -> Self {
        Self {
            step,
            wanted,
            recorded,
            damage: None,
            is_linked: false,
            left_behind: Vec::new(),
            offers: Vec::new(),
            resumed: None,
            given: Vec::new(),
        }
    }
}

fn existing(ws: Workspace, target: &Target, recorded: Instance) -> Preparation {
    let project = &target.project;
    let mut wanted = target.instance(ws.resolver, ws.store, recorded.id, Some(&recorded.record));
    let (then, now) = (&recorded.record.seen, &wanted.record.seen);
    let moved_checkouts = if then.host.is_this() { then.moved_checkouts(now) } else { Vec::new() };
    let renames = PathMap::between(&recorded.root, project, moved_checkouts).into_renames();

    // `git init` has made one project of what were several.
    let has_grown = then.lineage.is_none() && now.lineage.is_some() && then.identity != now.identity;
    let scope = wanted.record.rules.scope;
    let is_new = |it: &Identity| it.path == project.natural_root && then.checkouts.iter().all(|old| old.id != it.id);
    let offers = if has_grown || scope != recorded.record.rules.scope {
        offers::find(ws, target, &wanted, |_| true).0
    } else if scope == Scope::Path && now.checkouts.iter().any(is_new) {
        offers::find(ws, target, &wanted, Offer::is_of_a_lookalike).0
    } else {
        Vec::new()
    };
    if !renames.is_empty() {
        note_move(ws, &recorded, renames, &mut wanted.record.moves);
    }
    let step = match recorded.is_in_trash() {
        true => Step::Restore,
        false if recorded.root != wanted.root => Step::Relocate,
        false => Step::Ready,
    };
    Preparation { offers, ..Preparation::of(step, wanted, Some(recorded)) }
}

/// Lists all that the instance has now, since any conversation may name a path that has moved.
fn note_move(ws: Workspace, instance: &Instance, renames: Vec<Rename>, moves: &mut Vec<Move>) {
    // What is still on its way goes to where its checkout is now.
    for earlier in moves.iter_mut() {
        earlier.renames = PathMap::new(earlier.renames.clone()).then(PathMap::new(renames.clone())).into_renames();
    }
    let listed: HashSet<_> = moves.iter().flat_map(|earlier| &earlier.files).collect();
    let projects = instance.dir.join(PROJECTS);
    // The launch that follows the move lists the folders again, and says what cannot be read.
    let entries = |dir: &PathBuf| fs::entries(dir).unwrap_or_default();
    let files = entries(&projects).into_iter().flat_map(|folder| entries(&folder));
    let files = files.filter_map(|file| Some(file.strip_prefix(&projects).ok()?.to_owned()));
    let files = files.filter(|file| !listed.contains(file)).collect();
    moves.push(Move { renames, files, noticed: ws.store.now, is_begun: false });
}

/// The instance that a project would get beside any others at its root.
pub fn new_instance(ws: Workspace, target: &Target) -> io::Result<Instance> {
    let Workspace { store, resolver, .. } = ws;
    let project = &target.project;
    // An id in the trash stays taken if that instance may come back, or if it is another project's: the user may
    // have noted the id, and it must not come to name this one.
    let trash = store.trash().unwrap_or_default();
    let is_reserved = |id: Id| {
        let is_own = |it: Instance| relation::of(ws, project, &it).is_ok_and(Relation::is_proved);
        trash.iter().any(|it| it.id == id && (it.may_return() || !Instance::load(&it.dir).is_ok_and(is_own)))
    };
    let mut id = target.key.slot(&project.root, 0);
    for slot in target.key.slots(&project.root) {
        id = slot;
        if store.occupant(slot)?.is_none() && !is_reserved(slot) {
            break;
        }
    }
    let mut wanted = target.instance(resolver, store, id, None);
    if target.key.name.is_none() {
        // The import says so if the claim cannot be read.
        let claim = claims::of_checkout(ws, &project.root, None, &wanted.record.seen).unwrap_or_default();
        let removed = claim.tenures.last().and_then(|tenure| tenure.removed);
        wanted.record.taken_until = removed.filter(|(id, _)| *id == target.key.slot(&project.root, 0)).map(|it| it.1);
    }
    Ok(wanted)
}

/// A slot of this root leads to the folder, so a damaged record of this project's can be written again.
fn repair(ws: Workspace, target: &Target, dir: PathBuf, damage: anyhow::Error) -> Option<Preparation> {
    let has_left = recorded_root(&dir).is_ok_and(|root| root != target.project.root && root.is_dir());
    if has_left || !dir.is_dir() {
        return None;
    }
    let mut recorded = salvage::guess(ws.store, ws.resolver, target, &dir)?;
    // There is no telling whose login it holds.
    recorded.record.login.may_mix_accounts = recorded.our_file(ACCOUNT_ANCESTOR).exists();
    let is_its_own = relation::of(ws, &target.project, &recorded).is_ok_and(Relation::is_proved);
    is_its_own.then(|| Preparation { damage: Some(damage), ..existing(ws, target, recorded) })
}
