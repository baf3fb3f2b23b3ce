//! Which files are set-up. A backup takes no others, and a restore writes no others, whatever the archive holds.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::catalog;
use crate::claude::Base;
use crate::claude::entries::{CHROME, LOGIN, OLD_STATE, PLUGINS, STATE};
use crate::os::path::{self, resolve};
use crate::os::{draft, fs};
use crate::resolve::config::Config;
use crate::resolve::{Project, Target, Workspace, account};
use crate::store::{Store, inventory};
use crate::transfer::Report;

/// The base of the projects that no rule gives another.
pub fn usual_base(ws: Workspace) -> Base {
    let nowhere = Project::absent(Path::new("/"), &Config::empty(&ws.store.home));
    Target::usual(ws.resolver, ws.store, nowhere).key.base
}

/// Whether a base that only `CLAUDE_CONFIG_DIR` chose on another machine can be one at `dir`. Nothing but the archive
/// vouches for it, so it must be a config dir already, or be in the home folder and named like one.
pub fn may_be_a_base(store: &Store, dir: &Path) -> bool {
    let home = resolve(&store.home);
    let base = Base::custom(dir);
    let is_config_dir = base.state_file().is_file() || dir.join(LOGIN).is_file();
    let is_named_like_one =
        base.dir().strip_prefix(&home).is_ok_and(|inside| inside.to_string_lossy().to_lowercase().contains("claude"));
    dir.is_absolute() && !home.starts_with(base.dir()) && !store.encloses(dir) && (is_config_dir || is_named_like_one)
}

/// Whether an entry directly inside a base or a layer is set-up that another machine can use.
pub fn is_setup_name(name: &OsStr) -> bool {
    inventory::kind(name).is_shared() && name != PLUGINS && name != CHROME
}

/// The same on a disk that ignores case, where `Plans` is Claude's own `plans`.
pub fn is_setup_entry(name: &OsStr) -> bool {
    is_setup_name(&name.to_ascii_lowercase())
}

/// The folders that hold logins and history, into which a link or a layer's path may lead.
pub struct Boundaries<'a> {
    store: &'a Store,
    config_dirs: Vec<PathBuf>,
}

impl<'a> Boundaries<'a> {
    pub fn of(ws: Workspace<'a>) -> io::Result<Self> {
        let bases = catalog::bases(ws.store, ws.resolver, [].iter(), account::all(ws.resolver, ws.store)?);
        let mut config_dirs: Vec<_> = bases.iter().map(|key| resolve(key.base.dir())).collect();
        config_dirs.retain(|dir| !ws.store.encloses(dir));
        Ok(Self { store: ws.store, config_dirs })
    }

    /// The reason why `path` cannot be part of the set-up, if there is one. The path need not exist.
    pub fn objection(&self, path: &Path) -> Option<&'static str> {
        let real = resolve(path);
        let is_state = |dir: &PathBuf| {
            real.strip_prefix(dir).is_ok_and(|inside| inside.iter().next().is_none_or(|top| !is_setup_entry(top)))
        };
        let names = [path, &real].map(|path| path::name(path).to_lowercase());
        if names.iter().any(|name| [LOGIN, STATE].iter().any(|login| name.starts_with(login)) || name == OLD_STATE) {
            Some("it may hold a login")
        } else if names.iter().any(|name| name == ".git") {
            Some("a repository's own folder is no set-up")
        } else if self.store.encloses(&real) || self.config_dirs.iter().any(is_state) {
            Some("it is Claude's state or claudebox's, and no set-up")
        } else if resolve(&self.store.dir).starts_with(&real)
            || self.config_dirs.iter().any(|dir| dir.starts_with(&real))
        {
            Some("it holds a config dir or the store")
        } else {
            None
        }
    }

    /// The files at or under `top`, through links, since dotfile managers make the set-up of those.
    pub fn files_at(&self, top: &Path, report: &mut Report) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(e) => {
                    note_walk_error(e, report);
                    continue;
                }
            };
            let is_dir = entry.file_type().is_dir();
            if let Some(why) = self.objection(entry.path()) {
                report.left.push((entry.into_path(), why));
                if is_dir {
                    walk.skip_current_dir();
                }
            } else if entry.file_type().is_file() {
                if !draft::is_draft(entry.path()) && !fs::is_macos_litter(entry.file_name()) {
                    files.push(entry.into_path());
                }
            } else if !is_dir {
                report.left.push((entry.into_path(), "not a regular file"));
            }
        }
        files
    }
}

fn note_walk_error(error: walkdir::Error, report: &mut Report) {
    let is_denied = error.io_error().is_some_and(|e| e.kind() == ErrorKind::PermissionDenied);
    match error.path().filter(|path| path.is_symlink() && !is_denied) {
        Some(link) => report.left.push((link.into(), "a link that leads nowhere, or in a circle")),
        None => report.failures.push(error.into()),
    }
}
