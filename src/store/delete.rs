//! Deleting the store. `CLAUDEBOX_HOME` may name a folder with other things in it, such as a `bin/` of the
//! user's own, so each file has to look like ours.

use std::io;
use std::path::{Path, PathBuf};

use super::layout::{IGNORE_ALL, Store};
use crate::model::Id;
use crate::os::{draft, fs, path};

impl Store {
    /// Returns what stays. The caller has seen to the instances.
    pub fn delete(&self) -> io::Result<Vec<PathBuf>> {
        let mut entries = fs::entries(&self.dir)?;
        // Until this folder goes, the next run still finds a store.
        entries.sort_by_key(|entry| *entry == self.instances_dir());
        for entry in &entries {
            let name = path::name(entry);
            if Self::is_our_name(name) && entry.is_dir() {
                fs::entries(entry)?.iter().filter(|it| is_ours(name, it)).try_for_each(|it| fs::remove(it))?;
                // What it still holds is listed below.
                _ = std::fs::remove_dir(entry);
            } else if Self::is_our_name(name)
                || draft::is_draft(entry)
                || (name == ".gitignore" && fs::read_small(entry)? == IGNORE_ALL)
            {
                fs::remove(entry)?;
            }
        }
        _ = std::fs::remove_dir(&self.dir);
        fs::entries(&self.dir)
    }
}

fn is_ours(folder: &str, entry: &Path) -> bool {
    let name = path::name(entry);
    draft::is_draft(entry)
        || match folder {
            "accounts" => entry.is_dir(),
            "backups" => name.ends_with(".claude.json"),
            "bases" => name.len() == "01234567.json".len() && name.ends_with(".json"),
            "bin" => {
                entry.is_symlink()
                    && entry.read_link().is_ok_and(|to| path::name(&to).starts_with("claudebox"))
                    && name != "claudebox"
            }
            "cache" => name.starts_with("help-"),
            _ => name.get(..16).and_then(Id::parse).is_some(),
        }
}
