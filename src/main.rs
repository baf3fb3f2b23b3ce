//! claudebox: Claude Code with each project's state kept apart, and one login and set-up for all.
//!
//! The modules are layers, listed here from the top. Each imports only from those below it.

// Rust's usual start-up forgets how SIGPIPE was set and reopens closed streams, and Claude is to
// find both as they were.
#![cfg_attr(not(test), no_main)]

mod cli;

mod launch;

mod tasks;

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

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    os::signal::ignore_sigpipe();
    // SAFETY: the C runtime passes `argc` valid strings.
    let argument = |i| OsStr::from_bytes(unsafe { CStr::from_ptr(*argv.add(i)) }.to_bytes()).to_owned();
    cli::run((0..argc as usize).map(argument).collect()).into()
}
