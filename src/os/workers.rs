//! Sharing work among a few threads. A thread pool would fail where no thread can be started; here
//! the calling thread then does it all.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// More would wait on the disk or the memory bus.
const MOST: usize = 4;

/// Hands out the items in order, with their indices, until they run out or a call breaks.
pub fn for_each<'a, T: Sync>(items: &'a [T], work: impl Fn(usize, &'a T) -> ControlFlow<()> + Sync) {
    let next = AtomicUsize::new(0);
    let worker = || loop {
        let index = next.fetch_add(1, Relaxed);
        let Some(item) = items.get(index) else { break };
        if work(index, item).is_break() {
            next.store(items.len(), Relaxed);
        }
    };
    let threads = if items.len() > 1 { thread::available_parallelism().map_or(1, usize::from) } else { 1 };
    thread::scope(|scope| {
        for _ in 1..threads.min(MOST) {
            _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
}

/// The results, in the order of the items.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let results = parking_lot::Mutex::new(Vec::with_capacity(items.len()));
    for_each(items, |index, item| {
        let result = work(item);
        results.lock().push((index, result));
        ControlFlow::Continue(())
    });
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
