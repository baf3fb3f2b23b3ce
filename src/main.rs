// Rust's usual start-up forgets how SIGPIPE was set and reopens closed streams, and Claude is to
// find both as they were.
#![no_main]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `argc` valid strings.
    let argument = |i| OsStr::from_bytes(unsafe { CStr::from_ptr(*argv.add(i)) }.to_bytes()).to_owned();
    claudebox::run((0..argc as usize).map(argument).collect()).into()
}
