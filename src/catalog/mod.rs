//! Every conversation, in any instance or base. Nothing here writes, and nothing is kept between runs.

mod sweep;
mod transcript;
mod usage;

pub use sweep::Sweep;
pub use transcript::{Transcript, folders, transcripts_in};
pub use usage::Usage;
