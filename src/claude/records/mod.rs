//! Which files are transcripts, and where each belongs: its first folder, its moves and its plans.

mod path_fields;
mod prompt;

use std::collections::HashSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use memchr::memmem::Finder;
pub use path_fields::TranscriptRecord;
pub use prompt::Prompt;
use serde::Deserialize;
use serde_json::json;

use super::folder;
pub use super::json::{parse, string};
use super::reader::{Detail, Escaped, Marks, Part, Reader, TranscriptLine};
use crate::os::lines::LONGEST_LINE;
use crate::os::{fs, path};

/// What the first record with a `cwd` says of its conversation.
#[derive(Deserialize)]
pub struct Origin {
    pub cwd: PathBuf,
    /// Differs from the file's name in a copy under a new id.
    #[serde(rename = "sessionId")]
    pub id: Option<String>,
}

/// `None` for Claude's scratch files, which hold no turn. A file without a single record is an error.
pub fn origin(transcript: &Path) -> io::Result<Option<Origin>> {
    let mut reader = Reader::open(transcript)?;
    let mut is_readable = reader.metadata().len() == 0;
    while let Some(line) = reader.next_line()?.filter(|line| line.bytes.len() < LONGEST_LINE) {
        if !line.is_record() {
            continue;
        }
        if let Some(cwd) = line.cwd {
            return Ok(Some(Origin { cwd: cwd.decode().into(), id: line.conversation.map(Escaped::decode) }));
        }
        is_readable = true;
    }
    if is_readable { Ok(None) } else { Err(fs::error(transcript, io::ErrorKind::InvalidData, "holds no record")) }
}

/// The `uuid` of the first turn, which a branch has in common with the conversation that it came from.
pub fn first_uuid(transcript: &Path) -> io::Result<Option<String>> {
    Reader::open(transcript)?.find_map("\"uuid\"", |line| line.whole(line.uuid))
}

/// A move of a conversation to another folder, by `/cd` or into a worktree.
pub struct Relocation {
    pub cwd: PathBuf,
    /// The time of the next record that has one. Claude writes that as it moves.
    pub time: Option<SystemTime>,
}

impl Relocation {
    /// The latest time at which the move can have been made, since some writers leave out the milliseconds.
    pub fn latest(&self) -> Option<SystemTime> {
        self.time.map(|time| time + Duration::from_secs(1))
    }
}

/// The conversation's last move, if it has made one.
pub fn relocation(transcript: &Path) -> io::Result<Option<Relocation>> {
    let mut reader = Reader::open(transcript)?;
    let mut last_move: Option<(String, u64)> = None;
    while let Some(cwd) = reader.find_map("\"relocatedCwd\"", |line| line.whole(line.relocated_cwd))? {
        // Claude repeats the record, which is no new move.
        if last_move.as_ref().is_none_or(|(known, _)| *known != cwd) {
            last_move = Some((cwd, reader.position()));
        }
    }
    let Some((cwd, position)) = last_move else { return Ok(None) };
    reader.seek(position);
    let time = reader.find_map("\"timestamp\"", |line| line.time())?;
    Ok(Some(Relocation { cwd: cwd.into(), time }))
}

/// The worktree that Claude made for the conversation, if its last turn ran there. `/exit` files such a conversation under
/// the main checkout, also where the worktree is kept.
pub fn last_worktree(transcript: &Path) -> io::Result<Option<PathBuf>> {
    let mut reader = Reader::open(transcript)?;
    let mut worktree = None;
    reader.for_each("\"worktreePath\"", |line| worktree = line.whole(line.worktree).or(worktree.take()))?;
    let Some(worktree) = worktree.map(PathBuf::from) else { return Ok(None) };
    let is_turn = |line: &TranscriptLine| {
        line.is_reply() || line.parts(Detail::Speech).iter().any(|part| matches!(part, Part::Prompt(_)))
    };
    let cwd = reader.rfind_map(|line| if is_turn(&line) { line.whole(line.cwd) } else { None })?;
    Ok(cwd.is_some_and(|cwd| Path::new(&cwd).starts_with(&worktree)).then_some(worktree))
}

/// Records in a closed conversation that it goes on in `cwd`, as Claude's `/cd` does.
pub fn append_relocation(transcript: &Path, cwd: &Path) -> io::Result<()> {
    let id = conversation_id(transcript);
    let relocated = json!({"type": "relocated", "sessionId": id, "relocatedCwd": folder::spelling(cwd)});
    // Without this, a resume would enter the worktree that the conversation was in.
    let left_worktree = json!({"type": "worktree-state", "worktreeSession": null, "sessionId": id});
    let mut file = fs_err::OpenOptions::new().read(true).append(true).open(transcript)?;
    let mut last_byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last_byte)?;
    let end_of_torn_line = if last_byte == *b"\n" { "" } else { "\n" };
    file.write_all(format!("{end_of_torn_line}{relocated}\n{left_worktree}\n").as_bytes())
}

pub fn is_transcript(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}

/// The id in the name of a transcript that Claude would resume. It takes only `<uuid>.jsonl`.
pub fn conversation_id(transcript: &Path) -> Option<&str> {
    path::name(transcript).strip_suffix(".jsonl").filter(|id| is_conversation_id(id))
}

pub fn is_conversation_id(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// The slugs by which a transcript names its plans.
pub fn plan_slugs(transcript: &Path) -> io::Result<HashSet<String>> {
    let mut reader = Reader::open(transcript)?;
    let mut slugs = HashSet::new();
    while let Some(slug) = reader.find_map(&SlugOtherThan(&slugs), |line| line.whole(line.slug))? {
        slugs.insert(slug);
    }
    Ok(slugs)
}

/// Most records repeat the slug, so only a line that may name a new one is worth reading.
struct SlugOtherThan<'a>(&'a HashSet<String>);

impl Marks for SlugOtherThan<'_> {
    fn find_in(&self, bytes: &[u8]) -> Option<usize> {
        static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"slug\""));
        KEY.find_iter(bytes).find(|&key| {
            // The value of `"slug": "value"` follows the third quote.
            let value = bytes[key..].split(|&byte| byte == b'"').nth(3).and_then(|value| str::from_utf8(value).ok());
            value.is_some_and(|value| !self.0.contains(value))
        })
    }
}

/// A plan is `<slug>.md`, or a subagent's `<slug>-agent-<id>.md`.
pub fn plan_slug_of(plan: &Path) -> &str {
    path::name(plan).split('.').next().and_then(|stem| stem.split("-agent-").next()).unwrap_or_default()
}
