//! Looking for a project that is no longer at its recorded path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::model::{FolderId, Identity};
use crate::os::fs;
use crate::os::path::rebase;
use crate::store::{Instance, Key, Store};

pub struct Search<'a> {
    store: &'a Store,
    /// More folders to try, such as the current one.
    hints: Vec<PathBuf>,
    /// For a folder and a path below its subfolders: what is found there in each subfolder.
    listings: HashMap<(PathBuf, PathBuf), Listing>,
}

struct Listing {
    /// The folder's stamp when it was listed.
    stamp: u64,
    found: HashMap<FolderId, PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(store: &'a Store, hints: Vec<PathBuf>) -> Self {
        Self { store, hints, listings: HashMap::new() }
    }

    /// The project's root now, if it is at a hint, behind a link at the old path, under a renamed
    /// component of the old path, or where another instance has seen it.
    pub fn find(&mut self, instance: &Instance) -> Option<PathBuf> {
        let seen = &instance.record.seen;
        let identity = seen.identity.as_ref().filter(|identity| identity.id.is_reliable() && seen.host.is_this())?;
        let inside = identity.path.strip_prefix(&instance.root).ok()?;
        let at =
            |root: &Path| Identity::of(&root.join(inside).canonicalize().ok()?).filter(|now| now.id == identity.id);
        let at_hint = self.hints.iter().flat_map(|hint| hint.ancestors()).chain([&*instance.root]).find_map(at);
        let found = at_hint.map(|now| now.path).or_else(|| self.under_renamed_component(identity, &seen.mount));
        let found = found.or_else(|| self.seen_by_another(identity)).filter(|found| *found != identity.path)?;
        found.ancestors().nth(inside.components().count()).map(Into::into)
    }

    fn under_renamed_component(&mut self, identity: &Identity, mount: &Path) -> Option<PathBuf> {
        // A rename cannot cross mounts, though the mount point itself may be under another name now.
        let mut components = identity.path.ancestors().take_while(|dir| dir.starts_with(mount));
        components.find_map(|component| {
            let (parent, below) = (component.parent()?, identity.path.strip_prefix(component).ok()?);
            let stamp = fs::stamp_at(parent).ok()?;
            let listing = self
                .listings
                .entry((parent.into(), below.into()))
                .or_insert(Listing { stamp: 0, found: HashMap::new() });
            if listing.stamp != stamp {
                let siblings = parent.read_dir().into_iter().flatten().flatten();
                let folders = siblings.filter(|sibling| sibling.file_type().is_ok_and(|kind| kind.is_dir()));
                let there =
                    folders.filter_map(|sibling| Identity::of(&rebase(&identity.path, component, &sibling.path())?));
                *listing = Listing { stamp, found: there.map(|found| (found.id, found.path)).collect() };
            }
            listing.found.get(&identity.id).cloned()
        })
    }

    fn seen_by_another(&self, identity: &Identity) -> Option<PathBuf> {
        let others = self.store.find(&[Key::of_folder(identity.id)]).into_iter();
        let mut seen = others.filter_map(|other| other.record.seen.identity);
        seen.find(|seen| seen.id == identity.id && seen.is_in_place()).map(|seen| seen.path)
    }
}
