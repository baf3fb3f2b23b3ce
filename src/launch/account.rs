//! Making sure that nothing outranks a named account.

use std::path::Path;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use super::variables::Parent;
use crate::claude;
use crate::claude::credentials::{self, BASE_URL, HEADERS, HELPER_KEY};
use crate::claude::settings::{Settings, SettingsFile};
use crate::model::Account;
use crate::resolve::config::ProjectSettings;
use crate::resolve::env::Env;

/// One launch under a named account.
pub struct AccountCheck<'a> {
    pub account: &'a Account,
    pub rules: &'a ProjectSettings,
    pub user: &'a Env,
    pub sources: &'a Sources,
    pub parent: Parent,
    /// Claude may check it out just now, with settings that cannot be read beforehand.
    pub enters_worktree: bool,
}

impl AccountCheck<'_> {
    /// Takes the inherited credentials out of `env`, and adds to `overrides` what cancels the others.
    pub fn run(&self, env: &mut Env, overrides: &mut Settings) -> Requirement {
        let inherited = self.inherited(self.has_gateway_key());
        inherited.iter().for_each(|name| env.unset(name));
        let mut how = String::from("by its own login");
        if !inherited.is_empty() {
            how += &format!(", without the inherited {}", inherited.join(", "));
        }
        for file in self.sources.all() {
            let names = self.credentials_in(file);
            if !names.is_empty() {
                how += &format!(", overriding {} in {}", names.join(", "), file.path.display());
            }
            names.into_iter().for_each(|name| self.cancel(name, overrides));
        }
        if self.has_unseen_source() {
            // These two also serve a proxy, so a launch that has one keeps it.
            let is_unused = |name: &&str| self.user.get(name).is_none() && self.sources.variable(name).is_none();
            let mut possible = Vec::from(credentials::VARIABLES);
            possible.extend([BASE_URL, HEADERS].into_iter().filter(is_unused));
            possible.extend(inherited.iter().chain(&[claude::STORAGE_DIR, HELPER_KEY]));
            possible.iter().filter(|name| !self.is_set_by_rule(name)).for_each(|name| self.cancel(name, overrides));
        }
        let from_rule = credentials::outranking(|name| self.rules.variable(name).map(String::from), false);
        if !from_rule.is_empty() {
            how = format!("but the rule's env sets {}, which Claude prefers to its login", from_rule.join(", "));
        }
        let what = format_args!("the account {}", &*self.account.name);
        Requirement::unless(self.hindrance(), Topic::Account, what, how)
    }

    /// Whether Claude may go on with an environment or with settings that this launch cannot look at.
    fn has_unseen_source(&self) -> bool {
        self.parent != Parent::Launch || self.enters_worktree
    }

    fn hindrance(&self) -> Option<Hindrance> {
        if let Some((path, names)) = self.first_with_credentials(self.sources.policy.on_machine.iter()) {
            let cause = format!("this machine's policy sets {names} in {}", path.display());
            return Some(Hindrance::new(Effect::Refuse, cause, "ask its administrator, or pass --account default"));
        }
        let why_not = self.sources.hindrance()?;
        if let Some((path, names)) = self.first_with_credentials(self.sources.files_claude_loads_itself()) {
            let cause = format!("{} sets {names}, and {}", path.display(), why_not.cause);
            return Some(Hindrance::new(Effect::Refuse, cause, "move it to a layer for the projects that need it"));
        }
        let unread = self.sources.fault_in_given.as_ref()?;
        Some(Hindrance::new(Effect::Warn, format_args!("{}; it may hold another login", unread.cause), &unread.fix))
    }

    fn first_with_credentials<'f>(
        &self,
        mut files: impl Iterator<Item = &'f SettingsFile>,
    ) -> Option<(&'f Path, String)> {
        let file = files.find(|file| !self.credentials_in(file).is_empty())?;
        Some((&file.path, self.credentials_in(file).join(", ")))
    }

    /// Claude joins its sources, so the key in one goes to the address in another.
    fn has_gateway_key(&self) -> bool {
        let in_files = self.sources.all().flat_map(|file| self.set_in(&file.settings, false));
        self.inherited(false).into_iter().chain(in_files).any(credentials::is_gateway_key)
    }

    fn inherited(&self, has_key_elsewhere: bool) -> Vec<&'static str> {
        let mut names = credentials::outranking(|name| self.user.text(name), has_key_elsewhere);
        names.retain(|name| !self.is_set_by_rule(name));
        names
    }

    fn credentials_in(&self, file: &SettingsFile) -> Vec<&'static str> {
        self.set_in(&file.settings, self.has_gateway_key())
    }

    fn set_in(&self, settings: &Settings, has_key_elsewhere: bool) -> Vec<&'static str> {
        let mut names = credentials::outranking(|name| settings.variable(name), has_key_elsewhere);
        names.retain(|name| !self.is_set_by_rule(name));
        if settings.variable(claude::STORAGE_DIR).is_some() {
            names.push(claude::STORAGE_DIR);
        }
        if settings.has_key_helper() {
            names.push(HELPER_KEY);
        }
        names
    }

    fn is_set_by_rule(&self, name: &str) -> bool {
        self.rules.variable(name).is_some()
    }

    /// Settings cannot unset anything, but Claude takes an empty value for none.
    fn cancel(&self, name: &str, overrides: &mut Settings) {
        match name {
            HELPER_KEY => _ = overrides.0.insert(name.into(), "".into()),
            claude::STORAGE_DIR => overrides.set_variable(name, &self.account.dir.to_string_lossy()),
            _ => overrides.set_variable(name, ""),
        }
    }
}
