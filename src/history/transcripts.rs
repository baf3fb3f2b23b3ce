//! Copying a conversation, with all that Claude keeps under its id.

use std::collections::HashSet;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::path::Path;
use std::thread;

use super::Run;
use super::files::Clash;
use super::placement::{Placement, digest};
use super::plans::note_plan;
use super::survey::Conversation;
use crate::claude::entries::PER_CONVERSATION;
use crate::claude::records::{self, Lines};
use crate::os::{fs, path};

impl Run<'_> {
    /// Shares the work with `helper`, on a second thread. That one gets no large file, so only one
    /// long line is ever in memory, and otherwise goes by the id, so the two never write the same file.
    pub(super) fn copy_conversations(&mut self, all: &[Conversation], mut helper: Self) -> io::Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let is_helpers =
            |c: &&Conversation| c.bytes < 48 << 20 && digest(path::name(&c.file).as_bytes()).is_multiple_of(2);
        let (theirs, ours): (Vec<_>, Vec<_>) = all.iter().partition(is_helpers);
        let work = |run: &mut Self, share: &[&Conversation]| {
            share.iter().try_for_each(|conversation| {
                let copied = run.copy_conversation(conversation);
                run.report.attempt(copied).map(drop)
            })
        };
        thread::scope(|scope| {
            let helping = thread::Builder::new().spawn_scoped(scope, || work(&mut helper, &theirs))?;
            work(self, &ours).and(helping.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })?;
        self.report.absorb(helper.report);
        self.handled.extend(helper.handled);
        self.plans.extend(helper.plans);
        Ok(())
    }

    fn copy_conversation(&mut self, conversation: &Conversation) -> io::Result<()> {
        let Conversation { file, destination, original_id, .. } = conversation;
        self.handled.insert(file.clone());
        let original =
            original_id.as_ref().filter(|id| !id.contains('/')).map(|id| destination.join(format!("{id}.jsonl")));
        let (target, placement) = self.place(file, destination.join(file.file_name().unwrap_or_default()), original)?;
        self.copy_transcript(file, &target, &placement)?;

        let (id, new_id) = (file.file_stem().unwrap_or_default(), target.file_stem().unwrap_or_default());
        match placement {
            Placement::Known => self.progress.advance(conversation.bytes),
            Placement::New if new_id != id => self.report.diverged.push(new_id.to_string_lossy().into()),
            Placement::New | Placement::Replaces(_) => self.report.conversations += 1,
        }
        self.copy_subagents(&file.with_extension(""), &target.with_extension(""))?;
        let (from, to) = (&self.transfer.from.dir, &self.transfer.to.dir);
        for entry in PER_CONVERSATION {
            let (from, to) = (from.join(entry).join(id), to.join(entry).join(new_id));
            self.report.other_files += self.copy_tree(&from, &to, Clash::LaterWins)?;
        }
        Ok(())
    }

    /// The folder beside a transcript holds its subagents' transcripts, and large tool results.
    fn copy_subagents(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.handled.insert(from.into());
        for entry in fs::entries(from)? {
            let target = to.join(entry.file_name().unwrap_or_default());
            let copied = if entry.is_dir() && !entry.is_symlink() {
                self.copy_subagents(&entry, &target).map(|()| 0)
            } else if !records::is_transcript(&entry) {
                self.copy_tree(&entry, &target, Clash::LaterWins)
            } else {
                self.copy_subagent(&entry, &target).map(usize::from)
            };
            self.report.other_files += self.report.attempt(copied)?.unwrap_or(0);
        }
        Ok(())
    }

    fn copy_subagent(&mut self, from: &Path, to: &Path) -> io::Result<bool> {
        let (target, placement) = self.place(from, to.into(), None)?;
        self.copy_transcript(from, &target, &placement)?;
        Ok(!matches!(placement, Placement::Known))
    }

    fn copy_transcript(&mut self, from: &Path, to: &Path, placement: &Placement) -> io::Result<()> {
        let replaced = match placement {
            Placement::Known => return Ok(()),
            Placement::New => None,
            Placement::Replaces(replaced) => Some(replaced),
        };
        let mut lines = Lines::open(from)?;
        let (metadata, mut plans) = (lines.metadata.clone(), HashSet::new());
        self.write(to, replaced.map(|replaced| &replaced.metadata), &metadata, |draft| {
            // The destination's own lines, such as a title, go first, where later ones override them.
            if let Some(own) = replaced.map(|replaced| &replaced.own_lines).filter(|own| !own.is_empty()) {
                let mut old = Lines::open(to)?;
                while let Some(line) = old.read()? {
                    if own.contains(&digest(line)) {
                        draft.write_all(line)?;
                    }
                }
            }
            while let Some(line) = lines.read()? {
                note_plan(line, &mut plans);
                self.rewriter.record(line).write_to(draft)?;
                self.progress.advance(line.len() as u64);
            }
            Ok(())
        })?;
        self.plans.extend(plans);
        Ok(())
    }
}
