//! Whether one conversation matches some words, and where.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::word::Word;
use crate::claude::scan::unescape;
use crate::claude::turns::{Speaker, TranscriptLine};
use crate::os::lines::Lines;

/// A huge text is decoded this much at a time.
const WINDOW: usize = 1 << 20;
/// How many characters of a long line are shown before and after a match.
const CONTEXT: (usize, usize) = (30, 160);

pub struct Query {
    words: Vec<Word>,
    with_tools: bool,
}

/// What [`Query::scan`] found: every word, in what was said or in something that was once the title.
pub struct Scanned<'q> {
    pub snippet: Option<String>,
    /// The words that the present title has yet to show.
    pub only_in_titles: Vec<&'q Word>,
}

/// A part of a turn, for the preview.
pub struct Excerpt {
    pub speaker: Speaker,
    pub text: String,
}

impl Query {
    pub fn new(words: &[String], with_tools: bool) -> Self {
        Self { words: words.iter().filter(|word| !word.is_empty()).map(|word| Word::new(word)).collect(), with_tools }
    }

    /// Reads only as far as it takes to find every word.
    pub fn scan(&self, transcript: &Path, stop: &AtomicBool) -> io::Result<Option<Scanned<'_>>> {
        let mut lines = Lines::open(transcript)?;
        let mut missing: Vec<_> = self.words.iter().map(|word| (word, false)).collect();
        let mut snippet = None;
        while !missing.is_empty()
            && let Some(block) = lines.read_block()?
        {
            if stop.load(Relaxed) {
                return Ok(None);
            }
            missing.retain_mut(|(word, is_in_a_title)| {
                let found = word.candidate_lines(block).find_map(|line| {
                    let line = TranscriptLine::read(line, self.with_tools);
                    *is_in_a_title |= line.title.is_some();
                    line.texts.iter().find_map(|(_, text)| around(word, text, 0))
                });
                let is_missing = found.is_none();
                snippet = snippet.take().or(found);
                is_missing
            });
        }
        let may_match = missing.iter().all(|(_, is_in_a_title)| *is_in_a_title);
        Ok(may_match.then(|| Scanned { snippet, only_in_titles: missing.into_iter().map(|(word, _)| word).collect() }))
    }

    /// The first turns that hold a word, or where none does, simply the first turns.
    pub fn excerpts(&self, transcript: &Path, most: usize) -> io::Result<Vec<Excerpt>> {
        let (mut lines, mut excerpts) = (Lines::open(transcript)?, Vec::new());
        while !self.words.is_empty()
            && excerpts.len() < most
            && let Some(block) = lines.read_block()?
        {
            let mut candidates: Vec<_> = self.words.iter().flat_map(|word| word.candidate_lines(block)).collect();
            candidates.sort_by_key(|line| line.as_ptr());
            candidates.dedup_by_key(|line| line.as_ptr());
            for (speaker, text) in
                candidates.into_iter().flat_map(|line| TranscriptLine::read(line, self.with_tools).texts)
            {
                excerpts.extend(
                    self.words.iter().find_map(|word| around(word, text, 1)).map(|text| Excerpt { speaker, text }),
                );
            }
        }
        if excerpts.is_empty() {
            lines.seek(0);
            while excerpts.len() < most
                && let Some(line) = lines.read()?
            {
                let start = |(speaker, text): (Speaker, &[u8])| Excerpt {
                    speaker,
                    text: unescape(&text[..text.len().min(400)]).into(),
                };
                excerpts.extend(TranscriptLine::read(line, false).texts.into_iter().map(start));
            }
        }
        Ok(excerpts)
    }

    /// Where the words are in `text`, in order and not overlapping.
    pub fn highlights(&self, text: &str) -> Vec<Range<usize>> {
        let next = |from: usize| {
            let first =
                self.words.iter().filter_map(|word| word.find(&text[from..])).min_by_key(|found| found.start)?;
            Some(from + first.start..from + first.end)
        };
        std::iter::successors(next(0), |previous| next(previous.end)).collect()
    }
}

/// The line of an escaped text that holds the word, with this many more lines on either side.
fn around(word: &Word, escaped: &[u8], more_lines: usize) -> Option<String> {
    (0..escaped.len()).step_by(WINDOW).find_map(|start| {
        let text = unescape(&escaped[start..escaped.len().min(start + WINDOW + word.longest_spelling())]);
        let found = word.find(&text)?;
        let (before, after) = (&text[..found.start], &text[found.end..]);
        let line_start = before.rmatch_indices('\n').nth(more_lines).map_or(0, |(at, _)| at + 1);
        let line_end = after.match_indices('\n').nth(more_lines).map_or(after.len(), |(at, _)| at);
        let scale = 1 + 3 * more_lines;
        let from = before.char_indices().nth_back(CONTEXT.0 * scale).map_or(0, |(at, _)| at).max(line_start);
        let to = after.char_indices().nth(CONTEXT.1 * scale).map_or(after.len(), |(at, _)| at).min(line_end);
        let cut = |is_cut: bool| if is_cut { "…" } else { "" };
        Some(format!("{}{}{}", cut(from > line_start), text[from..found.end + to].trim(), cut(to < line_end)))
    })
}
