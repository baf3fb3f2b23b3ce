//! What a config dir holds.

pub const STATE: &str = ".claude.json";
pub const SETTINGS: &str = "settings.json";
pub const PLUGINS: &str = "plugins";
pub const PROJECTS: &str = "projects";
pub const PROMPTS: &str = "history.jsonl";
pub const PASTES: &str = "paste-cache";
pub const PLANS: &str = "plans";
pub const SESSIONS: &str = "sessions";
/// Inside a project's folder under [`PROJECTS`].
pub const MEMORY: &str = "memory";
/// Each holds one folder per conversation, named by its id.
pub const PER_CONVERSATION: [&str; 3] = ["file-history", "tasks", "session-env"];

/// How an entry of the user's set-up is shared.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    /// Claude can create it through a dangling link.
    File,
    /// Claude cannot, so it has to exist in the base.
    Folder,
    /// Linked only if the base has it.
    Optional,
}

pub const SETUP: [(&str, Setup); 12] = [
    (SETTINGS, Setup::File),
    ("CLAUDE.md", Setup::File),
    ("keybindings.json", Setup::File),
    ("rules", Setup::Folder),
    ("agents", Setup::Folder),
    ("commands", Setup::Folder),
    ("skills", Setup::Folder),
    ("output-styles", Setup::Folder),
    ("themes", Setup::Folder),
    ("workflows", Setup::Folder),
    ("hooks", Setup::Optional),
    ("agent-memory", Setup::Optional),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Setup,
    History,
    /// Caches and logs.
    Runtime,
    /// Belongs to this very folder or to running processes, and is never copied: the login too.
    Fixed,
    Unknown,
}

pub fn kind(name: &str) -> Kind {
    match name {
        _ if SETUP.iter().any(|(setup, _)| *setup == name) => Kind::Setup,
        _ if PER_CONVERSATION.contains(&name) => Kind::History,
        PROJECTS | PROMPTS | PASTES | PLANS => Kind::History,
        SESSIONS | PLUGINS | "ide" | "local" => Kind::Fixed,
        _ if [STATE, ".credentials.json", "daemon"].iter().any(|start| name.starts_with(start)) => Kind::Fixed,
        _ if name.ends_with(".lock") => Kind::Fixed,
        "backups" | "cache" | "debug" | "downloads" | "jobs" | "rm-guard" | "shell-snapshots" | "ssh" | "state"
        | "stats-cache.json" | "statsig" | "telemetry" | "todos" | ".last-cleanup" => Kind::Runtime,
        _ => Kind::Unknown,
    }
}
