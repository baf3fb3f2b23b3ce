//! One line of a transcript: which of Claude's records it is, and the fields that claudebox uses.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::num::NonZeroU64;
use std::sync::LazyLock;
use std::time::SystemTime;

use jiff::fmt::temporal::DateTimeParser;
use memchr::memmem;
use regex::bytes::Regex;

use super::parts::{self, Argument, Detail, Part};
use super::scan::Segment::{Index, Key};
use super::scan::{self, Escaped, Scalar, Segment};
use super::usage::{CostFields, ReplyFields};
use crate::os::fs;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LineKind {
    /// A prompt, a command or a tool's result. It may have been typed while Claude worked.
    User,
    Assistant,
    Compaction,
    TurnDuration,
    Cost,
    Title(TitleKind),
    /// The user went back to an earlier turn.
    Rewind,
    /// Names the login that began the conversation.
    Owner,
    #[default]
    Other,
}

/// Where a title comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum TitleKind {
    Summary,
    Generated,
    Custom,
}

#[derive(Default)]
pub struct TranscriptLine<'a> {
    pub bytes: &'a [u8],
    pub kind: LineKind,
    is_torn: bool,
    /// Claude Code wrote the line for itself, though it looks like a turn.
    is_notice: bool,
    /// The line is a subagent's.
    pub is_sidechain: bool,
    /// `/branch` copied the line from another conversation.
    pub is_branched: bool,
    pub conversation: Option<Escaped<'a>>,
    pub uuid: Option<Escaped<'a>>,
    /// `Some(None)` where a chain begins, and `None` if the line does not say.
    pub parent: Option<Option<Escaped<'a>>>,
    /// The last line before a compaction.
    pub logical_parent: Option<Escaped<'a>>,
    /// The line that a summary describes, or that a rewind went back to.
    pub leaf: Option<Escaped<'a>>,
    timestamp: Option<Escaped<'a>>,
    pub cwd: Option<Escaped<'a>>,
    /// The folder that `/cd` or a worktree has moved the conversation to.
    pub relocated_cwd: Option<Escaped<'a>>,
    /// The worktree that Claude has made for the conversation, as with `-w`.
    pub worktree: Option<Escaped<'a>>,
    /// Names the conversation's plan.
    pub slug: Option<Escaped<'a>>,
    /// The ids in a [`LineKind::Owner`].
    pub account: Option<Escaped<'a>>,
    pub organization: Option<Escaped<'a>>,
    pub branch: Option<Escaped<'a>>,
    pub entrypoint: Option<Escaped<'a>>,
    /// The release of Claude Code that wrote the line.
    pub version: Option<Escaped<'a>>,
    pub title: Escaped<'a>,
    /// The subagent whose result this is.
    pub agent: Option<Escaped<'a>>,
    pub reply: ReplyFields<'a>,
    pub cost: CostFields<'a>,
    /// How long a turn took, or how long the windows that a cost record covers were open.
    pub milliseconds: u64,
    blocks: Vec<ContentBlock<'a>>,
    /// What the user said in a dialog: the reason for a refusal, or the answers to Claude's questions.
    said_in_dialog: Vec<Escaped<'a>>,
}

#[derive(Default)]
struct ContentBlock<'a> {
    kind: &'a [u8],
    id: Escaped<'a>,
    tool: Escaped<'a>,
    texts: Vec<Escaped<'a>>,
    input: Vec<(Escaped<'a>, Scalar<'a>)>,
    is_error: bool,
}

/// The fields that together tell a line's kind. They come in any order.
#[derive(Default)]
struct KindFields<'a> {
    kind: Option<&'a [u8]>,
    role: Option<&'a [u8]>,
    subtype: &'a [u8],
    is_queued_prompt: bool,
    is_explicit: bool,
}

impl<'a> TranscriptLine<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut line = Self { bytes, ..Self::default() };
        let mut kind = KindFields::default();
        line.is_torn = !scan::scalars(fs::without_bom(bytes), |path, value| line.take(&mut kind, path, value));
        // The type may come after the message, and so be missing from a torn line.
        line.kind = match (kind.kind.or(kind.role).unwrap_or_default(), kind.subtype) {
            (b"user", _) | (b"system", b"local_command") => LineKind::User,
            (b"attachment" | b"", _) if kind.is_queued_prompt => LineKind::User,
            (b"assistant", _) => LineKind::Assistant,
            (b"system", b"compact_boundary") => LineKind::Compaction,
            (b"system", b"turn_duration") => LineKind::TurnDuration,
            (b"session-owner", _) => LineKind::Owner,
            (b"cost-state", _) => LineKind::Cost,
            (b"custom-title", _) => LineKind::Title(TitleKind::Custom),
            (b"ai-title", _) => LineKind::Title(TitleKind::Generated),
            (b"summary", _) => LineKind::Title(TitleKind::Summary),
            (b"last-prompt", _) if kind.is_explicit => LineKind::Rewind,
            _ => LineKind::Other,
        };
        line
    }

    /// As [`Self::read`], but for [`Detail::Speech`] a line that holds only tool calls or results is left unread. Most
    /// of a transcript's bytes are in such lines, and two searches are quicker than a scan.
    pub fn read_for(detail: Detail, bytes: &'a [u8]) -> Self {
        static SPEECH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("text\"|userFeedback\"|answers\"").expect("it is valid"));
        // Inside a string, each of these quotes would be escaped.
        let is_key_or_type =
            |at: usize| bytes[..at].ends_with(b"\"type\":") || bytes[at..].starts_with(b"\"tool_use_id\":");
        let is_unwanted = detail == Detail::Speech
            && memmem::find_iter(bytes, b"\"tool_use").any(is_key_or_type)
            && !SPEECH.is_match(bytes);
        if is_unwanted { Self { bytes, ..Self::default() } } else { Self::read(bytes) }
    }

    fn take(&mut self, kind: &mut KindFields<'a>, path: &[Segment<'a>], value: Scalar<'a>) {
        let is_true = value == Scalar::TRUE;
        match *path {
            [Key(key)] => match key {
                b"type" => kind.kind = Some(value.bytes()),
                b"subtype" => kind.subtype = value.bytes(),
                b"explicit" => kind.is_explicit = is_true,
                b"isMeta" | b"isCompactSummary" | b"isApiErrorMessage" => self.is_notice |= is_true,
                b"rowSource" => self.is_notice |= value.bytes() == b"harness",
                b"isSidechain" => self.is_sidechain = is_true,
                b"sessionId" => self.conversation = value.text(),
                b"uuid" => self.uuid = value.text(),
                b"parentUuid" => self.parent = Some(value.text()),
                b"logicalParentUuid" => self.logical_parent = value.text(),
                b"leafUuid" => self.leaf = value.text(),
                b"timestamp" => self.timestamp = value.text(),
                b"cwd" => self.cwd = value.text(),
                b"relocatedCwd" => self.relocated_cwd = value.text(),
                b"slug" => self.slug = value.text(),
                b"accountUuid" => self.account = value.text(),
                b"organizationUuid" => self.organization = value.text(),
                b"gitBranch" => self.branch = value.text(),
                b"entrypoint" => self.entrypoint = value.text(),
                b"version" => self.version = value.text(),
                b"customTitle" | b"aiTitle" | b"summary" => self.title = value.text().unwrap_or_default(),
                b"requestId" => self.reply.request = value.text(),
                b"durationMs" | b"totalDuration" => self.milliseconds = value.number::<f64>().unwrap_or(0.0) as u64,
                b"startTime" => self.cost.started = value.number::<f64>().unwrap_or(0.0) as i64,
                b"hasUnknownModelCost" => self.cost.has_unknown_price = is_true,
                b"userFeedback" => self.said_in_dialog.extend(value.text()),
                b"content" => self.take_content(&[], value),
                _ => {}
            },
            [Key(b"message"), Key(b"content"), ref within @ ..] => self.take_content(within, value),
            [Key(b"message"), Key(b"role")] => kind.role = Some(value.bytes()),
            [Key(b"message"), Key(b"id")] => self.reply.id = value.text(),
            [Key(b"message"), Key(b"model")] => {
                self.reply.model = value.text().unwrap_or_default();
                self.is_notice |= value.bytes() == b"<synthetic>";
            }
            [Key(b"message"), Key(b"usage"), Key(key)] => {
                if let Some(count) = self.reply.tokens.named(key) {
                    *count = value.number().unwrap_or(0);
                }
            }
            [Key(b"message"), Key(b"usage"), Key(b"iterations"), Index(step), Key(key)] => {
                self.reply.take_step(step, key, value);
            }
            [Key(b"attachment"), Key(b"type")] => kind.is_queued_prompt = value.bytes() == b"queued_command",
            [Key(b"attachment"), Key(b"prompt"), ref within @ ..] => self.take_content(within, value),
            [Key(b"attachment"), Key(b"origin"), Key(b"kind")] => self.is_notice |= value.bytes() != b"human",
            [Key(b"attachment"), Key(b"isMeta")] => self.is_notice |= is_true,
            [Key(b"origin"), Key(b"kind")] | [Key(b"attachment"), Key(b"commandMode")] => {
                self.is_notice |= value.bytes() == b"task-notification";
            }
            [Key(b"worktreeSession"), Key(b"worktreePath")] => self.worktree = value.text(),
            [Key(b"forkedFrom"), _] => self.is_branched = true,
            [Key(b"toolUseResult"), Key(b"agentId")] => self.agent = value.text(),
            [Key(b"toolUseResult"), Key(b"answers"), Key(_), ..]
            | [Key(b"toolUseResult"), Key(b"annotations"), Key(_), Key(b"notes")] => {
                self.said_in_dialog.extend(value.text());
            }
            [Key(b"modelUsage"), Key(model), Key(key)] => self.cost.take(Escaped(model), key, value),
            _ => {}
        }
    }

    /// Content is a string, or an array of blocks.
    fn take_content(&mut self, path: &[Segment<'a>], value: Scalar<'a>) {
        let [Index(index), ref within @ ..] = *path else {
            if let ([], Some(text)) = (path, value.text()) {
                self.blocks.push(ContentBlock { kind: b"text", texts: vec![text], ..Default::default() });
            }
            return;
        };
        let [Key(field), ref within @ ..] = *within else { return };
        if index >= self.blocks.len() {
            self.blocks.resize_with(index + 1, ContentBlock::default);
        }
        let block = &mut self.blocks[index];
        match (field, within) {
            (b"type", []) => block.kind = value.bytes(),
            (b"id" | b"tool_use_id", []) => block.id = Escaped(value.bytes()),
            (b"name", []) => block.tool = Escaped(value.bytes()),
            (b"is_error", []) => block.is_error = value == Scalar::TRUE,
            (b"text" | b"content", []) | (b"content", [Index(_), Key(b"text")]) => block.texts.extend(value.text()),
            (b"input", _) => {
                let nearest_key = within.iter().rev().find_map(|it| if let Key(key) = it { Some(*key) } else { None });
                block.input.push((Escaped(nearest_key.unwrap_or(field)), value));
            }
            _ => {}
        }
    }

    pub fn time(&self) -> Option<SystemTime> {
        DateTimeParser::new().parse_timestamp(self.timestamp?.0).ok()?.try_into().ok()
    }

    /// Whether the line is one whole JSON object. A crash can tear a line, or leave zeros in the middle of one.
    pub fn is_record(&self) -> bool {
        let is_object = fs::without_bom(self.bytes).trim_ascii_start().starts_with(b"{");
        is_object && !self.is_torn && !self.bytes.contains(&0)
    }

    /// The text of one of the line's fields, unless the line is damaged and the field may be cut short.
    pub fn whole(&self, field: Option<Escaped>) -> Option<String> {
        let field = field?;
        self.is_record().then(|| field.decode())
    }

    /// Whether a model wrote the line, and not Claude Code in a model's place.
    pub fn is_reply(&self) -> bool {
        self.kind == LineKind::Assistant && !self.is_notice
    }

    /// The ids of the tool calls that the line makes.
    pub fn calls(&self) -> impl Iterator<Item = Escaped<'a>> {
        self.message().iter().filter(|block| matches!(block.kind, b"tool_use" | b"server_tool_use")).map(|it| it.id)
    }

    /// The ids of the tool calls whose results the line holds.
    pub fn results(&self) -> impl Iterator<Item = Escaped<'a>> {
        self.message().iter().filter(|block| block.kind == b"tool_result").map(|block| block.id)
    }

    /// All that a person would read in the line. Thinking is left out.
    pub fn parts(&self, detail: Detail) -> Vec<Part> {
        if self.kind == LineKind::Compaction {
            return vec![Part::Compaction];
        }
        let with_tools = detail == Detail::WithTools;
        let mut parts = Vec::new();
        for block in self.message() {
            match (block.kind, block.texts.first()) {
                // A notice too may answer a call, as when the user denies it.
                (b"tool_result", _) if with_tools => parts.push(block.result()),
                _ if self.is_notice => {}
                (b"text", Some(text)) if self.kind == LineKind::User => parts.extend(parts::of_user(&text.decode())),
                (b"text", Some(text)) if !text.is_empty() => parts.push(Part::Answer(text.decode())),
                (b"tool_use" | b"server_tool_use", _) if with_tools => parts.push(block.call()),
                (b"image" | b"document", _) => parts.push(Part::Attached(Escaped(block.kind).decode())),
                _ => {}
            }
        }
        if self.kind == LineKind::User {
            parts.extend(self.said_in_dialog.iter().filter(|it| !it.is_empty()).map(|it| Part::Prompt(it.decode())));
        }
        if !with_tools {
            parts.retain(|part| !matches!(part, Part::Output(_) | Part::Report(_)));
        }
        parts
    }

    /// Other kinds of record have a `content` too, which nobody said.
    fn message(&self) -> &[ContentBlock<'a>] {
        if matches!(self.kind, LineKind::User | LineKind::Assistant) { &self.blocks } else { &[] }
    }
}

impl ContentBlock<'_> {
    fn call(&self) -> Part {
        let argument = |&(key, value): &(Escaped, Scalar)| Argument {
            key: key.decode(),
            value: Escaped(value.bytes()).decode(),
            is_string: value.text().is_some(),
        };
        Part::Call { id: self.id.decode(), tool: self.tool.decode(), input: self.input.iter().map(argument).collect() }
    }

    fn result(&self) -> Part {
        let text = self.texts.iter().map(|text| text.decode()).reduce(|all, next| all + "\n" + &next);
        Part::Result { call: self.id.decode(), text: text.unwrap_or_default(), is_error: self.is_error }
    }
}

/// A hash that stands for an id, where there are too many ids to keep whole.
pub fn fingerprint(id: impl Hash) -> NonZeroU64 {
    NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(id)
}

#[test]
fn only_a_whole_object_is_a_record() {
    let cases = [
        ("{\"uuid\": \"a\"}\n", true),
        ("\u{feff}{\"uuid\": \"a\"}\r\n", true),
        ("{\"uuid\": \"a\", \"text\": \"torn", false),
        ("{\"uuid\": \"a\", \"text\": \"a hole \0\0\0\"}\n", false),
        ("[{\"uuid\": \"a\"}]\n", false),
        ("\n", false),
    ];
    for (line, is_record) in cases {
        assert_eq!(TranscriptLine::read(line.as_bytes()).is_record(), is_record, "{line:?}");
    }
}
