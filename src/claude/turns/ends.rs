//! The first and the last turn of a conversation. Its file's mtime tells neither: Claude appends records when a
//! conversation is merely opened, and a copy may be given a new one.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::line::TranscriptLine;
use super::parts::Part;
use crate::os::lines::Lines;

/// How far from the end the last turn is looked for at first.
const TAIL: u64 = 1 << 13;

/// What a turn records of its circumstances.
#[derive(Clone, Default)]
pub struct TurnFacts {
    pub time: Option<SystemTime>,
    pub branch: Option<String>,
    /// It came from `-p` or the SDK.
    pub is_scripted: bool,
}

impl TurnFacts {
    /// A slash command is no turn, or `/exit` would be one.
    fn of(line: &[u8]) -> Option<Self> {
        let line = TranscriptLine::read(line);
        let is_a_turn = |part: &Part| matches!(part, Part::Prompt(_) | Part::Shell(_) | Part::Result { .. });
        (line.is_a_reply() || line.parts().iter().any(is_a_turn)).then(|| Self {
            time: line.time(),
            branch: line.branch.filter(|branch| !branch.is_empty()).map(|branch| branch.to_string()),
            is_scripted: line.entrypoint.is_some_and(|entrypoint| entrypoint.0.starts_with(b"sdk")),
        })
    }
}

pub fn first_turn(transcript: &Path) -> io::Result<Option<TurnFacts>> {
    let mut lines = Lines::open(transcript)?;
    while let Some(line) = lines.read()? {
        if let Some(turn) = TurnFacts::of(line) {
            return Ok(Some(turn));
        }
    }
    Ok(None)
}

/// The last turn that has a time, since a torn one may not. Failing that, the last turn.
pub fn last_turn(transcript: &Path) -> io::Result<Option<TurnFacts>> {
    let mut lines = Lines::open(transcript)?;
    let mut timeless = None;
    let mut end = lines.metadata.len();
    let mut length = TAIL;
    while end > 0 {
        let start = end.saturating_sub(length);
        for position in line_starts(&mut lines, start, end)?.into_iter().rev() {
            lines.seek(position);
            match lines.read()?.and_then(TurnFacts::of) {
                Some(turn) if turn.time.is_some() => return Ok(Some(turn)),
                turn => timeless = timeless.or(turn),
            }
        }
        end = start;
        length = length.saturating_mul(4);
    }
    Ok(timeless)
}

/// Where the lines begin that begin after `start` and by `end`, and the file's first line if `start` is 0.
fn line_starts(lines: &mut Lines, start: u64, end: u64) -> io::Result<Vec<u64>> {
    let mut starts = if start == 0 { vec![0] } else { Vec::new() };
    lines.seek(start);
    let size = lines.metadata.len();
    while lines.read()?.is_some() && lines.position() <= end && lines.position() < size {
        starts.push(lines.position());
    }
    Ok(starts)
}
