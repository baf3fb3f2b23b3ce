//! What a command may see when it is run from inside a window that has the guard or `recall`.

use std::path::{Path, PathBuf};

use super::instance::recorded_root;
use super::layout::Store;

/// Both paths are canonical.
#[derive(Clone)]
pub struct Confinement {
    /// The root of the window's own project.
    pub root: PathBuf,
    /// With `recall`, the path of its rule. The projects at or under it are seen too.
    pub folder: Option<PathBuf>,
}

impl Confinement {
    pub fn includes(&self, root: &Path) -> bool {
        root == self.root || self.folder.as_ref().is_some_and(|folder| root.starts_with(folder))
    }

    /// Whether it sees nothing that `outer` does not.
    pub fn is_within(&self, outer: &Self) -> bool {
        let is_covered = |folder: &PathBuf| outer.folder.as_ref().is_some_and(|outer| folder.starts_with(outer));
        outer.includes(&self.root) && self.folder.as_ref().is_none_or(is_covered)
    }
}

impl Store {
    /// Whether this run may know of the instance at `dir`. Every listing of the store goes by this. Under a
    /// confinement, an instance that cannot say whose it is stays hidden.
    pub(super) fn sees(&self, dir: &Path) -> bool {
        let Some(confinement) = &self.confinement else { return true };
        recorded_root(dir).is_ok_and(|root| confinement.includes(&root))
    }
}
