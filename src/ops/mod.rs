//! What happens to instances: they are chosen, built, filled, moved with their project and taken away.
//! Each operation returns what happened, and prints nothing.
//!
//! | To follow | Start at |
//! |---|---|
//! | Which instance a launch gets | [`choose`] |
//! | A first launch | [`prepare`] |
//! | A move | [`relocate`] |
//! | An import or an adoption | [`copies`] |
//! | Pruning | [`gc`] |
//! | A backup, and the way back | [`backup`], [`restore`] |
//! | Erasing, and leaving | [`forget`], [`uninstall`] |
//!
//! An instance's folder is its lock. A launch holds it until `exec`: shared if the instance is ready, and
//! exclusively to change its record or to copy into it. Whatever takes an instance away holds it
//! exclusively while it checks for windows, so the two never cross. Locks are taken in this order: the
//! destination of a copy, its source, the store, Claude's own. Two copies may run in opposite directions,
//! so the wait for a source times out.

pub mod accounts;
pub mod activity;
pub mod backup;
pub mod choose;
pub mod collect;
pub mod copies;
mod create;
mod event;
pub mod export;
pub mod forget;
pub mod gc;
mod homes;
mod leftovers;
mod locks;
pub mod lookup;
pub mod offers;
pub mod prepare;
pub mod prune;
pub mod references;
pub mod relocate;
pub mod renamed;
pub mod restore;
mod retire;
pub mod route;
pub mod share;
pub mod status;
pub mod tally;
pub mod uninstall;
mod workspace;

pub use event::Event;
pub use retire::Claim;
pub use workspace::Workspace;
