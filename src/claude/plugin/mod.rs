//! Which plugins are installed.

mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
pub use names::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::os::fs;

/// The list of installed plugins, in a plugins folder.
const INSTALLED: &str = "installed_plugins.json";
pub const SERVERS: &str = ".mcp.json";
pub const SKILLS: &str = "skills";
pub const AGENTS: &str = "agents";
pub const COMMANDS: &str = "commands";
pub const STYLES: &str = "output-styles";

/// What it takes to install a user's plugins again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginList {
    /// What `plugin marketplace add` takes, by the marketplace's name.
    pub marketplaces: BTreeMap<String, String>,
    /// Each as `name@marketplace`. Plugins of project scope are left out, since the project's own settings list them.
    pub plugins: BTreeSet<String>,
}

impl PluginList {
    pub fn read(plugins_dir: &Path) -> Result<Self> {
        let installed = read_installed(plugins_dir)?;
        let known: Value = fs::read_json(&plugins_dir.join("known_marketplaces.json"))?.unwrap_or_default();
        // The first version of the file had one installation for each plugin, with no scope.
        let is_for_user = |installs: &Value| installs.as_array().is_none_or(|all| all.iter().any(is_user_scope));
        let plugins = installed.as_object().into_iter().flatten();
        let marketplaces = known.as_object().into_iter().flatten();
        Ok(Self {
            marketplaces: marketplaces.filter_map(|(name, it)| Some((name.clone(), address(&it["source"])?))).collect(),
            plugins: plugins.filter(|(_, installs)| is_for_user(installs)).map(|(id, _)| id.clone()).collect(),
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

/// A marketplace's source, as `plugin marketplace add` takes it.
fn address(source: &Value) -> Option<String> {
    let place = ["repo", "url", "path"].iter().find_map(|key| source[key].as_str())?;
    Some(source["ref"].as_str().map_or(place.into(), |reference| format!("{place}#{reference}")))
}

/// The installations of each plugin, by `name@marketplace`.
fn read_installed(plugins_dir: &Path) -> Result<Value> {
    let list: Value = fs::read_json(&plugins_dir.join(INSTALLED))?.unwrap_or_default();
    Ok(list["plugins"].clone())
}

/// The names of the plugins in a plugins folder. Claude loads none from a list that it cannot read.
pub fn installed(plugins_dir: &Path) -> Vec<String> {
    names_in(&read_installed(plugins_dir).unwrap_or_default())
}

/// The names in an object whose keys are `name@marketplace`.
pub fn names_in(by_id: &Value) -> Vec<String> {
    let ids = by_id.as_object().into_iter().flat_map(|plugins| plugins.keys());
    ids.map(|id| id.split('@').next().unwrap_or(id).to_lowercase()).collect()
}

/// The name of the plugin in a folder: that in its manifest, or else the folder's.
pub fn name_of_folder(dir: &Path) -> String {
    let manifest = fs::read_json::<Value>(&dir.join(".claude-plugin/plugin.json")).ok().flatten().unwrap_or_default();
    manifest["name"].as_str().unwrap_or(crate::os::path::name(dir)).to_lowercase()
}
