//! The user's config. Nothing is ever read from the project itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::env::{self, Env};
use super::project_settings::{ProjectSettings, Ruled, each_value};
use super::rule::{Keys, Rule, RuleOrigin};
use super::values::{AccountName, FullPath};
use crate::failure::Failure;
use crate::model::{Identity, Name};
use crate::os::fs::{self, Optional};
use crate::os::path::expand;
use crate::store::Store;

const IN_CONFIG_HOME: &str = "claudebox/config.toml";

pub struct Config {
    /// The file that was read, if there is one.
    pub file: Option<PathBuf>,
    pub claude: Option<PathBuf>,
    pub trash_life: Duration,
    pub import: bool,
    /// The guard of the projects for which no rule sets it.
    guard: Option<bool>,
    /// The accounts that live in config dirs of the user's own.
    pub accounts: BTreeMap<Name, PathBuf>,
    /// In the order of the file.
    pub rules: Vec<Rule>,
    pub(super) home: PathBuf,
}

impl Config {
    /// Where the file is, or would be.
    pub fn path(env: &Env, home: &Path) -> PathBuf {
        if let Some(chosen) = env.path(env::CONFIG) {
            return expand(&chosen, home);
        }
        // `directories` would choose `~/Library` on macOS.
        match env.path("XDG_CONFIG_HOME") {
            Some(dir) if dir.is_absolute() => dir.join(IN_CONFIG_HOME),
            _ => Self::usual_path(home),
        }
    }

    /// Where the file is in a terminal that sets no variable for it.
    pub fn usual_path(home: &Path) -> PathBuf {
        home.join(".config").join(IN_CONFIG_HOME)
    }

    /// A link that leads nowhere is an error, since a config that is only out of reach may choose an account.
    pub fn load(env: &Env, store: &Store) -> Result<Self, Failure> {
        let path = Self::path(env, &store.home);
        let is_absent = env.path(env::CONFIG).is_none() && matches!(path.symlink_metadata().optional(), Ok(None));
        if is_absent || path == Path::new("/dev/null") {
            Ok(Self::empty(&store.home))
        } else {
            Self::read(&path, store)
        }
    }

    pub fn read(path: &Path, store: &Store) -> Result<Self, Failure> {
        let bytes = fs::read_small(path).map_err(Failure::usage)?;
        let mut config = Self::parse(path, &bytes, &store.home)?;
        // A launch says so if the notes cannot be read.
        for noted in store.rule_folders().unwrap_or_default().iter().filter(|it| it.config == path) {
            if Identity::of(&noted.folder.path).as_ref() != Some(&noted.folder) {
                let rules = config.rules.iter_mut().filter(|rule| rule.origin.path == noted.folder.path);
                rules.for_each(|rule| rule.former_folders.push(noted.folder.id));
            }
        }
        Ok(config)
    }

    /// `bytes` are the content of the file at `path`.
    pub fn parse(path: &Path, bytes: &[u8], home: &Path) -> Result<Self, Failure> {
        let bytes = fs::without_bom(bytes);
        let line_at = |offset: usize| 1 + memchr::memchr_iter(b'\n', &bytes[..offset.min(bytes.len())]).count();
        let fault = |offset, cause: &str| Failure::usage(format!("{}:{}: {cause}", path.display(), line_at(offset)));
        let text = str::from_utf8(bytes).map_err(|e| fault(e.valid_up_to(), "not UTF-8 text"))?;
        let file = toml::from_str(text).map_err(|e| fault(e.span().unwrap_or_default().start, &cause(&e)))?;
        Ok(Self { file: Some(path.into()), ..Self::new(file, home, line_at) })
    }

    pub fn empty(home: &Path) -> Self {
        Self::new(ConfigFile::default(), home, |_| 0)
    }

    fn new(file: ConfigFile, home: &Path, line_at: impl Fn(usize) -> usize) -> Self {
        Self {
            file: None,
            claude: file.claude.map(|claude| claude.expand(home)),
            trash_life: Duration::from_hours(24) * file.trash_days.unwrap_or(30),
            import: file.import.unwrap_or(true),
            guard: file.guard,
            accounts: file.accounts.into_iter().map(|(name, dir)| (name.0, dir.expand(home))).collect(),
            rules: file.project.into_iter().map(|keys| Rule::new(keys, home, &line_at)).collect(),
            home: home.into(),
        }
    }

    /// A fault of one rule, which stops only the launches that the rule applies to.
    pub fn fault(&self, rule: &RuleOrigin, cause: &str) -> Failure {
        let file = self.file.as_deref().unwrap_or(Path::new("the config"));
        Failure::usage(format!("{}:{}: {cause}", file.display(), rule.line))
    }

    pub fn origins(&self) -> impl Iterator<Item = &RuleOrigin> {
        self.rules.iter().map(|rule| &rule.origin)
    }

    /// The bases that rules name.
    pub fn bases(&self) -> impl Iterator<Item = PathBuf> {
        self.rules.iter().filter_map(Rule::base)
    }

    pub fn layers(&self) -> impl Iterator<Item = Ruled<'_, PathBuf>> {
        each_value(&self.rules, Rule::layer)
    }

    /// Each rule that names an account, with the name.
    pub fn ruled_accounts(&self) -> impl Iterator<Item = (&RuleOrigin, &Name)> {
        self.rules.iter().filter_map(|rule| Some((&rule.origin, rule.keys.account.as_ref()?)))
    }

    pub fn rules_with_account(&self, name: &str) -> impl Iterator<Item = &RuleOrigin> {
        self.ruled_accounts().filter(move |(_, named)| named.as_str() == name).map(|(origin, _)| origin)
    }

    /// The path of the deepest rule that covers a project.
    pub fn deepest_rule(&self, root: &Path) -> Option<PathBuf> {
        Some(self.settings_for(root).rules.pop()?.origin.path)
    }

    pub fn settings_for(&self, root: &Path) -> ProjectSettings {
        let (rules, others): (Vec<_>, Vec<_>) = self.rules.iter().partition(|rule| rule.covers(root));
        // A rule for the folder's new path is the user's word on the rename.
        let is_unmended = |followed: &Rule| rules.iter().all(|rule| rule.origin.path != followed.origin.path);
        let followed = others.iter().filter_map(|rule| rule.followed_to(root)).filter(is_unmended);
        let mut rules: Vec<_> = rules.iter().copied().cloned().chain(followed).collect();
        rules.sort_by_key(|rule| rule.origin.path.components().count());
        ProjectSettings { rules, usual_guard: self.guard }
    }
}

/// The syntax of `config.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct ConfigFile {
    claude: Option<FullPath>,
    trash_days: Option<u32>,
    import: Option<bool>,
    guard: Option<bool>,
    accounts: BTreeMap<AccountName, FullPath>,
    project: Vec<Keys>,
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
