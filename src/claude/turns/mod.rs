//! What a transcript says as a whole: its title and times, its turns in order, and what it spent.

mod live;
mod overview;
mod receipt;
mod spending;
mod subagents;
mod thread;

pub use overview::{first_turn, last_turn, title};
pub use receipt::receipt_lines;
pub use spending::{CostRecord, EventsBeforeTotal, ModelCost, Spending, UsageEvent};
pub use subagents::{Subagent, SubagentFinder};
pub use thread::{Passage, Thread};
