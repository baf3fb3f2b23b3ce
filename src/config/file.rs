//! Reading and checking `config.toml`. Nothing is ever read from the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::{BASE_IN_STORE, Config, MCP, Origin, Scope};
use crate::claude::entries::{self, Kind, SETTINGS};
use crate::env::{self, Env};
use crate::os::fs::{self, Optional};
use crate::os::path::{expand, resolve};
use crate::store::{Store, instance};
use crate::ui::Failure;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    claude: Option<FullPath>,
    trash_days: Option<u32>,
    import: Option<bool>,
    share: Vec<Entry>,
    project: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    path: Spanned<FullPath>,
    pub base: Option<Spanned<FullPath>>,
    pub isolate: Option<Vec<Spanned<Entry>>>,
    pub scope: Option<Scope>,
    pub args: Option<Vec<Flag>>,
    #[serde(default)]
    pub env: BTreeMap<VarName, VarValue>,
}

impl Config {
    pub fn load(env: &Env, home: &Path, store: &Store) -> Result<Self, Failure> {
        let chosen = env.path(env::CONFIG).map(|path| expand(&path, home));
        let config_home = env.path("XDG_CONFIG_HOME").filter(|dir| dir.is_absolute());
        let path = chosen.clone().unwrap_or(config_home.unwrap_or(home.join(".config")).join("claudebox/config.toml"));
        let is_absent = || chosen.is_none() && matches!(path.symlink_metadata().optional(), Ok(None));
        let bytes = match fs::read_small(&path) {
            Ok(bytes) => bytes,
            Err(_) if is_absent() || path == Path::new("/dev/null") => return Ok(Self::empty(home)),
            Err(e) => return Err(Failure::usage(e)),
        };
        let bytes = fs::without_bom(&bytes);
        let line = |offset: usize| 1 + memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count();
        let fault = |offset, cause: &str| Failure::usage(format!("{}:{}: {cause}", path.display(), line(offset)));

        let text = str::from_utf8(bytes).map_err(|e| fault(e.valid_up_to(), "not UTF-8 text"))?;
        let file: File = toml::from_str(text).map_err(|e| fault(e.span().unwrap_or_default().start, &cause(&e)))?;
        let config = Self::new(file, home, line);
        config.check(store).map_err(|(offset, cause)| fault(offset, &cause))?;
        Ok(Self { file: Some(path), ..config })
    }

    pub fn empty(home: &Path) -> Self {
        Self::new(File::default(), home, |_| 0)
    }

    fn new(file: File, home: &Path, line: impl Fn(usize) -> usize) -> Self {
        let origin = |rule: &Rule| Origin {
            path: resolve(&expand(&rule.path.get_ref().0, home)),
            line: line(rule.path.span().start),
        };
        let mut rules: Vec<_> = file.project.into_iter().map(|rule| (origin(&rule), rule)).collect();
        rules.sort_by_key(|(origin, _)| origin.path.components().count());
        Self {
            file: None,
            claude: file.claude.map(|claude| expand(&claude.0, home)),
            trash_life: Duration::from_hours(24) * file.trash_days.unwrap_or(30),
            import: file.import.unwrap_or(true),
            share: file.share.into_iter().map(|entry| entry.0).collect(),
            rules,
            home: home.into(),
        }
    }

    /// The checks that need more than one value.
    fn check(&self, store: &Store) -> Result<(), (usize, String)> {
        for (_, rule) in &self.rules {
            if let Some(base) =
                rule.base.as_ref().filter(|base| expand(&base.get_ref().0, &self.home).starts_with(&store.dir))
            {
                return Err((base.span().start, BASE_IN_STORE.into()));
            }
            for entry in rule.isolate.iter().flatten() {
                let name = &entry.get_ref().0;
                let is_linked = entries::kind(name) == Kind::Setup || self.share.contains(name);
                if name == SETTINGS || !(is_linked || name == MCP) {
                    let cause = format!("cannot isolate `{name}`: expected `{MCP}`, or a linked entry but {SETTINGS}");
                    return Err((entry.span().start, cause));
                }
            }
        }
        Ok(())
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

/// The name of something directly inside the base.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Entry(pub String);

impl TryFrom<String> for Entry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim_end_matches('/');
        if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
            return Err(format!("`{text}` is not the name of an entry directly inside the base"));
        }
        // A Mac's file system ignores case.
        let folded = name.to_lowercase();
        let is_ours = folded == Store::DEFAULT_NAME || instance::is_our_entry(&folded);
        if is_ours || !matches!(entries::kind(&folded), Kind::Setup | Kind::Unknown) {
            return Err(format!("`{name}` is state or a login, which is never linked"));
        }
        Ok(Self(name.into()))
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
