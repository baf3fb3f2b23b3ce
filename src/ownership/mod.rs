//! Whose is it? Which instance is a project's, and which project an instance's. Nothing here writes.

pub mod choose;
pub mod homes;
pub mod lookup;
pub mod offers;
pub mod renamed;
pub mod route;
pub mod status;
