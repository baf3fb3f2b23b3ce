//! `guard = true`: settings that deny a project's Claude everyone else's history.

use std::path::{Path, PathBuf};

use crate::claude::Base;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION, PROJECTS};
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::os::path::{rebase, resolve};
use crate::resolve::Workspace;
use crate::resolve::env::Env;
use crate::store::{Instance, Key, Store, root_file};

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
    closed.sort();
    closed.dedup();

    let id = instance.id.to_string();
    let others = instance_folders.iter().flat_map(|folder| other_instances(&literal(folder), &id));
    let patterns: Vec<_> = others.chain(closed.iter().map(|path| literal(path))).collect();
    let rules = ["Read", "Edit"].iter().flat_map(|tool| patterns.iter().map(|pattern| FileRule::spell(tool, pattern)));

    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let paths: Vec<_> = closed.iter().chain(&instance_folders).map(text).collect();
    let mut settings = Settings::default();
    settings.add(RuleList::DENY, rules.collect());
    settings.add(RuleList::DENY_READ, paths.clone());
    settings.add(RuleList::DENY_WRITE, paths);
    let mut readable: Vec<_> = instance_folders.iter().map(|folder| folder.join(&id)).collect();
    readable.extend(recalled_history(store, instance, env).iter().flat_map(|path| spellings(path)));
    settings.add(RuleList::ALLOW_READ, readable.iter().map(text).collect());
    settings
}

/// What the recall skill's commands, which run inside the sandbox, read in the other instances that they may see.
/// The sandbox takes the deny rules for its own too, and only a path below a denied folder is an exception to one.
fn recalled_history(store: &Store, own: &Instance, env: &Env) -> Vec<PathBuf> {
    let Some(folder) = env.confinement().and_then(|confinement| confinement.folder) else { return Vec::new() };
    let others = store.find(&[Key::Root(&folder), Key::Under(&folder)]).into_iter().filter(|other| other.id != own.id);
    others.flat_map(|other| [root_file(&other.dir), other.record_file(), other.dir.join(PROJECTS)]).collect()
}

/// A deny rule beats any allow rule, so ours cannot be excepted. But every other id, present or future, agrees
/// with ours for some digits and then differs.
fn other_instances(folder: &str, id: &str) -> Vec<String> {
    let pattern = |(at, digit)| format!("{folder}/{}[{}]*/**", &id[..at], "0123456789abcdef".replace(digit, ""));
    id.char_indices().map(pattern).collect()
}

/// A rule that names a path through a link does not match where the link leads.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut both = vec![path.to_owned(), resolve(path)];
    both.dedup();
    both
}
