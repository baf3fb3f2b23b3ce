//! Moving a conversation to another project's instance: after Claude's `/cd`, once its window has closed, or
//! for `--move`. It is copied, the copy is verified, and only then is the original deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::claim::{Claim, check_closed};
use super::collect::RecordedWindows;
use super::event::Event;
use super::prepare::Opened;
use super::{prepare, transfers};
use crate::catalog::Version;
use crate::claude::entries::PROMPTS;
use crate::claude::records::{self, Prompt};
use crate::disposal::{self, Grounds};
use crate::os::lock::{Access, LockBudget};
use crate::os::{fs, path};
use crate::ownership::strays::{self, Strays};
use crate::ownership::{Locator, choose};
use crate::resolve::{Project, Target, Workspace};
use crate::store::window::Window;
use crate::store::{Instance, OpenConversations};
use crate::transfer::{ConfigDir, PathMap, Picked, Report, Selection, Transfer, prompts};

/// Sees to the instances of the closed windows, and returns the windows that may be cleared. Where an instance's turn has
/// to come again, one is left out, so that its record stays.
pub fn after_windows(ws: Workspace, windows: RecordedWindows, events: &mut Vec<Event>) -> Vec<Window> {
    let RecordedWindows { mut closed, instances, .. } = windows;
    for holder in instances {
        if let Some(at) = closed.iter().position(|window| window.instance == holder.id)
            && !from(ws, &holder, events).map_err(|e| events.push(Event::Warning(e))).unwrap_or(false)
        {
            closed.remove(at);
        }
    }
    closed
}

/// The same for a command that leaves the windows on record.
pub fn after_closed_windows(ws: Workspace, events: &mut Vec<Event>) -> io::Result<()> {
    let mut closed = ws.store.windows()?;
    closed.retain(|window| !window.is_open(ws.store.now));
    let ids: BTreeSet<_> = closed.iter().map(|window| window.instance).collect();
    let instances = ids.into_iter().filter_map(|id| ws.store.instance_at(&ws.store.instance_dir(id))).collect();
    after_windows(ws, RecordedWindows { closed, instances, remaining: Vec::new() }, events);
    Ok(())
}

/// Returns false if a conversation is left, because it is open or the instance is busy.
pub fn from(ws: Workspace, holder: &Instance, events: &mut Vec<Event>) -> Result<bool> {
    if strays::unchecked(holder)?.is_empty() {
        return Ok(true);
    }
    match Claim::take(ws.store, &holder.dir, &LockBudget::none()) {
        Ok(Some(claim)) => from_claimed(ws, holder, &claim, events),
        Ok(None) => Ok(true),
        Err(e) if e.kind() == io::ErrorKind::WouldBlock => Ok(false),
        Err(e) => Err(e.into()),
    }
}

pub(super) fn from_claimed(ws: Workspace, holder: &Instance, _: &Claim, events: &mut Vec<Event>) -> Result<bool> {
    let open = OpenConversations::of(ws.store, holder)?;
    let mut is_done = true;
    let findings = strays::find(&mut Locator::new(ws), holder)?;
    for strays in findings.strays {
        let mut closed = BTreeMap::new();
        for (transcript, cwd) in &strays.transcripts {
            if !open.includes(transcript)? {
                closed.insert(transcript.clone(), cwd.clone());
            }
        }
        let are_all_closed = closed.len() == strays.transcripts.len();
        is_done &= are_all_closed;
        if !closed.is_empty() {
            let memories = if are_all_closed { strays.memories.clone() } else { Vec::new() };
            let root = strays.target.project.root.clone();
            let conversations = closed.len();
            give_strays(ws, holder, Strays { transcripts: closed, memories, ..strays }, events)
                .with_context(|| format!("cannot move a conversation to {}", root.display()))?;
            events.push(Event::HandedOver { conversations, to: root });
        }
    }
    if is_done && !findings.is_in_doubt {
        // Only a cache: if this write fails, the folders are checked again. A file's time lags the clock a little.
        let marker = fs::open_to_write(&holder.our_file(strays::CHECKED), &mut fs_err::OpenOptions::new());
        _ = marker.and_then(|file| file.set_modified(ws.store.now - Duration::from_secs(1)));
    }
    Ok(is_done)
}

fn give_strays(ws: Workspace, holder: &Instance, strays: Strays, events: &mut Vec<Event>) -> Result<()> {
    let Strays { target, transcripts, memories, renames } = strays;
    let opened = open_destination(ws, &target, events)?;
    let mut map = PathMap::new(renames);
    let mut cwds = HashMap::new();
    for (transcript, cwd) in &transcripts {
        redirect_memory(ws, &mut map, transcript, &holder.root, &target.project)?;
        cwds.insert(records::conversation_id(transcript).unwrap_or_default(), map.apply(cwd));
    }
    let picked = Picked { transcripts: transcripts.keys().cloned().collect(), memories, settings_of: None };
    let transfer = Transfer {
        from: ConfigDir::instance(ws.store, holder),
        to: ConfigDir::instance(ws.store, &opened.instance),
        selection: Selection::Only(&picked),
        map,
    };
    transfers::apply_whole(ws, transfer.clone())?;
    give_up(ws, transfer, &picked)?;
    // Claude files a window's prompts under the folder that it started in, also after `/cd`.
    let new_path = |prompt: &Prompt| cwds.get(&*prompt.conversation()?).cloned();
    Ok(prompts::refile(&opened.instance.dir.join(PROMPTS), &ws.store.budget, new_path)?)
}

/// A conversation's system prompt names the memory folder of where it began, and is sent again on a resume. This has it
/// name that of `project`.
fn redirect_memory(
    ws: Workspace,
    map: &mut PathMap,
    transcript: &Path,
    old_root: &Path,
    project: &Project,
) -> io::Result<()> {
    let new_key = project.claude_keys().pop().unwrap_or_default();
    let began_in = records::origin(transcript)?.map(|origin| origin.cwd);
    for place in began_in.as_deref().into_iter().chain([old_root]) {
        ws.resolver.project_at(place).claude_keys().iter().for_each(|key| map.redirect_memory(key, &new_key));
    }
    Ok(())
}

pub fn open_destination(ws: Workspace, target: &Target, events: &mut Vec<Event>) -> Result<Opened> {
    let mut opening = Vec::new();
    let opened = prepare::open_to_change(ws, target, choose::plan(ws, target)?, &mut opening);
    // The rest is news only to one who launches there.
    events.extend(opening.into_iter().flat_map(Event::into_warnings));
    opened
}

/// Moves a copy of a conversation out of the project at `old_root`, so that it goes on in `cwd`. The caller holds
/// the lock of `into`, that folder's instance, exclusively.
pub fn move_to(ws: Workspace, version: &Version, old_root: &Path, into: &Instance, cwd: &Path) -> Result<Report> {
    let holder = version.place.instance().filter(|holder| holder.dir != into.dir);
    let _claim = holder.map(|holder| Claim::take(ws.store, &holder.dir, &ws.store.budget)).transpose()?;
    check_closed(ws.store, version)?;
    let transcript = &version.transcript;
    let picked = Picked { transcripts: vec![transcript.file.clone()], ..Picked::default() };
    let mut transfer = transfers::from_place(ws, &version.place, &picked, into);
    redirect_memory(ws, &mut transfer.map, &transcript.file, old_root, &ws.resolver.project_at(cwd))?;
    transfer.map.refile(transcript.folder_name(), cwd);
    let report = transfers::apply_whole(ws, transfer.clone())?;

    let copy = transfer.clone().plan().counterparts.remove(&transcript.file).unwrap_or(transcript.file.clone());
    records::append_relocation(&copy, cwd)?;
    if copy != transcript.file {
        give_up(ws, transfer, &picked)?;
    }
    let is_its_prompt = |prompt: &Prompt| prompt.conversation().as_deref() == transcript.id();
    prompts::refile(&into.dir.join(PROMPTS), &ws.store.budget, |it| is_its_prompt(it).then(|| cwd.into()))?;
    Ok(report)
}

/// Takes from the source what the transfer has copied. A base keeps its originals, and a note keeps them from
/// coming back.
fn give_up(ws: Workspace, transfer: Transfer, picked: &Picked) -> Result<()> {
    let from = transfer.from.clone();
    let ids: HashSet<_> =
        picked.transcripts.iter().filter_map(|it| records::conversation_id(it)).map(String::from).collect();
    let prompts = from.dir.join(PROMPTS);
    let leaves_config_dir = from.dir != transfer.to.dir;
    let is_theirs = |prompt: &Prompt| prompt.conversation().is_some_and(|id| ids.contains(&id));
    let mut doomed = Vec::new();
    if leaves_config_dir {
        doomed.extend(from.belongings(&picked.transcripts)?);
    }
    doomed.extend(picked.memories.iter().cloned());
    // The transcripts go last, since they are what a later run would go by.
    doomed.extend(picked.transcripts.iter().map(|transcript| transcript.with_extension("")));
    doomed.extend(picked.transcripts.iter().cloned());
    let map = transfer.map.clone();
    let verified = disposal::verify_files(transfer, &[&doomed[..], std::slice::from_ref(&prompts)].concat())?;

    for transcript in &picked.transcripts {
        let folder = map.folder(transcript.parent().map_or("", path::name));
        ws.store.note_moved_conversation(records::conversation_id(transcript).unwrap_or_default(), &folder)?;
    }
    if from.root.is_none() {
        return Ok(());
    }
    let _no_backup_reads = ws.store.lock_history(Access::Exclusive, &ws.store.budget)?;
    if leaves_config_dir {
        let is_erased = |line: &[u8]| records::parse::<Prompt>(line).as_ref().is_some_and(is_theirs);
        disposal::erase_prompts(ws.store, &prompts, Grounds::Copied(&verified), is_erased)?;
    }
    let is_behind_no_link = |path: &&PathBuf| disposal::link_above(&from.dir, path).is_none();
    let delete = |path: &Path| disposal::delete_in(ws.store, &from.dir, path, Grounds::Copied(&verified));
    Ok(doomed.iter().filter(is_behind_no_link).try_for_each(|path| delete(path))?)
}
