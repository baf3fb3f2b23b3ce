//! Searching many conversations at once. There is no index: it would go stale, and outlive what was deleted.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::listing::{Conversation, Version};
use super::query::Query;
use super::summary::Summary;
use crate::claude::folder;
use crate::os::fs::Optional;
use crate::os::workers;

pub struct Hit {
    pub version: Version,
    pub cwd: PathBuf,
    pub summary: Summary,
    /// The first line that matches, unless only the title does.
    pub snippet: Option<String>,
}

/// Hands `take` each match or unreadable file as it is found, in the order of `conversations`, until that
/// breaks or somebody sets `stop`.
pub fn search(
    conversations: &[Conversation],
    query: &Query,
    stop: &AtomicBool,
    take: impl FnMut(io::Result<Hit>) -> ControlFlow<()> + Send,
) {
    let finder = Mutex::new(folder::Finder::default());
    // Results wait here until those before them have been handed on.
    let in_order = Mutex::new((0, BTreeMap::new(), take));
    workers::for_each(conversations, |index, conversation| {
        let hit = conversation
            .0
            .iter()
            .find_map(|version| hit(version, query, stop, &finder).optional().map(Option::flatten).transpose());
        let (next, waiting, take) = &mut *in_order.lock();
        waiting.insert(index, hit);
        while let Some(hit) = waiting.remove(next).filter(|_| !stop.load(Relaxed)) {
            *next += 1;
            stop.fetch_or(hit.is_some_and(|hit| take(hit).is_break()), Relaxed);
        }
        if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
}

fn hit(version: &Version, query: &Query, stop: &AtomicBool, finder: &Mutex<folder::Finder>) -> io::Result<Option<Hit>> {
    let Some(scanned) = query.scan(&version.transcript.file, stop)? else { return Ok(None) };
    let summary = Summary::of(&version.transcript.file)?;
    let is_match = scanned.only_in_titles.iter().all(|word| word.find(&summary.title).is_some());
    let cwd = if is_match { version.cwd(&mut finder.lock())? } else { None };
    // A line that is torn before its `cwd` still says something.
    let cwd = cwd.or_else(|| {
        version.place.instance().filter(|_| is_match && scanned.snippet.is_some()).map(|it| it.root.clone())
    });
    Ok(cwd.map(|cwd| Hit { version: version.clone(), cwd, summary, snippet: scanned.snippet }))
}
