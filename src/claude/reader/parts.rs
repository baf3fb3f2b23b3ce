//! What a person would read in a message.

use std::borrow::Cow;

use itertools::Itertools;

/// How much of a conversation to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// What the user and Claude said to each other.
    Speech,
    /// Also tool calls, their results, the output of commands, and subagents.
    WithTools,
}

impl Detail {
    /// The detail that a `--tools` flag asks for.
    pub fn from_flag(tools: bool) -> Self {
        if tools { Self::WithTools } else { Self::Speech }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    User,
    Claude,
    Tool,
}

#[derive(Debug, PartialEq)]
pub enum Part {
    Prompt(String),
    /// A slash command, and the words after it.
    Command {
        name: String,
        words: String,
    },
    /// A line that the user ran with `!`.
    Shell(String),
    /// What a slash command or a shell line printed.
    Output(String),
    /// A message from a teammate agent, which Claude files as the user's.
    Report(String),
    Answer(String),
    Call {
        id: String,
        tool: String,
        input: Vec<Argument>,
    },
    Result {
        call: String,
        text: String,
        is_error: bool,
    },
    /// `image` or `document`, for one that came with a prompt.
    Attached(String),
    /// Here Claude replaced the earlier turns with a summary.
    Compaction,
}

/// A value at any depth of a tool's input, with the nearest key.
#[derive(Debug, PartialEq)]
pub struct Argument {
    pub key: String,
    pub value: String,
    pub is_string: bool,
}

impl Part {
    /// Whose words a search takes the part for.
    pub fn speaker(&self) -> Speaker {
        match self {
            // A bare command such as `/clear` says nothing about the conversation.
            Self::Command { words, .. } if words.is_empty() => Speaker::Tool,
            Self::Prompt(_) | Self::Command { .. } | Self::Shell(_) | Self::Attached(_) => Speaker::User,
            Self::Answer(_) => Speaker::Claude,
            Self::Output(_) | Self::Report(_) | Self::Call { .. } | Self::Result { .. } | Self::Compaction => {
                Speaker::Tool
            }
        }
    }

    /// The texts that a search looks at.
    pub fn texts(&self) -> Vec<&str> {
        let texts = match self {
            Self::Prompt(text) | Self::Shell(text) | Self::Output(text) | Self::Answer(text) => vec![text],
            Self::Report(text) | Self::Result { text, .. } => vec![text],
            Self::Command { name, words } => vec![name, words],
            Self::Call { tool, input, .. } => {
                let strings = input.iter().filter(|argument| argument.is_string).map(|argument| &argument.value);
                std::iter::once(tool).chain(strings).collect()
            }
            Self::Attached(_) | Self::Compaction => Vec::new(),
        };
        texts.into_iter().map(String::as_str).filter(|text| !text.is_empty()).collect()
    }

    /// The whole part, as it is shown.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Prompt(text) | Self::Shell(text) | Self::Output(text) | Self::Answer(text) => text.into(),
            Self::Report(text) | Self::Result { text, .. } => text.into(),
            Self::Command { name, words } if words.is_empty() => name.into(),
            Self::Command { name, words } => format!("{name} {words}").into(),
            Self::Call { input, .. } => input.iter().map(|it| format!("{}: {}", it.key, it.value)).join("\n").into(),
            Self::Attached(kind) => format!("[{kind}]").into(),
            Self::Compaction => "Claude compacted the conversation here.".into(),
        }
    }

    /// Whether the user entered it at the prompt.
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
const OTHER_TAGS: [&str; 5] = ["command-name", "command-message", "command-args", "bash-input", "task-notification"];

/// Takes apart the text of a `user` record. Claude files commands, their output and its own notices there too, in tags.
pub(super) fn of_user(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(Element { tag, content, after }) = Element::at_start_of(text.trim_ascii_start()) {
        match (tag, parts.last_mut()) {
            // What follows a notification is instructions for Claude.
            ("task-notification", _) => return parts,
            ("command-name", _) => parts.push(Part::Command { name: content.into(), words: String::new() }),
            ("command-args", Some(Part::Command { words, .. })) => *words = content.into(),
            ("command-args", _) => parts.push(Part::Prompt(content.into())),
            ("bash-input", _) => parts.push(Part::Shell(content.into())),
            _ if OUTPUTS.contains(&tag) && !content.is_empty() => parts.push(Part::Output(content.into())),
            _ => {}
        }
        text = after.trim_ascii_start();
    }
    while let Some(before) = before_trailing_notice(text) {
        text = before.trim_ascii_end();
    }
    if is_report(text) {
        parts.push(Part::Report(text.into()));
    } else if !text.trim_ascii().is_empty() && !is_interruption(text) {
        parts.push(Part::Prompt(text.into()));
    }
    parts
}

/// `<tag>content</tag>`, with one of Claude's tags.
struct Element<'a> {
    tag: &'a str,
    content: &'a str,
    after: &'a str,
}

impl<'a> Element<'a> {
    fn at_start_of(text: &'a str) -> Option<Self> {
        let (tag, rest) = text.strip_prefix('<')?.split_once('>')?;
        if !NOTICES.contains(&tag) && !OUTPUTS.contains(&tag) && !OTHER_TAGS.contains(&tag) {
            return None;
        }
        match rest.split_once(&format!("</{tag}>")) {
            Some((content, after)) => Some(Self { tag, content, after }),
            // Claude closes its notices, so the user has typed this tag.
            None if NOTICES.contains(&tag) => None,
            None => Some(Self { tag, content: rest, after: "" }),
        }
    }
}

fn before_trailing_notice(text: &str) -> Option<&str> {
    let (text, tag) = text.trim_ascii_end().strip_suffix('>')?.rsplit_once("</")?;
    if !NOTICES.contains(&tag) {
        return None;
    }
    Some(text.rsplit_once(&format!("<{tag}>"))?.0)
}

/// Whether the text is a teammate's message, before which Claude may put a line of its own.
fn is_report(text: &str) -> bool {
    let mut lines = text.trim_ascii_start().lines();
    let first = lines.find(|line| !line.starts_with("Another Claude session sent a message"));
    first.is_some_and(|line| line.starts_with("<teammate-message "))
}

/// Whether the text is only the note that Claude records when the user presses Esc.
fn is_interruption(text: &str) -> bool {
    text.starts_with("[Request interrupted by user")
        && text.split_once(']').is_some_and(|(_, after)| after.trim_ascii().is_empty())
}

#[test]
fn claudes_tags_are_taken_off_what_the_user_typed() {
    let prompt = |text: &str| vec![Part::Prompt(text.into())];
    let cases = [
        ("  indented\n", prompt("  indented\n")),
        ("<ide_selection>a</ide_selection>\nwhy?\n<system-reminder>b</system-reminder>\n", prompt("why?")),
        ("C:\\new <system-reminder>b</system-reminder>", prompt("C:\\new")),
        ("<system-reminder> is shown", prompt("<system-reminder> is shown")),
        ("<b>bold</b>", prompt("<b>bold</b>")),
        (
            "<command-name>/model</command-name>\n<command-args>opus</command-args>",
            vec![Part::Command { name: "/model".into(), words: "opus".into() }],
        ),
        ("<bash-input>ls", vec![Part::Shell("ls".into())]),
        ("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>", vec![Part::Output("a".into())]),
        ("<task-notification>done</task-notification> Read the output.", vec![]),
        ("[Request interrupted by user for tool use]\n", vec![]),
    ];
    for (text, parts) in cases {
        assert_eq!(of_user(text), parts, "{text}");
    }
}
