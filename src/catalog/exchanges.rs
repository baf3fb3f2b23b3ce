//! The exchanges of a conversation that a preview shows. An exchange is a prompt and all that answers it.

use std::io;
use std::path::Path;

use super::query::{Query, clip};
use crate::claude::turns::{Part, Speaker};
use crate::os::lines::Lines;

const MOST_EXCHANGES: usize = 10;
/// How many characters of one text are kept on either side of its match, or after its start.
const REACH: usize = 10_000;
/// An exchange with tools can go on for hours. Past this many texts, only those that match are kept.
const MOST_TEXTS: usize = 200;

/// One text of an exchange.
pub struct Excerpt {
    pub speaker: Speaker,
    pub text: String,
    pub has_match: bool,
}

/// The first exchanges that hold a word, or where none does, simply the first.
pub fn exchanges(transcript: &Path, query: &Query) -> io::Result<Vec<Excerpt>> {
    if !query.is_empty() {
        let subagents = query.subagents(transcript)?;
        for file in [transcript].into_iter().chain(subagents.iter().map(|subagent| &*subagent.file)) {
            let found = first_exchanges(file, query, |exchange| exchange.iter().any(|it| it.has_match))?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
    }
    first_exchanges(transcript, query, |exchange| !exchange.is_empty())
}

fn first_exchanges(file: &Path, query: &Query, is_wanted: fn(&[Excerpt]) -> bool) -> io::Result<Vec<Excerpt>> {
    let mut lines = Lines::open(file)?;
    let mut wanted = Vec::new();
    let mut current = Vec::new();
    while wanted.len() < MOST_EXCHANGES
        && let Some(line) = lines.read()?
    {
        let line = query.read(line);
        if line.parts().first().is_some_and(Part::is_typed) {
            let finished = std::mem::take(&mut current);
            if is_wanted(&finished) {
                wanted.push(finished);
            }
        }
        for (speaker, text) in query.texts(&line) {
            let found = query.find_in(text);
            let has_match = found.is_some();
            if current.len() < MOST_TEXTS || (has_match && current.len() < 2 * MOST_TEXTS) {
                let (text, kept) = found.unwrap_or_else(|| (text.split_near(12 * REACH).0.to_string(), 0..0));
                current.push(Excerpt { speaker, text: clip(&text, kept, (REACH, REACH)), has_match });
            }
        }
    }
    if wanted.len() < MOST_EXCHANGES && is_wanted(&current) {
        wanted.push(current);
    }
    Ok(wanted.into_iter().flatten().collect())
}
