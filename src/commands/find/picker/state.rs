//! What the picker holds: the words, the results so far, and the selection.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use super::background::{Candidates, is_scripted};
use super::preview::Preview;
use crate::catalog::{self, Hit, Query};

pub struct Picker {
    pub typed: String,
    pub query: Arc<Query>,
    with_tools: bool,
    /// How many of the candidates are `-p` runs.
    pub scripted: usize,
    pub shows_scripted: bool,
    pub hits: Vec<Hit>,
    pub selected: usize,
    pub preview: Preview,
    /// The index of the hit that the preview is of.
    previewed: Option<usize>,
    /// Told once the screen has been given back.
    pub errors: BTreeSet<String>,
}

impl Picker {
    pub fn new(words: &[String], Candidates { conversations, with_tools, .. }: Candidates) -> Self {
        let spell = |word: &String| {
            let escaped = word.replace('"', "\\\"");
            if word.contains(' ') { format!("\"{escaped}\" ") } else { format!("{escaped} ") }
        };
        Self {
            typed: words.iter().map(spell).collect(),
            query: Query::new(words, with_tools).into(),
            with_tools,
            scripted: conversations.iter().filter(|versions| is_scripted(versions)).count(),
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
        self.query = Query::new(&words(&self.typed), self.with_tools).into();
        self.hits.clear();
        self.selected = 0;
        self.previewed = None;
    }

    pub fn add(&mut self, hit: io::Result<Hit>) {
        match hit {
            Ok(hit) => self.hits.push(hit),
            Err(e) => _ = self.errors.insert(e.to_string()),
        }
    }

    pub fn chosen(&self) -> Option<&Hit> {
        self.hits.get(self.selected)
    }

    pub fn move_selection(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.hits.len().saturating_sub(1));
    }

    pub fn load_preview(&mut self) {
        let Some(hit) = self.chosen().filter(|_| self.previewed != Some(self.selected)) else { return };
        self.preview = match catalog::exchanges(&hit.dated.version.transcript.file, &self.query) {
            Ok(excerpts) => Preview::of(excerpts),
            Err(e) => {
                self.errors.insert(e.to_string());
                Preview::default()
            }
        };
        self.previewed = Some(self.selected);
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
