//! Changing one instance under its lock: it is created, filled, moved with its project and taken away.
//!
//! An instance's folder is its lock. A launch holds it until `exec`: shared if the instance is ready, and
//! exclusively to change its record or to copy into it. Whatever takes an instance away holds it
//! exclusively while it checks for windows, so the two never cross. Locks are taken in this order: the
//! destination of a copy, its source, the store, Claude's own. Two copies may run in opposite directions,
//! so the wait for a source times out.

pub mod accounts;
pub mod collect;
pub mod copies;
pub mod create;
mod event;
pub mod locks;
pub mod prepare;
pub mod references;
pub mod relocate;
pub mod retire;

pub use event::Event;
pub use retire::Claim;
