//! A launch: [`plan`] works it out as a value, which `--info` prints, and [`apply`] makes the store ready
//! for it.

mod apply;
pub mod ask;
mod command;
mod counterparts;
pub mod env;
mod find_claude;
mod guard;
mod plan;
mod plugins;
mod request;

pub use apply::apply;
pub use find_claude::ExecChain;
pub use plan::LaunchPlan;
pub use request::{Program, Request};
