//! The syntax of `config.toml`. Nothing is ever read from the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::rule::{FullPath, Keys};
use crate::failure::Failure;
use crate::model::{Account, Name};
use crate::os::fs::{self, Optional};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ConfigFile {
    pub claude: Option<FullPath>,
    pub trash_days: Option<u32>,
    pub import: Option<bool>,
    pub accounts: BTreeMap<AccountName, FullPath>,
    pub project: Vec<Keys>,
}

/// The file's text, for parsing and for naming a line in it.
pub struct Source {
    pub path: PathBuf,
    bytes: Vec<u8>,
}

impl Source {
    pub fn read(path: PathBuf, must_exist: bool) -> Result<Option<Self>, Failure> {
        let is_absent = || !must_exist && matches!(path.symlink_metadata().optional(), Ok(None));
        match fs::read_small(&path) {
            Ok(bytes) => Ok(Some(Self { path, bytes: fs::without_bom(&bytes).into() })),
            Err(_) if is_absent() || path == Path::new("/dev/null") => Ok(None),
            Err(e) => Err(Failure::usage(e)),
        }
    }

    pub fn parse(&self) -> Result<ConfigFile, Failure> {
        let text = str::from_utf8(&self.bytes).map_err(|e| self.fault(e.valid_up_to(), "not UTF-8 text"))?;
        toml::from_str(text).map_err(|e| self.fault(e.span().unwrap_or_default().start, &cause(&e)))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.bytes[..offset.min(self.bytes.len())]).count()
    }

    fn fault(&self, offset: usize, cause: &str) -> Failure {
        Failure::usage(format!("{}:{}: {cause}", self.path.display(), self.line_at(offset)))
    }
}

/// The parser's message, less any value that it quotes: that could be a secret under `env`.
fn cause(error: &toml::de::Error) -> String {
    let message = error.message().replace("expected u32", "expected a whole number");
    if message.starts_with("unknown field `share`") {
        return "`share` is no longer a key, since all of your set-up is shared: delete this line".into();
    }
    match message.rsplit_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid type: ") => format!("wrong type, expected {expected}"),
        _ => message,
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Name")]
pub struct AccountName(pub Name);

impl TryFrom<Name> for AccountName {
    type Error = &'static str;

    fn try_from(name: Name) -> Result<Self, Self::Error> {
        if &*name == Account::DEFAULT {
            return Err("`default` is the base's own login, and cannot be given a folder");
        }
        Ok(Self(name))
    }
}
