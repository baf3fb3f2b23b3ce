//! With layers, an instance's `rules/` is a real folder of links: to the base's rules, and to each layer's instructions
//! and rules. Claude reads these again on `--continue`, and for subagents.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::FileType;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fs_err::PathExt;

use super::links::Links;
use crate::claude::entries::{INSTRUCTIONS, RULES};
use crate::disposal;
use crate::os::{draft, fs};
use crate::store::inventory::{RULE_LINK, is_rule_link};

impl Links<'_> {
    /// Whether `rules/` is a real folder of links, which [`Links::link_layers`] sees to.
    pub fn is_layered(&self, name: &OsStr) -> bool {
        name == RULES && !self.rules.layers.is_empty()
    }

    /// Call this before [`Links::link_all`], which turns an emptied `rules/` back into a link.
    pub fn link_layers(&self) -> io::Result<()> {
        let name = OsStr::new(RULES);
        let folder = self.dir.join(RULES);
        if !self.is_layered(name) {
            let is_link = self.in_instance.get(name).is_some_and(FileType::is_symlink);
            return if is_link { Ok(()) } else { set_links(&folder, BTreeMap::new()) };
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
        set_links(&folder, wanted)
    }
}

/// Makes claudebox's links in `folder` the `wanted` ones. Anything of the project's own stays, also in a link's place.
fn set_links(folder: &Path, mut wanted: BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
    for entry in fs::entries(folder)? {
        let is_right = entry.read_link().is_ok_and(|target| wanted.get(&entry) == Some(&target));
        if is_right || !is_rule_link(&entry) {
            wanted.remove(&entry);
        } else if !wanted.contains_key(&entry) {
            disposal::unlink(&entry)?;
        }
    }
    wanted.iter().try_for_each(|(link, target)| draft::relink(link, target))
}
