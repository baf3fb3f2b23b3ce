//! Shared folders that are real in an instance, with a link to each entry, so that they can hold something more:
//! the instructions of a project's layers, or what a hook writes for that project.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::FileType;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fs_err::PathExt;

use super::links::{Links, may_hold_output};
use crate::claude::entries::{INSTRUCTIONS, RULES};
use crate::disposal;
use crate::os::{draft, fs};
use crate::store::inventory::{self, RULE_LINK, is_inner_link};

impl Links<'_> {
    /// Whether `rules/` is a real folder of links, which [`Links::link_layers`] sees to.
    pub fn is_layered(&self, name: &OsStr) -> bool {
        name == RULES && !self.rules.layers.is_empty()
    }

    /// With layers, `rules/` links to the base's rules, and to each layer's instructions and rules. Claude reads these
    /// again on `--continue`, and for subagents.
    ///
    /// Call this before [`Links::link_all`], which turns an emptied `rules/` back into a link.
    pub fn link_layers(&self) -> io::Result<()> {
        let name = OsStr::new(RULES);
        let folder = self.dir.join(RULES);
        if !self.is_layered(name) {
            let is_link = self.in_instance.get(name).is_some_and(FileType::is_symlink);
            return if is_link { Ok(()) } else { self.set_links(&folder, BTreeMap::new()) };
        }
        self.unlink(name)?;
        if fs::is_link(&folder)? {
            let why = "is a link that you made, so this project's own instructions would reach other projects";
            return Err(fs::error(&folder, ErrorKind::AlreadyExists, format!("{why}; remove the link")));
        }
        let mut wanted = BTreeMap::new();
        if !self.is_isolated(name) {
            wanted.insert(folder.join(format!("{RULE_LINK}0-shared")), self.base.join(RULES));
        }
        // The numbers put a deeper layer after a shallower one.
        for (number, layer) in (1..).zip(&self.rules.layers) {
            for part in [INSTRUCTIONS, RULES] {
                if layer.join(part).fs_err_try_exists()? {
                    wanted.insert(folder.join(format!("{RULE_LINK}{number}-{part}")), layer.join(part));
                }
            }
        }
        fs::create_private_dir(&folder)?;
        self.set_links(&folder, wanted)
    }

    /// Whether a folder of the base is linked entry by entry: a hook writes in it, or the project has files of its own
    /// where a hook's program belongs.
    pub fn is_split(&self, folder: &Path) -> bool {
        let own = self.dir.join(folder);
        let is_real = || own.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        let has_program = || self.hooks().programs.iter().any(|program| program.starts_with(&own));
        may_hold_output(folder)
            && (self.hooks().write_to(folder.file_name().unwrap_or_default()) || (has_program() && is_real()))
            && self.base.join(folder).is_dir()
    }

    /// Links all that the base's `folder` holds, but for the hooks' output.
    pub(super) fn link_entries(&self, folder: &Path) -> io::Result<()> {
        let own = self.dir.join(folder);
        // The project has a link or a file of its own there.
        if fs::is_link(&own)? || fs::is_file(&own)? {
            return Ok(());
        }
        let entries = fs::list(&self.base.join(folder))?.into_keys().map(|name| folder.join(name));
        let (split, mut linked): (Vec<_>, Vec<_>) = entries.partition(|entry| self.is_split(entry));
        linked.retain(|entry| !self.is_hook_output(entry));
        fs::create_private_dir(&own)?;
        self.set_links(&own, linked.iter().map(|entry| (self.dir.join(entry), self.base.join(entry))).collect())?;
        split.iter().try_for_each(|inner| self.link_entries(inner))
    }

    /// Removes the links that [`Links::link_entries`] made.
    pub(super) fn unlink_entries(&self, name: &OsStr) -> io::Result<()> {
        let folder = self.dir.join(name);
        if !may_hold_output(name.as_ref()) || fs::is_link(&folder)? {
            return Ok(());
        }
        for entry in fs::walk(&folder) {
            let entry = entry?;
            if entry.path_is_symlink() && is_inner_link(entry.path()) {
                disposal::unlink(entry.path())?;
            }
        }
        Ok(())
    }

    /// Makes claudebox's links in `folder` the `wanted` ones. Anything of the project's own stays, also in a link's place.
    fn set_links(&self, folder: &Path, mut wanted: BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
        for entry in fs::entries(folder)? {
            let is_right = entry.read_link().is_ok_and(|target| wanted.get(&entry) == Some(&target));
            if is_right || !is_inner_link(&entry) {
                wanted.remove(&entry);
            } else if !wanted.contains_key(&entry) {
                disposal::unlink(&entry)?;
            }
        }
        for (link, target) in &wanted {
            inventory::record_link(self.dir, target)?;
            draft::relink(link, target)?;
        }
        Ok(())
    }
}
