//! Which instance is a target's, and what has to happen before Claude can run in it. Nothing here writes.
//!
//! An instance belongs to one project, not to whatever is at its path. In order of preference, a target gets:
//!
//! 1. the instance at its root that has seen this very folder;
//! 2. a new one, filled from the instance that has seen this very folder at another path;
//! 3. the instance at its root whose project it replaces, as a fresh clone or a restored copy does;
//! 4. a new one.

use anyhow::Result;

use super::offers;
use super::offers::Offer;
use super::renamed::Search;
use crate::model::{Id, Identity};
use crate::os::mount;
use crate::resolve::{Fit, Project, Target, Workspace};
use crate::store::trash::Entry;
use crate::store::{Instance, Key, NewerFormat, PendingCopy, Store};
use crate::user_state::ACCOUNT_ANCESTOR;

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
    let mut plan = choose(ws, target)?;
    if let Some(copy) = &target.extra_copy {
        plan.wanted.record.add_pending(copy.clone());
        plan.step = if plan.step == Step::Ready { Step::FinishCopy } else { plan.step };
    }
    Ok(plan)
}

fn choose(ws: Workspace, target: &Target) -> Result<Preparation> {
    let project = &target.project;
    if let Some(pinned) = &target.pinned {
        // By now it may be back from the trash.
        let live = Id::at(pinned).map(|id| ws.store.instance_dir(id)).filter(|_| !pinned.exists());
        return Ok(existing(ws, target, Instance::load(live.as_ref().unwrap_or(pinned))?, Vec::new()));
    }
    let first = ws.store.instance_dir(target.which.id(&project.root));
    let first = match Instance::load(&first) {
        Ok(instance) => Some(instance),
        Err(e) if e.is::<NewerFormat>() => return Err(e),
        Err(e) if first.is_dir() => return Ok(repair(ws, target, e)),
        Err(_) => None,
    };
    // A routine launch ends here.
    if let Some(first) = first.as_ref().filter(|first| is_settled(first, project)) {
        return Ok(existing(ws, target, first.clone(), Vec::new()));
    }

    let folders = project.identity.iter().cloned().chain(Identity::of(&project.root));
    let keys: Vec<_> = folders.map(|folder| Key::of_folder(folder.id)).chain([Key::Root(&project.root)]).collect();
    let mut known = ws.store.find(&keys);
    // The index is only a cache, and this one has been read already.
    known.retain(|instance| first.as_ref().is_none_or(|first| first.dir != instance.dir));
    known.splice(..0, first);
    let (mut here, mut left_behind): (Vec<_>, Vec<_>) = known.into_iter().partition(|other| other.root == project.root);
    here.retain(|other| other.record.which.has_same_name_and_base(&target.which));
    left_behind.retain(|old| has_moved_here(ws.store, old, project));
    let has_moved = left_behind.iter().any(|old| old.record.which.has_same_name_and_base(&target.which));

    let same = here.iter().find(|instance| project.fit(&instance.record.seen) == Fit::Same);
    let replaced = || {
        let mut search = Search::new(ws.store, Vec::new());
        let replaced = here.iter().filter(|instance| project.fit(&instance.record.seen) == Fit::Replacement);
        // Where the original lives on under another name, the history is the original's.
        replaced.filter(|instance| search.find(instance).is_none()).max_by_key(|instance| instance.last_launched())
    };
    Ok(match same.or_else(|| if has_moved { None } else { replaced() }) {
        Some(instance) => existing(ws, target, instance.clone(), left_behind),
        None => new(ws, target, &here, left_behind),
    })
}

/// Whether the instance has seen the project just as it is, and no move is under way.
fn is_settled(instance: &Instance, project: &Project) -> bool {
    instance.record.seen.identity == project.identity
        && project.has_reliable_identity()
        && !instance.record.pending.iter().any(|copy| matches!(copy, PendingCopy::Move { .. }))
}

/// Whether `old` belongs to this very project, which is no longer where `old` saw it.
fn has_moved_here(store: &Store, old: &Instance, project: &Project) -> bool {
    let seen = &old.record.seen;
    // A rename stays within its mount. The same folder in another place is a bind mount, as in a container.
    let mount = mount::holding(&project.root);
    let is_a_rename =
        mount == seen.mount || project.root.strip_prefix(&mount).ok() == old.root.strip_prefix(&seen.mount).ok();
    store.is_local(old)
        && is_a_rename
        && project.shares_a_folder_with(seen)
        && !seen.identity.as_ref().is_some_and(Identity::is_in_place)
}

fn existing(ws: Workspace, target: &Target, recorded: Instance, left_behind: Vec<Instance>) -> Preparation {
    let mut wanted = target.instance(ws.resolver, ws.store, recorded.record.which.slot, Some(&recorded.record));
    let (then, now) = (&recorded.record.seen, &wanted.record.seen);
    let moved_checkouts =
        if then == now || !then.host.is_this() { Vec::new() } else { Project::moved_checkouts(then, now) };
    // `git init` has made one project of what were several.
    let has_grown = then.lineage.is_none() && now.lineage.is_some() && then.identity != now.identity;
    let offers = if has_grown { offers::find(ws, target, &wanted) } else { Vec::new() };
    if !moved_checkouts.is_empty() {
        wanted.record.add_pending(PendingCopy::Checkouts(moved_checkouts));
    }
    add_moves(&mut wanted, &left_behind);
    let step = match Entry::at(&recorded.dir) {
        Some(_) => Step::Restore,
        None if wanted.record.pending.is_empty() => Step::Ready,
        None => Step::FinishCopy,
    };
    Preparation { step, wanted, recorded: Some(recorded), damage: None, left_behind, offers }
}

/// The instance that a project would get beside the others at its root, with its first copies pending.
pub fn new_instance(ws: Workspace, target: &Target, others_here: &[Instance], left_behind: &[Instance]) -> Instance {
    let id_in = |slot| target.which.in_slot(slot).id(&target.project.root);
    let is_free = |&slot: &u32| {
        !others_here.iter().any(|other| other.record.which.slot == slot) && !ws.store.instance_dir(id_in(slot)).is_dir()
    };
    let slot = (0..u32::MAX).find(is_free).unwrap_or(0);
    let mut wanted = target.instance(ws.resolver, ws.store, slot, None);
    add_moves(&mut wanted, left_behind);
    // The base files its history by path, so it is the first project's at this root.
    let is_first_here =
        wanted.record.pending.is_empty() && others_here.is_empty() && !ws.store.tombstone(id_in(0)).exists();
    if ws.resolver.config.import && target.which.name.is_none() && is_first_here {
        wanted.record.add_pending(PendingCopy::Import(None));
    }
    wanted
}

fn new(ws: Workspace, target: &Target, others_here: &[Instance], left_behind: Vec<Instance>) -> Preparation {
    let wanted = new_instance(ws, target, others_here, &left_behind);
    let (step, offers) = match wanted.record.pending.first() {
        Some(PendingCopy::Move { .. }) => (Step::Relocate, Vec::new()),
        _ => (Step::Create, offers::find(ws, target, &wanted)),
    };
    Preparation { step, wanted, recorded: None, damage: None, left_behind, offers }
}

fn add_moves(wanted: &mut Instance, left_behind: &[Instance]) {
    for old in left_behind {
        if old.record.which.has_same_name_and_base(&wanted.record.which)
            && let Some(identity) = &old.record.seen.identity
        {
            wanted.record.add_pending(PendingCopy::Move { project: identity.id, copied_once: false });
        }
    }
}

/// The folder's name says whose it is, so a damaged record can be written again.
fn repair(ws: Workspace, target: &Target, damage: anyhow::Error) -> Preparation {
    let mut recorded = target.instance(ws.resolver, ws.store, 0, None);
    match Instance::load_record(&recorded.dir) {
        Ok((record, _)) => recorded.record = crate::store::Record { which: recorded.record.which, ..record },
        // There is no telling whose login it holds.
        Err(_) => recorded.record.login.is_contested = recorded.our_file(ACCOUNT_ANCESTOR).exists(),
    }
    Preparation { damage: Some(damage), ..existing(ws, target, recorded, Vec::new()) }
}
