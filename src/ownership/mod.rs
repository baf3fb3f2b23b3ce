//! Whose is it? Which instance is a project's, and which project an instance's or a conversation's. Every
//! command asks here, so all get the same answer, also between a rename and the next launch. Nothing here writes.
//!
//! Start at [`Locator::relate`], which compares a project with a record, and [`Locator::locate`], which
//! goes the other way.

mod arrival;
pub mod checkouts;
pub mod choose;
mod confined;
pub mod conversations;
mod former_rules;
pub mod homes;
pub mod ids;
pub mod in_base;
mod locator;
pub mod lookup;
pub mod offers;
mod projects;
mod renamed;
pub mod route;
mod sighting;
pub mod status;
pub mod strays;

pub use locator::{Locator, Relation, Whereabouts};
pub use projects::Projects;
pub use sighting::Sighting;
