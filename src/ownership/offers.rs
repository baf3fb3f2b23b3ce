//! History that may be a new instance's, where only the user can tell. A launch prints the command
//! that would copy it.

use std::path::{Path, PathBuf};

use super::locator::{Locator, Relation, has_history};
use super::sighting::Sighting;
use crate::catalog;
use crate::claude::{Base, folder, records};
use crate::model::{Id, Identity, Scope};
use crate::resolve::{BaseSource, Owner, Project, Target, Workspace};
use crate::store::{Instance, Key};

pub enum Offer {
    Instance {
        id: Id,
        root: PathBuf,
        why: Why,
    },
    /// The default base, for a project whose rule names another.
    Base(PathBuf),
    /// The base, under the paths of this earlier home.
    OldHome {
        base: PathBuf,
        home: PathBuf,
    },
}

impl Offer {
    /// Whether it is of a project that only looks like this one.
    pub fn is_of_a_lookalike(&self) -> bool {
        matches!(
            self,
            Self::Instance { why: Why::Restored | Why::PossibleMove | Why::WaitsElsewhere | Why::OtherHome, .. }
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// The project, or a part of it, had another root, base or scope.
    OtherRules,
    /// Another project was at this path before.
    Predecessor,
    /// It was restored for this path, and nothing proves that this is the project which it waits for.
    Restored,
    /// A project that looks like this one is gone from its path, and may have become this one.
    PossibleMove,
    /// It was restored for another path, and waits there for a project that looks like this one.
    WaitsElsewhere,
    /// The home folder was copied to another path.
    OtherHome,
}

/// The instances that may have served a new project before, though nothing proves that it has their history.
#[derive(Default)]
pub struct Forerunners {
    /// From before a move or a restore. Rules go by path, so theirs may not reach the project any more.
    pub elsewhere: Vec<Instance>,
    /// For the same folders, under another scope or base. Their rules differ by the user's own edit, unless they
    /// have yet to be launched after a move or a restore.
    pub here: Vec<Instance>,
}

pub fn forerunners(locator: &mut Locator, target: &Target, new: &Instance) -> Forerunners {
    let project = &target.project;
    let mut found = Forerunners::default();
    let mut candidates = candidates(locator.ws, project, new);
    let settled = candidates.iter().filter(|it| has_settled_for(it, new, project)).filter_map(Instance::last_launched);
    if let Some(settled) = settled.max() {
        candidates.retain(|other| other.last_launched().is_some_and(|launched| launched > settled));
    }
    for other in candidates {
        match locator.relate_to(project, &other) {
            _ if Sighting::of(locator.ws.store, &other).former_path_of(project).is_some() => {
                found.elsewhere.push(other)
            }
            Relation::Lookalike => found.elsewhere.push(other),
            Relation::Displaced if other.record.seen.is_waiting => found.elsewhere.push(other),
            Relation::Same | Relation::Successor | Relation::Overlaps => found.here.push(other),
            _ => {}
        }
    }
    found
}

/// Under `scope = "worktree"`, a launch in one checkout settles the former rules for those that are launched in later.
fn has_settled_for(other: &Instance, new: &Instance, project: &Project) -> bool {
    let seen = &other.record.seen;
    let repository = seen.main_checkout.as_ref().or(seen.checkouts.first());
    [other, new].iter().all(|it| it.record.rules.scope == Scope::Worktree)
        && other.record.former_rules.is_none()
        && repository.is_some_and(|it| it.path == project.natural_root && it.is_in_place() && project.broken.is_none())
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
    keys.extend(project.natural_root.ancestors().filter_map(Identity::of).map(|folder| Key::of_folder(folder.id)));
    keys.extend(Identity::of(&project.root).map(|root| Key::of_folder(root.id)));
    ws.store.find(&keys).into_iter().filter(|other| other.id != new.id).collect()
}

/// `is_wanted` picks among the instances. A base has the same project's history, and is offered only if they have none.
pub fn find(
    locator: &mut Locator,
    target: &Target,
    new: &Instance,
    is_wanted: impl Fn(Relation) -> bool,
) -> Vec<Offer> {
    let ws = locator.ws;
    let project = &target.project;
    let others = candidates(ws, project, new).into_iter();
    let offers: Vec<_> = others.filter_map(|other| of_instance(locator, target, other, &is_wanted)).collect();
    if !offers.is_empty() || target.key.name.is_some() || !is_wanted(Relation::Same) {
        return offers;
    }
    let default = Base::default_in(&ws.store.home);
    let has_left_default = target.base_source == BaseSource::Rule && *target.base() != default;
    if has_left_default && has_history(default.dir(), &Owner::new(ws.resolver, project)) {
        return vec![Offer::Base(default.dir().into())];
    }
    let base = target.base().dir().to_owned();
    Vec::from_iter(old_home(ws, &base, project).map(|home| Offer::OldHome { base, home }))
}

fn of_instance(
    locator: &mut Locator,
    target: &Target,
    other: Instance,
    is_wanted: impl Fn(Relation) -> bool,
) -> Option<Offer> {
    let key = &other.record.key;
    // Whoever sets the variable wants another Claude, not the same one under new rules.
    let is_unwanted = target.base_source == BaseSource::Variable && !key.has_same_base(&target.key);
    if key.name != target.key.name || is_unwanted {
        return None;
    }
    let relation = locator.relate_to(&target.project, &other);
    let why = match relation {
        _ if !is_wanted(relation) => return None,
        Relation::Overlaps if is_a_sibling_worktree(locator.ws, &target.project, &other) => return None,
        Relation::Same | Relation::Moved | Relation::Successor | Relation::Overlaps => Why::OtherRules,
        Relation::Displaced if other.record.seen.is_waiting => Why::Restored,
        Relation::Displaced => Why::Predecessor,
        Relation::Lookalike if !locator.ws.store.has_same_home(&other) => Why::OtherHome,
        Relation::Lookalike if other.record.seen.is_waiting => Why::WaitsElsewhere,
        Relation::Lookalike => Why::PossibleMove,
        Relation::Unrelated => return None,
    };
    // One that this launch moves here is named by the id that it is about to have.
    let id = if relation == Relation::Moved { key.in_slot(0).id(&target.project.root) } else { other.id };
    Some(Offer::Instance { id, root: other.root, why })
}

/// Under `scope = "worktree"`, the main checkout's instance is meant to be another, unless it served this worktree before.
fn is_a_sibling_worktree(ws: Workspace, project: &Project, other: &Instance) -> bool {
    other.record.rules.scope == Scope::Worktree
        && project.settings.scope() == Scope::Worktree
        && !has_history(&other.dir, &Owner::new(ws.resolver, project))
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
        let home = cwd.ancestors().nth(inside.components().count()).filter(|_| cwd.ends_with(inside))?;
        let was_ours = ws.store.find(&[Key::Under(home)]).iter().any(|other| other.record.home() == Some(home));
        (was_ours && !home.starts_with(&ws.store.home)).then(|| home.into())
    })
}
