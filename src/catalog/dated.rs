//! Putting conversations in the order of their last turns.

use std::cmp::Reverse;
use std::io;
use std::time::SystemTime;

use super::listing::{Conversation, Version};
use crate::claude::turns;
use crate::os::workers;

/// A file of a conversation, and what its last turn tells.
#[derive(Clone)]
pub struct DatedVersion {
    pub version: Version,
    /// The time of the last turn, or the file's mtime if no turn has one.
    pub updated: SystemTime,
    pub branch: Option<String>,
    /// False if `-p` or the SDK both began and ended it.
    pub is_interactive: bool,
    /// Other names that a search finds it by, such as its project's.
    pub labels: Vec<String>,
}

impl DatedVersion {
    pub fn of(version: &Version) -> io::Result<Self> {
        let file = &version.transcript.file;
        let last = turns::last_turn(file)?.unwrap_or_default();
        let is_scripted = last.is_scripted && turns::first_turn(file)?.is_some_and(|first| first.is_scripted);
        Ok(Self {
            version: version.clone(),
            updated: last.time.unwrap_or(version.transcript.modified),
            branch: last.branch,
            is_interactive: !is_scripted,
            labels: Vec::new(),
        })
    }
}

/// For each conversation, the latest first, its files that have a turn at or after `since`. Also what could not be read.
pub fn by_last_turn(
    conversations: &[Conversation],
    since: Option<SystemTime>,
) -> (Vec<Vec<DatedVersion>>, Vec<io::Error>) {
    let mut all = Vec::new();
    let mut errors = Vec::new();
    for read in workers::map(conversations, |conversation| Vec::from_iter(conversation.0.iter().map(DatedVersion::of)))
    {
        let mut versions = Vec::new();
        for dated in read {
            match dated {
                Ok(dated) if since.is_none_or(|since| dated.updated >= since) => versions.push(dated),
                Err(e) if e.kind() != io::ErrorKind::NotFound => errors.push(e),
                _ => {}
            }
        }
        if !versions.is_empty() {
            all.push(versions);
        }
    }
    all.sort_by_key(|versions| Reverse(versions[0].updated));
    (all, errors)
}
