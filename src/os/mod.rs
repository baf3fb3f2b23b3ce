//! Files, locks, processes and mounts. The only code that differs between Linux and macOS.

pub mod draft;
pub mod fs;
pub mod lock;
pub mod mount;
pub mod path;
pub mod process;
pub mod signal;
