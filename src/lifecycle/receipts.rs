//! Keeping what conversations cost, before Claude's sweep or `--gc` deletes them.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::catalog::{self, Transcript};
use crate::claude::records;
use crate::claude::turns::SubagentFinder;
use crate::os::fs::Optional;
use crate::os::{mount, workers};
use crate::ownership::choose;
use crate::resolve::{Project, Target, Workspace};
use crate::store::{Instance, Store, receipts};

/// For a launch, since the Claude that it starts may sweep. Most launches only look at one file's time.
pub fn before_launch(instance: &Instance, now: SystemTime) -> io::Result<()> {
    if !receipts::is_check_due(&instance.dir, now) || catalog::folders(&instance.dir, |_| true)?.is_empty() {
        return Ok(());
    }
    let kept = keep_all(&instance.dir, &instance.dir);
    // One transcript that cannot be read must not slow every launch down.
    receipts::note_check(&instance.dir, now).and(kept)
}

/// For a conversation that is about to be deleted, from `instance` or from a base. It is billed to `instance` from then on.
pub fn before_deleting(transcript: &Path, instance: &Instance) -> io::Result<()> {
    keep(transcript, &instance.dir, &SubagentFinder::default())
}

/// What stands in for the instance of a project that has none, as for one that `--gc` has deleted.
pub(super) fn holder_without_instance(ws: Workspace, root: &Path) -> anyhow::Result<Instance> {
    let project = if root.is_dir() { ws.resolver.project_at(root) } else { Project::absent(root, &ws.resolver.config) };
    let planned = choose::plan(ws, &Target::usual(ws.resolver, ws.store, project))?.wanted;
    let holder = ws.store.receipt_holder_for(&planned);
    ws.store.create()?;
    holder.save_record()?;
    Ok(holder)
}

/// For an instance that is about to be deleted.
pub(super) fn outlive(store: &Store, instance: &Instance) -> io::Result<()> {
    let earlier = receipts::all_in(&instance.dir)?;
    if earlier.is_empty() && catalog::folders(&instance.dir, |_| true)?.is_empty() {
        return Ok(());
    }
    let holder = store.receipt_holder_for(instance);
    holder.save_record()?;
    earlier.iter().try_for_each(|receipt| receipts::absorb(&holder.dir, receipt))?;
    keep_all(&instance.dir, &holder.dir)?;
    mount::sync(&holder.dir)
}

/// Reads only the conversations that have changed since their receipts were made. Goes on past one that fails.
fn keep_all(config_dir: &Path, into: &Path) -> io::Result<()> {
    let current: HashSet<_> = receipts::all_in(into)?.into_iter().map(|it| (it.conversation, it.modified)).collect();
    let is_current = |it: &Transcript| current.contains(&(it.id().unwrap_or_default().into(), it.modified));
    let mut changed = catalog::conversations_in(config_dir);
    changed.retain(|listed| !listed.as_ref().is_ok_and(is_current));
    let finder = SubagentFinder::default();
    let mut results = workers::map(&changed, |listed| match listed {
        Ok(transcript) => keep(&transcript.file, into, &finder),
        Err(e) => Err(io::Error::new(e.kind(), e.to_string())),
    });
    for folder in catalog::folders(config_dir, |_| true)? {
        for (id, subagents) in finder.orphans(&folder)? {
            results.push(receipts::write(into, &id, None, &subagents));
        }
    }
    // A file that has gone since it was listed has been moved, or swept.
    results.into_iter().try_for_each(|result| result.optional().map(drop))
}

fn keep(transcript: &Path, into: &Path, finder: &SubagentFinder) -> io::Result<()> {
    let Some(id) = records::conversation_id(transcript) else { return Ok(()) };
    receipts::write(into, id, Some(transcript), &finder.of(transcript)?)
}
