//! Compressing on several threads, and decompressing whatever `gzip` would.

use std::io::{self, BufRead, Read, Write};

use flate2::bufread::GzDecoder;
use gzp::deflate::Gzip;
use gzp::{Compression, GzpError, ZBuilder, ZWriter};

use crate::os::workers;

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// This much is compressed on its own.
const BLOCK: usize = 1 << 20;

/// `gzp` panics where it cannot start its threads, and when it is used or dropped after its output has failed. This
/// turns each of those into an ordinary result. It holds `None` once it has finished or failed.
pub struct Compressor<W>(Option<Box<dyn ZWriter<W>>>);

impl<W: Write + Send + 'static> Compressor<W> {
    pub fn new(output: W) -> Self {
        // Given 1, `gzp` starts none.
        let threads = if workers::has_threads_to_spare() { workers::threads_for(usize::MAX) } else { 1 };
        let builder = ZBuilder::<Gzip, W>::new().compression_level(Compression::default()).buffer_size(BLOCK);
        Self(Some(builder.num_threads(threads).from_writer(output)))
    }
}

impl<W> Compressor<W> {
    pub fn finish(mut self) -> io::Result<W> {
        self.take()?.finish().map_err(|error| match error {
            GzpError::Io(error) => error,
            other => io::Error::other(other),
        })
    }

    fn take(&mut self) -> io::Result<Box<dyn ZWriter<W>>> {
        self.0.take().ok_or_else(|| io::Error::other("an earlier write has failed"))
    }
}

impl<W> Write for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut encoder = self.take()?;
        let written = encoder.write(bytes)?;
        self.0 = Some(encoder);
        Ok(written)
    }

    /// The output is of no use before [`Compressor::finish`], which flushes it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W> Drop for Compressor<W> {
    fn drop(&mut self) {
        if let Some(mut abandoned) = self.0.take() {
            // The caller is already returning the error that made it give up.
            _ = abandoned.finish();
        }
    }
}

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
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = input.fill_buf()?;
        match ahead.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ahead.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}
