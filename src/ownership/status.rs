//! Whether an instance is in use, and what has become of its project.

use std::io;
use std::path::{Path, PathBuf};

use super::renamed::Search;
use crate::model::Id;
use crate::os::{mount, path};
use crate::resolve::{Fit, Target, Workspace};
use crate::store::window::OpenWindows;
use crate::store::{Instance, NewerFormat, OUR_DIR};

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
    /// The root is there, but no launch would choose this instance.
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
}

/// Examines many instances, and remembers the folders that it has searched.
pub struct Examiner<'a> {
    ws: Workspace<'a>,
    pub windows: OpenWindows,
    search: Search<'a>,
}

impl<'a> Examiner<'a> {
    /// A renamed project is also looked for at `cwd`.
    pub fn new(ws: Workspace<'a>, cwd: Option<&Path>) -> io::Result<Self> {
        // The project of a worktree or a submodule is not above it.
        let hints = cwd.iter().flat_map(|cwd| [cwd.to_path_buf(), ws.resolver.project_at(cwd).root]).collect();
        Ok(Self { ws, windows: ws.store.open_windows()?, search: Search::new(ws.store, hints) })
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
        let otherwise = if !instance.is_root_gone()? {
            let project = self.ws.resolver.project_at(&fs_err::canonicalize(&instance.root)?);
            let target = Target::usual(self.ws.resolver, store, project);
            let reached = if target.can_reach(&instance.record) {
                Status::Present
            } else {
                Status::Unreachable(Obstacle::OtherBase)
            };
            match target.project.fit(&instance.record.seen) {
                _ if target.project.root != instance.root => {
                    Status::Unreachable(Obstacle::OtherRoot(target.project.root))
                }
                Fit::Same => return Ok(reached),
                Fit::Replacement => reached,
                Fit::Unrelated => Status::Unreachable(Obstacle::AnotherProject),
            }
        } else if instance.record.seen.is_waiting {
            Status::Waiting
        } else if mount::is_mounted(&instance.record.seen.mount)? {
            Status::Lost
        } else {
            return Ok(Status::Offline);
        };
        Ok(self.search.find(instance).map_or(otherwise, Status::Moved))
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
            Self::Moved(root) => format!("its project is now at {}, where a launch will fetch it", root.display()),
            Self::Unreachable(Obstacle::AnotherProject) => "another project is now at its path".into(),
            Self::Unreachable(Obstacle::OtherRoot(root)) => format!("its folder now belongs to {}", root.display()),
            Self::Unreachable(Obstacle::OtherBase) => {
                format!("its base is {}, and the project now uses another", instance.base().dir().display())
            }
        })
    }
}
