//! claudebox: Claude Code with each project's state kept apart, and one login and set-up for all.

// Rust's usual start-up forgets how SIGPIPE was set and reopens closed streams, and Claude is to
// find both as they were.
#![cfg_attr(not(test), no_main)]

mod claude;
mod cli;
mod commands;
mod config;
mod context;
mod env;
mod history;
mod invocation;
mod launch;
mod lifecycle;
mod os;
mod project;
mod store;
mod sync;
mod target;
mod ui;

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use context::Context;
use invocation::Invocation;

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    os::signal::ignore_sigpipe();
    // SAFETY: the C runtime passes `argc` valid strings.
    let argument = |i| OsStr::from_bytes(unsafe { CStr::from_ptr(*argv.add(i)) }.to_bytes()).to_owned();
    run((0..argc as usize).map(argument).collect()).unwrap_or_else(|error| ui::report(&error)).into()
}

/// Returns the exit code, unless it has become another program.
fn run(argv: Vec<OsString>) -> anyhow::Result<u8> {
    match Invocation::parse(argv)? {
        Invocation::Launch(request) => match launch::run(&Context::load()?, request)? {},
        Invocation::About(flag) => commands::about(flag),
        Invocation::Tool(choice, args) => commands::run(&choice, cli::parse(args)),
    }
}
