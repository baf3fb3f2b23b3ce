//! A project as it was once seen, and what counts as proof that another is the same.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::{FolderId, Identity, Lineage, Scope};
use crate::os::path::{rebase, resolve};
use crate::os::{fs, mount};
use crate::resolve::Project;
use crate::store::{Instance, LastSeen, Store};

/// It comes from an instance's record, or from a backup.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub root: &'a Path,
    pub seen: &'a LastSeen,
    /// The home folder that it was seen from, if that is not this one.
    other_home: Option<&'a Path>,
    pub(super) instance: Option<&'a Instance>,
}

impl<'a> Sighting<'a> {
    pub fn of(store: &Store, instance: &'a Instance) -> Self {
        let other_home = instance.record.home().filter(|_| !store.has_same_home(instance));
        Self { root: &instance.root, seen: &instance.record.seen, other_home, instance: Some(instance) }
    }

    /// One whose paths are those of this home already.
    pub fn at(root: &'a Path, seen: &'a LastSeen) -> Self {
        Self { root, seen, other_home: None, instance: None }
    }

    pub(super) fn has_same_home(self) -> bool {
        self.other_home.is_none()
    }

    pub(super) fn is_local(self) -> bool {
        self.has_same_home() && self.seen.host.is_this()
    }

    /// Its root's place in this home, if it came along when another home was copied.
    pub(super) fn root_in_this_home(self, store: &Store) -> Option<PathBuf> {
        rebase(self.root, self.other_home?, &resolve(&store.home))
    }

    pub(super) fn is_root_gone(self) -> io::Result<bool> {
        Ok(!fs::is_dir(self.root)?)
    }

    pub fn folder(self) -> Option<FolderId> {
        Some(self.seen.identity.as_ref()?.id).filter(|id| id.is_reliable())
    }

    /// Whether the project has the very folder that was seen then, wherever that was.
    pub(super) fn has_a_folder_of(self, project: &Project) -> bool {
        let Some((then, now)) = self.seen.identity.as_ref().zip(project.identity.as_ref()) else { return false };
        // `git init` changes the identity and keeps the root. So does cloning into an emptied folder.
        let has_same_root = || {
            let then_root = self.seen.checkouts.first().unwrap_or(then);
            let remotes = project.remotes();
            let is_a_strangers_clone = |then: &Lineage| match then.has_common_remote(&remotes) {
                Some(is_common) => !is_common,
                None => !remotes.is_empty() && then.commit.as_ref().is_some_and(|commit| !project.has_commit(commit)),
            };
            Identity::of(&project.root).is_some_and(|root| root.id.is_same_folder(then_root.id))
                && !self.seen.lineage.as_ref().is_some_and(is_a_strangers_clone)
        };
        then.id.is_same_folder(now.id) || has_same_root()
    }

    /// The path that the project's rules were matched against then, if it was a part of what was seen, and has
    /// since moved or lost its repository.
    pub(super) fn former_path_of(self, project: &Project) -> Option<PathBuf> {
        let seen = self.seen;
        let is_wide = self.instance.is_some_and(|it| it.record.rules.scope == Scope::Path);
        let around = project.natural_root.ancestors().take(if is_wide { usize::MAX } else { 1 });
        let path_then = |now: Identity| {
            let then = seen.checkouts.iter().chain(&seen.main_checkout).find(|then| then.id.is_same_folder(now.id))?;
            let has_left = project.broken.is_some() || !then.is_in_place();
            rebase(&project.natural_root, &now.path, &then.path).filter(|_| has_left && seen.host.is_this())
        };
        let launched_at = |it: &Instance| {
            Some(it.record.rules_by_repository.left_by(&Identity::of(&project.natural_root)?)?.root.clone())
        };
        let launched_at = self.instance.filter(|_| is_wide).and_then(launched_at);
        let path = launched_at.or_else(|| around.filter_map(Identity::of).find_map(path_then))?;
        Some(if is_wide { path } else { seen.natural_root(self.root).into() })
    }

    /// Whether the root that was seen is now one of the project's repositories, as under `scope = "path"`.
    pub(super) fn has_joined(self, project: &Project) -> bool {
        let roots = self.seen.checkouts.first().zip(Identity::of(&project.natural_root));
        project.settings.scope() == Scope::Path && roots.is_some_and(|(then, now)| then.id.is_same_folder(now.id))
    }

    /// Whether a rename can have taken the folder to `root`. A bind mount in a container, and a snapshot of
    /// the file system, show the same inode and birth time without one.
    pub(super) fn can_be_renamed_to(self, root: &Path) -> bool {
        let mount = mount::holding(root);
        // The mount point itself may be under another name now.
        let is_in_same_mount =
            mount == self.seen.mount || root.strip_prefix(&mount).ok() == self.root.strip_prefix(&self.seen.mount).ok();
        // Version 0.2.0 recorded no volume.
        let volume = self.seen.volume.or_else(|| mount::volume(self.root));
        self.seen.host.is_this()
            && is_in_same_mount
            && volume.is_none_or(|volume| mount::volume(root) == Some(volume))
            && !self.seen.identity.as_ref().is_some_and(Identity::is_in_place)
    }

    /// Whether a project in its place is proved to be a fresh clone or a restored copy of it.
    pub fn is_succeeded_by(self, project: &Project) -> bool {
        let seen = self.seen;
        match &seen.lineage {
            _ if seen.goes_by_path => true,
            Some(then) if project.is_in_a_repository() => is_descended(project, then),
            // A plain folder has nothing but its path. Another that is mounted in its place is no copy of it.
            None if !project.is_a_repository() => {
                seen.is_waiting
                    || !project.has_reliable_identity()
                    || !mount::is_mounted(&project.root).unwrap_or(false)
            }
            _ => self.has_bare_inode_of(project),
        }
    }

    pub(super) fn has_descendant(self, project: &Project) -> bool {
        project.is_a_repository() && self.seen.lineage.as_ref().is_some_and(|then| has_common_past(project, then))
    }

    /// Whether two records are of one project, as far as they can tell without it.
    pub fn agrees_with(self, other: Sighting) -> bool {
        let is_same_folder = self.folder().is_some() && self.folder() == other.folder();
        is_same_folder
            || match (&self.seen.lineage, &other.seen.lineage) {
                (Some(ours), Some(theirs)) => ours.agrees_with(theirs) || (ours == theirs && other.seen.is_waiting),
                (None, None) => true,
                _ => false,
            }
    }

    /// Where there are no birth times, an inode at the same path is all that is left of a folder's identity.
    fn has_bare_inode_of(self, project: &Project) -> bool {
        let then = self.seen.checkouts.first().or(self.seen.identity.as_ref());
        let is_same = |then: &Identity| Identity::of(&then.path).is_some_and(|now| now.id.inode == then.id.inode);
        !project.has_reliable_identity() && self.seen.identity.is_some() && then.is_some_and(is_same)
    }
}

fn is_descended(project: &Project, then: &Lineage) -> bool {
    // Without birth times, a repository that had no commit yet cannot be told from itself after its first.
    let is_past_telling = then.commit.is_none() && then.remotes.is_empty() && !project.has_reliable_identity();
    has_common_past(project, then) || is_past_telling
}

/// The absence of a conflict proves nothing: it takes a shared remote or a shared commit.
fn has_common_past(project: &Project, then: &Lineage) -> bool {
    match then.has_common_remote(&project.remotes()) {
        Some(true) => true,
        // Two projects made from one template share commits. Without birth times, though, this may
        // be the same folder with a new remote.
        Some(false) if project.has_reliable_identity() => project.matches_through_alias(then),
        _ => then.commit.as_ref().is_some_and(|commit| project.has_commit(commit)),
    }
}
