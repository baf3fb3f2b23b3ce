//! Which instance is a target's, and what has to happen before Claude can run in it. Nothing here writes.
//!
//! An instance belongs to one project, not to whatever is at its path. In order of preference, a target gets:
//!
//! 1. the instance at its root that has seen this very folder;
//! 2. a new one, filled from the instance that has seen this very folder at another path;
//! 3. the instance at its root whose project it replaces, as a fresh clone or a restored copy does;
//! 4. a new one.

use std::io;

use anyhow::Result;

use super::locator::{Locator, Relation};
use super::offers::{self, Forerunners, Offer};
use super::sighting::Sighting;
use super::{checkouts, former_rules, in_base};
use crate::catalog::{Version, salvage};
use crate::model::{Id, Identity, Scope};
use crate::resolve::{Target, Workspace};
use crate::store::trash::{Reason, TrashEntry};
use crate::store::{ACCOUNT_ANCESTOR, FormerRules, Instance, Key, NewerFormat, PendingCopy};

pub struct Preparation {
    pub step: Step,
    /// The instance as it will be on record, with the copies that are to be made into it.
    pub wanted: Instance,
    /// The instance as it is on record now.
    pub recorded: Option<Instance>,
    /// Why that record could not be read. It is written again.
    pub damage: Option<anyhow::Error>,
    /// The project's instances at earlier paths, of any name and base.
    pub left_behind: Vec<Instance>,
    pub offers: Vec<Offer>,
    /// A conversation that is to be resumed in it, and that it has to get a copy of first.
    pub resumed: Option<Version>,
    /// The rules from before a move or a restore. For a launch, `wanted` is without those that it settles.
    pub former_rules: Option<FormerRules>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Ready,
    /// Bring it back from the trash.
    Restore,
    Create,
    /// Create it, to be filled from the project's instance at an earlier path.
    Relocate,
    /// It exists, and a copy into it is pending.
    FinishCopy,
}

pub fn plan(ws: Workspace, target: &Target) -> Result<Preparation> {
    let mut plan = choose(&mut Locator::new(ws), target)?;
    plan.former_rules = former_rules::to_check(&plan.wanted.record, &target.project);
    if target.account.is_some() {
        target.check_isolation(ws.resolver, &Vec::from_iter(plan.recorded.iter().chain(&plan.left_behind)))?;
        former_rules::settle(&mut plan.wanted.record, target);
    }
    if let Some(copy) = &target.extra_copy {
        plan.wanted.record.add_pending(copy.clone());
        plan.wanted.record.adopted_folders.extend(target.adopted_folder);
        if plan.step == Step::Ready {
            plan.step = Step::FinishCopy;
        }
    }
    Ok(plan)
}

fn choose(locator: &mut Locator, target: &Target) -> Result<Preparation> {
    let store = locator.ws.store;
    let project = &target.project;
    if let Some(pinned) = &target.pinned {
        // By now it may be back from the trash.
        let live = Id::at(pinned).map(|id| store.instance_dir(id)).filter(|_| !pinned.exists());
        return Ok(existing(locator, target, Instance::load(live.as_ref().unwrap_or(pinned))?, Vec::new()));
    }
    let first = match Instance::load(&store.instance_dir(target.key.id(&project.root))) {
        Err(e) if e.is::<NewerFormat>() => return Err(e),
        loaded => loaded.ok(),
    };
    // A routine launch ends here, without reading the index.
    if let Some(first) = &first
        && !first.record.pending.iter().any(is_move)
        && locator.relate_to(project, first) == Relation::Same
    {
        return Ok(existing(locator, target, first.clone(), Vec::new()));
    }

    let folders = project.identity.iter().cloned().chain(Identity::of(&project.root));
    let keys: Vec<_> = folders.map(|folder| Key::of_folder(folder.id)).chain([Key::Root(&project.root)]).collect();
    let mut known = store.find(&keys);
    // The index is only a cache, and this one has been read already.
    known.retain(|instance| first.as_ref().is_none_or(|first| first.dir != instance.dir));
    known.splice(..0, first);
    let is_like_target = |other: &Instance| other.record.key.has_same_name_and_base(&target.key);
    let (mut here, mut left_behind): (Vec<_>, Vec<_>) = known.into_iter().partition(|other| other.root == project.root);
    let is_beside_own = target.key.name.is_some() && here.iter().any(|it| locator.relate_to(project, it).is_proved());
    here.retain(is_like_target);
    left_behind.retain(|old| locator.relate_to(project, old) == Relation::Moved);

    let mut latest = |relation| {
        let related = here.iter().filter(|other| locator.relate_to(project, other) == relation);
        related.max_by_key(|other| (!other.is_in_trash(), other.last_launched())).cloned()
    };
    let has_moved = left_behind.iter().any(is_like_target);
    if let Some(own) = latest(Relation::Same).or_else(|| if has_moved { None } else { latest(Relation::Successor) }) {
        return Ok(existing(locator, target, own, left_behind));
    }
    if let Some(repaired) = repair(locator, target).filter(|_| !has_moved) {
        return Ok(repaired);
    }
    let mut wanted = new_instance(locator, target, &here, &left_behind)?;
    if !has_moved && !is_beside_own {
        // History needs proof, but a likeness is enough to ask before another login pays.
        let Forerunners { elsewhere, here } = offers::forerunners(locator, target, &wanted);
        wanted.record.add_former_rules(former_rules::inherited(locator.ws, project, &wanted, &elsewhere));
        here.into_iter().for_each(|other| wanted.record.add_former_rules(other.record.former_rules));
    }
    let step = if has_moved { Step::Relocate } else { Step::Create };
    let offers = offers::find(locator, target, &wanted, |relation| !has_moved || relation == Relation::Overlaps);
    Ok(Preparation {
        step,
        wanted,
        recorded: None,
        damage: None,
        left_behind,
        offers,
        resumed: None,
        former_rules: None,
    })
}

fn existing(locator: &mut Locator, target: &Target, recorded: Instance, left_behind: Vec<Instance>) -> Preparation {
    let ws = locator.ws;
    let project = &target.project;
    let mut wanted = target.instance(ws.resolver, ws.store, recorded.record.key.slot, Some(&recorded.record));
    let then = &recorded.record.seen;
    let now = &wanted.record.seen;
    // `git init` has made one project of what were several.
    let has_grown = then.lineage.is_none() && now.lineage.is_some() && then.identity != now.identity;
    let scope = wanted.record.rules.scope;
    let is_new = |it: &Identity| it.path == project.natural_root && then.checkouts.iter().all(|old| old.id != it.id);
    let has_newcomer = scope == Scope::Path && now.checkouts.iter().any(is_new);
    let offers = if has_grown || scope != recorded.record.rules.scope {
        offers::find(locator, target, &wanted, |_| true)
    } else if has_newcomer {
        offers::find(locator, target, &wanted, |relation| relation == Relation::Lookalike)
    } else {
        Vec::new()
    };
    // Under a scope, a repository can move out from under a rule while the root stays.
    if then != now {
        let mut earlier =
            if has_newcomer { offers::forerunners(locator, target, &wanted).elsewhere } else { Vec::new() };
        earlier.extend((scope != Scope::Path).then(|| recorded.clone()));
        let former_path = |it: &Instance| Sighting::of(ws.store, it).former_path_of(project);
        earlier.retain(|it| former_path(it).is_some_and(|path| path != project.natural_root));
        match (former_rules::inherited(ws, project, &wanted, &earlier), Identity::of(&project.natural_root)) {
            (Some(rules), Some(newcomer)) if has_newcomer => wanted.record.rules_by_repository.set(newcomer.id, rules),
            (rules, _) => wanted.record.add_former_rules(rules),
        }
    }
    if checkouts::note_moves(ws.store, &recorded, &mut wanted.record).is_err() {
        // With the old paths still on record, the launch that can read their folders sees the move.
        wanted.record.seen.checkouts = then.checkouts.clone();
        wanted.record.seen.main_checkout = then.main_checkout.clone();
    }
    add_moves(&mut wanted, &left_behind);
    if wanted.record.pending.iter().any(|copy| is_move(copy) && !recorded.record.pending.contains(copy)) {
        wanted.record.add_former_rules(former_rules::inherited(ws, project, &wanted, &left_behind));
    }
    // Where the project cannot be found, a rule that is gone from its old path may have followed it.
    let as_former = |instance: &Instance| instance.record.rules.as_former(&instance.root);
    if target.pinned.is_some() && as_former(&wanted) != as_former(&recorded) {
        wanted.record.add_former_rules(recorded.rules_to_pass_on());
    }
    let step = if recorded.is_in_trash() {
        Step::Restore
    } else if wanted.record.pending.is_empty() {
        Step::Ready
    } else {
        Step::FinishCopy
    };
    Preparation {
        step,
        wanted,
        recorded: Some(recorded),
        damage: None,
        left_behind,
        offers,
        resumed: None,
        former_rules: None,
    }
}

/// The instance that a project would get beside the others at its root, with its first copies pending.
pub fn new_instance(
    locator: &mut Locator,
    target: &Target,
    others_here: &[Instance],
    left_behind: &[Instance],
) -> io::Result<Instance> {
    let Workspace { store, resolver, .. } = locator.ws;
    let id_in = |slot| target.key.in_slot(slot).id(&target.project.root);
    let has_tombstone = in_base::is_barred(locator.ws, &target.project, &target.key);
    let mut taken: Vec<_> = others_here.iter().map(|other| other.id).collect();
    if has_tombstone {
        // The user may have noted the id of an instance that they removed, and it must not come to name this one.
        let is_removed =
            |other: &Instance| TrashEntry::at(&other.dir).is_some_and(|it| it.reason().ok() == Some(Reason::Removed));
        taken.extend(locator.predecessors(&target.project)?.into_iter().filter(is_removed).map(|other| other.id));
    }
    let is_free = |&slot: &u32| !taken.contains(&id_in(slot)) && !store.instance_dir(id_in(slot)).is_dir();
    let slot = (0..u32::MAX).find(is_free).unwrap_or(0);
    let mut wanted = target.instance(resolver, store, slot, None);
    add_moves(&mut wanted, left_behind);
    wanted.record.add_former_rules(former_rules::inherited(locator.ws, &target.project, &wanted, left_behind));
    if let Some(old) = left_behind.iter().find(|old| old.record.key.has_same_name_and_base(&target.key)) {
        wanted.record.seen.checkouts = target.project.find_checkouts(&old.record.seen);
        wanted.record.rules_by_repository = old.record.rules_by_repository.clone();
    }
    // The base files its history by path, so it is the first project's at this root.
    let is_first_here = wanted.record.pending.is_empty()
        && !has_tombstone
        && others_here.iter().all(|other| other.record.seen.identity.is_none());
    if resolver.config.import && target.key.name.is_none() && is_first_here {
        wanted.record.add_pending(PendingCopy::Import(None));
    }
    Ok(wanted)
}

fn add_moves(wanted: &mut Instance, left_behind: &[Instance]) {
    for old in left_behind {
        if old.record.key.has_same_name_and_base(&wanted.record.key)
            && let Some(identity) = &old.record.seen.identity
        {
            wanted.record.add_pending(PendingCopy::Move { project: identity.id, copied_once: false });
        }
    }
}

fn is_move(copy: &PendingCopy) -> bool {
    matches!(copy, PendingCopy::Move { .. })
}

/// The folder's name says which root it is for, so a damaged record of this project's can be written again.
fn repair(locator: &mut Locator, target: &Target) -> Option<Preparation> {
    let Workspace { store, resolver, .. } = locator.ws;
    let slots = (0..).map(|slot| (slot, store.instance_dir(target.key.in_slot(slot).id(&target.project.root))));
    slots.take_while(|(slot, dir)| *slot == 0 || dir.is_dir()).filter(|(_, dir)| dir.is_dir()).find_map(
        |(slot, dir)| {
            let damage = Instance::load(&dir).err().filter(|e| !e.is::<NewerFormat>())?;
            let mut recorded = salvage::guess(store, resolver, target, &dir);
            recorded.record.key = target.key.in_slot(slot);
            recorded.id = recorded.record.key.id(&recorded.root);
            if Instance::load_record(&dir).is_err() {
                // There is no telling whose login it holds.
                recorded.record.login.is_contested = recorded.our_file(ACCOUNT_ANCESTOR).exists();
            }
            let is_its_own = locator.relate_to(&target.project, &recorded).is_proved();
            is_its_own.then(|| Preparation { damage: Some(damage), ..existing(locator, target, recorded, Vec::new()) })
        },
    )
}
