//! What the projects that are to be forgotten have left outside their instances: in config dirs that stay, and in logs.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::extent::Extent;
use super::plan::ForgetPlan;
use crate::claude::entries::{self, MEMORY, NAMED_BY_CONVERSATION};
use crate::claude::{folder, records};
use crate::commands::mixed_history::{Folder, MixedHistory};
use crate::os::{fs, path};
use crate::ownership::Projects;
use crate::resolve::Workspace;
use crate::store::inventory::{self, Content, Label};
use crate::transfer::Report;

const CACHE_HOME: &str = "XDG_CACHE_HOME";

/// Adds the projects' traces in the config dir `dir`. A transcript shows whose the other files are, so it is erased after
/// them, and a killed run leaves the next one enough to go by.
pub fn find(extent: &Extent, dir: &Path, state_file: &Path, plan: &mut ForgetPlan) -> io::Result<()> {
    if matches!(extent.projects, Projects::All) {
        return all_history(dir, plan);
    }
    let mut report = Report::default();
    let mixed = MixedHistory::read(dir, state_file, &mut report);
    plan.exceptions.failures.extend(report.failures.into_iter().filter(|e| e.kind() != ErrorKind::InvalidData));
    let mut transcripts = Vec::new();
    let mut kept = HashSet::new();
    let mut in_projects = Vec::new();
    for folder in &mixed.folders {
        let owns_folder = owns_folder(extent, folder, plan);
        let mut theirs = Vec::new();
        for (transcript, cwds) in &folder.transcripts {
            let id = transcript.id().unwrap_or_default();
            let is_covered = cwds.iter().any(|cwd| extent.covers_conversation(id, cwd, transcript.begun()));
            if is_covered || (cwds.is_empty() && owns_folder) {
                theirs.push(transcript.file.clone());
            } else {
                kept.insert(id);
            }
        }
        let memory = folder.dir.join(MEMORY);
        if owns_folder {
            plan.note_link(&memory);
        }
        if owns_folder && theirs.len() == folder.transcripts.len() {
            in_projects.push(folder.dir.clone());
        } else {
            if owns_folder {
                in_projects.push(memory);
            }
            in_projects.extend(theirs.iter().flat_map(|file| [file.with_extension(""), file.clone()]));
        }
        transcripts.extend(theirs);
    }
    // Claude's sweep takes a transcript long before its prompts.
    let is_only_theirs =
        |id: &&String| extent.survey.holders(id).all(|it| extent.instances.iter().any(|own| own.dir == it.dir));
    let swept = extent.conversations.iter().filter(|id| !kept.contains(id.as_str())).filter(is_only_theirs).cloned();
    let ids =
        transcripts.iter().filter_map(|file| records::conversation_id(file)).map(String::from).chain(swept).collect();
    plan.add_belongings(dir, &transcripts, &ids)?;
    plan.add_prompts(dir, |prompt| {
        let id = prompt.conversation().unwrap_or_default();
        ids.contains(&id) || prompt.cwd().is_some_and(|cwd| extent.covers_conversation(&id, &cwd, prompt.time()))
    })?;
    in_projects.into_iter().for_each(|entry| plan.add_files(dir, entry));
    Ok(())
}

fn all_history(dir: &Path, plan: &mut ForgetPlan) -> io::Result<()> {
    for entry in inventory::of(dir, None)? {
        if entry.label == Label::Own(Content::History) || NAMED_BY_CONVERSATION.contains(&path::name(&entry.path)) {
            let paths = if fs::is_dir(&entry.path)? { fs::entries(&entry.path)? } else { vec![entry.path] };
            paths.into_iter().for_each(|path| plan.add_files(dir, path));
        }
    }
    Ok(())
}

/// The names of folders collide, and memory has no `cwd` to tell whose it is.
fn owns_folder(extent: &Extent, folder: &Folder, plan: &mut ForgetPlan) -> bool {
    let name = path::name(&folder.dir);
    let known = extent.known_paths().filter(|place| folder::name(place) == name);
    let paths: BTreeSet<_> = folder.paths.iter().map(PathBuf::as_path).chain(known).collect();
    let theirs = paths.iter().filter(|path| extent.covers(path)).count();
    let may_be_theirs = theirs > 0 || (paths.is_empty() && extent.may_have_folder(name));
    let is_theirs = theirs > 0 && paths.iter().all(|path| extent.covers_wholly(path));
    if may_be_theirs && !is_theirs && folder.has_memory() {
        let why = "it may be another project's, which had this path, or whose path gives the same name";
        plan.leave(folder.dir.join(MEMORY), why);
    }
    is_theirs
}

/// Adds the logs of MCP servers, which Claude keeps by working directory in the user's cache folder. They hold whatever
/// a server wrote to stderr.
pub fn find_logs(ws: Workspace, extent: &Extent, plan: &mut ForgetPlan) {
    let config = &ws.resolver.config;
    let ruled =
        config.origins().filter_map(|rule| config.settings_for(&rule.path).variable(CACHE_HOME).map(String::from));
    let ruled = ruled.map(|dir| path::expand(dir.as_ref(), &ws.store.home));
    let caches = ruled.chain(ws.resolver.env.path(CACHE_HOME)).map(Some).chain([None]);
    for top in caches.map(|cache| entries::logs_dir(&ws.store.home, cache)).sorted().dedup() {
        let Ok(folders) = fs::entries(&top) else {
            plan.leave(top, "it cannot be read, and may hold logs of MCP servers");
            continue;
        };
        for dir in folders {
            match erasable_logs(extent, &dir) {
                Ok(paths) => paths.into_iter().for_each(|path| plan.add_files(&top, path)),
                Err(_) if is_named_after_a_project(extent, &dir) || extent.may_have_folder(path::name(&dir)) => {
                    plan.leave(dir, "these logs cannot be read")
                }
                Err(_) => {}
            }
        }
    }
}

/// The whole folder, unless it has another project's logs too: the names of folders collide. So each log goes by
/// the `cwd` in it, and only one without any by the folder's name.
fn erasable_logs(extent: &Extent, dir: &Path) -> io::Result<Vec<PathBuf>> {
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
    let is_all_theirs = !has_others && (!theirs.is_empty() || is_named_after_a_project(extent, dir));
    Ok(if is_all_theirs { vec![dir.into()] } else { theirs })
}

/// Older versions of Claude wrote each log as one JSON array.
fn origin_in_array(file: &Path) -> Option<records::Origin> {
    let (bytes, _) = fs::read_with_metadata(file, 256 << 20).ok()?;
    let entries: Vec<&serde_json::value::RawValue> = serde_json::from_slice(&bytes).ok()?;
    entries.iter().find_map(|entry| serde_json::from_str(entry.get()).ok())
}

fn is_named_after_a_project(extent: &Extent, dir: &Path) -> bool {
    matches!(extent.projects, Projects::All)
        || extent.known_paths().any(|place| folder::name(place) == path::name(dir) && extent.covers(place))
}
