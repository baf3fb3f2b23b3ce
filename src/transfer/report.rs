//! What a copy added or would add, and what it did not.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::os::fs;

/// What a user would call a thing that is copied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Conversation,
    MemoryFile,
    Prompt,
    ProjectSetting,
    OtherFile,
}

#[derive(Default)]
pub struct Report {
    /// Added, or replaced by a longer version.
    pub added: BTreeMap<Item, usize>,
    /// The ids of the conversations that were added under a new one, because both sides had gone on.
    pub diverged: Vec<String>,
    /// The other files that were added under a second name, for the same reason.
    pub second_versions: Vec<PathBuf>,
    /// Left behind on purpose, and why.
    pub left: Vec<(PathBuf, &'static str)>,
    pub failures: Vec<io::Error>,
    /// A failure is of a kind that passes, such as a full disk or a busy lock.
    pub is_worth_retrying: bool,
}

impl Report {
    /// Notes a failure, so that the rest can go on.
    pub fn attempt<T>(&mut self, result: io::Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(e) => {
                let is_busy = matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::ResourceBusy);
                self.is_worth_retrying |= is_busy || fs::is_out_of_room(&e);
                self.failures.push(e);
                None
            }
        }
    }

    /// Two MCP servers cannot have one name, and the destination's stays.
    pub(super) fn leave_server(&mut self, state_file: &Path, name: &str) {
        let mut what = state_file.as_os_str().to_owned();
        what.push(format!(", the MCP server {name}"));
        self.left.push((
            what.into(),
            "the destination has a different one of that name; remove one with `claude mcp remove`",
        ));
    }

    pub fn add(&mut self, item: Item, number: usize) {
        if number > 0 {
            *self.added.entry(item).or_default() += number;
        }
    }

    pub(super) fn take_one(&mut self, item: Item) {
        let before = self.added.remove(&item).unwrap_or(0);
        self.add(item, before.saturating_sub(1));
    }

    pub fn count(&self, item: Item) -> usize {
        self.added.get(&item).copied().unwrap_or(0)
    }

    pub fn has_history(&self) -> bool {
        self.added.keys().any(|item| *item <= Item::Prompt)
    }

    /// Whether something did not arrive, on purpose or not.
    pub fn has_losses(&self) -> bool {
        !self.left.is_empty() || !self.failures.is_empty()
    }

    pub fn absorb(&mut self, other: Self) {
        other.added.into_iter().for_each(|(item, number)| self.add(item, number));
        self.diverged.extend(other.diverged);
        self.second_versions.extend(other.second_versions);
        self.left.extend(other.left);
        self.failures.extend(other.failures);
        self.is_worth_retrying |= other.is_worth_retrying;
    }
}
