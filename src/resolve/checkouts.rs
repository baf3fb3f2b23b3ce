//! Which folders are a project's checkouts, so that the move of each can be followed.
//!
//! git's list is not enough: it has a worktree's old path until `git worktree repair`, and nothing lists the
//! repositories under a `scope = "path"`. So the last launch's record fills in.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::git;
use super::project::Project;
use crate::model::{Identity, Rename, Scope};
use crate::os::path::rebase;
use crate::os::{fs, mount};
use crate::store::LastSeen;

impl Project {
    /// The root, then the other checkouts by path. One that has left its path stays on record there until a launch comes
    /// from its new one. It is looked for only once another folder has taken its path.
    pub fn checkouts(&self, before: Option<&LastSeen>) -> Vec<Identity> {
        if self.identity.is_none() {
            return Vec::new();
        }
        let listed = self.listed_checkouts();
        let mut checkouts: Vec<_> = listed.iter().filter_map(|place| Identity::of(place)).collect();
        if let Some(before) = before {
            for old in &before.checkouts {
                if checkouts.iter().all(|now| now.id != old.id) {
                    checkouts.extend(self.keep(old, before, &listed));
                }
            }
        }
        let mut ids = HashSet::new();
        checkouts.retain(|checkout| ids.insert(checkout.id));
        checkouts.sort_by_key(|checkout| (checkout.path != self.root, checkout.path.clone()));
        checkouts
    }

    /// The same, with each that has left its path looked for. That reads too many folders for a routine launch.
    pub fn find_checkouts(&self, before: &LastSeen) -> Vec<Identity> {
        let follow = |old: &Identity| self.find(old, before).unwrap_or_else(|| old.clone());
        let followed = LastSeen { checkouts: before.checkouts.iter().map(follow).collect(), ..before.clone() };
        self.checkouts(Some(&followed))
    }

    /// Where that is not the project's own, as under `scope = "worktree"`.
    pub fn main_checkout(&self) -> Option<Identity> {
        let is_apart = self.settings.scope() == Scope::Worktree && self.root != self.natural_root;
        if is_apart { Identity::of(&self.natural_root) } else { None }
    }

    /// The checkouts that were seen then, and that it has at other paths now.
    pub fn moves_since(&self, seen: &LastSeen) -> Vec<Rename> {
        seen.moves_to(&Vec::from_iter(self.find_checkouts(seen).into_iter().chain(self.main_checkout())))
    }

    /// The same with the root's own move from `old_root`, the deepest first.
    pub fn renames_since(&self, old_root: &Path, seen: &LastSeen) -> Vec<Rename> {
        let mut renames = self.moves_since(seen);
        if old_root != self.root && renames.iter().all(|rename| rename.from != old_root) {
            renames.push(Rename { from: old_root.into(), to: self.root.clone() });
        }
        renames.sort_by_key(|rename| Reverse(rename.from.components().count()));
        renames
    }

    fn listed_checkouts(&self) -> Vec<PathBuf> {
        match self.settings.scope() {
            Scope::Repo => self.places(),
            Scope::Worktree => vec![self.root.clone()],
            Scope::Path => {
                let current = self.repo.iter().flat_map(|repo| [repo.root.clone(), repo.top.clone()]);
                [self.root.clone()].into_iter().chain(current).collect()
            }
        }
    }

    /// What is to stay on record of a checkout that is at none of the `listed` paths.
    fn keep(&self, old: &Identity, before: &LastSeen, listed: &[PathBuf]) -> Option<Identity> {
        let scope = self.settings.scope();
        if !old.path.exists() {
            return (scope == Scope::Path || listed.contains(&old.path)).then(|| old.clone());
        }
        let now = if old.is_in_place() { old.clone() } else { self.find(old, before)? };
        // git may have lost this worktree, and jj keeps no list of its workspaces' paths.
        let is_a_checkout = self.may_reach_anywhere() || now.path.join(".git").is_file();
        (scope != Scope::Worktree && is_a_checkout).then_some(now)
    }

    /// Where a checkout is that has left its path, if it came along with the root, or one folder on its path has got a
    /// new name.
    fn find(&self, old: &Identity, seen: &LastSeen) -> Option<Identity> {
        if !seen.host.is_this() || !old.id.is_reliable() || old.is_in_place() {
            return None;
        }
        let with_root = seen.checkouts.first().and_then(|root| rebase(&old.path, &root.path, &self.root));
        let components = old.path.ancestors().take_while(|dir| dir.starts_with(&seen.mount));
        let renamed = components.flat_map(|component| fs::with_renamed(&old.path, component));
        // A bind mount or a snapshot shows the same folder without a rename.
        let is_it = |it: &Identity| {
            it.id == old.id && mount::holding(&it.path) == seen.mount && mount::volume(&it.path) == seen.volume
        };
        let was_inside = with_root.is_some();
        let candidates = with_root.into_iter().chain(renamed).filter(|it| !was_inside || it.starts_with(&self.root));
        candidates.filter_map(|path| Identity::of(&path)).find(is_it).filter(|it| self.can_have(&it.path))
    }

    /// A worktree that has been set aside for good is a project of its own, and the history stays with its old path.
    fn can_have(&self, checkout: &Path) -> bool {
        let is_in_scope = self.settings.scope() == Scope::Path && checkout.starts_with(&self.root);
        let common = self.own_repo().map(|repo| &*repo.common);
        is_in_scope || !checkout.join(".git").is_file() || git::is_on_record(checkout, common)
    }
}
