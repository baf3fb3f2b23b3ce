//! The variables of a launch, as a value.

use std::path::Path;

use crate::claude::{self, Base, entries};
use crate::model::Name;
use crate::resolve::env::{self, Env};
use crate::resolve::{BaseSource, Target};

pub fn in_instance(user: &Env, target: &Target, instance_dir: &Path) -> Env {
    with_rules(user, target, |env| {
        env.set(claude::CONFIG_DIR, instance_dir);
        env.set(env::INSTANCE, instance_dir);
        env.set(env::ROOT, &target.project.root);
        env.set(claude::RESUME_HINT, command_for(target.which.name.as_ref()));
        // The login stays where it is, under the one lock that guards its refresh.
        if env.get(claude::STORAGE_DIR).is_none() {
            env.set(claude::STORAGE_DIR, &target.which.spelling);
        }
        // Through the link alone, Claude would record paths that lead into this instance.
        let isolates_plugins = target.project.settings.isolate().iter().any(|entry| entry == entries::PLUGINS);
        if env.path(claude::PLUGIN_DIR).is_none() && !isolates_plugins {
            env.set(claude::PLUGIN_DIR, target.which.base_as_spelled().join(entries::PLUGINS));
        }
    })
}

pub fn on_base(user: &Env, target: &Target) -> Env {
    with_rules(user, target, |env| {
        let is_custom = matches!(target.base(), Base::Custom(_));
        env.put(claude::CONFIG_DIR, is_custom.then(|| target.which.spelling.clone().into()));
        env.set(env::PLAIN, &target.which.spelling);
        env.set(claude::RESUME_HINT, "claudebox --plain");
    })
}

fn with_rules(user: &Env, target: &Target, point_claude: impl FnOnce(&mut Env)) -> Env {
    let rules = &target.project.settings.env;
    let mut env = user.for_launch(rules.iter().filter(|(_, set)| set.value.is_some()).map(|(name, _)| &**name));
    // The user's own variables go with their own base, and would bring its login along.
    if matches!(target.base_source, BaseSource::Rule | BaseSource::Record) {
        env.unset(claude::STORAGE_DIR);
        env.unset(claude::PLUGIN_DIR);
    }
    point_claude(&mut env);
    for (name, set) in rules {
        env.put(name, set.value.as_ref().map(Into::into));
    }
    env
}

/// The command that reaches an instance of this name from inside its project.
pub fn command_for(name: Option<&Name>) -> String {
    name.map_or("claudebox".into(), |name| format!("claudebox --instance {}", &**name))
}
