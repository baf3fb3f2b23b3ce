//! The files under the home folder that the set-up names. A hook whose script is missing lets everything through.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::text_map::HOME_SPELLINGS;
use crate::claude::entries::{INSTRUCTIONS, SETTINGS};
use crate::claude::settings::Settings;
use crate::os::path::rebase;
use crate::transfer::archive::SetupFolder;

pub struct Mentions {
    homes: Vec<PathBuf>,
    pattern: Regex,
    /// Relative to the home folder.
    files: BTreeSet<PathBuf>,
}

impl Mentions {
    /// `homes` are the spellings of one folder.
    pub fn under(homes: &[PathBuf]) -> Result<Self> {
        let spellings = homes.iter().filter_map(|home| home.to_str()).chain(HOME_SPELLINGS);
        let home = Vec::from_iter(spellings.map(regex::escape)).join("|");
        let pattern = Regex::new(&format!(r#"(?:{home})(?:\\")?/([^"'`;|&<>()\\\n~$]+)"#))?;
        Ok(Self { homes: homes.into(), pattern, files: BTreeSet::new() })
    }

    /// Takes in a file of the set-up, if it is of a kind that makes Claude run or read others.
    pub fn read(&mut self, file: &Path, content: &[u8]) {
        if file.ends_with(INSTRUCTIONS) {
            self.add(&String::from_utf8_lossy(content));
        } else if file.ends_with(SETTINGS)
            && let Ok(Settings(mut settings)) = Settings::parse(content)
        {
            // A rule about a file works without it.
            settings.retain(|key, _| key != "permissions" && key != "sandbox");
            self.add(&Value::from(settings).to_string());
        }
    }

    pub fn add(&mut self, text: &str) {
        let mut from = 0;
        while let Some(rest) = self.pattern.captures_at(text, from).and_then(|found| found.get(1)) {
            from = rest.start();
            // A space or a full stop may be a part of the name, or end it.
            let rest = rest.as_str();
            let ends = rest.match_indices([' ', '\t', '\r', '.', ',', ':']).map(|(at, _)| at).chain([rest.len()]);
            let is_a_file = |name: &&str| self.homes.iter().any(|home| home.join(name).is_file());
            self.files.extend(ends.rev().map(|end| &rest[..end]).find(is_a_file).map(PathBuf::from));
        }
    }

    /// Those that a restore of `folders` does not put where they are named.
    pub fn outside(&self, folders: &[SetupFolder]) -> Vec<PathBuf> {
        let in_home = |folder: &SetupFolder| self.homes.iter().find_map(|home| rebase(&folder.path, home, "".as_ref()));
        let carried: Vec<_> = folders.iter().filter_map(in_home).collect();
        let lacking = self.files.iter().filter(|file| !carried.iter().any(|dir| file.starts_with(dir)));
        lacking.filter_map(|file| Some(self.homes.last()?.join(file))).collect()
    }
}
