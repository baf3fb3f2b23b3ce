//! The set-up that outlasts the history of forgotten projects. It is the user's own work, and others may use it.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::extent::Extent;
use crate::model::Name;
use crate::resolve::rule::RuleOrigin;
use crate::resolve::{Workspace, account};

#[derive(Default)]
pub struct Remains {
    pub rules: Vec<RuleOrigin>,
    pub layers: BTreeSet<PathBuf>,
    /// Those that the rules name, each with a login and a set-up of its own.
    pub bases: BTreeSet<PathBuf>,
    pub accounts: BTreeSet<Name>,
}

impl Remains {
    pub(super) fn of(ws: Workspace, extent: &Extent) -> io::Result<Self> {
        let config = &ws.resolver.config;
        let is_relevant = |rule: &&RuleOrigin| {
            extent.projects.include(&rule.path) || extent.projects.path().is_some_and(|it| it.starts_with(&rule.path))
        };
        let mut remains = Self { rules: config.origins().filter(is_relevant).cloned().collect(), ..Self::default() };
        for settings in remains.rules.iter().map(|rule| config.settings_for(&rule.path)) {
            remains.accounts.extend(settings.named_account().cloned());
            remains.layers.extend(settings.layers().map(|layer| layer.value));
            remains.bases.extend(settings.base().map(|base| base.value));
        }
        let used = extent.instances.iter().filter_map(|instance| instance.record.login.account.as_ref());
        remains.accounts.extend(used.map(|account| account.name.clone()));

        let known = account::all(ws.resolver, ws.store)?;
        remains.accounts.retain(|name| known.iter().any(|account| account.name == *name && account.dir.is_dir()));
        remains.layers.retain(|dir| dir.exists());
        remains.bases.retain(|dir| dir.exists());
        Ok(remains)
    }
}
