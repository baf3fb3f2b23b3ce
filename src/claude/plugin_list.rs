//! What it takes to install a user's plugins again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plugin::INSTALLED;
use crate::os::fs;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginList {
    /// What `plugin marketplace add` takes, by the marketplace's name.
    pub marketplaces: BTreeMap<String, String>,
    /// Each as `name@marketplace`. Those of a project's scope are not among them: its own settings list those.
    pub plugins: BTreeSet<String>,
}

impl PluginList {
    pub fn read(plugins_dir: &Path) -> Result<Self> {
        let installed: Value = fs::read_json(&plugins_dir.join(INSTALLED))?.unwrap_or_default();
        let known: Value = fs::read_json(&plugins_dir.join("known_marketplaces.json"))?.unwrap_or_default();
        // The first version of the file had one installation for each plugin, with no scope.
        let is_users = |installs: &Value| installs.as_array().is_none_or(|all| all.iter().any(is_user_scope));
        let plugins = installed["plugins"].as_object().into_iter().flatten();
        let marketplaces = known.as_object().into_iter().flatten();
        Ok(Self {
            marketplaces: marketplaces.filter_map(|(name, it)| Some((name.clone(), address(&it["source"])?))).collect(),
            plugins: plugins.filter(|(_, installs)| is_users(installs)).map(|(id, _)| id.clone()).collect(),
        })
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.marketplaces.retain(|name, _| !other.marketplaces.contains_key(name));
        self.plugins.retain(|id| !other.plugins.contains(id));
        self
    }
}

fn is_user_scope(install: &Value) -> bool {
    install["scope"].as_str().is_none_or(|scope| scope == "user")
}

fn address(source: &Value) -> Option<String> {
    let place = ["repo", "url", "path"].iter().find_map(|key| source[key].as_str())?;
    Some(source["ref"].as_str().map_or(place.into(), |reference| format!("{place}#{reference}")))
}
