//! Copying a conversation, with all that Claude keeps under its id.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexSet;
use memchr::memmem::Finder;
use sha2::{Digest, Sha256};

use super::Run;
use super::files::Clash;
use super::rewrite::Edited;
use super::survey::Conversation;
use crate::claude::entries::{PER_CONVERSATION, PLANS};
use crate::claude::records::{self, Lines, Record};
use crate::os::fs::{self, Optional};
use crate::os::path;

/// What a transcript holds, by digest.
struct Index {
    /// The records that have a `uuid`, in order.
    records: IndexSet<u64>,
    /// The other whole lines, such as titles and rewind points.
    loose: HashSet<u64>,
    metadata: Metadata,
}

enum Placement {
    New,
    /// The source has all the records that the destination has, and more.
    Replaces(Box<Index>),
    Known,
}

impl Run<'_> {
    pub(super) fn copy_conversation(&mut self, conversation: &Conversation) -> io::Result<()> {
        let Conversation { file, destination, original_id, .. } = conversation;
        let id = file.file_stem().unwrap_or_default();
        let mut target = destination.join(file.file_name().unwrap_or_default());
        let mut source = None;
        self.handled.insert(file.clone());
        // A diverged copy that goes back to where it came from is nothing new there.
        let original =
            original_id.as_ref().filter(|original| **original != *id.to_string_lossy() && !original.contains('/'));
        if let Some(original) = original.map(|id| destination.join(format!("{id}.jsonl"))).filter(|file| file.exists())
            && !target.exists()
            && source.insert(self.index(file, true)?).records.is_subset(&self.index(&original, false)?.records)
        {
            target = original;
        }
        let mut diverged = false;
        let placement = loop {
            let Some(ours) = self.index(&target, false).optional()? else { break Placement::New };
            let theirs = match &mut source {
                Some(index) => index,
                empty => empty.insert(self.index(file, true)?),
            };
            match (theirs.records.difference(&ours.records).next(), ours.records.is_subset(&theirs.records)) {
                (None, true) if !theirs.loose.is_subset(&ours.loose) => break Placement::Replaces(ours.into()),
                (None, _) => break Placement::Known,
                (Some(_), true) => break Placement::Replaces(ours.into()),
                (Some(first), false) => (target, diverged) = (fork(&target, *first), true),
            }
        };
        match placement {
            Placement::Known => self.progress.advance(conversation.bytes),
            Placement::New => self.copy_transcript(file, &target, None)?,
            Placement::Replaces(ref ours) => self.copy_transcript(file, &target, Some(&**ours).zip(source.as_ref()))?,
        }
        let new_id = target.file_stem().unwrap_or_default();
        match placement {
            Placement::Known => {}
            Placement::New if diverged => self.report.diverged.push(new_id.to_string_lossy().into()),
            Placement::New | Placement::Replaces(_) => self.report.conversations += 1,
        }

        self.copy_subagents(&file.with_extension(""), &target.with_extension(""))?;
        for entry in PER_CONVERSATION {
            let (from, to) =
                (self.transfer.from.dir.join(entry).join(id), self.transfer.to.dir.join(entry).join(new_id));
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
        let Some(ours) = self.index(to, false).optional()? else {
            return self.copy_transcript(from, to, None).map(|()| true);
        };
        let theirs = self.index(from, true)?;
        let is_ahead = theirs.records.len() > ours.records.len() && ours.records.is_subset(&theirs.records);
        if is_ahead {
            self.copy_transcript(from, to, Some((&ours, &theirs)))?;
        }
        Ok(is_ahead)
    }

    /// `replaces` holds the indexes of the destination and of the source.
    fn copy_transcript(&mut self, from: &Path, to: &Path, replaces: Option<(&Index, &Index)>) -> io::Result<()> {
        let mut lines = Lines::open(from)?;
        let (metadata, mut plans) = (lines.metadata.clone(), HashSet::new());
        self.write(to, replaces.map(|(ours, _)| &ours.metadata), &metadata, |draft| {
            // Loose lines that only the destination has go first, where later ones override them.
            if let Some((ours, theirs)) = replaces.filter(|(ours, theirs)| !ours.loose.is_subset(&theirs.loose)) {
                let mut old = Lines::open(to)?;
                while let Some(line) = old.read()? {
                    let digest = digest(line);
                    if ours.loose.contains(&digest) && !theirs.loose.contains(&digest) {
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

    fn index(&mut self, file: &Path, is_source: bool) -> io::Result<Index> {
        let mut lines = Lines::open(file)?;
        let mut index = Index { records: IndexSet::new(), loose: HashSet::new(), metadata: lines.metadata.clone() };
        while let Some(line) = lines.read()? {
            if is_source {
                note_plan(line, &mut self.plans);
            }
            if let Some(uuid) = records::parse::<Record>(line).and_then(|record| record.uuid) {
                index.records.insert(digest(uuid.get().as_bytes()));
            } else if line.ends_with(b"\n") {
                let mut copy = Vec::new();
                if is_source { self.rewriter.record(line) } else { Edited::new(line) }.write_to(&mut copy)?;
                index.loose.insert(digest(&copy));
            }
        }
        Ok(index)
    }

    pub(super) fn copy_plans(&mut self) -> io::Result<()> {
        for plan in fs::entries(&self.transfer.from.dir.join(PLANS))? {
            let name = path::name(&plan);
            let slug = name.split('.').next().and_then(|stem| stem.split("-agent-").next()).unwrap_or_default();
            if self.plans.contains(slug) {
                let to = self.transfer.to.dir.join(PLANS).join(name);
                self.report.other_files += self.copy_tree(&plan, &to, Clash::KeepBoth)?;
            }
        }
        Ok(())
    }
}

/// Most records repeat the slug, so a line is parsed only if it may name a new one.
fn note_plan(line: &[u8], plans: &mut HashSet<String>) {
    static SLUG: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"slug\""));
    let is_new = |at: usize| {
        let value = line[at..].split(|&b| b == b'"').nth(3).and_then(|value| str::from_utf8(value).ok());
        value.is_some_and(|value| !plans.contains(value))
    };
    if SLUG.find_iter(line).any(is_new) {
        plans.extend(records::parse::<Record>(line).and_then(|record| records::string(record.slug?)));
    }
}

/// The name for a diverged version. It stays the same while that version grows.
fn fork(transcript: &Path, first_difference: u64) -> PathBuf {
    let hash = Sha256::new_with_prefix(path::name(transcript)).chain_update(first_difference.to_be_bytes()).finalize();
    let id = uuid::Builder::from_random_bytes(std::array::from_fn(|i| hash[i])).into_uuid();
    transcript.with_file_name(format!("{id}.jsonl"))
}

pub(super) fn digest(bytes: &[u8]) -> u64 {
    let hash = Sha256::digest(bytes);
    u64::from_be_bytes(std::array::from_fn(|i| hash[i]))
}
