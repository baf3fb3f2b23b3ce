//! `settings.json`, and the files that `--settings` takes.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::os::fs::{self, Optional};

pub const FLAG: &str = "--settings";
pub const SWEEP_KEY: &str = "cleanupPeriodDays";
/// The tools whose rules hold a path pattern.
const FILE_TOOLS: [&str; 7] = ["Read", "Edit", "Write", "MultiEdit", "Glob", "Grep", "NotebookEdit"];

/// A list of permission rules, or of paths for the sandbox.
#[derive(Clone, Copy)]
pub struct List {
    path: &'static [&'static str],
    pub is_for_sandbox: bool,
    /// Whether an entry that stops matching lets more through, rather than less.
    pub restricts: bool,
}

impl List {
    pub const DENY: Self = Self { path: &["permissions", "deny"], is_for_sandbox: false, restricts: true };
    pub const DENY_READ: Self =
        Self { path: &["sandbox", "filesystem", "denyRead"], is_for_sandbox: true, restricts: true };
    pub const DENY_WRITE: Self = Self { path: &["sandbox", "filesystem", "denyWrite"], ..Self::DENY_READ };
    pub const ALLOW_READ: Self =
        Self { path: &["sandbox", "filesystem", "allowRead"], is_for_sandbox: true, restricts: false };
    pub const ALL: [Self; 7] = [
        Self::DENY,
        Self { path: &["permissions", "ask"], ..Self::DENY },
        Self { path: &["permissions", "allow"], restricts: false, ..Self::DENY },
        Self::DENY_READ,
        Self::DENY_WRITE,
        Self::ALLOW_READ,
        Self { path: &["sandbox", "filesystem", "allowWrite"], ..Self::ALLOW_READ },
    ];

    pub fn key(self) -> String {
        self.path.join(".")
    }
}

#[derive(Clone, Default)]
pub struct Settings(pub Map<String, Value>);

impl Settings {
    /// A missing or blank file is empty. An error names the line and quotes nothing, since the file may hold secrets.
    pub fn read(file: &Path) -> io::Result<Self> {
        let bytes = fs::read_small(file).optional()?.unwrap_or_default();
        Self::parse(&bytes).map_err(|line| {
            io::Error::new(ErrorKind::InvalidData, format!("{}:{line}: not a valid JSON object", file.display()))
        })
    }

    /// Fails with the number of the line.
    pub fn parse(bytes: &[u8]) -> Result<Self, usize> {
        match fs::without_bom(bytes) {
            text if text.trim_ascii().is_empty() => Ok(Self::default()),
            text => serde_json::from_slice(text).map(Self).map_err(|e| e.line().max(1)),
        }
    }

    fn value(&self, list: List) -> Option<&Value> {
        list.path[1..].iter().fold(self.0.get(list.path[0]), |value, key| value?.get(key))
    }

    pub fn has_valid(&self, list: List) -> bool {
        self.0.get(list.path[0]).is_none_or(Value::is_object)
            && self
                .value(list)
                .is_none_or(|value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string)))
    }

    pub fn entries(&self, list: List) -> impl Iterator<Item = &str> {
        self.value(list).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn add(&mut self, list: List, entries: Vec<String>) {
        if !entries.is_empty() {
            let nested = list.path.iter().rev().fold(entries.into(), |value, key| Value::from_iter([(*key, value)]));
            self.merge(Self(nested.as_object().cloned().unwrap_or_default()));
        }
    }

    /// As Claude combines its sources: lists add up, and elsewhere `other` wins.
    pub fn merge(&mut self, other: Self) {
        fn merge_into(ours: &mut Map<String, Value>, theirs: Map<String, Value>) {
            for (key, value) in theirs {
                match (ours.get_mut(&key), value) {
                    (Some(Value::Object(ours)), Value::Object(theirs)) => merge_into(ours, theirs),
                    (Some(Value::Array(ours)), Value::Array(theirs)) => {
                        let new: Vec<_> = theirs.into_iter().filter(|item| !ours.contains(item)).collect();
                        ours.extend(new);
                    }
                    (_, value) => _ = ours.insert(key, value),
                }
            }
        }
        merge_into(&mut self.0, other.0);
    }

    /// Spells out the rules that are relative to the file, for when they move out of it. `dir` is its folder.
    pub fn anchored_at(mut self, dir: &Path) -> Self {
        let lists =
            self.0.get_mut("permissions").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
        for rule in lists.filter_map(Value::as_array_mut).flatten() {
            if let Some(parsed) = rule.as_str().and_then(FileRule::parse).filter(FileRule::is_relative_to_its_file) {
                *rule = FileRule::spell(parsed.tool, &format!("{}{}", literal(dir), parsed.pattern)).into();
            }
        }
        self
    }

    /// How long Claude keeps a conversation after its last turn.
    pub fn sweep_after(&self) -> Duration {
        Duration::from_secs(self.0.get(SWEEP_KEY).and_then(Value::as_u64).unwrap_or(30).saturating_mul(24 * 3600))
    }

    /// The shell commands in it, each with what it is: a hook for some event, or the status line.
    pub fn commands(&self) -> Vec<(String, &str)> {
        let hooks =
            self.0.get("hooks").and_then(Value::as_object).into_iter().flatten().flat_map(|(event, matchers)| {
                let hooks = matchers
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|matcher| matcher["hooks"].as_array())
                    .flatten();
                hooks.map(move |hook| (format!("a {event} hook"), hook))
            });
        let status_line = self.0.get("statusLine").map(|line| ("the status line (statusLine)".into(), line));
        hooks.chain(status_line).filter_map(|(what, value)| Some((what, value["command"].as_str()?))).collect()
    }
}

/// A permission rule such as `Read(~/x/**)`.
pub struct FileRule<'a> {
    pub tool: &'a str,
    pub pattern: &'a str,
}

impl<'a> FileRule<'a> {
    pub fn parse(rule: &'a str) -> Option<Self> {
        let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
        FILE_TOOLS.contains(&tool).then_some(Self { tool, pattern })
    }

    /// One slash means the settings file's folder, and two the root.
    pub fn is_relative_to_its_file(&self) -> bool {
        self.pattern.starts_with('/') && !self.pattern.starts_with("//")
    }

    /// The pattern from the root, unless it is relative to the project.
    pub fn absolute(&self, home: &Path, settings_dir: &Path) -> Option<PathBuf> {
        match self.pattern.split_once('/')? {
            ("~", rest) => Some(home.join(rest)),
            ("", rest) => Some(settings_dir.join(rest)),
            _ => None,
        }
    }

    pub fn spell(tool: &str, absolute_pattern: &str) -> String {
        format!("{tool}(/{absolute_pattern})")
    }
}

/// A pattern that matches only this path.
pub fn literal(path: &Path) -> String {
    path.to_string_lossy().chars().flat_map(|c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
