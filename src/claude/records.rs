//! Where a transcript belongs, the fields in it that a move rewrites, and the lines of the prompt history.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::folder;
use super::reader::{Detail, Escaped, Marks, Part, Reader, TranscriptLine};
use crate::os::lines::LONGEST_LINE;
use crate::os::{fs, path};

/// The fields of a transcript's record that can hold paths. They borrow from the line, so that the rewriter can replace
/// one in place. All other reading goes through [`Reader`].
#[derive(Deserialize)]
pub struct TranscriptRecord<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    cwd: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(rename = "toolUseResult", borrow)]
    tool_result: Option<&'a RawValue>,
    #[serde(borrow)]
    snapshot: Option<&'a RawValue>,
    #[serde(borrow)]
    backup: Option<&'a RawValue>,
    #[serde(rename = "trackingPath", borrow)]
    tracking_path: Option<&'a RawValue>,
    #[serde(rename = "worktreeSession", borrow)]
    worktree: Option<&'a RawValue>,
    #[serde(rename = "relocatedCwd", borrow)]
    relocated_cwd: Option<&'a RawValue>,
}

impl<'a> TranscriptRecord<'a> {
    /// The fields that hold paths in the project which Claude uses again: to resume, to rewind, and to
    /// go back into a worktree.
    pub fn project_paths(&self) -> impl Iterator<Item = &'a RawValue> {
        let is_file_history = self.kind.is_some_and(|kind| kind.get().starts_with("\"file-history"));
        let rewind = if is_file_history { [self.snapshot, self.backup, self.tracking_path] } else { [None; 3] };
        [self.cwd, self.worktree, self.relocated_cwd].into_iter().chain(rewind).flatten()
    }

    /// The folders of the files that a rewind point found gone. A window that was open during a rename finds every file
    /// gone, and with the new folder here, a rewind would delete them all. With the old one, Claude skips them.
    pub fn folders_of_vanished_files(&self) -> Vec<&'a RawValue> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Snapshot<'a> {
            #[serde(borrow)]
            tracked_file_backups: BTreeMap<String, Backup<'a>>,
        }

        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Backup<'a> {
            backup_file_name: Option<IgnoredAny>,
            version: Option<u64>,
            #[serde(borrow)]
            real_parent_dir: Option<&'a RawValue>,
        }

        let snapshot = self.snapshot.and_then(|it| parse::<Snapshot>(it.get().as_bytes()));
        let backups = snapshot.into_iter().flat_map(|it| it.tracked_file_backups.into_values());
        let vanished = backups.filter(|it| it.backup_file_name.is_none() && it.version > Some(1));
        vanished.filter_map(|it| it.real_parent_dir).collect()
    }

    /// The fields whose text may name a path under `projects/`: the system prompt names the memory
    /// folder, and a long tool result the file that holds the rest. What the user and the model said
    /// is not among them; the API checks the signature of a thinking block.
    pub fn config_dir_mentions(&self) -> impl Iterator<Item = &'a RawValue> {
        let is_tool_result = |message: &&RawValue| {
            self.kind.is_some_and(|kind| kind.get() == "\"user\"") && message.get().contains("\"tool_result\"")
        };
        [self.attachment, self.tool_result, self.message.filter(is_tool_result)].into_iter().flatten()
    }
}

/// A line of the prompt history.
#[derive(Deserialize)]
pub struct Prompt<'a> {
    #[serde(borrow)]
    pub project: &'a RawValue,
    #[serde(default)]
    pub timestamp: f64,
    #[serde(borrow, rename = "sessionId")]
    conversation: Option<&'a RawValue>,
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
    pub fn cwd(&self) -> Option<PathBuf> {
        string(self.project).map(Into::into)
    }

    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis((self.timestamp as u64).min(1 << 48))
    }

    pub fn conversation(&self) -> Option<String> {
        string(self.conversation?)
    }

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
