//! What rules gave a project before it was moved or restored. Rules go by path, so they may not have come along.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::model::Name;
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
