//! What the picker holds: the words, the search that is running for them, its results so far, and the selection.

use std::collections::BTreeSet;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, Scope};

use itertools::Itertools;

use super::preview::Preview;
use crate::catalog::{self, Candidate, Hit, Query};
use crate::claude::reader::Detail;

/// What there is to pick from.
#[derive(Clone, Copy)]
pub struct Menu<'a> {
    pub entries: &'a [MenuEntry],
    pub detail: Detail,
    /// The most hits to list.
    pub limit: usize,
}

/// One conversation.
pub struct MenuEntry {
    /// The first label of each file names its project.
    pub files: Vec<Candidate>,
    /// The conversation is a `-p` run.
    pub is_scripted: bool,
}

pub struct Picker {
    pub typed: String,
    pub query: Arc<Query>,
    /// How many of the entries are `-p` runs.
    pub scripted: usize,
    pub shows_scripted: bool,
    pub hits: Vec<Hit>,
    pub selected: usize,
    pub preview: Preview,
    /// The index of the hit that the preview is of.
    previewed: Option<usize>,
    /// These are printed after the picker has left the screen.
    pub errors: BTreeSet<String>,
}

impl Picker {
    pub fn new(words: &[String], menu: Menu) -> Self {
        let spell = |word: &String| {
            let escaped = word.replace('"', "\\\"");
            if word.contains(' ') { format!("\"{escaped}\" ") } else { format!("{escaped} ") }
        };
        Self {
            typed: words.iter().map(spell).collect(),
            query: Query::new(words, menu.detail).into(),
            scripted: menu.entries.iter().filter(|entry| entry.is_scripted).count(),
            shows_scripted: false,
            hits: Vec::new(),
            selected: 0,
            preview: Preview::default(),
            previewed: None,
            errors: BTreeSet::new(),
        }
    }

    /// Call this when what is asked for has changed.
    pub fn start_over(&mut self) {
        self.query = Query::new(&words(&self.typed), self.query.detail).into();
        self.hits.clear();
        self.selected = 0;
        self.previewed = None;
    }

    /// Takes the hits that have come, and returns whether more may.
    pub fn receive(&mut self, search: &BackgroundSearch) -> bool {
        loop {
            match search.hits.try_recv() {
                Ok(Ok(hit)) => self.hits.push(hit),
                Ok(Err(e)) => _ = self.errors.insert(e.to_string()),
                Err(TryRecvError::Empty) => return true,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        // Until now, the selection could be of a hit that was still to come.
        self.selected = self.selected.min(self.hits.len().saturating_sub(1));
        false
    }

    pub fn chosen(&self) -> Option<&Hit> {
        self.hits.get(self.selected)
    }

    pub fn load_preview(&mut self) {
        if self.previewed == Some(self.selected) {
            return;
        }
        let Some(hit) = self.chosen() else { return };
        self.preview = Preview::of(&hit.dated.version.transcript.file, &self.query).unwrap_or_else(|e| {
            self.errors.insert(e.to_string());
            Preview::default()
        });
        self.previewed = Some(self.selected);
    }
}

/// A search on another thread, so that the picker takes keys meanwhile. Dropping this stops the search.
pub struct BackgroundSearch {
    hits: Receiver<io::Result<Hit>>,
    stop: Arc<AtomicBool>,
}

impl BackgroundSearch {
    pub fn start<'s>(menu: Menu<'s>, picker: &Picker, scope: &'s Scope<'s, '_>) -> io::Result<Self> {
        let shown = menu.entries.iter().filter(|entry| picker.shows_scripted || !entry.is_scripted);
        let shown = shown.map(|entry| &entry.files).collect_vec();
        let (sender, hits) = mpsc::channel();
        let mut room = menu.limit;
        let send = move |hit: io::Result<Hit>| {
            if hit.is_ok() {
                room -= 1;
            }
            if sender.send(hit).is_ok() && room > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let search = Self { hits, stop: Arc::default() };
        let query = Arc::clone(&picker.query);
        let stop = Arc::clone(&search.stop);
        thread::Builder::new().spawn_scoped(scope, move || catalog::search(&shown, &query, &stop, send))?;
        Ok(search)
    }
}

impl Drop for BackgroundSearch {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

/// Splits at spaces outside double quotes. Unlike in a shell, an apostrophe is a letter and a quote may
/// still be open.
fn words(typed: &str) -> Vec<String> {
    const LITERAL_QUOTE: &str = "\0";
    let typed = typed.replace("\\\"", LITERAL_QUOTE);
    let parts = typed
        .split('"')
        .enumerate()
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split(' ').collect() });
    parts.map(|word| word.replace(LITERAL_QUOTE, "\"")).collect()
}
