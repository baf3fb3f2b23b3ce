//! Finding the few lines of a transcript that are worth reading.

use regex::bytes::{Regex, RegexBuilder};

pub struct Marks(Regex);

impl Marks {
    /// A text that starts with a quote makes the search four times slower, since JSON is full of them.
    pub fn any_of<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Self {
        let each: Vec<_> = texts.into_iter().map(|text| regex::escape(text.as_ref())).collect();
        Self::matching(&each.join("|"))
    }

    /// Panics unless `pattern` is a regular expression.
    pub fn matching(pattern: &str) -> Self {
        Self(RegexBuilder::new(pattern).size_limit(usize::MAX).build().expect("a valid pattern"))
    }

    /// The position of a byte of the first mark.
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        self.0.shortest_match(bytes)?.checked_sub(1)
    }

    /// The lines of `block` that hold a mark.
    pub fn lines<'b>(&self, block: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        lines_with(block, |rest| self.find(rest))
    }
}

/// The lines of `block` in which `find` finds a position.
pub fn lines_with(mut block: &[u8], find: impl Fn(&[u8]) -> Option<usize>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let at = find(block)?;
        let start = memchr::memrchr(b'\n', &block[..at]).map_or(0, |newline| newline + 1);
        let end = memchr::memchr(b'\n', &block[at..]).map_or(block.len(), |newline| at + newline + 1);
        let line = &block[start..end];
        block = &block[end..];
        Some(line)
    })
}
