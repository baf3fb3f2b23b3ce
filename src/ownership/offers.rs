//! History that may be a new instance's, where only the user can tell. A launch prints the command
//! that would copy it.

use std::path::{Path, PathBuf};

use super::relation::{Likeness, Relation, Sighting, has_history};
use crate::catalog;
use crate::claude::{Base, folder, records};
use crate::model::{Id, Identity, Scope};
use crate::resolve::search::{Reach, Search};
use crate::resolve::{BaseSource, Owner, Project, Target, Workspace};
use crate::store::{Instance, Key};

pub enum Offer {
    Instance {
        id: Id,
        root: PathBuf,
        likeness: Likeness,
        /// It was restored from a backup, and has not found its project.
        is_waiting: bool,
    },
    /// The default base, for a project whose rule names another.
    Base(PathBuf),
    /// The base, under the paths of this earlier home.
    OldHome { base: PathBuf, home: PathBuf },
}

impl Offer {
    /// Whether the other may be this very project, from before a move or a restore.
    pub fn is_of_a_lookalike(&self) -> bool {
        match self {
            Self::Instance { likeness: Likeness::Overlap, .. } | Self::Base(_) | Self::OldHome { .. } => false,
            Self::Instance { likeness: Likeness::SamePath, is_waiting, .. } => *is_waiting,
            Self::Instance { .. } => true,
        }
    }
}

/// The offers that pass `is_wanted`, and the instances that may have served the project at another path. A base has
/// the same project's history, and is offered only if no instance is.
pub fn find(
    ws: Workspace,
    target: &Target,
    new: &Instance,
    is_wanted: impl Fn(&Offer) -> bool,
) -> (Vec<Offer>, Vec<Instance>) {
    let project = &target.project;
    let mut search = Search::new(&ws.store.home, Reach::Nearby);
    let mut offers = Vec::new();
    let mut forerunners = Vec::new();
    let top = Identity::of(project.top()).map(|top| top.id);
    for other in candidates(ws, project, new) {
        let likeness = match Sighting::of(ws.store, &other).relate(ws, project, &mut search) {
            Ok(Relation::Same | Relation::Successor) => Likeness::Overlap,
            Ok(Relation::Maybe(likeness)) => likeness,
            // What cannot be checked proves nothing, and is not offered.
            Ok(Relation::No) | Err(_) => {
                // A worktree that has lost its repository is a project of its own, and must not lose its login.
                let was_its_worktree = other.record.seen.checkouts.iter().any(|it| Some(it.id) == top);
                forerunners.extend((project.broken.is_some() && was_its_worktree).then_some(other));
                continue;
            }
        };
        let is_waiting = other.record.seen.is_waiting;
        let offer = Offer::Instance { id: other.id, root: other.root.clone(), likeness, is_waiting };
        let may_be_it = offer.is_of_a_lookalike() || !other.record.given.is_empty();
        let key = &other.record.key;
        // Whoever sets the variable wants another Claude, not the same one under new rules.
        let is_unwanted = target.base_source == BaseSource::Variable && !key.has_same_base(&target.key);
        let is_meant_to_be_another = likeness == Likeness::Overlap && is_a_sibling_worktree(ws, project, &other);
        if key.name == target.key.name && !is_unwanted && !is_meant_to_be_another && is_wanted(&offer) {
            offers.push(offer);
        }
        forerunners.extend(may_be_it.then_some(other));
    }
    if offers.is_empty() && target.key.name.is_none() {
        offers.extend(in_a_base(ws, target).filter(is_wanted));
    }
    (offers, forerunners)
}

fn candidates(ws: Workspace, project: &Project, new: &Instance) -> Vec<Instance> {
    let places = project.places();
    let mut keys: Vec<_> = places.iter().map(|place| Key::Root(place)).collect();
    keys.extend(project.natural_root.ancestors().map(Key::Root));
    if project.has_subfolders() {
        keys.push(Key::Under(&project.root));
    }
    keys.extend(project.root.strip_prefix(&ws.store.home).ok().map(Key::InHome));
    keys.extend(new.record.seen.lineage.iter().flat_map(Key::of_lineage));
    let folders = [&project.root, &project.natural_root].into_iter().filter_map(|dir| Identity::of(dir));
    keys.extend(folders.chain(project.identity.clone()).map(|folder| Key::of_folder(folder.id)));
    ws.store.find(&keys).into_iter().filter(|other| other.id != new.id).collect()
}

/// Under `scope = "worktree"`, the main checkout's instance is meant to be another, unless it served this worktree before.
fn is_a_sibling_worktree(ws: Workspace, project: &Project, other: &Instance) -> bool {
    other.root != project.root
        && other.record.rules.scope == Scope::Worktree
        && project.settings.scope() == Scope::Worktree
        && !has_history(&other.dir, &Owner::new(ws.resolver, project))
}

fn in_a_base(ws: Workspace, target: &Target) -> Option<Offer> {
    let default = Base::default_in(&ws.store.home);
    let has_left_default = target.base_source == BaseSource::Rule && *target.base() != default;
    if has_left_default && has_history(default.dir(), &Owner::new(ws.resolver, &target.project)) {
        return Some(Offer::Base(default.dir().into()));
    }
    let base = target.base().dir().to_owned();
    old_home(ws, &base, &target.project).map(|home| Offer::OldHome { base, home })
}

/// The recorded home under which the base has conversations for this project's place in the home folder.
fn old_home(ws: Workspace, base: &Path, project: &Project) -> Option<PathBuf> {
    let inside = project.root.strip_prefix(&ws.store.home).ok().filter(|inside| *inside != "")?;
    let own = folder::name(&project.root);
    let end = folder::stem(&Path::new("/").join(inside));
    let folders = catalog::folders(base, |name| name != own && name.ends_with(&end)).ok()?;
    folders.iter().find_map(|folder| {
        let mut transcripts = catalog::transcripts_in(folder).into_iter().flatten();
        let cwd = transcripts.find_map(|transcript| records::origin(&transcript.file).ok()?)?.cwd;
        let home = cwd.ancestors().find(|home| home.join(inside) == cwd)?;
        let was_ours = ws.store.find(&[Key::Under(home)]).iter().any(|other| other.record.home() == Some(home));
        (was_ours && !home.starts_with(&ws.store.home)).then(|| home.into())
    })
}
