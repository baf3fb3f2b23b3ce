//! History that may be a new instance's, where only the user can tell. A launch prints the command
//! that would copy it.

use std::path::{Path, PathBuf};

use super::homes;
use super::renamed::Search;
use crate::catalog;
use crate::claude::entries::PROJECTS;
use crate::claude::{Base, folder, records};
use crate::model::{Id, Scope};
use crate::os::path::rebase;
use crate::resolve::{BaseSource, Fit, Owner, Project, Target, Workspace};
use crate::store::{Instance, Key};

pub struct Offer {
    pub source: Source,
    pub reason: Reason,
}

pub enum Source {
    Instance {
        id: Id,
        root: PathBuf,
    },
    Base(PathBuf),
    /// The base, under the paths of this earlier home.
    OldHome {
        base: PathBuf,
        home: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// The project, or a part of it, had another root, base or scope.
    OtherRules,
    /// Another project was at this path before.
    Predecessor,
    /// A project that looks like this one is gone from its path, and may have become this one.
    PossibleMove,
    /// The home folder was copied to another path.
    OtherHome,
}

pub fn find(ws: Workspace, target: &Target, new: &Instance) -> Vec<Offer> {
    let (project, seen) = (&target.project, &new.record.seen);
    let places = project.places();
    let mut keys: Vec<_> = places.iter().map(|place| Key::Root(place)).collect();
    keys.extend(project.natural_root.ancestors().map(Key::Root));
    keys.extend(project.has_subfolders().then_some(Key::Under(&project.root)));
    keys.extend(project.root.strip_prefix(&ws.store.home).ok().map(Key::InHome));
    keys.extend(seen.lineage.iter().flat_map(Key::of_lineage));
    keys.extend(seen.checkouts.first().map(|root| Key::of_folder(root.id)));

    let (owner, mut search) = (Owner::new(ws.resolver, project), Search::new(ws.store, vec![project.root.clone()]));
    let offer = |other: Instance| {
        let which = &other.record.which;
        // Whoever sets the variable wants another Claude, not the same one under new rules.
        let is_unwanted = target.base_source == BaseSource::Variable && !which.has_same_base(&target.which);
        if other.id == new.id || which.name != target.which.name || is_unwanted {
            return None;
        }
        let reason = reason(ws, &owner, &other, &mut search)?;
        // One that this launch moves here is named by the id that it is about to have.
        let has_moved_here =
            other.root != project.root && project.shares_a_folder_with(&other.record.seen) && !other.root.exists();
        let id =
            if has_moved_here && reason == Reason::OtherRules { which.in_slot(0).id(&project.root) } else { other.id };
        Some(Offer { source: Source::Instance { id, root: other.root }, reason })
    };
    let mut offers: Vec<_> = ws.store.find(&keys).into_iter().filter_map(offer).collect();

    let default = Base::default_in(&ws.store.home);
    let is_news = offers.is_empty() && target.which.name.is_none() && target.base_source == BaseSource::Rule;
    if is_news && *target.base() != default && has_history(default.dir(), &owner) {
        offers.push(Offer { source: Source::Base(default.dir().into()), reason: Reason::OtherRules });
    }
    if offers.is_empty() && target.which.name.is_none() {
        let base = target.base().dir().to_owned();
        let source = old_home(ws, &base, project).map(|home| Source::OldHome { base, home });
        offers.extend(source.map(|source| Offer { source, reason: Reason::OtherHome }));
    }
    offers
}

/// The home under which the base has conversations for this project's place in the home folder.
fn old_home(ws: Workspace, base: &Path, project: &Project) -> Option<PathBuf> {
    let inside = project.root.strip_prefix(&ws.store.home).ok().filter(|inside| *inside != "")?;
    let (own, end) = (folder::name(&project.root), folder::stem(&Path::new("/").join(inside)));
    let folders = catalog::folders(base, |name| name != own && name.ends_with(&end)).ok()?;
    folders.iter().find_map(|folder| {
        let mut transcripts = catalog::transcripts_in(folder).into_iter().flatten();
        let cwd = transcripts.find_map(|transcript| records::origin(&transcript.file).ok()?)?.cwd;
        let home = cwd.ancestors().nth(inside.components().count()).filter(|_| cwd.ends_with(inside))?;
        let was_ours = || ws.store.find(&[Key::Under(home)]).iter().any(|other| other.record.home() == Some(home));
        let is_a_home = homes::is_usual(home) || Base::default_in(home).dir().join(PROJECTS).is_dir() || was_ours();
        (is_a_home && !home.starts_with(&ws.store.home)).then(|| home.into())
    })
}

fn reason(ws: Workspace, owner: &Owner, other: &Instance, search: &mut Search) -> Option<Reason> {
    let (project, seen) = (owner.project, &other.record.seen);
    if !ws.store.has_same_home(other) && other.root != project.root {
        let in_this_home = rebase(&other.root, other.record.home()?, &ws.store.home)?;
        return (in_this_home == project.root).then_some(Reason::OtherHome);
    }
    if other.root == project.root {
        return match project.fit(seen) {
            Fit::Same => Some(Reason::OtherRules),
            _ if search.find(other).is_some() => None,
            Fit::Replacement => Some(Reason::OtherRules),
            Fit::Unrelated => Some(Reason::Predecessor),
        };
    }
    let is_gone = other.is_root_gone().unwrap_or(false);
    if !is_gone {
        return overlaps(owner, other).then_some(Reason::OtherRules);
    }
    let looks_alike = seen.lineage.as_ref().is_some_and(|then| project.descends_from(then))
        || (!project.has_reliable_identity() && project.has_root_inode_of(seen));
    match search.find(other) {
        _ if !ws.store.is_local(other) => None,
        Some(now) => (now == project.root).then_some(Reason::OtherRules),
        None => looks_alike.then_some(Reason::PossibleMove),
    }
}

/// Whether `other` served this project, or a part of it, under another root or scope.
pub fn overlaps(owner: &Owner, other: &Instance) -> bool {
    let project: &Project = owner.project;
    let is_wider = project.natural_root.starts_with(&other.root);
    other.root == project.root
        || other.root == project.natural_root
        || (other.root.exists() && owner.owns(&other.root))
        || (is_wider && (other.record.rules.scope == Scope::Path || has_history(&other.dir, owner)))
}

fn has_history(config_dir: &Path, owner: &Owner) -> bool {
    let folders = catalog::folders(config_dir, |name| owner.may_have_folder(name)).unwrap_or_default();
    let mut finder = folder::Finder::default();
    let is_ours = |transcript: catalog::Transcript| {
        let origin = records::origin(&transcript.file).ok().flatten();
        origin.is_some_and(|origin| transcript.resumed_in(&origin.cwd, &mut finder).iter().any(|dir| owner.owns(dir)))
    };
    folders.iter().flat_map(|folder| catalog::transcripts_in(folder)).flatten().any(is_ours)
}
