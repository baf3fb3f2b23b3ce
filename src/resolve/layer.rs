//! A layer: a folder shaped like a config dir, whose set-up some projects get on top of the shared one.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use super::config::Ruled;
use crate::claude::entries::{INSTRUCTIONS, RULES, SETTINGS};
use crate::claude::settings::{List, Settings};
use crate::failure::Failure;
use crate::os::fs;

pub const SERVERS: &str = ".mcp.json";
pub const SKILLS: &str = "skills";
const FILE_FOLDERS: [&str; 2] = ["agents", "commands"];

pub struct Layer {
    pub dir: PathBuf,
    /// The entries of it that count.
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
        let present = fs::list(dir)?;
        let parts = [INSTRUCTIONS, RULES, SKILLS, FILE_FOLDERS[0], FILE_FOLDERS[1], SERVERS, SETTINGS];
        let parts: Vec<_> = parts.into_iter().filter(|part| present.contains_key(std::ffi::OsStr::new(part))).collect();
        // A link that leads nowhere is not an empty file.
        let json = |part| match parts.contains(&part) {
            true => fs_err::metadata(dir.join(part)).and_then(|_| Settings::read(&dir.join(part))),
            false => Ok(Settings::default()),
        };
        let invalid = |part, cause: String| fs::error(&dir.join(part), io::ErrorKind::InvalidData, cause);

        let settings = json(SETTINGS)?.anchored_at(dir);
        // Claude would ignore the whole file, and with `-p` say nothing.
        if let Some(list) = List::ALL.into_iter().find(|list| !settings.has_valid(*list)) {
            return Err(invalid(SETTINGS, format!("`{}` is not a list of strings", list.key())));
        }
        let mut servers = json(SERVERS)?.0;
        let servers = match servers.remove("mcpServers") {
            Some(Value::Object(servers)) => servers,
            Some(_) => return Err(invalid(SERVERS, "`mcpServers` is not an object".into())),
            None => servers,
        };

        let mut items = if parts.contains(&SKILLS) { fs::entries(&dir.join(SKILLS))? } else { Vec::new() };
        for folder in FILE_FOLDERS.into_iter().filter(|folder| parts.contains(folder)) {
            let files =
                walkdir::WalkDir::new(dir.join(folder)).follow_links(true).sort_by_file_name().into_iter().flatten();
            items.extend(files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path));
        }
        let items = items.iter().filter_map(|item| Some(item.strip_prefix(dir).ok()?.to_owned())).collect();
        Ok(Self { dir: dir.into(), parts, settings, servers, items })
    }

    /// Claude shows its skills, agents, commands and servers as `NAME:item`.
    pub fn name(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let name: String = self.dir.file_name().unwrap_or_default().to_string_lossy().chars().map(plain).collect();
        Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("layer").into()
    }
}
