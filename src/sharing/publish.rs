//! What an installer that runs inside Claude leaves in the instance. It meant that for the base, and says
//! so by naming it in the shared settings or instructions. Nothing is moved there on a guess.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::links::Links;
use crate::claude::CONFIG_DIR;
use crate::claude::entries::{INSTRUCTIONS, Kind, SETTINGS, SETUP_FILES, SETUP_FOLDERS};
use crate::claude::settings::Settings;
use crate::os::fs::{self, Optional};
use crate::store::inventory;

/// Moves such entries to the base, and says whether there were any.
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
    let is_always_linked = SETUP_FILES.contains(&text) || SETUP_FOLDERS.contains(&text);
    if is_always_linked || links.in_base.contains_key(name) || links.rules.was_ever_isolated(text) {
        return Ok(false);
    }
    match inventory::kind(name) {
        // Claude itself writes these, and for the user.
        Kind::Setup if text != "hooks" => Ok(true),
        Kind::Setup | Kind::Unknown => Ok(is_run_by_a_command(links, text) || is_imported(&links.base, text)?),
        _ => Ok(false),
    }
}

/// Whether a hook or the status line names it inside the config dir.
fn is_run_by_a_command(links: &Links, name: &str) -> bool {
    // Claude itself reports settings that do not parse.
    let Ok(settings) = Settings::read(&links.base.join(SETTINGS)) else { return false };
    let names_it = |command: &str| {
        let command = command.replace(['"', '\''], "");
        let after_variable = command.split(CONFIG_DIR).skip(1).map(without_default);
        let instance = links.dir.to_string_lossy();
        let mut rests = after_variable.chain(command.split(&*instance).skip(1));
        rests.any(|rest| rest.strip_prefix('/').is_some_and(|path| starts_with_entry(path, name)))
    };
    settings.commands().iter().any(|(_, command)| names_it(command))
}

/// What follows the variable's name, less the end of `${NAME}` or `${NAME:-default}`.
fn without_default(rest: &str) -> &str {
    let mut depth = 0;
    let closes_it = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth < 0
    };
    let is_in_braces = rest.starts_with(['}', ':', '-']);
    rest.split_once(closes_it).filter(|_| is_in_braces).map_or(rest, |(_, after)| after)
}

/// Whether the shared instructions have a line that imports it.
fn is_imported(base: &Path, name: &str) -> io::Result<bool> {
    let bytes = fs::read_small(&base.join(INSTRUCTIONS)).optional()?.unwrap_or_default();
    let text = String::from_utf8_lossy(fs::without_bom(&bytes));
    let mut imports = text.lines().filter_map(|line| line.trim().strip_prefix('@')).filter(|path| !path.contains(' '));
    Ok(imports.any(|path| starts_with_entry(path.trim_start_matches("./"), name)))
}

fn starts_with_entry(path: &str, name: &str) -> bool {
    path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ' ', ';', '&', '|', ')']))
}
