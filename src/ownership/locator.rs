//! How a project is related to one that was seen before, and what has become of that one.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::projects::Projects;
use super::renamed::Search;
use super::sighting::Sighting;
use crate::catalog::{self, Transcript};
use crate::claude::{folder, records};
use crate::model::{FolderId, Scope};
use crate::os::fs;
use crate::resolve::{Owner, Project, Target, Workspace};
use crate::store::{self, Instance, Key};

/// How far below a command's path renamed projects are looked for.
const HINT_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    /// The very folder, at the same root.
    Same,
    /// The very folder, which has been renamed.
    Moved,
    /// A clone or a copy at the same root, and the original is not to be found.
    Successor,
    /// A clone or a copy of a project that is gone from another path, or that is in another home.
    Lookalike,
    /// The same folders, or some of them, were a project with another root.
    Overlaps,
    /// It has taken the path of another project.
    Displaced,
    Unrelated,
}

impl Relation {
    /// Whether the project has the other's history and trust. Otherwise only `--adopt` gives it those.
    pub fn is_proved(self) -> bool {
        matches!(self, Self::Same | Self::Moved | Self::Successor)
    }
}

#[derive(Clone)]
pub enum Whereabouts {
    /// The project, or its successor, is at the recorded root.
    At(Project),
    Moved(Project),
    /// Another project is at the root.
    Displaced,
    /// The root is now a part of this project.
    Absorbed(Project),
    Gone,
}

impl Whereabouts {
    pub fn project(&self) -> Option<&Project> {
        if let Self::At(project) | Self::Moved(project) = self { Some(project) } else { None }
    }
}

/// It remembers the folders that it has searched, so one is meant to serve a whole command.
pub struct Locator<'a> {
    pub ws: Workspace<'a>,
    search: Search<'a>,
    /// By the instance's folder.
    known: HashMap<PathBuf, Whereabouts>,
    pub(super) finder: folder::Finder,
}

impl<'a> Locator<'a> {
    pub fn new(ws: Workspace<'a>) -> Self {
        Self { ws, search: Search::new(ws.store), known: HashMap::new(), finder: folder::Finder::default() }
    }

    /// Also looks for renamed projects at or above `dir`.
    pub fn near(mut self, dir: Option<&Path>) -> Self {
        if let Some(dir) = dir.filter(|dir| dir.is_dir()) {
            // The project of a worktree or a submodule is not above it.
            let root = self.ws.resolver.project_at(dir).root;
            self.search.add_hints(dir.ancestors().map(PathBuf::from).chain([root]));
        }
        self
    }

    /// Also looks for renamed projects among those that a command was given.
    pub fn among(self, projects: &Projects) -> Self {
        let mut this = self.near(projects.path());
        if let Projects::Under { folder, .. } = projects {
            let mut level = vec![folder.clone()];
            for _ in 0..HINT_DEPTH {
                level =
                    level.iter().filter(|dir| !dir.join(".git").exists()).flat_map(|dir| fs::subfolders(dir)).collect();
                this.search.add_hints(level.clone());
            }
        }
        this
    }

    pub fn relate(&mut self, project: &Project, sighting: Sighting) -> Relation {
        if sighting.root == project.root {
            return if sighting.has_a_folder_of(project) {
                Relation::Same
            } else if self.search.find(sighting).is_some() {
                // The original lives on under another name, and the history is the original's.
                Relation::Unrelated
            } else if sighting.is_succeeded_by(project) {
                Relation::Successor
            } else {
                Relation::Displaced
            };
        }
        if !sighting.has_same_home() {
            let is_its_copy = sighting.root_in_this_home(self.ws.store).is_some_and(|root| root == project.root);
            return if is_its_copy { Relation::Lookalike } else { Relation::Unrelated };
        }
        if sighting.has_a_folder_of(project) && sighting.can_be_renamed_to(&project.root) {
            return Relation::Moved;
        }
        match sighting.is_root_gone() {
            Ok(false) if self.overlaps(project, sighting) => Relation::Overlaps,
            Ok(true) if sighting.is_local() && sighting.has_joined(project) => Relation::Lookalike,
            Ok(true)
                if sighting.is_local() && sighting.has_descendant(project) && self.search.find(sighting).is_none() =>
            {
                Relation::Lookalike
            }
            // What cannot be checked proves nothing, and is not offered.
            _ => Relation::Unrelated,
        }
    }

    pub fn relate_to(&mut self, project: &Project, instance: &Instance) -> Relation {
        self.relate(project, Sighting::of(self.ws.store, instance))
    }

    /// Fails where there is no telling whether the root is there.
    pub fn locate(&mut self, sighting: Sighting) -> io::Result<Whereabouts> {
        let resolver = self.ws.resolver;
        let there = if sighting.is_root_gone()? {
            None
        } else {
            Some(resolver.project_at(&fs_err::canonicalize(sighting.root)?))
        };
        let otherwise = match there {
            None => Whereabouts::Gone,
            Some(project) if project.root != sighting.root => Whereabouts::Absorbed(project),
            Some(project) if self.relate(&project, sighting).is_proved() => return Ok(Whereabouts::At(project)),
            Some(_) => Whereabouts::Displaced,
        };
        // git knows where a worktree with an instance of its own has been moved to.
        if let Some(main) = sighting.seen.main_checkout.as_ref().filter(|main| main.is_in_place()) {
            self.search.add_hints(resolver.project_at(&main.path).places());
        }
        Ok(self.search.find(sighting).map_or(otherwise, |root| Whereabouts::Moved(resolver.project_at(&root))))
    }

    /// As [`Locator::locate`], but each instance is looked for only once. One that came along with a copied
    /// home is looked for in this home.
    pub fn whereabouts(&mut self, instance: &Instance) -> io::Result<&Whereabouts> {
        if !self.known.contains_key(&instance.dir) {
            let sighting = Sighting::of(self.ws.store, instance);
            let in_this_home = sighting.root_in_this_home(self.ws.store).filter(|root| root.is_dir());
            let found = match in_this_home.map(|root| self.ws.resolver.project_at(&root)) {
                Some(project) if sighting.is_succeeded_by(&project) => Whereabouts::Moved(project),
                _ => self.locate(sighting)?,
            };
            self.known.insert(instance.dir.clone(), found);
        }
        Ok(&self.known[&instance.dir])
    }

    /// The root of the instance's project now, or where it was last seen.
    pub fn root_now(&mut self, instance: &Instance) -> PathBuf {
        let project = self.whereabouts(instance).ok().and_then(Whereabouts::project);
        project.map_or(&instance.root, |project| &project.root).clone()
    }

    /// Whether the instance is of one of these projects. A path means the project that is there now.
    pub fn is_among(&mut self, projects: &Projects, instance: &Instance) -> io::Result<bool> {
        if matches!(projects, Projects::All) {
            return Ok(true);
        }
        let in_this_home = Sighting::of(self.ws.store, instance).root_in_this_home(self.ws.store);
        let was_among = projects.include(&instance.root);
        Ok(match self.whereabouts(instance) {
            Ok(Whereabouts::At(project) | Whereabouts::Moved(project)) => projects.include(&project.root),
            Ok(Whereabouts::Displaced) => was_among && !projects.name_only(&instance.root),
            Ok(Whereabouts::Absorbed(_)) => was_among,
            Ok(Whereabouts::Gone) => was_among || in_this_home.is_some_and(|it| projects.include(&it) && !it.exists()),
            Err(e) if was_among => return Err(e),
            Err(_) => false,
        })
    }

    /// The same for a listing, which shows what it can of an instance that cannot be read or checked.
    pub fn is_folder_among(&mut self, projects: &Projects, dir: &Path) -> bool {
        matches!(projects, Projects::All)
            || match Instance::load(dir) {
                Ok(instance) => self.is_among(projects, &instance).unwrap_or(true),
                Err(_) => store::recorded_root(dir).is_ok_and(|root| projects.include(&root)),
            }
    }

    /// Whether a launch in its project would open this instance, or fetch it.
    pub fn is_reachable(&mut self, instance: &Instance) -> bool {
        let ws = self.ws;
        let project = self.whereabouts(instance).ok().and_then(Whereabouts::project).cloned();
        ws.store.has_same_home(instance)
            && project.is_some_and(|project| Target::usual(ws.resolver, ws.store, project).can_reach(&instance.record))
    }

    /// The instances of the same name and base that the project with this folder had at other paths.
    pub fn earlier_instances(&self, into: &Instance, project: FolderId) -> Vec<Instance> {
        let mut found = self.ws.store.find(&[Key::of_folder(project)]);
        found.retain(|old| self.is_earlier_instance(old, into, project));
        found
    }

    pub fn is_earlier_instance(&self, old: &Instance, into: &Instance, project: FolderId) -> bool {
        let sighting = Sighting::of(self.ws.store, old);
        old.id != into.id
            && sighting.is_local()
            && sighting.folder() == Some(project)
            && old.record.key.has_same_name_and_base(&into.record.key)
            && sighting.can_be_renamed_to(&into.root)
    }

    /// The instances, in the trash or not, of other projects that were at this one's root. A base files history
    /// by path, so what these have of it is theirs.
    pub fn predecessors(&mut self, project: &Project) -> io::Result<Vec<Instance>> {
        let store = self.ws.store;
        let mut found = store.find(&[Key::Root(&project.root)]);
        found.extend(store.retired_at(&project.root)?);
        found.retain(|other| !self.relate_to(project, other).is_proved());
        Ok(found)
    }

    /// Whether what was seen served this project, or a part of it, under another root or scope.
    fn overlaps(&self, project: &Project, sighting: Sighting) -> bool {
        let owner = Owner::new(self.ws.resolver, project);
        let is_wider = project.natural_root.starts_with(sighting.root);
        let covered_it = |it: &Instance| it.record.rules.scope == Scope::Path || has_history(&it.dir, &owner);
        sighting.root == project.natural_root
            || owner.owns(sighting.root)
            || (is_wider && sighting.instance.is_some_and(covered_it))
    }
}

/// Whether a config dir that several projects have used has a conversation of this one.
pub fn has_history(config_dir: &Path, owner: &Owner) -> bool {
    let folders = catalog::folders(config_dir, |name| owner.may_have_folder(name)).unwrap_or_default();
    let mut finder = folder::Finder::default();
    let is_ours = |transcript: Transcript| {
        let origin = records::origin(&transcript.file).ok().flatten();
        origin.is_some_and(|origin| transcript.resumed_in(&origin.cwd, &mut finder).iter().any(|dir| owner.owns(dir)))
    };
    folders.iter().flat_map(|folder| catalog::transcripts_in(folder)).flatten().any(is_ours)
}
