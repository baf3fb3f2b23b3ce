//! Compressing on several threads. A gzip file may be a row of whole gzip files, and `tar` reads it as one.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::GzEncoder;

use crate::os::workers;

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// This much is compressed on its own.
const PIECE: usize = 1 << 20;
/// This much is gathered before the threads start.
const BATCH: usize = 16 * PIECE;

pub struct Compressor<W> {
    output: W,
    gathered: Vec<u8>,
}

impl<W: Write> Compressor<W> {
    pub fn new(output: W) -> Self {
        Self { output, gathered: Vec::new() }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.flush().map(|()| self.output)
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.gathered.len() == BATCH {
            self.flush()?;
        }
        self.gathered.write(&bytes[..bytes.len().min(BATCH - self.gathered.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        let pieces: Vec<_> = self.gathered.chunks(PIECE).collect();
        for compressed in workers::map(&pieces, |piece| compress(piece)) {
            self.output.write_all(&compressed?)?;
        }
        self.gathered.clear();
        Ok(())
    }
}

fn compress(piece: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressed = Vec::new();
    GzEncoder::new(piece, Compression::default()).read_to_end(&mut compressed).map(|_| compressed)
}
