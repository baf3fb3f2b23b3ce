//! Data goes to stdout, and everything else to stderr.

#![expect(clippy::disallowed_methods, reason = "all printing goes through here")]

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use parking_lot::Mutex;

use super::json::write_json;
use super::text::printable;
use crate::failure::{ExitStatus, Failure};

/// The lines that this run has told the user.
static TOLD: Mutex<String> = Mutex::new(String::new());

pub fn told_so_far() -> String {
    TOLD.lock().clone()
}

/// Prints an error with its causes, and returns the exit status for it.
pub fn report(error: &anyhow::Error) -> ExitStatus {
    note(error);
    let Some(failure) = error.downcast_ref::<Failure>() else { return ExitStatus::Failure };
    failure.hint.iter().for_each(hint);
    failure.status
}

/// Tells the user something, on one line whatever `message` holds.
pub fn note(message: impl Display) {
    line("claudebox: ", message);
}

pub fn warn(message: impl Display) {
    line("claudebox: warning: ", message);
}

pub fn hint(message: impl Display) {
    line("  hint: ", message);
}

fn line(prefix: &str, message: impl Display) {
    let line = format!("{prefix}{}\n", printable(format!("{message:#}")));
    TOLD.lock().push_str(&line);
    // With stderr gone there is nobody left to tell.
    _ = io::stderr().write_all(line.as_bytes());
}

/// Anything but a yes is a no.
pub fn ask(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

pub fn is_stdout_a_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Writes to stdout. A reader that has gone away is no error.
pub fn print(output: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        Err(e) if e.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.map_err(|e| io::Error::new(e.kind(), format!("cannot write to stdout: {e}"))),
    }
}

/// For a command whose stdout carries an archive. Styles are dropped, since they were chosen for stdout.
pub fn print_to_stderr(text: &str) -> io::Result<()> {
    io::stderr().write_all(console::strip_ansi_codes(text).as_bytes())
}

pub fn print_json(document: &impl serde::Serialize) -> io::Result<()> {
    let mut output = Vec::new();
    write_json(&mut output, document)?;
    print(output)
}
