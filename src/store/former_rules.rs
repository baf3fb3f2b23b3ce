//! What rules gave a project before it was moved or restored. Rules go by path, so they may not have come along.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::model::{FolderId, Identity, Name};
use crate::os::path::exact;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerRules {
    /// Where the project was.
    #[serde(with = "exact")]
    pub root: PathBuf,
    /// `None` is the base's own login.
    pub account: Option<Name>,
    /// One of the user's own, which has a login of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    pub guard: bool,
    #[serde(with = "exact::list")]
    pub layers: Vec<PathBuf>,
    pub isolate: Vec<String>,
}

impl FormerRules {
    pub fn only_base(self) -> Option<Self> {
        Self::union([Self { account: None, guard: false, layers: Vec::new(), isolate: Vec::new(), ..self }])
    }

    /// All that any of these gave, unless that is nothing. The first with an account decides the account.
    pub fn union(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        let gives_any = |it: &Self| {
            it.account.is_some() || it.base.is_some() || it.guard || !it.layers.is_empty() || !it.isolate.is_empty()
        };
        let mut all: Vec<_> = all.into_iter().filter(gives_any).collect();
        all.sort_by_key(|rules| rules.account.is_none());
        all.into_iter().reduce(|mut first, mut next| {
            next.layers.retain(|layer| !first.layers.contains(layer));
            next.isolate.retain(|entry| !first.isolate.contains(entry));
            first.layers.append(&mut next.layers);
            first.isolate.append(&mut next.isolate);
            first.base = first.base.or(next.base);
            first.guard |= next.guard;
            first
        })
    }
}

/// Under `scope = "path"`, each repository has rules of its own. These are the ones of each one's last launch.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RulesByRepository(Vec<(FolderId, FormerRules)>);

impl RulesByRepository {
    /// Every launch reads them.
    const MOST: usize = 200;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn folders(&self) -> impl Iterator<Item = FolderId> {
        self.0.iter().map(|(folder, _)| *folder)
    }

    /// The rules that a repository had at another path.
    pub fn left_by(&self, repository: &Identity) -> Option<&FormerRules> {
        let (_, rules) = self.0.iter().find(|(folder, _)| folder.is_same_folder(repository.id))?;
        Some(rules).filter(|rules| rules.root != repository.path)
    }

    pub fn set(&mut self, folder: FolderId, rules: FormerRules) {
        let entry = (folder, rules);
        if !self.0.contains(&entry) {
            self.0.retain(|(other, _)| *other != folder);
            self.0.push(entry);
            self.0.drain(..self.0.len().saturating_sub(Self::MOST));
        }
    }
}
