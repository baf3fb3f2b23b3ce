//! The output of `--json`, and the paths and times in it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

use super::text::acts_on_terminal;

/// Writes one indented document and a newline, as it is serialised. The output is safe to show on a terminal.
pub fn write_json(mut out: impl Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(TerminalEscapes(&mut out), document)?;
    writeln!(out)
}

/// Escapes the characters that JSON allows in a string and a terminal acts on. serde writes whole characters.
struct TerminalEscapes<W>(W);

impl<W: Write> Write for TerminalEscapes<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        // serde has escaped the characters below a space, so any that remain are line breaks of the layout.
        for (at, c) in text.char_indices().filter(|&(_, c)| c > '~' && acts_on_terminal(c)) {
            self.0.write_all(&bytes[written..at])?;
            write!(self.0, "\\u{:04x}", u32::from(c))?;
            written = at + c.len_utf8();
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// JSON cannot hold bytes that are not UTF-8, so they become U+FFFD.
pub struct JsonPath(pub PathBuf);

impl Serialize for JsonPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_string_lossy().serialize(serializer)
    }
}

impl<P: AsRef<Path>> From<P> for JsonPath {
    fn from(path: P) -> Self {
        Self(path.as_ref().into())
    }
}

/// RFC 3339, in UTC.
#[derive(Clone, Copy)]
pub struct JsonTime(pub SystemTime);

impl Serialize for JsonTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A file can have a time that the format cannot hold.
        let year_9999 = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
        serializer.collect_str(&humantime::format_rfc3339_seconds(self.0.clamp(UNIX_EPOCH, year_9999)))
    }
}
