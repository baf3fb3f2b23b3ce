//! The one reader of transcripts. [`TranscriptLine`] understands a line, and [`Reader`] finds the lines to read.
//!
//! Most questions concern a few lines of a large file. Searching the raw bytes for [`Marks`] is many times quicker than
//! reading each line, so only the lines with a mark are read.

mod line;
mod parts;
mod scan;
mod tokens;
mod usage;

use std::fs::Metadata;
use std::io;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
pub use line::{LineKind, TitleKind, TranscriptLine, fingerprint};
use memchr::{memchr, memmem, memrchr};
pub use parts::{Detail, Part, Speaker};
use regex::bytes::{Regex, RegexBuilder};
pub use scan::Escaped;
pub use tokens::Tokens;

use crate::os::lines::Lines;

pub struct Reader(Lines);

impl Reader {
    pub fn open(transcript: &Path) -> io::Result<Self> {
        Lines::open(transcript).map(Self)
    }

    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// Where in the file the next line starts.
    pub fn position(&self) -> u64 {
        self.0.position()
    }

    pub fn seek(&mut self, position: u64) {
        self.0.seek(position);
    }

    pub fn next_line(&mut self) -> io::Result<Option<TranscriptLine<'_>>> {
        Ok(self.0.read()?.map(TranscriptLine::read))
    }

    /// The next line, read only if it may have parts at this level of detail.
    pub fn next_line_for(&mut self, detail: Detail) -> io::Result<Option<TranscriptLine<'_>>> {
        Ok(self.0.read()?.map(|bytes| TranscriptLine::read_for(detail, bytes)))
    }

    /// Some whole lines, unread, for a caller that searches them for several things.
    pub fn next_block(&mut self) -> io::Result<Option<&[u8]>> {
        self.0.read_block()
    }

    /// The first answer that `pick` gives for a line with a mark. The reader is left after that line.
    pub fn find_map<T>(
        &mut self,
        marks: &(impl Marks + ?Sized),
        mut pick: impl FnMut(TranscriptLine) -> Option<T>,
    ) -> io::Result<Option<T>> {
        loop {
            let block_start = self.position();
            let Some(block) = self.0.read_block()? else { return Ok(None) };
            let found =
                marked_lines(block, marks).find_map(|line| Some((line.end, pick(TranscriptLine::read(&block[line]))?)));
            if let Some((line_end, answer)) = found {
                self.seek(block_start + line_end as u64);
                return Ok(Some(answer));
            }
        }
    }

    /// Visits each remaining line that has a mark.
    pub fn for_each(&mut self, marks: &(impl Marks + ?Sized), mut visit: impl FnMut(TranscriptLine)) -> io::Result<()> {
        while let Some(block) = self.0.read_block()? {
            for line in marked_lines(block, marks) {
                visit(TranscriptLine::read(&block[line]));
            }
        }
        Ok(())
    }

    /// The last answer that `pick` gives for any line. It reads from the end of the file, in growing steps.
    pub fn rfind_map<T>(&mut self, mut pick: impl FnMut(TranscriptLine) -> Option<T>) -> io::Result<Option<T>> {
        let mut end = self.metadata().len();
        // Just under what the first read after a seek brings, so that one read is usually enough.
        let mut step = 8000;
        while end > 0 {
            let start = end.saturating_sub(step);
            for position in self.line_starts(start..end)?.into_iter().rev() {
                self.seek(position);
                if let Some(answer) = self.next_line()?.and_then(&mut pick) {
                    return Ok(Some(answer));
                }
            }
            end = start;
            step = step.saturating_mul(4);
        }
        Ok(None)
    }

    /// The positions of the lines that start within `range`.
    fn line_starts(&mut self, range: Range<u64>) -> io::Result<Vec<u64>> {
        self.seek(range.start.saturating_sub(1));
        if range.start > 0 {
            // The rest of a line that started before the range.
            self.0.read()?;
        }
        let mut starts = Vec::new();
        while self.position() < range.end {
            starts.push(self.position());
            if self.0.read()?.is_none() {
                break;
            }
        }
        Ok(starts)
    }
}

/// Bytes that every line of interest holds. Other lines may hold them too.
pub trait Marks {
    /// The position of any byte of the first mark.
    fn find_in(&self, bytes: &[u8]) -> Option<usize>;
}

impl Marks for str {
    fn find_in(&self, bytes: &[u8]) -> Option<usize> {
        memmem::find(bytes, self.as_bytes())
    }
}

impl Marks for Regex {
    fn find_in(&self, bytes: &[u8]) -> Option<usize> {
        self.shortest_match(bytes)?.checked_sub(1)
    }
}

/// A text that starts with a quote makes the search four times slower, since JSON is full of quotes.
pub fn any_of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Regex {
    let pattern = texts.into_iter().map(|text| regex::escape(text.as_ref())).join("|");
    RegexBuilder::new(&pattern).size_limit(usize::MAX).build().expect("every text is escaped")
}

/// Where in `block` the lines are that hold a mark.
pub fn marked_lines(block: &[u8], marks: &(impl Marks + ?Sized)) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let mark = end + marks.find_in(&block[end..])?;
        let start = memrchr(b'\n', &block[..mark]).map_or(0, |newline| newline + 1);
        end = memchr(b'\n', &block[mark..]).map_or(block.len(), |newline| mark + newline + 1);
        Some(start..end)
    })
}

#[test]
fn reading_backwards_meets_every_line_once() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Most lengths divide the steps, so that lines start right on a step's bounds.
        let lengths = (0..rng.usize(..40)).filter_map(|_| rng.choice([1, 4000, 8000, 32_000])).collect_vec();
        let file = tempfile::NamedTempFile::new().unwrap();
        let text: String = lengths.iter().map(|length| " ".repeat(length - 1) + "\n").collect();
        io::Write::write_all(&mut &file, text.as_bytes()).unwrap();
        let mut met = Vec::new();
        let note = |line: TranscriptLine| {
            met.insert(0, line.bytes.len());
            None::<()>
        };
        Reader::open(file.path()).unwrap().rfind_map(note).unwrap();
        assert_eq!(met, lengths, "seed {seed}");
    }
}
