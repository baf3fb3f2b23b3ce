//! Ordering and searching many conversations. There is no index: it would go stale, and outlive what was deleted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::listing::{Conversation, TranscriptCopy};
use super::query::{Match, Query};
use crate::claude::{folder, turns};
use crate::os::fs::Optional;
use crate::os::{path, workers};

/// A file of a conversation, and what its last turn tells.
pub struct DatedVersion {
    pub version: TranscriptCopy,
    /// The time of the last turn, or the file's mtime if no turn has one.
    pub updated: SystemTime,
    pub branch: Option<String>,
    /// False if `-p` or the SDK both began and ended the conversation.
    pub is_interactive: bool,
}

impl DatedVersion {
    pub fn of(version: &TranscriptCopy) -> io::Result<Self> {
        let file = &version.transcript.file;
        let last = turns::last_turn(file)?.unwrap_or_default();
        let is_scripted = last.is_scripted && turns::first_turn(file)?.is_some_and(|first| first.is_scripted);
        Ok(Self {
            version: version.clone(),
            updated: last.time.unwrap_or(version.transcript.modified),
            branch: last.branch,
            is_interactive: !is_scripted,
        })
    }
}

/// For each conversation, the latest first, its files that have a turn at or after `since`. Also what could not be read.
pub fn by_last_turn(
    conversations: &[Conversation],
    since: Option<SystemTime>,
) -> (Vec<Vec<DatedVersion>>, Vec<io::Error>) {
    let date_each = |conversation: &Conversation| conversation.0.iter().map(DatedVersion::of).collect::<Vec<_>>();
    let mut all = Vec::new();
    let mut errors = Vec::new();
    for results in workers::map(conversations, date_each) {
        let mut versions = Vec::new();
        for result in results {
            match result.optional() {
                Ok(Some(dated)) if since.is_none_or(|since| dated.updated >= since) => versions.push(dated),
                Ok(_) => {}
                Err(e) => errors.push(e),
            }
        }
        if !versions.is_empty() {
            all.push(versions);
        }
    }
    all.sort_by_key(|versions| Reverse(versions[0].updated));
    (all, errors)
}

/// A file to search.
pub struct Candidate {
    pub version: TranscriptCopy,
    /// Other names that a search finds the file by, such as its project's.
    pub labels: Vec<String>,
}

impl From<TranscriptCopy> for Candidate {
    fn from(version: TranscriptCopy) -> Self {
        Self { version, labels: Vec::new() }
    }
}

pub struct Hit {
    pub dated: DatedVersion,
    pub labels: Vec<String>,
    pub cwd: PathBuf,
    pub title: String,
    /// The first line that matches, unless only the title does.
    pub snippet: Option<String>,
}

/// Hands `take` each match or unreadable file as it is found, in the order of `conversations`, until `take` breaks or
/// another thread sets `stop`. Of a conversation's files, the first that matches stands for it.
pub fn search(
    conversations: &[impl AsRef<[Candidate]> + Sync],
    query: &Query,
    stop: &AtomicBool,
    take: impl FnMut(io::Result<Hit>) -> ControlFlow<()> + Send,
) {
    let finder = Mutex::new(folder::Finder::default());
    // A file that has gone since it was listed is no match.
    let test = |file: &Candidate| file.test(query, stop, &finder).optional().map(Option::flatten).transpose();
    // Results wait here, by index, until those before them have been handed on.
    let queue = Mutex::new((BTreeMap::new(), 0, take));
    workers::for_each(conversations, |index, files| {
        let result = files.as_ref().iter().find_map(test);
        let (waiting, next, take) = &mut *queue.lock();
        waiting.insert(index, result);
        while !stop.load(Relaxed)
            && let Some(result) = waiting.remove(next)
        {
            *next += 1;
            if let Some(hit) = result
                && take(hit).is_break()
            {
                stop.store(true, Relaxed);
            }
        }
        if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
}

impl Candidate {
    fn test(&self, query: &Query, stop: &AtomicBool, finder: &Mutex<folder::Finder>) -> io::Result<Option<Hit>> {
        let Self { version, labels } = self;
        let Some(Match { title, snippet }) = query.test(&version.transcript, labels, stop)? else { return Ok(None) };
        let cwd = match (version.cwd(&mut finder.lock())?, version.place.instance()) {
            (Some(cwd), _) => cwd,
            // A line that is torn before its `cwd` still says something.
            (None, Some(instance)) if snippet.is_some() => instance.root.clone(),
            (None, _) => return Ok(None),
        };
        Ok(Some(Hit { dated: DatedVersion::of(version)?, labels: labels.clone(), cwd, title, snippet }))
    }
}

/// The branch that a conversation was last on. Claude records `HEAD` where there is none, and then a worktree's name stands in.
pub fn checkout<'a>(branch: Option<&'a str>, cwd: &'a Path) -> Option<&'a str> {
    let worktree = || {
        let top = cwd.ancestors().find(|dir| dir.join(".git").exists())?;
        top.join(".git").is_file().then(|| path::name(top))
    };
    branch.filter(|branch| *branch != "HEAD").or_else(worktree)
}
