//! What people and scripts see.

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
