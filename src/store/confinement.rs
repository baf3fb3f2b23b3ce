//! What a command may see when it is run from inside a window that has the guard or `recall`.

use std::path::{Path, PathBuf};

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
