//! What a config dir holds, and the few files that Claude keeps outside one.

use std::path::{Path, PathBuf};

use crate::os::{fs, path};

pub const STATE: &str = ".claude.json";
pub const OLD_STATE: &str = ".config.json";
/// The tokens, where there is no Keychain.
pub const LOGIN: &str = ".credentials.json";
/// The key that holds the tokens in [`LOGIN`].
pub const LOGIN_KEY: &str = "claudeAiOauth";
pub const SETTINGS: &str = "settings.json";
pub const INSTRUCTIONS: &str = "CLAUDE.md";
pub const RULES: &str = "rules";
pub const PLUGINS: &str = "plugins";
/// What `--chrome` generates for the browser on this machine.
pub const CHROME: &str = "chrome";
pub const AGENT_MEMORY: &str = "agent-memory";
pub const PROJECTS: &str = "projects";
pub const PROMPTS: &str = "history.jsonl";
pub const PASTES: &str = "paste-cache";
pub const PLANS: &str = "plans";
pub const SESSIONS: &str = "sessions";
/// Claude's own copies of its state file.
pub const BACKUPS: &str = "backups";
/// Inside a project's folder under [`PROJECTS`].
pub const MEMORY: &str = "memory";
pub const MEMORY_INDEX: &str = "MEMORY.md";
/// Holds a list for each conversation, and those that the user has named.
pub const TASKS: &str = "tasks";
/// The history that is not kept by conversation.
pub const HISTORY: [&str; 10] = [
    PROJECTS,
    PROMPTS,
    PASTES,
    PLANS,
    "teams",
    "usage-data",
    "shares",
    "file-transfers",
    "feedback",
    "feedback-bundles",
];
/// Each holds one folder per conversation, named by its id.
pub const PER_CONVERSATION: [&str; 5] = ["file-history", TASKS, "session-env", "uploads", "image-cache"];
/// Logs and lists whose names start with a conversation's id. They are not worth copying.
pub const NAMED_BY_CONVERSATION: [&str; 2] = ["debug", "todos"];

/// The set-up files that Claude can create through a dangling link.
pub const SETUP_FILES: [&str; 3] = [SETTINGS, INSTRUCTIONS, "keybindings.json"];
/// The set-up folders that Claude writes to. It cannot through a dangling link, so the base must have them.
pub const SETUP_FOLDERS: [&str; 8] =
    [RULES, "agents", "commands", "skills", "output-styles", "themes", "workflows", PLUGINS];

/// Outside any config dir: a folder for each working directory, with the logs of its MCP servers.
pub fn logs_dir(home: &Path, xdg_cache_home: Option<PathBuf>) -> PathBuf {
    let cache = if cfg!(target_os = "macos") {
        home.join("Library/Caches")
    } else {
        xdg_cache_home.filter(|dir| dir.is_absolute()).unwrap_or(home.join(".cache"))
    };
    cache.join("claude-cli-nodejs")
}

const BROWSERS: [&str; 10] = [
    "google-chrome",
    "Google/Chrome",
    "chromium",
    "Chromium",
    "BraveSoftware/Brave-Browser",
    "microsoft-edge",
    "Microsoft Edge",
    "vivaldi",
    "opera",
    "Arc/User Data",
];

/// Outside any config dir: the manifests through which browsers start Claude's helper. `--chrome` writes the config
/// dir's path into them.
pub fn chrome_manifests(home: &Path) -> impl Iterator<Item = PathBuf> {
    let settings = home.join(if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" });
    let folders = BROWSERS.iter().map(move |browser| settings.join(browser).join("NativeMessagingHosts"));
    folders
        .flat_map(|folder| fs::entries(&folder).unwrap_or_default())
        .filter(|file| path::name(file).starts_with("com.anthropic."))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The user's set-up.
    Setup,
    /// What `memory: user` agents remember. Claude saves there unasked only if it is a real folder.
    AgentMemory,
    /// The organisation's cached policy, and the user's approval of it.
    Policy,
    History,
    /// Caches and logs.
    Runtime,
    /// Secrets, and what belongs to this very folder or to running processes. Never linked or copied.
    Private,
    /// Not Claude's, so the user's or some tool's.
    Unknown,
}

impl Kind {
    /// Whether all projects share an entry of this kind, unless a rule isolates it.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Setup | Self::AgentMemory | Self::Unknown)
    }
}

#[rustfmt::skip]
pub fn kind(name: &str) -> Kind {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name {
        _ if SETUP_FILES.contains(&name) || SETUP_FOLDERS.contains(&name) => Kind::Setup,
        "hooks" | CHROME | "loop.md" => Kind::Setup,
        AGENT_MEMORY => Kind::AgentMemory,

        SESSIONS | BACKUPS | "ide" | "local" | ".device-keys.json" | "hfi-auth.json" | ".session_ingress_token" => Kind::Private,
        _ if starts(&[STATE, OLD_STATE, LOGIN, ".oauth_refresh", "daemon.json", "daemon.log"]) => Kind::Private,
        "daemon" | "daemon.status.json" | "daemon-state.json" | "daemon-auth-cooldown" | "daemon-auth-status.json" => Kind::Private,
        _ if name.strip_suffix(".lock").is_some_and(|locked| kind(locked) != Kind::Unknown) => Kind::Private,
        ".update.lock" | ".storage-write.lock" | "computer-use.lock" => Kind::Private,

        _ if starts(&["remote-settings", "policy-limits.json"]) => Kind::Policy,

        _ if HISTORY.contains(&name) || PER_CONVERSATION.contains(&name) => Kind::History,

        "active-time.json" | "api-dumps" | "bridge-spawn" | "cache" | ".cc-writes" | "ccr" | "child-logs" | "debug"
        | "dev-mods" | "downloads" | "dump-prompts" | "gh-pr-status-cache.json" | "jobs" | ".last-cleanup"
        | "local-settings" | "logs" | "mcp-discovery-cache" | "mcp-needs-auth-cache.json" | "mcp-skill-archives"
        | "project-settings" | "remote" | "remote-control" | "rm-guard" | "scratch" | "seed-admin"
        | "server-sessions.json" | "shell-snapshots" | "ssh" | "starter.json" | "startup-perf" | "state"
        | "stats-cache.json" | "statsig" | "storage-v2" | "systemd" | "telemetry" | "todos" | "traces"
        | ".last-update-result.json" => Kind::Runtime,

        _ => Kind::Unknown,
    }
}
