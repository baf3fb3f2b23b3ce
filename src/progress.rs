//! How slow work makes itself heard while it goes on. Everything else is returned to the caller.

use std::io::{self, Read};
use std::path::Path;

pub trait Progress: Sync {
    fn start(&self, doing: &'static str, total: u64);
    fn advance(&self, amount: u64);
    fn finish(&self);
    /// Another process has held the lock on `dir` for a while, and we go on waiting.
    fn waiting_for(&self, dir: &Path);
}

impl dyn Progress + '_ {
    /// `content`, which advances this as it is read.
    pub fn reading(&self, content: impl Read) -> impl Read {
        Reading { content, progress: self }
    }

    /// Runs work that consists of many copies, and shows them as one.
    pub fn as_one<T>(&self, doing: &'static str, bytes: u64, work: impl FnOnce(&dyn Progress) -> T) -> T {
        self.start(doing, bytes);
        let result = work(&Step(self));
        self.finish();
        result
    }
}

struct Reading<'a, R> {
    content: R,
    progress: &'a dyn Progress,
}

impl<R: Read> Read for Reading<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer).inspect(|&bytes| self.progress.advance(bytes as u64))
    }
}

/// Adds to a larger whole, and neither starts nor ends it.
struct Step<'a>(&'a dyn Progress);

impl Progress for Step<'_> {
    fn start(&self, _: &'static str, _: u64) {}

    fn advance(&self, amount: u64) {
        self.0.advance(amount);
    }

    fn finish(&self) {}

    fn waiting_for(&self, dir: &Path) {
        self.0.waiting_for(dir);
    }
}
