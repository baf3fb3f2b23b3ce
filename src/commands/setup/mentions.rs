//! The files under the home folder that the set-up names. A hook whose script is missing lets everything through.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use crate::claude::entries::{INSTRUCTIONS, SETTINGS};
use crate::claude::hook_command::files_named_by;
use crate::claude::settings::Settings;
use crate::os::fs;
use crate::os::path::rebase;
use crate::transfer::archive::SetupFolder;

pub struct Mentions<'a> {
    home: &'a Path,
    /// Each way to spell the home folder.
    spellings: &'a [PathBuf],
    /// Relative to the home folder.
    files: BTreeSet<PathBuf>,
}

impl<'a> Mentions<'a> {
    pub fn under(home: &'a Path, spellings: &'a [PathBuf]) -> Self {
        Self { home, spellings, files: BTreeSet::new() }
    }

    /// Takes in a file of the set-up, if it is of a kind that makes Claude run or read others.
    pub fn read(&mut self, file: &Path, content: &[u8]) {
        if file.ends_with(INSTRUCTIONS) {
            for line in String::from_utf8_lossy(content).lines() {
                // In prose, `@` imports a path, and punctuation may follow one.
                let words = line.split_whitespace().map(|word| word.trim_start_matches('@'));
                self.add_command(&words.map(|word| word.trim_end_matches(['.', ',', ':'])).join(" "));
            }
        } else if file.ends_with(SETTINGS)
            && let Ok(Settings(mut settings)) = Settings::parse(content)
        {
            // A rule about a file works without it.
            settings.retain(|key, _| key != "permissions" && key != "sandbox");
            self.add_json(&settings.into());
        }
    }

    /// Any string may be a command, or a path as it stands.
    pub fn add_json(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                self.add_command(text);
                self.add_file(text.as_ref());
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_json(field)),
            _ => {}
        }
    }

    fn add_command(&mut self, command: &str) {
        // What is in the config dir is in the backup, so paths under that stay relative, and are dropped.
        for file in files_named_by(command, Path::new(""), self.home) {
            self.add_file(&file);
        }
    }

    fn add_file(&mut self, file: &Path) {
        if let Some(relative) = self.in_home(file)
            && fs::is_file(file).unwrap_or(true)
        {
            self.files.insert(relative);
        }
    }

    fn in_home(&self, path: &Path) -> Option<PathBuf> {
        self.spellings.iter().find_map(|home| rebase(path, home, "".as_ref()))
    }

    /// The files that a restore of `folders` does not put where they are named.
    pub fn outside(&self, folders: &[SetupFolder]) -> Vec<PathBuf> {
        let carried = folders.iter().filter_map(|folder| self.in_home(&folder.path)).collect_vec();
        let lacking = self.files.iter().filter(|file| !carried.iter().any(|dir| file.starts_with(dir)));
        lacking.map(|file| self.home.join(file)).collect()
    }
}
