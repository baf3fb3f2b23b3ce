//! Getting hold of a target's instance, wherever it is and whether or not it exists yet.

use anyhow::Result;

use super::create::{create, restore};
use super::{await_lock, fill, moves};
use crate::context::Context;
use crate::history::Report;
use crate::os::fs;
use crate::os::lock::{Access, Lock};
use crate::store::instance::{Instance, Meta, NewerFormat};
use crate::store::links;
use crate::target::{Chooser, Target, command_for};
use crate::{sync, ui};

/// An instance that nothing can take away while this lives.
pub struct Opened {
    /// As it is now wanted, which is also what is recorded unless a warning said otherwise.
    pub instance: Instance,
    /// What was imported, if the instance was built just now.
    pub first: Option<Report>,
    _lock: Lock,
}

/// With `import`, a new instance gets the base's history whatever else speaks against it.
pub fn open(cx: &Context, target: &Target, import: bool) -> Result<Opened> {
    let mut wanted = target.instance(cx);
    let (mut first, mut followed) = (None, false);
    loop {
        if let Some(lock) = await_lock(&wanted.dir, Access::Shared)? {
            let recorded = load_or_repair(&wanted)?;
            if followed || (!recorded.meta.unsettled && recorded.meta.identity == wanted.meta.identity) {
                wanted.meta.temp |= recorded.meta.temp;
                wanted.meta.errand.clone_from(&recorded.meta.errand);
                if let Err(e) = update(cx, &recorded, &wanted) {
                    ui::warn(format_args!("cannot bring the instance's record up to date: {e:#}"));
                }
                return Ok(Opened { instance: wanted, first, _lock: lock });
            }
        } else if restore(cx, wanted.id)? {
            ui::note("brought this project's instance back from the trash");
            continue;
        }
        let others = cx.store.instances()?;
        if !followed {
            wanted.meta.unsettled = !moves::follow(cx, target, &others)?;
            followed = true;
        }
        if let Some(report) = create(cx, &wanted, |draft| fill::first(cx, target, draft, import))? {
            fs::remove(&cx.store.tombstone(wanted.id))?;
            first = Some(report);
            offer_adoption(cx, target, &others);
        }
    }
}

fn offer_adoption(cx: &Context, target: &Target, others: &[Instance]) {
    let is_old = |other: &&Instance| other.meta.name == target.name && fill::is_related(&target.project, other);
    // Whoever sets the variable wants another Claude, not the same one under new rules.
    let is_wanted = |old: &&Instance| target.chooser != Chooser::Variable || old.meta.base == target.base;
    for Instance { id, root, .. } in others.iter().filter(is_old).filter(is_wanted) {
        let (root, command) = (cx.short(root), command_for(target.name.as_ref()));
        ui::note(format_args!("{root} has history under another base or scope; to copy it: {command} --adopt {id}"));
    }
}

/// The folder's name says whose it is, so a damaged record can be written again.
fn load_or_repair(wanted: &Instance) -> Result<Instance> {
    Instance::load(&wanted.dir).or_else(|e| {
        if e.is::<NewerFormat>() {
            return Err(e);
        }
        ui::warn(format_args!("{e:#}; writing the instance's record again"));
        let meta = Instance::load_meta(&wanted.dir).unwrap_or_else(|_| wanted.meta.clone());
        let meta = Meta { name: wanted.meta.name.clone(), base: wanted.meta.base.clone(), ..meta };
        let repaired = Instance { meta, ..wanted.clone() };
        repaired.save().unwrap_or_else(ui::warn);
        Ok(repaired)
    })
}

fn update(cx: &Context, recorded: &Instance, wanted: &Instance) -> Result<()> {
    if recorded.meta == wanted.meta {
        return Ok(());
    }
    links::forget(&wanted.dir, &recorded.meta, &wanted.meta)?;
    let store = cx.store.lock(&cx.patience)?;
    let recorded = Instance::load(&wanted.dir)?;
    if recorded.meta.isolates_servers() == wanted.meta.isolates_servers() {
        return Ok(wanted.save_meta()?);
    }
    sync::servers::switch(cx, &recorded, wanted, &store)
}
