//! What `--doctor` finds on disk. Nothing here writes.

pub mod store;
