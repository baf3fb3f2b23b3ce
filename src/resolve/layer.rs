//! A layer: a folder shaped like a config dir, whose set-up some projects get on top of the shared one.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::config::Config;
use super::project_settings::Ruled;
use crate::claude::entries::{INSTRUCTIONS, RULES, SETTINGS};
use crate::claude::plugin::{AGENTS, COMMANDS, SERVERS, SKILLS, STYLES};
use crate::claude::settings::{Settings, SettingsFile};
use crate::failure::Failure;
use crate::os::{fs, path};

/// The entries of a layer that count.
pub const PARTS: [&str; 8] = [INSTRUCTIONS, RULES, SKILLS, AGENTS, COMMANDS, STYLES, SERVERS, SETTINGS];

/// What Claude reads in a config dir, a project or a plugin, and a layer has no way to give it.
const LEFT_OUT: [&str; 12] = [
    "keybindings.json",
    "themes",
    "workflows",
    "loop.md",
    "plugins",
    "agent-memory",
    "hooks/hooks.json",
    "settings.local.json",
    "CLAUDE.local.md",
    ".claude",
    ".claude.json",
    ".lsp.json",
];

#[derive(Default)]
pub struct Layer {
    pub dir: PathBuf,
    /// Those of [`PARTS`] that the folder has.
    pub parts: Vec<&'static str>,
    /// The folder's other entries that are meant for Claude. Scripts and notes are not among them.
    pub left_out: Vec<&'static str>,
    pub settings: Settings,
    pub servers: Map<String, Value>,
    /// Each skill's folder, and each agent's, command's and style's file, relative to the layer.
    pub items: Vec<PathBuf>,
}

impl Layer {
    /// Any fault refuses the launch, since the layer may hold deny rules.
    pub fn read(Ruled { value: dir, rule }: &Ruled<PathBuf>, config: &Config) -> Result<Self, Failure> {
        let hint = "mend that, or take `layer` out of the rule; a layer may hold deny rules, so Claude does not start without it";
        if !dir.is_dir() {
            return Err(config.fault(rule, &format!("the layer {} is not a folder", dir.display())).hint(hint));
        }
        Self::read_folder(dir).map_err(|e| Failure::usage(e).hint(hint))
    }

    fn read_folder(dir: &Path) -> io::Result<Self> {
        let present = fs::entries(dir)?;
        let parts = PARTS.into_iter().filter(|part| present.contains(&dir.join(part))).collect();
        let left_out = LEFT_OUT.into_iter().filter(|entry| dir.join(entry).exists()).collect();
        let mut layer = Self { dir: dir.into(), parts, left_out, ..Self::default() };
        for part in layer.parts.clone() {
            let path = dir.join(part);
            match part {
                SETTINGS => layer.settings = SettingsFile::read_to_merge(path)?.settings,
                SERVERS => layer.servers = read_servers(&path)?,
                SKILLS => layer.add_items(fs::entries(&path)?),
                AGENTS | COMMANDS | STYLES => layer.add_items(files_under(&path)?),
                _ => {}
            }
        }
        Ok(layer)
    }

    fn add_items(&mut self, paths: Vec<PathBuf>) {
        self.items.extend(paths.iter().filter_map(|path| Some(path.strip_prefix(&self.dir).ok()?.to_owned())));
    }

    /// Whether it has anything that only a plugin can give Claude.
    pub fn needs_plugin(&self) -> bool {
        !self.items.is_empty() || !self.servers.is_empty()
    }

    /// `None` if the layer has no settings.
    pub fn settings_file(&self) -> Option<SettingsFile> {
        if self.settings.is_empty() {
            return None;
        }
        Some(SettingsFile { path: self.dir.join(SETTINGS), settings: self.settings.clone() })
    }

    /// The names of what one part holds. The values may be secrets.
    pub fn names_in(&self, part: &str) -> Vec<String> {
        match part {
            SETTINGS => self.settings.0.keys().cloned().collect(),
            SERVERS => self.servers.keys().cloned().collect(),
            _ => {
                let in_part = self.items.iter().filter_map(|item| item.strip_prefix(part).ok());
                in_part.map(|item| item.to_string_lossy().trim_end_matches(".md").into()).collect()
            }
        }
    }

    /// The folder's name, reduced to the characters that a plugin's name may have.
    pub fn name(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let name: String = self.dir.file_name().unwrap_or_default().to_string_lossy().chars().map(plain).collect();
        match name.trim_matches('-') {
            "" => "layer".into(),
            name => name.into(),
        }
    }
}

/// Claude takes the servers under `mcpServers`, or at the top of the file.
fn read_servers(file: &Path) -> io::Result<Map<String, Value>> {
    // A link that leads nowhere must not pass for an empty file.
    fs_err::metadata(file)?;
    let Settings(mut object) = Settings::read(file)?;
    match object.remove("mcpServers") {
        Some(Value::Object(servers)) => Ok(servers),
        Some(_) => Err(fs::error(file, io::ErrorKind::InvalidData, "`mcpServers` is not an object")),
        None => Ok(object),
    }
}

fn files_under(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(dir).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            // Emacs locks a file with a link that leads nowhere.
            Err(e) if e.path().is_some_and(|link| path::name(link).starts_with(".#")) => {}
            Err(e) => return Err(io::Error::other(e)),
        }
    }
    Ok(files)
}
