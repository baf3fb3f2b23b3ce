//! The values of the config that are checked as they are parsed, so that an error names its line.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use crate::claude::CONFIG_DIR;
use crate::claude::entries::SETTINGS;
use crate::model::{Account, Name};
use crate::os::path::expand;
use crate::store::inventory;

/// A path that starts with `/` or `~`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FullPath(String);

impl FullPath {
    pub fn expand(&self, home: &Path) -> PathBuf {
        expand(Path::new(&self.0), home)
    }
}

impl TryFrom<String> for FullPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Path::new(&text);
        let is_full = path.is_absolute() || path.starts_with("~");
        if !is_full || text.contains('\0') {
            return Err(format!("`{text}` is not an absolute path: start it with `/` or `~/`"));
        }
        Ok(Self(text))
    }
}

/// The name of a shared entry of the base, or `mcp`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Isolated(pub String);

impl TryFrom<String> for Isolated {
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
        if name == SETTINGS {
            return Err(format!("cannot isolate {SETTINGS}, which holds your deny rules"));
        }
        Ok(Self(name.into()))
    }
}

/// A flag that cannot swallow the argument after it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Flag(pub String);

impl TryFrom<String> for Flag {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.split('=').next().and_then(|flag| flag.strip_prefix("--")).unwrap_or_default();
        if name.is_empty() || name.contains(char::is_whitespace) || text.contains('\0') {
            return Err("each of `args` must be `--flag` or `--flag=value`");
        }
        Ok(Self(text))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VarName(pub String);

impl TryFrom<String> for VarName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
            return Err("a variable's name may hold only letters, digits and `_`".into());
        }
        if name.starts_with("CLAUDEBOX_") || name == "HOME" || name == CONFIG_DIR {
            return Err(format!("a rule cannot set {name}; for another config dir, use `base`"));
        }
        Ok(Self(name))
    }
}

/// `None` unsets the variable.
#[derive(Clone, Deserialize)]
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

/// The value may be a secret, so it is never shown.
impl Serialize for VarValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(if self.0.is_some() { "set" } else { "unset" })
    }
}

/// A name under `[accounts]`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Name")]
pub struct AccountName(pub Name);

impl TryFrom<Name> for AccountName {
    type Error = &'static str;

    fn try_from(name: Name) -> Result<Self, Self::Error> {
        if name.as_str() == Account::DEFAULT {
            return Err("`default` is the base's own login, and cannot be given a folder");
        }
        Ok(Self(name))
    }
}
