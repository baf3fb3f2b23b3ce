//! Our own files. `docs/how-it-works.md` describes the format.

pub mod instance;
pub mod links;
mod name;
pub mod trash;
pub mod usage;
pub mod window;

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use instance::{Id, Instance};
pub use name::Name;
use window::OpenWindows;

use crate::claude::{Base, sessions};
use crate::os::lock::{Access, Lock, Patience};
use crate::os::{draft, fs, path};

pub struct Store {
    pub dir: PathBuf,
}

impl Store {
    /// Inside `~/.claude`, because Claude asks before its tools write anywhere under that.
    pub const DEFAULT_NAME: &str = "claudebox";

    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn default_in(home: &Path) -> Self {
        Self::at(Base::default_in(home).dir().join(Self::DEFAULT_NAME))
    }

    pub fn create(&self) -> io::Result<()> {
        let ignore = self.dir.join(".gitignore");
        if !ignore.exists() {
            fs::create_private_dir(&self.dir)?;
            fs_err::set_permissions(&self.dir, Permissions::from_mode(0o700))?;
            draft::write(&ignore, b"*\n")?;
        }
        fs::create_private_dir(&self.dir.join("instances"))
    }

    pub fn holds(&self, dir: &Path) -> bool {
        path::resolve(dir).starts_with(path::resolve(&self.dir))
    }

    /// The lock under which state is merged and instances are taken away.
    pub fn lock(&self, patience: &Patience) -> io::Result<Lock> {
        Lock::take(&self.dir, Access::Exclusive, patience)?
            .ok_or_else(|| fs::error(&self.dir, ErrorKind::NotFound, "is gone"))
    }

    pub fn instance_dir(&self, id: Id) -> PathBuf {
        self.dir.join(format!("instances/{id}"))
    }

    /// Everything in `instances/`, whatever it is.
    pub fn instance_dirs(&self) -> io::Result<Vec<PathBuf>> {
        fs::entries(&self.dir.join("instances"))
    }

    /// Everything in `instances/`, then the trash with the latest first.
    pub fn live_and_trashed_dirs(&self) -> io::Result<Vec<PathBuf>> {
        Ok(self.instance_dirs()?.into_iter().chain(self.trash()?.into_iter().map(|entry| entry.dir)).collect())
    }

    /// The instances that can be read.
    pub fn instances(&self) -> io::Result<Vec<Instance>> {
        Ok(self.instance_dirs()?.iter().filter_map(|dir| self.instance_at(dir)).collect())
    }

    pub fn instance_at(&self, dir: &Path) -> Option<Instance> {
        Instance::load(dir).ok().filter(|instance| self.instance_dir(instance.id) == dir)
    }

    pub fn is_in_use(&self, dir: &Path) -> io::Result<bool> {
        is_in_use(dir, &self.open_windows()?)
    }

    /// Where an instance is built before it appears, and put before it is deleted. Whatever is here
    /// and not locked is left over from a kill.
    pub fn workshop(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    /// Takes a locked folder out of sight, so that a kill cannot leave half of it looking whole.
    pub fn condemn(&self, dir: &Path) -> io::Result<PathBuf> {
        let id = Id::at(dir).map(|id| id.to_string()).unwrap_or_default();
        let condemned = self.workshop().join(format!("{id}-{:016x}", fastrand::u64(..)));
        fs::create_private_dir(&self.workshop())?;
        fs_err::rename(dir, &condemned)?;
        Ok(condemned)
    }

    /// A file whose presence keeps the next first launch from importing what `--remove` took away.
    pub fn tombstone(&self, id: Id) -> PathBuf {
        self.dir.join(format!("removed-{id}"))
    }

    pub fn backups(&self) -> PathBuf {
        self.dir.join("backups")
    }
}

/// An instance in the trash never is, even if a new one of the same id is.
pub fn is_in_use(dir: &Path, windows: &OpenWindows) -> io::Result<bool> {
    let Some(id) = Id::parse(path::name(dir)) else { return Ok(false) };
    Ok(windows.contains_key(&id) || !sessions::live(dir)?.is_empty())
}
