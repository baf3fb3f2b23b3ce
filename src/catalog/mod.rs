//! Every conversation, in any instance or base: list, look up by id, search. Nothing here writes, and
//! nothing is kept between runs.

mod anchor;
pub mod belongings;
mod dated;
mod exchanges;
mod extract;
mod footprint;
mod id;
mod listing;
mod owned_folders;
mod query;
pub mod salvage;
mod search;
mod survey;
mod sweep;
mod transcript;
mod word;

pub use dated::{DatedVersion, by_last_turn};
pub use exchanges::{Excerpt, exchanges};
pub use extract::Extract;
pub use footprint::Footprint;
pub use id::by_id;
pub use listing::{Conversation, Place, Version, all_copies, bases, conversations};
pub use owned_folders::folders_of;
pub use query::Query;
pub use search::{Hit, search, search_all};
pub use survey::{Folder, Survey};
pub use sweep::Sweep;
pub use transcript::{Transcript, conversations_in, folders, transcripts_in, with_id};
