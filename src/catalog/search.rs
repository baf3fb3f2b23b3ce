//! Searching many conversations at once. There is no index: it would go stale, and outlive what was deleted.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::dated::DatedVersion;
use super::listing::{Conversation, Version};
use super::query::{Match, Query};
use crate::claude::folder;
use crate::os::fs::Optional;
use crate::os::workers;

pub struct Hit {
    pub dated: DatedVersion,
    pub cwd: PathBuf,
    pub title: String,
    /// The first line that matches, unless only the title does.
    pub snippet: Option<String>,
}

/// Hands `take` each match or unreadable file as it is found, in the order of `conversations`, until that
/// breaks or somebody sets `stop`. Of a conversation's files, the first that matches stands for it.
pub fn search<C: AsRef<[DatedVersion]> + Sync>(
    conversations: &[C],
    query: &Query,
    stop: &AtomicBool,
    take: impl FnMut(io::Result<Hit>) -> ControlFlow<()> + Send,
) {
    let finder = Mutex::new(folder::Finder::default());
    // Results wait here until those before them have been handed on.
    let in_order = Mutex::new((0, BTreeMap::new(), take));
    workers::for_each(conversations, |index, versions| {
        let hit = first_hit(versions.as_ref(), |dated| {
            let Some(found) = query.test(&dated.version.transcript, &dated.labels, stop)? else { return Ok(None) };
            hit(dated.clone(), found, &finder)
        });
        let (next, waiting, take) = &mut *in_order.lock();
        waiting.insert(index, hit);
        while let Some(hit) = waiting.remove(next).filter(|_| !stop.load(Relaxed)) {
            *next += 1;
            if hit.is_some_and(|hit| take(hit).is_break()) {
                stop.store(true, Relaxed);
            }
        }
        if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
}

/// Every match. With no need to stop at the latest few, only the matches have their last turns read.
pub fn search_all(conversations: &[Conversation], query: &Query) -> Vec<io::Result<Hit>> {
    let finder = Mutex::new(folder::Finder::default());
    let test = |version: &Version| {
        let Some(found) = query.test(&version.transcript, &[], &AtomicBool::new(false))? else { return Ok(None) };
        hit(DatedVersion::of(version)?, found, &finder)
    };
    workers::map(conversations, |conversation| first_hit(&conversation.0, test)).into_iter().flatten().collect()
}

/// A file that has gone since it was listed is no match.
fn first_hit<V>(versions: &[V], test: impl Fn(&V) -> io::Result<Option<Hit>>) -> Option<io::Result<Hit>> {
    versions.iter().find_map(|version| test(version).optional().map(Option::flatten).transpose())
}

fn hit(
    dated: DatedVersion,
    Match { title, snippet }: Match,
    finder: &Mutex<folder::Finder>,
) -> io::Result<Option<Hit>> {
    let cwd = match (dated.version.cwd(&mut finder.lock())?, dated.version.place.instance()) {
        (Some(cwd), _) => cwd,
        // A line that is torn before its `cwd` still says something.
        (None, Some(instance)) if snippet.is_some() => instance.root.clone(),
        (None, _) => return Ok(None),
    };
    Ok(Some(Hit { dated, cwd, title, snippet }))
}
