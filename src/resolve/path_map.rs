//! Where a project's paths are after it has moved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::foreign_path::comparable;
use super::project::Project;
use crate::claude::folder;
use crate::model::Rename;
use crate::os::path::rebase;
use crate::store::{Instance, LastSeen};

/// The default moves nothing.
#[derive(Clone, Default)]
pub struct PathMap {
    /// Deepest first.
    renames: Vec<Rename>,
    /// The new name of each folder under `projects/` whose path is known.
    folders: HashMap<String, String>,
    /// The same for the folders whose content is to go elsewhere than their paths say.
    refiled: HashMap<String, String>,
    /// The same for the memory folders that a transcript names.
    memories: HashMap<String, String>,
}

impl PathMap {
    /// Where two renames have the same source, the first counts. A source matches in either Unicode form,
    /// and one from Windows with either slash.
    pub fn new(mut renames: Vec<Rename>) -> Self {
        for rename in &mut renames {
            rename.from = comparable(&rename.from).into();
        }
        let mut renames: Vec<_> = renames.into_iter().unique_by(|rename| rename.from.clone()).collect();
        for Rename { from, to } in renames.clone() {
            for from in folder::other_forms(&from) {
                if renames.iter().all(|known| known.from != from) {
                    renames.push(Rename { from, to: to.clone() });
                }
            }
        }
        renames.sort_by_key(|rename| std::cmp::Reverse(rename.from.components().count()));
        let sources: Vec<_> = renames.iter().map(|rename| rename.from.clone()).collect();
        let mut map = Self { renames, ..Self::default() };
        map.learn_folders(sources.iter().map(PathBuf::as_path));
        map
    }

    /// For a project that was at `old_root`. `known` are the checkouts that were recognised by their identity.
    pub fn between(old_root: &Path, project: &Project, mut known: Vec<Rename>) -> Self {
        if old_root == project.root {
            return Self::new(known);
        }
        // The folder that was renamed may lie above the root, and have taken checkouts along: a
        // submodule's, or worktrees beside the main one.
        let mut old_top = old_root;
        let mut new_top = &*project.root;
        while old_top.file_name() == new_top.file_name()
            && let Some(old) = old_top.parent()
            && let Some(new) = new_top.parent()
        {
            old_top = old;
            new_top = new;
        }
        let places = project.places();
        let came_along = |place: &PathBuf| {
            if place.exists() {
                Some((rebase(place, new_top, old_top).filter(|old| !places.contains(old))?, place.clone()))
            } else {
                // Until `git worktree repair`, git still has the old path on record.
                Some((place.clone(), rebase(place, old_top, new_top).filter(|new| new.exists())?))
            }
        };
        let inferred = places.iter().filter_map(came_along).chain([(old_root.into(), project.root.clone())]);
        known.extend(inferred.map(|(from, to)| Rename { from, to }));
        Self::new(known)
    }

    /// For a project that was seen at `old_root`, and whose checkouts may have moved too.
    pub fn since(old_root: &Path, seen: &LastSeen, project: &Project) -> Self {
        let now: Vec<_> = project.find_checkouts(seen).into_iter().chain(project.main_checkout()).collect();
        Self::between(old_root, project, seen.moves_to(&now))
    }

    /// From the paths under which an instance has its history, to those that `project`, its own, has now.
    pub fn of_instance(instance: &Instance, project: Option<&Project>) -> Self {
        let since = project.map(|project| Self::since(&instance.root, &instance.record.seen, project));
        Self::new(instance.record.unfollowed_renames()).then(since.unwrap_or_default())
    }

    /// This map, and after it `next`.
    pub fn then(self, next: Self) -> Self {
        let first = self.renames.into_iter().map(|rename| Rename { to: next.apply(&rename.to), ..rename });
        Self::new(first.chain(next.renames.iter().cloned()).collect())
    }

    /// Also leads each of these paths to the Unicode form that its new place has on disk.
    pub fn onto_disk<'p>(self, paths: impl Iterator<Item = &'p PathBuf>) -> Self {
        let respelled = paths.map(|path| Rename { from: path.clone(), to: folder::as_on_disk(&self.apply(path)) });
        let respelled = respelled.filter(|rename| rename.to != self.apply(&rename.from));
        Self::new(respelled.chain(self.renames.iter().cloned()).collect())
    }

    pub fn into_renames(self) -> Vec<Rename> {
        self.renames
    }

    /// The new path, if `path` has moved.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        let path = comparable(path);
        self.renames.iter().find_map(|rename| rebase(&path, &rename.from, &rename.to))
    }

    pub fn apply(&self, path: &Path) -> PathBuf {
        self.moved(path).unwrap_or_else(|| path.into())
    }

    pub fn old_paths(&self) -> impl Iterator<Item = &Path> {
        self.renames.iter().map(|rename| &*rename.from)
    }

    /// A folder's name cannot be turned back into a path, so the paths that the source mentions are
    /// what we have to go by.
    pub fn learn_folders<'p>(&mut self, paths: impl Iterator<Item = &'p Path>) {
        for path in paths {
            let new = folder::name(&self.apply(path));
            self.folders.entry(folder::name(path)).or_insert(new);
        }
    }

    /// Gives a folder under `projects/` the name of `to`, though its own path stays as it is.
    pub fn refile(&mut self, name: &str, to: &Path) {
        self.refiled.insert(name.into(), folder::name(to));
    }

    pub fn is_refiled(&self, name: &str) -> bool {
        self.refiled.contains_key(name)
    }

    /// Has a transcript that names the memory which Claude keeps for `old` name that for `new`.
    pub fn redirect_memory(&mut self, old: &Path, new: &Path) {
        self.memories.insert(folder::name(old), folder::name(new));
    }

    /// The new name of the folder under `projects/` for a transcript's mention of the memory in `name`.
    pub fn memory_folder(&self, name: &str) -> String {
        self.memories.get(name).cloned().unwrap_or_else(|| self.folder(name))
    }

    /// The name of the folder for a transcript that is in the folder `name`, which it says is that of `filed_under`.
    pub fn folder_of(&self, name: &str, filed_under: Option<&Path>) -> String {
        match filed_under {
            // Two paths can share a folder and still move apart.
            Some(cwd) if !self.is_refiled(name) => folder::name(&self.apply(cwd)),
            _ => self.folder(name),
        }
    }

    /// The new name of a folder under `projects/`. One whose path is unknown goes by how it begins.
    pub fn folder(&self, name: &str) -> String {
        let by_stem = |rename: &Rename| {
            let stem = folder::stem(&rename.from);
            folder::is_under(name, &stem).then(|| folder::stem(&rename.to) + &name[stem.len()..])
        };
        let known = self.refiled.get(name).or(self.folders.get(name));
        known.cloned().or_else(|| self.renames.iter().find_map(by_stem)).unwrap_or_else(|| name.into())
    }
}
