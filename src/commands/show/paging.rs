//! Giving out a long text: through a pager for a person, or a page at a time for a model.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use nix::sys::signal::{SigHandler, Signal, signal};

use crate::ui;

/// The shell line to page with, if stdout is a terminal. An empty `PAGER` turns paging off.
pub fn users_pager() -> Option<OsString> {
    if !ui::is_stdout_a_terminal() {
        return None;
    }
    let less = || which::which("less").is_ok().then(|| "less -FRX".into());
    std::env::var_os("PAGER").or_else(less).filter(|pager| !pager.is_empty())
}

/// Passes on the text as `write` makes it, to the pager or to stdout. A reader that leaves before the end is no error.
pub fn stream(pager: Option<OsString>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_to = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        match write(&mut out).and_then(|()| out.flush()) {
            Err(e) if e.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    };
    #[expect(clippy::disallowed_methods, reason = "a long conversation is streamed")]
    let Some(pager) = pager else { return Ok(write_to(&mut io::stdout().lock())?) };
    let child = Command::new("/bin/sh").arg("-c").arg(&pager).stdin(Stdio::piped()).spawn();
    let mut child = child.context("cannot start the pager")?;
    // Ctrl-C is the pager's key now. If it ended us, the shell and the pager would both read the terminal.
    // SAFETY: `SigIgn` installs no handler.
    unsafe { signal(Signal::SIGINT, SigHandler::SigIgn) }?;
    let written = write_to(&mut child.stdin.take().context("the pager has no input")?);
    let has_run = !matches!(child.wait()?.code(), Some(126 | 127));
    ensure!(has_run, "cannot run the pager `{}`; set PAGER to another, or to nothing", pager.display());
    Ok(written?)
}

/// Claude's Bash tool passes on 30,000 characters, and puts more than that in a file.
const PAGE_BYTES: usize = 16_000;

/// Keeps one page of what is written to it, and counts them all.
pub struct Page {
    /// From 1.
    number: usize,
    text: Vec<u8>,
    /// How many pages have been begun.
    count: usize,
    bytes_on_last: usize,
}

impl Page {
    pub fn new(number: usize) -> Self {
        Self { number, text: Vec::new(), count: 1, bytes_on_last: 0 }
    }

    pub fn print(self) -> Result<()> {
        let Self { number, mut text, count, .. } = self;
        ensure!(number <= count, "there is no page {number}: it has {}", ui::count(count, "page"));
        if !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        ui::print(text)?;
        if number < count {
            ui::note(format_args!("that was page {number} of {count}; --page {} gives the next", number + 1));
        }
        Ok(())
    }
}

impl Write for Page {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            let continues_a_character = (0x80..0xc0).contains(&byte);
            if self.bytes_on_last >= PAGE_BYTES && !continues_a_character {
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
