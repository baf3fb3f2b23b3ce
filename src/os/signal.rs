//! SIGPIPE, the one disposition that Rust programs do not pass on by themselves.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::libc;

static INHERITED: OnceLock<libc::sighandler_t> = OnceLock::new();

/// Turns a closed pipe into an error for us, and remembers what our parent had chosen.
pub fn ignore_sigpipe() {
    // SAFETY: `SIG_IGN` installs no handler.
    INHERITED.get_or_init(|| unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) });
}

/// Replaces this process, with every signal as we found it. Returns only on failure.
pub fn exec(command: &mut Command) -> std::io::Error {
    let inherited = INHERITED.get().copied().unwrap_or(libc::SIG_DFL);
    // SAFETY: `signal` is async-signal-safe, and a disposition that survived our own exec is no handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGPIPE, inherited);
            Ok(())
        })
    }
    .exec()
}
