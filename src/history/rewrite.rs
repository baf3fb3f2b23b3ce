//! Changing the paths inside a line, and not a byte else.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use memchr::memmem::Finder;
use serde_json::value::RawValue;

use super::{Relocation, Transfer};
use crate::claude::entries::PROJECTS;
use crate::claude::records::{self, Record};

/// A line, with the JSON strings in it that are to be replaced.
pub struct Edited<'a> {
    line: &'a [u8],
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Edited<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Self { line, edits: Vec::new() }
    }

    /// Offers `change` each string within `field`, which is a part of this line.
    pub fn edit(&mut self, field: &'a RawValue, change: impl Fn(&str) -> Option<String>) {
        let mut at = field.get().as_ptr().addr() - self.line.as_ptr().addr();
        let end = at + field.get().len();
        while let Some(quote) = memchr::memchr(b'"', &self.line[at..end]) {
            let start = at + quote;
            let mut tokens = serde_json::Deserializer::from_slice(&self.line[start..end]).into_iter::<&RawValue>();
            let Some(Ok(token)) = tokens.next() else { break };
            at = start + token.get().len();
            if let Some(changed) = records::string(token).and_then(|text| change(&text)) {
                self.edits.push((start..at, serde_json::Value::String(changed).to_string()));
            }
        }
    }

    pub fn write_to(mut self, output: &mut impl Write) -> io::Result<()> {
        self.edits.sort_by_key(|(range, _)| range.start);
        let mut done = 0;
        for (range, replacement) in &self.edits {
            output.write_all(&self.line[done..range.start])?;
            output.write_all(replacement.as_bytes())?;
            done = range.end;
        }
        output.write_all(&self.line[done..])
    }
}

pub struct Rewriter<'a> {
    relocation: &'a Relocation,
    /// The source's `projects/` and the destination's, as a system prompt spells them.
    projects: (String, String),
    /// The folders under `projects/` whose names change.
    folders: HashMap<String, String>,
    /// A line that holds none of these needs no parsing.
    clues: Vec<Finder<'static>>,
}

impl<'a> Rewriter<'a> {
    pub fn new(transfer: &'a Transfer, folders: HashMap<String, String>) -> Self {
        let projects = |dir: &Path| format!("{}/{PROJECTS}/", dir.display());
        let projects = (projects(&transfer.from.known_as), projects(&transfer.to.known_as));
        let old_folders = transfer.relocation.old_folders().map(|old| old.to_string_lossy().into_owned());
        // JSON has more than one way to spell the other characters.
        let clue = |path: String| {
            let plain = path.split(|c: char| !c.is_ascii() || c.is_control() || "\"\\".contains(c)).next();
            Finder::new(plain.unwrap_or_default()).into_owned()
        };
        let clues = old_folders.chain([projects.0.clone()]).map(clue).collect();
        Self { relocation: &transfer.relocation, projects, folders, clues }
    }

    pub fn folder<'n>(&'n self, name: &'n str) -> &'n str {
        self.folders.get(name).map_or(name, String::as_str)
    }

    pub fn path(&self, text: &str) -> Option<String> {
        Some(self.relocation.moved(Path::new(text))?.to_string_lossy().into_owned())
    }

    pub fn record<'l>(&self, line: &'l [u8]) -> Edited<'l> {
        let mut edited = Edited::new(line);
        if self.clues.iter().any(|clue| clue.find(line).is_some())
            && let Some(record) = records::parse::<Record>(line)
        {
            for field in record.cwd.into_iter().chain(record.rewind_paths()) {
                edited.edit(field, |text| self.path(text));
            }
            if let Some(prompt) = record.system_prompt() {
                edited.edit(prompt, |text| self.memory_folders(text));
            }
        }
        edited
    }

    fn memory_folders(&self, text: &str) -> Option<String> {
        let (from, to) = &self.projects;
        let (before, rest) = text.split_once(from)?;
        let moved = |piece: &str| {
            let (folder, rest) = piece.split_at(piece.find('/').unwrap_or(0));
            format!("{to}{}{rest}", self.folder(folder))
        };
        Some(before.to_owned() + &rest.split(from).map(moved).collect::<String>())
    }
}
