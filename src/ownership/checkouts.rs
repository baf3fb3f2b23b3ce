//! Which conversations a worktree had when it moved.
//!
//! Worktrees can swap their paths, or pass them on, so a path does not say for long whose a conversation is.
//! The launch that sees a move therefore lists the files, and only those are moved, each of them once.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::sighting::Sighting;
use crate::catalog::{self, Transcript};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{folder, records};
use crate::model::Rename;
use crate::os::path::rebase;
use crate::os::{fs, path};
use crate::store::{Instance, Key, MovedCheckout, PendingCopy, Record, Store};

/// Adds to `wanted` the checkouts that have moved since `recorded` was written. On failure it is unchanged.
pub fn note_moves(store: &Store, recorded: &Instance, wanted: &mut Record) -> io::Result<()> {
    let then = &recorded.record.seen;
    let mut filing = Filing { instance: recorded, moved: wanted.moved_checkouts.clone(), now: store.now };
    for copy in &wanted.pending {
        if let PendingCopy::Checkouts(renames) = copy {
            filing.add(renames)?;
        }
    }
    // A window from before a move may have begun more conversations under the old path.
    for at in 0..filing.moved.len() {
        let from = filing.moved[at].rename.from.clone();
        if !then.checkouts.iter().any(|checkout| checkout.path == from) {
            let late = filing.files_under(&from, &[])?;
            filing.moved[at].files.extend(late);
        }
    }
    // A window from before the project's own rename may have followed it with `/cd`, to a path that it has left since.
    for from in later_roots(store, recorded)? {
        let rename = Rename { from, to: recorded.root.clone() };
        if !filing.files_under(&rename.from, std::slice::from_ref(&rename))?.is_empty() {
            filing.add(&[rename])?;
        }
    }
    if then.host.is_this() {
        filing.add(&then.moved_checkouts(&wanted.seen))?;
    }
    wanted.pending.retain(|copy| !matches!(copy, PendingCopy::Checkouts(renames) if !renames.is_empty()));
    if !filing.moved.is_empty() {
        // The list is in `moved_checkouts`. This empty one only says that there is work to do.
        wanted.add_pending(PendingCopy::Checkouts(Vec::new()));
    }
    wanted.moved_checkouts = filing.moved;
    Ok(())
}

/// The roots that the project has had since this instance's last launch, and where nothing is now.
fn later_roots(store: &Store, instance: &Instance) -> io::Result<Vec<PathBuf>> {
    let folder = instance.record.pending.iter().find_map(|copy| match copy {
        PendingCopy::Move { project, .. } => Some(*project),
        _ => None,
    });
    let Some(folder) = folder else { return Ok(Vec::new()) };
    let launched = instance.last_launched();
    let mut others = store.find(&[Key::of_folder(folder)]);
    let retired = store.trash()?.into_iter().filter(|entry| entry.was_trashed_since(launched.unwrap_or(store.now)));
    others.extend(retired.filter_map(|entry| Instance::load(&entry.dir).ok()));
    others
        .retain(|it| Sighting::of(store, it).folder() == Some(folder) && it.root != instance.root && !it.root.exists());
    Ok(others.into_iter().map(|other| other.root).collect())
}

struct Filing<'a> {
    instance: &'a Instance,
    moved: Vec<MovedCheckout>,
    now: SystemTime,
}

impl Filing<'_> {
    /// The renames have happened all at once, as in a swap.
    fn add(&mut self, renames: &[Rename]) -> io::Result<()> {
        let mut new = Vec::new();
        for rename in renames {
            let mut files = self.files_under(&rename.from, renames)?;
            files.retain(|file| !self.is_copy_from_a_swap(file, rename, renames));
            new.push(MovedCheckout { rename: rename.clone(), files, noticed: self.now, is_begun: false });
        }
        // What is still on its way goes to where its checkout is now.
        for earlier in &mut self.moved {
            if let Some(next) = renames.iter().find(|next| next.from == earlier.rename.to) {
                earlier.rename.to = next.to.clone();
            }
        }
        self.moved.extend(new);
        self.moved.retain(|moved| folder::name(&moved.rename.from) != folder::name(&moved.rename.to));
        Ok(())
    }

    /// What is filed under this checkout, and is neither in one nested in it nor on its way already.
    fn files_under(&self, checkout: &Path, renames: &[Rename]) -> io::Result<Vec<String>> {
        let recorded = self.instance.record.seen.checkouts.iter().map(|it| &it.path);
        let left = self.moved.iter().map(|moved| &moved.rename).chain(renames).map(|rename| &rename.from);
        let places: Vec<_> = recorded.chain(left).collect();
        let listed: HashSet<_> = self.moved.iter().flat_map(|moved| &moved.files).collect();
        let stem = folder::stem(checkout);
        let mut files = Vec::new();
        for dir in catalog::folders(&self.instance.dir, |name| folder::is_under(name, &stem))? {
            let name = path::name(&dir);
            let by_name = places
                .iter()
                .filter(|it| folder::is_under(name, &folder::stem(it)))
                .max_by_key(|it| folder::stem(it).len());
            for transcript in catalog::transcripts_in(&dir) {
                let transcript = transcript?;
                let place = match filed_under(&transcript)? {
                    Some(cwd) => {
                        places.iter().filter(|it| cwd.starts_with(it)).max_by_key(|it| it.components().count())
                    }
                    None => by_name,
                };
                if place.is_some_and(|place| *place == checkout) {
                    files.push(format!("{name}/{}", path::name(&transcript.file)));
                }
            }
            if name == folder::name(checkout) && !fs::entries(&dir.join(MEMORY))?.is_empty() {
                files.push(format!("{name}/{MEMORY}"));
            }
        }
        files.retain(|file| !listed.contains(file));
        Ok(files)
    }

    /// Version 0.2.0 may have copied both sides of a swap already. The older file is the original.
    fn is_copy_from_a_swap(&self, file: &str, rename: &Rename, renames: &[Rename]) -> bool {
        let projects = self.instance.dir.join(PROJECTS);
        let born = |file: &Path| projects.join(file).metadata().and_then(|it| it.created()).ok();
        let is_copy_from = |earlier: &Rename| {
            let original =
                rebase(file.as_ref(), folder::name(&rename.from).as_ref(), folder::name(&earlier.from).as_ref());
            original.and_then(|it| born(&it)).zip(born(file.as_ref())).is_some_and(|(original, copy)| original < copy)
        };
        let is_legacy = self.instance.record.pending.contains(&PendingCopy::Checkouts(renames.into()));
        is_legacy && renames.iter().filter(|earlier| earlier.to == rename.from).any(is_copy_from)
    }
}

/// `None` for a file that does not say, which goes by its folder's name.
fn filed_under(transcript: &Transcript) -> io::Result<Option<PathBuf>> {
    match records::origin(&transcript.file) {
        Ok(Some(origin)) => transcript.filed_under(&origin.cwd),
        Err(e) if e.kind() != io::ErrorKind::InvalidData => Err(e),
        Ok(None) | Err(_) => Ok(None),
    }
}
