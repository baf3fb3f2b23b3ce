//! Which files are set-up. A backup takes no others, and a restore writes no others, whatever the archive holds.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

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
use crate::transfer::archive::SetupLink;

pub const NOT_SETUP: &str = "Claude keeps history, logins or plugins under this name, so it is not set-up";

/// The base of the projects that no rule gives another.
pub fn usual_base(ws: Workspace) -> Base {
    let nowhere = Project::absent(Path::new("/"), &Config::empty(&ws.store.home));
    Target::usual(ws.resolver, ws.store, nowhere).key.base
}

/// Whether a base that only `CLAUDE_CONFIG_DIR` chose on another machine can be one at `dir`. Nothing but the archive
/// vouches for it, so it must be a config dir already, or be in the home folder and named like one.
pub fn may_be_a_base(store: &Store, dir: &Path) -> io::Result<bool> {
    let home = resolve(&store.home);
    let base = Base::custom(dir);
    if dir.is_relative() || home.starts_with(base.dir()) || store.encloses(dir) {
        return Ok(false);
    }
    // The folder may be in another user's home here.
    let is_file = |file: &Path| fs::is_file(file).or_else(|e| if fs::is_denied(&e) { Ok(false) } else { Err(e) });
    let is_named_like_one =
        base.dir().strip_prefix(&home).is_ok_and(|inside| inside.to_string_lossy().to_lowercase().contains("claude"));
    Ok(is_named_like_one || is_file(&base.state_file())? || is_file(&dir.join(LOGIN))?)
}

/// Whether an entry directly inside a base or a layer is set-up that another machine can use.
pub fn is_setup_name(name: &OsStr) -> bool {
    inventory::kind(name).is_shared() && name != PLUGINS && name != CHROME
}

/// The same on a disk that ignores case, where `Plans` is Claude's own `plans`.
pub fn is_setup_entry(name: &OsStr) -> bool {
    is_setup_name(&name.to_ascii_lowercase())
}

/// Where a link leads, relative to its base or layer, if it stays inside one folder of that, such as `skills/`. Only
/// such a link is backed up as a link. After a name, `..` could climb out of wherever another link leads.
pub fn inner_target(SetupLink { path, target }: &SetupLink) -> Option<PathBuf> {
    let is_name = |part: Component| matches!(part, Component::Normal(_));
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let ups = parts().take_while(|part| *part == Component::ParentDir).count();
    let start = path.ancestors().nth(ups + 1).filter(|start| *start != "")?;
    let is_plain = path.components().chain(parts().skip(ups)).all(is_name);
    is_plain.then(|| start.components().chain(parts().skip(ups)).collect())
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
            Some("a .git folder is not backed up; clone that repository again")
        } else if self.store.encloses(&real) || self.config_dirs.iter().any(is_state) {
            Some("it is history or state of Claude's or claudebox's, not set-up")
        } else if resolve(&self.store.dir).starts_with(&real)
            || self.config_dirs.iter().any(|dir| dir.starts_with(&real))
        {
            Some("it holds a config dir or claudebox's store, with their logins")
        } else {
            None
        }
    }

    /// The files at or under `entry`, which is in the base or layer `top`. Links that lead out of it are followed, since
    /// dotfile managers make the set-up of those. The others go into `links`.
    pub fn files_at(&self, top: &Path, entry: &Path, links: &mut Vec<SetupLink>, report: &mut Report) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut walk = WalkDir::new(entry).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(e) => {
                    note_walk_error(top, e, links, report);
                    continue;
                }
            };
            let is_dir = entry.file_type().is_dir();
            if let Some(why) = self.objection(entry.path()) {
                report.left.push((entry.into_path(), why));
            } else if entry.path_is_symlink()
                && let Some(link) = report.attempt(inner_link(top, entry.path())).flatten()
            {
                links.push(link);
            } else if is_dir {
                continue;
            } else if !entry.file_type().is_file() {
                report.left.push((entry.into_path(), "not a regular file"));
            } else if !draft::is_draft(entry.path()) && !fs::is_macos_litter(entry.file_name()) {
                files.push(entry.into_path());
            }
            if is_dir {
                walk.skip_current_dir();
            }
        }
        files
    }
}

fn inner_link(top: &Path, file: &Path) -> io::Result<Option<SetupLink>> {
    let link =
        SetupLink { path: path::rebase(file, top, "".as_ref()).unwrap_or_default(), target: fs_err::read_link(file)? };
    // Below a folder that is itself a link, `..` leads elsewhere than it would after a restore.
    let is_inner = inner_target(&link).is_some_and(|target| resolve(&top.join(target)) == resolve(file));
    Ok(is_inner.then_some(link))
}

fn note_walk_error(top: &Path, error: walkdir::Error, links: &mut Vec<SetupLink>, report: &mut Report) {
    let leads_nowhere = error.io_error().is_none_or(|e| {
        matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) || e.raw_os_error() == Some(nix::libc::ELOOP)
    });
    let Some(file) = error.path().filter(|path| leads_nowhere && path.is_symlink()) else {
        return report.failures.push(error.into());
    };
    match report.attempt(inner_link(top, file)).flatten() {
        Some(link) => links.push(link),
        None => report.left.push((file.into(), "a link that leads nowhere, or in a circle")),
    }
}
