//! The lines of transcripts and of the prompt history.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::os::fs;

/// A longer line comes in pieces of at least this size, which do not parse.
pub const LONGEST_LINE: usize = 256 << 20;
const CHUNK: usize = 1 << 16;

/// Streams a file line by line, each with its newline if it has one.
pub struct Lines {
    file: fs_err::File,
    buffer: Vec<u8>,
    /// Where the next line starts in the buffer.
    start: usize,
    pub metadata: std::fs::Metadata,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, metadata) = fs::open(path)?;
        Ok(Self { file, buffer: Vec::new(), start: 0, metadata })
    }

    pub fn read(&mut self) -> io::Result<Option<&[u8]>> {
        let mut searched = self.start;
        let end = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                break searched + at + 1;
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            searched = self.buffer.len();
            if searched >= LONGEST_LINE || self.refill()? == 0 {
                break searched;
            }
        };
        let line = &self.buffer[std::mem::replace(&mut self.start, end)..end];
        Ok((!line.is_empty()).then_some(line))
    }

    fn refill(&mut self) -> io::Result<usize> {
        let held = self.buffer.len();
        self.buffer.try_reserve(CHUNK).map_err(|e| fs::error(self.file.path(), ErrorKind::OutOfMemory, e))?;
        self.buffer.resize(held + CHUNK, 0);
        let added = self.file.read(&mut self.buffer[held..])?;
        self.buffer.truncate(held + added);
        Ok(added)
    }
}

/// The fields of a transcript's record that concern us. They borrow from the line, so that one can
/// be replaced in place.
#[derive(Deserialize)]
pub struct Record<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    pub uuid: Option<&'a RawValue>,
    #[serde(borrow)]
    pub cwd: Option<&'a RawValue>,
    /// Names the conversation's plan.
    #[serde(borrow)]
    pub slug: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
    #[serde(borrow)]
    snapshot: Option<&'a RawValue>,
    #[serde(borrow)]
    backup: Option<&'a RawValue>,
    #[serde(rename = "trackingPath", borrow)]
    tracking_path: Option<&'a RawValue>,
}

impl<'a> Record<'a> {
    /// The parts of a file-history record that name files and folders for rewind.
    pub fn rewind_paths(&self) -> impl Iterator<Item = &'a RawValue> {
        let is_file_history = self.kind.is_some_and(|kind| kind.get().starts_with("\"file-history"));
        [self.snapshot, self.backup, self.tracking_path].into_iter().flatten().filter(move |_| is_file_history)
    }

    /// The system prompt that is replayed on resume. It names the memory folder.
    pub fn system_prompt(&self) -> Option<&'a RawValue> {
        #[derive(Deserialize)]
        struct Attachment<'a> {
            #[serde(rename = "systemPrompt", borrow)]
            system_prompt: &'a RawValue,
        }
        Some(serde_json::from_str::<Attachment>(self.attachment?.get()).ok()?.system_prompt)
    }
}

/// A line of the prompt history.
#[derive(Deserialize)]
pub struct Prompt<'a> {
    #[serde(borrow)]
    pub project: &'a RawValue,
    #[serde(default)]
    pub timestamp: f64,
    #[serde(default, rename = "pastedContents")]
    pastes: BTreeMap<String, Paste>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Paste {
    Cached {
        #[serde(rename = "contentHash")]
        hash: String,
    },
    Inline(IgnoredAny),
}

impl Prompt<'_> {
    /// The files of the paste cache that this prompt needs.
    pub fn paste_files(&self) -> impl Iterator<Item = String> {
        self.pastes.values().filter_map(|paste| match paste {
            Paste::Cached { hash } => Some(format!("{hash}.txt")),
            Paste::Inline(_) => None,
        })
    }
}

/// A line as `T`, unless it is torn, not UTF-8, or something else.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Option<T> {
    let text = str::from_utf8(line).ok().filter(|text| text.trim_start().starts_with('{'))?;
    serde_json::from_str(text).ok()
}

pub fn string(field: &RawValue) -> Option<String> {
    serde_json::from_str(field.get()).ok()
}

/// What the first record with a `cwd` says of its conversation.
#[derive(Deserialize)]
pub struct Origin {
    pub cwd: PathBuf,
    /// Differs from the file's name in a copy under a new id.
    #[serde(rename = "sessionId")]
    pub id: Option<String>,
}

pub fn origin(transcript: &Path) -> io::Result<Option<Origin>> {
    let mut lines = Lines::open(transcript)?;
    while let Some(line) = lines.read()?.filter(|line| line.len() < LONGEST_LINE) {
        if let Ok(origin) = serde_json::from_slice(line) {
            return Ok(Some(origin));
        }
    }
    Ok(None)
}

pub fn is_transcript(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}
