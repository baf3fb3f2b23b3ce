//! Where other projects' history lies, as the paths and patterns that the guard denies and the default asks about.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};

use crate::claude::Base;
use crate::claude::permissions::literal;
use crate::os::path::{rebase, resolve};
use crate::resolve::Workspace;
use crate::store::{Instance, Store};

/// Every ordinary config dir that is known to hold history.
pub fn bases(ws: Workspace, instance: &Instance) -> Vec<Base> {
    let config = &ws.resolver.config;
    let named = config.bases().chain(config.accounts.values().cloned()).map(Base::Custom);
    [instance.base().clone(), Base::default_in(&ws.store.home)].into_iter().chain(named).sorted().dedup().collect()
}

/// The names in `instances/` that lead to this instance: its id, and after a rename its link. The sandbox follows a link
/// that a pattern matches, and would hide the instance behind it.
pub fn own_names(store: &Store, instance: &Instance) -> [String; 2] {
    [instance.id, store.slot_of(instance)].map(|id| id.to_string())
}

/// Patterns for every id that starts with none of `spared`. A deny rule beats any allow rule, so none can be excepted.
/// But every other id, present or future, agrees with one of these for some digits and then differs from them all.
pub fn other_instances(store: &Store, spared: &[String]) -> Vec<String> {
    let mut other_digits = IndexMap::new();
    for id in spared {
        for (at, digit) in id.char_indices() {
            other_digits.entry(&id[..at]).or_insert_with(|| "0123456789abcdef".to_owned()).retain(|it| it != digit);
        }
    }
    other_digits.retain(|_, digits| !digits.is_empty());
    let patterns = iproduct!(instance_folders(store), &other_digits);
    patterns.map(|(folder, (start, digits))| format!("{}/{start}[{digits}]*/**", literal(&folder))).collect()
}

pub fn instance_folders(store: &Store) -> Vec<PathBuf> {
    in_store(store, [store.instances_dir()])
}

/// Folders of the store, under each of the store's [`spellings`].
pub fn in_store(store: &Store, folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    iproduct!(folders, spellings(&store.dir)).filter_map(|(folder, dir)| rebase(&folder, &store.dir, &dir)).collect()
}

/// A path as given, and with its links resolved. A rule that names a path through a link does not match
/// where the link leads.
pub fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut both = vec![path.to_owned(), resolve(path)];
    both.dedup();
    both
}
