//! What `--doctor` finds on disk. Nothing here writes.

pub mod dotfiles;
pub mod rules;
pub mod setup;
pub mod store;
