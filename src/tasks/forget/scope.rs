//! Which projects are to be forgotten, and which paths and conversations are theirs.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::catalog;
use crate::claude::records;
use crate::os::path::{rebase, resolve};
use crate::ownership::renamed::Search;
use crate::resolve::{Fit, Owner, Workspace};
use crate::store::Instance;

pub enum Projects {
    /// Those whose roots are at or under this canonical path.
    Under(PathBuf),
    /// The one with this root.
    At(PathBuf),
    All,
}

impl Projects {
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::Under(path) | Self::At(path) = self { Some(path) } else { None }
    }

    fn include(&self, root: &Path) -> bool {
        match self {
            Self::Under(top) => root.starts_with(top),
            Self::At(own) => root == own,
            Self::All => true,
        }
    }
}

pub struct Scope<'a> {
    ws: Workspace<'a>,
    pub projects: Projects,
    /// Their instances, with those of earlier paths first.
    pub instances: Vec<Instance>,
    pub other_instances: Vec<Instance>,
    /// The conversations in their instances.
    pub conversations: HashSet<String>,
    /// Where they have been: earlier roots, checkouts and working directories.
    pub places: HashSet<PathBuf>,
    verdicts: RefCell<HashMap<PathBuf, bool>>,
}

impl<'a> Scope<'a> {
    pub fn new(ws: Workspace<'a>, projects: Projects, all: Vec<Instance>) -> Self {
        let mut search = Search::new(ws.store, Vec::new());
        let mut is_theirs = |it: &Instance| {
            // A project that has moved on takes its history along.
            let now = || in_copied_home(ws, it).unwrap_or(it.root.clone());
            projects.include(&search.find(it).unwrap_or_else(now)) || (projects.include(&it.root) && !it.root.exists())
        };
        let (mut instances, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| is_theirs(it));
        let folder = |it: &Instance| Some(it.record.seen.identity.as_ref()?.id).filter(|id| id.is_reliable());
        let folders: HashSet<_> = instances.iter().filter_map(folder).collect();
        let (earlier, other_instances): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| {
            folder(it).is_some_and(|id| folders.contains(&id)) && it.record.seen.host.is_this() && !it.root.exists()
        });
        instances.extend(earlier);
        instances.sort_by_key(|it| (projects.include(&it.root), it.dir.parent() == Some(&ws.store.instances_dir())));

        let (mut conversations, mut places) = (HashSet::new(), HashSet::new());
        for instance in &instances {
            places.insert(instance.root.clone());
            places.extend(instance.record.seen.checkouts.iter().map(|checkout| checkout.path.clone()));
            for transcript in catalog::conversations_in(&instance.dir).into_iter().flatten() {
                conversations.extend(transcript.id().map(String::from));
                places.extend(records::origin(&transcript.file).ok().flatten().map(|origin| origin.cwd));
            }
        }
        Self { ws, projects, instances, other_instances, conversations, places, verdicts: RefCell::default() }
    }

    /// Whether what Claude did in `cwd` was done in one of the projects.
    pub fn covers(&self, cwd: &Path) -> bool {
        *self.verdicts.borrow_mut().entry(cwd.into()).or_insert_with(|| self.judge(cwd))
    }

    fn judge(&self, cwd: &Path) -> bool {
        let Some(nearest) = cwd.ancestors().find_map(|dir| dir.canonicalize().ok()) else {
            return matches!(self.projects, Projects::All);
        };
        let around = self.ws.resolver.project_at(&nearest);
        let is_included = self.projects.include(&around.root) || self.projects.include(&around.natural_root);
        if cwd.exists() {
            let is_in_old_home = |it: &Instance| cwd.starts_with(&it.root) && !self.ws.store.has_same_home(it);
            return is_included || self.instances.iter().any(is_in_old_home);
        }
        // The nearest of its missing ancestors that we know of settles it.
        for gone in cwd.ancestors().take_while(|dir| !dir.exists()) {
            if self.other_instances.iter().any(|other| other.root == gone) {
                return false;
            } else if self.places.contains(gone) || self.projects.include(&resolve(gone)) {
                return true;
            }
        }
        is_included && Owner::new(self.ws.resolver, &around).owns(cwd)
    }

    /// Whether a conversation that a base files under another path is one of theirs all the same, because
    /// they were there once. One that was adopted from a project that lives on is not.
    pub fn has_moved_from(&self, cwd: &Path, id: &str) -> bool {
        let is_others = |other: &Instance| !catalog::with_id(&other.dir, id).is_empty();
        let was_here = || !cwd.exists() || self.instances.iter().any(|it| cwd.starts_with(&it.root));
        self.conversations.contains(id) && was_here() && !self.other_instances.iter().any(is_others)
    }
}

/// The root in this home, of an instance that came along when the home was copied.
fn in_copied_home(ws: Workspace, instance: &Instance) -> Option<PathBuf> {
    let old_home = instance.record.home().filter(|_| !ws.store.has_same_home(instance))?;
    let root = rebase(&instance.root, old_home, &resolve(&ws.store.home))?;
    let is_another = root.is_dir() && ws.resolver.project_at(&root).fit(&instance.record.seen) == Fit::Unrelated;
    (!is_another).then_some(root)
}
