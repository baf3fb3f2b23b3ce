//! Following a worktree that has moved while its repository, and so its instance, has not.
//!
//! The record lists the files that the worktree had. Each is copied to the folder for the new path, and once
//! the copy is verified and no Claude writes to the original, that is deleted and taken off the list.

use std::io;
use std::path::{Path, PathBuf};

use super::event::Event;
use crate::claude::entries::{MEMORY, PROJECTS, PROMPTS};
use crate::claude::folder;
use crate::claude::records::Prompt;
use crate::claude::sessions::{self, Session};
use crate::disposal::{self, Grounds};
use crate::os::lock::Access;
use crate::os::path::rebase;
use crate::resolve::Workspace;
use crate::store::{Instance, MovedCheckout, OpenConversations, PendingCopy};
use crate::transfer::{ConfigDir, CopyPlan, PathMap, Picked, Report, Selection, Transfer, prompts};

/// Each with the path that it copies from.
pub fn plans(ws: Workspace, instance: &Instance) -> Vec<(PathBuf, CopyPlan)> {
    let plan = |moved: &MovedCheckout| {
        let picked = Picked { transcripts: transcripts(instance, moved), ..Picked::default() };
        (moved.rename.from.clone(), transfer(ws, instance, moved, &picked).plan())
    };
    instance.record.moved_checkouts.iter().map(plan).collect()
}

/// Says whether all is done. The caller holds the instance's lock exclusively.
pub fn follow(ws: Workspace, instance: &mut Instance, events: &mut Vec<Event>) -> io::Result<bool> {
    if instance.record.moved_checkouts.is_empty() {
        return Ok(true);
    }
    refile_prompts(ws, instance)?;
    move_memories(ws, instance)?;
    let open = OpenConversations::of(ws.store, instance)?;
    let mut unfinished = Vec::new();
    for mut moved in instance.record.moved_checkouts.clone() {
        let settings_of = Some(moved.rename.from.clone()).filter(|_| !moved.is_begun);
        let picked = Picked { transcripts: transcripts(instance, &moved), memories: Vec::new(), settings_of };
        let mut report = transfer(ws, instance, &moved, &picked).plan().apply(&ws.store.budget, ws.progress);
        moved.is_begun = true;
        if report.failures.is_empty() {
            let deleted = delete_closed(ws, instance, &moved, &open);
            let deleted = report.attempt(deleted).unwrap_or_default();
            moved.files.retain(|file| !deleted.contains(&in_projects(instance, file)));
        }
        let is_finished = moved.files.is_empty() && !has_earlier_window(ws, instance, &moved)?;
        let from = moved.rename.from.clone();
        events.push(Event::Copied { copy: PendingCopy::Checkouts(Vec::new()), from, report, is_finished });
        if !is_finished {
            unfinished.push(moved);
        }
    }
    if unfinished != instance.record.moved_checkouts {
        instance.record.moved_checkouts = unfinished;
        instance.save_record()?;
    }
    Ok(instance.record.moved_checkouts.is_empty())
}

/// Returns the transcripts that are gone now.
fn delete_closed(
    ws: Workspace,
    instance: &Instance,
    moved: &MovedCheckout,
    open: &OpenConversations,
) -> io::Result<Vec<PathBuf>> {
    let mut picked = Picked::default();
    for transcript in transcripts(instance, moved) {
        if !open.includes(&transcript)? {
            picked.transcripts.push(transcript);
        }
    }
    let doomed: Vec<_> = picked.transcripts.iter().flat_map(|it| [it.with_extension(""), it.clone()]).collect();
    delete_copied(ws, instance, transfer(ws, instance, moved, &picked), &doomed).map(|()| picked.transcripts)
}

fn delete_copied(ws: Workspace, instance: &Instance, transfer: Transfer, doomed: &[PathBuf]) -> io::Result<()> {
    if doomed.is_empty() {
        return Ok(());
    }
    let verified = disposal::verify_files(transfer, doomed)?;
    let _no_backup_reads = ws.store.lock_history(Access::Exclusive, &ws.store.budget)?;
    let mut reachable = doomed.iter().filter(|path| disposal::link_above(&instance.dir, path).is_none());
    reachable.try_for_each(|path| disposal::delete_in(ws.store, &instance.dir, path, Grounds::Copied(&verified)))
}

/// Claude keeps memory under a checkout's own path only for a submodule or a jj workspace. Its files have the
/// same names in each, so one moves only once its new folder has been vacated. In a swap, both stay.
fn move_memories(ws: Workspace, instance: &mut Instance) -> io::Result<()> {
    let memory_of = |checkout: &Path| format!("{}/{MEMORY}", folder::name(checkout));
    loop {
        let all = &instance.record.moved_checkouts;
        let is_listed = |checkout: &Path| all.iter().any(|moved| moved.files.contains(&memory_of(checkout)));
        let Some(moved) = all.iter().find(|moved| is_listed(&moved.rename.from) && !is_listed(&moved.rename.to)) else {
            break;
        };
        let memory = memory_of(&moved.rename.from);
        let picked = Picked { memories: vec![in_projects(instance, &memory)], ..Picked::default() };
        let transfer = transfer(ws, instance, moved, &picked);
        let Report { mut failures, .. } = transfer.clone().plan().apply(&ws.store.budget, ws.progress);
        failures.pop().map_or_else(|| delete_copied(ws, instance, transfer, &picked.memories), Err)?;
        instance.record.moved_checkouts.iter_mut().for_each(|moved| moved.files.retain(|file| *file != memory));
        instance.save_record()?;
    }
    instance.record.moved_checkouts.iter_mut().for_each(|moved| moved.files.retain(|file| !is_memory(file)));
    Ok(())
}

/// A prompt goes with its conversation. One whose transcript is gone goes by its path, and only the first time.
fn refile_prompts(ws: Workspace, instance: &Instance) -> io::Result<()> {
    let all = &instance.record.moved_checkouts;
    let new_path = |prompt: &Prompt| {
        let cwd = prompt.cwd()?;
        let file = format!("{}.jsonl", prompt.conversation().unwrap_or_default());
        let has_it = |moved: &&MovedCheckout| moved.files.iter().any(|it| Path::new(it).ends_with(&file));
        let was_there = |moved: &&MovedCheckout| !moved.is_begun && cwd.starts_with(&moved.rename.from);
        let is_at_old_path = |moved: &&MovedCheckout| cwd.starts_with(&moved.rename.from);
        let listed: Vec<_> = all.iter().filter(has_it).collect();
        let moved = if listed.is_empty() {
            all.iter().filter(was_there).max_by_key(|moved| moved.rename.from.components().count())
        } else {
            listed.into_iter().find(is_at_old_path)
        }?;
        rebase(&cwd, &moved.rename.from, &moved.rename.to)
    };
    prompts::refile(&instance.dir.join(PROMPTS), &ws.store.budget, new_path)
}

/// A Claude that started there before the move goes on writing under the old path.
fn has_earlier_window(ws: Workspace, instance: &Instance, moved: &MovedCheckout) -> io::Result<bool> {
    let is_earlier = |cwd: &Path, started| started < moved.noticed && cwd.starts_with(&moved.rename.from);
    let sessions = sessions::live(&instance.dir, ws.store.now)?;
    let mut windows = ws.store.windows()?;
    windows.retain(|window| window.instance == instance.id && window.is_open(ws.store.now));
    Ok(sessions.iter().any(|session| is_earlier(&session.cwd, Session::time(session.started_at)))
        || windows
            .iter()
            .any(|it| it.details().ok().flatten().is_none_or(|details| is_earlier(&details.cwd, it.started))))
}

fn transfer<'p>(ws: Workspace, instance: &Instance, moved: &MovedCheckout, picked: &'p Picked) -> Transfer<'p> {
    let dir = ConfigDir::instance(ws.store, instance);
    let map = PathMap::new(vec![moved.rename.clone()]);
    Transfer { from: dir.clone(), to: dir, selection: Selection::Only(picked), map }
}

fn transcripts(instance: &Instance, moved: &MovedCheckout) -> Vec<PathBuf> {
    moved.files.iter().filter(|file| !is_memory(file)).map(|file| in_projects(instance, file)).collect()
}

fn is_memory(file: &str) -> bool {
    Path::new(file).ends_with(MEMORY)
}

fn in_projects(instance: &Instance, file: &str) -> PathBuf {
    instance.dir.join(PROJECTS).join(file)
}
