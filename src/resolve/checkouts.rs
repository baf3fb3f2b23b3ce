//! Which folders are a project's checkouts, so that the move of each can be followed.
//!
//! git's list is not enough: it has a worktree's old path until `git worktree repair`, and nothing lists the
//! repositories under a `scope = "path"`. So the last launch's record fills in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::git;
use super::project::Project;
use super::search::{Reach, Search};
use crate::model::{Identity, Scope};
use crate::os::mount;
use crate::os::path::rebase;
use crate::store::LastSeen;

/// Which of the checkouts that have left their paths are looked for. A search reads too many folders for a routine launch.
#[derive(Clone, Copy, PartialEq)]
enum LookFor {
    All,
    /// Those whose path another folder has taken.
    Displaced,
    None,
}

impl Project {
    /// The root, then the other checkouts by path. One that has left its path stays on record there until a launch comes
    /// from its new one. It is looked for only once the root has moved, or another folder has taken its path.
    pub fn checkouts(&self, before: Option<&LastSeen>) -> Vec<Identity> {
        let look_for = match before.and_then(|before| before.checkouts.first()) {
            Some(root) if root.path != self.root => LookFor::All,
            Some(_) if self.may_reach_anywhere() => LookFor::Displaced,
            _ => LookFor::None,
        };
        self.list_checkouts(before, look_for)
    }

    /// The same, with each that has left its path looked for.
    pub fn find_checkouts(&self, before: &LastSeen) -> Vec<Identity> {
        self.list_checkouts(Some(before), LookFor::All)
    }

    fn list_checkouts(&self, before: Option<&LastSeen>, look_for: LookFor) -> Vec<Identity> {
        if self.identity.is_none() {
            return Vec::new();
        }
        let listed = self.listed_checkouts();
        let mut checkouts: Vec<_> = listed.iter().filter_map(|place| Identity::of(place)).collect();
        let mut ids = HashSet::new();
        checkouts.retain(|checkout| ids.insert(checkout.id));
        if let Some(before) = before
            && self.settings.scope() != Scope::Worktree
        {
            let listed: HashSet<_> = listed.iter().collect();
            let mut search = None;
            for old in before.checkouts.iter().filter(|old| ids.insert(old.id)) {
                let is_taken = old.path.exists();
                let found = if old.is_in_place() {
                    Some(old.path.clone())
                } else if before.host.is_this()
                    && (look_for == LookFor::All || (look_for == LookFor::Displaced && is_taken))
                {
                    self.find(old, before, search.get_or_insert_with(|| Search::new(&self.home, Reach::Beside)))
                } else {
                    None
                };
                // git may have lost this worktree, and jj keeps no list of its workspaces' paths.
                match found.filter(|dir| self.may_reach_anywhere() || dir.join(".git").is_file()) {
                    Some(path) => checkouts.push(Identity { path, id: old.id }),
                    None if !is_taken && (listed.contains(&old.path) || self.settings.scope() == Scope::Path) => {
                        checkouts.push(old.clone());
                    }
                    None => {}
                }
            }
        }
        checkouts.sort_by_cached_key(|checkout| (checkout.path != self.root, checkout.path.clone()));
        checkouts
    }

    /// The repository's main checkout, where that is not the project's root, as under `scope = "worktree"`.
    pub fn main_checkout(&self) -> Option<Identity> {
        let is_apart = self.settings.scope() == Scope::Worktree && self.root != self.natural_root;
        if is_apart { Identity::of(&self.natural_root) } else { None }
    }

    /// The top of the checkout that it was found from, or else its own folder.
    pub fn top(&self) -> &Path {
        self.repo.as_ref().map_or(&self.natural_root, |repo| &repo.top)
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

    /// Where a checkout is that has left its path, if it came along with the root, or one folder on its path has got a
    /// new name.
    fn find(&self, old: &Identity, before: &LastSeen, search: &mut Search) -> Option<PathBuf> {
        let old_root = before.checkouts.first().map_or(&self.root, |root| &root.path);
        let with_root: Vec<_> = rebase(&old.path, old_root, &self.root).into_iter().collect();
        let is_possible = |dir: &Path| {
            // A bind mount or a snapshot shows the same folder without a rename.
            let is_in_same_volume = mount::holding(dir) == before.mount && mount::volume(dir) == before.volume;
            is_in_same_volume && (with_root.is_empty() || dir.starts_with(&self.root)) && self.can_have(dir)
        };
        search.find(&old.path, old, &before.mount, &with_root, is_possible)
    }

    /// A worktree that has been set aside for good is a project of its own, and the history stays with its old path.
    fn can_have(&self, checkout: &Path) -> bool {
        let is_in_scope = self.settings.scope() == Scope::Path && checkout.starts_with(&self.root);
        let common = self.own_repo().map(|repo| &*repo.common);
        is_in_scope || !checkout.join(".git").is_file() || git::is_on_record(checkout, common)
    }
}
