//! The user's config, and what its rules say for one project. Nothing is ever read from the project itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::env::{self, Env};
use super::rule::{FullPath, Keys, Rule, RuleOrigin, Setting};
use crate::failure::Failure;
use crate::model::{Account, Identity, Name, Scope};
use crate::os::fs::{self, Optional};
use crate::os::path::expand;
use crate::store::{GivenSetting, Store};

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
        let config_home = env.path("XDG_CONFIG_HOME").filter(|dir| dir.is_absolute());
        config_home.unwrap_or(home.join(".config")).join("claudebox/config.toml")
    }

    pub fn load(env: &Env, store: &Store) -> Result<Self, Failure> {
        let home = &store.home;
        let source = Source::read(Self::path(env, home), env.path(env::CONFIG).is_some())?;
        let Some(source) = source else { return Ok(Self::empty(home)) };
        let mut config = Self::new(source.parse()?, home, |offset| source.line_at(offset));
        // A launch says so if the notes cannot be read.
        for noted in store.rule_folders().unwrap_or_default().iter().filter(|it| it.config == source.path) {
            if Identity::of(&noted.folder.path).as_ref() != Some(&noted.folder) {
                let rules = config.rules.iter_mut().filter(|rule| rule.origin.path == noted.folder.path);
                rules.for_each(|rule| rule.former_folders.push(noted.folder.id));
            }
        }
        Ok(Self { file: Some(source.path), ..config })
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

/// A value, with the rule that gave it.
pub struct Ruled<'a, T> {
    pub value: T,
    pub rule: &'a RuleOrigin,
}

fn each_value<'a, T>(
    rules: &'a [Rule],
    key: impl Fn(&'a Rule) -> Option<T>,
) -> impl DoubleEndedIterator<Item = Ruled<'a, T>> {
    rules.iter().filter_map(move |rule| Some(Ruled { value: key(rule)?, rule: &rule.origin }))
}

/// What the rules that cover one project say together.
#[derive(Clone, Default)]
pub struct ProjectSettings {
    /// Shallowest first.
    pub rules: Vec<Rule>,
    /// `guard` above the first rule.
    pub usual_guard: Option<bool>,
}

impl ProjectSettings {
    /// A key's value in the deepest rule that sets it.
    pub fn deepest<'a, T>(&'a self, key: impl Fn(&'a Rule) -> Option<T>) -> Option<Ruled<'a, T>> {
        each_value(&self.rules, key).next_back()
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.rules.iter().any(|own| own.origin.line == rule.origin.line)
    }

    /// Without the rules that do not cover `dir`.
    pub fn covering(&self, dir: &Path) -> Self {
        Self { rules: self.rules.iter().filter(|rule| rule.covers(dir)).cloned().collect(), ..*self }
    }

    /// Every key as the deepest rule sets it, with that rule, or else with its default.
    pub fn table(&self) -> Vec<(Setting, Option<&RuleOrigin>)> {
        let in_force = |default: Setting| match self.deepest(|rule| rule.settings().find(|it| it.key == default.key)) {
            Some(Ruled { value, rule }) => (value, Some(rule)),
            None => (default, None),
        };
        let mut usual = Keys::default();
        usual.guard = self.usual_guard;
        usual.table().into_iter().map(in_force).collect()
    }

    pub fn base(&self) -> Option<Ruled<'_, PathBuf>> {
        self.deepest(Rule::base)
    }

    pub fn account(&self) -> Option<Ruled<'_, &Name>> {
        self.deepest(|rule| rule.keys.account.as_ref())
    }

    /// The account that a rule names, unless that is the base's own.
    pub fn named_account(&self) -> Option<&Name> {
        self.account().map(|account| account.value).filter(|name| name.as_str() != Account::DEFAULT)
    }

    pub fn scope(&self) -> Scope {
        self.deepest(|rule| rule.keys.scope).map_or_else(Scope::default, |scope| scope.value)
    }

    /// `None` unless the config turns the guard on or off. Claude then asks, where the guard would deny.
    pub fn chosen_guard(&self) -> Option<bool> {
        self.deepest(|rule| rule.keys.guard).map(|guard| guard.value).or(self.usual_guard)
    }

    pub fn guard(&self) -> bool {
        self.chosen_guard() == Some(true)
    }

    /// The path of the rule that turns `recall` on, if one does.
    pub fn recall(&self) -> Option<&Path> {
        let recall = self.deepest(|rule| rule.keys.recall)?;
        if recall.value { Some(&recall.rule.path) } else { None }
    }

    pub fn isolate(&self) -> Vec<String> {
        let isolate = self.deepest(|rule| rule.keys.isolate.as_ref());
        isolate.iter().flat_map(|isolate| isolate.value).map(|entry| entry.0.clone()).collect()
    }

    pub fn args(&self) -> Vec<String> {
        let args = self.deepest(|rule| rule.keys.args.as_ref());
        args.iter().flat_map(|args| args.value).map(|flag| flag.0.clone()).collect()
    }

    /// The layers of all the rules, shallowest first.
    pub fn layers(&self) -> impl Iterator<Item = Ruled<'_, PathBuf>> {
        each_value(&self.rules, Rule::layer)
    }

    /// Each variable as the deepest rule that names it has it. `None` unsets the variable.
    pub fn env(&self) -> BTreeMap<&str, Ruled<'_, Option<&str>>> {
        let mut variables = BTreeMap::new();
        for Ruled { value: env, rule } in each_value(&self.rules, |rule| rule.keys.env.as_ref()) {
            variables
                .extend(env.iter().map(|(name, value)| (name.0.as_str(), Ruled { value: value.0.as_deref(), rule })));
        }
        variables
    }

    /// The value that a rule gives this variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env().get(name)?.value
    }

    /// What a project is to keep if it leaves `root`, where it has these.
    pub fn given(&self, root: &Path) -> Vec<GivenSetting> {
        self.rules.iter().flat_map(|rule| rule.given(root)).collect()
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

/// The text of the config, for parsing and for naming a line in it.
struct Source {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Source {
    /// A link that leads nowhere is an error, since a config that is only out of reach may choose an account.
    fn read(path: PathBuf, must_exist: bool) -> Result<Option<Self>, Failure> {
        let is_absent = || !must_exist && matches!(path.symlink_metadata().optional(), Ok(None));
        match fs::read_small(&path) {
            Ok(bytes) => Ok(Some(Self { path, bytes: fs::without_bom(&bytes).into() })),
            Err(_) if is_absent() || path == Path::new("/dev/null") => Ok(None),
            Err(e) => Err(Failure::usage(e)),
        }
    }

    fn parse(&self) -> Result<ConfigFile, Failure> {
        let text = str::from_utf8(&self.bytes).map_err(|e| self.fault(e.valid_up_to(), "not UTF-8 text"))?;
        toml::from_str(text).map_err(|e| self.fault(e.span().unwrap_or_default().start, &cause(&e)))
    }

    fn line_at(&self, offset: usize) -> usize {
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
struct AccountName(Name);

impl TryFrom<Name> for AccountName {
    type Error = &'static str;

    fn try_from(name: Name) -> Result<Self, Self::Error> {
        if name.as_str() == Account::DEFAULT {
            return Err("`default` is the base's own login, and cannot be given a folder");
        }
        Ok(Self(name))
    }
}
