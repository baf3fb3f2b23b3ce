//! One page of a long text, of a size that suits a model.

use std::io::{self, Write};

/// Claude's Bash tool passes on 30,000 characters, and puts more than that in a file.
const BYTES: usize = 16_000;

/// Keeps one page of what is written to it, and counts them all.
pub struct Page {
    /// From 1.
    pub number: usize,
    pub text: Vec<u8>,
    /// How many pages have been begun.
    pub count: usize,
    bytes_on_last: usize,
}

impl Page {
    pub fn new(number: usize) -> Self {
        Self { number, text: Vec::new(), count: 1, bytes_on_last: 0 }
    }
}

impl Write for Page {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            let continues_a_character = (0x80..0xc0).contains(&byte);
            if self.bytes_on_last >= BYTES && !continues_a_character {
                self.count += 1;
                self.bytes_on_last = 0;
            }
            self.bytes_on_last += 1;
            if self.count == self.number {
                self.text.push(byte);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
