//! The user's config, and what its rules say for one project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::config_file::{self, ConfigFile, Rule};
use super::env::{self, Env};
use crate::claude::Base;
use crate::failure::Failure;
use crate::model::{Account, Name, Scope};
use crate::os::path::{expand, resolve, tidy};
use crate::store::{FormerRules, Store};

pub struct Config {
    /// The file that was read, if there is one.
    pub file: Option<PathBuf>,
    pub claude: Option<PathBuf>,
    pub trash_life: Duration,
    pub import: bool,
    pub share: Vec<String>,
    /// The accounts that live in config dirs of the user's own.
    pub accounts: BTreeMap<Name, PathBuf>,
    /// Shallowest first, so that a later rule overrides an earlier one.
    rules: Vec<(RuleOrigin, Rule)>,
    home: PathBuf,
}

/// Identifies a rule.
#[derive(Clone)]
pub struct RuleOrigin {
    /// Canonical.
    pub path: PathBuf,
    pub line: usize,
}

/// A value, with the rule that gave it.
#[derive(Clone)]
pub struct Ruled<T> {
    pub value: T,
    pub rule: RuleOrigin,
}

#[derive(Clone, Default)]
pub struct ProjectSettings {
    /// As the user spelled it, but for `~`.
    pub base: Option<Ruled<PathBuf>>,
    pub account: Option<Ruled<Name>>,
    /// Shallowest first. Unlike the other keys, these add up.
    pub layers: Vec<Ruled<PathBuf>>,
    pub guard: Option<Ruled<bool>>,
    pub recall: Option<Ruled<bool>>,
    pub isolate: Option<Ruled<Vec<String>>>,
    pub scope: Option<Ruled<Scope>>,
    pub args: Option<Ruled<Vec<String>>>,
    /// `None` unsets the variable.
    pub env: BTreeMap<String, Ruled<Option<String>>>,
}

impl ProjectSettings {
    pub fn scope(&self) -> Scope {
        self.scope.as_ref().map_or_else(Scope::default, |scope| scope.value)
    }

    /// The account that a rule names, unless that is the base's own.
    pub fn named_account(&self) -> Option<&Name> {
        self.account.as_ref().map(|rule| &rule.value).filter(|name| &***name != Account::DEFAULT)
    }

    pub fn guard(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.value)
    }

    /// The path of the rule that turns `recall` on, if one does.
    pub fn recall(&self) -> Option<&Path> {
        self.recall.as_ref().filter(|recall| recall.value).map(|recall| &*recall.rule.path)
    }

    pub fn isolate(&self) -> &[String] {
        self.isolate.as_ref().map_or(&[], |isolate| &isolate.value)
    }

    pub fn args(&self) -> &[String] {
        self.args.as_ref().map_or(&[], |args| &args.value)
    }

    /// What a project is to keep if it leaves `root`, where it has these.
    pub fn as_former(&self, root: &Path) -> FormerRules {
        FormerRules {
            root: root.into(),
            account: self.named_account().cloned(),
            base: self.base.as_ref().map(|rule| Base::custom(&rule.value)),
            guard: self.guard(),
            layers: self.layers.iter().map(|layer| layer.value.clone()).collect(),
            isolate: self.isolate().into(),
        }
    }
}

impl Config {
    /// Where the file is, or would be.
    pub fn path(env: &Env, home: &Path) -> PathBuf {
        let chosen = env.path(env::CONFIG).map(|path| expand(&path, home));
        // `directories` would choose `~/Library` on macOS, and the file has always been here.
        let config_home = env.path("XDG_CONFIG_HOME").filter(|dir| dir.is_absolute());
        chosen.unwrap_or(config_home.unwrap_or(home.join(".config")).join("claudebox/config.toml"))
    }

    pub fn load(env: &Env, store: &Store) -> Result<Self, Failure> {
        let home = &store.home;
        let source = config_file::Source::read(Self::path(env, home), env.path(env::CONFIG).is_some())?;
        let Some(source) = source else { return Ok(Self::empty(home)) };
        let config = Self::new(source.parse()?, home, |offset| source.line_at(offset));
        Ok(Self { file: Some(source.path), ..config })
    }

    /// A fault of one rule, which stops only the launches that the rule applies to.
    pub fn fault(&self, rule: &RuleOrigin, cause: &str) -> Failure {
        let file = self.file.as_deref().unwrap_or(Path::new("the config"));
        Failure::usage(format!("{}:{}: {cause}", file.display(), rule.line))
    }

    pub fn empty(home: &Path) -> Self {
        Self::new(ConfigFile::default(), home, |_| 0)
    }

    fn new(file: ConfigFile, home: &Path, line: impl Fn(usize) -> usize) -> Self {
        let origin = |rule: &Rule| RuleOrigin {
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
            accounts: file.accounts.into_iter().map(|(name, dir)| (name.0, expand(&dir.0, home))).collect(),
            rules,
            home: home.into(),
        }
    }

    /// Drops the rules whose paths fail the test.
    pub fn retain_rules(&mut self, is_kept: impl Fn(&Path) -> bool) {
        self.rules.retain(|(origin, _)| is_kept(&origin.path));
    }

    pub fn origins(&self) -> impl Iterator<Item = &RuleOrigin> {
        self.rules.iter().map(|(origin, _)| origin)
    }

    /// The bases that rules name.
    pub fn bases(&self) -> impl Iterator<Item = PathBuf> {
        self.rules.iter().filter_map(|(_, rule)| Some(expand(&rule.base.as_ref()?.0, &self.home)))
    }

    pub fn layers(&self) -> impl Iterator<Item = Ruled<PathBuf>> {
        self.rules.iter().filter_map(|(origin, rule)| self.layer_of(origin, rule))
    }

    fn layer_of(&self, origin: &RuleOrigin, rule: &Rule) -> Option<Ruled<PathBuf>> {
        Some(Ruled { value: tidy(&expand(&rule.layer.as_ref()?.0, &self.home)), rule: origin.clone() })
    }

    /// Each rule that names an account, with the name.
    pub fn ruled_accounts(&self) -> impl Iterator<Item = (&RuleOrigin, &Name)> {
        self.rules.iter().filter_map(|(origin, rule)| Some((origin, rule.account.as_ref()?)))
    }

    pub fn rules_with_account(&self, name: &str) -> impl Iterator<Item = &RuleOrigin> {
        self.ruled_accounts().filter(move |(_, named)| ***named == *name).map(|(origin, _)| origin)
    }

    /// The path of the deepest rule that covers a project.
    pub fn deepest_rule(&self, root: &Path) -> Option<PathBuf> {
        self.rules.iter().map(|(origin, _)| &origin.path).rfind(|path| root.starts_with(path)).cloned()
    }

    pub fn settings_for(&self, root: &Path) -> ProjectSettings {
        fn set<T>(slot: &mut Option<Ruled<T>>, value: Option<T>, rule: &RuleOrigin) {
            if let Some(value) = value {
                *slot = Some(Ruled { value, rule: rule.clone() });
            }
        }
        let mut settings = ProjectSettings::default();
        for (origin, rule) in self.rules.iter().filter(|(origin, _)| root.starts_with(&origin.path)) {
            let isolate = rule.isolate.as_ref().map(|names| names.iter().map(|name| name.0.clone()).collect());
            let args = rule.args.as_ref().map(|args| args.iter().map(|arg| arg.0.clone()).collect());
            set(&mut settings.base, rule.base.as_ref().map(|base| expand(&base.0, &self.home)), origin);
            set(&mut settings.account, rule.account.clone(), origin);
            settings.layers.extend(self.layer_of(origin, rule));
            set(&mut settings.guard, rule.guard, origin);
            set(&mut settings.recall, rule.recall, origin);
            set(&mut settings.isolate, isolate, origin);
            set(&mut settings.scope, rule.scope, origin);
            set(&mut settings.args, args, origin);
            for (name, value) in &rule.env {
                settings.env.insert(name.0.clone(), Ruled { value: value.0.clone(), rule: origin.clone() });
            }
        }
        settings
    }
}
