//! What a transfer added, and what it did not.

use std::io;
use std::path::PathBuf;

use crate::ui::{self, count};

#[derive(Default)]
pub struct Report {
    /// Added, or replaced by a longer version.
    pub conversations: usize,
    /// Added under a new id, because both sides had gone on.
    pub diverged: Vec<String>,
    pub memories: usize,
    pub prompts: usize,
    pub entries: usize,
    pub other_files: usize,
    /// Left behind on purpose, and why.
    pub left: Vec<(PathBuf, &'static str)>,
    pub failures: Vec<io::Error>,
}

impl Report {
    /// Notes a failure and goes on, unless going on is pointless.
    pub(super) fn attempt<T>(&mut self, result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Err(e) if !super::is_fatal(&e) => {
                self.failures.push(e);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.conversations += other.conversations;
        self.diverged.extend(other.diverged);
        self.memories += other.memories;
        self.prompts += other.prompts;
        self.entries += other.entries;
        self.other_files += other.other_files;
        self.left.extend(other.left);
        self.failures.extend(other.failures);
    }

    pub fn has_history(&self) -> bool {
        self.conversations + self.diverged.len() + self.memories + self.prompts > 0
    }

    /// As "2 conversations, 1 memory file", or "nothing new".
    pub fn summary(&self) -> String {
        let counts = [
            (self.conversations + self.diverged.len(), "conversation"),
            (self.memories, "memory file"),
            (self.prompts, "prompt"),
            (self.entries, "project setting"),
            (self.other_files, "other file"),
        ];
        let parts: Vec<_> = counts.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
        if parts.is_empty() { "nothing new".into() } else { parts.join(", ") }
    }

    /// Tells the user of all that did not simply arrive.
    pub fn tell_exceptions(&self) {
        for id in &self.diverged {
            ui::note(format_args!("a conversation went on in both places; the other version has the id {id}"));
        }
        for (path, why) in &self.left {
            ui::note(format_args!("left behind {}: {why}", path.display()));
        }
        for failure in &self.failures {
            ui::warn(format_args!("not copied: {failure}"));
        }
    }
}
