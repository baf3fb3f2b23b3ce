//! What the picker holds: the words, the results so far, and the selection.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use crate::catalog::{Excerpt, Hit, Query};
use crate::cli::context::Context;
use crate::ownership::conversations::Attribution;

pub struct PickerRow {
    pub hit: Hit,
    pub project: String,
}

pub struct Picker {
    pub typed: String,
    pub query: Arc<Query>,
    pub rows: Vec<PickerRow>,
    pub selected: usize,
    /// The excerpts of the row with this index.
    pub preview: Option<(usize, Vec<Excerpt>)>,
    /// Told once the screen has been given back.
    pub errors: BTreeSet<String>,
}

impl Picker {
    pub fn new(words: &[String], with_tools: bool) -> Self {
        let spell = |word: &String| {
            let escaped = word.replace('"', "\\\"");
            if word.contains(' ') { format!("\"{escaped}\" ") } else { format!("{escaped} ") }
        };
        let (typed, query) = (words.iter().map(spell).collect(), Query::new(words, with_tools).into());
        Self { typed, query, rows: Vec::new(), selected: 0, preview: None, errors: BTreeSet::new() }
    }

    /// Call this when `typed` has changed.
    pub fn start_over(&mut self, with_tools: bool) {
        self.query = Query::new(&words(&self.typed), with_tools).into();
        (self.rows, self.selected, self.preview) = (Vec::new(), 0, None);
    }

    pub fn add(&mut self, cx: &Context, attribution: &mut Attribution, hit: io::Result<Hit>) {
        match hit {
            Ok(hit) => self.rows.push(PickerRow { project: cx.short(&root_of(cx, &hit, &mut self.roots)), hit }),
            Err(e) => _ = self.errors.insert(e.to_string()),
        }
    }

    pub fn chosen(&self) -> Option<&PickerRow> {
        self.rows.get(self.selected)
    }

    pub fn move_selection(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
    }

    pub fn load_preview(&mut self) {
        if let Some(row) =
            self.chosen().filter(|_| self.preview.as_ref().is_none_or(|(index, _)| *index != self.selected))
        {
            self.preview =
                Some((self.selected, self.query.excerpts(&row.hit.version.transcript.file, 30).unwrap_or_default()));
        }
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
