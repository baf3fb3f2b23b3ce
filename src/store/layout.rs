//! The store's folders, and its lock.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::instance::Instance;
use crate::claude::Base;
use crate::model::Id;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::{draft, fs, path};

const INSTANCES: &str = "instances";
pub(super) const IGNORE_ALL: &[u8] = b"*\n";
const TOMBSTONE: &str = "removed-";
/// All that we keep directly in the store, tombstones aside.
const ENTRIES: [&str; 10] =
    [INSTANCES, "trash", "windows", "tmp", "backups", "bases", "accounts", "bin", "cache", "instances.index"];

/// The store, as one run sees it.
pub struct Store {
    pub dir: PathBuf,
    /// The home folder of this run. Instances that were last launched from another are left alone.
    pub home: PathBuf,
    /// When this run began.
    pub now: SystemTime,
    /// How much longer this run will wait for locks.
    pub budget: LockBudget,
}

impl Store {
    /// Inside `~/.claude`, because Claude asks before its tools write anywhere under that.
    pub const DEFAULT_NAME: &str = "claudebox";

    pub fn new(dir: Option<PathBuf>, home: &Path, now: SystemTime) -> Self {
        let dir = dir.unwrap_or_else(|| Base::default_in(home).dir().join(Self::DEFAULT_NAME));
        Self { dir, home: home.into(), now, budget: LockBudget::of(LockBudget::BRIEF) }
    }

    pub fn exists(&self) -> bool {
        self.instances_dir().is_dir() || (self.dir.is_dir() && self.dir.ends_with(Self::DEFAULT_NAME))
    }

    /// A folder that holds other things keeps its mode, and gets no `.gitignore`.
    pub fn create(&self) -> io::Result<()> {
        if self.instances_dir().is_dir() {
            return Ok(());
        }
        fs::create_private_dir(&self.dir)?;
        if fs::entries(&self.dir)?.iter().all(|entry| draft::is_draft(entry)) {
            fs_err::set_permissions(&self.dir, Permissions::from_mode(0o700))?;
            draft::write(&self.dir.join(".gitignore"), IGNORE_ALL)?;
        }
        fs::create_private_dir(&self.instances_dir())
    }

    pub fn is_our_name(name: &str) -> bool {
        ENTRIES.contains(&name) || name.strip_prefix(TOMBSTONE).and_then(Id::parse).is_some()
    }

    /// Whether `dir` lies among our files, where no base can be. In a store that shares its folder with
    /// other things, those do not count.
    pub fn holds_base(&self, dir: &Path) -> bool {
        let (dir, store) = (path::resolve(dir), path::resolve(&self.dir));
        let Ok(inside) = dir.strip_prefix(&store) else { return false };
        store.ends_with(Self::DEFAULT_NAME)
            || inside.iter().next().and_then(|top| top.to_str()).is_some_and(Self::is_our_name)
    }

    /// The lock under which state is merged, and instances appear and are taken away.
    pub fn lock(&self) -> io::Result<Lock> {
        Lock::take(&self.dir, Access::Exclusive, &self.budget)?
            .ok_or_else(|| fs::error(&self.dir, ErrorKind::NotFound, "is gone"))
    }

    pub fn micros_since_1970(&self) -> u128 {
        self.now.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros()
    }

    pub fn instances_dir(&self) -> PathBuf {
        self.dir.join(INSTANCES)
    }

    pub fn instance_dir(&self, id: Id) -> PathBuf {
        self.instances_dir().join(id.to_string())
    }

    /// Everything in `instances/`, whatever it is.
    pub fn instance_dirs(&self) -> io::Result<Vec<PathBuf>> {
        fs::entries(&self.instances_dir())
    }

    /// The instances that can be read.
    pub fn instances(&self) -> io::Result<Vec<Instance>> {
        Ok(self.instance_dirs()?.iter().filter_map(|dir| self.instance_at(dir)).collect())
    }

    pub fn instance_at(&self, dir: &Path) -> Option<Instance> {
        Instance::load(dir).ok().filter(|instance| self.instance_dir(instance.id) == dir)
    }

    /// Whether an instance was last launched on this machine and from this home. If not, the paths in
    /// its record mean nothing here, and its base is not ours to write to.
    pub fn is_local(&self, instance: &Instance) -> bool {
        instance.record.seen.host.is_this() && self.has_same_home(instance)
    }

    pub fn has_same_home(&self, instance: &Instance) -> bool {
        instance.record.home().is_none_or(|home| home == self.home || path::resolve(home) == path::resolve(&self.home))
    }

    /// Where a folder is built before it appears, and put before it is deleted. Whatever is here and
    /// not locked is left over from a kill.
    pub fn staging_dir(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    /// A path in the staging folder that nobody else has.
    pub fn new_staging_path(&self) -> io::Result<PathBuf> {
        fs::create_private_dir(&self.staging_dir())?;
        Ok(self.staging_dir().join(format!("{:016x}-{:016x}", fastrand::u64(..), fastrand::u64(..))))
    }

    /// Takes a locked folder out of sight, so that a kill cannot leave half of it looking whole.
    pub fn stage_for_delete(&self, dir: &Path) -> io::Result<PathBuf> {
        let staged = self.new_staging_path()?;
        fs_err::rename(dir, &staged).map(|()| staged)
    }

    /// A file whose presence keeps the next first launch of this id from importing. The base's history
    /// at that path was removed by the user, or belongs to a project that has moved away.
    pub fn tombstone(&self, id: Id) -> PathBuf {
        self.dir.join(format!("{TOMBSTONE}{id}"))
    }

    pub fn backups(&self) -> PathBuf {
        self.dir.join("backups")
    }

    pub fn windows_dir(&self) -> PathBuf {
        self.dir.join("windows")
    }

    /// Holds what each base's state file was last known to say.
    pub fn bases_dir(&self) -> PathBuf {
        self.dir.join("bases")
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.dir.join("cache")
    }

    pub fn accounts_dir(&self) -> PathBuf {
        self.dir.join("accounts")
    }

    pub fn shim_dir(&self) -> PathBuf {
        self.dir.join("bin")
    }
}
