//! Whose is it? Which instance is a project's, and which project an instance's or a conversation's. Every
//! command asks here, so all get the same answer, also between a rename and the next launch. Nothing here writes.
//!
//! | Question | Start at |
//! |---|---|
//! | Is this project the one that a record or a backup saw? | [`relation`] |
//! | Which instance does a launch get? | [`choose`] |
//! | What is in the store, and where are its projects now? | [`Survey`] |
//! | Whose is the history in a base? | [`claims`], [`originals`] |
//! | What has `/cd` taken to another project? | [`strays`] |

pub mod choose;
pub mod claims;
pub mod conversations;
pub mod ids;
pub mod lookup;
pub mod offers;
mod originals;
mod projects;
pub mod relation;
pub mod route;
pub mod rules;
pub mod strays;
mod survey;

pub use projects::Projects;
pub use relation::{Likeness, Relation, Sighting, Whereabouts};
pub use survey::{Status, Survey, Surveyed};
