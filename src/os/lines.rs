//! Streaming a file of lines that may be torn, not text, or enormous.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use super::fs;

/// A longer line comes in pieces of at least this size, which do not parse.
pub const LONGEST_LINE: usize = 256 << 20;
/// Small enough to be still in the processor's cache when it is searched.
const CHUNK: usize = 1 << 17;
/// The first read after opening or seeking. Many callers want only a line or two.
const FIRST_CHUNK: usize = 1 << 13;
/// The size from which a buffer needs [`LARGE_BUFFER`].
const LARGE: usize = 8 << 20;

/// Only one thread at a time may hold a buffer over [`LARGE`], which bounds the process's memory.
static LARGE_BUFFER: ReentrantMutex<()> = ReentrantMutex::new(());

pub struct Lines {
    file: fs_err::File,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read from the file and not yet returned.
    start: usize,
    end: usize,
    /// Where in the file the next read begins.
    offset: u64,
    chunk: usize,
    large: Option<ReentrantMutexGuard<'static, ()>>,
    pub metadata: std::fs::Metadata,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, metadata) = fs::open(path)?;
        Ok(Self { file, buffer: Vec::new(), start: 0, end: 0, offset: 0, chunk: FIRST_CHUNK, large: None, metadata })
    }

    /// Where in the file the next line starts.
    pub fn position(&self) -> u64 {
        self.offset - (self.end - self.start) as u64
    }

    pub fn seek(&mut self, position: u64) {
        let buffer_begins = self.offset - self.end as u64;
        match position.checked_sub(buffer_begins) {
            Some(in_buffer) if position <= self.offset => self.start = in_buffer as usize,
            _ => (self.start, self.end, self.offset, self.chunk) = (0, 0, position, FIRST_CHUNK),
        }
    }

    /// The next line, with its newline if it has one.
    pub fn read(&mut self) -> io::Result<Option<&[u8]>> {
        self.read_until(|bytes| memchr::memchr(b'\n', bytes))
    }

    /// As many whole lines as one read brings, and at least one.
    pub fn read_block(&mut self) -> io::Result<Option<&[u8]>> {
        self.read_until(|bytes| memchr::memrchr(b'\n', bytes))
    }

    fn read_until(&mut self, find_newline: impl Fn(&[u8]) -> Option<usize>) -> io::Result<Option<&[u8]>> {
        let mut searched = 0;
        let length = loop {
            if let Some(at) = find_newline(&self.buffer[self.start + searched..self.end]) {
                break searched + at + 1;
            }
            searched = self.end - self.start;
            if searched >= LONGEST_LINE || self.refill()? == 0 {
                break searched;
            }
        };
        self.start += length;
        Ok((length > 0).then(|| &self.buffer[self.start - length..self.start]))
    }

    fn refill(&mut self) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let wanted = self.end + std::mem::replace(&mut self.chunk, CHUNK);
        if wanted > LARGE && self.large.is_none() {
            self.large = Some(LARGE_BUFFER.lock());
        }
        let named = |kind, cause: &dyn std::fmt::Display| fs::error(self.file.path(), kind, cause);
        if let Some(more) = wanted.checked_sub(self.buffer.len()) {
            self.buffer.try_reserve(more).map_err(|e| named(ErrorKind::OutOfMemory, &e))?;
            self.buffer.resize(wanted, 0);
        }
        let added = self.file.file().read_at(&mut self.buffer[self.end..wanted], self.offset);
        let added = added.map_err(|e| named(e.kind(), &e))?;
        self.end += added;
        self.offset += added as u64;
        Ok(added)
    }
}
