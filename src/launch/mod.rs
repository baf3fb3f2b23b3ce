//! A launch: [`plan`] works it out as a value, which `--info` prints, and [`apply`] makes the store ready
//! for it.

mod apply;
mod command;
mod counterparts;
pub mod env;
mod find_claude;
mod plan;

pub use apply::apply;
pub use command::Request;
pub use find_claude::{ExecChain, Program};
pub use plan::LaunchPlan;
