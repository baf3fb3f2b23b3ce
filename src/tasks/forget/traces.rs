//! What a config dir that stays holds of the projects that are to be forgotten.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::plan::{Erasure, ForgetPlan};
use super::scope::{Projects, Scope};
use crate::catalog::{Folder, Survey};
use crate::claude::entries::{Kind, MEMORY, PASTES, PLANS, PROMPTS};
use crate::claude::records::Prompt;
use crate::claude::{entries, folder, records};
use crate::os::{fs, path};
use crate::transfer::prompts;

/// Adds them to the plan. Whatever tells whose a file is comes after that file, so that a run which is killed
/// leaves the next one enough to go by.
pub fn find(scope: &Scope, dir: &Path, state_file: &Path, plan: &mut ForgetPlan) -> io::Result<()> {
    if matches!(scope.projects, Projects::All) {
        let history = fs::entries(dir)?.into_iter().filter(|it| entries::kind(path::name(it)) == Kind::History);
        let by_conversation = entries::NAMED_BY_CONVERSATION.iter().map(|name| dir.join(name));
        for entry in BTreeSet::from_iter(history.chain(by_conversation)) {
            match entry.is_dir() {
                true => fs::entries(&entry)?.into_iter().for_each(|inside| plan.add_files(inside)),
                false => plan.add_files(entry),
            }
        }
        return Ok(());
    }
    let mut survey = Survey::of(dir, state_file);
    plan.unreadable.extend(survey.errors.drain(..).filter(|e| e.kind() != io::ErrorKind::InvalidData));
    let (mut ids, mut slugs, mut other_transcripts) = (HashSet::new(), HashSet::new(), Vec::new());
    let mut in_projects = Vec::new();
    for folder in &survey.folders {
        let owns_folder = owns_folder(scope, folder, plan);
        let (mut theirs, mut is_all_theirs) = (Vec::new(), owns_folder);
        for (transcript, cwds) in &folder.transcripts {
            let has_moved = |cwd: &PathBuf| transcript.id().is_some_and(|id| scope.has_moved_from(cwd, id));
            if (cwds.is_empty() && owns_folder) || cwds.iter().any(|cwd| scope.covers(cwd) || has_moved(cwd)) {
                ids.extend(transcript.id().map(String::from));
                slugs.extend(records::plan_slugs(&transcript.file).unwrap_or_default());
                theirs.extend([transcript.file.with_extension(""), transcript.file.clone()]);
            } else {
                is_all_theirs = false;
                other_transcripts.push(&transcript.file);
            }
        }
        let memory = folder.dir.join(MEMORY);
        plan.note_link(owns_folder.then_some(&memory));
        match is_all_theirs {
            true => in_projects.push(folder.dir.clone()),
            false => in_projects.extend(owns_folder.then_some(memory).into_iter().chain(theirs)),
        }
    }
    // Claude's sweep takes a transcript long before its prompts.
    let kept = HashSet::<&str>::from_iter(other_transcripts.iter().filter_map(|file| records::conversation_id(file)));
    ids.extend(scope.conversations.iter().filter(|id| !kept.contains(id.as_str())).cloned());

    let mut plans = fs::entries(&dir.join(PLANS))?;
    plans.retain(|file| slugs.contains(records::plan_slug_of(file)));
    if !plans.is_empty() {
        let in_use = HashSet::<String>::from_iter(
            other_transcripts.iter().flat_map(|it| records::plan_slugs(it).unwrap_or_default()),
        );
        plans.retain(|file| !in_use.contains(records::plan_slug_of(file)));
    }
    for name in entries::PER_CONVERSATION.iter().chain(&entries::NAMED_BY_CONVERSATION) {
        let is_theirs = |entry: &PathBuf| path::name(entry).get(..36).is_some_and(|id| ids.contains(id));
        fs::entries(&dir.join(name))?.into_iter().filter(is_theirs).for_each(|entry| plan.add_files(entry));
    }
    plans.into_iter().for_each(|file| plan.add_files(file));
    find_prompts(scope, dir, ids, plan)?;
    in_projects.into_iter().for_each(|entry| plan.add_files(entry));
    Ok(())
}

/// The names of folders collide, and memory has no `cwd` to tell whose it is.
fn owns_folder(scope: &Scope, folder: &Folder, plan: &mut ForgetPlan) -> bool {
    let name = path::name(&folder.dir);
    let known = scope.places.iter().chain(scope.projects.path()).filter(|place| folder::name(place) == name);
    let paths = BTreeSet::from_iter(folder.paths.iter().chain(known));
    let theirs = paths.iter().filter(|path| scope.covers(path)).count();
    let may_be_theirs = theirs > 0
        || (paths.is_empty() && scope.projects.path().is_some_and(|top| folder::is_under(name, &folder::stem(top))));
    let is_theirs = theirs > 0 && theirs == paths.len();
    if may_be_theirs && !is_theirs && folder.has_memory() {
        plan.not_ours.push((folder.dir.join(MEMORY), "it may be another project's, whose path gives the same name"));
    }
    is_theirs
}

fn find_prompts(scope: &Scope, dir: &Path, conversations: HashSet<String>, plan: &mut ForgetPlan) -> io::Result<()> {
    let (file, mut count) = (dir.join(PROMPTS), 0);
    let (mut their_pastes, mut other_pastes) = (BTreeSet::new(), BTreeSet::new());
    prompts::each_line(&file, |line| {
        let is_theirs = is_their_prompt(scope, &conversations, line);
        count += usize::from(is_theirs);
        let pastes = if is_theirs { &mut their_pastes } else { &mut other_pastes };
        pastes.extend(records::parse::<Prompt>(line).iter().flat_map(Prompt::paste_files));
        Ok(())
    })?;
    for name in their_pastes.difference(&other_pastes).filter(|name| !name.contains('/')) {
        plan.add_files(dir.join(PASTES).join(name));
    }
    plan.erasures.extend((count > 0).then_some(Erasure::Prompts { file, count, conversations }));
    Ok(())
}

pub fn is_their_prompt(scope: &Scope, conversations: &HashSet<String>, line: &[u8]) -> bool {
    let Some((prompt, cwd)) = records::parse::<Prompt>(line).and_then(|prompt| prompt.cwd().map(|cwd| (prompt, cwd)))
    else {
        return false;
    };
    scope.covers(&cwd)
        || prompt.conversation().is_some_and(|id| conversations.contains(&id) && scope.has_moved_from(&cwd, &id))
}
