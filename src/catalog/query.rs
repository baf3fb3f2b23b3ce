//! Whether one conversation matches some words, and where.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::transcript::Transcript;
use super::word::Word;
use crate::claude::scan::Escaped;
use crate::claude::turns::{self, Speaker, SubagentFinder, TranscriptLine};
use crate::os::lines::Lines;

/// A huge text is decoded this much at a time.
const WINDOW: usize = 1 << 20;
/// How many characters of a long line a snippet has before and after its match.
const SNIPPET: (usize, usize) = (30, 160);

pub struct Query {
    words: Vec<Word>,
    with_tools: bool,
    subagents: SubagentFinder,
}

/// What is shown of a conversation that has every word.
pub struct Match {
    pub title: String,
    /// The first line that matches, unless only the title does.
    pub snippet: Option<String>,
}

/// A word that has not been found yet.
struct MissingWord<'q> {
    word: &'q Word,
    /// It is in something that was once the title.
    may_be_in_title: bool,
}

impl Query {
    pub fn new(words: &[String], with_tools: bool) -> Self {
        let words = words.iter().filter(|word| !word.is_empty()).map(|word| Word::new(word)).collect();
        Self { words, with_tools, subagents: SubagentFinder::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A word may also be in one of the `labels`. `None` also if somebody sets `stop` meanwhile.
    pub fn test(&self, transcript: &Transcript, labels: &[String], stop: &AtomicBool) -> io::Result<Option<Match>> {
        let id = transcript.id().unwrap_or_default();
        let is_a_name = |word: &Word| word.names(id) || labels.iter().any(|label| word.find(label).is_some());
        let wanted = self.words.iter().filter(|word| !is_a_name(word));
        let mut missing: Vec<_> = wanted.map(|word| MissingWord { word, may_be_in_title: false }).collect();
        let mut snippet = self.strike_out(&mut missing, &transcript.file, stop)?;
        if !missing.is_empty() {
            for subagent in self.subagents(&transcript.file)? {
                snippet = snippet.or(self.strike_out(&mut missing, &subagent.file, stop)?);
            }
        }
        if !missing.iter().all(|it| it.may_be_in_title) {
            return Ok(None);
        }
        let title = turns::title(&transcript.file)?;
        Ok(missing.iter().all(|it| it.word.find(&title).is_some()).then_some(Match { title, snippet }))
    }

    /// Removes from `missing` the words that are said in `file`, and returns a snippet for the first. It reads only as
    /// far as it takes to find them all.
    fn strike_out(&self, missing: &mut Vec<MissingWord>, file: &Path, stop: &AtomicBool) -> io::Result<Option<String>> {
        let mut first_snippet = None;
        let mut lines = Lines::open(file)?;
        while !missing.is_empty()
            && !stop.load(Relaxed)
            && let Some(block) = lines.read_block()?
        {
            missing.retain_mut(|MissingWord { word, may_be_in_title }| {
                let found = word.candidate_lines(block).find_map(|line| {
                    let line = self.read(line);
                    *may_be_in_title |= line.is_a_title();
                    self.texts(&line).into_iter().find_map(|(_, text)| snippet(word, text))
                });
                let is_missing = found.is_none();
                first_snippet = first_snippet.take().or(found);
                is_missing
            });
        }
        Ok(first_snippet)
    }

    pub(super) fn read<'l>(&self, line: &'l [u8]) -> TranscriptLine<'l> {
        if self.with_tools { TranscriptLine::read(line) } else { TranscriptLine::read_speech(line) }
    }

    pub(super) fn texts<'l>(&self, line: &TranscriptLine<'l>) -> Vec<(Speaker, Escaped<'l>)> {
        line.texts(self.with_tools)
    }

    /// The decoded stretch of `text` that first holds a word, and where in that the word is.
    pub(super) fn find_in(&self, text: Escaped) -> Option<(String, Range<usize>)> {
        self.words.iter().find_map(|word| find_in(word, text))
    }

    pub(super) fn subagents(&self, transcript: &Path) -> io::Result<Vec<turns::Subagent>> {
        if self.with_tools { self.subagents.of(transcript) } else { Ok(Vec::new()) }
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

fn find_in(word: &Word, mut rest: Escaped) -> Option<(String, Range<usize>)> {
    while !rest.is_empty() {
        let window = rest.split_near(WINDOW + word.longest_spelling()).0.decode();
        if let Some(found) = word.find(&window) {
            return Some((window.into_owned(), found));
        }
        rest = rest.split_near(WINDOW).1;
    }
    None
}

/// The line of `text` that holds the word.
fn snippet(word: &Word, text: Escaped) -> Option<String> {
    let (text, found) = find_in(word, text)?;
    let start = text[..found.start].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[found.end..].find('\n').map_or(text.len(), |newline| found.end + newline);
    Some(clip(&text[start..end], found.start - start..found.end - start, SNIPPET))
}

/// `text` with at most this many characters before and after `kept`.
pub(super) fn clip(text: &str, kept: Range<usize>, (before, after): (usize, usize)) -> String {
    let from = text[..kept.start].char_indices().nth_back(before).map_or(0, |(at, _)| at);
    let to = text[kept.end..].char_indices().nth(after).map_or(text.len(), |(at, _)| kept.end + at);
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(from > 0), text[from..to].trim(), mark(to < text.len()))
}
