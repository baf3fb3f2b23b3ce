//! Permission rules that name a path in the base. Claude matches a rule against the path inside the
//! instance, not against where a link leads, so each such rule needs a counterpart there.

use std::path::Path;

use crate::claude::entries::STATE;
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::os::path::{expand, rebase};
use crate::store::{Instance, Store};

#[derive(Default)]
pub struct Counterparts {
    pub settings: Settings,
    /// The user's deny and ask rules that do not hold without these settings.
    pub restrictions: Vec<String>,
}

pub fn of(settings: &Settings, store: &Store, instance: &Instance) -> Counterparts {
    let mut counterparts = Counterparts::default();
    for list in RuleList::ALL {
        let mut added = Vec::new();
        for entry in settings.entries(list) {
            let new_entries = of_entry(entry, list, store, instance);
            if list.restricts && !new_entries.is_empty() {
                counterparts.restrictions.push(entry.into());
            }
            added.extend(new_entries);
        }
        counterparts.settings.add(list, added);
    }
    counterparts
}

fn of_entry(entry: &str, list: RuleList, store: &Store, instance: &Instance) -> Vec<String> {
    let base = instance.record.key.base_as_spelled();
    if list.is_for_sandbox {
        let inside = in_config_dir(&expand(Path::new(entry), &store.home), store, instance);
        return Vec::from_iter(inside.map(|inside| format!("{}/{inside}", instance.dir.display())));
    }
    if let Some(command) = entry.strip_prefix("Bash(") {
        return of_command(command, &base, store, instance);
    }
    let Some(rule) = FileRule::parse(entry) else { return Vec::new() };
    let Some(pattern) = rule.absolute(&store.home, &base) else { return Vec::new() };
    let mut patterns = Vec::new();
    // Claude anchors such a rule at the instance, and the user meant the base.
    if rule.is_relative_to_its_file() {
        patterns.push(format!("{}{}", literal(&base), rule.pattern));
    }
    match in_config_dir(&pattern, store, instance) {
        // No instance holds a login, but a named account's folder does.
        Some(inside) if inside.starts_with(".credentials") => {
            let accounts = store.accounts_dir();
            if list.restricts && accounts.exists() {
                patterns.push(format!("{}/*/{inside}", literal(&accounts)));
            }
        }
        // What was denied for all projects' history stays denied for all.
        Some(inside) if list.restricts => {
            for dir in [store.instances_dir(), store.trash_dir()] {
                patterns.push(format!("{}/*/{inside}", literal(&dir)));
            }
        }
        Some(inside) => patterns.push(format!("{}/{inside}", literal(&instance.dir))),
        None => {}
    }
    patterns.iter().map(|pattern| FileRule::spell(rule.tool, pattern)).collect()
}

/// A path or pattern in the base, made relative to it. `None` if it lies outside the base, or matches in the store already.
fn in_config_dir(pattern: &Path, store: &Store, instance: &Instance) -> Option<String> {
    let state_file = instance.base().state_file();
    if let Some(rest) = pattern.to_str()?.strip_prefix(state_file.to_str()?) {
        return Some(format!("{STATE}{rest}"));
    }
    let spellings = [instance.record.key.base_as_spelled(), instance.base().dir().into()];
    let inside = spellings.iter().find_map(|base| pattern.strip_prefix(base).ok())?;
    let covers_store =
        store.dir.starts_with(instance.base().dir()) && inside.iter().next().is_none_or(|first| first == "**");
    let names_store = pattern.starts_with(store.instances_dir()) || inside.starts_with(Store::DEFAULT_NAME);
    if covers_store || names_store { None } else { Some(inside.to_string_lossy().into()) }
}

/// A command is matched as text, so each way to spell the base gets the same way to spell the instance.
fn of_command(command: &str, base: &Path, store: &Store, instance: &Instance) -> Vec<String> {
    let spell =
        |dir: &Path, home: &Path| format!("{}/", rebase(dir, &store.home, home).as_deref().unwrap_or(dir).display());
    let mut rules = Vec::new();
    for home in [&store.home, Path::new("~"), Path::new("$HOME"), Path::new("${HOME}")] {
        let in_base = spell(base, home);
        if command.contains(&in_base) && !command.contains(&spell(&store.dir, home)) {
            for home in [home, &store.home] {
                rules.push(format!("Bash({}", command.replace(&in_base, &spell(&instance.dir, home))));
            }
        }
    }
    rules.dedup();
    rules
}
