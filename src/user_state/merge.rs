//! Merging one instance's state file with its base's, and with its account's if that is another.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::backups;
use super::cache::{FileVersion, MergeCache};
use super::last_known::{self, LastKnown};
use super::partner::Partner;
use super::three_way::{self, Ancestor, Change, Flow, Side, Terms};
use crate::claude::lock;
use crate::claude::state::{State, StateFile};
use crate::os::lock::Lock;
use crate::os::{draft, fs};
use crate::store::{Instance, Store};

#[derive(Default)]
pub struct Merged {
    /// The instance's own file cannot be parsed. It is left as it is, and has nothing to give.
    pub unparseable: Option<io::Error>,
    /// This record of the last merge was damaged, so the merge deleted nothing.
    pub damaged_ancestor: Option<PathBuf>,
}

impl Merged {
    fn skip_if_unparseable(&mut self, error: io::Error) -> Result<Option<Agreed>> {
        if error.kind() != ErrorKind::InvalidData {
            return Err(error.into());
        }
        self.unparseable = Some(error);
        Ok(None)
    }
}

/// One merge, under the store's lock.
pub fn merge_locked(store: &Store, instance_dir: &Path, _store_lock: &Lock) -> Result<Merged> {
    // What was recorded before we had the lock may have changed.
    let instance = Instance::load(instance_dir)?;
    let mut merged = Merged::default();
    if !store.has_same_home(&instance) {
        return Ok(merged);
    }
    MergeCache::forget(instance_dir)?;
    // The base is merged even if the account's file fails.
    let with_account = match Partner::named_account(&instance) {
        Some(account) => merge_files(store, &instance, &account, &mut merged),
        None => Ok(Some(Agreed::default())),
    };
    let with_base = merge_files(store, &instance, &Partner::base(&instance), &mut merged)?;
    if let Some((base, account)) = with_base.zip(with_account?) {
        MergeCache { base: base.partner, instance: base.instance, account: account.partner }.write(instance_dir)?;
    }
    Ok(merged)
}

/// The two files, as a merge left them.
#[derive(Default)]
struct Agreed {
    partner: FileVersion,
    instance: FileVersion,
}

/// Returns `None` if the partner's folder is missing or the instance's file cannot be parsed.
fn merge_files(store: &Store, instance: &Instance, partner: &Partner, merged: &mut Merged) -> Result<Option<Agreed>> {
    if partner.file.parent().is_some_and(|dir| matches!(dir.try_exists(), Ok(false))) {
        return Ok(None);
    }
    let _partner_lock = lock::take(&partner.file, &store.budget)?;
    let _instance_lock = lock::take(&instance.state_file(), &store.budget)?;
    let instance_file = match StateFile::read(&instance.state_file()) {
        Ok(file) => file,
        Err(e) => return merged.skip_if_unparseable(e),
    };
    let instance_state = match instance_file.parse() {
        Ok(state) => state,
        Err(e) => return merged.skip_if_unparseable(e),
    };
    let stored_ancestor = partner.ancestor()?;
    if stored_ancestor.is_none() && fs::exists(&partner.ancestor_file)? {
        merged.damaged_ancestor = Some(partner.ancestor_file.clone());
    }
    merge_states(store, instance, partner, &instance_file, instance_state, stored_ancestor).map(Some)
}

/// Writes the partner's file, then the instance's, then the ancestor, so that a kill in between never reads as a deletion.
fn merge_states(
    store: &Store,
    instance: &Instance,
    partner: &Partner,
    instance_file: &StateFile,
    instance_before: State,
    stored_ancestor: Option<Ancestor>,
) -> Result<Agreed> {
    let partner_file = StateFile::read(&partner.file)?;
    let partner_before = partner_file.parse()?;
    let is_base = partner.flows.rest == Flow::BothWays;
    let last_known = if is_base { LastKnown::read(store, &partner.file)? } else { None };
    // A base whose file was deleted or started afresh gets its values back from the instances.
    let lost_values = match &last_known {
        Some(known) if known.was_reset(&partner_before) => known.find_values(store, instance.base())?,
        _ => Vec::new(),
    };
    let mut partner_state = partner_before.clone();
    let mut instance_state = instance_before.clone();
    last_known::restore(&mut partner_state, &lost_values, store.now)?;
    let mut ancestor = stored_ancestor.clone();
    if let Some((known, ancestor)) = last_known.as_ref().zip(ancestor.as_mut()) {
        known.carry_over(ancestor, &partner_state);
    }

    let later = if instance_file.modified() > partner_file.modified() { Side::Instance } else { Side::Base };
    let terms = Terms { later, flows: partner.flows, now: store.now };
    let mut changes = three_way::merge(&mut partner_state, &mut instance_state, ancestor.as_ref(), &terms);
    if !lost_values.is_empty() {
        changes.base = if partner_before.is_empty() { Change::Harmless } else { Change::Lossy };
    }
    if changes.base == Change::Lossy && is_base {
        backups::of_base(store, &partner.file, partner_before)?;
    }
    if changes.instance == Change::Lossy && is_base {
        backups::of_instance(store, &partner.file, &instance_before)?;
    }
    let agreed = Agreed {
        partner: save(&partner_file, &partner_state, changes.base)?,
        instance: save(instance_file, &instance_state, changes.instance)?,
    };
    let next = Ancestor::of(&partner_state, &instance_state, partner.flows);
    if stored_ancestor.as_ref() != Some(&next) {
        draft::write_json(&partner.ancestor_file, &next)?;
    }
    if is_base {
        LastKnown::update(store, &partner.file, last_known.as_ref(), &partner_state)?;
    }
    Ok(agreed)
}

fn save(file: &StateFile, state: &State, change: Change) -> io::Result<FileVersion> {
    if change == Change::None {
        return Ok(FileVersion::new(file.metadata.as_ref(), state));
    }
    Ok(FileVersion::new(Some(&state.save(&file.path)?), state))
}

/// Gives an instance that is being built the base's state, less every project. It takes no lock, so that
/// a busy one cannot send the user through onboarding.
pub fn seed(store: &Store, instance: &Instance) -> io::Result<()> {
    let partner = Partner::base(instance);
    let base_file = StateFile::read(&partner.file)?;
    let base = base_file.parse()?;
    if base.is_empty() {
        return Ok(());
    }
    let mut instance_state = three_way::seed(&base, partner.flows);
    if instance_state.started().is_none() {
        instance_state.start(store.now);
    }
    let written = instance_state.save(&instance.state_file())?;
    draft::write_json(&partner.ancestor_file, &Ancestor::of(&base, &instance_state, partner.flows))?;
    let needs_no_merge = LastKnown::read(store, &partner.file)?.is_some_and(|known| known.describes(&base));
    if needs_no_merge && partner.flows.account == Flow::BothWays {
        let cache = MergeCache {
            base: FileVersion::new(base_file.metadata.as_ref(), &base),
            instance: FileVersion::new(Some(&written), &instance_state),
            account: FileVersion::default(),
        };
        cache.write(&instance.dir)?;
    }
    Ok(())
}
