//! `guard = true`: the deny rules that keep a project's Claude out of every other project's history.

use std::path::PathBuf;

use itertools::{Itertools, iproduct};

use super::history_paths::{bases, in_store, instance_folders, other_instances, own_names, spellings};
use super::requirement::{Effect, Requirement, Topic};
use super::sources::Sources;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION, PROJECTS};
use crate::claude::permissions::{FileRule, RuleList, literal};
use crate::claude::settings::Settings;
use crate::resolve::Workspace;
use crate::resolve::env::Env;
use crate::store::{Instance, Key, Store, root_file};

pub const WHAT: &str = "the guard";
/// Each digit of a spared id costs two rules. With this many, another id shares them once in four billion times.
const DIGITS_OF_RECALLED: usize = 8;

pub fn requirement(sources: &Sources) -> Requirement {
    let hindrance = sources.hindrance().or_else(|| sources.rules_hindrance(Effect::Refuse));
    let how = "which denies Claude every other project's history; a script gets past it unless Claude's sandbox is on";
    Requirement::unless(hindrance, Topic::Guard, WHAT, how)
}

/// The deny rules, and the same paths for Claude's sandbox. `env` is that of the new window.
pub fn settings(ws: Workspace, instance: &Instance, env: &Env) -> Settings {
    // The recall skill's commands run inside Claude's sandbox, which takes the deny rules for its own. The sandbox can
    // allow a path below a folder that a rule names, but not one that a wildcard matches. So the wildcards spare the
    // recalled instances, and each of those is denied by name.
    let recalled = recalled(ws.store, instance, env);
    let by_name = recalled.iter().flat_map(|other| spellings(&other.dir));
    let denied = private_paths(ws, instance).into_iter().chain(by_name).sorted().dedup().collect_vec();
    let mut spared = own_names(ws.store, instance).to_vec();
    let names_of_recalled = recalled.iter().flat_map(|other| own_names(ws.store, other));
    spared.extend(names_of_recalled.map(|name| name[..DIGITS_OF_RECALLED].to_owned()));
    let mut patterns = other_instances(ws.store, &spared);
    patterns.extend(denied.iter().map(|path| literal(path)));

    let mut readable = in_store(ws.store, [ws.store.instance_dir(instance.id)]);
    for other in &recalled {
        let history = [root_file(&other.dir), other.record_file(), other.dir.join(PROJECTS)];
        readable.extend(history.iter().flat_map(|path| spellings(path)));
    }

    let sandboxed = [denied, instance_folders(ws.store)].concat();
    let mut settings = Settings::default();
    settings.add(RuleList::DENY, iproduct!(["Read", "Edit"], &patterns).map(|(tool, it)| FileRule::spell(tool, it)));
    settings.add_paths(RuleList::DENY_READ, &sandboxed);
    settings.add_paths(RuleList::DENY_WRITE, &sandboxed);
    settings.add_paths(RuleList::ALLOW_READ, readable);
    settings
}

/// Every place outside `instances/` that holds other projects' history, or another account's login.
fn private_paths(ws: Workspace, instance: &Instance) -> Vec<PathBuf> {
    let (store, config) = (ws.store, &ws.resolver.config);
    let mut paths = in_store(store, [store.trash_dir(), store.accounts_dir(), store.backups(), store.staging_dir()]);
    for base in bases(ws, instance) {
        for dir in spellings(base.dir()) {
            paths.extend(HISTORY.into_iter().chain(PER_CONVERSATION).chain([BACKUPS]).map(|entry| dir.join(entry)));
        }
        paths.extend(spellings(&base.state_file()));
    }
    paths.extend(config.accounts.values().flat_map(|dir| spellings(&dir.join(LOGIN))));
    paths
}

/// The other instances that the window's commands may see.
fn recalled(store: &Store, own: &Instance, env: &Env) -> Vec<Instance> {
    let Some(folder) = env.confinement().and_then(|confinement| confinement.folder) else { return Vec::new() };
    let mut found = store.find(&[Key::Root(&folder), Key::Under(&folder)]);
    found.retain(|other| other.id != own.id);
    found
}
