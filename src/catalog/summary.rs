//! What a list shows of a conversation.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::word::line_around;
use crate::claude::scan::unescape;
use crate::claude::turns::{self, Speaker, TITLE_MARKS, TitleKind, TranscriptLine};
use crate::os::lines::Lines;

/// Claude repeats the title near the end, so a search for it starts this far from there.
const TAIL: u64 = 1 << 16;

type Title = (TitleKind, String);

#[derive(Default)]
pub struct Summary {
    /// The title, or else the start of the first prompt.
    pub title: String,
    pub branch: Option<String>,
}

impl Summary {
    pub fn of(transcript: &Path) -> io::Result<Self> {
        let mut lines = Lines::open(transcript)?;
        let tail = lines.metadata.len().saturating_sub(TAIL);
        let (mut title, mut branch) = read_from(&mut lines, tail)?;
        // A name that the user gave beats any other, and is not always repeated.
        if tail > 0 && !title.as_ref().is_some_and(|(kind, _)| *kind == TitleKind::Custom && branch.is_some()) {
            (title, branch) = read_from(&mut lines, 0)?;
        }
        let title = title.map_or_else(|| first_prompt(&mut lines), |(_, title)| Ok(title))?;
        Ok(Self { title, branch })
    }
}

fn read_from(lines: &mut Lines, position: u64) -> io::Result<(Option<Title>, Option<String>)> {
    static MARKS: LazyLock<[Finder; 2]> = LazyLock::new(|| TITLE_MARKS.map(Finder::new));
    lines.seek(position);
    if position > 0 {
        lines.read()?;
    }
    let (mut title, mut branch) = (None::<Title>, None);
    while let Some(block) = lines.read_block()? {
        let mut marked: Vec<_> =
            MARKS.iter().flat_map(|mark| mark.find_iter(block)).map(|at| line_around(block, at)).collect();
        marked.dedup();
        for line in marked {
            let found = TranscriptLine::read(&block[line], false)
                .title
                .filter(|(kind, _)| title.as_ref().is_none_or(|(best, _)| kind >= best));
            title = found.map(|(kind, text)| (kind, start_of(text))).or(title);
        }
        let last_with_branch = memmem::rfind(block, b"\"gitBranch\"").map(|at| &block[line_around(block, at)]);
        branch = last_with_branch.and_then(turns::branch).or(branch);
    }
    Ok((title, branch))
}

/// A conversation that opens with a slash command is named after what is first said.
fn first_prompt(lines: &mut Lines) -> io::Result<String> {
    lines.seek(0);
    let mut answer = None;
    while let Some(line) = lines.read()? {
        match TranscriptLine::read(line, false).texts.first() {
            Some((Speaker::User, text)) => return Ok(start_of(text)),
            Some((_, text)) => _ = answer.get_or_insert_with(|| start_of(text)),
            None => {}
        }
    }
    Ok(answer.unwrap_or_default())
}

fn start_of(escaped: &[u8]) -> String {
    let text = unescape(&escaped[..escaped.len().min(4000)]);
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(300).collect()
}
