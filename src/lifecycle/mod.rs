//! Changing one instance under its lock: it is created, filled, kept up with its project and taken away.
//!
//! | To follow | Start at |
//! |---|---|
//! | A first launch | [`prepare`] |
//! | What plain Claude has added | [`inbox`] |
//! | A renamed project, or a moved worktree | [`follow`] |
//! | Claude's `/cd`, and `--move` | [`handover`] |
//! | The way to the trash | [`discard`] |
//!
//! An instance's folder is its lock. A launch holds it until `exec`: shared if the instance is ready, and
//! exclusively to change its record or to copy into it. Whatever takes an instance away holds it
//! exclusively while it checks for windows. Locks are taken in this order: the destination of a copy, its
//! source, the store, the store's history, Claude's own. Every wait times out, since the holder may be
//! suspended, or be copying in the opposite direction.

pub mod accounts;
pub mod adopt;
mod claims;
pub mod collect;
pub mod copies;
pub mod create;
pub mod discard;
mod event;
pub mod export;
pub mod follow;
pub mod handover;
mod hold;
pub mod inbox;
pub mod logins;
pub mod prepare;
pub mod receipts;
pub mod references;
mod sweep_notice;
pub mod transfers;
mod withheld;

pub use event::Event;
pub use hold::{Hold, check_closed, check_unused};
