//! The variables of a launch.
//!
//! Most reach Claude through its environment. That is not always enough: `env` in a settings file overrides it, and a
//! tmux server or Claude's daemon has an environment of its own. A variable then goes into `--settings` as well.

use std::ffi::OsString;
use std::path::Path;

use super::find_claude;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude::settings::{Settings, SettingsFile};
use crate::claude::{self, Base, args, credentials, entries};
use crate::model::Name;
use crate::resolve::ProjectSettings;
use crate::resolve::env::{self, Env};
use crate::resolve::{BaseSource, Target};

pub fn in_instance(user: &Env, target: &Target, instance_dir: &Path) -> Env {
    with_rules(user, target, |env| {
        env.set(claude::CONFIG_DIR, instance_dir);
        env.set(env::INSTANCE, instance_dir);
        env.set(env::ROOT, &target.project.root);
        // Claude's own hint is better wherever it leads here, since only that one names a kept worktree.
        if target.key.name.is_some() || !find_claude::is_first_on_path(user) {
            env.set(claude::RESUME_HINT, command_for(target.key.name.as_ref()));
        }
        // The login stays where it is, under the one lock that guards its refresh.
        if env.get(claude::STORAGE_DIR).is_none() {
            env.set(claude::STORAGE_DIR, &target.key.spelling);
        }
        // Through the link alone, Claude would record paths that lead into this instance.
        let isolates_plugins = target.project.settings.isolate().iter().any(|entry| entry == entries::PLUGINS);
        if env.path(claude::PLUGIN_DIR).is_none() && !isolates_plugins {
            env.set(claude::PLUGIN_DIR, target.key.base_as_spelled().join(entries::PLUGINS));
        }
    })
}

pub fn on_base(user: &Env, target: &Target) -> Env {
    with_rules(user, target, |env| {
        // In the base, Claude would write a named account's profile and policy over the base's own.
        let config_dir = match (target.named_account(), target.base()) {
            (Some(account), _) => Some(&account.dir),
            (None, Base::Custom(_)) => Some(&target.key.spelling),
            (None, Base::Default(_)) => None,
        };
        env.put(claude::CONFIG_DIR, config_dir.map(Into::into));
        env.set(env::PLAIN, config_dir.unwrap_or(&target.key.spelling));
        env.set(env::PLAIN_ROOT, &target.project.root);
        // An account's folder links to the base's plugins, unless it has its own. A new folder is about to get the link.
        if let Some(account) = target.named_account()
            && (account.dir.join(entries::PLUGINS).is_symlink() || !account.dir.exists())
        {
            env.set(claude::PLUGIN_DIR, target.key.base_as_spelled().join(entries::PLUGINS));
        }
        env.set(claude::RESUME_HINT, "claudebox --plain");
    })
}

/// `set_config_dir` runs before the rules' variables and the account are applied, so that those win.
fn with_rules(user: &Env, target: &Target, set_config_dir: impl FnOnce(&mut Env)) -> Env {
    let variables = target.project.settings.env();
    let assigned = variables.iter().filter(|(_, variable)| variable.value.is_some());
    let mut env = user.for_launch(assigned.map(|(name, _)| *name));
    // The user set these for their usual base. Under another base they would bring the usual login and plugins along.
    if matches!(target.base_source, BaseSource::Rule | BaseSource::Record) {
        env.unset(claude::STORAGE_DIR);
        env.unset(claude::PLUGIN_DIR);
    }
    set_config_dir(&mut env);
    if let Some(account) = target.named_account() {
        for name in credentials::outranking(|name| user.text(name), false) {
            env.unset(name);
        }
        if has_federated_profile(user) {
            env.set(credentials::PROFILES_DIR, account.dir.join("anthropic"));
        }
    }
    for (name, variable) in variables {
        env.put(name, variable.value.map(Into::into));
    }
    env.put(env::ACCOUNT, target.account.as_ref().map(|account| account.name().into()));
    if let Some(account) = target.named_account() {
        env.set(claude::STORAGE_DIR, &account.dir);
    }
    env
}

fn has_federated_profile(user: &Env) -> bool {
    let config_home = || user.path("XDG_CONFIG_HOME").or_else(|| Some(user.path("HOME")?.join(".config")));
    let profiles = user.path(credentials::PROFILES_DIR).or_else(|| Some(config_home()?.join("anthropic")));
    profiles.is_some_and(|dir| credentials::has_federated_profile(&dir))
}

/// The command that reaches an instance of this name from inside its project.
pub fn command_for(name: Option<&Name>) -> String {
    name.map_or("claudebox".into(), |name| format!("claudebox --instance {name}"))
}

/// Whose environment Claude's sessions will inherit.
#[derive(Clone, Copy, PartialEq)]
pub enum EnvSource {
    Launch,
    /// Claude's daemon keeps the environment of an earlier launch in the same instance.
    Daemon,
    /// A tmux server may have any environment, and Claude hands it only a few variables.
    Tmux,
}

impl EnvSource {
    pub fn of(args: &[OsString], env: &Env, sources: &Sources) -> Self {
        let teams = sources.variable(claude::TEAMS).or(env.text(claude::TEAMS)).unwrap_or_default();
        let may_have_teammates = !matches!(teams.as_str(), "" | "0" | "false");
        if args::starts_in_tmux(args) || may_have_teammates {
            Self::Tmux
        } else if args::starts_in_daemon(args) {
            Self::Daemon
        } else {
            Self::Launch
        }
    }
}

/// Adds to `overrides` each of the rules' variables for which the environment is not enough.
pub fn enforce_rules(
    rules: &ProjectSettings,
    env_source: EnvSource,
    sources: &Sources,
    overrides: &mut Settings,
) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for (name, variable) in rules.env() {
        // Settings cannot unset a variable. They can only make it empty, which some programs mind.
        let wanted = variable.value.unwrap_or_default();
        let differs = |file: &&SettingsFile| file.settings.variable(name).is_some_and(|value| value != wanted);
        let needs_settings = match env_source {
            EnvSource::Launch => false,
            // The launch that started the daemon has unset the same variables.
            EnvSource::Daemon => variable.value.is_some(),
            EnvSource::Tmux => true,
        };
        let what = format!("the rule's {name}");
        requirements.push(if let Some(policy) = sources.policy.files().find(differs) {
            Requirement::defeated(Hindrance::policy(Effect::Warn, &policy.path, name), Topic::Env, what)
        } else if sources.given.iter().any(|given| differs(&given)) {
            Requirement::met(Topic::Env, what, "but your --settings gives it another value, which wins")
        } else if let Some(file) = sources.all().rfind(differs) {
            overrides.set_variable(name, wanted);
            let how = format!("by --settings, overriding {}", file.path.display());
            Requirement::unless(sources.hindrance().map(|it| it.with_effect(Effect::Warn)), Topic::Env, what, how)
        } else {
            if needs_settings {
                overrides.set_variable(name, wanted);
            }
            Requirement::met(Topic::Env, what, "by the environment")
        });
    }
    requirements
}

/// Copies claudebox's own variables from `env` to `overrides`, so that hooks and launches in a tmux pane find them.
pub fn copy_into_settings(env: &Env, rules: &ProjectSettings, sources: &Sources, overrides: &mut Settings) {
    let of_rules = rules.env();
    for (name, value) in env.assigned() {
        // Claude passes on the config dir by itself.
        if name != claude::CONFIG_DIR
            && !of_rules.contains_key(name)
            && sources.variable(name).is_none()
            && let Some(value) = value.to_str()
        {
            overrides.set_variable(name, value);
        }
    }
}
