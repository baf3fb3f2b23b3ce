//! The variables of a launch, as a value.

use std::path::Path;

use crate::claude::{self, Base, credentials, entries};
use crate::model::Name;
use crate::resolve::env::{self, Env};
use crate::resolve::{BaseSource, Target};

pub fn in_instance(user: &Env, target: &Target, instance_dir: &Path) -> Env {
    with_rules(user, target, |env| {
        env.set(claude::CONFIG_DIR, instance_dir);
        env.set(env::INSTANCE, instance_dir);
        env.set(env::ROOT, &target.project.root);
        env.set(claude::RESUME_HINT, command_for(target.key.name.as_ref()));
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
        let custom = matches!(target.base(), Base::Custom(_)).then_some(&target.key.spelling);
        let config_dir = target.named_account().map(|account| &account.dir).or(custom);
        env.put(claude::CONFIG_DIR, config_dir.map(Into::into));
        env.set(env::PLAIN, config_dir.unwrap_or(&target.key.spelling));
        env.set(env::PLAIN_ROOT, &target.project.root);
        if target
            .named_account()
            .is_some_and(|account| account.dir.join(entries::PLUGINS).is_symlink() || !account.dir.exists())
        {
            env.set(claude::PLUGIN_DIR, target.key.base_as_spelled().join(entries::PLUGINS));
        }
        env.set(claude::RESUME_HINT, "claudebox --plain");
    })
}

fn with_rules(user: &Env, target: &Target, point_claude: impl FnOnce(&mut Env)) -> Env {
    let rules = target.project.settings.env();
    let mut env = user.for_launch(rules.iter().filter(|(_, set)| set.value.is_some()).map(|(name, _)| *name));
    // The user's own variables go with their own base, and would bring its login along.
    if matches!(target.base_source, BaseSource::Rule | BaseSource::Record) {
        env.unset(claude::STORAGE_DIR);
        env.unset(claude::PLUGIN_DIR);
    }
    point_claude(&mut env);
    if let Some(account) = target.named_account() {
        inherited_credentials(user).into_iter().for_each(|name| env.unset(name));
        if has_federated_profile(user) {
            env.set(credentials::PROFILES_DIR, account.dir.join("anthropic"));
        }
    }
    for (name, set) in rules {
        env.put(name, set.value.map(Into::into));
    }
    env.put(env::ACCOUNT, target.account.as_ref().map(|account| account.name().into()));
    if let Some(account) = target.named_account() {
        env.set(claude::STORAGE_DIR, &account.dir);
    }
    env
}

/// The user's variables that would outrank a named account.
fn inherited_credentials(user: &Env) -> Vec<&'static str> {
    credentials::outranking(|name| user.text(name), false)
}

fn has_federated_profile(user: &Env) -> bool {
    let config_home = || user.path("XDG_CONFIG_HOME").or_else(|| Some(user.path("HOME")?.join(".config")));
    let profiles = user.path(credentials::PROFILES_DIR).or_else(|| Some(config_home()?.join("anthropic")));
    profiles.is_some_and(|dir| credentials::has_federated_profile(&dir))
}

/// The command that reaches an instance of this name from inside its project.
pub fn command_for(name: Option<&Name>) -> String {
    name.map_or("claudebox".into(), |name| format!("claudebox --instance {}", &**name))
}
