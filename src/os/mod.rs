//! Files, locks, processes and mounts. The only code that differs between Linux and macOS.

pub mod draft;
pub mod fs;
pub mod lines;
pub mod lock;
pub mod machine;
pub mod mount;
pub mod owner;
pub mod path;
pub mod process;
pub mod signal;
pub mod tmux;
pub mod workers;
