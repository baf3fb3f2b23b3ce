//! The user's config, and what its rules say for one project.

mod file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::os::path::expand;

pub struct Config {
    /// The file that was read, if there is one.
    pub file: Option<PathBuf>,
    pub claude: Option<PathBuf>,
    pub trash_life: Duration,
    pub import: bool,
    pub share: Vec<String>,
    /// Shallowest first, so that a later rule overrides an earlier one.
    rules: Vec<(Origin, file::Rule)>,
    home: PathBuf,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Repo,
    Worktree,
    Path,
}

/// The `isolate` entry that stands for the user-scope MCP servers.
pub const MCP: &str = "mcp";

/// The file's own check goes by spelling. Links are followed only for the rule that applies.
pub const BASE_IN_STORE: &str = "a base cannot lie inside claudebox's store";

/// Identifies a rule.
#[derive(Clone)]
pub struct Origin {
    /// Canonical.
    pub path: PathBuf,
    pub line: usize,
}

/// A value, with the rule that gave it.
#[derive(Clone)]
pub struct Ruled<T> {
    pub value: T,
    pub rule: Origin,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// As the user spelled it, but for `~`.
    pub base: Option<Ruled<PathBuf>>,
    pub isolate: Option<Ruled<Vec<String>>>,
    pub scope: Option<Ruled<Scope>>,
    pub args: Option<Ruled<Vec<String>>>,
    /// `None` unsets the variable.
    pub env: BTreeMap<String, Ruled<Option<String>>>,
}

impl Settings {
    pub fn scope(&self) -> Scope {
        self.scope.as_ref().map_or_else(Scope::default, |scope| scope.value)
    }

    pub fn isolate(&self) -> &[String] {
        self.isolate.as_ref().map_or(&[], |isolate| &isolate.value)
    }

    pub fn args(&self) -> &[String] {
        self.args.as_ref().map_or(&[], |args| &args.value)
    }
}

impl Config {
    pub fn settings_for(&self, root: &Path) -> Settings {
        fn set<T>(slot: &mut Option<Ruled<T>>, value: Option<T>, rule: &Origin) {
            if let Some(value) = value {
                *slot = Some(Ruled { value, rule: rule.clone() });
            }
        }
        let mut settings = Settings::default();
        for (origin, rule) in self.rules.iter().filter(|(origin, _)| root.starts_with(&origin.path)) {
            let isolate =
                rule.isolate.as_ref().map(|names| names.iter().map(|name| name.get_ref().0.clone()).collect());
            set(&mut settings.base, rule.base.as_ref().map(|base| expand(&base.get_ref().0, &self.home)), origin);
            set(&mut settings.isolate, isolate, origin);
            set(&mut settings.scope, rule.scope, origin);
            set(
                &mut settings.args,
                rule.args.as_ref().map(|args| args.iter().map(|arg| arg.0.clone()).collect()),
                origin,
            );
            for (name, value) in &rule.env {
                settings.env.insert(name.0.clone(), Ruled { value: value.0.clone(), rule: origin.clone() });
            }
        }
        settings
    }
}
