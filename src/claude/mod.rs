//! All that we know of Claude Code's files and variables: the one place that a new release can break.

pub mod args;
mod base;
pub mod credentials;
pub mod entries;
pub mod folder;
pub mod help;
pub mod hook_command;
pub mod jobs;
pub mod json;
pub mod lock;
pub mod permissions;
pub mod person;
pub mod plugin;
pub mod policy;
pub mod reader;
pub mod records;
pub mod sessions;
pub mod settings;
pub mod state;
pub mod turns;

pub use base::Base;

pub const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// Moves the login and its refresh lock. Set but empty, it means the default place.
pub const STORAGE_DIR: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
pub const PLUGIN_DIR: &str = "CLAUDE_CODE_PLUGIN_CACHE_DIR";
/// Names a task list that outlasts its conversations.
pub const TASK_LIST: &str = "CLAUDE_CODE_TASK_LIST_ID";
/// More plugins for this launch, each a folder.
pub const PLUGIN_DIRS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
/// Replaces `claude` in the hint printed at exit, if it is one plain word; Claude ignores other values.
pub const RESUME_HINT: &str = "CLAUDE_CODE_RESUME_HINT_COMMAND";
/// Turns on teammates, which may run in tmux panes.
pub const TEAMS: &str = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS";
/// Keeps Claude from updating itself, sending telemetry and testing the connection.
pub const NO_TRAFFIC: &str = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC";
/// Set by Claude for the commands that it runs.
pub const PID: &str = "CLAUDE_PID";

/// The first release that honours [`STORAGE_DIR`].
pub const OLDEST_VERSION: [u32; 3] = [2, 1, 144];
/// The first that honours [`PLUGIN_DIRS`].
pub const OLDEST_FOR_LAYERS: [u32; 3] = [2, 1, 280];

/// Where Claude's installers put it, under the home folder.
pub const INSTALLED_AT: [&str; 2] = [".local/bin/claude", ".claude/local/claude"];
pub const HOW_TO_INSTALL: &str = "install it with `npm install -g @anthropic-ai/claude-code`, or set CLAUDEBOX_CLAUDE";

/// Whether a program is Claude Code, as far as its path tells.
pub fn is_its_path(program: &std::path::Path) -> bool {
    ["claude", "claude.exe", "claude-code/cli.js"].iter().any(|end| program.ends_with(end))
        || program.parent().is_some_and(|dir| dir.ends_with("claude/versions"))
}
