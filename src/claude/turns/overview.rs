//! What a list of conversations shows of one: its title, and its first and last turn.
//!
//! The file's mtime is the time of neither turn. Claude appends records when a conversation is merely opened, and a copy
//! may be given a new mtime.

use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use itertools::Itertools;
use regex::bytes::Regex;

use crate::claude::reader::{self, Detail, Escaped, LineKind, Part, Reader, TitleKind, TranscriptLine};

const MAX_TITLE_CHARS: usize = 300;

/// What a turn records of its circumstances.
#[derive(Default)]
pub struct TurnFacts {
    pub time: Option<SystemTime>,
    pub branch: Option<String>,
    /// The turn came from `-p` or the SDK.
    pub is_scripted: bool,
    /// The turn came from Claude Desktop, whose conversations `cleanupPeriodDays` does not cover.
    pub is_from_desktop: bool,
}

impl TurnFacts {
    fn of(line: &TranscriptLine) -> Option<Self> {
        // A slash command is no turn, or `/exit` would be one.
        let is_turn = line.is_reply()
            || line.results().next().is_some()
            || line.parts(Detail::Speech).iter().any(|part| matches!(part, Part::Prompt(_) | Part::Shell(_)));
        let came_from =
            |start: &str| line.entrypoint.is_some_and(|entrypoint| entrypoint.0.starts_with(start.as_bytes()));
        is_turn.then(|| Self {
            time: line.time(),
            branch: line.branch.filter(|branch| !branch.is_empty()).map(Escaped::decode),
            is_scripted: came_from("sdk"),
            is_from_desktop: came_from("claude-desktop") || came_from("local-agent"),
        })
    }
}

pub fn first_turn(transcript: &Path) -> io::Result<Option<TurnFacts>> {
    let mut reader = Reader::open(transcript)?;
    while let Some(line) = reader.next_line()? {
        if let Some(turn) = TurnFacts::of(&line) {
            return Ok(Some(turn));
        }
    }
    Ok(None)
}

/// The last turn that has a time, since a torn one may not. Failing that, the last turn.
pub fn last_turn(transcript: &Path) -> io::Result<Option<TurnFacts>> {
    let mut undated = None;
    let dated = Reader::open(transcript)?.rfind_map(|line| {
        let turn = TurnFacts::of(&line)?;
        if turn.time.is_some() {
            return Some(turn);
        }
        undated.get_or_insert(turn);
        None
    })?;
    Ok(dated.or(undated))
}

/// A title as Claude 1 and 2.0 recorded it.
struct Summary {
    text: String,
    /// The uuid of the line that the summary describes.
    leaf: Option<String>,
}

/// The name that the user gave a conversation, else Claude's, else the start of the first prompt. It is one line.
pub fn title(transcript: &Path) -> io::Result<String> {
    static TITLES: LazyLock<Regex> = LazyLock::new(|| reader::any_of(["-title\"", "summary\""]));
    let mut reader = Reader::open(transcript)?;
    let mut custom = None;
    let mut generated = None;
    let mut summaries = Vec::new();
    reader.for_each(&*TITLES, |line| {
        if let LineKind::Title(kind) = line.kind
            && !line.title.is_empty()
        {
            let text = one_line(&line.title.decode());
            match kind {
                TitleKind::Custom => custom = Some(text),
                TitleKind::Generated => generated = Some(text),
                TitleKind::Summary => summaries.push(Summary { text, leaf: line.leaf.map(Escaped::decode) }),
            }
        }
    })?;
    if let Some(title) = custom.or(generated) {
        return Ok(title);
    }
    match last_own_summary(&mut reader, summaries)? {
        Some(summary) => Ok(summary.text),
        None => first_prompt(&mut reader),
    }
}

/// Claude 1 and 2.0 put summaries of other conversations at the start of a new one. Those describe a line that this
/// transcript lacks.
fn last_own_summary(reader: &mut Reader, summaries: Vec<Summary>) -> io::Result<Option<Summary>> {
    let mut missing: Vec<_> = summaries.iter().filter_map(|summary| summary.leaf.clone()).collect();
    if !missing.is_empty() {
        reader.seek(0);
        reader.for_each(&reader::any_of(&missing), |line| {
            missing.retain(|leaf| line.uuid != Some(Escaped(leaf.as_bytes())));
        })?;
    }
    Ok(summaries.into_iter().rfind(|summary| summary.leaf.as_ref().is_none_or(|leaf| !missing.contains(leaf))))
}

/// A slash command with words after it counts as a prompt if Claude answers it: `/review the parser` does, and
/// `/model opus` does not. Without any prompt, the best of what else was said stands in.
fn first_prompt(reader: &mut Reader) -> io::Result<String> {
    let mut unanswered_command = None;
    let mut other_speech = None;
    let mut local_command = None;
    reader.seek(0);
    while let Some(line) = reader.next_line()? {
        if line.is_sidechain {
            continue;
        }
        if line.is_reply()
            && let Some(command) = unanswered_command
        {
            return Ok(command);
        }
        for part in line.parts(Detail::WithTools) {
            match part {
                Part::Prompt(text) => return Ok(one_line(&text)),
                Part::Command { name, words } if words.is_empty() => {
                    local_command.get_or_insert_with(|| one_line(&name));
                }
                Part::Command { name, words } => {
                    unanswered_command = Some(format!("{} {}", one_line(&name), one_line(&words)));
                }
                // The command printed something, so Claude Code ran it without a model.
                Part::Output(_) => local_command = unanswered_command.take().or(local_command),
                Part::Shell(text) => _ = other_speech.get_or_insert_with(|| format!("! {}", one_line(&text))),
                Part::Answer(text) => _ = other_speech.get_or_insert_with(|| one_line(&text)),
                _ => {}
            }
        }
    }
    Ok(unanswered_command.or(other_speech).or(local_command).unwrap_or_default())
}

/// The start of `text`, with single spaces between its words.
fn one_line(text: &str) -> String {
    text.split_whitespace().take(MAX_TITLE_CHARS).join(" ").chars().take(MAX_TITLE_CHARS).collect()
}
