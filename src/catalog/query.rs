//! Whether one conversation matches some words, and where.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::transcript::Transcript;
use super::word::Word;
use crate::claude::reader::{Detail, LineKind, Part, Reader, Speaker, TranscriptLine};
use crate::claude::turns::{self, SubagentFinder};

/// How many characters of a long line a snippet has before its match, and after.
const SNIPPET_BEFORE: usize = 30;
const SNIPPET_AFTER: usize = 160;

pub struct Query {
    words: Vec<Word>,
    pub detail: Detail,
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
    /// A title record seems to hold the word, though a later title may have replaced that one.
    may_be_in_title: bool,
}

impl Query {
    pub fn new(words: &[String], detail: Detail) -> Self {
        let words = words.iter().filter(|word| !word.is_empty()).map(|word| Word::new(word)).collect();
        Self { words, detail, subagents: SubagentFinder::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Looks for each word in the conversation's id, in `labels`, in what was said and in the title. `None` if one is
    /// missing, or if another thread sets `stop` meanwhile.
    pub fn test(&self, transcript: &Transcript, labels: &[String], stop: &AtomicBool) -> io::Result<Option<Match>> {
        let id = transcript.id().unwrap_or_default();
        let is_a_name = |word: &Word| word.starts_id(id) || labels.iter().any(|label| word.find(label).is_some());
        let wanted = self.words.iter().filter(|word| !is_a_name(word));
        let mut missing: Vec<_> = wanted.map(|word| MissingWord { word, may_be_in_title: false }).collect();
        let mut snippet = self.remove_found(&mut missing, &transcript.file, stop)?;
        if !missing.is_empty() && self.detail == Detail::WithTools {
            for subagent in self.subagents.of(&transcript.file)? {
                snippet = snippet.or(self.remove_found(&mut missing, &subagent.file, stop)?);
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
    fn remove_found(
        &self,
        missing: &mut Vec<MissingWord>,
        file: &Path,
        stop: &AtomicBool,
    ) -> io::Result<Option<String>> {
        let mut first_snippet = None;
        let mut reader = Reader::open(file)?;
        while !missing.is_empty()
            && !stop.load(Relaxed)
            && let Some(block) = reader.next_block()?
        {
            missing.retain_mut(|missing| {
                let found = missing.word.candidate_lines(block).find_map(|bytes| {
                    let line = TranscriptLine::read_for(self.detail, bytes);
                    missing.may_be_in_title |= matches!(line.kind, LineKind::Title(_));
                    self.snippet_in(&line, missing.word)
                });
                let is_still_missing = found.is_none();
                first_snippet = first_snippet.take().or(found);
                is_still_missing
            });
        }
        Ok(first_snippet)
    }

    fn snippet_in(&self, line: &TranscriptLine, word: &Word) -> Option<String> {
        let parts = line.parts(self.detail);
        let is_searched = |part: &&Part| match self.detail {
            Detail::Speech => !line.is_sidechain && part.speaker() != Speaker::Tool,
            Detail::WithTools => true,
        };
        parts.iter().filter(is_searched).flat_map(Part::texts).find_map(|text| snippet(word, text))
    }

    /// Where the first of the words is in `text`.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.words.iter().filter_map(|word| word.find(text)).min_by_key(|found| found.start)
    }

    /// Where the words are in `text`, in order and not overlapping.
    pub fn highlights(&self, text: &str) -> Vec<Range<usize>> {
        let next = |from: usize| self.find(&text[from..]).map(|found| from + found.start..from + found.end);
        std::iter::successors(next(0), |previous| next(previous.end)).collect()
    }
}

/// The line of `text` that holds the word.
fn snippet(word: &Word, text: &str) -> Option<String> {
    let found = word.find(text)?;
    let start = text[..found.start].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[found.end..].find('\n').map_or(text.len(), |newline| found.end + newline);
    Some(clip(&text[start..end], found.start - start..found.end - start, SNIPPET_BEFORE, SNIPPET_AFTER))
}

/// `text` with at most this many characters before and after `kept`, and `…` where more is left out.
pub fn clip(text: &str, kept: Range<usize>, before: usize, after: usize) -> String {
    let from = text[..kept.start].char_indices().nth_back(before).map_or(0, |(at, _)| at);
    let to = text[kept.end..].char_indices().nth(after).map_or(text.len(), |(at, _)| kept.end + at);
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(from > 0), text[from..to].trim(), mark(to < text.len()))
}
