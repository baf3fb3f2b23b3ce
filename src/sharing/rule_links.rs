//! An instance's `rules/` while it has layers: a real folder of links, one to the base's rules and one to
//! each layer's instructions and rules. Claude reads these again on `--continue`, and for subagents.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::claude::entries::{INSTRUCTIONS, RULES};
use crate::disposal;
use crate::os::{draft, fs};
use crate::store::inventory::{RULE_LINK, is_rule_link};

/// `shared` is the base's `rules/`, unless a rule isolates it. With neither that nor layers, our links go.
pub fn update(folder: &Path, shared: Option<PathBuf>, layers: &[PathBuf]) -> io::Result<()> {
    // The numbers put a deeper layer after a shallower one.
    let mut wanted = BTreeMap::from_iter(shared.map(|shared| (folder.join(format!("{RULE_LINK}0-shared")), shared)));
    for (number, layer) in (1..).zip(layers) {
        let parts =
            [INSTRUCTIONS, RULES].map(|part| (folder.join(format!("{RULE_LINK}{number}-{part}")), layer.join(part)));
        wanted.extend(parts.into_iter().filter(|(_, target)| target.exists()));
    }
    for link in fs::entries(folder)?.into_iter().filter(|entry| is_rule_link(entry)) {
        match link.read_link() {
            Ok(target) if wanted.get(&link) == Some(&target) => _ = wanted.remove(&link),
            Ok(_) if !wanted.contains_key(&link) => disposal::unlink(&link)?,
            _ => {}
        }
    }
    wanted
        .iter()
        .try_for_each(|(link, target)| fs::create_private_dir(folder).and_then(|()| draft::relink(link, target)))
}
