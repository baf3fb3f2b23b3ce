//! `guard = true`: settings that deny a project's Claude everyone else's history.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::claude::Base;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION, PROJECTS};
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::os::path::{rebase, resolve};
use crate::resolve::Workspace;
use crate::resolve::env::Env;
use crate::store::{Instance, Key, Store, root_file};

/// Each digit of a spared id costs two rules. With this many, another id shares them once in four billion times.
const DIGITS_OF_RECALLED: usize = 8;

/// `env` is that of the new window.
pub fn settings(ws: Workspace, instance: &Instance, env: &Env) -> Settings {
    let store = ws.store;
    let config = &ws.resolver.config;
    let mut closed = Vec::new();
    let mut instance_folders = Vec::new();
    for dir in spellings(&store.dir) {
        let inside = |path: PathBuf| rebase(&path, &store.dir, &dir).unwrap_or(path);
        closed.extend([store.trash_dir(), store.accounts_dir(), store.backups(), store.staging_dir()].map(inside));
        instance_folders.push(inside(store.instances_dir()));
    }
    let named = config.bases().chain(config.accounts.values().cloned()).map(Base::Custom);
    for base in [instance.base().clone(), Base::default_in(&store.home)].into_iter().chain(named) {
        for dir in spellings(base.dir()) {
            closed.extend(HISTORY.into_iter().chain(PER_CONVERSATION).chain([BACKUPS]).map(|entry| dir.join(entry)));
        }
        closed.extend(spellings(&base.state_file()));
    }
    closed.extend(config.accounts.values().flat_map(|dir| spellings(&dir.join(LOGIN))));
    // The recall skill's commands run inside Claude's sandbox, which takes the deny rules for its own. It makes an
    // exception below a folder that a rule names, but none to what a wildcard matches.
    let recalled = recalled(store, instance, env);
    closed.extend(recalled.iter().flat_map(|other| spellings(&other.dir)));
    closed.sort();
    closed.dedup();

    let id = instance.id.to_string();
    let mut spared = vec![id.clone()];
    spared.extend(recalled.iter().map(|other| other.id.to_string()[..DIGITS_OF_RECALLED].to_owned()));
    let others = instance_folders.iter().flat_map(|folder| other_instances(&literal(folder), &spared));
    let patterns: Vec<_> = others.chain(closed.iter().map(|path| literal(path))).collect();
    let rules = ["Read", "Edit"].iter().flat_map(|tool| patterns.iter().map(|pattern| FileRule::spell(tool, pattern)));

    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let paths: Vec<_> = closed.iter().chain(&instance_folders).map(text).collect();
    let mut settings = Settings::default();
    settings.add(RuleList::DENY, rules.collect());
    settings.add(RuleList::DENY_READ, paths.clone());
    settings.add(RuleList::DENY_WRITE, paths);
    let mut readable: Vec<_> = instance_folders.iter().map(|folder| folder.join(&id)).collect();
    for other in &recalled {
        let history = [root_file(&other.dir), other.record_file(), other.dir.join(PROJECTS)];
        readable.extend(history.iter().flat_map(|path| spellings(path)));
    }
    settings.add(RuleList::ALLOW_READ, readable.iter().map(text).collect());
    settings
}

/// The other instances that the window's commands may see.
fn recalled(store: &Store, own: &Instance, env: &Env) -> Vec<Instance> {
    let Some(folder) = env.confinement().and_then(|confinement| confinement.folder) else { return Vec::new() };
    let mut found = store.find(&[Key::Root(&folder), Key::Under(&folder)]);
    found.retain(|other| other.id != own.id);
    found
}

/// Patterns for every id that starts with none of `spared`. A deny rule beats any allow rule, so none can be excepted.
/// But every other id, present or future, agrees with one of these for some digits and then differs from them all.
fn other_instances(folder: &str, spared: &[String]) -> Vec<String> {
    let mut other_digits = IndexMap::new();
    for id in spared {
        for (at, digit) in id.char_indices() {
            other_digits.entry(&id[..at]).or_insert_with(|| "0123456789abcdef".to_owned()).retain(|it| it != digit);
        }
    }
    other_digits.retain(|_, digits| !digits.is_empty());
    other_digits.iter().map(|(start, digits)| format!("{folder}/{start}[{digits}]*/**")).collect()
}

/// A rule that names a path through a link does not match where the link leads.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut both = vec![path.to_owned(), resolve(path)];
    both.dedup();
    both
}
