//! claudebox: Claude Code with each project's state kept apart, and one login and set-up for all.
//!
//! The modules are layers, listed here from the top. Each imports only from those below it.

#![warn(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro)]

mod cli;

mod commands;

mod launch;

mod ui;

mod lifecycle;

mod sharing;

mod disposal;

mod transfer;

mod user_state;

mod ownership;

mod catalog;

mod resolve;

mod store;

mod claude;

mod failure;
mod model;
mod progress;

mod os;

use std::ffi::OsString;

/// Runs a command line, and returns the exit status unless the process has become another program.
pub fn run(argv: Vec<OsString>) -> u8 {
    os::signal::ignore_sigpipe();
    cli::run(argv) as u8
}
