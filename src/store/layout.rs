//! The store's folders, and its lock.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::confinement::Confinement;
use super::instance::{Instance, recorded_root};
use super::record::FORMAT;
use crate::claude::Base;
use crate::model::Id;
use crate::os::fs::Optional;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::{draft, fs, path};

const INSTANCES: &str = "instances";
/// The name of a folder of receipts, in the store and in an instance.
pub(super) const RECEIPTS: &str = "receipts";
const IGNORE_ALL: &[u8] = b"*\n";
/// Holds the number of the store's format.
const FORMAT_FILE: &str = "format";
/// All that we keep directly in the store.
const ENTRIES: [&str; 16] = [
    INSTANCES,
    FORMAT_FILE,
    "trash",
    "claims",
    "rules",
    RECEIPTS,
    "moved",
    "moving",
    "windows",
    "tmp",
    "backups",
    "bases",
    "accounts",
    "bin",
    "cache",
    "instances.index",
];

/// The store, as one run sees it.
pub struct Store {
    pub dir: PathBuf,
    /// The home folder of this run. Instances that were last launched from another are left alone.
    pub home: PathBuf,
    /// When this run began.
    pub now: SystemTime,
    /// How much longer this run will wait for locks.
    pub budget: LockBudget,
    /// The same for an instance that another run is copying history into, which is worth a longer wait.
    pub copy_budget: LockBudget,
    /// With this, the listings leave out the other projects, and the store cannot be locked for a change.
    pub confinement: Option<Confinement>,
}

impl Store {
    /// Inside `~/.claude`, because Claude asks before its tools write anywhere under that.
    pub const DEFAULT_NAME: &str = "claudebox";

    pub fn new(dir: Option<PathBuf>, home: &Path, now: SystemTime) -> Self {
        let dir = dir.unwrap_or_else(|| Base::default_in(home).dir().join(Self::DEFAULT_NAME));
        let budget = LockBudget::of(LockBudget::BRIEF);
        let copy_budget = LockBudget::of(Duration::from_secs(10));
        Self { dir, home: home.into(), now, budget, copy_budget, confinement: None }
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
        self.mark_format()?;
        fs::create_private_dir(&self.instances_dir())
    }

    pub(super) fn format_file(&self) -> PathBuf {
        self.dir.join(FORMAT_FILE)
    }

    pub(super) fn mark_format(&self) -> io::Result<()> {
        draft::write(&self.format_file(), format!("{FORMAT}\n").as_bytes())
    }

    /// Reads one of the small JSON files beside the instances.
    pub(super) fn read_note<T: DeserializeOwned>(&self, file: &Path) -> io::Result<Option<T>> {
        let Some(bytes) = fs::read_small(file).optional()? else { return Ok(None) };
        serde_json::from_slice(&bytes).map(Some).map_err(|e| fs::error(file, ErrorKind::InvalidData, e))
    }

    pub(super) fn write_note(&self, file: &Path, note: &impl Serialize) -> io::Result<()> {
        fs::create_private_dir(file.parent().unwrap_or(&self.dir))?;
        draft::write_json(file, note)
    }

    #[expect(clippy::disallowed_methods, reason = "a note is ours, and holds no history")]
    pub(super) fn remove_note(&self, file: &Path) -> io::Result<()> {
        fs::remove(file)
    }

    pub fn is_our_name(name: &str) -> bool {
        ENTRIES.contains(&name)
    }

    pub(super) fn holds_config_dirs(folder: &str) -> bool {
        [INSTANCES, "trash", "accounts", RECEIPTS].contains(&folder)
    }

    /// Whether an entry directly inside the store is a file that we wrote.
    pub(super) fn is_our_file(name: &str, path: &Path) -> bool {
        let is_ignore_file = || name == ".gitignore" && fs::read_small(path).is_ok_and(|text| text == IGNORE_ALL);
        path.symlink_metadata().is_ok_and(|it| it.is_file()) && (Self::is_our_name(name) || is_ignore_file())
    }

    /// The same for an entry of one of the store's folders.
    pub(super) fn is_our_file_in(folder: &str, name: &str, path: &Path) -> bool {
        let starts_with_hex = |text: &str, digits| text.get(..digits).is_some_and(|it| hex::decode(it).is_ok());
        let leads_to_us = || path.read_link().is_ok_and(|to| path::name(&to).starts_with("claudebox"));
        match folder {
            "backups" => name.ends_with(".claude.json") && starts_with_hex(name.trim_start_matches("instance-"), 8),
            "bases" => name.strip_suffix(".json").is_some_and(|stem| stem.len() == 8 && starts_with_hex(stem, 8)),
            "bin" => name != "claudebox" && leads_to_us(),
            "cache" => name.strip_prefix("help-").is_some_and(|rest| starts_with_hex(rest, 8)),
            "moved" => uuid::Uuid::try_parse(name).is_ok(),
            "rules" if name == "folders" => true,
            "claims" | "rules" | RECEIPTS => Id::parse(name).is_some(),
            "moving" | "tmp" | "windows" => starts_with_hex(name, 16),
            _ => false,
        }
    }

    /// Whether `dir` lies among our files, where no base can be. In a store that shares its folder with
    /// other things, those do not count.
    pub fn encloses(&self, dir: &Path) -> bool {
        let dir = path::resolve(dir);
        let store = path::resolve(&self.dir);
        let Ok(inside) = dir.strip_prefix(&store) else { return false };
        store.ends_with(Self::DEFAULT_NAME)
            || inside.iter().next().and_then(|top| top.to_str()).is_some_and(Self::is_our_name)
    }

    /// The lock under which state is merged, and instances appear and are taken away.
    pub fn lock(&self) -> io::Result<Lock> {
        if self.confinement.is_some() {
            return Err(fs::error(&self.dir, ErrorKind::PermissionDenied, "cannot be changed from this window"));
        }
        Lock::take(&self.dir, Access::Exclusive, &self.budget)?
            .ok_or_else(|| fs::error(&self.dir, ErrorKind::NotFound, "is gone"))
    }

    /// The lock that keeps history where it is. A backup or an export holds it shared while it reads, and
    /// whatever takes history away holds it exclusively. A launch does not need it.
    pub fn lock_history(&self, access: Access, budget: &LockBudget) -> io::Result<Option<Lock>> {
        Lock::take(&self.instances_dir(), access, budget)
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

    /// Whether this run may know of the instance at `dir`. Every listing of the store goes by this. Under a
    /// confinement, an instance that cannot say whose it is stays hidden.
    pub(super) fn sees(&self, dir: &Path) -> bool {
        let Some(confinement) = &self.confinement else { return true };
        recorded_root(dir).is_ok_and(|root| confinement.includes(&root))
    }

    /// Everything in `instances/` that this run may see, whatever it is, but for our links.
    pub fn instance_dirs(&self) -> io::Result<Vec<PathBuf>> {
        let mut dirs = Vec::new();
        for (name, kind) in fs::list(&self.instances_dir())? {
            let is_our_link = match name.to_str().and_then(Id::parse) {
                Some(slot) if kind.is_symlink() => self.link_target(slot)?.is_some(),
                _ => false,
            };
            let dir = self.instances_dir().join(name);
            if !is_our_link && self.sees(&dir) {
                dirs.push(dir);
            }
        }
        Ok(dirs)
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
