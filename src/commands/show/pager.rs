//! Writing a long text as it is made, to stdout or through a pager.

use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use nix::sys::signal::{SigHandler, Signal, signal};

/// The shell line to page with, if stdout is a terminal. An empty `PAGER` turns paging off.
pub fn of_user() -> Option<OsString> {
    let less = || which::which("less").is_ok().then(|| "less -FRX".into());
    std::env::var_os("PAGER").or_else(less).filter(|pager| !pager.is_empty() && io::stdout().is_terminal())
}

/// A reader that leaves before the end is no error.
pub fn stream(pager: Option<OsString>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_to = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        write(&mut out)
            .and_then(|()| out.flush())
            .or_else(|e| if e.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(e) })
    };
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
