//! Spreading work over a few threads. Where none can be started, the calling thread does it all.

use std::ops::ControlFlow;
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// More threads would only wait on the disk or the memory bus.
const MOST_THREADS: usize = 4;

/// Hands out the items in order, with their indices, until they run out or a call breaks.
pub fn for_each<'a, T: Sync>(items: &'a [T], work: impl Fn(usize, &'a T) -> ControlFlow<()> + Sync) {
    let numbered = || items.iter().enumerate();
    let work = |(index, item)| work(index, item);
    // Unlike `par_iter`, which splits the slice, `par_bridge` always takes the next item.
    _ = in_pool(threads_for(items.len()), || numbered().par_bridge().try_for_each(work))
        .unwrap_or_else(|| numbered().try_for_each(work));
}

/// The results, in the order of the items.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    // Items differ greatly in size, so an idle thread must be able to take any single one.
    in_pool(threads_for(items.len()), || items.par_iter().with_max_len(1).map(&work).collect())
        .unwrap_or_else(|| items.iter().map(&work).collect())
}

/// How many threads are worth starting for this many items.
fn threads_for(items: usize) -> usize {
    if items < 2 { 1 } else { thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(items) }
}

/// Runs `work` in a pool that ends with the call. `None` if one thread is enough, or no more can be started.
fn in_pool<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> Option<R> {
    if threads < 2 {
        return None;
    }
    ThreadPoolBuilder::new().num_threads(threads).build_scoped(ThreadBuilder::run, |pool| pool.install(work)).ok()
}

#[test]
fn work_stops_soon_after_a_break_and_leaves_no_gap_before_it() {
    let seen = parking_lot::Mutex::new(Vec::new());
    for_each(&[(); 100_000], |index, ()| {
        seen.lock().push(index);
        if index < 100 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let mut seen = seen.into_inner();
    seen.sort_unstable();
    assert_eq!(seen[..=100], (0..=100).collect::<Vec<_>>());
    assert!(seen.len() <= 100 + MOST_THREADS, "{seen:?}");
}
