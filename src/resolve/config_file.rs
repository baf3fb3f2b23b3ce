//! The syntax of `config.toml`. Nothing is ever read from the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::claude::entries::SETTINGS;
use crate::failure::Failure;
use crate::model::{Account, Name, Scope};
use crate::os::fs::{self, Optional};
use crate::store::inventory;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ConfigFile {
    pub claude: Option<FullPath>,
    pub trash_days: Option<u32>,
    pub import: Option<bool>,
    pub share: Vec<EntryName>,
    pub accounts: BTreeMap<AccountName, FullPath>,
    pub project: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub path: Spanned<FullPath>,
    pub base: Option<FullPath>,
    pub account: Option<Name>,
    pub layer: Option<FullPath>,
    pub guard: Option<bool>,
    pub recall: Option<bool>,
    pub isolate: Option<Vec<Isolated>>,
    pub scope: Option<Scope>,
    pub args: Option<Vec<Flag>>,
    #[serde(default)]
    pub env: BTreeMap<VarName, VarValue>,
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
    match error.message().strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("wrong type, expected {expected}"),
        None => error.message().into(),
    }
    .replace("expected u32", "expected a whole number")
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct FullPath(pub PathBuf);

impl TryFrom<String> for FullPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Path::new(&text);
        let is_full = (path.is_absolute() || path.starts_with("~")) && !text.contains('\0');
        is_full.then(|| Self(path.into())).ok_or(format!("`{text}` is not an absolute path: start it with `/` or `~/`"))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Name")]
pub struct AccountName(pub Name);

impl TryFrom<Name> for AccountName {
    type Error = &'static str;

    fn try_from(name: Name) -> Result<Self, Self::Error> {
        (&*name != Account::DEFAULT)
            .then_some(Self(name))
            .ok_or("`default` is the base's own login, and cannot be given a folder")
    }
}

/// The name of something directly inside the base.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct EntryName(pub String);

impl TryFrom<String> for EntryName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim_end_matches('/');
        if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
            return Err(format!("`{text}` is not the name of an entry directly inside the base"));
        }
        // A Mac's file system ignores case.
        if !inventory::kind(name.to_lowercase().as_ref()).is_shared() {
            return Err(format!("`{name}` is state or a login, which is never linked"));
        }
        Ok(Self(name.into()))
    }
}

/// A shared entry of the base, or `mcp`.
#[derive(Deserialize)]
#[serde(try_from = "EntryName")]
pub struct Isolated(pub String);

impl TryFrom<EntryName> for Isolated {
    type Error = String;

    fn try_from(EntryName(name): EntryName) -> Result<Self, String> {
        (name != SETTINGS)
            .then_some(Self(name))
            .ok_or(format!("cannot isolate {SETTINGS}, which holds your deny rules"))
    }
}

/// A flag that cannot swallow the argument after it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Flag(pub String);

impl TryFrom<String> for Flag {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.split('=').next().and_then(|flag| flag.strip_prefix("--")).unwrap_or_default();
        let is_flag = !name.is_empty() && !name.contains(char::is_whitespace) && !text.contains('\0');
        is_flag.then_some(Self(text)).ok_or("each of `args` must be `--flag` or `--flag=value`")
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct VarName(pub String);

impl TryFrom<String> for VarName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
            return Err("a variable's name may hold only letters, digits and `_`".into());
        }
        if name.starts_with("CLAUDEBOX_") || ["HOME", crate::claude::CONFIG_DIR].contains(&&*name) {
            return Err(format!("a rule cannot set {name}; for another config dir, use `base`"));
        }
        Ok(Self(name))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct VarValue(pub Option<String>);

impl TryFrom<toml::Value> for VarValue {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) if !text.contains('\0') => Ok(Self(Some(text))),
            toml::Value::Boolean(false) => Ok(Self(None)),
            _ => Err("a variable's value must be a string, or `false` to unset it"),
        }
    }
}
