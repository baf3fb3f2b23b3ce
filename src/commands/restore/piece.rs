//! The unit of a restore, with its paths on this machine.

use std::path::{Path, PathBuf};

use crate::claude::{Base, folder};
use crate::model::Rename;
use crate::os::path::{rebase, resolve};
use crate::ownership::Sighting;
use crate::resolve::{Owner, PathMap, Project, ProjectHistory, Workspace, foreign_path};
use crate::store::LastSeen;
use crate::store::migrate::FormerRules;
use crate::transfer::archive::BackupPart;
use crate::transfer::{ConfigDir, CopyPlan, Selection, Transfer};

/// History of one project, from one place.
pub struct Piece {
    pub part: BackupPart,
    /// Where the project is on this machine, or will be.
    pub root: PathBuf,
    /// How that project is known again.
    pub seen: LastSeen,
    pub from: ConfigDir,
    pub map: PathMap,
    /// This project's share, where `from` has other projects' history too.
    pub history: Option<ProjectHistory>,
}

impl Piece {
    pub fn of_part(ws: Workspace, mut part: BackupPart, dir: PathBuf, given: &[Rename]) -> Self {
        part.given.extend(part.rules.take().into_iter().flat_map(FormerRules::into_settings));
        let moved = PathMap::new(part.moves.clone());
        let old_root = moved.apply(&part.root);
        let mut renames = renames(ws, &part.home, given);
        let root = resolve(&folder::as_on_disk(&PathMap::new(renames.clone()).apply(&old_root)));
        if root != old_root {
            renames.push(Rename { from: old_root.clone(), to: root.clone() });
        }
        let map = moved.then(PathMap::new(renames));
        let seen = match &part.seen {
            // On the machine that it came from, the very folder can be known again.
            Some(seen) if root == old_root && seen.host.is_this() && seen.home == ws.store.home => seen.clone(),
            seen => {
                let goes_by_path = seen.as_ref().is_some_and(|seen| seen.goes_by_path);
                LastSeen { lineage: part.lineage.clone(), goes_by_path, ..unseen(ws, &root) }
            }
        };
        let seen = LastSeen { is_waiting: true, ..seen };
        Self { from: part.at(dir), part, root, seen, map, history: None }
    }

    pub fn sighting(&self) -> Sighting<'_> {
        Sighting::at(&self.root, &self.seen)
    }

    /// Its working directories that are not absolute here, as they were recorded.
    fn foreign_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let in_history = self.history.iter().flat_map(ProjectHistory::cwds);
        self.part.moves.iter().map(|moved| &moved.from).chain(in_history).filter(|path| path.is_relative())
    }

    /// Whether the project was at or under this stand-in, before any `--map`.
    pub fn was_under(&self, dir: &Path) -> bool {
        self.foreign_paths().chain([&self.part.root]).any(|path| foreign_path::stand_in(path).starts_with(dir))
    }

    /// The path from Windows, or the relative one, that no `--map` has placed.
    pub fn unplaced_path(&self) -> Option<&PathBuf> {
        self.foreign_paths().find(|path| foreign_path::stand_in(path) == self.root)
    }

    /// Where its base would be on this machine, unless that was `~/.claude`.
    pub fn custom_base(&self) -> Option<PathBuf> {
        if let Base::Custom(dir) = &self.part.key.base { Some(self.map.apply(dir)) } else { None }
    }

    pub fn plan(&self, ws: Workspace, to: ConfigDir) -> CopyPlan {
        let owner = self.history.as_ref().map(|history| Owner::of_history(ws.resolver, history));
        let selection = owner.as_ref().map_or(Selection::AllOwn, Selection::HistoryOf);
        Transfer { from: self.from.clone(), to, selection, map: self.map.clone() }.plan()
    }
}

/// The record of a project that has never been seen on this machine.
pub fn unseen(ws: Workspace, root: &Path) -> LastSeen {
    LastSeen { is_waiting: true, volume: None, ..Project::absent(root, &ws.resolver.config).seen(&ws.store.home, None) }
}

/// The user's renames, and the old home to this one. An old path may be given as if in this home.
pub fn renames(ws: Workspace, old_home: &Path, given: &[Rename]) -> Vec<Rename> {
    let home = resolve(&ws.store.home);
    let in_old_home = |it: &Rename| Some(Rename { from: rebase(&it.from, &home, old_home)?, to: it.to.clone() });
    let mut all: Vec<_> = given.iter().cloned().chain(given.iter().filter_map(in_old_home)).collect();
    if old_home != home && old_home.parent().is_some() {
        // Where the new home lies inside the old one, what is there already must not move again.
        if home.starts_with(old_home) {
            all.push(Rename { from: home.clone(), to: home.clone() });
        }
        all.push(Rename { from: old_home.into(), to: home });
    }
    all
}
