//! Following Claude's `/cd`: once its window has closed, a conversation moves to the instance of the project
//! that it went to. It is copied, the copy is verified, and only then is the original deleted.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::claim::Claim;
use super::event::Event;
use super::{prepare, transfers};
use crate::catalog::belongings;
use crate::claude::entries::{PER_CONVERSATION, PROMPTS};
use crate::claude::records::{self, Prompt};
use crate::disposal::{self, Grounds};
use crate::os::lock::{Access, LockBudget};
use crate::os::{fs, path};
use crate::ownership::strays::{self, Strays};
use crate::ownership::{Locator, choose};
use crate::resolve::Workspace;
use crate::store::window::Window;
use crate::store::{Instance, OpenConversations};
use crate::transfer::{ConfigDir, PathMap, Picked, Selection, Transfer};

/// Sees to the instances of these closed windows. One whose turn has to come again is taken off the list, so
/// that its record stays.
pub fn after_windows(ws: Workspace, closed: &mut Vec<Window>, events: &mut Vec<Event>) {
    let ids: HashSet<_> = closed.iter().map(|window| window.instance).collect();
    for holder in ids.into_iter().filter_map(|id| ws.store.instance_at(&ws.store.instance_dir(id))) {
        let is_done = from(ws, &holder, events).map_err(|e| events.push(Event::Warning(e))).unwrap_or(false);
        if let Some(at) = closed.iter().position(|window| window.instance == holder.id).filter(|_| !is_done) {
            closed.remove(at);
        }
    }
}

/// Returns false if a conversation is left, because it is open or the instance is busy.
pub fn from(ws: Workspace, holder: &Instance, events: &mut Vec<Event>) -> Result<bool> {
    if strays::unchecked_folders(holder)?.is_empty() {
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
    for strays in strays::find(&mut Locator::new(ws), holder)? {
        let mut closed = Vec::new();
        for transcript in &strays.transcripts {
            if !open.includes(transcript)? {
                closed.push(transcript.clone());
            }
        }
        let are_all_closed = closed.len() == strays.transcripts.len();
        is_done &= are_all_closed;
        if !closed.is_empty() {
            let memories = if are_all_closed { strays.memories.clone() } else { Vec::new() };
            let root = strays.target.project.root.clone();
            let conversations = closed.len();
            give(
                ws,
                &ConfigDir::instance(ws.store, holder),
                Strays { transcripts: closed, memories, ..strays },
                events,
            )
            .with_context(|| format!("cannot move a conversation to {}", root.display()))?;
            events.push(Event::HandedOver { conversations, to: root });
        }
    }
    if is_done {
        // Only a cache: if this write fails, the folders are checked again. A file's time lags the clock a little.
        let marker = fs::open_to_write(&holder.our_file(strays::CHECKED), &mut fs_err::OpenOptions::new());
        _ = marker.and_then(|file| file.set_modified(ws.store.now - Duration::from_secs(1)));
    }
    Ok(is_done)
}

/// Moves conversations that no Claude has open from a config dir into the target's instance.
pub fn give(ws: Workspace, from: &ConfigDir, strays: Strays, events: &mut Vec<Event>) -> Result<()> {
    let Strays { target, transcripts, memories, renames } = strays;
    let mut opening = Vec::new();
    let opened = prepare::open_to_change(ws, &target, choose::plan(ws, &target)?, &mut opening);
    // The rest is news only to one who launches there.
    events.extend(opening.into_iter().flat_map(Event::into_warnings));
    let opened = opened?;
    let picked = Picked { transcripts, memories, settings_of: None };
    let to = ConfigDir::instance(ws.store, &opened.instance);
    let map = PathMap::new(renames);
    let transfer = Transfer { from: from.clone(), to, selection: Selection::Only(&picked), map: map.clone() };
    transfers::apply_whole(ws, transfer.clone())?;

    let ids: HashSet<_> =
        picked.transcripts.iter().filter_map(|it| records::conversation_id(it)).map(String::from).collect();
    let mut doomed = belongings::named_by_id(&from.dir, &PER_CONVERSATION, &ids)?;
    doomed.extend(belongings::plans_of_only(&from.dir, &picked.transcripts)?);
    doomed.extend(picked.memories.iter().cloned());
    // The transcripts go last, since they are what a later run would go by.
    doomed.extend(picked.transcripts.iter().map(|transcript| transcript.with_extension("")));
    doomed.extend(picked.transcripts.iter().cloned());
    let prompts = from.dir.join(PROMPTS);
    let verified = disposal::verify_files(transfer, &[&doomed[..], std::slice::from_ref(&prompts)].concat())?;

    for transcript in &picked.transcripts {
        let folder = map.folder(transcript.parent().map_or("", path::name));
        ws.store.note_moved_conversation(records::conversation_id(transcript).unwrap_or_default(), &folder)?;
    }
    let _no_backup_reads = ws.store.lock_history(Access::Exclusive, &ws.store.budget)?;
    let is_theirs = |line: &[u8]| {
        records::parse::<Prompt>(line).and_then(|it| it.conversation()).is_some_and(|id| ids.contains(&id))
    };
    disposal::erase_prompts(ws.store, &prompts, Grounds::Copied(&verified), is_theirs)?;
    let is_behind_no_link = |path: &&PathBuf| disposal::link_above(&from.dir, path).is_none();
    let delete = |path: &Path| disposal::delete_in(ws.store, &from.dir, path, Grounds::Copied(&verified));
    Ok(doomed.iter().filter(is_behind_no_link).try_for_each(|path| delete(path))?)
}
