//! `--setup`: claudebox's config, the layers and each base's set-up, on their way into a backup and out of one.

mod files;
pub mod install;
mod mentions;
mod pack;
mod plan;
mod text_map;

pub use files::{is_setup_entry, may_be_a_base, usual_base};
pub use pack::pack;
pub use plan::SetupPlan;
pub use text_map::TextMap;
