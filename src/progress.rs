//! How slow work reports its progress to the command line, which alone prints.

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

    /// Runs work whose parts each report their own progress, and shows them as one bar.
    pub fn as_one<T>(&self, doing: &'static str, bytes: u64, work: impl FnOnce(&dyn Progress) -> T) -> T {
        self.start(doing, bytes);
        let result = work(&PartOfWhole(self));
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

/// Advances the progress of a larger piece of work, and neither starts nor finishes it.
struct PartOfWhole<'a>(&'a dyn Progress);

impl Progress for PartOfWhole<'_> {
    fn start(&self, _: &'static str, _: u64) {}

    fn advance(&self, amount: u64) {
        self.0.advance(amount);
    }

    fn finish(&self) {}

    fn waiting_for(&self, dir: &Path) {
        self.0.waiting_for(dir);
    }
}
