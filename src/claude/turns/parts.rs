//! What a person would read in a message.

use memchr::memmem;

use crate::claude::scan::{Escaped, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    User,
    Claude,
    Tool,
}

pub enum Part<'a> {
    Prompt(Escaped<'a>),
    /// A slash command, and the words after it.
    Command {
        name: Escaped<'a>,
        words: Escaped<'a>,
    },
    /// A line that the user ran with `!`.
    Shell(Escaped<'a>),
    /// What a slash command or a shell line printed.
    Output(Escaped<'a>),
    Answer(Escaped<'a>),
    /// The input is every value in it, each with the nearest key.
    Call {
        id: Escaped<'a>,
        tool: Escaped<'a>,
        input: Vec<(Escaped<'a>, Scalar<'a>)>,
    },
    Result {
        call: Escaped<'a>,
        texts: Vec<Escaped<'a>>,
        is_error: bool,
    },
    /// An image or a document that came with a prompt.
    Attached(Escaped<'a>),
    /// Here Claude replaced the earlier turns with a summary.
    Compaction,
}

impl<'a> Part<'a> {
    /// Its texts, each with whose it is.
    pub fn texts(&self) -> Vec<(Speaker, Escaped<'a>)> {
        let of_a_tool = |text| (Speaker::Tool, text);
        match *self {
            Self::Prompt(text) | Self::Shell(text) => vec![(Speaker::User, text)],
            // Such as `/clear`, which says nothing of the conversation.
            Self::Command { name, words } if words.is_empty() => vec![of_a_tool(name)],
            Self::Command { name, words } => vec![(Speaker::User, name), (Speaker::User, words)],
            Self::Answer(text) => vec![(Speaker::Claude, text)],
            Self::Output(text) => vec![of_a_tool(text)],
            Self::Call { tool, ref input, .. } => {
                [tool].into_iter().chain(input.iter().filter_map(|(_, value)| value.text())).map(of_a_tool).collect()
            }
            Self::Result { ref texts, .. } => texts.iter().copied().map(of_a_tool).collect(),
            Self::Attached(_) | Self::Compaction => Vec::new(),
        }
    }

    pub fn is_typed(&self) -> bool {
        matches!(self, Self::Prompt(_) | Self::Command { .. } | Self::Shell(_) | Self::Attached(_))
    }
}

/// The tags around what Claude itself puts before or after a prompt.
const NOTICES: [&str; 7] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
    "session-start-hook",
    "user-prompt-submit-hook",
];
const OUTPUTS: [&str; 4] = ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];

/// Takes apart a text that is filed as the user's. Claude files commands, their output and its own notices so too.
pub(super) fn of_user(Escaped(text): Escaped<'_>) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut rest = text;
    loop {
        let next = trim_start(rest);
        let Some((tag, inner, after)) = element(next) else { break };
        match (tag, parts.last_mut()) {
            // Instructions for Claude follow it.
            ("task-notification", _) => return parts,
            ("command-name", _) => parts.push(Part::Command { name: inner, words: Escaped::default() }),
            ("command-args", Some(Part::Command { words, .. })) => *words = inner,
            ("command-args", _) => parts.push(Part::Prompt(inner)),
            ("bash-input", _) => parts.push(Part::Shell(inner)),
            _ if OUTPUTS.contains(&tag) && !inner.is_empty() => parts.push(Part::Output(inner)),
            _ => {}
        }
        rest = trim_start(after);
    }
    let typed = without_trailing_notices(rest);
    let is_an_interruption = typed.starts_with(b"[Request interrupted by user")
        && memchr::memchr(b']', typed) == Some(trim_end(typed).len() - 1);
    if !trim_start(typed).is_empty() && !is_an_interruption {
        parts.push(Part::Prompt(Escaped(typed)));
    }
    parts
}

/// If `text` starts with one of Claude's tags: the tag, what it encloses, and what follows.
fn element(text: &[u8]) -> Option<(&str, Escaped<'_>, &[u8])> {
    let text = text.strip_prefix(b"<")?;
    let tag = str::from_utf8(&text[..memchr::memchr(b'>', text)?]).ok()?;
    let is_claudes = NOTICES.contains(&tag)
        || OUTPUTS.contains(&tag)
        || matches!(tag, "command-name" | "command-message" | "command-args" | "bash-input" | "task-notification");
    if !is_claudes {
        return None;
    }
    let inner = &text[tag.len() + 1..];
    let closing = format!("</{tag}>");
    Some(match memmem::find(inner, closing.as_bytes()) {
        Some(end) => (tag, Escaped(&inner[..end]), &inner[end + closing.len()..]),
        // Claude closes its notices, so the user has typed this.
        None if NOTICES.contains(&tag) => return None,
        None => (tag, Escaped(inner), &[]),
    })
}

fn without_trailing_notices(mut text: &[u8]) -> &[u8] {
    let before_notice = |text: &[u8]| {
        let text = Some(trim_end(text)).filter(|text| text.ends_with(b">"))?;
        let tag = NOTICES.iter().find(|tag| text.ends_with(format!("</{tag}>").as_bytes()))?;
        memmem::rfind(text, format!("<{tag}>").as_bytes())
    };
    while let Some(end) = before_notice(text) {
        text = trim_end(&text[..end]);
    }
    text
}

fn trim_start(mut text: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] | [b'\\', b'n' | b'r' | b't', rest @ ..] = text {
        text = rest;
    }
    text
}

fn trim_end(mut text: &[u8]) -> &[u8] {
    // After another backslash, the letter may be a letter.
    while let [rest @ .., b' '] | [rest @ .., b'\\', b'n' | b'r' | b't'] = text
        && !rest.ends_with(b"\\")
    {
        text = rest;
    }
    text
}
