//! Merging only the instances that need it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::cache::{FileVersion, MergeCache};
use super::merge::{Merged, merge_locked};
use super::partner::Partner;
use crate::claude::state::{StateFile, Unit};
use crate::model::Id;
use crate::os::fs;
use crate::store::{Instance, Store};

pub struct Merger<'a> {
    store: &'a Store,
    pub warnings: Vec<anyhow::Error>,
}

impl<'a> Merger<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, warnings: Vec::new() }
    }

    pub fn merge(&mut self, instance: &Instance) -> Result<Merged> {
        if is_up_to_date(instance, &mut None) { Ok(Merged::default()) } else { self.merge_now(instance) }
    }

    /// Merges several instances, and returns those that failed. The latest goes first, since each
    /// merge makes the base the later file for those that follow.
    pub fn merge_all<'i>(&mut self, instances: impl Iterator<Item = &'i Instance>) -> Vec<(Id, anyhow::Error)> {
        let mut bases = BTreeMap::new();
        let mut behind: Vec<_> = instances
            .filter(|instance| !is_up_to_date(instance, bases.entry(instance.base().state_file()).or_default()))
            .collect();
        behind.sort_by_cached_key(|instance| Reverse(instance.state_file().metadata().and_then(|m| m.modified()).ok()));
        behind.iter().filter_map(|instance| Some((instance.id, self.merge_now(instance).err()?))).collect()
    }

    fn merge_now(&mut self, instance: &Instance) -> Result<Merged> {
        let lock = self.store.lock()?;
        // Whoever removed the instance meanwhile has merged it, under this lock.
        if !fs::exists(&instance.dir)? {
            return Ok(Merged::default());
        }
        let merged = merge_locked(self.store, &instance.dir, &lock)?;
        if let Some(file) = &merged.damaged_ancestor {
            let effect = "an MCP server or a preference that you removed lately may be back";
            self.warnings.push(anyhow!("{} was damaged; {effect}", file.display()));
        }
        Ok(merged)
    }

    /// Whether the instance has changes that its base has not seen. If not, its merge can wait for its
    /// next launch.
    pub fn has_news(instance: &Instance) -> bool {
        MergeCache::read(&instance.dir).is_none_or(|then| then.instance.if_unchanged(&instance.state_file()).is_none())
    }

    /// The instances that still hold a login which their base or account no longer has.
    pub fn with_old_login<'i>(instances: impl Iterator<Item = &'i Instance>) -> Vec<&'i Instance> {
        let mut logins = BTreeMap::new();
        let is_old = |instance: &&Instance| {
            let partner = Partner::account(instance);
            let Ok(Some(ancestor)) = partner.ancestor() else { return false };
            let read = |file: &PathBuf| StateFile::read(file).ok()?.parse().ok().map(|state| state.login());
            let current = logins.entry(partner.file).or_insert_with_key(read);
            let had_account = ancestor.units.contains_key(&Unit::Account);
            had_account && current.as_ref().is_some_and(|current| *current != ancestor.login || current.is_none())
        };
        instances.filter(is_old).collect()
    }
}

/// Whether no side's user-wide state has changed since the last merge. A file that cannot be read counts
/// as changed, so that the merge reports it.
///
/// `base` is the version of the base's file as last seen, and is updated. That file can be very large, so
/// a loop passes the same one for all the instances of a base.
fn is_up_to_date(instance: &Instance, base: &mut Option<FileVersion>) -> bool {
    let Some(then) = MergeCache::read(&instance.dir) else { return false };
    let Some(own) = then.instance.if_unchanged(&instance.state_file()) else { return false };
    let account = match Partner::named_account(instance) {
        Some(partner) => then.account.if_unchanged(&partner.file),
        None => Some(FileVersion::default()),
    };
    let Some(account) = account else { return false };
    *base = base.unwrap_or(then.base).refreshed(&instance.base().state_file()).ok();
    let Some(base) = base.filter(|base| base.fingerprint == then.base.fingerprint) else { return false };
    let now = MergeCache { base, instance: own, account };
    if now != then {
        // Only a cache: if this write fails, the next launch parses the file once more.
        _ = now.write(&instance.dir);
    }
    true
}
