//! `--setup`: claudebox's config, the layers and each base's set-up, on their way into a backup and out of one.

mod files;
mod keys;
mod pack;
mod plan;
mod steps;
mod text_map;

pub use pack::{PackedSetup, pack};
pub use plan::SetupPlan;
pub use steps::{NextStep, next_steps};
