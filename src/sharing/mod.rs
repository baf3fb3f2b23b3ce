//! How every instance sees the one set-up: through links, or through copies that are kept in step.

pub mod links;
pub mod mirror;
pub mod refresh;
pub mod rule_links;
