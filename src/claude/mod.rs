//! All that we know of Claude Code's files and variables: the one place that a new release can break.

mod base;
pub mod entries;
pub mod folder;
pub mod json;
mod lock;
pub mod records;
pub mod sessions;
pub mod state;

use std::ffi::OsStr;

pub use base::Base;
pub use lock::FileLock;

pub const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// Moves the login and its refresh lock. Set but empty, it means the default place.
pub const STORAGE_DIR: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
pub const PLUGIN_DIR: &str = "CLAUDE_CODE_PLUGIN_CACHE_DIR";
/// Replaces `claude` in the hint printed at exit, if it is one plain word; Claude ignores other values.
pub const RESUME_HINT: &str = "CLAUDE_CODE_RESUME_HINT_COMMAND";
/// Set by Claude for the commands that it runs.
pub const PID: &str = "CLAUDE_PID";

/// The first release that honours [`STORAGE_DIR`].
pub const OLDEST_VERSION: [u32; 3] = [2, 1, 144];

/// Where Claude's installers put it, under the home folder.
pub const INSTALLED_AT: [&str; 2] = [".local/bin/claude", ".claude/local/claude"];
pub const HOW_TO_INSTALL: &str = "install it with `npm install -g @anthropic-ai/claude-code`, or set CLAUDEBOX_CLAUDE";

/// Whether a first argument concerns the installation rather than a project.
pub fn is_about_itself(first: &str) -> bool {
    matches!(first, "-v" | "-h" | "update" | "upgrade" | "install" | "migrate-installer")
}

/// Whether a first argument may be a subcommand, which a flag in front would turn into a prompt.
pub fn may_be_subcommand(first: &OsStr) -> bool {
    let bytes = first.as_encoded_bytes();
    bytes.first().is_some_and(u8::is_ascii_lowercase) && bytes.iter().all(|&b| b.is_ascii_lowercase() || b == b'-')
}
