//! Copying history from one config dir to another, through a map of paths. Import, export, adoption,
//! moves, backups and restores are all this one operation. It never changes the source, and a second
//! run adds nothing.
//!
//! Start at [`Transfer::plan`], which lists the copies without writing. [`CopyPlan::apply`] makes them.

mod apply;
pub mod archive;
mod compare;
mod config_dir;
mod copy_plan;
mod counted;
pub mod foreign_path;
mod history_index;
mod path_map;
mod plan;
mod project_entries;
pub mod prompts;
mod report;
mod rewrite;
mod select;

pub use compare::{has_every_turn, is_fork};
pub use config_dir::{ConfigDir, Period};
pub use copy_plan::{Copy, CopyPlan};
pub use counted::Counted;
pub use history_index::HistoryIndex;
pub use path_map::PathMap;
pub use report::{Item, Report};
pub use select::{Picked, Selection, Transfer};
