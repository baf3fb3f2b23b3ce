//! Following a project's root or worktrees to their new paths. The instance itself stays where it is.
//!
//! `ownership::choose` has put the move on record, with a list of all that the instance had. From then on, each launch
//! takes these steps, until the list is empty and the last window from before has closed:
//!
//! 1. What such a window has filed under an old path since is added to the list.
//! 2. The prompts, and the entries of `.claude.json`, get their new paths.
//! 3. Memory, and each closed conversation, is copied to its new folder. The source goes once the copy is on disk and
//!    checked. A conversation that keeps its folder is rewritten where it is.
//!
//! Nothing is ever copied twice, so what the user removes at the new path stays removed.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::event::Event;
use crate::claude::entries::{PROJECTS, PROMPTS};
use crate::claude::sessions::{self, Session};
use crate::claude::{folder, records};
use crate::disposal::{self, Grounds};
use crate::model::Rename;
use crate::os::fs::{self, Optional};
use crate::os::lock::Access;
use crate::os::{path, workers};
use crate::resolve::{PathMap, Workspace};
use crate::store::{Instance, Move, OpenConversations, inventory};
use crate::transfer::{ConfigDir, Picked, Report, Rewriter, Selection, Transfer, project_entries, prompts};

/// The path that a move is told by: the root's old one, or else the first checkout's.
pub fn old_path(instance: &Instance, moved: &Move) -> PathBuf {
    let of_root = moved.renames.iter().find(|rename| rename.to == instance.root);
    of_root.or(moved.renames.first()).map_or(&instance.root, |rename| &rename.from).clone()
}

/// Goes as far as it can with each move on record. The caller holds the instance's lock exclusively.
pub fn recorded_moves(ws: Workspace, instance: &mut Instance, events: &mut Vec<Event>) {
    let mut at = 0;
    while at < instance.record.moves.len() {
        let before = instance.record.moves[at].clone();
        let mut report = Report::default();
        let is_finished = follow(ws, instance, at, &mut report);
        let is_finished = report.attempt(is_finished) == Some(true) && report.failures.is_empty();
        let has_changed = is_finished || instance.record.moves[at] != before;
        if is_finished {
            instance.record.moves.remove(at);
        } else {
            at += 1;
        }
        if has_changed {
            report.attempt(instance.save_record());
        }
        let is_news = !before.is_begun && before.renames.iter().any(|rename| rename.to == instance.root);
        events.push(Event::Followed { from: old_path(instance, &before), report, is_news, is_finished });
    }
}

/// Returns whether nothing is left to wait for.
fn follow(ws: Workspace, instance: &mut Instance, at: usize, report: &mut Report) -> io::Result<bool> {
    // A window that closes after this may have written after the listing.
    let has_earlier_window = has_earlier_window(ws, instance, &instance.record.moves[at])?;
    let open = OpenConversations::of(ws.store, instance)?;
    let late = late_files(instance, &instance.record.moves[at])?;
    let moved = &mut instance.record.moves[at];
    moved.files.extend(late);
    let mut renames = moved.renames.clone();
    let was_begun = std::mem::replace(&mut moved.is_begun, true);
    if was_begun {
        renames.retain(|rename| instance.record.seen.has_vacated(rename));
    } else {
        // To follow a swap twice would undo it.
        instance.save_record()?;
    }
    let map = PathMap::new(renames);
    let new_path = |old: &Path| map.moved(old).filter(|new| new != old);
    report.attempt(project_entries::refile(&instance.state_file(), &ws.store.budget, new_path));
    // The file can be huge, so what an earlier window adds to it waits until that has closed.
    if !(was_begun && has_earlier_window) {
        let file = instance.dir.join(PROMPTS);
        report.attempt(prompts::refile(&file, &ws.store.budget, |prompt| new_path(&prompt.cwd()?)));
    }

    let projects = instance.dir.join(PROJECTS);
    let listed: HashSet<_> = instance.record.moves[at].files.iter().map(|file| projects.join(file)).collect();
    let (picked, waiting) = sort_out(&listed, &open)?;
    let refiling = Refiling::new(ws, instance, &instance.record.moves[at].renames);
    refiling.others(picked.others, report);
    refiling.conversations(picked.transcripts, report)?;
    for folder in listed.iter().filter_map(|file| file.parent()).collect::<HashSet<_>>() {
        // It may well hold more.
        _ = fs::remove_empty_dir(folder);
    }
    let is_left =
        |file: &PathBuf| waiting.contains(file) || (!report.failures.is_empty() && file.symlink_metadata().is_ok());
    instance.record.moves[at].files.retain(|file| is_left(&projects.join(file)));
    Ok(waiting.is_empty() && !has_earlier_window)
}

/// What can move now, and what has to wait because its conversation is open.
fn sort_out<'f>(listed: &'f HashSet<PathBuf>, open: &OpenConversations) -> io::Result<(Picked, HashSet<&'f PathBuf>)> {
    let mut picked = Picked::default();
    let mut waiting = HashSet::new();
    for file in listed {
        // The folder beside a transcript goes with that, unless the transcript is empty and so is never copied.
        let transcript = if records::is_transcript(file) { file.clone() } else { file.with_added_extension("jsonl") };
        if !listed.contains(&transcript) {
            picked.others.push(file.clone());
        } else if open.includes(&transcript)? {
            waiting.insert(file);
        } else if *file == transcript {
            picked.transcripts.push(transcript);
        } else if transcript.metadata().is_ok_and(|it| it.len() == 0) {
            picked.others.push(file.clone());
        }
    }
    picked.transcripts.sort();
    Ok((picked, waiting))
}

/// A Claude that started before the move goes on writing under the old paths, its memory's among them.
fn has_earlier_window(ws: Workspace, instance: &Instance, moved: &Move) -> io::Result<bool> {
    let sessions = sessions::live(&instance.dir, ws.store.now)?;
    let mut windows = ws.store.windows()?;
    windows.retain(|window| window.instance == instance.id && window.is_open(ws.store.now));
    let starts = windows.iter().map(|window| window.started);
    Ok(starts.chain(sessions.iter().map(|it| Session::time(it.started_at))).any(|start| start < moved.noticed))
}

/// What is under an old path that no checkout has taken, and is on no list.
fn late_files(instance: &Instance, moved: &Move) -> io::Result<Vec<PathBuf>> {
    let seen = &instance.record.seen;
    let vacated = moved.renames.iter().filter(|rename| seen.has_vacated(rename)).map(|rename| (&rename.from, true));
    let present = seen.checkouts.iter().map(|checkout| (&checkout.path, false));
    let stems: Vec<_> = vacated.chain(present).map(|(path, is_vacated)| (folder::stem(path), is_vacated)).collect();
    let listed: HashSet<_> = instance.record.moves.iter().flat_map(|moved| &moved.files).collect();
    let projects = instance.dir.join(PROJECTS);
    let mut late = Vec::new();
    for dir in fs::entries(&projects)? {
        let nearest =
            stems.iter().filter(|(stem, _)| folder::is_under(path::name(&dir), stem)).max_by_key(|it| it.0.len());
        if nearest.is_some_and(|(_, is_vacated)| *is_vacated) && !dir.is_symlink() {
            let files = fs::entries(&dir)?.into_iter().filter_map(|file| path::rebase(&file, &projects, "".as_ref()));
            late.extend(files.filter(|file| !listed.contains(file)));
        }
    }
    Ok(late)
}

struct Refiling<'a> {
    ws: Workspace<'a>,
    dir: ConfigDir,
    map: PathMap,
}

impl<'a> Refiling<'a> {
    fn new(ws: Workspace<'a>, instance: &Instance, renames: &[Rename]) -> Self {
        let mut map = PathMap::new(renames.into());
        // A folder whose name only begins like an old path's stays as it is.
        let seen = &instance.record.seen;
        let former = seen.former_paths.iter().map(|former| &*former.rename.from);
        map.learn_folders(seen.checkouts.iter().map(|checkout| &*checkout.path).chain(former));
        Self { ws, dir: ConfigDir::instance(ws.store, instance), map }
    }

    fn transfer<'p>(&self, picked: &'p Picked) -> Transfer<'p> {
        Transfer {
            from: self.dir.clone(),
            to: self.dir.clone(),
            selection: Selection::Only(picked),
            map: self.map.clone(),
        }
    }

    /// Memory has the same names in each folder, so it moves only once its new place has been vacated. In a swap
    /// within one project, both stay.
    fn others(&self, mut entries: Vec<PathBuf>, report: &mut Report) {
        let place = |entry: &Path| self.transfer(&Picked::default()).counterpart(entry);
        entries.retain(|entry| place(entry) != *entry);
        loop {
            let (ready, blocked): (Vec<_>, Vec<_>) =
                entries.iter().cloned().partition(|it| !entries.contains(&place(it)));
            if ready.is_empty() {
                return;
            }
            let picked = Picked::others(ready);
            self.copy(&picked, report);
            if report.attempt(self.delete(&picked)).is_none() {
                let files = picked.others.iter().flat_map(|entry| inventory::files_at(entry)).flatten();
                self.delete_singly(files.map(|file| Picked::others([file])));
            }
            entries = blocked;
        }
    }

    fn conversations(&self, transcripts: Vec<PathBuf>, report: &mut Report) -> io::Result<()> {
        let picked = Picked::transcripts(transcripts);
        let copies = self.copy(&picked, report);
        let mut moved = Picked::default();
        let mut staying = Vec::new();
        for transcript in picked.transcripts {
            let Some(metadata) = fs_err::metadata(&transcript).optional()? else { continue };
            let is_empty_and_left = metadata.len() == 0 && self.transfer(&moved).counterpart(&transcript) != transcript;
            if let Some(copy) = copies.get(&transcript) {
                moved.transcripts.extend(copy.is_file().then_some(transcript));
            } else if is_empty_and_left {
                moved.transcripts.push(transcript);
            } else if report.failures.is_empty() {
                let beside = fs::walk(&transcript.with_extension("")).flatten().map(|entry| entry.into_path());
                staying.extend(beside.filter(|file| records::is_transcript(file)).chain([transcript]));
            }
        }
        let rewriter = Rewriter::new(self.map.clone(), &self.dir.known_as, &self.dir.known_as);
        workers::map(&staying, |transcript| rewriter.rewrite_in_place(transcript))
            .into_iter()
            .collect::<io::Result<()>>()?;
        let deleted = self.delete(&moved);
        if deleted.is_err() {
            let singly = moved.transcripts.into_iter();
            self.delete_singly(singly.map(|file| Picked::transcripts([file])));
        }
        deleted
    }

    /// Returns where each file's copy is to be.
    fn copy(&self, picked: &Picked, report: &mut Report) -> HashMap<PathBuf, PathBuf> {
        let mut plan = self.transfer(picked).plan();
        let copies = std::mem::take(&mut plan.counterparts);
        report.absorb(plan.apply(&self.ws.store.budget, self.ws.progress));
        copies
    }

    /// After a failure, which has been reported: one file that cannot be read must not hold up the others.
    fn delete_singly(&self, each: impl Iterator<Item = Picked>) {
        let is_busy = |e: io::Error| e.kind() == io::ErrorKind::WouldBlock;
        for picked in each {
            if self.delete(&picked).is_err_and(is_busy) {
                return;
            }
        }
    }

    fn delete(&self, picked: &Picked) -> io::Result<()> {
        let conversations = picked.transcripts.iter().flat_map(|it| [it.with_extension(""), it.clone()]);
        let doomed: Vec<_> = conversations.chain(picked.others.iter().cloned()).collect();
        if doomed.is_empty() {
            return Ok(());
        }
        let (store, top) = (self.ws.store, &self.dir.dir);
        let verified = disposal::verify_files(self.transfer(picked), &doomed)?;
        let _no_backup_reads = store.lock_history(Access::Exclusive, &store.budget)?;
        let mut reachable = doomed.iter().filter(|path| disposal::link_above(top, path).is_none());
        reachable.try_for_each(|path| disposal::delete_in(store, top, path, Grounds::Copied(&verified)))
    }
}
