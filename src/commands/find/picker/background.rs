//! Searching on another thread, so that the picker takes keys meanwhile.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, Scope};

use crate::catalog::{self, DatedVersion, Hit, Query};

/// What there is to pick from. The first label of each file names its project.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub conversations: &'a [Vec<DatedVersion>],
    pub with_tools: bool,
    pub limit: usize,
}

pub fn is_scripted(versions: &[DatedVersion]) -> bool {
    versions.iter().all(|dated| !dated.is_interactive)
}

/// It ends when this is dropped.
pub struct BackgroundSearch {
    hits: Receiver<io::Result<Hit>>,
    stop: Arc<AtomicBool>,
}

impl BackgroundSearch {
    pub fn start<'s>(
        candidates: Candidates<'s>,
        query: &Arc<Query>,
        with_scripted: bool,
        scope: &'s Scope<'s, '_>,
    ) -> io::Result<Self> {
        let shown: Vec<_> = candidates.conversations.iter().filter(|it| with_scripted || !is_scripted(it)).collect();
        let (found, hits) = mpsc::channel();
        let mut left = candidates.limit;
        let send = move |hit: io::Result<Hit>| {
            left -= usize::from(hit.is_ok());
            if found.send(hit).is_ok() && left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let search = Self { hits, stop: Arc::default() };
        let query = Arc::clone(query);
        let stop = Arc::clone(&search.stop);
        thread::Builder::new().spawn_scoped(scope, move || catalog::search(&shown, &query, &stop, send))?;
        Ok(search)
    }

    /// Hands on the hits that have come, and returns whether more may.
    pub fn take_hits(&self, mut take: impl FnMut(io::Result<Hit>)) -> bool {
        loop {
            match self.hits.try_recv() {
                Ok(hit) => take(hit),
                Err(e) => return e == TryRecvError::Empty,
            }
        }
    }
}

impl Drop for BackgroundSearch {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
