//! Keeping the user-wide part of `.claude.json` the same in a base and in its instances.
//!
//! [`three_way`] decides, [`merge`] does it to the files, and [`Merger`] skips that where nothing changed.

pub mod account;
mod backups;
mod cache;
pub mod identity;
mod last_known;
mod merge;
mod merger;
mod partner;
pub mod secrets;
pub mod servers;
mod three_way;

pub use merge::{merge_locked, seed};
pub use merger::Merger;
