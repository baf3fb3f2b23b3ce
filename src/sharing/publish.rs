//! Moving to the base what an installer left in the instance, because it ran inside Claude.
//!
//! Only these move: what Claude itself writes for the user, a program that a shared hook or the status line runs,
//! and a file that the shared instructions import. Whatever a hook reads or writes may be the project's data, and stays.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::change::SharedChange;
use super::links::{Links, is_always_linked};
use crate::claude::entries::{INSTRUCTIONS, Kind};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::inventory;

/// How many imports deep Claude reads.
const IMPORT_DEPTH: usize = 5;
const SOURCE_EXTENSIONS: [&str; 12] = ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "jq", "awk"];

/// A top entry of the instance, or the part of it that is for all projects.
pub struct Publication {
    pub entry: PathBuf,
    /// `None` if the whole entry moves.
    only: Option<Vec<PathBuf>>,
}

pub fn plan(links: &Links) -> io::Result<Vec<Publication>> {
    let is_candidate = |name: &OsStr| {
        matches!(inventory::kind(name), Kind::Setup | Kind::Unknown)
            && !is_always_linked(name)
            && !links.is_hook_output(name)
            && name.to_str().is_some_and(|name| !links.rules.was_ever_isolated(name))
    };
    let real = links.in_instance.iter().filter(|(name, entry)| !entry.is_symlink() && is_candidate(name));
    let names: Vec<_> = real.map(|(name, _)| name).collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let imports = imports(links)?;
    let mut publications = Vec::new();
    for name in names {
        let entry = links.dir.join(name);
        let is_new = !links.in_base.contains_key(name);
        if is_new && inventory::kind(name) == Kind::Setup && name != "hooks" {
            publications.push(Publication { entry, only: None });
            continue;
        }
        let is_missing = |file: &PathBuf| {
            file.starts_with(&entry) && matches!(fs::exists(&in_base(links, file)), Ok(false)) && file.is_file()
        };
        let has_program = links.hook_files().programs.iter().any(is_missing);
        if !has_program && !imports.iter().any(is_missing) {
            continue;
        }
        let is_for_all = |file: &PathBuf| {
            let is_code = || has_program && is_source(file) && !links.hook_files().outputs.contains(file);
            links.hook_files().programs.contains(file) || imports.contains(file) || is_code()
        };
        let files = inventory::files_at(&entry).collect::<io::Result<Vec<_>>>()?;
        let (shared, own): (Vec<_>, Vec<_>) = files.into_iter().partition(|it| is_for_all(it) && is_missing(it));
        if !shared.is_empty() {
            publications.push(Publication { entry, only: if is_new && own.is_empty() { None } else { Some(shared) } });
        }
    }
    Ok(publications)
}

impl Publication {
    /// Where a folder keeps the project's own files, links take the place of those that move.
    #[expect(clippy::disallowed_methods, reason = "the base has nothing of that name")]
    pub fn apply(&self, links: &Links) -> io::Result<SharedChange> {
        let to = in_base(links, &self.entry);
        let Some(files) = &self.only else {
            fs_err::rename(&self.entry, &to)?;
            return Ok(SharedChange::Moved(to));
        };
        for file in files {
            let shared = in_base(links, file);
            fs::create_private_dir(shared.parent().unwrap_or(&to))?;
            fs_err::rename(file, &shared)?;
            fs::symlink(&shared, file)?;
        }
        let moved = files.iter().map(|file| in_base(links, file)).collect();
        Ok(SharedChange::MovedInPart { moved, rest: self.entry.clone() })
    }
}

fn in_base(links: &Links, in_instance: &Path) -> PathBuf {
    path::rebase(in_instance, links.dir, &links.base).unwrap_or_default()
}

/// Whether a file in a program's folder is a part of that program.
fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
        || file.ends_with("package.json")
        || file.iter().any(|part| part == "node_modules")
        || file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

/// The files that the shared instructions import by a line of their own, as paths in the instance.
fn imports(links: &Links) -> io::Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    let mut importers = vec![(links.base.join(INSTRUCTIONS), links.dir.to_owned())];
    for _ in 0..IMPORT_DEPTH {
        let known = all.len();
        for (importer, dir) in importers {
            let bytes = fs::read_small(&importer).optional()?.unwrap_or_default();
            let text = String::from_utf8_lossy(fs::without_bom(&bytes));
            let named = text.lines().filter_map(|line| line.trim().strip_prefix('@'));
            for file in named.map(|name| path::tidy(&dir.join(name))) {
                if file.starts_with(links.dir) && file.is_file() && !all.contains(&file) {
                    all.push(file);
                }
            }
        }
        importers = all[known..].iter().map(|file| (file.clone(), file.with_file_name(""))).collect();
    }
    Ok(all)
}
