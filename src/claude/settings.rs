//! `settings.json`, and the files that `--settings` takes.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::CONFIG_DIR;
use super::credentials::{self, HELPER_KEY};
use super::permissions::{FileRule, RuleList, literal};
use crate::os::fs::{self, Optional};
use crate::os::path::tidy;

pub const FLAG: &str = "--settings";
/// A project's own settings, relative to its folder.
pub const IN_PROJECT: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
pub const SWEEP_KEY: &str = "cleanupPeriodDays";
pub const STYLE_KEY: &str = "outputStyle";
const MEMORY_KEY: &str = "autoMemoryDirectory";
const ADDED_FOLDERS: &str = "additionalDirectories";
/// The unit of [`SWEEP_KEY`].
pub const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Default)]
pub struct Settings(pub Map<String, Value>);

impl Settings {
    /// A missing file is empty. An error names the line and quotes nothing, since the file may hold secrets.
    pub fn read(file: &Path) -> io::Result<Self> {
        let bytes = fs::read_small(file).optional()?.unwrap_or_default();
        Self::parse(&bytes).map_err(|line| {
            io::Error::new(ErrorKind::InvalidData, format!("{}:{line}: not a valid JSON object", file.display()))
        })
    }

    /// Takes whatever Claude takes, blank text included. Fails with the number of the line.
    pub fn parse(bytes: &[u8]) -> Result<Self, usize> {
        if fs::without_bom(bytes).trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        parse_like_claude(bytes).map(Self).map_err(|e| e.line().max(1))
    }

    /// Settings with a single key.
    pub fn only(key: &str, value: Value) -> Self {
        Self(Map::from_iter([(key.into(), value)]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn value(&self, list: RuleList) -> Option<&Value> {
        list.path[1..].iter().fold(self.0.get(list.path[0]), |value, key| value?.get(key))
    }

    /// Why these settings cannot be merged with others, if they cannot. The message quotes no value.
    pub fn fault(&self) -> Option<String> {
        for list in RuleList::ALL {
            let mut object = &self.0;
            for (depth, key) in list.path.iter().enumerate() {
                let Some(value) = object.get(*key) else { break };
                let is_last = depth + 1 == list.path.len();
                match value {
                    Value::Object(inner) if !is_last => object = inner,
                    Value::Array(items) if is_last && items.iter().all(Value::is_string) => {}
                    _ if is_last => return Some(format!("`{}` is not a list of strings", list.path.join("."))),
                    _ => return Some(format!("`{}` is not an object", list.path[..=depth].join("."))),
                }
            }
        }
        if self.0.get("env").is_some_and(|env| !env.is_object()) {
            return Some("`env` is not an object".into());
        }
        self.variable(CONFIG_DIR).map(|_| format!("`env` sets {CONFIG_DIR}, which leads Claude out of the instance"))
    }

    /// A value under `env`. Claude turns any type into text.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.0.get("env")?.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), String::from))
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.merge(Self::only("env", json!({name: value})));
    }

    /// Gives the variables under `env` names that mean nothing to Claude. Their values stay, to be validated.
    pub fn disarm_variables(&mut self) {
        if let Some(Value::Object(env)) = self.0.get_mut("env") {
            *env = std::mem::take(env).into_iter().map(|(name, value)| (format!("{name}_UNUSED"), value)).collect();
        }
    }

    pub fn set_key_helper(&mut self, command: &str) {
        self.0.insert(HELPER_KEY.into(), command.into());
    }

    pub fn has_key_helper(&self) -> bool {
        self.0.get(HELPER_KEY).and_then(Value::as_str).is_some_and(|command| !command.is_empty())
    }

    /// Whether these may decide who pays: by a key helper, or by a variable such as a key or a cloud profile.
    pub fn chooses_payer(&self) -> bool {
        let mut variables = self.0.get("env").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        self.has_key_helper()
            || self.0.keys().any(|key| credentials::LOGIN_KEYS.contains(&key.as_str()))
            || variables.any(|name| credentials::may_choose_payer(name))
    }

    /// Whether these have a deny or ask rule, or a path that the sandbox denies.
    pub fn restricts(&self) -> bool {
        RuleList::ALL.into_iter().any(|list| list.restricts() && self.has_any(list))
    }

    /// The folders beside the project in which these have Claude work, or keep its memory.
    pub fn working_folders(&self) -> impl Iterator<Item = &str> {
        let added = self.0.get("permissions").and_then(|it| it.get(ADDED_FOLDERS)?.as_array()).into_iter().flatten();
        added.filter_map(Value::as_str).chain(self.memory_folder())
    }

    /// Where these have Claude keep its memory, in place of the project's folder in the config dir.
    pub fn memory_folder(&self) -> Option<&str> {
        self.0.get(MEMORY_KEY)?.as_str()
    }

    /// What the command line's permission flags say, as settings.
    pub fn of_flags(deny: Vec<String>, allow: Vec<String>, folders: Vec<String>) -> Self {
        Self::only("permissions", json!({"deny": deny, "allow": allow, ADDED_FOLDERS: folders}))
    }

    /// Each group of hooks, with its event.
    pub fn hook_groups(&mut self) -> impl Iterator<Item = (&str, &mut Value)> {
        let events = self.0.get_mut("hooks").and_then(Value::as_object_mut).into_iter().flatten();
        events.flat_map(|(event, groups)| {
            groups.as_array_mut().into_iter().flatten().map(|group| (event.as_str(), group))
        })
    }

    pub fn entries(&self, list: RuleList) -> impl Iterator<Item = &str> {
        self.value(list).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn has_any(&self, list: RuleList) -> bool {
        self.entries(list).next().is_some()
    }

    pub fn add(&mut self, list: RuleList, entries: impl IntoIterator<Item = String>) {
        let entries: Vec<_> = entries.into_iter().unique().collect();
        if !entries.is_empty() {
            let nested =
                list.path[1..].iter().rev().fold(json!(entries), |value, key| Value::from_iter([(*key, value)]));
            self.merge(Self::only(list.path[0], nested));
        }
    }

    pub fn add_paths(&mut self, list: RuleList, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.add(list, paths.into_iter().map(|path| path.as_ref().to_string_lossy().into()));
    }

    /// Merges as Claude combines its own files: lists add up, and for any other value `other` wins.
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

    /// Makes absolute the rules and the sandbox's paths that are relative to `dir`.
    fn anchored_at(mut self, dir: &Path) -> Self {
        let lists =
            self.0.get_mut("permissions").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
        for rule in lists.filter_map(Value::as_array_mut).flatten() {
            if let Some(parsed) = rule.as_str().and_then(FileRule::parse).filter(FileRule::is_relative_to_its_file) {
                *rule = FileRule::spell(parsed.tool, &format!("{}{}", literal(dir), parsed.pattern)).into();
            }
        }
        let lists = self.0.get_mut("sandbox").and_then(|it| it.get_mut("filesystem")?.as_object_mut());
        for path in lists.into_iter().flat_map(|all| all.values_mut()).filter_map(Value::as_array_mut).flatten() {
            if let Some(relative) = path.as_str().filter(|path| !path.starts_with(['/', '~'])) {
                *path = tidy(&dir.join(relative)).to_string_lossy().into();
            }
        }
        self
    }

    /// How long Claude keeps a conversation after its last turn.
    pub fn sweep_after(&self) -> Duration {
        Duration::from_secs(self.sweep_days().unwrap_or(30).saturating_mul(DAY.as_secs()))
    }

    pub fn sweep_days(&self) -> Option<u64> {
        let days = self.0.get(SWEEP_KEY)?.as_f64()?;
        if days >= 0.0 && days.fract() == 0.0 { Some(days as u64) } else { None }
    }

    /// The shell commands of the hooks and the status line, each with a description.
    pub fn commands(&self) -> Vec<(String, &str)> {
        fn items(list: &Value) -> impl Iterator<Item = &Value> {
            list.as_array().into_iter().flatten()
        }
        let mut runners = Vec::new();
        for (event, groups) in self.0.get("hooks").and_then(Value::as_object).into_iter().flatten() {
            let hooks = items(groups).flat_map(|group| items(&group["hooks"]));
            runners.extend(hooks.map(|hook| (format!("a {event} hook"), hook)));
        }
        runners.extend(self.0.get("statusLine").map(|line| ("the status line (statusLine)".into(), line)));
        runners.into_iter().filter_map(|(what, runner)| Some((what, runner["command"].as_str()?))).collect()
    }
}

/// As compact JSON.
impl Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        json!(self.0).fmt(f)
    }
}

/// The content of a settings file with one key set. People keep that file under version control, so every other byte
/// stays. A new key goes first, spaced like the one after it. `None` unless `bytes` are blank or a JSON object.
pub fn with_number(bytes: &[u8], key: &str, number: u64) -> Option<Vec<u8>> {
    // One `?` stands for each byte that is not UTF-8, so that an offset in `text` holds in `bytes` too.
    let text: String =
        bytes.utf8_chunks().map(|run| run.valid().to_owned() + &"?".repeat(run.invalid().len())).collect();
    let json = text.trim_start_matches('\u{feff}');
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let only_member = format!("{newline}  \"{key}\": {number}{newline}");
    if json.trim_ascii().is_empty() {
        return Some(format!("{{{only_member}}}{newline}").into());
    }
    let object: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let (_, inside) = text.split_once('{')?;
    let spacing = inside.strip_suffix(inside.trim_ascii_start())?;
    let (old, new) = match object.get(key) {
        Some(value) => (value.get(), number.to_string()),
        None if object.is_empty() => (spacing, only_member),
        None => (spacing, format!("{spacing}\"{key}\": {number},{spacing}")),
    };
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    Some([&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat())
}

/// Where `-w NAME` puts a repository's worktree, whose own settings then apply.
pub fn worktree_dir(repository: &Path, name: &OsStr) -> PathBuf {
    repository.join(".claude/worktrees").join(name.to_string_lossy().replace('/', "+"))
}

/// The name by which `-w` leads to this worktree, if there is one that Claude takes.
pub fn worktree_name(repository: &Path, worktree: &Path) -> Option<String> {
    let name = worktree.file_name()?.to_str()?.replace('+', "/");
    let is_valid = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    if is_valid && worktree_dir(repository, name.as_ref()) == worktree { Some(name) } else { None }
}

/// Settings, and where they are from.
#[derive(Clone)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub settings: Settings,
}

impl SettingsFile {
    /// `None` if the file is missing or sets nothing.
    pub fn read(path: PathBuf) -> io::Result<Option<Self>> {
        let settings = Settings::read(&path)?;
        Ok(if settings.is_empty() { None } else { Some(Self { path, settings }) })
    }

    /// A file whose settings are to move into another file. It must exist, since it may hold deny rules.
    pub fn read_to_merge(path: PathBuf) -> io::Result<Self> {
        fs_err::metadata(&path)?;
        let settings = Settings::read(&path)?.anchored_at(path.parent().unwrap_or(&path));
        Self { path, settings }.checked()
    }

    /// Fails if the settings have a [`Settings::fault`].
    pub fn checked(self) -> io::Result<Self> {
        match self.settings.fault() {
            Some(fault) => Err(fs::error(&self.path, ErrorKind::InvalidData, fault)),
            None => Ok(self),
        }
    }

    /// Like [`Self::read`], and `None` too for a file that Claude will report as broken.
    pub fn if_usable(path: PathBuf) -> Option<Self> {
        Self::read(path).ok()?
    }

    /// The `env` in a state file, which Claude applies like that in settings. The file may be huge, so it is parsed
    /// only if it mentions a variable of Claude's.
    pub fn in_state_file(path: PathBuf) -> Option<Self> {
        #[derive(Deserialize)]
        struct OnlyEnv {
            env: Option<Value>,
        }
        let (bytes, _) = fs::read_with_metadata(&path, u64::MAX).ok()?;
        let mentions = |start: &str| memchr::memmem::find(&bytes, start.as_bytes()).is_some();
        if !mentions("\"ANTHROPIC_") && !mentions("\"CLAUDE_") {
            return None;
        }
        let OnlyEnv { env } = parse_like_claude(&bytes).ok()?;
        Some(Self { path, settings: Settings::only("env", env?) })
    }
}

/// Claude takes bytes that are not UTF-8, and half of a surrogate pair. Here each becomes U+FFFD, so the result
/// must not be written back to the user's file.
fn parse_like_claude<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"\\(?:\\|{pair}|(?<half>u[dD][89a-fA-F][[:xdigit:]]{{2}}))")).expect("a valid pattern")
    });
    let bytes = fs::without_bom(bytes);
    serde_json::from_slice(bytes).or_else(|_| {
        let mend = |escape: &Captures| escape.name("half").map_or(&escape[0], |_| "\u{fffd}").to_owned();
        serde_json::from_str(&ESCAPE.replace_all(&String::from_utf8_lossy(bytes), mend))
    })
}
