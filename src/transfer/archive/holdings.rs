//! What a backup holds, by digest, to tell whether another has all of it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::keys::LARGEST;
use super::manifest::SETUP;
use super::unpack;
use crate::claude::entries::{PER_CONVERSATION, PROJECTS, PROMPTS, STATE};
use crate::claude::reader::TranscriptLine;
use crate::claude::records::{self, Prompt};
use crate::claude::state::SERVERS;
use crate::store::inventory::PRIVATE_SERVERS;

#[derive(Default)]
pub struct Holdings {
    files: Vec<PathBuf>,
    /// The digest of each file's name, and of each turn, prompt, server or line in it, with its place in `files`.
    digests: HashMap<u64, usize>,
}

impl Holdings {
    /// `None` unless the file is a backup of ours.
    pub fn of(backup: &Path) -> io::Result<Option<Self>> {
        let mut holdings = Self::default();
        let is_backup = unpack::each_file(backup, |name, content| {
            holdings.files.push(name.into());
            each_digest(name, content, |digest| _ = holdings.digests.insert(digest, holdings.files.len() - 1))
        })?;
        Ok(is_backup.then_some(holdings))
    }

    /// The files that hold something which the backup `other` lacks.
    pub fn beyond(mut self, other: &Path) -> io::Result<Vec<PathBuf>> {
        unpack::each_file(other, |name, content| {
            each_digest(name, content, |digest| _ = self.digests.remove(&digest))
        })?;
        Ok(self.digests.into_values().sorted().dedup().map(|place| self.files[place].clone()).collect())
    }
}

/// A digest must outlast a rename and a move to another machine, so none covers a project's path.
fn each_digest(name: &Path, content: &mut dyn Read, mut visit: impl FnMut(u64)) -> io::Result<()> {
    if name.ends_with(STATE) || name.ends_with(PRIVATE_SERVERS) {
        let state: Value = serde_json::from_reader(BufReader::new(content))?;
        let projects = state["projects"].as_object().into_iter().flat_map(|projects| projects.values());
        let servers = projects.chain([&state]).filter_map(|holder| holder[SERVERS].as_object()).flatten();
        servers.for_each(|server| visit(digest(server)));
        return Ok(());
    }
    let top = name.iter().nth(1).and_then(|top| top.to_str()).unwrap_or_default();
    let is_history = !name.starts_with(SETUP);
    // This drops the part's name, and the folder that is named after a path.
    let depth = match top {
        _ if !is_history => 2,
        PROJECTS => 3,
        _ => 1,
    };
    let file = digest(name.iter().skip(depth).collect::<PathBuf>());
    visit(file);
    // Claude rewrites a conversation's tasks as it goes, and only their latest state counts.
    if is_history && PER_CONVERSATION.contains(&top) {
        return Ok(());
    }
    let is_transcript = is_history && top == PROJECTS && records::is_transcript(name);
    let mut content = BufReader::with_capacity(1 << 17, content);
    let mut line = Vec::new();
    while content.by_ref().take(LARGEST).read_until(b'\n', &mut line)? > 0 {
        if is_transcript {
            TranscriptLine::read(&line).uuid.into_iter().for_each(|uuid| visit(digest((file, uuid.0))));
        } else if top == PROMPTS
            && let Some(prompt) = records::parse::<Prompt>(&line)
        {
            visit(digest((prompt.time(), prompt.conversation())));
        } else {
            visit(digest((file, line.trim_ascii_end())));
        }
        line.clear();
    }
    Ok(())
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
