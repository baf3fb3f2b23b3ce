//! Copying history from one config dir to another, through a map of paths. Import, export, adoption,
//! moves, backups and restores are all this one operation. It never changes the source, and a second
//! run adds nothing.
//!
//! Start at [`Transfer::plan`], which lists the copies without writing. [`CopyPlan::apply`] makes them.

pub mod archive;
mod compare;
mod config_dir;
mod copy_plan;
mod history_index;
pub mod memory_index;
mod plan;
pub mod project_entries;
pub mod prompts;
mod report;
mod rewrite;
mod select;

pub use compare::{has_every_turn, is_fork};
pub use config_dir::ConfigDir;
pub use copy_plan::{Copy, CopyPlan, Counted};
pub use history_index::HistoryIndex;
pub use report::{Item, Report};
pub use rewrite::Rewriter;
pub use select::{Picked, Selection, Transfer};
