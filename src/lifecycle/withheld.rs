//! What an inbox has under a project's paths that is another project's all the same: the conversations that have been
//! moved away, and the history of an earlier project at the same path.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::catalog;
use crate::claude::entries::MEMORY;
use crate::claude::records;
use crate::ownership::claims;
use crate::resolve::Workspace;
use crate::store::{Instance, Standing, Taken, recorded_root};
use crate::transfer::ConfigDir;

/// Keeps the other projects' share of `files` out of any copy from `inbox`. Returns the conversations that have been
/// moved away, and have gone on in the inbox since.
pub fn mark(
    ws: Workspace,
    own: &Instance,
    files: &[(PathBuf, Metadata)],
    inbox: &mut ConfigDir,
) -> io::Result<Vec<PathBuf>> {
    let mut held_by_others = HashSet::new();
    for tenant in claims::other_tenants(ws, own)? {
        held_by_others.extend(catalog::folders_by_conversation(&tenant.dir)?.into_keys());
        mark_memory(Taken::of(ws.store, &tenant, &inbox.dir)?, files, Arc::make_mut(&mut inbox.taken));
    }
    if !held_by_others.is_empty() {
        let held_here = catalog::folders_by_conversation(&own.dir)?;
        held_by_others.retain(|id| !held_here.contains_key(id));
    }
    let moved = moved_to_others(ws, own)?;
    let mut continued = Vec::new();
    for (file, _) in files {
        let Some(id) = records::conversation_id(file) else { continue };
        if moved.contains(id) || held_by_others.contains(id) {
            inbox.withheld.push(file.clone());
        }
        if moved.contains(id) && inbox.taken.state_of(file).is_some() && !inbox.taken.unchanged.contains(file) {
            continued.push(file.clone());
        }
    }
    Ok(continued)
}

/// The conversations that `--move` or `/cd` has given to another project.
fn moved_to_others(ws: Workspace, own: &Instance) -> io::Result<HashSet<String>> {
    let is_anothers = |holder| recorded_root(&ws.store.instance_dir(holder)).map_or(true, |root| root != own.root);
    let moved = ws.store.moved_conversations()?.into_iter();
    Ok(moved.filter(|(_, holder)| *holder != own.id && is_anothers(*holder)).map(|(id, _)| id).collect())
}

/// Plain Claude gives the next project at a path the memory of the last, and saves an edit as a new file. So only the
/// earlier tenant's record tells which files, and which lines of the index, were there before.
fn mark_memory(mut tenants: Taken, files: &[(PathBuf, Metadata)], own: &mut Taken) {
    tenants.correct_by(files);
    for (file, _) in files.iter().filter(|(file, _)| file.with_file_name("").ends_with(MEMORY)) {
        if let Some(theirs) = tenants.file(file).filter(|it| it.standing == Standing::Shared || it.lines.is_some())
            && own.file(file).is_none()
        {
            let entry = own.file_mut(file);
            (entry.standing, entry.lines) = (Standing::Mixed, theirs.lines.clone());
        }
    }
}
