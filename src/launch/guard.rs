//! `guard = true`: settings that deny a project's Claude everyone else's history.

use std::path::PathBuf;

use crate::claude::Base;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION};
use crate::claude::settings::{FileRule, List, Settings, literal};
use crate::resolve::Workspace;
use crate::store::Instance;

pub fn settings(ws: Workspace, instance: &Instance) -> Settings {
    let (store, config) = (ws.store, &ws.resolver.config);
    let mut closed: Vec<PathBuf> = vec![store.trash_dir(), store.accounts_dir(), store.backups(), store.staging_dir()];
    let named = config.bases().chain(config.accounts.values().cloned()).map(Base::Custom);
    for base in [instance.base().clone(), Base::default_in(&store.home)].into_iter().chain(named) {
        closed.extend(HISTORY.into_iter().chain(PER_CONVERSATION).chain([BACKUPS]).map(|entry| base.dir().join(entry)));
        closed.push(base.state_file());
    }
    closed.extend(config.accounts.values().map(|dir| dir.join(LOGIN)));
    closed.sort();
    closed.dedup();

    // A deny rule beats any allow rule, so ours cannot be excepted. But every other id, present or
    // future, agrees with ours for some digits and then differs.
    let (id, instances) = (instance.id.to_string(), literal(&store.instances_dir()));
    let others = id
        .char_indices()
        .map(|(at, digit)| format!("{instances}/{}[{}]*", &id[..at], "0123456789abcdef".replace(digit, "")));
    let patterns: Vec<_> = others.map(|other| other + "/**").chain(closed.iter().map(|path| literal(path))).collect();

    let mut settings = Settings::default();
    let rules = ["Read", "Edit"].iter().flat_map(|tool| patterns.iter().map(|pattern| FileRule::spell(tool, pattern)));
    settings.add(List::DENY, rules.collect());
    let paths: Vec<String> =
        closed.iter().chain([&store.instances_dir()]).map(|path| path.to_string_lossy().into()).collect();
    settings.add(List::DENY_READ, paths.clone());
    settings.add(List::DENY_WRITE, paths);
    settings.add(List::ALLOW_READ, vec![instance.dir.to_string_lossy().into()]);
    settings
}
