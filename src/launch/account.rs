//! Making sure that nothing outranks a named account.

use std::path::Path;

use super::env::inherited_credentials;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude;
use crate::claude::credentials::{self, HELPER_KEY};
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
    /// Whether Claude may go on in a process whose environment is not the launch's.
    pub changes_process: bool,
}

impl AccountCheck<'_> {
    /// Adds to `overrides` what cancels the credentials in settings files. The inherited ones are gone from the
    /// launch's environment already.
    pub fn run(&self, overrides: &mut Settings) -> Requirement {
        let mut inherited = inherited_credentials(self.user);
        inherited.retain(|name| !self.is_set_by_rule(name));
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
        if self.changes_process {
            let possible = credentials::VARIABLES.into_iter().chain(inherited).chain([claude::STORAGE_DIR]);
            possible.filter(|name| !self.is_set_by_rule(name)).for_each(|name| self.cancel(name, overrides));
        }
        let from_rule = credentials::outranking(|name| self.rules.env.get(name)?.value.clone(), false);
        if !from_rule.is_empty() {
            how = format!("but the rule's env sets {}, which Claude prefers to its login", from_rule.join(", "));
        }
        Requirement::unless(self.hindrance(), Topic::Account, format_args!("the account {}", &*self.account.name), how)
    }

    fn hindrance(&self) -> Option<Hindrance> {
        if let Some((path, names)) = self.first_with_credentials(self.sources.policy.on_machine.iter()) {
            let cause = format!("this machine's policy sets {names} in {}", path.display());
            return Some(Hindrance::new(Effect::Refuse, cause, "ask its administrator, or pass --account default"));
        }
        let Some((path, names)) = self.first_with_credentials(self.sources.outside_ours()) else {
            let unread = self.sources.fault_in_given.clone()?;
            let cause = format!("{}; it may hold another login", unread.cause);
            return Some(Hindrance::new(Effect::Warn, cause, unread.fix));
        };
        let why_not = match (self.sources.hindrance(), self.sources.doubt()) {
            (Some(hindrance), _) => hindrance.cause,
            (None, Some((file, key))) => {
                format!("Claude would drop our override along with a bad `{key}` in {}", file.display())
            }
            (None, None) => return None,
        };
        let cause = format!("{} sets {names}, and {why_not}", path.display());
        Some(Hindrance::new(Effect::Refuse, cause, "move it to a layer for the projects that need it"))
    }

    fn first_with_credentials<'f>(
        &self,
        mut files: impl Iterator<Item = &'f SettingsFile>,
    ) -> Option<(&'f Path, String)> {
        let file = files.find(|file| !self.credentials_in(file).is_empty())?;
        Some((&file.path, self.credentials_in(file).join(", ")))
    }

    fn credentials_in(&self, file: &SettingsFile) -> Vec<&'static str> {
        let settings = &file.settings;
        let mut names = credentials::outranking(|name| settings.variable(name), settings.has_key_helper());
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
        self.rules.env.get(name).is_some_and(|set| set.value.is_some())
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
