//! Passing SIGPIPE on as we found it, which Rust programs do not by themselves, and tidying up at Ctrl-C.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::libc;
use nix::sys::signal::{self, SigSet, Signal};

static INHERITED: OnceLock<libc::sighandler_t> = OnceLock::new();

/// Turns a closed pipe into an error for us, and remembers what our parent had chosen.
pub fn ignore_sigpipe() {
    // SAFETY: `SIG_IGN` installs no handler.
    INHERITED.get_or_init(|| unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) });
}

/// Replaces this process, with every signal as we found it. Returns only on failure.
pub fn exec(command: &mut Command) -> io::Error {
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

/// Has `tidy_up` run before Ctrl-C, a hang-up or SIGTERM ends the process, which it then does as usual. What that
/// returns is kept to the end. Call this before any other thread starts, and never before an `exec`.
pub fn before_interruption<T>(tidy_up: impl FnOnce() -> T + Send + 'static) -> io::Result<()> {
    let all = [Signal::SIGINT, Signal::SIGHUP, Signal::SIGTERM];
    let signals: SigSet = all.into_iter().filter(|&signal| !is_ignored(signal)).collect();
    let wait = move || -> nix::Result<()> {
        let received = signals.wait()?;
        let _kept = tidy_up();
        signals.thread_unblock()?;
        signal::raise(received)
    };
    signals.thread_block()?;
    if std::thread::Builder::new().spawn(wait).is_err() {
        // Where no thread can start, the signals end the process at once, as SIGKILL would.
        signals.thread_unblock()?;
    }
    Ok(())
}

/// As under `nohup`. A signal that is blocked would be received even so.
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as libc::c_int, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
