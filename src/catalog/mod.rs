//! Every conversation, in any instance or base: list, look up by id, search. Nothing here writes, and
//! nothing is kept between runs.

pub mod belongings;
mod extract;
mod footprint;
mod listing;
mod memory_elsewhere;
mod query;
pub mod salvage;
mod search;
mod sweep;
mod transcript;
mod word;

pub use extract::Extract;
pub use footprint::Footprint;
pub use listing::{Conversation, Place, TranscriptCopy, all_copies, bases, by_id, conversations};
pub use memory_elsewhere::memory_elsewhere;
pub use query::{Query, clip};
pub use search::{Candidate, DatedVersion, Hit, by_last_turn, checkout, search};
pub use sweep::{Sweep, SweepSources};
pub use transcript::{
    Transcript, conversations_in, folders, folders_by_conversation, folders_of, transcripts_in, with_id,
};
