//! Moving to the base what an installer left in the instance, because it ran inside Claude. An entry moves only if
//! Claude writes it for the user, or if the shared settings or instructions name it. Nothing moves on a guess.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::links::{Links, is_always_linked};
use crate::claude::entries::{INSTRUCTIONS, Kind, SETTINGS};
use crate::claude::hook_command::files_named_by;
use crate::claude::settings::Settings;
use crate::os::fs::{self, Optional};
use crate::store::inventory;

/// Returns whether any entry has moved.
#[expect(clippy::disallowed_methods, reason = "the base has nothing of that name")]
pub fn publish(links: &Links) -> io::Result<bool> {
    let mut has_moved_one = false;
    for (name, _) in links.in_instance.iter().filter(|(_, entry)| !entry.is_symlink()) {
        if is_for_all_projects(links, name)? {
            // Where this fails, as it does across file systems, the entry stays and `--doctor` names it.
            has_moved_one |= std::fs::rename(links.dir.join(name), links.base.join(name)).is_ok();
        }
    }
    Ok(has_moved_one)
}

fn is_for_all_projects(links: &Links, name: &OsStr) -> io::Result<bool> {
    let Some(text) = name.to_str() else { return Ok(false) };
    if is_always_linked(name) || links.in_base.contains_key(name) || links.rules.was_ever_isolated(text) {
        return Ok(false);
    }
    match inventory::kind(name) {
        // Claude itself writes these, and for the user.
        Kind::Setup if text != "hooks" => Ok(true),
        Kind::Setup | Kind::Unknown => Ok(is_run_by_a_command(links, text) || is_imported(&links.base, text)?),
        _ => Ok(false),
    }
}

/// Whether a hook or the status line names the entry inside the config dir.
fn is_run_by_a_command(links: &Links, name: &str) -> bool {
    // Claude itself reports settings that do not parse.
    let Ok(settings) = Settings::read(&links.base.join(SETTINGS)) else { return false };
    let entry = links.dir.join(name);
    let commands = settings.commands();
    let mut files = commands.iter().flat_map(|(_, command)| files_named_by(command, links.dir, &links.store.home));
    files.any(|file| file.starts_with(&entry))
}

/// Whether the shared instructions have a line that imports the entry.
fn is_imported(base: &Path, name: &str) -> io::Result<bool> {
    let bytes = fs::read_small(&base.join(INSTRUCTIONS)).optional()?.unwrap_or_default();
    let text = String::from_utf8_lossy(fs::without_bom(&bytes));
    let mut imports = text.lines().filter_map(|line| line.trim().strip_prefix('@')).filter(|path| !path.contains(' '));
    Ok(imports.any(|path| Path::new(path.trim_start_matches("./")).starts_with(name)))
}
