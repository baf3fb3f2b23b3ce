//! The user's ordinary Claude config.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entries::{LOGIN, OLD_STATE, STATE};
use super::state::StateFile;
use crate::os::path::{exact, resolve};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    /// `~/.claude`, with the state file beside it.
    Default(#[serde(with = "exact")] PathBuf),
    /// The canonical path of a `CLAUDE_CONFIG_DIR`, with the state file inside it.
    Custom(#[serde(with = "exact")] PathBuf),
}

impl Base {
    pub fn default_in(home: &Path) -> Self {
        Self::Default(home.join(".claude"))
    }

    pub fn custom(dir: &Path) -> Self {
        Self::Custom(resolve(dir))
    }

    /// The default base if `dir` leads to `~/.claude`, and else a custom one.
    pub fn at(dir: &Path, home: &Path) -> Self {
        let default = Self::default_in(home);
        if resolve(dir) == resolve(default.dir()) { default } else { Self::custom(dir) }
    }

    pub fn dir(&self) -> &Path {
        let (Self::Default(dir) | Self::Custom(dir)) = self;
        dir
    }

    /// On macOS the tokens are in the Keychain, so a profile counts as a login too. A file that cannot be read does not.
    pub fn has_login(&self) -> bool {
        let has_profile = |file: StateFile| file.parse().is_ok_and(|state| state.login().is_some());
        self.dir().join(LOGIN).exists() || StateFile::read(&self.state_file()).is_ok_and(has_profile)
    }

    /// Claude prefers the file's old name wherever that exists.
    pub fn state_file(&self) -> PathBuf {
        let old = self.dir().join(OLD_STATE);
        match self {
            _ if old.exists() => old,
            Self::Default(dir) => dir.with_file_name(STATE),
            Self::Custom(dir) => dir.join(STATE),
        }
    }
}
