//! How every instance sees the one set-up: through links, or through copies that are kept in step.

pub mod change;
mod layer_rules;
pub mod links;
pub mod mirror;
mod publish;
pub mod refresh;
mod replaced;
