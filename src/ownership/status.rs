//! Whether an instance is in use, and what has become of its project.

use std::io;
use std::path::{Path, PathBuf};

use super::locator::{Locator, Whereabouts};
use super::sighting::Sighting;
use crate::model::Id;
use crate::os::{mount, path};
use crate::resolve::{Project, Target, Workspace};
use crate::store::window::OpenWindows;
use crate::store::{Instance, Key, NewerFormat, OUR_DIR};

/// What an entry of `instances/` turns out to be.
pub enum Examined {
    Ours(Box<Instance>, Status),
    /// Written by a later release, or not an instance at all.
    Foreign(String),
    /// Its record or its root cannot be read.
    Damaged(anyhow::Error),
}

#[derive(Clone, PartialEq)]
pub enum Status {
    Present,
    InUse,
    /// Last launched on another machine, or from another home folder.
    OtherHost,
    /// The root is not found, and neither is the mount that held it.
    Offline,
    /// The project is now at this path, where no launch has fetched the instance yet.
    Moved(PathBuf),
    /// The root is there, but the project there uses another instance.
    Unreachable(Obstacle),
    /// Restored from a backup, for a project that is not here yet.
    Waiting,
    Lost,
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

/// Examines many instances, and remembers the folders that it has searched.
pub struct Examiner<'a> {
    ws: Workspace<'a>,
    pub windows: OpenWindows,
    pub locator: Locator<'a>,
}

impl<'a> Examiner<'a> {
    /// A renamed project is also looked for at `cwd`.
    pub fn new(ws: Workspace<'a>, cwd: Option<&Path>) -> io::Result<Self> {
        Ok(Self { ws, windows: ws.store.open_windows()?, locator: Locator::new(ws).near(cwd) })
    }

    /// Lists the windows again, for a verdict that is about to be acted on.
    pub fn look_again(&mut self) -> io::Result<()> {
        self.ws.store.open_windows().map(|windows| self.windows = windows)
    }

    pub fn examine(&mut self, dir: &Path) -> Examined {
        if Id::parse(path::name(dir)).is_none() || dir.is_symlink() {
            return Examined::Foreign(format!("{} is not an instance's own folder", dir.display()));
        }
        match Instance::load(dir) {
            Ok(instance) => match self.status(&instance) {
                Ok(status) => Examined::Ours(instance.into(), status),
                Err(e) => Examined::Damaged(e.into()),
            },
            Err(e) if e.is::<NewerFormat>() => Examined::Foreign(e.to_string()),
            Err(_) if matches!(dir.join(OUR_DIR).try_exists(), Ok(false)) => {
                Examined::Foreign(format!("{} holds no record of ours", dir.display()))
            }
            Err(e) => Examined::Damaged(e),
        }
    }

    pub fn status(&mut self, instance: &Instance) -> io::Result<Status> {
        let store = self.ws.store;
        if store.is_in_use(&instance.dir, &self.windows)? {
            return Ok(Status::InUse);
        } else if !store.is_local(instance) {
            return Ok(Status::OtherHost);
        }
        let seen = &instance.record.seen;
        let sighting = Sighting::of(store, instance);
        Ok(match self.locator.locate(sighting)? {
            Whereabouts::At(project) if self.has_later_instance(&project, instance) => {
                Status::Unreachable(Obstacle::OtherInstance)
            }
            Whereabouts::At(project) => {
                if Target::usual(self.ws.resolver, store, project).can_reach(&instance.record) {
                    Status::Present
                } else {
                    Status::Unreachable(Obstacle::OtherBase)
                }
            }
            Whereabouts::Moved(project) if sighting.has_joined(&project) && !sighting.has_a_folder_of(&project) => {
                Status::Unreachable(Obstacle::OtherRoot(project.root))
            }
            Whereabouts::Moved(project) => Status::Moved(project.root),
            Whereabouts::Displaced => Status::Unreachable(Obstacle::AnotherProject),
            Whereabouts::Absorbed(project) => Status::Unreachable(Obstacle::OtherRoot(project.root)),
            Whereabouts::Gone if seen.is_waiting => Status::Waiting,
            Whereabouts::Gone if mount::is_mounted(&seen.mount)? => Status::Lost,
            Whereabouts::Gone => Status::Offline,
        })
    }

    /// Whether the project, a clone of the instance's, got an instance of its own while the original was still about.
    fn has_later_instance(&self, project: &Project, instance: &Instance) -> bool {
        let store = self.ws.store;
        let is_its_own = |it: &Instance| {
            it.record.key.has_same_name_and_base(&instance.record.key)
                && Sighting::of(store, it).has_a_folder_of(project)
        };
        !is_its_own(instance) && store.find(&[Key::Root(&project.root)]).iter().any(is_its_own)
    }
}

impl Status {
    /// Why it is not simply present or in use.
    pub fn explain(&self, instance: &Instance) -> Option<String> {
        let seen = &instance.record.seen;
        Some(match self {
            Self::Present | Self::InUse | Self::Lost => return None,
            Self::OtherHost if !seen.host.is_this() => format!("last launched on another host, {}", seen.host.name),
            Self::OtherHost => format!("last launched from another home, {}", instance.record.home()?.display()),
            Self::Waiting => "restored from a backup, and waiting for its project".into(),
            Self::Offline => format!("offline: {} is not mounted", seen.mount.display()),
            Self::Moved(root) => format!(
                "its project has moved to {}, and takes this history along when you launch there",
                root.display()
            ),
            Self::Unreachable(Obstacle::AnotherProject) => "another project is now at its path".into(),
            Self::Unreachable(Obstacle::OtherRoot(root)) => format!("its folder now belongs to {}", root.display()),
            Self::Unreachable(Obstacle::OtherInstance) => "the clone at its path has an instance of its own".into(),
            Self::Unreachable(Obstacle::OtherBase) => {
                format!("its base is {}, and the project now uses another", instance.base().dir().display())
            }
        })
    }
}
