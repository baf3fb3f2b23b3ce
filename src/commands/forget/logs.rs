//! The logs of MCP servers, which Claude keeps by working directory in the user's cache folder. They hold
//! whatever a server wrote to stderr.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::extent::Extent;
use super::plan::ForgetPlan;
use crate::claude::{entries, folder, records};
use crate::os::{fs, path};
use crate::ownership::Projects;
use crate::resolve::Workspace;
use crate::store::inventory;

const CACHE_HOME: &str = "XDG_CACHE_HOME";

pub fn find(ws: Workspace, extent: &Extent, plan: &mut ForgetPlan) {
    let config = &ws.resolver.config;
    let ruled =
        config.origins().filter_map(|rule| config.settings_for(&rule.path).variable(CACHE_HOME).map(String::from));
    let ruled = ruled.map(|dir| path::expand(dir.as_ref(), &ws.store.home));
    let caches = ruled.chain(ws.resolver.env.path(CACHE_HOME)).map(Some).chain([None]);
    for top in BTreeSet::from_iter(caches.map(|cache| entries::logs_dir(&ws.store.home, cache))) {
        find_in(top, extent, plan);
    }
}

fn find_in(top: PathBuf, extent: &Extent, plan: &mut ForgetPlan) {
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
        let Some(origin) = origin.or_else(|| origin_in_array(&file)) else { continue };
        let written = fs_err::metadata(&file)?.modified()?;
        if extent.covers_conversation(&origin.id.unwrap_or_default(), &origin.cwd, written) {
            theirs.push(file);
        } else {
            has_others = true;
        }
    }
    let is_all_theirs = !has_others && (!theirs.is_empty() || is_named_after_theirs(extent, dir));
    Ok(if is_all_theirs { vec![dir.into()] } else { theirs })
}

/// Older versions of Claude wrote each log as one JSON array.
fn origin_in_array(file: &Path) -> Option<records::Origin> {
    let (bytes, _) = fs::read_with_metadata(file, 256 << 20).ok()?;
    let entries: Vec<&serde_json::value::RawValue> = serde_json::from_slice(&bytes).ok()?;
    entries.iter().find_map(|entry| serde_json::from_str(entry.get()).ok())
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
