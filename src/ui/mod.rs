//! What people and scripts see.

pub mod debug_log;
mod json;
mod print;
mod progress;
mod table;
mod text;

pub use json::*;
pub use print::*;
pub use progress::ProgressBar;
pub use table::Table;
pub use text::*;
