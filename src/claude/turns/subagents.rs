//! The transcripts of a conversation's subagents.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

/// Finds subagents by their conversation's id. They are in `<id>/subagents/`, but Claude 2.0 put them beside the
/// conversations, where only a file's content says whose it is. The finder lists each folder once.
#[derive(Default)]
pub struct SubagentFinder(Mutex<HashMap<PathBuf, Arc<Listing>>>);

struct Listing {
    entries: HashSet<PathBuf>,
    beside: Vec<(String, Subagent)>,
}

impl SubagentFinder {
    pub fn of(&self, transcript: &Path) -> io::Result<Vec<Subagent>> {
        let listing = self.listing(transcript.parent().unwrap_or(transcript))?;
        let own = listing.beside.iter().filter(|(id, _)| records::conversation_id(transcript) == Some(id));
        let mut subagents = Vec::new();
        let dir = transcript.with_extension("");
        if listing.entries.contains(&dir) && fs::is_dir(&dir.join("subagents"))? {
            for entry in fs::walk(&dir.join("subagents")) {
                subagents.extend(Subagent::at(entry?.into_path()));
            }
        }
        subagents.extend(own.map(|(_, subagent)| subagent.clone()));
        Ok(subagents)
    }

    /// The subagents in a folder of `projects/` whose conversation is not there, by its id.
    pub fn orphans(&self, folder: &Path) -> io::Result<Vec<(String, Vec<Subagent>)>> {
        let listing = self.listing(folder)?;
        let named = listing.entries.iter().map(|entry| path::name(entry));
        let ids: BTreeSet<_> = named.chain(listing.beside.iter().map(|(id, _)| id.as_str())).collect();
        let mut orphans = Vec::new();
        for id in ids.into_iter().filter(|id| records::is_conversation_id(id)) {
            let transcript = folder.join(format!("{id}.jsonl"));
            if !listing.entries.contains(&transcript) {
                orphans.push((id.to_owned(), self.of(&transcript)?));
            }
        }
        orphans.retain(|(_, subagents)| !subagents.is_empty());
        Ok(orphans)
    }

    fn listing(&self, folder: &Path) -> io::Result<Arc<Listing>> {
        if let Some(known) = self.0.lock().get(folder) {
            return Ok(Arc::clone(known));
        }
        let entries = fs::entries(folder)?;
        let listing = Arc::new(Listing { beside: with_their_ids(&entries)?, entries: entries.into_iter().collect() });
        self.0.lock().insert(folder.into(), Arc::clone(&listing));
        Ok(listing)
    }
}

fn with_their_ids(entries: &[PathBuf]) -> io::Result<Vec<(String, Subagent)>> {
    let mut found = Vec::new();
    for subagent in entries.iter().cloned().filter_map(Subagent::at) {
        match records::origin(&subagent.file) {
            Ok(origin) => found.extend(origin.and_then(|origin| Some((origin.id?, subagent)))),
            // A file without a single whole record has nothing to add to any conversation.
            Err(e) if e.kind() == io::ErrorKind::InvalidData => {}
            Err(e) => return Err(e),
        }
    }
    Ok(found)
}
