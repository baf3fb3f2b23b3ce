//! The transcripts of a conversation's subagents.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::Deserialize;

use crate::claude::records;
use crate::os::fs::{self, Optional};
use crate::os::path;

const PREFIX: &str = "agent-";

#[derive(Clone)]
pub struct Subagent {
    pub file: PathBuf,
}

impl Subagent {
    fn at(file: PathBuf) -> Option<Self> {
        (path::name(&file).starts_with(PREFIX) && records::is_transcript(&file)).then_some(Self { file })
    }

    pub fn id(&self) -> &str {
        path::name(&self.file).trim_start_matches(PREFIX).trim_end_matches(".jsonl")
    }

    /// The id of the tool call that started the subagent, if Claude has noted that beside its transcript.
    pub(super) fn call(&self) -> io::Result<Option<String>> {
        #[derive(Deserialize)]
        struct AgentNote {
            #[serde(rename = "toolUseId")]
            call: String,
        }
        let note = fs::read_small(&self.file.with_extension("meta.json")).optional()?;
        Ok(note.and_then(|note| records::parse::<AgentNote>(&note)).map(|note| note.call))
    }
}

/// Claude 2.0 put subagents' transcripts beside the conversations', where only a file's content says which conversation
/// it belongs to. The finder reads each folder once, and remembers its subagents with their conversations' ids.
#[derive(Default)]
pub struct SubagentFinder(Mutex<HashMap<PathBuf, Vec<(String, Subagent)>>>);

impl SubagentFinder {
    pub fn of(&self, transcript: &Path) -> io::Result<Vec<Subagent>> {
        let mut subagents = Vec::new();
        let dir = transcript.with_extension("").join("subagents");
        if dir.is_dir() {
            for entry in fs::walk(&dir) {
                subagents.extend(Subagent::at(entry?.into_path()));
            }
        }
        let Some(folder) = transcript.parent() else { return Ok(subagents) };
        let mut known = self.0.lock();
        if !known.contains_key(folder) {
            known.insert(folder.into(), directly_in(folder)?);
        }
        let own = known[folder].iter().filter(|(id, _)| records::conversation_id(transcript) == Some(id));
        subagents.extend(own.map(|(_, subagent)| subagent.clone()));
        Ok(subagents)
    }
}

fn directly_in(folder: &Path) -> io::Result<Vec<(String, Subagent)>> {
    let mut found = Vec::new();
    for subagent in fs::entries(folder)?.into_iter().filter_map(Subagent::at) {
        match records::origin(&subagent.file) {
            Ok(origin) => found.extend(origin.and_then(|origin| Some((origin.id?, subagent)))),
            // A file without a single whole record has nothing to add to any conversation.
            Err(e) if e.kind() == io::ErrorKind::InvalidData => {}
            Err(e) => return Err(e),
        }
    }
    Ok(found)
}
