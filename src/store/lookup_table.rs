//! The store's index in memory, for a command that searches once for each project. Each search of the file reads it
//! all, which would make that command quadratic.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct LookupTable {
    /// The folders of the instances that have each key, by its word in the index.
    pub by_word: HashMap<String, Vec<PathBuf>>,
    /// The folders in the trash that will not come back, by their roots.
    pub retired: HashMap<PathBuf, Vec<PathBuf>>,
}

impl LookupTable {
    pub fn dirs_with(&self, words: impl Iterator<Item = String>) -> BTreeSet<&PathBuf> {
        words.filter_map(|word| self.by_word.get(&word)).flatten().collect()
    }
}
