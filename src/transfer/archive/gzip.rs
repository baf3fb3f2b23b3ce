//! Decompressing whatever `gzip` would.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Reads one gzip member after another. Unlike `MultiGzDecoder`, it passes over the zeros with which macOS's tar
/// and tape-minded tools pad them. It holds `None` at the end.
pub struct Decompressor<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Decompressor<R> {
    pub fn new(input: R) -> Self {
        Self(Some(GzDecoder::new(input)))
    }
}

impl<R: BufRead> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let bytes = member.read(buffer)?;
            if bytes > 0 || buffer.is_empty() {
                return Ok(bytes);
            }
            self.0 = if skip_zeros(member.get_mut())? {
                self.0.take().map(|ended| GzDecoder::new(ended.into_inner()))
            } else {
                None
            };
        }
        Ok(0)
    }
}

/// Returns whether anything follows the zeros.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = input.fill_buf()?;
        match ahead.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ahead.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}
