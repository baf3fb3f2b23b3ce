//! What a transcript says as a whole: its title and times, its turns in order, and what it spent.

mod live;
mod overview;
mod spending;
mod subagents;
mod thread;

pub use overview::{first_turn, last_turn, title};
pub use spending::{CostRecord, EventsBeforeTotal, ModelCost, Spending, UsageEvent};
pub use subagents::SubagentFinder;
pub use thread::{Passage, Thread};
