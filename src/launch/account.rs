//! Making sure that a named account pays. Claude prefers many other credentials to a stored login, whether they are
//! exported or in any of its settings files.

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude::STORAGE_DIR;
use crate::claude::credentials::{self, BASE_URL, HEADERS, HELPER_KEY};
use crate::claude::settings::{Settings, SettingsFile};
use crate::model::Account;
use crate::resolve::ProjectSettings;
use crate::resolve::env::Env;

/// One launch under a named account.
pub struct AccountCheck<'a> {
    pub account: &'a Account,
    pub rules: &'a ProjectSettings,
    pub user: &'a Env,
    pub sources: &'a Sources,
    /// Whether Claude may get variables or settings that this launch cannot look at: those of a tmux server, of its
    /// daemon, or of a worktree that it has yet to check out.
    pub has_unseen_sources: bool,
}

impl AccountCheck<'_> {
    /// Takes the exported credentials out of `env`, and adds to `overrides` what cancels the others.
    pub fn enforce(&self, env: &mut Env, overrides: &mut Settings) -> Requirement {
        let mut how = String::from("by its own login");
        let exported = self.credentials_exported(self.has_gateway_key());
        if !exported.is_empty() {
            how += &format!(", without the inherited {}", exported.join(", "));
        }
        for name in &exported {
            env.unset(name);
        }
        for (file, names) in self.with_credentials(self.sources.all()) {
            how += &format!(", overriding {} in {}", names.join(", "), file.path.display());
            self.cancel(&names, overrides);
        }
        if self.has_unseen_sources {
            self.cancel(&self.possible_credentials(&exported), overrides);
        }
        let from_rule = credentials::outranking(|name| self.rules.variable(name).map(String::from), false);
        if !from_rule.is_empty() {
            how = format!("but the rule's env sets {}, which Claude prefers to its login", from_rule.join(", "));
        }
        Requirement::unless(self.hindrance(), Topic::Account, format_args!("the account {}", self.account.name), how)
    }

    fn hindrance(&self) -> Option<Hindrance> {
        if let Some((file, names)) = self.with_credentials(&self.sources.policy.on_machine).next() {
            let cause = format!("this machine's policy sets {} in {}", names.join(", "), file.path.display());
            return Some(Hindrance::new(Effect::Refuse, cause, "ask its administrator, or pass --account default"));
        }
        let no_overrides = self.sources.hindrance()?;
        if let Some((file, names)) = self.with_credentials(self.sources.files_claude_loads_itself()).next() {
            let cause = format!("{} sets {}, and {}", file.path.display(), names.join(", "), no_overrides.cause);
            let fix = "take it out of that file, or pass --account default to use it";
            return Some(Hindrance::new(Effect::Refuse, cause, fix));
        }
        let unread = self.sources.fault_in_given.as_ref()?;
        Some(Hindrance::new(Effect::Warn, format_args!("{}; it may hold another login", unread.cause), &unread.fix))
    }

    /// Those of `files` that hold credentials, each with the names of its credentials.
    fn with_credentials<'f>(
        &self,
        files: impl IntoIterator<Item = &'f SettingsFile>,
    ) -> impl Iterator<Item = (&'f SettingsFile, Vec<&'static str>)> {
        let has_gateway_key = self.has_gateway_key();
        let files = files.into_iter().map(move |file| (file, self.credentials_in(&file.settings, has_gateway_key)));
        files.filter(|(_, names)| !names.is_empty())
    }

    /// Claude combines its sources, so a key from one is sent to the base URL from another.
    fn has_gateway_key(&self) -> bool {
        let in_files = self.sources.all().flat_map(|file| self.credentials_in(&file.settings, false));
        self.credentials_exported(false).into_iter().chain(in_files).any(credentials::is_gateway_key)
    }

    fn credentials_exported(&self, has_key_elsewhere: bool) -> Vec<&'static str> {
        self.unless_set_by_rule(credentials::outranking(|name| self.user.text(name), has_key_elsewhere))
    }

    fn credentials_in(&self, settings: &Settings, has_key_elsewhere: bool) -> Vec<&'static str> {
        let mut names =
            self.unless_set_by_rule(credentials::outranking(|name| settings.variable(name), has_key_elsewhere));
        if settings.variable(STORAGE_DIR).is_some() {
            names.push(STORAGE_DIR);
        }
        if settings.has_key_helper() {
            names.push(HELPER_KEY);
        }
        names
    }

    /// Every credential that an unseen source could hold.
    fn possible_credentials(&self, exported: &[&'static str]) -> Vec<&'static str> {
        let mut names = [&credentials::VARIABLES[..], exported, &[STORAGE_DIR, HELPER_KEY]].concat();
        // These two also configure a proxy, so a launch that uses one keeps it.
        let is_unused = |name: &&str| self.user.get(name).is_none() && self.sources.variable(name).is_none();
        names.extend([BASE_URL, HEADERS].into_iter().filter(is_unused));
        self.unless_set_by_rule(names)
    }

    /// A credential in the rule's own `env` is there on purpose.
    fn unless_set_by_rule(&self, mut names: Vec<&'static str>) -> Vec<&'static str> {
        names.retain(|name| self.rules.variable(name).is_none());
        names
    }

    /// Settings cannot unset anything, but Claude takes an empty value for none.
    fn cancel(&self, names: &[&str], overrides: &mut Settings) {
        for &name in names {
            match name {
                HELPER_KEY => overrides.set_key_helper(""),
                STORAGE_DIR => overrides.set_variable(name, &self.account.dir.to_string_lossy()),
                _ => overrides.set_variable(name, ""),
            }
        }
    }
}
