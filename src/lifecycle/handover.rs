//! Giving a conversation to another project's instance: for `--move`, and after Claude's `/cd` once its window has closed.
//!
//! 1. The locks are taken, and the handover is put on record.
//! 2. The conversation is copied with all that belongs to it, and the copy is checked.
//! 3. The old transcript is deleted. A failure up to here takes the new one away again, so that one project has it.
//! 4. What belonged to it is cleared from the old instance, and the handover comes off the record.
//!
//! Each launch and history command first finishes what is on record, so a kill leaves nothing half done for long.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::collect::RecordedWindows;
use super::event::Event;
use super::hold::{Hold, check_closed};
use super::prepare::{self, Opened};
use super::transfers;
use crate::catalog::{Place, Transcript, TranscriptCopy};
use crate::claude::entries::{MEMORY, PROJECTS, PROMPTS};
use crate::claude::folder;
use crate::claude::records::{self, Prompt};
use crate::disposal::{self, Grounds};
use crate::model::Id;
use crate::os::lock::{Access, LockBudget, is_busy};
use crate::os::{fs, path};
use crate::ownership::choose;
use crate::ownership::strays::{self, Stray};
use crate::resolve::{Target, Workspace};
use crate::store::window::Window;
use crate::store::{Handover, Instance, OpenConversations};
use crate::transfer::{ConfigDir, Picked, Report, Transfer, prompts};

/// Finishes the handovers on record, and makes those that the closed windows have left. Returns the windows that may be
/// cleared: where an instance's turn has to come again, its earliest stays on record.
pub fn after_windows(ws: Workspace, windows: RecordedWindows, events: &mut Vec<Event>) -> Vec<Window> {
    events.extend(windows.events);
    if let Err(e) = finish_recorded(ws, events) {
        events.push(Event::Warning(e.context("cannot finish moving a conversation")));
    }
    let mut by_instance = BTreeMap::<Id, Vec<Window>>::new();
    for window in windows.closed {
        by_instance.entry(window.instance).or_default().push(window);
    }
    for holder in &windows.instances {
        let Some(closed) = by_instance.get_mut(&holder.id) else { continue };
        let is_done = give_strays(ws, holder, closed, events).unwrap_or_else(|e| {
            events.extend((!is_busy(&e)).then_some(Event::Warning(e)));
            false
        });
        if !is_done {
            closed.sort_by_key(|window| window.started);
            closed.remove(0);
        }
    }
    by_instance.into_values().flatten().collect()
}

/// The same for a command, which leaves the windows on record for the next launch to merge.
pub fn catch_up(ws: Workspace, events: &mut Vec<Event>) -> io::Result<()> {
    let mut closed = ws.store.windows()?;
    closed.retain(|window| !window.is_open(ws.store.now));
    let mut ids: Vec<_> = closed.iter().map(|window| window.instance).collect();
    ids.dedup();
    let instances = ids.into_iter().filter_map(|id| ws.store.instance_at(&ws.store.instance_dir(id))).collect();
    after_windows(ws, RecordedWindows { closed, instances, events: Vec::new() }, events);
    Ok(())
}

/// Fails if the instance is not to be taken away yet, since it has a conversation that is on its way.
pub fn check_done(ws: Workspace, instance: &Instance) -> io::Result<()> {
    let mut windows = ws.store.windows()?;
    windows.retain(|window| window.instance == instance.id && !instance.is_in_trash());
    let concerns_it = |it: &Handover| ws.store.dir.join(&it.holder) == instance.dir;
    if ws.store.handovers()?.iter().any(concerns_it)
        || strays_of(ws, instance, &windows)?.iter().any(|it| it.target.is_some())
    {
        return Err(fs::error(
            &instance.dir,
            ErrorKind::WouldBlock,
            "has a conversation that is on its way to another project",
        ));
    }
    Ok(())
}

fn strays_of(ws: Workspace, holder: &Instance, windows: &[Window]) -> io::Result<Vec<Stray>> {
    let Some(since) = windows.iter().map(Window::opened).min() else { return Ok(Vec::new()) };
    if !ws.store.is_local(holder) {
        return Ok(Vec::new());
    }
    let launched_in: Vec<_> = windows.iter().filter_map(|window| Some(window.details().ok()??.cwd)).collect();
    strays::find(ws, holder, since, &launched_in)
}

/// Returns false if one is left, because it is open in another window.
fn give_strays(ws: Workspace, holder: &Instance, closed: &[Window], events: &mut Vec<Event>) -> Result<bool> {
    let strays = strays_of(ws, holder, closed)?;
    if strays.is_empty() {
        return Ok(true);
    }
    let open = OpenConversations::of(ws.store, holder)?;
    let mut is_done = true;
    let mut given = BTreeMap::<PathBuf, usize>::new();
    for Stray { transcript, cwd, target } in strays {
        if open.includes(&transcript.file)? {
            is_done = false;
        } else if let Some(target) = target {
            let root = target.project.root.clone();
            let version = TranscriptCopy { transcript, place: Place::Instance(holder.clone().into()).into() };
            let moved =
                open_destination(ws, &target, events).and_then(|into| give(ws, &version, &into.instance, &cwd, events));
            moved.with_context(|| format!("cannot move a conversation to {}", root.display()))?;
            *given.entry(root).or_default() += 1;
        } else {
            let conversation = transcript.id().unwrap_or_default().into();
            events.push(Event::NotHandedOver { conversation, went_to: cwd, stays_in: holder.root.clone() });
        }
    }
    events.extend(given.into_iter().map(|(to, conversations)| Event::HandedOver { conversations, to }));
    Ok(is_done)
}

pub fn open_destination(ws: Workspace, target: &Target, events: &mut Vec<Event>) -> Result<Opened> {
    let mut opening = Vec::new();
    let opened = prepare::open_to_change(ws, target, choose::plan(ws, target)?, &mut opening);
    // The rest is news only to one who launches there.
    events.extend(opening.into_iter().flat_map(Event::into_warnings));
    opened
}

/// Moves a copy of a conversation, so that it goes on in `cwd`. The caller holds the lock of `into`, that folder's
/// instance, exclusively. A base keeps its original, which is that instance's from now on.
pub fn give(
    ws: Workspace,
    version: &TranscriptCopy,
    into: &Instance,
    cwd: &Path,
    events: &mut Vec<Event>,
) -> Result<Report> {
    let store = ws.store;
    let file = &version.transcript.file;
    let conversation = version.transcript.id().unwrap_or_default();
    let Some(holder) = version.place.instance() else {
        check_closed(store, version)?;
        return copy(ws, version, into, cwd);
    };
    let _hold = if holder.dir == into.dir { None } else { Hold::take(store, &holder.dir, &store.budget)? };
    let _no_backup_reads = store.lock_history(Access::Exclusive, &store.budget)?;
    if !file.try_exists()? {
        // Another run was first.
        return Ok(Report::default());
    }
    check_closed(store, version)?;
    let mut belongings = vec![file.with_extension("")];
    if holder.dir != into.dir {
        belongings.extend(ConfigDir::instance(store, holder).belongings(std::slice::from_ref(file))?);
        belongings.extend(memory_for_the_destination(holder, &version.transcript, cwd));
    }
    let relative = |path: &PathBuf, top: &Path| path::rebase(path, top, "".as_ref()).unwrap_or_default();
    let handover = Handover {
        conversation: conversation.into(),
        holder: relative(&holder.dir, &store.dir),
        transcript: relative(file, &holder.dir),
        belongings: belongings.iter().map(|path| relative(path, &holder.dir)).collect(),
        into: into.id,
        cwd: cwd.into(),
        was_there: place_in(into, conversation, cwd).try_exists()?,
    };
    store.begin_handover(&handover)?;
    carry_out(ws, &handover, holder, into, events)
}

/// After `/cd`, the holder may have a memory folder for the other project too.
fn memory_for_the_destination(holder: &Instance, transcript: &Transcript, cwd: &Path) -> Option<PathBuf> {
    let seen = &holder.record.seen;
    let name = transcript.folder_name();
    let is_own = seen.checkouts.iter().chain(&seen.main_checkout).any(|it| folder::name(&it.path) == name);
    (name == folder::name(cwd) && !is_own).then(|| transcript.file.with_file_name(MEMORY))
}

fn place_in(instance: &Instance, conversation: &str, cwd: &Path) -> PathBuf {
    instance.dir.join(PROJECTS).join(folder::name(cwd)).join(format!("{conversation}.jsonl"))
}

fn finish_recorded(ws: Workspace, events: &mut Vec<Event>) -> Result<()> {
    let store = ws.store;
    for handover in store.handovers()? {
        let (from, to) = (store.dir.join(&handover.holder), store.instance_dir(handover.into));
        // Whoever holds one of these locks may be making this very handover.
        let mut finish = || -> Result<()> {
            let _into = Hold::take(store, &to, &LockBudget::none())?;
            let _from = if from == to { None } else { Hold::take(store, &from, &LockBudget::none())? };
            let _no_backup_reads = store.lock_history(Access::Exclusive, &LockBudget::none())?;
            if !fs::is_dir(&from)? || !fs::is_dir(&to)? {
                return Ok(store.end_handover(&handover)?);
            }
            carry_out(ws, &handover, &Instance::load(&from)?, &Instance::load(&to)?, events).map(drop)
        };
        match finish() {
            Err(e) if !is_busy(&e) => return Err(e),
            _ => {}
        }
    }
    Ok(())
}

/// Steps 2 to 4, or those of them that are left.
fn carry_out(
    ws: Workspace,
    handover: &Handover,
    holder: &Instance,
    into: &Instance,
    events: &mut Vec<Event>,
) -> Result<Report> {
    let mut report = Report::default();
    let new_place = place_in(into, &handover.conversation, &handover.cwd);
    if let Some(transcript) = Transcript::at(holder.dir.join(&handover.transcript))? {
        let version = TranscriptCopy { transcript, place: Place::Instance(holder.clone().into()).into() };
        match move_transcript(ws, &version, into, &handover.cwd) {
            Ok(moved) => report = moved,
            Err(e) => {
                if !handover.was_there {
                    disposal::withdraw_copy(&into.dir, &new_place, &version.transcript.file)?;
                    ws.store.note_moved_conversation(&handover.conversation, holder.id)?;
                }
                ws.store.end_handover(handover)?;
                bail!(e);
            }
        }
    }
    match clear_belongings(ws, handover, holder, into) {
        Ok(()) => ws.store.end_handover(handover)?,
        Err(e) => {
            events.push(Event::Warning(e.context("the conversation has moved, and a later run clears its old place")))
        }
    }
    Ok(report)
}

fn move_transcript(ws: Workspace, version: &TranscriptCopy, into: &Instance, cwd: &Path) -> Result<Report> {
    check_closed(ws.store, version)?;
    let file = &version.transcript.file;
    let report = copy(ws, version, into, cwd)?;
    if *file != place_in(into, version.transcript.id().unwrap_or_default(), cwd) {
        let picked = Picked::transcripts([file.clone()]);
        let beside = file.with_extension("");
        let verified =
            disposal::verify_files(transfer(ws, version, &picked, into, cwd)?, &[file.clone(), beside.clone()])?;
        disposal::delete_in(ws.store, version.place.dir(), file, Grounds::Copied(&verified))?;
        // What stays of this folder is among the belongings.
        _ = disposal::delete_in(ws.store, version.place.dir(), &beside, Grounds::Copied(&verified));
    }
    Ok(report)
}

fn copy(ws: Workspace, version: &TranscriptCopy, into: &Instance, cwd: &Path) -> Result<Report> {
    let file = &version.transcript.file;
    let picked = Picked::transcripts([file.clone()]);
    let plan = transfer(ws, version, &picked, into, cwd)?.plan();
    let copy = plan.counterparts.get(file).unwrap_or(file).clone();
    let report = transfers::apply_whole(ws, plan)?;
    if version.cwd(&mut folder::Finder::default())?.as_deref() != Some(cwd) {
        records::append_relocation(&copy, cwd)?;
    }
    let conversation = version.transcript.id().unwrap_or_default();
    if version.place.instance().is_none() {
        refile_prompts(ws, conversation, into, cwd)?;
    }
    ws.store.note_moved_conversation(conversation, into.id)?;
    Ok(report)
}

/// A conversation's system prompt names the memory folder of where it began, and is sent again on a resume. In the copy,
/// it names that of the project at `cwd`.
fn transfer<'p>(
    ws: Workspace,
    version: &TranscriptCopy,
    picked: &'p Picked,
    into: &Instance,
    cwd: &Path,
) -> io::Result<Transfer<'p>> {
    let mut transfer = transfers::from_place(ws, &version.place, picked, into);
    let new_key = ws.resolver.project_at(cwd).claude_keys().pop().unwrap_or_default();
    let began_in = records::origin(&version.transcript.file)?.map(|origin| origin.cwd);
    for place in began_in.iter().chain(version.place.instance().map(|holder| &holder.root)) {
        ws.resolver.project_at(place).claude_keys().iter().for_each(|key| transfer.map.redirect_memory(key, &new_key));
    }
    transfer.map.refile(version.transcript.folder_name(), cwd);
    Ok(transfer)
}

fn clear_belongings(ws: Workspace, handover: &Handover, holder: &Instance, into: &Instance) -> Result<()> {
    let Handover { conversation, cwd, .. } = handover;
    let old_place = holder.dir.join(&handover.transcript);
    if old_place != place_in(into, conversation, cwd) {
        let others = handover.belongings.iter().map(|path| holder.dir.join(path)).collect();
        let picked = Picked { others, prompts_of: vec![conversation.clone()], ..Picked::default() };
        let mut transfer = transfers::from_place(ws, &Place::Instance(holder.clone().into()), &picked, into);
        transfer.map.refile(old_place.parent().map_or("", path::name), cwd);
        transfers::apply_whole(ws, transfer.clone().plan())?;
        let prompts = holder.dir.join(PROMPTS);
        let verified =
            disposal::verify_files(transfer, &[&picked.others[..], std::slice::from_ref(&prompts)].concat())?;
        for path in picked.others.iter().filter(|path| disposal::link_above(&holder.dir, path).is_none()) {
            disposal::delete_in(ws.store, &holder.dir, path, Grounds::Copied(&verified))?;
        }
        if holder.dir != into.dir {
            let is_its_prompt = |line: &[u8]| records::parse::<Prompt>(line).is_some_and(|it| is_of(&it, conversation));
            disposal::erase_prompts(ws.store, &prompts, Grounds::Copied(&verified), is_its_prompt)?;
        }
        // It may well hold more.
        _ = fs::remove_empty_dir(&old_place.with_file_name(""));
    }
    Ok(refile_prompts(ws, conversation, into, cwd)?)
}

/// Claude files a window's prompts under the folder that it started in, also after `/cd`.
fn refile_prompts(ws: Workspace, conversation: &str, into: &Instance, cwd: &Path) -> io::Result<()> {
    prompts::refile(&into.dir.join(PROMPTS), &ws.store.budget, |it| is_of(it, conversation).then(|| cwd.into()))
}

fn is_of(prompt: &Prompt, conversation: &str) -> bool {
    prompt.conversation().as_deref() == Some(conversation)
}
