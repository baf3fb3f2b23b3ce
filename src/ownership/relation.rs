//! How a project is related to one that was seen before, and what has become of that one.
//!
//! The evidence is a folder's inode and birth time, and failing that the repository's lineage. An id written into `.git`
//! would be copied by `cp -r`, missing from a clone, and forged by an archive.

use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::{self, Transcript};
use crate::claude::{folder, records};
use crate::model::{FolderId, Identity, Lineage, Scope};
use crate::os::path::{rebase, resolve};
use crate::os::{fs, mount};
use crate::resolve::search::{Reach, Search};
use crate::resolve::{Owner, Project, Workspace};
use crate::store::{Instance, LastSeen, Store};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// The very folder, perhaps renamed.
    Same,
    /// A clone or a copy at the same root, and the original is not to be found.
    Successor,
    /// Only the user can tell, so only `--adopt` gives the project the other's history.
    Maybe(Likeness),
    No,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    /// The same folders, or some of them, were a project with another root.
    Overlap,
    /// It has taken the other's path.
    SamePath,
    /// It looks like a clone or a copy of the other, which is gone from its own path.
    Lookalike,
    /// It has the other's place in another home folder.
    OtherHome,
    /// It is the original that a clone has taken the instance over from.
    Replaced,
}

impl Relation {
    /// Whether the project has the other's history and trust.
    pub fn is_proved(self) -> bool {
        matches!(self, Self::Same | Self::Successor)
    }
}

#[derive(Clone)]
pub enum Whereabouts {
    /// The project, or its successor, at the recorded root or at another.
    Found(Project),
    /// Another project is at the root.
    Displaced,
    /// The root is now a part of this project.
    Absorbed(Project),
    Gone,
}

impl Whereabouts {
    pub fn project(&self) -> Option<&Project> {
        if let Self::Found(project) = self { Some(project) } else { None }
    }
}

/// How the project is related to an instance's. Fails where there is no telling.
pub fn of(ws: Workspace, project: &Project, instance: &Instance) -> io::Result<Relation> {
    Sighting::of(ws.store, instance).relate(ws, project, &mut Search::new(&ws.store.home, Reach::Nearby))
}

/// What has become of one instance's project. For many, a [`Survey`](super::Survey) is quicker.
pub fn whereabouts(ws: Workspace, instance: &Instance) -> io::Result<Whereabouts> {
    Sighting::of(ws.store, instance).locate(ws, &mut Search::new(&ws.store.home, Reach::Nearby), Vec::new())
}

/// A project as it was once seen, by an instance's record or by a backup.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub root: &'a Path,
    pub seen: &'a LastSeen,
    /// The home folder that it was seen from, if that is not this one.
    other_home: Option<&'a Path>,
    instance: Option<&'a Instance>,
}

impl<'a> Sighting<'a> {
    pub fn of(store: &Store, instance: &'a Instance) -> Self {
        let other_home = if store.has_same_home(instance) { None } else { instance.record.home() };
        Self { root: &instance.root, seen: &instance.record.seen, other_home, instance: Some(instance) }
    }

    /// One whose paths are those of this home already.
    pub fn at(root: &'a Path, seen: &'a LastSeen) -> Self {
        Self { root, seen, other_home: None, instance: None }
    }

    pub fn folder(self) -> Option<FolderId> {
        Some(self.seen.identity.as_ref()?.id).filter(|id| id.is_reliable())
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

    pub(super) fn relate(self, ws: Workspace, project: &Project, search: &mut Search) -> io::Result<Relation> {
        if self.root == project.root {
            return Ok(if self.has_a_folder_of(project) {
                Relation::Same
            } else if self.find(search, &[]).is_some() {
                // The original lives on under another name, and the history is the original's.
                Relation::No
            } else if self.is_succeeded_by(project) {
                Relation::Successor
            } else {
                Relation::Maybe(Likeness::SamePath)
            });
        }
        let likeness = if self.other_home.is_some() {
            (self.root_in_this_home(ws.store).as_ref() == Some(&project.root)).then_some(Likeness::OtherHome)
        } else if self.has_a_folder_of(project) && self.can_be_renamed_to(&project.root) {
            return Ok(Relation::Same);
        } else if self.seen.host.is_this() && self.seen.replaced.is_some_and(|id| is_its_folder(project, id)) {
            Some(Likeness::Replaced)
        } else if fs::is_dir(self.root)? {
            self.overlaps(ws, project).then_some(Likeness::Overlap)
        } else {
            let is_alike =
                self.has_joined(project) || (self.has_descendant(project) && self.find(search, &[]).is_none());
            (self.seen.host.is_this() && is_alike).then_some(Likeness::Lookalike)
        };
        Ok(likeness.map_or(Relation::No, Relation::Maybe))
    }

    /// `known` are the roots at which other records have seen the same folder.
    pub(super) fn locate(self, ws: Workspace, search: &mut Search, mut known: Vec<PathBuf>) -> io::Result<Whereabouts> {
        let project_at = |root: &Path| -> io::Result<_> {
            Ok(if fs::is_dir(root)? { Some(ws.resolver.project_at(&fs_err::canonicalize(root)?)) } else { None })
        };
        if let Some(root) = self.root_in_this_home(ws.store)
            && let Some(project) = project_at(&root)?.filter(|project| self.is_succeeded_by(project))
        {
            return Ok(Whereabouts::Found(project));
        }
        let otherwise = match project_at(self.root)? {
            None => Whereabouts::Gone,
            Some(project) if project.root != self.root => Whereabouts::Absorbed(project),
            Some(project) if self.has_a_folder_of(&project) => return Ok(Whereabouts::Found(project)),
            Some(project) if self.is_succeeded_by(&project) => Whereabouts::Found(project),
            Some(_) => Whereabouts::Displaced,
        };
        // git knows where a worktree with an instance of its own has been moved to.
        if let Some(main) = self.seen.main_checkout.as_ref().filter(|main| main.is_in_place()) {
            known.extend(ws.resolver.project_at(&main.path).places());
        }
        Ok(self.find(search, &known).map_or(otherwise, |root| Whereabouts::Found(ws.resolver.project_at(&root))))
    }

    /// The root that the very folder has now, if it has moved.
    fn find(self, search: &mut Search, known: &[PathBuf]) -> Option<PathBuf> {
        let identity = self.seen.identity.as_ref().filter(|it| self.seen.host.is_this() && !it.is_in_place())?;
        search.find(self.root, identity, &self.seen.mount, known, |root| self.can_be_renamed_to(root))
    }

    /// Its root's place in this home, if it came along when another home was copied.
    pub(super) fn root_in_this_home(self, store: &Store) -> Option<PathBuf> {
        rebase(self.root, self.other_home?, &resolve(&store.home))
    }

    /// Whether the project has the very folder that was seen then, wherever that was.
    pub(super) fn has_a_folder_of(self, project: &Project) -> bool {
        let Some(then) = &self.seen.identity else { return false };
        // `git init` changes the identity and keeps the root. So does cloning into an emptied folder.
        let has_same_root = || {
            let then_root = self.seen.checkouts.first().unwrap_or(then);
            Identity::of(&project.root).is_some_and(|root| root.id.is_same_folder(then_root.id))
                && !self.seen.lineage.as_ref().is_some_and(|then| is_a_strangers_clone(project, then))
        };
        project.identity.is_some() && (is_its_folder(project, then.id) || has_same_root())
    }

    /// Whether the root that was seen is now one of the project's repositories, as under `scope = "path"`.
    pub(super) fn has_joined(self, project: &Project) -> bool {
        let roots = self.seen.checkouts.first().zip(Identity::of(&project.natural_root));
        project.settings.scope() == Scope::Path && roots.is_some_and(|(then, now)| then.id.is_same_folder(now.id))
    }

    /// Whether a rename can have taken the folder to `root`. A bind mount in a container, and a snapshot of
    /// the file system, show the same inode and birth time without one.
    fn can_be_renamed_to(self, root: &Path) -> bool {
        let mount = mount::holding(root);
        // The mount point itself may be under another name now.
        let is_in_same_mount =
            mount == self.seen.mount || root.strip_prefix(&mount).ok() == self.root.strip_prefix(&self.seen.mount).ok();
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
            Some(then) if project.is_in_a_repository() => {
                // Without birth times, a repository that had no commit yet cannot be told from itself after its first.
                let is_past_telling =
                    then.commit.is_none() && then.remotes.is_empty() && !project.has_reliable_identity();
                has_common_past(project, then) || is_past_telling
            }
            // A plain folder has nothing but its path. Another that is mounted in its place is no copy of it.
            None if !project.is_a_repository() => {
                seen.is_waiting
                    || !project.has_reliable_identity()
                    || !mount::is_mounted(&project.root).unwrap_or(false)
            }
            _ => self.has_bare_inode_of(project),
        }
    }

    fn has_descendant(self, project: &Project) -> bool {
        project.is_a_repository() && self.seen.lineage.as_ref().is_some_and(|then| has_common_past(project, then))
    }

    /// Where there are no birth times, an inode at the same path is all that is left of a folder's identity.
    fn has_bare_inode_of(self, project: &Project) -> bool {
        let then = self.seen.checkouts.first().or(self.seen.identity.as_ref());
        let is_same = |then: &Identity| Identity::of(&then.path).is_some_and(|now| now.id.inode == then.id.inode);
        !project.has_reliable_identity() && self.seen.identity.is_some() && then.is_some_and(is_same)
    }

    /// Whether what was seen served this project, or a part of it, under another root or scope.
    fn overlaps(self, ws: Workspace, project: &Project) -> bool {
        let owner = Owner::new(ws.resolver, project);
        let is_wider = project.natural_root.starts_with(self.root);
        let covered_it = |it: &Instance| it.record.rules.scope == Scope::Path || has_history(&it.dir, &owner);
        self.root == project.natural_root
            || owner.owns(self.root)
            || (is_wider && self.instance.is_some_and(covered_it))
    }
}

fn is_its_folder(project: &Project, folder: FolderId) -> bool {
    project.identity.as_ref().is_some_and(|identity| identity.id.is_same_folder(folder))
}

/// Whether a repository that is new in its folder is proved to be another than the one that was there.
pub(super) fn is_a_strangers_clone(project: &Project, then: &Lineage) -> bool {
    let remotes = project.remotes();
    match then.has_common_remote(&remotes) {
        Some(is_common) => !is_common,
        None => !remotes.is_empty() && then.commit.as_ref().is_some_and(|it| !project.has_commit(it)),
    }
}

/// The absence of a conflict proves nothing: it takes a shared remote or a shared commit.
pub(super) fn has_common_past(project: &Project, then: &Lineage) -> bool {
    match then.has_common_remote(&project.remotes()) {
        Some(true) => true,
        // Two projects made from one template share commits. Without birth times, though, this may
        // be the same folder with a new remote.
        Some(false) if project.has_reliable_identity() => project.matches_through_alias(then),
        _ => then.commit.as_ref().is_some_and(|commit| project.has_commit(commit)),
    }
}

/// Whether a config dir that several projects have used has a conversation of this one.
pub(super) fn has_history(config_dir: &Path, owner: &Owner) -> bool {
    let folders = catalog::folders(config_dir, |name| owner.may_have_folder(name)).unwrap_or_default();
    let mut finder = folder::Finder::default();
    let is_ours = |transcript: Transcript| {
        let origin = records::origin(&transcript.file).ok().flatten();
        origin.is_some_and(|origin| transcript.resumed_in(&origin.cwd, &mut finder).iter().any(|dir| owner.owns(dir)))
    };
    folders.iter().flat_map(|folder| catalog::transcripts_in(folder)).flatten().any(is_ours)
}
