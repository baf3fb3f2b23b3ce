//! The one reader of transcripts. [`TranscriptLine`] understands a line, and all else here picks the lines to read.

mod ends;
mod line;
mod live;
mod marks;
mod parts;
mod spending;
mod spending_reader;
mod subagents;
mod thread;
mod title;
mod tokens;

pub use ends::{first_turn, last_turn};
pub use line::TranscriptLine;
pub use marks::{Marks, lines_with};
pub use parts::{Part, Speaker};
pub use spending::{CostRecord, ModelCost, Spending, Work};
pub use spending_reader::spending;
pub use subagents::{Subagent, SubagentFinder};
pub use thread::{Passage, Thread};
pub use title::title;
pub use tokens::Tokens;
