//! What a conversation is called.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use super::line::{LineKind, TitleKind, TranscriptLine};
use super::marks::Marks;
use super::parts::Part;
use crate::claude::scan::Escaped;
use crate::os::lines::Lines;

/// Claude repeats the title near the end, so a search for it starts this far from there.
const TAIL: u64 = 1 << 16;
const MOST_CHARACTERS: usize = 300;

/// The titles that a stretch of a transcript records. Of one kind, the last counts.
#[derive(Default)]
struct RecordedTitles {
    custom: Option<String>,
    generated: Option<String>,
    /// Each with the uuid of the line that it describes.
    summaries: Vec<(Option<String>, String)>,
}

/// The name that the user gave it, else Claude's, else the start of the first prompt. It is one line.
pub fn title(transcript: &Path) -> io::Result<String> {
    let mut lines = Lines::open(transcript)?;
    let tail = lines.metadata.len().saturating_sub(TAIL);
    let mut titles = recorded_from(&mut lines, tail)?;
    // A name that the user gave beats any other, and is not always repeated.
    if tail > 0 && titles.custom.is_none() {
        titles = recorded_from(&mut lines, 0)?;
    }
    if let Some(title) = titles.custom.or(titles.generated) {
        return Ok(title);
    }
    match own_summary(&mut lines, titles.summaries)? {
        Some(summary) => Ok(summary),
        None => first_prompt(&mut lines),
    }
}

fn recorded_from(lines: &mut Lines, position: u64) -> io::Result<RecordedTitles> {
    static MARKS: LazyLock<Marks> = LazyLock::new(|| Marks::any_of(["-title\"", "summary\""]));
    lines.seek(position);
    if position > 0 {
        lines.read()?;
    }
    let mut titles = RecordedTitles::default();
    while let Some(block) = lines.read_block()? {
        for line in MARKS.lines(block).map(TranscriptLine::read).filter(|line| !line.title.is_empty()) {
            let LineKind::Title(kind) = line.kind else { continue };
            let title = start_of(line.title);
            match kind {
                TitleKind::Custom => titles.custom = Some(title),
                TitleKind::Generated => titles.generated = Some(title),
                TitleKind::Summary => titles.summaries.push((line.leaf.map(|leaf| leaf.to_string()), title)),
            }
        }
    }
    Ok(titles)
}

/// Claude 1 and 2.0 put summaries of other conversations at the start of a new one.
fn own_summary(lines: &mut Lines, summaries: Vec<(Option<String>, String)>) -> io::Result<Option<String>> {
    let mut foreign: Vec<_> = summaries.iter().filter_map(|(leaf, _)| leaf.clone()).collect();
    if !foreign.is_empty() {
        let marks = Marks::any_of(&foreign);
        lines.seek(0);
        while let Some(block) = lines.read_block()? {
            for uuid in marks.lines(block).filter_map(|line| TranscriptLine::read(line).uuid) {
                foreign.retain(|leaf| leaf.as_bytes() != uuid.0);
            }
        }
    }
    let own = summaries.into_iter().rfind(|(leaf, _)| leaf.as_ref().is_none_or(|leaf| !foreign.contains(leaf)));
    Ok(own.map(|(_, summary)| summary))
}

/// A slash command with words after it counts if Claude answers it, which `/model opus` is not for.
fn first_prompt(lines: &mut Lines) -> io::Result<String> {
    lines.seek(0);
    let mut unanswered = None;
    let mut first_words = None;
    let mut lesser_command = None;
    while let Some(line) = lines.read()? {
        let line = TranscriptLine::read(line);
        if line.is_sidechain {
            continue;
        }
        if line.is_a_reply()
            && let Some(command) = unanswered
        {
            return Ok(command);
        }
        for part in line.parts() {
            match part {
                Part::Prompt(text) => return Ok(start_of(text)),
                Part::Command { name, words } if words.is_empty() => {
                    lesser_command.get_or_insert_with(|| start_of(name));
                }
                Part::Command { name, words } => unanswered = Some(format!("{} {}", start_of(name), start_of(words))),
                Part::Output(_) => lesser_command = unanswered.take().or(lesser_command),
                Part::Shell(text) => _ = first_words.get_or_insert_with(|| format!("! {}", start_of(text))),
                Part::Answer(text) => _ = first_words.get_or_insert_with(|| start_of(text)),
                _ => {}
            }
        }
    }
    Ok(unanswered.or(first_words).or(lesser_command).unwrap_or_default())
}

fn start_of(text: Escaped) -> String {
    let start = text.split_near(12 * MOST_CHARACTERS).0.decode();
    start.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MOST_CHARACTERS).collect()
}
