//! What a config dir that stays holds of the projects that are to be forgotten.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::extent::Extent;
use super::plan::ForgetPlan;
use crate::catalog::{Contents, Folder};
use crate::claude::entries::{MEMORY, NAMED_BY_CONVERSATION};
use crate::claude::{folder, records};
use crate::os::{fs, path};
use crate::ownership::Projects;
use crate::store::inventory::{self, Content, Label};

/// Adds them to the plan. Whatever tells whose a file is comes after that file, so that a run which is killed
/// leaves the next one enough to go by.
pub fn find(extent: &Extent, dir: &Path, state_file: &Path, plan: &mut ForgetPlan) -> io::Result<()> {
    if matches!(extent.projects, Projects::All) {
        return all_history(dir, plan);
    }
    let mut contents = Contents::of(dir, state_file);
    plan.unreadable.extend(contents.errors.drain(..).filter(|e| e.kind() != io::ErrorKind::InvalidData));
    let mut transcripts = Vec::new();
    let mut kept = HashSet::new();
    let mut in_projects = Vec::new();
    for folder in &contents.folders {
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
    around_conversations(extent, dir, &transcripts, swept.collect(), plan)?;
    in_projects.into_iter().for_each(|entry| plan.add_files(dir, entry));
    Ok(())
}

/// Adds what `dir` keeps for these transcripts and these further conversations, outside `projects/`.
fn around_conversations(
    extent: &Extent,
    dir: &Path,
    transcripts: &[PathBuf],
    mut ids: HashSet<String>,
    plan: &mut ForgetPlan,
) -> io::Result<()> {
    ids.extend(transcripts.iter().filter_map(|file| records::conversation_id(file)).map(String::from));
    plan.add_belongings(dir, transcripts, &ids)?;
    plan.add_prompts(dir, |prompt| {
        let id = prompt.conversation().unwrap_or_default();
        ids.contains(&id) || prompt.cwd().is_some_and(|cwd| extent.covers_conversation(&id, &cwd, prompt.time()))
    })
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
    let known = extent
        .places
        .iter()
        .map(PathBuf::as_path)
        .chain(extent.projects.path())
        .filter(|place| folder::name(place) == name);
    let paths = BTreeSet::from_iter(folder.paths.iter().map(PathBuf::as_path).chain(known));
    let theirs = paths.iter().filter(|path| extent.covers(path)).count();
    let may_be_theirs = theirs > 0
        || (paths.is_empty() && extent.projects.path().is_some_and(|top| folder::is_under(name, &folder::stem(top))));
    let is_theirs = theirs > 0 && paths.iter().all(|path| extent.covers_wholly(path));
    if may_be_theirs && !is_theirs && folder.has_memory() {
        plan.not_ours.push((
            folder.dir.join(MEMORY),
            "it may be another project's, which had this path, or whose path gives the same name",
        ));
    }
    is_theirs
}
