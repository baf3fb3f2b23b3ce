//! The environment as the user meant it, with whatever an outer launch did to it undone.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::claude;
use crate::model::Name;
use crate::store::Confinement;

pub const STORE: &str = "CLAUDEBOX_HOME";
pub const CONFIG: &str = "CLAUDEBOX_CONFIG";
pub const CLAUDE: &str = "CLAUDEBOX_CLAUDE";
pub const INSTANCE: &str = "CLAUDEBOX_INSTANCE";
pub const ROOT: &str = "CLAUDEBOX_ROOT";
pub const ACCOUNT: &str = "CLAUDEBOX_ACCOUNT";
pub const WINDOW: &str = "CLAUDEBOX_WINDOW";
pub const WINDOW_DIR: &str = "CLAUDEBOX_WINDOW_DIR";

/// Replaces [`INSTANCE`] in a launch on the base. It holds the config dir that the launch set, and is empty if none.
pub const PLAIN: &str = "CLAUDEBOX_PLAIN";

/// Replaces [`ROOT`] in a launch on the base.
pub const PLAIN_ROOT: &str = "CLAUDEBOX_PLAIN_ROOT";

/// The two parts of a [`Confinement`]. A nested launch undoes the outer launch's other variables, but never these.
const ONLY_ROOT: &str = "CLAUDEBOX_ONLY_ROOT";
const ONLY_UNDER: &str = "CLAUDEBOX_ONLY_UNDER";

/// The variables that confine a window's commands.
pub fn confining(confinement: &Confinement) -> [(&'static str, &Path); 2] {
    [(ONLY_ROOT, &confinement.root), (ONLY_UNDER, confinement.folder.as_deref().unwrap_or(Path::new("")))]
}

/// The names of the variables that the launch's rules set, separated by spaces.
const RULE_NAMES: &str = "CLAUDEBOX_RULE_NAMES";
/// Each directory variable of Claude's, and where a launch keeps the user's own value of it. No other
/// value is carried along, since it may be a secret.
const KEPT: [(&str, &str); 4] = [
    (claude::PLUGIN_DIRS, "CLAUDEBOX_USER_PLUGIN_DIRS"),
    (claude::CONFIG_DIR, "CLAUDEBOX_USER_CONFIG_DIR"),
    (claude::STORAGE_DIR, "CLAUDEBOX_USER_STORAGE_DIR"),
    (claude::PLUGIN_DIR, "CLAUDEBOX_USER_PLUGIN_DIR"),
];

/// The process's environment, with changes that take effect at `exec`.
#[derive(Clone, Default)]
pub struct Env {
    changes: BTreeMap<String, Option<OsString>>,
    /// The instance of the launch that this process runs inside, if there is one.
    outer_instance: Option<PathBuf>,
    /// The root and the account of that launch.
    outer_account: Option<(PathBuf, Name)>,
}

impl Env {
    /// The process's environment, less whatever an outer launch set in it.
    pub fn of_user() -> Self {
        let found = Self::default();
        let mut env = found.clone();
        let Some(outer_config_dir) = found.path(INSTANCE).or(found.get(PLAIN).map(PathBuf::from)) else { return env };
        let rule_names = found.get(RULE_NAMES).unwrap_or_default();
        let launch_names =
            [RULE_NAMES, PLAIN, PLAIN_ROOT, INSTANCE, ROOT, ACCOUNT, WINDOW, WINDOW_DIR, claude::RESUME_HINT];
        for name in rule_names.to_string_lossy().split_whitespace().chain(launch_names) {
            env.unset(name);
        }
        for (name, kept) in KEPT {
            env.put(name, found.get(kept));
            env.unset(kept);
        }
        // `CLAUDE_CONFIG_DIR=x claudebox`, typed inside a launch, means what it means outside one.
        match found.path(claude::CONFIG_DIR) {
            Some(chosen) if chosen != outer_config_dir => env.set(claude::CONFIG_DIR, chosen),
            _ => {
                let account = found.get(ACCOUNT).and_then(|name| name.to_str()?.parse().ok());
                env.outer_instance = found.path(INSTANCE);
                env.outer_account = found.path(ROOT).or(found.path(PLAIN_ROOT)).zip(account);
            }
        }
        env
    }

    /// The confinement of the window that this process runs inside, if it has one.
    pub fn confinement(&self) -> Option<Confinement> {
        Some(Confinement { root: self.path(ONLY_ROOT)?, folder: self.path(ONLY_UNDER) })
    }

    pub fn outer_instance(&self) -> Option<PathBuf> {
        self.outer_instance.clone()
    }

    /// The account of the outer launch, if that launch is in the project with this root.
    pub fn outer_account(&self, root: &Path) -> Option<Name> {
        let (outer_root, name) = self.outer_account.as_ref()?;
        if outer_root == root { Some(name.clone()) } else { None }
    }

    /// A copy to build a launch on. It notes what [`Env::of_user`] needs to undo that launch's changes.
    pub fn for_launch<'a>(&self, mut rule_names: impl Iterator<Item = &'a str>) -> Self {
        let mut env = self.clone();
        let rule_names = rule_names.join(" ");
        env.put(RULE_NAMES, if rule_names.is_empty() { None } else { Some(rule_names.into()) });
        for (name, kept) in KEPT {
            env.put(kept, self.get(name));
        }
        env
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        self.changes.get(name).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    /// A variable that is set and not empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.put(name, Some(value.as_ref().into()));
    }

    pub fn unset(&mut self, name: &str) {
        self.put(name, None);
    }

    pub fn put(&mut self, name: &str, value: Option<OsString>) {
        self.changes.insert(name.into(), value);
    }

    /// A variable as text, with any other bytes replaced.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.to_string_lossy().into())
    }

    /// The variables that have been given a value.
    pub fn assigned(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
