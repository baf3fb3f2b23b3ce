//! The lower part of the picker: the exchanges that match, wrapped and scrolled.

use std::io;
use std::path::Path;

use itertools::Itertools;
use textwrap::WordSplitter;

use crate::catalog::{self, Extract, Query};
use crate::claude::reader::{Detail, Speaker};
use crate::claude::turns::Thread;
use crate::ui::printable;

const MAX_EXCHANGES: usize = 10;
/// An exchange with tools can go on for hours. Past this many texts, only as many again are kept, which must match.
const MAX_TEXTS: usize = 200;
/// How many characters of one text are kept on either side of its match, or after its start.
const MAX_CONTEXT: usize = 10_000;

/// One text of an exchange.
struct Excerpt {
    speaker: Speaker,
    text: String,
    has_match: bool,
}

#[derive(Default)]
pub struct Preview {
    excerpts: Vec<Excerpt>,
    /// The excerpts, wrapped to `width`.
    rows: Vec<PreviewRow>,
    width: usize,
    height: usize,
    /// The index of the first row on the screen.
    top: usize,
}

pub struct PreviewRow {
    /// Set in the first row of an excerpt, which starts with [`label`].
    pub speaker: Option<Speaker>,
    /// Control characters are escaped already.
    pub text: String,
}

pub fn label(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::User => "you: ",
        Speaker::Claude => "claude: ",
        Speaker::Tool => "tool: ",
    }
}

impl Preview {
    /// The first exchanges that hold a word, or where none does, simply the first.
    pub fn of(transcript: &Path, query: &Query) -> io::Result<Self> {
        let thread = Thread::of(transcript, query.detail, None)?;
        let matching = if query.is_empty() { None } else { Some(Extract::about(&thread, query, MAX_EXCHANGES)?) };
        let extract = match matching {
            Some(matching) if !matching.matches_nothing() => matching,
            _ => Extract::start(&thread, MAX_EXCHANGES)?,
        };
        Ok(Self { excerpts: excerpts(&extract, query)?, ..Self::default() })
    }

    /// The rows for a space of this size. At a new width, it scrolls to the first row that `has_word`.
    pub fn visible(&mut self, width: usize, height: usize, has_word: impl Fn(&str) -> bool) -> &[PreviewRow] {
        self.height = height;
        if width != self.width {
            self.width = width;
            self.rows.clear();
            let mut first_match = None;
            for excerpt in &self.excerpts {
                let rows = wrap(excerpt, width);
                if excerpt.has_match && first_match.is_none() {
                    first_match = Some(self.rows.len() + rows.iter().position(|row| has_word(&row.text)).unwrap_or(0));
                }
                self.rows.extend(rows);
                self.rows.push(PreviewRow { speaker: None, text: String::new() });
            }
            self.rows.pop();
            self.top = first_match.filter(|&row| row >= height * 2 / 3).map_or(0, |row| row - height / 3);
        }
        self.top = self.top.min(self.rows.len().saturating_sub(height));
        &self.rows[self.top..self.rows.len().min(self.top + height)]
    }

    /// Which rows are on the screen, unless all are.
    pub fn position(&self) -> Option<String> {
        let total = self.rows.len();
        (total > self.height).then(|| format!("lines {}-{} of {total}", self.top + 1, self.top + self.height))
    }

    pub fn scroll_lines(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by).min(self.rows.len().saturating_sub(self.height));
    }

    pub fn scroll_pages(&mut self, by: isize) {
        self.scroll_lines(by * (self.height as isize - 1).max(1));
    }
}

fn excerpts(extract: &Extract, query: &Query) -> io::Result<Vec<Excerpt>> {
    let mut excerpts = Vec::new();
    let mut exchange = 0;
    let mut exchange_start = 0;
    for passage in extract.passages() {
        let passage = passage?;
        if passage.exchange != exchange {
            exchange = passage.exchange;
            exchange_start = excerpts.len();
        }
        let speaker = if passage.subagent.is_some() { Speaker::Tool } else { passage.part.speaker() };
        if speaker == Speaker::Tool && query.detail == Detail::Speech {
            continue;
        }
        for text in passage.part.texts() {
            let found = query.find(text);
            let has_match = found.is_some();
            let room = if has_match { 2 * MAX_TEXTS } else { MAX_TEXTS };
            if excerpts.len() - exchange_start < room {
                let text = catalog::clip(text, found.unwrap_or(0..0), MAX_CONTEXT, MAX_CONTEXT);
                excerpts.push(Excerpt { speaker, text, has_match });
            }
        }
    }
    Ok(excerpts)
}

fn wrap(excerpt: &Excerpt, width: usize) -> Vec<PreviewRow> {
    let text = excerpt.text.lines().map(|line| printable(line.replace('\t', "    "))).join("\n");
    let label = label(excerpt.speaker);
    let options = textwrap::Options::new(width).initial_indent(label).word_splitter(WordSplitter::NoHyphenation);
    let rows = textwrap::wrap(&text, options);
    let Some((first, rest)) = rows.split_first() else { return Vec::new() };
    // The label has taken its room, and is drawn in a style of its own.
    let first = PreviewRow { speaker: Some(excerpt.speaker), text: first.strip_prefix(label).unwrap_or(first).into() };
    [first].into_iter().chain(rest.iter().map(|row| PreviewRow { speaker: None, text: row.to_string() })).collect()
}
