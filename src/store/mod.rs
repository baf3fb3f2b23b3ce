//! Our own files. `docs/store-format.md` describes them.

mod claims;
mod confinement;
mod handovers;
mod index;
mod instance;
pub mod inventory;
mod layout;
pub mod migrate;
mod open_conversations;
pub mod receipts;
mod record;
mod rule_notes;
mod slots;
mod taken;
pub mod trash;
pub mod window;

pub use claims::{Claim, Tenure};
pub use confinement::Confinement;
pub use handovers::Handover;
pub use index::Key;
pub use instance::{ACCOUNT_ANCESTOR, Instance, NewerFormat, OUR_DIR, recorded_root, root_file};
pub use layout::Store;
pub use open_conversations::OpenConversations;
pub use record::{FORMAT, GivenSetting, InstanceKey, LastSeen, Login, MCP, Move, PendingCopy, Record, Rules};
pub use rule_notes::{RepositoryNote, RuleFolder};
pub use taken::{Standing, Taken, TakenFile};
