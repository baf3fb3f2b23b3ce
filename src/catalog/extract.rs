//! The exchanges of a conversation that hold a word, for `--show --about` and for the picker's preview.

use std::collections::BTreeSet;
use std::io;

use itertools::Itertools;

use super::query::Query;
use crate::claude::turns::{Passage, Thread};

pub struct Extract<'t> {
    thread: &'t Thread,
    /// The numbers of the exchanges to read. `None` for all.
    exchanges: Option<BTreeSet<usize>>,
}

impl<'t> Extract<'t> {
    pub fn whole(thread: &'t Thread) -> Self {
        Self { thread, exchanges: None }
    }

    /// The first `limit` exchanges that hold any of the query's words.
    pub fn about(thread: &'t Thread, query: &Query, limit: usize) -> io::Result<Self> {
        let has_word = |passage: &Passage| passage.part.texts().into_iter().any(|text| query.find(text).is_some());
        Self::first_with(thread, limit, has_word)
    }

    /// The first `limit` exchanges.
    pub fn start(thread: &'t Thread, limit: usize) -> io::Result<Self> {
        Self::first_with(thread, limit, |_| true)
    }

    fn first_with(thread: &'t Thread, limit: usize, is_wanted: impl Fn(&Passage) -> bool) -> io::Result<Self> {
        let exchanges = thread.passages().process_results(|passages| {
            passages.filter(is_wanted).map(|passage| passage.exchange).dedup().take(limit).collect()
        })?;
        Ok(Self { thread, exchanges: Some(exchanges) })
    }

    pub fn matches_nothing(&self) -> bool {
        self.exchanges.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// Reads no further than the last exchange that is wanted.
    pub fn passages(&self) -> impl Iterator<Item = io::Result<Passage>> {
        let is_wanted = |it: &Passage| self.exchanges.as_ref().is_none_or(|wanted| wanted.contains(&it.exchange));
        let is_past_last =
            |it: &Passage| self.exchanges.as_ref().is_some_and(|wanted| wanted.last() < Some(&it.exchange));
        self.thread.passages().take_while(move |passage| !passage.as_ref().is_ok_and(is_past_last)).filter_ok(is_wanted)
    }
}
