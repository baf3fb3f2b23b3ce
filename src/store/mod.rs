//! Our own files. `docs/store-format.md` describes them.

mod confinement;
mod departures;
mod former_rules;
mod index;
mod instance;
pub mod inventory;
mod layout;
mod lookup_table;
mod lookups;
mod open_conversations;
mod record;
pub mod trash;
pub mod window;

pub use confinement::Confinement;
pub use departures::{FormerProject, MoveNote};
pub use former_rules::FormerRules;
pub use index::Key;
pub use instance::{ACCOUNT_ANCESTOR, Instance, NewerFormat, OUR_DIR, recorded_root, root_file};
pub use layout::Store;
pub use open_conversations::OpenConversations;
pub use record::{InstanceKey, LastSeen, Login, MCP, MovedCheckout, PendingCopy, Record, Rules};
