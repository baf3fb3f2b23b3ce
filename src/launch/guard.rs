//! `guard = true`: keeping a project's Claude out of every other project's history.
//!
//! Deny rules shut Claude's own tools out. A confinement, which `recall` has too, does the same for the claudebox
//! commands and launches that run inside the window.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::request::Request;
use super::requirement::{Effect, Requirement, Topic};
use super::sources::Sources;
use crate::claude::Base;
use crate::claude::args::Resumed;
use crate::claude::entries::{BACKUPS, HISTORY, LOGIN, PER_CONVERSATION, PROJECTS};
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::failure::Failure;
use crate::os::path::{rebase, resolve};
use crate::ownership::route::Route;
use crate::resolve::env::Env;
use crate::resolve::{Project, Wanted, Workspace};
use crate::store::{Confinement, Instance, Key, Store, root_file};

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
    let instance_folders = in_each_spelling(ws.store, &ws.store.instances_dir());
    // The recall skill's commands run inside Claude's sandbox, which takes the deny rules for its own. The sandbox can
    // allow a path below a folder that a rule names, but not one that a wildcard matches. So the wildcards spare the
    // recalled instances, and each of those is denied by name.
    let recalled = recalled(ws.store, instance, env);
    let mut denied = private_paths(ws, instance);
    denied.extend(recalled.iter().flat_map(|other| spellings(&other.dir)));
    denied.sort();
    denied.dedup();

    let id = instance.id.to_string();
    let mut spared = own_names(ws.store, instance).to_vec();
    let names_of_recalled = recalled.iter().flat_map(|other| own_names(ws.store, other));
    spared.extend(names_of_recalled.map(|name| name[..DIGITS_OF_RECALLED].to_owned()));
    let others = instance_folders.iter().flat_map(|folder| other_instances(&literal(folder), &spared));
    let patterns: Vec<_> = others.chain(denied.iter().map(|path| literal(path))).collect();
    let rules = ["Read", "Edit"].iter().flat_map(|tool| patterns.iter().map(|pattern| FileRule::spell(tool, pattern)));

    let mut readable: Vec<_> = instance_folders.iter().map(|folder| folder.join(&id)).collect();
    for other in &recalled {
        let history = [root_file(&other.dir), other.record_file(), other.dir.join(PROJECTS)];
        readable.extend(history.iter().flat_map(|path| spellings(path)));
    }

    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let sandboxed: Vec<_> = denied.iter().chain(&instance_folders).map(text).collect();
    let mut settings = Settings::default();
    settings.add(RuleList::DENY, rules.collect());
    settings.add(RuleList::DENY_READ, sandboxed.clone());
    settings.add(RuleList::DENY_WRITE, sandboxed);
    settings.add(RuleList::ALLOW_READ, readable.iter().map(text).collect());
    settings
}

/// Every place outside `instances/` that holds other projects' history, or another account's login.
fn private_paths(ws: Workspace, instance: &Instance) -> Vec<PathBuf> {
    let (store, config) = (ws.store, &ws.resolver.config);
    let in_store = [store.trash_dir(), store.accounts_dir(), store.backups(), store.staging_dir()];
    let mut paths: Vec<_> = in_store.iter().flat_map(|dir| in_each_spelling(store, dir)).collect();
    for base in bases(ws, instance) {
        for dir in spellings(base.dir()) {
            paths.extend(HISTORY.into_iter().chain(PER_CONVERSATION).chain([BACKUPS]).map(|entry| dir.join(entry)));
        }
        paths.extend(spellings(&base.state_file()));
    }
    paths.extend(config.accounts.values().flat_map(|dir| spellings(&dir.join(LOGIN))));
    paths
}

/// Every ordinary config dir that is known to hold history.
pub fn bases(ws: Workspace, instance: &Instance) -> Vec<Base> {
    let config = &ws.resolver.config;
    let named = config.bases().chain(config.accounts.values().cloned()).map(Base::Custom);
    let mut bases: Vec<_> =
        [instance.base().clone(), Base::default_in(&ws.store.home)].into_iter().chain(named).collect();
    bases.sort();
    bases.dedup();
    bases
}

/// The names in `instances/` that lead to this instance: its id, and after a rename its link. The sandbox follows a link
/// that a pattern matches, and would hide the instance behind it.
pub fn own_names(store: &Store, instance: &Instance) -> [String; 2] {
    [instance.id, store.slot_of(instance)].map(|id| id.to_string())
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
pub fn other_instances(folder: &str, spared: &[String]) -> Vec<String> {
    let mut other_digits = IndexMap::new();
    for id in spared {
        for (at, digit) in id.char_indices() {
            other_digits.entry(&id[..at]).or_insert_with(|| "0123456789abcdef".to_owned()).retain(|it| it != digit);
        }
    }
    other_digits.retain(|_, digits| !digits.is_empty());
    other_digits.iter().map(|(start, digits)| format!("{folder}/{start}[{digits}]*/**")).collect()
}

/// A folder of the store, under each of the store's [`spellings`].
pub fn in_each_spelling(store: &Store, folder: &Path) -> Vec<PathBuf> {
    spellings(&store.dir).iter().filter_map(|dir| rebase(folder, &store.dir, dir)).collect()
}

/// A path as given, and with its links resolved. A rule that names a path through a link does not match
/// where the link leads.
pub fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut both = vec![path.to_owned(), resolve(path)];
    both.dedup();
    both
}

/// What the commands in a new window of this project will see. A launch inside a launch can only narrow it.
pub fn confinement(user: &Env, project: &Project) -> Option<Confinement> {
    let folder = project.settings.recall().map(Into::into);
    let is_asked_for = folder.is_some() || project.settings.guard();
    let own = Confinement { root: project.root.clone(), folder };
    let outer = user.confinement();
    if is_asked_for && outer.as_ref().is_none_or(|outer| own.is_within(outer)) { Some(own) } else { outer }
}

/// Refuses a launch from inside a confined window that would reach history which the window may not see. The
/// message does not say whose history that is.
pub fn check_confinement(user: &Env, request: &Request, route: &Route) -> Result<(), Failure> {
    let Some(confinement) = user.confinement() else { return Ok(()) };
    if request.choice.instance == Wanted::Installation || request.changes_login() {
        return Ok(());
    }
    if matches!(request.resumed(), Some(Resumed::File(_))) {
        let failure = Failure::usage("this window resumes no conversation by its file, which may be another project's");
        return Err(failure.hint("give its id, or run it outside Claude"));
    }
    // A pinned instance may be that of an earlier project at the same root.
    let reached = if !confinement.includes(&route.target.project.root) || route.target.pinned.is_some() {
        "another project's history"
    } else if route.is_on_base {
        "your ordinary config, which holds every project's history"
    } else {
        return Ok(());
    };
    let limit = confinement.describe(|path| path.display().to_string());
    let failure = Failure::usage(format!("{limit}, and that would reach {reached}"));
    Err(failure.hint("run it outside Claude"))
}
