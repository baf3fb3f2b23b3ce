//! `guard = true`: settings that deny a project's Claude everyone else's history.

use std::path::{Path, PathBuf};

use crate::claude::Base;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION};
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::os::path::{rebase, resolve};
use crate::resolve::Workspace;
use crate::store::Instance;

pub fn settings(ws: Workspace, instance: &Instance) -> Settings {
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
    settings.add(RuleList::ALLOW_READ, instance_folders.iter().map(|folder| text(&folder.join(&id))).collect());
    settings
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
