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

    /// The limit in words, with each path as `show` spells it.
    pub fn describe(&self, show: impl Fn(&Path) -> String) -> String {
        match &self.folder {
            Some(folder) => format!("this window sees only the projects under {}", show(folder)),
            None => format!("this window sees only {}", show(&self.root)),
        }
    }

    /// Whether it sees nothing that `outer` does not.
    pub fn is_within(&self, outer: &Self) -> bool {
        let is_covered = |folder: &PathBuf| outer.folder.as_ref().is_some_and(|outer| folder.starts_with(outer));
        outer.includes(&self.root) && self.folder.as_ref().is_none_or(is_covered)
    }
}
