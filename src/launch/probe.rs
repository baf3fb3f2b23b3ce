//! What `--doctor` learns by running Claude itself.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::validate::{self, SettingsVerdict};
use super::{ask, env};
use crate::claude::Base;
use crate::claude::entries::{SETTINGS, STATE};
use crate::claude::settings::Settings;
use crate::claude::state::StateFile;
use crate::os::path;
use crate::resolve::Target;
use crate::resolve::env::Env;

/// The Claude that a launch for this target would run.
pub struct Probe<'a> {
    pub program: &'a Path,
    pub user: &'a Env,
    pub target: &'a Target,
}

pub enum LoginCheck {
    Shared,
    LoggedOut,
    /// Claude reports another login in an instance than on the base.
    Differs,
}

impl Probe<'_> {
    pub fn version(&self) -> Result<[u32; 3]> {
        let output = ask::run(env::on_base(self.user, self.target).command(self.program), &["--version"])?.stdout;
        let numbers =
            |word: &str| word.split('-').next()?.split('.').map(|n| n.parse().ok()).collect::<Option<Vec<_>>>();
        output.split_whitespace().find_map(|word| numbers(word)?.try_into().ok()).context("it prints no version")
    }

    /// The storage variable is undocumented, so this is the alarm for a release that drops it.
    pub fn login(&self) -> Result<LoginCheck> {
        let scratch = tempfile::tempdir()?;
        let account = self.target.named_account();
        let base = account.map_or(self.target.base().clone(), |account| Base::Custom(account.dir.clone()));
        let state = StateFile::read(&base.state_file())?;
        state.parse()?.without_projects().with_api_key_masked().save(&scratch.path().join(STATE))?;
        // The same settings on both sides, so that only the place of the login differs.
        fs_err::os::unix::fs::symlink(path::resolve(&base.dir().join(SETTINGS)), scratch.path().join(SETTINGS))?;
        // The state was copied first, since Claude may store a profile in it after it has answered.
        let on_base = self.auth_status(&env::on_base(self.user, self.target))?;
        let in_instance = self.auth_status(&env::in_instance(self.user, self.target, scratch.path()))?;
        Ok(if on_base != in_instance {
            LoginCheck::Differs
        } else if on_base[0] == true {
            LoginCheck::Shared
        } else {
            LoginCheck::LoggedOut
        })
    }

    /// The subscription type is left out: Claude refreshes it as it answers, so two answers for one login can differ.
    fn auth_status(&self, env: &Env) -> Result<[Value; 4]> {
        let output = ask::run(env.command(self.program), &["auth", "status"])?.stdout;
        match serde_json::from_str::<Value>(&output) {
            Ok(status) if status["loggedIn"].is_boolean() => {
                Ok(["loggedIn", "authMethod", "email", "orgId"].map(|field| status[field].clone()))
            }
            _ => bail!("`claude auth status` gives no answer that we know"),
        }
    }

    pub fn verdict(&self, settings: &Settings) -> Result<SettingsVerdict> {
        validate::verdict(&[std::path::absolute(self.program)?], self.user, settings)
    }
}
