//! The environment and arguments of a launch, as values. Nothing here touches the disk.

use std::ffi::OsString;
use std::path::Path;

use crate::claude::{self, Base, entries};
use crate::context::Context;
use crate::env::{self, Env};
use crate::target::{Chooser, Target, command_for};

pub fn instance_env(cx: &Context, target: &Target, instance_dir: &Path) -> Env {
    launch_env(cx, target, |env| {
        env.set(claude::CONFIG_DIR, instance_dir);
        env.set(env::INSTANCE, instance_dir);
        env.set(env::ROOT, &target.project.root);
        env.set(claude::RESUME_HINT, command_for(target.name.as_ref()));
        // The login stays where it is, under the one lock that guards its refresh.
        if env.get(claude::STORAGE_DIR).is_none() {
            env.set(claude::STORAGE_DIR, &target.spelling);
        }
        if env.path(claude::PLUGIN_DIR).is_none() {
            env.set(claude::PLUGIN_DIR, target.base_dir().join(entries::PLUGINS));
        }
    })
}

pub fn plain_env(cx: &Context, target: &Target) -> Env {
    launch_env(cx, target, |env| {
        let is_custom = matches!(target.base, Base::Custom(_));
        env.put(claude::CONFIG_DIR, is_custom.then(|| target.spelling.clone().into()));
        env.set(env::PLAIN, &target.spelling);
        env.set(claude::RESUME_HINT, "claudebox --plain");
    })
}

fn launch_env(cx: &Context, target: &Target, direct: impl FnOnce(&mut Env)) -> Env {
    let rules = &target.project.settings.env;
    let mut env = cx.env.for_launch(rules.iter().filter(|(_, set)| set.value.is_some()).map(|(name, _)| &**name));
    // The user's own variables go with their own base, and would bring its login along.
    if matches!(target.chooser, Chooser::Rule | Chooser::Record) {
        env.unset(claude::STORAGE_DIR);
        env.unset(claude::PLUGIN_DIR);
    }
    direct(&mut env);
    for (name, set) in rules {
        env.put(name, set.value.as_ref().map(Into::into));
    }
    env
}

pub fn with_rule_args(target: &Target, args: Vec<OsString>) -> Vec<OsString> {
    if args.first().is_some_and(|first| claude::may_be_subcommand(first)) {
        return args;
    }
    target.project.settings.args().iter().map(Into::into).chain(args).collect()
}
