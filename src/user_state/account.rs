//! Giving an instance another account's profile, key and caches.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::cache::MergeCache;
use super::merge::merge_locked;
use super::partner::{ANCESTOR, Partner};
use super::three_way::{self, Ancestor, Change, Flow, Flows, Side, Terms};
use super::{backups, servers};
use crate::claude::state::{StateFile, Unit};
use crate::claude::{Base, lock};
use crate::model::Account;
use crate::os::lock::Lock;
use crate::os::{draft, fs};
use crate::store::{Instance, Login, OUR_DIR, Store};

const USER_WIDE: Flows = Flows { servers: Flow::BothWays, account: Flow::Never, rest: Flow::BothWays };

/// Merges the instance's changes into its present account, then records `account` as one that it may have mixed up,
/// so that the next merge overwrites whatever is left of the old account. A kill at any point mixes nothing.
pub fn switch(store: &Store, instance: &mut Instance, account: Option<Account>, store_lock: &Lock) -> Result<()> {
    if let Some(e) = merge_locked(store, &instance.dir, store_lock)?.unparseable {
        bail!(e);
    }
    MergeCache::forget(&instance.dir)?;
    instance.record.login = Login { account, may_mix_accounts: true };
    Ok(instance.save_record()?)
}

/// Replaces the profile, key and caches in the instance's state file with those of its account.
pub fn overwrite(store: &Store, instance: &Instance, store_lock: &Lock) -> Result<()> {
    let theirs = StateFile::read(&Partner::account(instance).file)?;
    let theirs = theirs.parse()?;
    let file_lock = lock::take(&instance.state_file(), &store.budget)?;
    let file = StateFile::read(&instance.state_file())?;
    let mut ours = file.parse()?;
    if !ours.is_empty() {
        // A merge does the same, unless the account's folder has yet to be created.
        ours.retain(|unit| !unit.belongs_to_account());
        theirs.units().keys().filter(|unit| unit.belongs_to_account()).for_each(|unit| ours.take_over(unit, &theirs));
        ours.take_caches(&theirs);
        ours.save(&file.path)?;
    }
    drop(file_lock);
    merge_locked(store, &instance.dir, store_lock).map(drop)
}

/// Brings the base's user-wide state into an account's own state file, for a Claude that runs right there.
/// What that Claude has changed stays, and nothing goes to the base.
pub fn merge_from_base(store: &Store, base: &Base, account: &Account) -> Result<()> {
    let path = Base::Custom(account.dir.clone()).state_file();
    let _lock = lock::take(&path, &store.budget)?;
    let base_file = StateFile::read(&base.state_file())?;
    let file = StateFile::read(&path)?;
    let base_state = base_file.parse()?;
    let before = file.parse()?;
    if base_state.is_empty() {
        return Ok(());
    }
    let ancestor = fs::read_json(&ancestor_file(account))?;
    let mut state = before.clone();
    let terms = Terms { later: Side::Instance, flows: USER_WIDE, now: store.now };
    // The merge changes both sides, so it gets a copy of the base's.
    let change = three_way::merge(&mut base_state.clone(), &mut state, ancestor.as_ref(), &terms).instance;
    if change == Change::Lossy {
        backups::of_instance(store, &base_file.path, &before)?;
    }
    if change != Change::None {
        state.save(&path)?;
    }
    // The next ancestor has the base's values, so what the account changed still differs from it, and is kept.
    let mut next = Ancestor::of(&base_state, &state, USER_WIDE);
    next.units = three_way::units(&base_state, USER_WIDE);
    if ancestor.as_ref() != Some(&next) {
        fs::create_private_dir(&account.dir.join(OUR_DIR))?;
        draft::write_json(&ancestor_file(account), &next)?;
    }
    Ok(())
}

/// Whether an account's folder has a user-scope server that it did not get from a base, and that `base` lacks.
pub fn has_own_servers(account: &Account, base: &Base) -> Result<bool> {
    let given = fs::read_json::<Ancestor>(&ancestor_file(account))?.map(|ancestor| ancestor.units).unwrap_or_default();
    let in_base = servers::in_file(&base.state_file())?;
    let is_own =
        |(unit, digest): (&Unit, &String)| given.get(unit) != Some(digest) && in_base.get(unit) != Some(digest);
    Ok(servers::in_file(&Base::Custom(account.dir.clone()).state_file())?.iter().any(is_own))
}

fn ancestor_file(account: &Account) -> PathBuf {
    account.dir.join(OUR_DIR).join(ANCESTOR)
}
