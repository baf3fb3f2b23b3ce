//! Filling the [`LookupTable`], and searching the trash for what will not come back.

use std::io;
use std::path::{Path, PathBuf};

use super::index::Key;
use super::instance::{Instance, recorded_root};
use super::layout::Store;
use super::lookup_table::LookupTable;

impl Store {
    /// For the rest of this run, searches see these instances and the trash as they are now. The caller holds the
    /// history lock, so none is taken away meanwhile.
    pub fn search_only(&self, current: &[Instance]) -> io::Result<()> {
        let mut table = LookupTable::default();
        for instance in current {
            for key in Key::of_instance(instance) {
                table.by_word.entry(key.word()).or_default().push(instance.dir.clone());
            }
        }
        for (root, dir) in self.retired()? {
            table.retired.entry(root).or_default().push(dir);
        }
        self.lookup_table.get_or_init(|| table);
        Ok(())
    }

    /// The instances with this root that are in the trash for good. What cannot be read is left out.
    pub fn retired_at(&self, root: &Path) -> io::Result<Vec<Instance>> {
        let dirs = match self.lookup_table.get() {
            Some(table) => table.retired.get(root).cloned().unwrap_or_default(),
            None => self.retired()?.filter(|(other, _)| other == root).map(|(_, dir)| dir).collect(),
        };
        Ok(dirs.iter().filter_map(|dir| Instance::load(dir).ok()).collect())
    }

    /// Each one's root and folder.
    fn retired(&self) -> io::Result<impl Iterator<Item = (PathBuf, PathBuf)>> {
        let entries = self.trash()?.into_iter().filter(|entry| !entry.may_return());
        Ok(entries.filter_map(|entry| Some((recorded_root(&entry.dir).ok()?, entry.dir))))
    }
}
