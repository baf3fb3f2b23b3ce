//! One line of a transcript: which of Claude's records it is, and the fields that concern us.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::num::NonZeroU64;
use std::time::SystemTime;

use jiff::fmt::temporal::DateTimeParser;
use memchr::memmem;

use super::parts::{self, Part, Speaker};
use super::tokens::Tokens;
use crate::claude::scan::Segment::{Index, Key};
use crate::claude::scan::{self, Escaped, Scalar, Segment};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum LineKind {
    /// A prompt, a command or a tool's result. It may have been typed while Claude worked.
    User,
    Assistant,
    Compaction,
    TurnDuration,
    Cost,
    Title(TitleKind),
    /// Names the turn that the user went back to.
    Rewind,
    #[default]
    Other,
}

/// Where a title comes from. A later kind beats an earlier one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum TitleKind {
    Summary,
    Generated,
    Custom,
}

#[derive(Default)]
pub struct TranscriptLine<'a> {
    pub(super) kind: LineKind,
    pub(super) is_torn: bool,
    /// Claude wrote it for itself, though it looks like a turn.
    is_notice: bool,
    /// It is a subagent's.
    pub(super) is_sidechain: bool,
    /// `/branch` copied it from another conversation.
    pub(super) is_branched: bool,
    pub(super) conversation: Option<Escaped<'a>>,
    pub(super) uuid: Option<Escaped<'a>>,
    /// `Some(None)` where a chain begins, and `None` if the line does not say.
    pub(super) parent: Option<Option<Escaped<'a>>>,
    /// The last line before a compaction.
    pub(super) logical_parent: Option<Escaped<'a>>,
    /// The line that a summary describes, or that a rewind went back to.
    pub(super) leaf: Option<Escaped<'a>>,
    timestamp: Option<Escaped<'a>>,
    pub(super) branch: Option<Escaped<'a>>,
    pub(super) entrypoint: Option<Escaped<'a>>,
    pub(super) title: Escaped<'a>,
    /// The subagent whose result this is.
    pub(super) agent: Option<Escaped<'a>>,
    pub(super) reply: ReplyFields<'a>,
    pub(super) cost: CostFields<'a>,
    /// Of a turn, or of all the windows that a cost record covers.
    pub(super) milliseconds: u64,
    blocks: Vec<ContentBlock<'a>>,
}

/// Each content block of a reply has a line of its own, and each line repeats these.
#[derive(Default)]
pub(super) struct ReplyFields<'a> {
    pub id: Option<Escaped<'a>>,
    pub request: Option<Escaped<'a>>,
    pub model: Escaped<'a>,
    pub tokens: Tokens,
}

#[derive(Default)]
pub(super) struct CostFields<'a> {
    /// In milliseconds since 1970.
    pub started: i64,
    /// Each model's name, tokens and dollars.
    pub models: Vec<(Escaped<'a>, Tokens, f64)>,
    pub has_unknown_price: bool,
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
        let mut line = Self::default();
        let mut kind = KindFields::default();
        line.is_torn = !scan::scalars(bytes, |path, value| line.take(&mut kind, path, value));
        // The type may come after the message, and so be missing from a torn line.
        line.kind = match (kind.kind.or(kind.role).unwrap_or_default(), kind.subtype) {
            (b"user", _) | (b"system", b"local_command") => LineKind::User,
            (b"attachment" | b"", _) if kind.is_queued_prompt => LineKind::User,
            (b"assistant", _) => LineKind::Assistant,
            (b"system", b"compact_boundary") => LineKind::Compaction,
            (b"system", b"turn_duration") => LineKind::TurnDuration,
            (b"cost-state", _) => LineKind::Cost,
            (b"custom-title", _) => LineKind::Title(TitleKind::Custom),
            (b"ai-title", _) => LineKind::Title(TitleKind::Generated),
            (b"summary", _) => LineKind::Title(TitleKind::Summary),
            (b"last-prompt", _) if kind.is_explicit => LineKind::Rewind,
            _ => LineKind::Other,
        };
        line
    }

    /// As [`Self::read`], but a line that holds only tool calls or results is left unread. Most of a transcript's
    /// bytes are in such lines, and two searches are quicker than a scan.
    pub fn read_speech(bytes: &'a [u8]) -> Self {
        // Inside a string, each of these quotes would be escaped.
        let is_a_key_or_type =
            |at: usize| bytes[..at].ends_with(b"\"type\":") || bytes[at..].starts_with(b"\"tool_use_id\":");
        let is_a_tools = memmem::find_iter(bytes, b"\"tool_use").any(is_a_key_or_type);
        if is_a_tools && memmem::find(bytes, b"\"text\"").is_none() { Self::default() } else { Self::read(bytes) }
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
                b"gitBranch" => self.branch = value.text(),
                b"entrypoint" => self.entrypoint = value.text(),
                b"customTitle" | b"aiTitle" | b"summary" => self.title = value.text().unwrap_or_default(),
                b"requestId" => self.reply.request = value.text(),
                b"durationMs" | b"totalDuration" => self.milliseconds = value.number::<f64>().unwrap_or(0.0) as u64,
                b"startTime" => self.cost.started = value.number::<f64>().unwrap_or(0.0) as i64,
                b"hasUnknownModelCost" => self.cost.has_unknown_price = is_true,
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
            [Key(b"attachment"), Key(b"type")] => kind.is_queued_prompt = value.bytes() == b"queued_command",
            [Key(b"attachment"), Key(b"prompt"), ref within @ ..] => self.take_content(within, value),
            [Key(b"attachment"), Key(b"origin"), Key(b"kind")] => self.is_notice |= value.bytes() != b"human",
            [Key(b"attachment"), Key(b"isMeta")] => self.is_notice |= is_true,
            [Key(b"origin"), Key(b"kind")] | [Key(b"attachment"), Key(b"commandMode")] => {
                self.is_notice |= value.bytes() == b"task-notification";
            }
            [Key(b"forkedFrom"), _] => self.is_branched = true,
            [Key(b"toolUseResult"), Key(b"agentId")] => self.agent = value.text(),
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

    pub fn is_a_title(&self) -> bool {
        matches!(self.kind, LineKind::Title(_))
    }

    /// Whether a model wrote it, and not Claude Code in a model's place.
    pub(super) fn is_a_reply(&self) -> bool {
        self.kind == LineKind::Assistant && !self.is_notice
    }

    pub(super) fn calls_a_tool(&self) -> bool {
        self.blocks.iter().any(|block| block.kind == b"tool_use")
    }

    /// All that a person would read in it. Thinking is left out.
    pub fn parts(&self) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        match self.kind {
            LineKind::Compaction => return vec![Part::Compaction],
            LineKind::User | LineKind::Assistant => {}
            _ => return parts,
        }
        for ContentBlock { kind, id, tool, texts, input, is_error } in &self.blocks {
            match (*kind, texts.first()) {
                // Claude itself may answer a call, as when the user denies it.
                (b"tool_result", _) => {
                    parts.push(Part::Result { call: *id, texts: texts.clone(), is_error: *is_error })
                }
                _ if self.is_notice => {}
                (b"text", Some(&text)) if self.kind == LineKind::User => parts.extend(parts::of_user(text)),
                (b"text", Some(&text)) if !text.is_empty() => parts.push(Part::Answer(text)),
                (b"tool_use" | b"server_tool_use", _) => {
                    parts.push(Part::Call { id: *id, tool: *tool, input: input.clone() });
                }
                (b"image" | b"document", _) => parts.push(Part::Attached(Escaped(kind))),
                _ => {}
            }
        }
        parts
    }

    /// What a search looks at. All that a subagent says counts as a tool's.
    pub fn texts(&self, with_tools: bool) -> Vec<(Speaker, Escaped<'a>)> {
        let texts = self.parts().into_iter().flat_map(|part| part.texts());
        let texts = texts.map(|(speaker, text)| (if self.is_sidechain { Speaker::Tool } else { speaker }, text));
        texts.filter(|(speaker, text)| !text.is_empty() && (with_tools || *speaker != Speaker::Tool)).collect()
    }
}

impl<'a> CostFields<'a> {
    fn take(&mut self, model: Escaped<'a>, key: &[u8], value: Scalar<'a>) {
        if self.models.last().is_none_or(|(last, ..)| *last != model) {
            self.models.push((model, Tokens::default(), 0.0));
        }
        let Some((_, tokens, dollars)) = self.models.last_mut() else { return };
        match tokens.named(key) {
            Some(count) => *count = value.number().unwrap_or(0),
            None if key == b"costUSD" => *dollars = value.number().unwrap_or(0.0),
            None => {}
        }
    }
}

/// Stands for an id where there are too many to keep whole.
pub(super) fn fingerprint(id: impl Hash) -> NonZeroU64 {
    NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(id)
}
