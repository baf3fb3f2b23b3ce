//! Clearing what killed runs left behind.

use std::io;
use std::path::PathBuf;

use crate::catalog::Usage;
use crate::claude::{entries, lock};
use crate::model::Id;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::{draft, fs, path};
use crate::store::{Instance, Store};

/// Sweeps the store and the bases, and returns what went wrong.
pub fn sweep(store: &Store, instances: &[Instance]) -> Vec<io::Error> {
    let mut errors = Vec::new();
    let mut note = |result: io::Result<()>| errors.extend(result.err());
    for dir in fs::entries(&store.staging_dir()).unwrap_or_default().iter().filter(|dir| Id::at(dir).is_some()) {
        match Lock::take(dir, Access::Exclusive, &LockBudget::none()) {
            Err(e) if e.kind() == io::ErrorKind::WouldBlock => {}
            Ok(None) => {}
            lock => note(lock.and_then(|_lock| fs::remove(dir))),
        }
    }
    let mut bases: Vec<_> =
        instances.iter().filter(|instance| store.has_same_home(instance)).map(Instance::base).collect();
    bases.sort();
    bases.dedup();

    let mut folders = vec![store.dir.clone(), store.backups(), store.dir.join("bases")];
    let mut drafts: Vec<PathBuf> = Vec::new();
    for base in bases {
        let files = [base.state_file(), base.dir().join(entries::PROMPTS)];
        files.iter().for_each(|file| lock::clear_stale(file));
        folders.extend(files.iter().filter_map(|file| Some(path::resolve(file).parent()?.to_owned())));
        let history = fs::entries(base.dir()).unwrap_or_default().into_iter();
        let history = history.filter(|entry| entries::kind(path::name(entry)) == entries::Kind::History);
        drafts.extend(history.flat_map(|dir| Usage::of(&dir).abandoned));
    }
    let loose = folders.iter().flat_map(|dir| fs::entries(dir).unwrap_or_default());
    drafts.extend(loose.filter(|file| draft::is_abandoned(file)));
    drafts.iter().for_each(|draft| note(fs::remove(draft)));
    for instance in instances {
        [instance.state_file(), instance.dir.join(entries::PROMPTS)].iter().for_each(|file| lock::clear_stale(file));
    }
    errors
}
