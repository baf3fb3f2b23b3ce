//! Where a backup's bytes go.

use std::fs::File;
use std::io::{self, Write};

use crate::os::draft::Draft;

pub enum Output {
    File(Draft),
    /// Unlike a file, it cannot be taken back. A restore refuses what ends before the manifest.
    Stdout {
        stream: File,
        bytes: u64,
    },
}

impl Output {
    /// Returns the size.
    pub fn finish(self) -> io::Result<u64> {
        match self {
            Self::File(draft) => Ok(draft.replace()?.len()),
            Self::Stdout { bytes, .. } => Ok(bytes),
        }
    }
}

impl Write for Output {
    fn write(&mut self, content: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(draft) => draft.write(content),
            Self::Stdout { stream, bytes } => {
                let named = |e: io::Error| io::Error::new(e.kind(), format!("cannot write to stdout: {e}"));
                stream.write(content).map_err(named).inspect(|&written| *bytes += written as u64)
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(draft) => draft.flush(),
            Self::Stdout { .. } => Ok(()),
        }
    }
}
