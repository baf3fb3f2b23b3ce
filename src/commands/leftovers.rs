//! What killed runs left behind in the store and the bases.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::Footprint;
use crate::claude::{Base, entries, lock};
use crate::disposal::{self, Grounds};
use crate::model::Id;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::{draft, fs, path};
use crate::store::{Instance, Store};

/// Removes the leftovers along with stale locks, and returns what went wrong.
pub fn clear(store: &Store, instances: &[Instance]) -> Vec<io::Error> {
    let in_bases = bases(store, instances).into_iter().flat_map(|base| locked_files(base.dir(), base.state_file()));
    let in_instances = instances.iter().flat_map(|instance| locked_files(&instance.dir, instance.state_file()));
    in_bases.chain(in_instances).for_each(|file| lock::clear_stale(&file));
    find(store, instances).iter().filter_map(|leftover| remove(store, leftover).err()).collect()
}

/// Staged folders that no run holds, and abandoned drafts.
pub fn find<'a>(store: &Store, instances: impl IntoIterator<Item = &'a Instance>) -> Vec<PathBuf> {
    let mut found = fs::entries(&store.staging_dir()).unwrap_or_default();
    found.retain(|dir| !store.staging_dir().is_symlink() && Id::at(dir).is_some() && !matches!(hold(dir), Ok(None)));

    let mut folders = vec![store.dir.clone(), store.backups(), store.bases_dir()];
    for base in bases(store, instances) {
        let files = locked_files(base.dir(), base.state_file());
        folders.extend(files.iter().filter_map(|file| Some(path::resolve(file).parent()?.to_owned())));
        let history = fs::entries(base.dir()).unwrap_or_default().into_iter();
        let history = history.filter(|entry| entries::kind(path::name(entry)) == entries::Kind::History);
        found.extend(history.flat_map(|dir| Footprint::of(&dir).abandoned));
    }
    let loose = folders.iter().flat_map(|dir| fs::entries(dir).unwrap_or_default());
    found.extend(loose.filter(|file| draft::is_abandoned(file)));
    found
}

pub fn remove(store: &Store, leftover: &Path) -> io::Result<()> {
    if draft::is_draft(leftover) {
        // A draft's name proves that claudebox wrote it, wherever it lies.
        disposal::delete_in(store, leftover.parent().unwrap_or(leftover), leftover, Grounds::Derived)
    } else {
        hold(leftover)?.map_or(Ok(()), |_lock| disposal::delete(store, leftover, Grounds::Derived))
    }
}

/// `None` if another run has the folder, or has removed it.
fn hold(staged: &Path) -> io::Result<Option<Lock>> {
    match Lock::take(staged, Access::Exclusive, &LockBudget::none()) {
        Err(e) if e.kind() == io::ErrorKind::WouldBlock => Ok(None),
        lock => lock,
    }
}

fn bases<'a>(store: &Store, instances: impl IntoIterator<Item = &'a Instance>) -> BTreeSet<&'a Base> {
    instances.into_iter().filter(|instance| store.has_same_home(instance)).map(Instance::base).collect()
}

/// The files of a config dir that Claude's locks guard.
fn locked_files(config_dir: &Path, state_file: PathBuf) -> [PathBuf; 2] {
    [state_file, config_dir.join(entries::PROMPTS)]
}
