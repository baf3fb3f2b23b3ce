//! What a launch or a command is aimed at: a project, a base and perhaps a name.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::account::{AccountSource, ChosenAccount};
use super::project::Project;
use super::resolver::Resolver;
use crate::claude::entries::{self, Kind};
use crate::claude::{self, Base};
use crate::failure::Failure;
use crate::model::{Account, Id, Name};
use crate::os::path::{expand, resolve};
use crate::store::{FORMAT, GivenSetting, Instance, InstanceKey, LastSeen, MCP, PendingCopy, Record, Rules, Store};

/// What the first arguments ask for.
#[derive(Clone, Default, PartialEq)]
pub struct Choice {
    pub instance: Wanted,
    pub account: Option<Name>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Wanted {
    /// The project's own instance, or the one that we were started from.
    #[default]
    Usual,
    Named(Name),
    Temp,
    /// No instance.
    Plain,
    /// No instance and no account, since the launch is about Claude's installation.
    Installation,
}

impl Wanted {
    pub fn name(&self) -> Option<&Name> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }
}

/// Where the choice of base came from.
#[derive(Clone, Copy, PartialEq)]
pub enum BaseSource {
    Default,
    Variable,
    Rule,
    /// The record of an instance that exists.
    Record,
}

#[derive(Clone)]
pub struct Target {
    pub project: Project,
    pub key: InstanceKey,
    pub base_source: BaseSource,
    /// The account to launch with. `None` leaves the instance with the one that it has.
    pub account: Option<ChosenAccount>,
    /// The folder of the instance to use, where its project is not there to be recognised.
    pub pinned: Option<PathBuf>,
    /// A copy that the user has asked for, beyond what the instance needs by itself.
    pub extra_copy: Option<ExtraCopy>,
}

/// A copy, and what goes on record together with it.
#[derive(Clone)]
pub struct ExtraCopy {
    pub copy: PendingCopy,
    /// The rules under which its history was made.
    pub given: Vec<GivenSetting>,
    /// A path that the project had before claudebox knew it.
    pub former_root: Option<PathBuf>,
}

impl From<PendingCopy> for ExtraCopy {
    fn from(copy: PendingCopy) -> Self {
        Self { copy, given: Vec::new(), former_root: None }
    }
}

impl Target {
    /// The target for a launch in `cwd`.
    pub fn at(resolver: &Resolver, store: &Store, cwd: &Path, choice: &Choice) -> Result<Self> {
        Self::chosen(resolver, store, resolver.project_typed_in(cwd), choice)
    }

    /// The instance of `project` that `choice` asks for.
    pub fn chosen(resolver: &Resolver, store: &Store, project: Project, choice: &Choice) -> Result<Self> {
        if let Some(base) = project.settings.base()
            && store.encloses(&base.value)
        {
            bail!(resolver.config.fault(base.rule, "a base cannot lie inside claudebox's store"));
        }
        let target = Self::usual(resolver, store, project);
        Ok(match &choice.instance {
            Wanted::Named(name) => target.named(Some(name.clone()), false),
            Wanted::Temp => target.named(Some(Name::temp()), true),
            _ => match resolver.env.outer_instance().and_then(|dir| store.instance_at(&dir)) {
                Some(outer) if outer.root == target.project.root && store.is_in_use_now(&outer.dir)? => {
                    target.like(&outer.record.key)
                }
                _ => target,
            },
        })
    }

    pub fn usual(resolver: &Resolver, store: &Store, project: Project) -> Self {
        let default = Base::default_in(&resolver.home);
        let variable = resolver.env.path(claude::CONFIG_DIR).map(|dir| expand(&dir, &resolver.home));
        let absolute = |dir: &Path| std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        let (base, spelling, base_source) = match (project.settings.base(), variable) {
            (Some(rule), _) if resolve(&rule.value) == resolve(default.dir()) => (default, None, BaseSource::Rule),
            (Some(rule), _) => (Base::custom(&rule.value), Some(rule.value), BaseSource::Rule),
            (None, Some(dir)) if !store.encloses(&absolute(&dir)) => {
                (Base::custom(&absolute(&dir)), Some(dir), BaseSource::Variable)
            }
            (None, _) => (default, None, BaseSource::Default),
        };
        Self {
            project,
            key: InstanceKey::usual(base, spelling.unwrap_or_default()),
            base_source,
            account: None,
            pinned: None,
            extra_copy: None,
        }
    }

    pub fn named(&self, name: Option<Name>, temp: bool) -> Self {
        Self { key: InstanceKey { name, temp, ..self.key.clone() }, ..self.clone() }
    }

    /// This project's counterpart of a recorded instance: the same name, on the same base.
    pub fn like(&self, key: &InstanceKey) -> Self {
        if self.key.has_same_base(key) {
            return self.named(key.name.clone(), key.temp);
        }
        Self { key: key.clone(), base_source: BaseSource::Record, ..self.clone() }
    }

    /// Whether it is a launch that the project's own rules decide. One that goes to an instance for a conversation's
    /// sake, away from the project or on a former base, is not.
    pub fn goes_by_its_rules(&self) -> bool {
        self.account.is_some() && self.pinned.is_none() && self.base_source != BaseSource::Record
    }

    /// Whether this launch ends the question of a rule that the project has left. `--account work` does not: it is not
    /// remembered, so the next launch would use the base's own login.
    pub fn settles_rules(&self) -> bool {
        self.goes_by_its_rules() && !(self.has_chosen_account() && self.named_account().is_some())
    }

    /// Whether the user has named the account, for this launch or for the one that it runs inside.
    pub fn has_chosen_account(&self) -> bool {
        self.account.as_ref().is_some_and(|it| matches!(it.source, AccountSource::Flag | AccountSource::OuterLaunch))
    }

    /// The account to launch with, unless that is the base's own.
    pub fn named_account(&self) -> Option<&Account> {
        self.account.as_ref()?.account.as_ref()
    }

    pub fn base(&self) -> &Base {
        &self.key.base
    }

    /// Whether a launch in this project can get to the instance with this record. A base that no rule
    /// chose can be chosen again with the variable.
    pub fn can_reach(&self, record: &Record) -> bool {
        self.key.has_same_base(&record.key)
            || (self.base_source != BaseSource::Rule
                && (!record.rules.base_from_rule || matches!(record.key.base, Base::Default(_))))
    }

    /// Refuses an `isolate` entry that names nothing, since what the user meant to isolate would stay shared.
    /// `recorded` is the project's instance, which may have had the entry since the base lost it.
    pub fn check_isolation(&self, resolver: &Resolver, recorded: Option<&Instance>) -> Result<(), Failure> {
        let Some(isolate) = self.project.settings.deepest(|rule| rule.keys.isolate.as_ref()) else { return Ok(()) };
        let is_in = |dir: &Path, name: &str| dir.join(name).symlink_metadata().is_ok();
        let is_known = |name: &&String| {
            *name == MCP
                || entries::kind(name) != Kind::Unknown
                || is_in(self.base().dir(), name)
                || is_in(Base::default_in(&resolver.home).dir(), name)
                || recorded.is_some_and(|it| it.record.rules.was_ever_isolated(name) || is_in(&it.dir, name))
        };
        let Some(name) = isolate.value.iter().map(|entry| &entry.0).find(|name| !is_known(name)) else { return Ok(()) };
        let cause = format!("cannot isolate `{name}`: expected `{MCP}`, or a file or folder in your config dir");
        Err(resolver.config.fault(isolate.rule, &cause))
    }

    /// The instance with this id, as a launch here and now would record it.
    pub fn instance(&self, resolver: &Resolver, store: &Store, id: Id, before: Option<&Record>) -> Instance {
        let project = &self.project;
        let mut key = self.key.clone();
        key.temp |= before.is_some_and(|before| before.key.temp);
        let isolate = project.settings.isolate();
        let earlier = before.iter().flat_map(|before| before.rules.once_isolated.iter().chain(&before.rules.isolate));
        let once_isolated = earlier.chain(&isolate).sorted().dedup().cloned().collect();
        let rules = Rules {
            scope: project.settings.scope(),
            isolate,
            layers: project.settings.layers().map(|layer| layer.value).collect(),
            base_from_rule: match self.base_source {
                BaseSource::Record => before.is_some_and(|before| before.rules.base_from_rule),
                source => source == BaseSource::Rule,
            },
            once_isolated,
        };

        let seen = match before.map(|before| &before.seen) {
            Some(seen) if self.pinned.is_some() => LastSeen { home: resolver.home.clone(), ..seen.clone() },
            before => project.seen(&resolver.home, before),
        };
        let record = match before {
            Some(before) => Record { format: FORMAT, key, rules, seen, ..before.clone() },
            None => Record::new(key, rules, seen),
        };
        Instance { id, dir: store.instance_dir(id), root: project.root.clone(), record, stamp: 0 }
    }
}
