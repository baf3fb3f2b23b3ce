//! Our own files. `docs/store-format.md` describes them.

mod delete;
mod index;
mod instance;
mod layout;
mod record;
pub mod trash;
pub mod window;

pub use index::Key;
pub use instance::{Instance, NewerFormat, OUR_DIR, is_our_entry, recorded_root};
pub use layout::Store;
pub use record::{FORMAT, LastSeen, Login, MCP, PendingCopy, Record, Rules, Which};
