//! Looking for a project that is no longer at its recorded path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::sighting::Sighting;
use crate::model::{FolderId, Identity};
use crate::os::fs;
use crate::store::{Key, Store};

/// The folders that have each identity. A snapshot of the file system makes that several.
type PathsByFolder = HashMap<FolderId, Vec<PathBuf>>;

pub struct Search<'a> {
    store: &'a Store,
    /// More roots to try, such as the current folder.
    hints: IndexSet<PathBuf>,
    /// For a path inside a root, such as `.git`: what is found there in each hint.
    at_hints: HashMap<PathBuf, PathsByFolder>,
    /// For a folder and a path below its subfolders: the folder's stamp, and what is found there in each subfolder.
    in_subfolders: HashMap<(PathBuf, PathBuf), (u64, PathsByFolder)>,
}

impl<'a> Search<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, hints: IndexSet::new(), at_hints: HashMap::new(), in_subfolders: HashMap::new() }
    }

    pub fn add_hints(&mut self, roots: impl IntoIterator<Item = PathBuf>) {
        let known = self.hints.len();
        self.hints.extend(roots);
        if self.hints.len() > known {
            self.at_hints.clear();
        }
    }

    /// The project's root now, if it is behind a link at the old path, at a hint, under a renamed
    /// component of the old path, or where another instance has seen it.
    pub fn find(&mut self, sighting: Sighting) -> Option<PathBuf> {
        let identity =
            sighting.seen.identity.as_ref().filter(|it| it.id.is_reliable() && sighting.seen.host.is_this())?;
        let inside = identity.path.strip_prefix(sighting.root).ok()?;
        let root_of = |found: &PathBuf| {
            let root = found.ancestors().nth(inside.components().count())?;
            (*found != identity.path && sighting.can_be_renamed_to(root)).then(|| root.to_owned())
        };
        let pick = |found: &PathsByFolder| found.get(&identity.id)?.iter().find_map(root_of);

        let at = |root: &Path| root.join(inside).canonicalize().ok();
        let at_hints =
            self.at_hints.entry(inside.into()).or_insert_with(|| identify(self.hints.iter().filter_map(|it| at(it))));
        if let Some(root) = pick(&identify(at(sighting.root))).or_else(|| pick(at_hints)) {
            return Some(root);
        }
        for component in identity.path.ancestors().take_while(|dir| dir.starts_with(&sighting.seen.mount)) {
            if let Some(root) = self.beside(component, &identity.path).and_then(pick) {
                return Some(root);
            }
        }
        let others = self.store.find(&[Key::of_folder(identity.id)]).into_iter();
        pick(&identify(others.filter_map(|it| it.record.seen.identity).filter(Identity::is_in_place).map(|it| it.path)))
    }

    /// What is at `path` if `component` of it is replaced by each folder beside that.
    fn beside(&mut self, component: &Path, path: &Path) -> Option<&PathsByFolder> {
        let parent = component.parent()?;
        let stamp = fs::stamp_at(parent).ok()?;
        let below = path.strip_prefix(component).ok()?;
        let (listed_at, found) = self.in_subfolders.entry((parent.into(), below.into())).or_default();
        if *listed_at != stamp {
            *listed_at = stamp;
            *found = identify(fs::with_renamed(path, component));
        }
        Some(found)
    }
}

fn identify(paths: impl IntoIterator<Item = PathBuf>) -> PathsByFolder {
    let mut found = PathsByFolder::new();
    for identity in paths.into_iter().filter_map(|path| Identity::of(&path)) {
        found.entry(identity.id).or_default().push(identity.path);
    }
    found
}
