//! What an inbox has under a project's paths that is another project's all the same: the conversations that have been
//! moved away, and the history of an earlier project at the same path.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog;
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{folder, records};
use crate::os::fs::Optional;
use crate::ownership::claims;
use crate::resolve::Workspace;
use crate::store::inventory::size_and_time;
use crate::store::{Instance, Taken, recorded_root};
use crate::transfer::{ConfigDir, memory_index};

const HAS_GONE_ON: &str =
    "it has gone on since it was moved; in its new project, `claudebox --move` with its id fetches the rest";
const IS_MIXED: &str = "an earlier project at this path has written to it too";

/// Keeps the other projects' share of `files` out of any copy from `inbox`. Returns those that have changed since they
/// were taken, and that the user would therefore miss, each with the reason.
pub fn mark(
    ws: Workspace,
    own: &Instance,
    files: &[(PathBuf, Metadata)],
    inbox: &mut ConfigDir,
) -> io::Result<Vec<(PathBuf, &'static str)>> {
    let mut missed = Vec::new();
    let mut held_by_others = HashSet::new();
    for tenant in claims::other_tenants(ws, own)? {
        held_by_others.extend(catalog::folders_by_conversation(&tenant.dir)?.into_keys());
        missed.extend(mark_memory_of(ws, &tenant, files, inbox)?.into_iter().map(|file| (file, IS_MIXED)));
    }
    let moved = moved_to_others(ws, own)?;
    for (file, _) in files {
        let Some(id) = records::conversation_id(file) else { continue };
        if moved.contains(id) || held_by_others.contains(id) {
            inbox.withheld.push(file.clone());
        }
        if moved.contains(id) && inbox.taken.state_of(file).is_some() && !inbox.taken.unchanged.contains(file) {
            missed.push((file.clone(), HAS_GONE_ON));
        }
    }
    Ok(missed)
}

/// The conversations that `--move` or `/cd` has given to another project.
fn moved_to_others(ws: Workspace, own: &Instance) -> io::Result<HashSet<String>> {
    let is_anothers = |holder| recorded_root(&ws.store.instance_dir(holder)).map_or(true, |root| root != own.root);
    let moved = ws.store.moved_conversations()?.into_iter();
    Ok(moved.filter(|(_, holder)| *holder != own.id && is_anothers(*holder)).map(|(id, _)| id).collect())
}

/// Plain Claude gives the next project at a path the memory of the last, and an edit makes such a file look new. So what
/// the earlier tenant has taken stays behind: a file by its name, and the index by its lines. Returns the files among them
/// that have been edited since.
fn mark_memory_of(
    ws: Workspace,
    tenant: &Instance,
    files: &[(PathBuf, Metadata)],
    inbox: &mut ConfigDir,
) -> io::Result<Vec<PathBuf>> {
    let seen_by_tenant = Taken::of(ws.store, tenant, &inbox.dir)?;
    let tenants_memory = tenant.dir.join(PROJECTS).join(folder::name(&tenant.root)).join(MEMORY);
    let lines_of = |index: &Path| memory_index::read(index).map(|text| memory_index::line_digests(&text));
    let mut edited = Vec::new();
    for (original, metadata) in files.iter().filter(|(file, _)| file.with_file_name("").ends_with(MEMORY)) {
        if !seen_by_tenant.is_estimate && seen_by_tenant.state_of(original).is_none() {
            continue;
        }
        let copy = tenants_memory.join(original.file_name().unwrap_or_default());
        let Some(copy_metadata) = fs_err::metadata(&copy).optional()? else { continue };
        if memory_index::is_index(original) {
            let mut lines = &lines_of(&copy)? & &lines_of(original)?;
            lines.extend(inbox.taken.lines_of(original).into_iter().flatten());
            Arc::make_mut(&mut inbox.taken).note_lines(original, lines);
        } else {
            inbox.withheld.push(original.clone());
            if size_and_time(metadata) != size_and_time(&copy_metadata) && !inbox.taken.unchanged.contains(original) {
                edited.push(original.clone());
            }
        }
    }
    Ok(edited)
}
