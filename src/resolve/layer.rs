//! A layer: a folder shaped like a config dir, whose set-up some projects get on top of the shared one.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use super::config::Ruled;
use crate::claude::entries::{INSTRUCTIONS, RULES, SETTINGS};
use crate::claude::plugin::{AGENTS, COMMANDS, SERVERS, SKILLS};
use crate::claude::settings::Settings;
use crate::failure::Failure;
use crate::os::{fs, path};

/// The entries of a layer that count.
const PARTS: [&str; 7] = [INSTRUCTIONS, RULES, SKILLS, AGENTS, COMMANDS, SERVERS, SETTINGS];

pub struct Layer {
    pub dir: PathBuf,
    /// Those of [`PARTS`] that it has.
    pub parts: Vec<&'static str>,
    pub settings: Settings,
    pub servers: Map<String, Value>,
    /// Each skill's folder, and each agent's and command's file, relative to the layer.
    pub items: Vec<PathBuf>,
}

impl Layer {
    /// Any fault refuses the launch, since the layer may hold deny rules.
    pub fn read(rule: &Ruled<PathBuf>, config_file: Option<&Path>) -> Result<Self, Failure> {
        let named_at = format!("{}:{}", config_file.unwrap_or(Path::new("the config")).display(), rule.rule.line);
        let way_out =
            "a layer may hold deny rules, so nothing launches there until it is mended or taken out of the rule";
        if !rule.value.is_dir() {
            return Err(
                Failure::usage(format!("{named_at}: the layer {} is not a folder", rule.value.display())).hint(way_out)
            );
        }
        Self::read_folder(&rule.value).map_err(|e| Failure::usage(e).hint(way_out))
    }

    fn read_folder(dir: &Path) -> io::Result<Self> {
        let present = fs::entries(dir)?;
        let parts: Vec<_> = PARTS.into_iter().filter(|part| present.contains(&dir.join(part))).collect();
        // A link that leads nowhere is not an empty file.
        let json = |part| {
            if !parts.contains(&part) {
                return Ok(Settings::default());
            }
            fs_err::metadata(dir.join(part)).and_then(|_| Settings::read(&dir.join(part)))
        };
        let invalid = |part, cause: String| fs::error(&dir.join(part), io::ErrorKind::InvalidData, cause);

        let settings = json(SETTINGS)?.anchored_at(dir);
        if let Some(fault) = settings.fault() {
            return Err(invalid(SETTINGS, fault));
        }
        let mut servers = json(SERVERS)?.0;
        let servers = match servers.remove("mcpServers") {
            Some(Value::Object(servers)) => servers,
            Some(_) => return Err(invalid(SERVERS, "`mcpServers` is not an object".into())),
            None => servers,
        };

        let mut items = if parts.contains(&SKILLS) { fs::entries(&dir.join(SKILLS))? } else { Vec::new() };
        for folder in [AGENTS, COMMANDS].into_iter().filter(|folder| parts.contains(folder)) {
            for entry in walkdir::WalkDir::new(dir.join(folder)).follow_links(true).sort_by_file_name() {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => items.push(entry.into_path()),
                    Ok(_) => {}
                    // An editor's lock is a link that leads nowhere.
                    Err(e) if e.path().is_some_and(|link| path::name(link).starts_with(".#")) => {}
                    Err(e) => return Err(io::Error::other(e)),
                }
            }
        }
        let items = items.iter().filter_map(|item| Some(item.strip_prefix(dir).ok()?.to_owned())).collect();
        Ok(Self { dir: dir.into(), parts, settings, servers, items })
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

    /// The folder's name, as a plugin can have it.
    pub fn name(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let name: String = self.dir.file_name().unwrap_or_default().to_string_lossy().chars().map(plain).collect();
        Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("layer").into()
    }
}
