//! Settings that name a path in the base. Claude matches them against the path inside the instance, not against where a
//! link leads, so each needs a counterpart there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gix::glob::wildmatch;
use itertools::Itertools;

use super::requirement::{Effect, Requirement, Topic};
use super::sources::Sources;
use crate::claude::entries::{LOGIN, STATE};
use crate::claude::permissions::{FileRule, RuleList, literal};
use crate::claude::policy;
use crate::claude::settings::{self, Settings, SettingsFile};
use crate::os::path::rebase;
use crate::store::{Instance, Store};

/// Adds the counterparts to `settings`, and returns a requirement for each deny or ask rule that needs them.
pub fn add(
    sources: &Sources,
    cwd: &Path,
    store: &Store,
    instance: &Instance,
    settings: &mut Settings,
) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    let files = sources.all().chain(sources.policy.files()).chain(&sources.in_args);
    // An outer launch's file has its counterparts, and its rules for the base must not shut the instance too.
    for file in files.filter(|file| !Instance::is_generated(&file.path)) {
        let is_this = |other: &SettingsFile| other.path == file.path;
        let is_users = sources.users_own().any(is_this) && !file.path.ends_with(settings::IN_PROJECT[1]);
        let is_policy = sources.policy.files().any(is_this);
        let is_shared = sources.shared.iter().any(is_this);
        let translator = Translator { store, instance, cwd, is_shared };
        let mut hindrance = sources.hindrance().map(|it| it.with_effect(Effect::Warn));
        if is_policy {
            hindrance = hindrance.or_else(|| sources.policy_hindrance(policy::ONLY_ITS_RULES, Effect::Warn));
        }
        // What a repository allows waits for the user's trust, which `--settings` would skip.
        for list in RuleList::ALL.into_iter().filter(|list| is_users || !list.permits()) {
            for entry in file.settings.entries(list) {
                let added = translator.of_entry(entry, list);
                if list.restricts() && !added.is_empty() {
                    let (what, how) = (format!("the rule {entry}"), "extended to this project's instance");
                    requirements.push(Requirement::unless(hindrance.clone(), Topic::Settings, what, how));
                }
                settings.add(list, added);
            }
        }
    }
    requirements.into_iter().unique_by(|it| it.what.clone()).collect()
}

/// Translates the entries of one settings file.
struct Translator<'a> {
    store: &'a Store,
    instance: &'a Instance,
    cwd: &'a Path,
    /// Whether the file is the base's `settings.json`, which Claude reads through a link in the instance.
    is_shared: bool,
}

impl Translator<'_> {
    fn of_entry(&self, entry: &str, list: RuleList) -> Vec<String> {
        if list.holds_paths {
            let pattern = list.absolute(entry, &self.store.home, self.cwd);
            let in_instance = |inside: &String| format!("{}/{inside}", self.instance.dir.display());
            return self.in_config_dir(&pattern).iter().map(in_instance).collect();
        }
        if let Some(command) = entry.strip_prefix("Bash(") {
            return self.of_command(command);
        }
        let Some(rule) = FileRule::parse(entry) else { return Vec::new() };
        let base = self.instance.record.key.base_as_spelled();
        let anchor = if self.is_shared { &base } else { self.cwd };
        let Some(pattern) = rule.absolute(&self.store.home, anchor).or_else(|| rule.under(self.cwd)) else {
            return Vec::new();
        };
        let mut patterns = Vec::new();
        // Claude anchors such a rule at the instance, and the user meant the base.
        if self.is_shared && rule.is_relative_to_its_file() {
            patterns.push(format!("{}{}", literal(&base), rule.pattern));
        }
        for inside in self.in_config_dir(&pattern) {
            let inside = if inside.is_empty() { "**" } else { &inside };
            let in_each = |dir: PathBuf| format!("{}/*/{inside}", literal(&dir));
            if inside.starts_with(LOGIN.trim_end_matches(".json")) {
                // No instance holds a login, but a named account's folder does.
                if list.restricts() && self.store.accounts_dir().exists() {
                    patterns.push(in_each(self.store.accounts_dir()));
                }
            } else if list.restricts() {
                // What was denied for all projects' history stays denied for all.
                patterns.extend([self.store.instances_dir(), self.store.trash_dir()].map(in_each));
            } else {
                patterns.push(format!("{}/{inside}", literal(&self.instance.dir)));
            }
        }
        patterns.iter().map(|pattern| FileRule::spell(rule.tool, pattern)).collect()
    }

    /// What an absolute pattern matches in the base and not in the instance, as patterns relative to either.
    fn in_config_dir(&self, pattern: &Path) -> Vec<String> {
        let pattern: Vec<_> = pattern.iter().collect();
        let rests = |dir: &Path| rests_below(&pattern, &Vec::from_iter(dir));
        let base = self.instance.base();
        let mut inside = [rests(&self.instance.record.key.base_as_spelled()), rests(base.dir())].concat();
        let matches_whole = |file: &Path| rests(file).iter().any(|rest| rest.as_os_str().is_empty());
        if matches_whole(&base.state_file()) && !matches_whole(&self.instance.state_file()) {
            inside.push(STATE.into());
        }
        let in_instance = rests(&self.instance.dir);
        inside.retain(|rest| !in_instance.contains(rest) && !rest.starts_with(Store::DEFAULT_NAME));
        inside.iter().sorted().dedup().map(|rest| rest.to_string_lossy().into()).collect()
    }

    /// A command is matched as text, so each way to spell the base gets the same way to spell the instance.
    fn of_command(&self, command: &str) -> Vec<String> {
        let (store, base) = (self.store, self.instance.record.key.base_as_spelled());
        let spell = |dir: &Path, home: &Path| {
            format!("{}/", rebase(dir, &store.home, home).as_deref().unwrap_or(dir).display())
        };
        let mut rules = Vec::new();
        for home in [&store.home, Path::new("~"), Path::new("$HOME"), Path::new("${HOME}")] {
            let in_base = spell(&base, home);
            if command.contains(&in_base) && !command.contains(&spell(&store.dir, home)) {
                for home in [home, &store.home] {
                    rules.push(format!("Bash({}", command.replace(&in_base, &spell(&self.instance.dir, home))));
                }
            }
        }
        rules.dedup();
        rules
    }
}

/// What is left of `pattern` after each way in which its start matches `dir`. A pattern that has run out matches
/// everything below it, and leaves an empty path.
fn rests_below(pattern: &[&OsStr], dir: &[&OsStr]) -> Vec<PathBuf> {
    let matches = |glob: &OsStr, name: &OsStr| {
        glob == name
            || wildmatch(glob.as_encoded_bytes().into(), name.as_encoded_bytes().into(), wildmatch::Mode::empty())
    };
    match (pattern, dir) {
        ([], _) => vec![PathBuf::new()],
        ([only], _) if *only == "**" => vec![PathBuf::new()],
        (_, []) => vec![pattern.iter().collect()],
        ([first, after @ ..], [_, below @ ..]) if *first == "**" => {
            [rests_below(after, dir), rests_below(pattern, below)].concat()
        }
        ([first, after @ ..], [name, below @ ..]) if matches(first, name) => rests_below(after, below),
        _ => Vec::new(),
    }
}
