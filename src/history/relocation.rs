//! Where a project's paths are after it has moved.

use std::path::{Path, PathBuf};

use crate::os::path::rebase;
use crate::project::Project;

/// The default moves nothing.
#[derive(Default)]
pub struct Relocation {
    /// From an old folder to the new one, deepest first.
    moves: Vec<(PathBuf, PathBuf)>,
    /// Claude's keys for the project, as they were.
    pub old_keys: Vec<PathBuf>,
}

impl Relocation {
    pub fn between(old_root: &Path, project: &Project) -> Self {
        if old_root == project.root {
            return Self::default();
        }
        // The folder that was renamed may lie above the root, and have taken checkouts along: a
        // submodule's, or worktrees beside the main one.
        let (mut old_top, mut new_top) = (old_root, &*project.root);
        while old_top.file_name() == new_top.file_name()
            && let (Some(old), Some(new)) = (old_top.parent(), new_top.parent())
        {
            (old_top, new_top) = (old, new);
        }
        let places = project.places();
        let came_along = |place: &PathBuf| match place.exists() {
            true => Some((rebase(place, new_top, old_top).filter(|old| !places.contains(old))?, place.clone())),
            // Until `git worktree repair`, git still has the old path on record.
            false => Some((place.clone(), rebase(place, old_top, new_top).filter(|new| new.exists())?)),
        };
        let mut moves: Vec<_> = places.iter().filter_map(came_along).collect();
        moves.push((old_root.into(), project.root.clone()));
        moves.sort_by_key(|(old, _)| std::cmp::Reverse(old.components().count()));

        let back = |key: &PathBuf| moves.iter().find_map(|(old, new)| rebase(key, new, old));
        Self { old_keys: project.claude_keys().iter().filter_map(back).collect(), moves }
    }

    /// The new path, if `path` has moved.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        self.moves.iter().find_map(|(old, new)| rebase(path, old, new))
    }

    pub fn apply(&self, path: &Path) -> PathBuf {
        self.moved(path).unwrap_or_else(|| path.into())
    }

    pub fn old_folders(&self) -> impl Iterator<Item = &Path> {
        self.moves.iter().map(|(old, _)| &**old)
    }
}
