//! What the rules that cover one project say together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::rule::{Keys, Rule, RuleOrigin, Setting};
use crate::model::{Account, Name, Scope};
use crate::store::GivenSetting;

/// A value, with the rule that gave it.
pub struct Ruled<'a, T> {
    pub value: T,
    pub rule: &'a RuleOrigin,
}

pub(super) fn each_value<'a, T>(
    rules: &'a [Rule],
    key: impl Fn(&'a Rule) -> Option<T>,
) -> impl DoubleEndedIterator<Item = Ruled<'a, T>> {
    rules.iter().filter_map(move |rule| Some(Ruled { value: key(rule)?, rule: &rule.origin }))
}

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
