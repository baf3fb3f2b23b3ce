//! What a project can be known again by, after a rename or as a fresh clone.

use std::path::Path;

use super::lineage;
use super::project::Project;
use crate::model::{FolderId, Identity, Lineage};
use crate::os::{machine, mount};
use crate::store::LastSeen;

impl Project {
    /// Where it is now, and how to know it again. `before` is the last such record of it.
    pub fn seen(&self, home: &Path, before: Option<&LastSeen>) -> LastSeen {
        let earlier_folder = before.and_then(|before| reliable(&before.identity));
        let is_replaced = earlier_folder != reliable(&self.identity);
        let known_commit = match before {
            Some(LastSeen { lineage: Some(lineage), .. }) if earlier_folder.is_some() && !is_replaced => {
                lineage.commit.as_deref()
            }
            _ => None,
        };
        let mount = mount::holding(&self.root);
        let mut seen = LastSeen {
            host: machine::THIS.clone(),
            home: home.into(),
            mount_folder: mount_folder(&mount),
            mount,
            volume: mount::volume(&self.root),
            identity: self.identity.clone(),
            checkouts: self.checkouts(before),
            former_paths: Vec::new(),
            replaced: if is_replaced { earlier_folder } else { before.and_then(|before| before.replaced) },
            main_checkout: self.main_checkout(),
            lineage: self.own_repo().map(|repo| lineage::read(&repo.git_dir(), &self.home, known_commit)),
            is_waiting: false,
            goes_by_path: false,
        };
        if let Some(before) = before {
            seen.remember_paths_of(before);
        }
        seen
    }

    pub fn has_reliable_identity(&self) -> bool {
        reliable(&self.identity).is_some()
    }

    /// The digests of its remote, if it has one.
    pub fn remotes(&self) -> Vec<String> {
        self.repo.as_ref().map(|repo| lineage::of_remote(&repo.git_dir(), &self.home).remotes).unwrap_or_default()
    }

    pub fn matches_through_alias(&self, then: &Lineage) -> bool {
        self.repo.as_ref().is_some_and(|repo| lineage::matches_through_alias(&repo.git_dir(), &self.home, then))
    }

    pub fn has_commit(&self, commit: &str) -> bool {
        self.repo.as_ref().is_some_and(|repo| lineage::has_commit(&repo.git_dir(), commit))
    }
}

fn reliable(identity: &Option<Identity>) -> Option<FolderId> {
    identity.as_ref().map(|identity| identity.id).filter(|id| id.is_reliable())
}

/// What tells the file system at a mount point from another in its place. `None` for those that a machine or a
/// container makes anew at each start, where nothing comes back.
pub fn mount_folder(mount: &Path) -> Option<FolderId> {
    let is_made_anew = ["/", "/tmp", "/var/tmp", "/dev/shm"].iter().any(|it| mount == *it);
    if is_made_anew { None } else { Some(Identity::of(mount)?.id) }
}
