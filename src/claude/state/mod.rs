//! Claude's state file, `.claude.json`.

mod file;
mod projects;

pub use file::*;
pub use projects::*;
