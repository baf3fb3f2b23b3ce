//! Giving an instance another account's profile, key and caches.

use std::io;

use anyhow::{Result, bail};

use super::cache::MergeCache;
use super::merge::{Partner, merge_locked};
use super::three_way::{self, Flow, Flows, Side, Terms};
use crate::claude::state::StateFile;
use crate::claude::{Base, lock};
use crate::model::Account;
use crate::os::lock::Lock;
use crate::store::{Instance, Login, Store};

/// Hands what the instance has learnt to its present account, then puts `account` on record as contested,
/// so that the next merge overwrites whatever is left of the old one. A kill at any point mixes nothing.
pub fn switch(store: &Store, instance: &mut Instance, account: Option<Account>, store_lock: &Lock) -> Result<()> {
    if let Some(e) = merge_locked(store, &instance.dir, store_lock)?.unparseable {
        bail!(e);
    }
    MergeCache::forget(&instance.dir)?;
    instance.record.login = Login { account, is_contested: true };
    Ok(instance.save_record()?)
}

/// Makes a contested instance's account part exactly its account's.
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

/// Gives an account's own state file the base's user-wide state, for a Claude that runs right there.
/// Nothing goes the other way.
pub fn copy_user_wide_state(store: &Store, base: &Base, account: &Account) -> io::Result<()> {
    let path = Base::Custom(account.dir.clone()).state_file();
    let _lock = lock::take(&path, &store.budget)?;
    let (base_file, file) = (StateFile::read(&base.state_file())?, StateFile::read(&path)?);
    let (mut from, mut state) = (base_file.parse()?, file.parse()?);
    let flows = Flows { servers: Flow::ToInstance, account: Flow::Never, rest: Flow::ToInstance };
    let changes = three_way::merge(&mut from, &mut state, None, &Terms { later: Side::Base, flows, now: store.now });
    if changes.instance == three_way::Change::None { Ok(()) } else { state.save(&path).map(drop) }
}
