//! Merging only the instances that need it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::cache::{MergeCache, Version};
use super::merge::{Merged, Partner, merge_locked};
use crate::claude::entries::STATE;
use crate::claude::state::StateFile;
use crate::model::Id;
use crate::os::fs;
use crate::store::{Instance, Store};

pub struct Merger<'a> {
    store: &'a Store,
    /// Saves reading one base again for each of its instances.
    bases: BTreeMap<PathBuf, Version>,
    /// The instances found to agree with their base since we last wrote to one.
    agreed: BTreeSet<Id>,
    pub warnings: Vec<anyhow::Error>,
}

impl<'a> Merger<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, bases: BTreeMap::new(), agreed: BTreeSet::new(), warnings: Vec::new() }
    }

    pub fn merge(&mut self, instance: &Instance) -> Result<Merged> {
        if self.agreed.contains(&instance.id) || self.agrees(instance) {
            return Ok(Merged::default());
        }
        self.forget();
        let mut merged = merge_locked(self.store, &instance.dir, &self.store.lock()?)?;
        self.warnings.extend(merged.damaged_ancestor.take().map(|e| anyhow!("{e:#}; this merge deleted nothing")));
        Ok(merged)
    }

    /// Call this after any change to a record or a state file.
    pub fn forget(&mut self) {
        self.bases.clear();
        self.agreed.clear();
    }

    /// Merges several instances, and returns those that failed. The latest goes first, since each
    /// merge makes the base the later file for those that follow.
    pub fn merge_all<'i>(&mut self, instances: impl Iterator<Item = &'i Instance>) -> Vec<(Id, anyhow::Error)> {
        let mut behind: Vec<_> = instances.filter(|instance| !self.agrees(instance)).collect();
        let written = |instance: &&Instance| instance.state_file().metadata().and_then(|m| m.modified()).ok();
        behind.sort_by_cached_key(|instance| std::cmp::Reverse(written(instance)));
        behind.iter().filter_map(|instance| Some((instance.id, self.merge(instance).err()?))).collect()
    }

    /// Whether neither file has been written since the last merge. A stamp is one file's alone, so this
    /// needs no record, but it works only once [`Merger::agrees`] has seen the base.
    pub fn is_untouched(&self, id: Id) -> bool {
        let dir = self.store.instance_dir(id);
        let is_untouched = |cache: MergeCache| {
            self.bases.values().any(|base| base.stamp != 0 && base.stamp == cache.base.stamp)
                && fs::stamp_at(&dir.join(STATE)).is_ok_and(|stamp| stamp == cache.instance.stamp)
        };
        !self.bases.is_empty() && MergeCache::read(&dir).is_some_and(is_untouched)
    }

    /// Whether no side's user-wide state has changed since they were last merged.
    pub fn agrees(&mut self, instance: &Instance) -> bool {
        let Some(before) = MergeCache::read(&instance.dir) else { return false };
        let unchanged = |then: Version, known: Version, file: PathBuf| {
            known.refreshed(&file).ok().filter(|now| now.fingerprint == then.fingerprint)
        };
        let Some(ours) = unchanged(before.instance, before.instance, instance.state_file()) else { return false };
        let account = match Partner::named_account(instance) {
            Some(partner) => unchanged(before.account, before.account, partner.file),
            None => Some(Version::default()),
        };
        let (Some(account), Some(base)) = (account, self.base_version(instance, before.base)) else { return false };
        if base.fingerprint != before.base.fingerprint {
            return false;
        }
        let now = MergeCache { base, instance: ours, account };
        if now != before {
            // Only a cache: if this write fails, the next launch parses the file once more.
            _ = now.write(&instance.dir);
        }
        self.agreed.insert(instance.id);
        true
    }

    fn base_version(&mut self, instance: &Instance, cached: Version) -> Option<Version> {
        let file = instance.base().state_file();
        let version = self.bases.get(&file).unwrap_or(&cached).refreshed(&file).ok()?;
        self.bases.insert(file, version);
        Some(version)
    }

    /// Whether the instance has changes that its base has not seen. If not, its merge can wait for its
    /// next launch.
    pub fn has_news(instance: &Instance) -> bool {
        let cached = MergeCache::read(&instance.dir).map(|cache| cache.instance);
        cached.is_none_or(|then| {
            !then.refreshed(&instance.state_file()).is_ok_and(|now| now.fingerprint == then.fingerprint)
        })
    }

    /// The instances that still hold a login which their base or account no longer has.
    pub fn with_old_login<'i>(instances: impl Iterator<Item = &'i Instance>) -> Vec<&'i Instance> {
        let mut logins = BTreeMap::new();
        let is_old = |instance: &&Instance| {
            let partner = Partner::account(instance);
            let Ok(Some(ancestor)) = partner.ancestor() else { return false };
            let read = |file: &PathBuf| StateFile::read(file).ok()?.parse().ok().map(|state| state.login());
            let current = logins.entry(partner.file).or_insert_with_key(read);
            let had_account = ancestor.units.contains_key(&crate::claude::state::Unit::Account);
            had_account && current.as_ref().is_some_and(|current| *current != ancestor.login || current.is_none())
        };
        instances.filter(is_old).collect()
    }
}
