//! Every conversation, in any instance or base: list, look up by id, search. Nothing here writes, and
//! nothing is kept between runs.

pub mod belongings;
mod footprint;
mod listing;
mod query;
pub mod salvage;
mod search;
mod summary;
mod survey;
mod sweep;
mod transcript;
mod word;

pub use footprint::Footprint;
pub use listing::{Conversation, Place, Version, bases, conversations};
pub use query::{Excerpt, Query};
pub use search::{Hit, search};
pub use summary::Summary;
pub use survey::{Folder, Survey};
pub use sweep::Sweep;
pub use transcript::{Transcript, conversations_in, folders, transcripts_in, with_id};
