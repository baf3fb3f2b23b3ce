//! What was said in a transcript, and what it is called.

use std::ops::ControlFlow;

use memchr::memmem;

use super::scan::{self, Scalar, Segment};

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    User,
    Claude,
    /// A tool call, its output, or a command or shell line of the user's.
    Tool,
}

/// Where a title comes from. A later kind beats an earlier one, and of one kind the last counts.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum TitleKind {
    Summary,
    Generated,
    Custom,
}

/// Every line with a title holds one of these.
pub const TITLE_MARKS: [&str; 2] = ["Title\"", "\"summary\""];

/// What a person would read in one line. The texts are still escaped.
#[derive(Default)]
pub struct TranscriptLine<'a> {
    pub texts: Vec<(Speaker, &'a [u8])>,
    pub title: Option<(TitleKind, &'a [u8])>,
}

#[derive(Default)]
struct Block<'a> {
    kind: &'a [u8],
    text: Option<&'a [u8]>,
    /// The strings in a tool call or its result.
    tool_texts: Vec<&'a [u8]>,
}

impl<'a> TranscriptLine<'a> {
    pub fn read(line: &'a [u8], with_tools: bool) -> Self {
        use Segment::{Index, Key};
        // Most of a transcript's bytes are in such lines, and two searches are quicker than a scan.
        let is_only_a_tool =
            || memmem::find(line, b"\"tool_use").is_some() && memmem::find(line, b"\"text\"").is_none();
        if !with_tools && is_only_a_tool() {
            return Self::default();
        }
        let (mut kind, mut role, mut title, mut is_notice) = (None, None, None, false);
        let mut blocks: Vec<Block> = Vec::new();
        scan::scalars(line, |path, scalar| {
            let text = if let Scalar::Text(text) = scalar { text } else { b"" };
            match path {
                [Key(b"attachment"), ..] => is_notice = true,
                [Key(b"type")] => kind = Some(text),
                [Key(b"isMeta" | b"isCompactSummary" | b"isSidechain" | b"isApiErrorMessage")] => {
                    is_notice |= scalar == Scalar::True
                }
                [Key(b"rowSource")] => is_notice |= text == b"harness",
                [Key(b"origin"), Key(b"kind")] => is_notice |= text == b"task-notification",
                [Key(b"customTitle")] => title = Some((TitleKind::Custom, text)),
                [Key(b"aiTitle")] => title = Some((TitleKind::Generated, text)),
                [Key(b"summary")] => title = Some((TitleKind::Summary, text)),
                [Key(b"message"), Key(b"role")] => role = Some(text),
                [Key(b"message"), Key(b"content")] => {
                    blocks.push(Block { kind: b"text", text: Some(text), ..Block::default() })
                }
                [Key(b"message"), Key(b"content"), Index(index), within @ ..] => {
                    blocks.resize_with(blocks.len().max(index + 1), Block::default);
                    match within {
                        [Key(b"type")] => blocks[*index].kind = text,
                        [Key(b"text")] => blocks[*index].text = Some(text),
                        [Key(b"name" | b"content")]
                        | [Key(b"input"), ..]
                        | [Key(b"content"), Index(_), Key(b"text")] => {
                            blocks[*index].tool_texts.extend(with_tools.then_some(text));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
            let kinds: [&[u8]; 5] = [b"user", b"assistant", b"custom-title", b"ai-title", b"summary"];
            is_notice |= kind.is_some_and(|kind| !kinds.contains(&kind));
            if is_notice { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        // The type may come after the message, and so be missing from a torn line.
        let speaker = match kind.or(role) {
            _ if is_notice => return Self::default(),
            Some(b"user") => Speaker::User,
            Some(b"assistant") => Speaker::Claude,
            _ => return Self { texts: Vec::new(), title: title.filter(|(_, title)| !title.is_empty()) },
        };
        let texts = blocks.into_iter().flat_map(|block| {
            let said =
                block.text.filter(|_| block.kind == b"text").and_then(|text| Some((speaker_of(text, speaker)?, text)));
            said.into_iter().chain(block.tool_texts.into_iter().map(|text| (Speaker::Tool, text)))
        });
        Self {
            texts: texts
                .filter(|(speaker, text)| !text.is_empty() && (with_tools || *speaker != Speaker::Tool))
                .collect(),
            title: None,
        }
    }
}

/// Claude files commands and its own notices as the user's text.
fn speaker_of(text: &[u8], speaker: Speaker) -> Option<Speaker> {
    let starts =
        |starts: &[&str]| speaker == Speaker::User && starts.iter().any(|start| text.starts_with(start.as_bytes()));
    if starts(&["<command-", "<local-command-", "<bash-"]) {
        return Some(Speaker::Tool);
    }
    (!starts(&["<system-reminder>", "<task-notification>", "<ide_", "[Request interrupted by user"])).then_some(speaker)
}

/// The git branch that a line records.
pub fn branch(line: &[u8]) -> Option<String> {
    let mut branch = None;
    scan::scalars(line, |path, scalar| match (path, scalar) {
        ([Segment::Key(b"gitBranch")], Scalar::Text(text)) => {
            branch = Some(scan::unescape(text).into_owned());
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    branch.filter(|branch| !branch.is_empty())
}
