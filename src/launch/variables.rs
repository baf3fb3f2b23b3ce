//! Making a rule's `env` hold where the launch's own environment is not enough: `env` in a settings file
//! overrides it, and a tmux server or Claude's daemon has another. Our settings reach all of those.

use std::ffi::OsString;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude::settings::Settings;
use crate::claude::{self, args};
use crate::resolve::config::ProjectSettings;
use crate::resolve::env::Env;

/// Whose environment Claude's sessions will have.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Launch,
    /// It has that of an earlier launch in the same instance.
    Daemon,
    /// It may have any. Claude hands it only a few variables.
    Tmux,
}

impl Parent {
    pub fn of(args: &[OsString], env: &Env, sources: &Sources) -> Self {
        let teams = sources.variable(claude::TEAMS).or(env.text(claude::TEAMS)).unwrap_or_default();
        if args::starts_in_tmux(args) || !matches!(&*teams, "" | "0" | "false") {
            Self::Tmux
        } else if args::starts_in_daemon(args) {
            Self::Daemon
        } else {
            Self::Launch
        }
    }
}

/// Adds to `overrides` each of the rule's variables that needs it.
pub fn require(
    rules: &ProjectSettings,
    parent: Parent,
    sources: &Sources,
    overrides: &mut Settings,
) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for (name, set) in rules.env() {
        let wanted = set.value.unwrap_or_default();
        let differs = |settings: &Settings| settings.variable(name).is_some_and(|value| value != wanted);
        let what = format!("the rule's {name}");
        if let Some(file) = sources.policy.files().find(|file| differs(&file.settings)) {
            let hindrance = Hindrance::policy(Effect::Warn, &file.path, name);
            requirements.push(Requirement::defeated(hindrance, Topic::Env, what));
            continue;
        }
        if sources.given.as_ref().is_some_and(|given| differs(&given.settings)) {
            requirements.push(Requirement::met(Topic::Env, what, "but your --settings has the last word"));
            continue;
        }
        let rival = sources.all().rfind(|file| differs(&file.settings));
        // Settings can only make a variable empty, which some programs mind. The daemon never had it anyway.
        let is_out_of_reach = parent == Parent::Tmux || (parent == Parent::Daemon && set.value.is_some());
        if rival.is_some() || is_out_of_reach {
            overrides.set_variable(name, wanted);
        }
        requirements.push(match rival {
            Some(file) => {
                let hindrance = sources.hindrance().map(|hindrance| hindrance.with_effect(Effect::Warn));
                let how = format!("by --settings, overriding {}", file.path.display());
                Requirement::unless(hindrance, Topic::Env, what, how)
            }
            None => Requirement::met(Topic::Env, what, "by the environment"),
        });
    }
    requirements
}

/// Adds claudebox's own variables to `overrides`, so that hooks and launches inside the session find them.
pub fn add_ours(env: &Env, rules: &ProjectSettings, sources: &Sources, overrides: &mut Settings) {
    for (name, value) in env.assigned() {
        // Claude passes on the config dir by itself.
        let is_ours = name != claude::CONFIG_DIR && !rules.env().contains_key(name) && sources.variable(name).is_none();
        if let Some(value) = value.to_str().filter(|_| is_ours) {
            overrides.set_variable(name, value);
        }
    }
}
