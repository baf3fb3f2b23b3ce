//! A launch: [`plan`] works it out as a value, which `--info` prints, and [`apply`] makes the store ready for it.
//!
//! [`command`] lists the steps that turn a project's rules into Claude's variables and arguments.

mod account;
mod apart;
mod apply;
pub mod ask;
mod cd;
mod command;
mod confinement;
mod counterparts;
pub mod env;
mod explain;
mod find_claude;
mod fork;
mod former_folder;
mod generated;
mod guard;
mod history_paths;
mod layers;
mod lost_rules;
mod plan;
mod plugins;
pub mod probe;
mod recall;
mod request;
pub mod requirement;
mod resume;
mod rule_notes;
mod sources;
mod starting_account;
pub mod validate;

pub use apply::apply;
pub use find_claude::ExecChain;
pub use former_folder::FormerFolder;
pub use plan::LaunchPlan;
pub use request::{Program, Request};
