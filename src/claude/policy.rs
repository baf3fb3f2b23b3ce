//! An organisation's managed settings, which outrank all others.

use std::path::{Path, PathBuf};

use super::settings::SettingsFile;
use crate::os::{fs, path};

/// Claude ignores every permission rule but the policy's own.
pub const ONLY_ITS_RULES: &str = "allowManagedPermissionRulesOnly";
/// Each names a program that Claude runs for its policy, which may then set anything.
pub const HELPERS: [&str; 2] = ["policyHelper", "policyHelpers"];
/// Either makes Claude ignore every hook but the policy's own.
pub const ONLY_ITS_HOOKS: [&str; 2] = ["allowManagedHooksOnly", "disableAllHooks"];
/// Claude exits if it is given a plugin for one launch.
pub const NO_PLUGIN_FOLDERS: &str = "disableSideloadFlags";

/// In a config dir: what the organisation's server last sent.
const CACHE: &str = "remote-settings.json";
const MACHINE_DIR: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

#[derive(Default)]
pub struct ManagedPolicy {
    /// The policy that the account's organisation sent, unless it is empty.
    from_server: Option<SettingsFile>,
    /// The files that an administrator put on this machine, for any account. A later file overrides an earlier one.
    pub on_machine: Vec<SettingsFile>,
}

impl ManagedPolicy {
    /// `config_dirs` may each hold a copy of the account's cache, and the latest counts. Claude itself reports a
    /// policy that cannot be read.
    pub fn read(config_dirs: &[&Path]) -> Self {
        let caches = config_dirs.iter().map(|dir| dir.join(CACHE));
        let latest = caches.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file))).max();
        let from_server = latest.and_then(|(_, file)| SettingsFile::if_usable(file));
        Self { from_server, on_machine: machine_files().into_iter().filter_map(SettingsFile::if_usable).collect() }
    }

    /// The file whose value of this key counts. Claude obeys the server's policy in place of the machine's.
    pub fn setting(&self, key: &str) -> Option<&SettingsFile> {
        let files = if self.from_server.is_some() { self.from_server.as_slice() } else { &self.on_machine };
        files.iter().rfind(|file| file.settings.0.contains_key(key))
    }

    /// The file that turns this key on.
    pub fn enabling(&self, key: &str) -> Option<&Path> {
        self.setting(key).filter(|file| file.settings.0[key] == true).map(|file| &*file.path)
    }

    pub fn files(&self) -> impl Iterator<Item = &SettingsFile> {
        self.from_server.iter().chain(&self.on_machine)
    }
}

fn machine_files() -> Vec<PathBuf> {
    let dir = Path::new(MACHINE_DIR);
    if !dir.is_dir() {
        return Vec::new();
    }
    let mut files = fs::entries(&dir.join("managed-settings.d")).unwrap_or_default();
    files.retain(|file| path::name(file).ends_with(".json") && !path::name(file).starts_with('.'));
    files.insert(0, dir.join("managed-settings.json"));
    files
}
