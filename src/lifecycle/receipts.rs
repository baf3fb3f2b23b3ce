//! Keeping what conversations cost, before Claude's sweep or `--gc` deletes them.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use crate::catalog::{self, Transcript};
use crate::claude::records;
use crate::claude::turns::SubagentFinder;
use crate::disposal::{self, Grounds};
use crate::os::fs::{self, Optional};
use crate::os::{mount, workers};
use crate::ownership::{Relation, Sighting, Whereabouts, choose, relation};
use crate::resolve::{Project, Target, Workspace};
use crate::store::trash::TrashEntry;
use crate::store::{Instance, Key, Store, receipts};

/// For a launch, since the Claude that it starts may sweep. Most launches only look at one file's time.
pub fn before_launch(ws: Workspace, project: &Project, instance: &Instance) -> io::Result<()> {
    let now = ws.store.now;
    if !receipts::is_check_due(&instance.dir, now) {
        return Ok(());
    }
    let taken = take_over(ws, project, instance);
    if catalog::folders(&instance.dir, |_| true)?.is_empty() {
        return taken;
    }
    let kept = keep_all(&instance.dir);
    // One transcript that cannot be read must not slow every launch down.
    receipts::note_check(&instance.dir, now).and(kept).and(taken)
}

/// Moves the receipts of a project's deleted instances into its usual one, where they follow a rename or an adoption.
fn take_over(ws: Workspace, project: &Project, instance: &Instance) -> io::Result<()> {
    if instance.record.key.name.is_some() || instance.record.key.temp {
        return Ok(());
    }
    let folder = |it: &Instance| Sighting::of(ws.store, it).folder();
    // `--usage` reports a holder that cannot be read.
    for holder in ws.store.receipt_holders().into_iter().flatten() {
        let is_near = holder.root == project.root || folder(&holder) == folder(instance);
        if is_near && relation::of(ws, project, &holder).is_ok_and(Relation::is_proved) {
            receipts::all_in(&holder.dir)?.iter().try_for_each(|receipt| receipts::absorb(&instance.dir, receipt))?;
            mount::sync(&instance.dir)?;
            disposal::delete(ws.store, &holder.dir, Grounds::Expired)?;
        }
    }
    Ok(())
}

/// For a conversation that is about to be deleted, from `instance` or from a base. It is billed to `instance` from then on.
pub fn before_deleting(transcript: &Path, instance: &Instance) -> io::Result<()> {
    keep(transcript, &instance.dir, &SubagentFinder::default())
}

/// What stands in for the instance of a project that has none, as for one that `--gc` has deleted.
pub(super) fn holder_without_instance(ws: Workspace, root: &Path) -> anyhow::Result<Instance> {
    let project =
        if fs::is_dir(root)? { ws.resolver.project_at(root) } else { Project::absent(root, &ws.resolver.config) };
    let planned = choose::plan(ws, &Target::usual(ws.resolver, ws.store, project))?.wanted;
    let holder = ws.store.receipt_holder_for(&planned);
    ws.store.create()?;
    holder.save_record()?;
    Ok(holder)
}

/// For an instance that is about to be deleted.
pub(super) fn outlive(ws: Workspace, instance: &Instance) -> io::Result<()> {
    if !receipts::is_billed(&instance.dir) {
        return Ok(());
    }
    keep_all(&instance.dir)?;
    let mut kept = receipts::all_in(&instance.dir)?;
    // What the user removed may have been adopted or restored since, and is billed where it is now.
    if TrashEntry::at(&instance.dir).is_some_and(|entry| !entry.may_return()) {
        let elsewhere = billed_to_live_instances(ws.store)?;
        kept.retain(|receipt| !elsewhere.contains(&receipt.conversation));
    }
    if kept.is_empty() {
        return Ok(());
    }
    let holder = ws.store.receipt_holder_for(instance);
    holder.save_record()?;
    kept.iter().try_for_each(|receipt| receipts::absorb(&holder.dir, receipt))?;
    mount::sync(&holder.dir)?;
    if let Ok(Whereabouts::Found(project)) = relation::whereabouts(ws, instance) {
        for other in ws.store.find(&[Key::Root(&instance.root), Key::Root(&project.root)]) {
            let is_live = other.dir != instance.dir && !other.is_in_trash();
            if is_live && relation::of(ws, &project, &other).is_ok_and(Relation::is_proved) {
                take_over(ws, &project, &other)?;
            }
        }
    }
    Ok(())
}

/// The ids of the conversations of which an instance outside the trash has a transcript or a receipt.
fn billed_to_live_instances(store: &Store) -> io::Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for dir in store.live_dirs()? {
        ids.extend(catalog::folders_by_conversation(&dir)?.into_keys());
        ids.extend(receipts::all_in(&dir)?.into_iter().map(|receipt| receipt.conversation));
    }
    Ok(ids)
}

/// Reads only the conversations that have changed since their receipts were made. Goes on past one that fails.
fn keep_all(config_dir: &Path) -> io::Result<()> {
    let current: HashSet<_> =
        receipts::all_in(config_dir)?.into_iter().map(|it| (it.conversation, it.modified)).collect();
    let is_current = |it: &Transcript| current.contains(&(it.id().unwrap_or_default().into(), it.modified));
    let mut changed = catalog::conversations_in(config_dir);
    changed.retain(|listed| !listed.as_ref().is_ok_and(is_current));
    let finder = SubagentFinder::default();
    let mut results = workers::map(&changed, |listed| match listed {
        Ok(transcript) => keep(&transcript.file, config_dir, &finder),
        Err(e) => Err(io::Error::new(e.kind(), e.to_string())),
    });
    for folder in catalog::folders(config_dir, |_| true)? {
        for (id, subagents) in finder.orphans(&folder)? {
            results.push(receipts::write(config_dir, &id, None, &subagents));
        }
    }
    // A file that has gone since it was listed has been moved, or swept.
    results.into_iter().try_for_each(|result| result.optional().map(drop))
}

fn keep(transcript: &Path, into: &Path, finder: &SubagentFinder) -> io::Result<()> {
    let Some(id) = records::conversation_id(transcript) else { return Ok(()) };
    receipts::write(into, id, Some(transcript), &finder.of(transcript)?)
}
