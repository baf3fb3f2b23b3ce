//! The logs of MCP servers, which Claude keeps by working directory in the user's cache folder. They hold
//! whatever a server wrote to stderr.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::extent::Extent;
use super::plan::ForgetPlan;
use crate::claude::{entries, folder, records};
use crate::os::{fs, path};
use crate::ownership::Projects;
use crate::resolve::Workspace;
use crate::store::inventory;

pub fn find(ws: Workspace, extent: &Extent, plan: &mut ForgetPlan) {
    let top = entries::logs_dir(&ws.store.home, ws.resolver.env.path("XDG_CACHE_HOME"));
    let folders = match fs::entries(&top) {
        Ok(folders) => folders,
        Err(_) => return plan.leave(top, "it cannot be read, and may hold logs of MCP servers"),
    };
    for dir in folders {
        match erasable_in(extent, &dir) {
            Ok(paths) => paths.into_iter().for_each(|path| plan.add_files(&top, path)),
            Err(_) if may_be_theirs(extent, &dir) => plan.leave(dir, "these logs cannot be read"),
            Err(_) => {}
        }
    }
}

/// The whole folder, unless it has another project's logs too: the names of folders collide. So each log goes by
/// the `cwd` in it, and only one without any by the folder's name.
fn erasable_in(extent: &Extent, dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut theirs = Vec::new();
    let mut has_others = false;
    for file in inventory::files_at(dir) {
        let file = file?;
        let origin = match records::origin(&file) {
            Err(e) if e.kind() == ErrorKind::InvalidData => None,
            origin => origin?,
        };
        let Some(origin) = origin else { continue };
        let is_predecessors = origin.id.is_some_and(|id| extent.predecessors_conversations.contains(&id));
        if extent.covers(&origin.cwd) && !is_predecessors {
            theirs.push(file);
        } else {
            has_others = true;
        }
    }
    let is_all_theirs = !has_others && (!theirs.is_empty() || is_named_after_theirs(extent, dir));
    Ok(if is_all_theirs { vec![dir.into()] } else { theirs })
}

fn is_named_after_theirs(extent: &Extent, dir: &Path) -> bool {
    let mut places = extent.places.iter().map(PathBuf::as_path).chain(extent.projects.path());
    matches!(extent.projects, Projects::All)
        || places.any(|place| folder::name(place) == path::name(dir) && extent.covers(place))
}

fn may_be_theirs(extent: &Extent, dir: &Path) -> bool {
    is_named_after_theirs(extent, dir)
        || extent.projects.path().is_some_and(|top| folder::is_under(path::name(dir), &folder::stem(top)))
}
