//! The list that commands start from: each instance, the root that its project has now, and its status.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::claims::Originals;
use super::projects::Projects;
use super::relation::{Sighting, Whereabouts};
use crate::catalog::salvage::{Salvaged, is_damage, salvage};
use crate::catalog::{self, Place};
use crate::model::{FolderId, Id};
use crate::os::{mount, path, workers};
use crate::resolve::search::{Reach, Search};
use crate::resolve::{Project, Resolver, Target, Workspace, account, mount_folder};
use crate::store::trash::TrashEntry;
use crate::store::window::OpenWindows;
use crate::store::{Instance, InstanceKey, OUR_DIR, Store};

/// Each record is read once, and each project is looked for when a command first asks about it.
pub struct Survey<'a> {
    pub ws: Workspace<'a>,
    /// The live instances, then the trash with the latest first.
    pub instances: Vec<Surveyed>,
    /// The entries that a later release wrote, or that are no instance at all.
    pub foreign: Vec<(PathBuf, anyhow::Error)>,
    /// Why the trash could not be listed, and so may hold more.
    pub trash_error: Option<io::Error>,
    by_dir: HashMap<PathBuf, usize>,
    /// The places in `instances` of those that have, or had, each folder.
    by_folder: HashMap<FolderId, Vec<usize>>,
    search: RefCell<Search>,
    /// By the instance's own folder.
    found: RefCell<HashMap<PathBuf, Whereabouts>>,
    pub(super) originals: Originals,
}

pub struct Surveyed {
    pub instance: Instance,
    /// Why its record could not be read. The rest is then guessed.
    pub damage: Option<anyhow::Error>,
    /// False for one that is in the trash for good: the user removed it, or another has taken over from it.
    pub is_current: bool,
}

#[derive(Clone, PartialEq)]
pub enum Status {
    Present,
    InUse,
    /// Last launched on another machine, or from another home folder.
    OtherHost,
    /// The root is not found, and neither is the file system that held it.
    Offline,
    /// The project is now at this path, and has not been launched there.
    Moved(PathBuf),
    /// The root is there, but the project there uses another instance.
    Unreachable(Obstacle),
    /// Restored from a backup, for a project that is not here yet.
    Waiting,
    Lost,
    /// Not a folder that claudebox made, for this reason.
    Foreign(&'static str),
}

#[derive(Clone, PartialEq)]
pub enum Obstacle {
    AnotherProject,
    /// The folder now belongs to the project with this root.
    OtherRoot(PathBuf),
    OtherBase,
    /// A clone has taken its project's place, and has an instance of its own.
    OtherInstance,
}

impl Surveyed {
    pub fn at(store: &Store, resolver: &Resolver, dir: &Path) -> Result<Self> {
        let Salvaged { instance, damage } = salvage(store, resolver, dir)?;
        let is_current = TrashEntry::at(dir).is_none_or(|entry| entry.may_return());
        Ok(Self { instance, damage, is_current })
    }

    /// Why the record is out of reach, if it is. It may be whole then, and what is guessed may well be wrong.
    pub fn denial(&self) -> Option<io::Error> {
        let cause = self.damage.as_ref().filter(|e| !is_damage(e))?.downcast_ref::<io::Error>()?;
        Some(io::Error::new(cause.kind(), cause.to_string()))
    }
}

impl<'a> Survey<'a> {
    /// `hints` are folders that the user has pointed to, around which renamed projects are looked for too.
    pub fn new<'h>(ws: Workspace<'a>, reach: Reach, hints: impl IntoIterator<Item = &'h Path>) -> io::Result<Self> {
        let mut search = Search::new(&ws.store.home, reach);
        for hint in hints.into_iter().filter(|hint| hint.is_dir()) {
            // The project of a worktree or a submodule is not above it.
            search.add_hint(ws.resolver.project_at(hint).root);
        }
        let mut dirs = ws.store.instance_dirs()?;
        let trash_error = ws.store.trash().map(|trash| dirs.extend(trash.into_iter().map(|entry| entry.dir))).err();
        let mut survey = Self {
            ws,
            instances: Vec::new(),
            foreign: Vec::new(),
            trash_error,
            by_dir: HashMap::new(),
            by_folder: HashMap::new(),
            search: search.into(),
            found: RefCell::default(),
            originals: Originals::default(),
        };
        let (store, resolver) = (ws.store, ws.resolver);
        let read = workers::map(&dirs, |dir| Surveyed::at(store, resolver, dir));
        for (dir, surveyed) in dirs.into_iter().zip(read) {
            match surveyed {
                Ok(surveyed) => survey.add(surveyed),
                Err(e) => survey.foreign.push((dir, e)),
            }
        }
        Ok(survey)
    }

    fn add(&mut self, surveyed: Surveyed) {
        let seen = &surveyed.instance.record.seen;
        let folders = seen.identity.iter().chain(&seen.checkouts).map(|it| it.id);
        for folder in folders.chain(seen.former_paths.iter().map(|former| former.folder)) {
            let places = self.by_folder.entry(folder).or_default();
            if places.last() != Some(&self.instances.len()) {
                places.push(self.instances.len());
            }
        }
        self.by_dir.insert(surveyed.instance.dir.clone(), self.instances.len());
        self.instances.push(surveyed);
    }

    /// The instances whose history is still wanted: the live ones, and those in the trash that may come back.
    pub fn current(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|it| it.is_current).map(|it| &it.instance)
    }

    /// The instance at `dir`. Fails for one that a later release wrote, or whose record is out of reach.
    pub fn at(&self, dir: &Path) -> Result<&Surveyed> {
        if let Some((_, why)) = self.foreign.iter().find(|(other, _)| other == dir) {
            bail!("{why:#}");
        }
        let surveyed = self.by_dir.get(dir).map(|&at| &self.instances[at]);
        let surveyed = surveyed.with_context(|| format!("{} has just been moved; run this again", dir.display()))?;
        surveyed.denial().map_or(Ok(surveyed), |e| Err(e.into()))
    }

    /// Those whose project has this folder, or had it.
    pub fn with_folder(&self, folder: FolderId) -> impl Iterator<Item = &Surveyed> {
        self.by_folder.get(&folder).into_iter().flatten().map(|&at| &self.instances[at])
    }

    /// What may hold history, and could not be read.
    pub fn errors(&self) -> Vec<io::Error> {
        let instances = self.foreign.iter().filter(|(dir, _)| Id::at(dir).is_some()).map(|(_, e)| format!("{e:#}"));
        instances.chain(self.trash_error.iter().map(ToString::to_string)).map(io::Error::other).collect()
    }

    /// Every base in use, and then the accounts' own folders.
    pub fn bases(&self) -> io::Result<Vec<InstanceKey>> {
        let Workspace { store, resolver, .. } = self.ws;
        let instances = self.instances.iter().map(|it| &it.instance);
        Ok(catalog::bases(store, resolver, instances, account::all(resolver, store)?))
    }

    /// The current instances, as places that hold conversations.
    pub fn places(&self) -> Vec<Place> {
        self.current().map(|instance| Place::Instance(instance.clone().into())).collect()
    }

    /// Fails where there is no telling whether the root is there.
    pub fn locate(&self, sighting: Sighting) -> io::Result<Whereabouts> {
        let others = sighting.folder().into_iter().flat_map(|folder| self.with_folder(folder));
        let known = others.map(|other| other.instance.root.clone()).collect();
        sighting.locate(self.ws, &mut self.search.borrow_mut(), known)
    }

    /// As [`Survey::locate`], but each instance is looked for only once.
    pub fn whereabouts(&self, instance: &Instance) -> io::Result<Whereabouts> {
        if let Some(known) = self.found.borrow().get(&instance.dir) {
            return Ok(known.clone());
        }
        let found = self.locate(Sighting::of(self.ws.store, instance))?;
        self.found.borrow_mut().insert(instance.dir.clone(), found.clone());
        Ok(found)
    }

    /// The instance's project, if it is to be found.
    pub fn project_of(&self, instance: &Instance) -> Option<Project> {
        self.whereabouts(instance).ok()?.project().cloned()
    }

    /// The root of the instance's project now, or where it was last seen.
    pub fn root_now(&self, instance: &Instance) -> PathBuf {
        self.project_of(instance).map_or_else(|| instance.root.clone(), |project| project.root)
    }

    /// Whether the instance is of one of these projects. A path means the project that is there now.
    pub fn is_among(&self, projects: &Projects, instance: &Instance) -> io::Result<bool> {
        if matches!(projects, Projects::All) {
            return Ok(true);
        }
        let in_this_home = Sighting::of(self.ws.store, instance).root_in_this_home(self.ws.store);
        let was_among = projects.include(&instance.root);
        Ok(match self.whereabouts(instance) {
            Ok(Whereabouts::Found(project)) => projects.include(&project.root),
            Ok(Whereabouts::Displaced) => was_among && !projects.name_only(&instance.root),
            Ok(Whereabouts::Absorbed(_)) => was_among,
            Ok(Whereabouts::Gone) => was_among || in_this_home.is_some_and(|it| projects.include(&it) && !it.exists()),
            Err(e) if was_among => return Err(e),
            Err(_) => false,
        })
    }

    /// Whether a launch in its project would open this instance.
    pub fn is_reachable(&self, instance: &Instance) -> bool {
        let Workspace { store, resolver, .. } = self.ws;
        let can_reach = |project| Target::usual(resolver, store, project).can_reach(&instance.record);
        store.has_same_home(instance) && self.project_of(instance).is_some_and(can_reach)
    }

    /// Fails for an instance that is damaged, or whose root cannot be checked. It looks at the root afresh, so that a
    /// verdict can be checked under the instance's lock.
    pub fn status(&self, Surveyed { instance, damage, .. }: &Surveyed, windows: &OpenWindows) -> Result<Status> {
        let Workspace { store, resolver, .. } = self.ws;
        if instance.dir.is_symlink() || (Id::parse(path::name(&instance.dir)).is_none() && !instance.is_in_trash()) {
            return Ok(Status::Foreign("is not an instance's own folder"));
        }
        match damage {
            Some(_) if !instance.dir.join(OUR_DIR).try_exists()? => {
                return Ok(Status::Foreign("holds no record of ours"));
            }
            Some(damage) => bail!("{damage:#}"),
            None if store.is_in_use(&instance.dir, windows)? => return Ok(Status::InUse),
            None if !store.is_local(instance) => return Ok(Status::OtherHost),
            None => {}
        }
        let sighting = Sighting::of(store, instance);
        Ok(match self.locate(sighting)? {
            Whereabouts::Found(project) if project.root != instance.root => {
                if sighting.has_joined(&project) && !sighting.has_a_folder_of(&project) {
                    Status::Unreachable(Obstacle::OtherRoot(project.root))
                } else {
                    Status::Moved(project.root)
                }
            }
            Whereabouts::Found(project) if self.has_later_instance(&project, instance) => {
                Status::Unreachable(Obstacle::OtherInstance)
            }
            Whereabouts::Found(project) => {
                let is_reachable = Target::usual(resolver, store, project).can_reach(&instance.record);
                if is_reachable { Status::Present } else { Status::Unreachable(Obstacle::OtherBase) }
            }
            Whereabouts::Displaced => Status::Unreachable(Obstacle::AnotherProject),
            Whereabouts::Absorbed(project) => Status::Unreachable(Obstacle::OtherRoot(project.root)),
            Whereabouts::Gone if instance.record.seen.is_waiting => Status::Waiting,
            Whereabouts::Gone if is_online(instance)? => Status::Lost,
            Whereabouts::Gone => Status::Offline,
        })
    }

    /// Whether the project, a clone of the instance's, got an instance of its own while the original was still about.
    fn has_later_instance(&self, project: &Project, instance: &Instance) -> bool {
        let is_its_own = |it: &Instance| {
            it.record.key.has_same_name_and_base(&instance.record.key)
                && Sighting::of(self.ws.store, it).has_a_folder_of(project)
        };
        let mut others = project.identity.iter().flat_map(|identity| self.with_folder(identity.id));
        !is_its_own(instance) && others.any(|other| other.is_current && is_its_own(&other.instance))
    }
}

/// Whether the file system that held the root is the one that would hold it now.
fn is_online(instance: &Instance) -> io::Result<bool> {
    let seen = &instance.record.seen;
    Ok(mount::is_mounted(&seen.mount)?
        && mount::holding(&instance.root) == seen.mount
        && seen.mount_folder.is_none_or(|folder| mount_folder(&seen.mount) == Some(folder)))
}

impl Status {
    /// Why it is not simply present or in use.
    pub fn explain(&self, instance: &Instance) -> Option<String> {
        let seen = &instance.record.seen;
        Some(match self {
            Self::Present | Self::InUse | Self::Lost => return None,
            Self::Foreign(why) => format!("{} {why}", instance.dir.display()),
            Self::OtherHost if !seen.host.is_this() => format!("last launched on another host, {}", seen.host.name),
            Self::OtherHost => format!("last launched from another home, {}", instance.record.home()?.display()),
            Self::Waiting => "restored from a backup, and waiting for its project".into(),
            Self::Offline => format!("offline: its disk is not mounted at {}", seen.mount.display()),
            Self::Moved(root) => {
                format!(
                    "its project has moved to {}, and takes this history along when you launch there",
                    root.display()
                )
            }
            Self::Unreachable(Obstacle::AnotherProject) => "another project is now at its path".into(),
            Self::Unreachable(Obstacle::OtherRoot(root)) => format!("its folder now belongs to {}", root.display()),
            Self::Unreachable(Obstacle::OtherInstance) => "the clone at its path has an instance of its own".into(),
            Self::Unreachable(Obstacle::OtherBase) => {
                format!("its base is {}, and the project now uses another", instance.base().dir().display())
            }
        })
    }
}
