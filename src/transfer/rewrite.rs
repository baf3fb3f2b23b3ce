//! Changing the paths inside a line, and not a byte else.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use memchr::memmem::Finder;
use serde_json::value::RawValue;

use crate::claude::entries::{MEMORY, PLANS, PROJECTS};
use crate::claude::folder;
use crate::claude::records::{self, TranscriptRecord};
use crate::os::draft::Replacement;
use crate::os::lines::Lines;
use crate::resolve::PathMap;
use crate::resolve::foreign_path::is_from_windows;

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
        let mut at = self.offset_of(field);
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

    /// Takes back the edit of one string.
    fn keep(&mut self, string: &'a RawValue) {
        let at = self.offset_of(string);
        self.edits.retain(|(range, _)| range.start != at);
    }

    fn offset_of(&self, field: &'a RawValue) -> usize {
        field.get().as_ptr().addr() - self.line.as_ptr().addr()
    }

    pub fn into_bytes(self) -> Cow<'a, [u8]> {
        if self.edits.is_empty() {
            return self.line.into();
        }
        let mut bytes = Vec::new();
        // Writing to a vector cannot fail.
        _ = self.write_to(&mut bytes);
        bytes.into()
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

/// Brings the paths in a transcript's lines up to date.
pub struct Rewriter {
    pub map: PathMap,
    /// The source's `projects/` and the destination's, as Claude spells them.
    projects: (String, String),
    /// The same for `plans/`.
    plans: (String, String),
    /// A line that holds none of these needs no parsing.
    old_prefixes: Vec<Finder<'static>>,
    /// Whether the conversation's plan and saved tool output stay in the source, where the lines must go on naming them.
    pub leaves_output: bool,
}

impl Rewriter {
    pub fn new(map: PathMap, from: &Path, to: &Path) -> Self {
        let both = |name| (format!("{}/{name}/", from.display()), format!("{}/{name}/", to.display()));
        let (projects, plans) = (both(PROJECTS), both(PLANS));
        // Search for the ASCII prefix only, since JSON may escape the rest.
        let prefix = |path: String| {
            let plain = path.split(|c: char| !c.is_ascii() || c.is_control() || "\"\\".contains(c)).next();
            plain.unwrap_or_default().to_owned()
        };
        // A Windows path has several spellings, with no start in common.
        let spelled = |old: &Path| if is_from_windows(old) { String::new() } else { old.to_string_lossy().into() };
        let old_paths = map.old_paths().map(spelled);
        let prefixes: std::collections::BTreeSet<_> =
            old_paths.chain([format!("{}/", from.display())]).map(prefix).collect();
        let old_prefixes = prefixes.iter().map(|prefix| Finder::new(prefix).into_owned()).collect();
        Self { map, projects, plans, old_prefixes, leaves_output: false }
    }

    pub fn path(&self, text: &str) -> Option<String> {
        Some(folder::spelling(&self.map.moved(Path::new(text))?).into_owned()).filter(|new| new != text)
    }

    pub fn record<'l>(&self, line: &'l [u8]) -> Edited<'l> {
        let mut edited = Edited::new(line);
        if self.old_prefixes.iter().any(|prefix| prefix.find(line).is_some())
            && let Some(record) = records::parse::<TranscriptRecord>(line)
        {
            record.project_paths().for_each(|field| edited.edit(field, |text| self.path(text)));
            record.folders_of_vanished_files().into_iter().for_each(|folder| edited.keep(folder));
            if ["/projects/", "/plans/"].iter().any(|name| memchr::memmem::find(line, name.as_bytes()).is_some()) {
                record.config_dir_mentions().for_each(|field| edited.edit(field, |text| self.mentions(text)));
            }
        }
        edited
    }

    /// Brings a transcript up to date where it is, unless it is so already.
    pub fn rewrite_in_place(&self, transcript: &Path) -> io::Result<()> {
        let mut lines = Lines::open(transcript)?;
        let mut is_outdated = false;
        while !is_outdated && let Some(line) = lines.read()? {
            is_outdated = *self.record(line).into_bytes() != *line;
        }
        if !is_outdated {
            return Ok(());
        }
        let mut lines = Lines::open(transcript)?;
        let metadata = lines.metadata.clone();
        let mut draft = Replacement::of(transcript, Some(metadata.clone()), 0o600)?;
        while let Some(line) = lines.read()? {
            self.record(line).write_to(&mut *draft)?;
        }
        draft.keep_mtime(&metadata)?;
        draft.finish()
    }

    /// `text` with each path under the source's `projects/` and `plans/` leading to its copy. `None` if it has none.
    fn mentions(&self, text: &str) -> Option<String> {
        let (from, to) = &self.projects;
        let moved = |piece: &str| {
            let (folder, rest) = piece.split_at(piece.find('/').unwrap_or(0));
            let is_memory = rest.strip_prefix('/').is_some_and(|inside| inside.starts_with(MEMORY));
            if self.leaves_output && !is_memory {
                return format!("{from}{piece}");
            }
            let folder = if is_memory { self.map.memory_folder(folder) } else { self.map.folder(folder) };
            format!("{to}{folder}{rest}")
        };
        let mut pieces = text.split(from);
        let mut changed = pieces.next()?.to_owned() + &pieces.map(moved).collect::<String>();
        if !self.leaves_output {
            changed = changed.replace(&self.plans.0, &self.plans.1);
        }
        (changed != text).then_some(changed)
    }
}
