//! Putting an account into an instance, and readying an account's own folder.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::event::Event;
use super::hold::Hold;
use crate::claude::{Base, sessions};
use crate::model::{Account, Name};
use crate::os::fs;
use crate::os::lock::LockBudget;
use crate::sharing::links::Links;
use crate::sharing::mirror::Mirror;
use crate::store::window::Window;
use crate::store::{Instance, Store};
use crate::user_state;

/// How long Claude may take to read its profile and policy, if it does not say so sooner.
const START_UP: Duration = Duration::from_secs(3);

/// Makes the instance hold this account's profile, key, caches and policy. The caller holds its lock
/// exclusively, and keeps it until `exec`.
///
/// Claude keeps all those in the config dir under no account's name. So while a window of another account
/// is on record there, the instance may mix accounts: the account's files still overwrite its own at each
/// launch, but nothing goes back.
pub fn install(store: &Store, instance: &mut Instance, account: Option<&Account>) -> Result<()> {
    let name = account.map(|account| &account.name);
    let mut others = store.windows()?;
    others.retain(|window| window.instance == instance.id && !is_of(window, name));
    let is_live = |window: &Window| window.is_open(store.now) || has_background_session(store, instance);
    let may_mix_accounts = others.iter().any(is_live);

    if instance.record.login.account.as_ref() != account {
        others.iter().for_each(|window| wait_for_start(store, instance, window));
        Mirror::policy(instance).sync(store)?;
        user_state::account::switch(store, instance, account.cloned(), &store.lock()?)?;
    }
    Mirror::policy(instance).sync(store)?;
    let store_lock = store.lock()?;
    user_state::account::overwrite(store, instance, &store_lock)?;
    if !may_mix_accounts {
        instance.record.login.may_mix_accounts = false;
        instance.save_record()?;
    }
    Ok(())
}

fn is_of(window: &Window, account: Option<&Name>) -> bool {
    window.details().is_ok_and(|details| details.is_some_and(|details| details.account.as_ref() == account))
}

fn has_background_session(store: &Store, instance: &Instance) -> bool {
    sessions::live(&instance.dir, store.now).map_or(true, |live| live.iter().any(sessions::Session::is_background))
}

/// A Claude that was launched a moment ago has yet to read what we are about to replace.
fn wait_for_start(store: &Store, instance: &Instance, window: &Window) {
    let age = store.now.duration_since(window.started).unwrap_or_default();
    let has_started = || {
        let live = sessions::live(&instance.dir, store.now)?;
        Ok(!window.is_open(store.now) || live.iter().any(|session| session.pid == window.pid))
    };
    // Past that time it is taken to have started, so a timeout is no error.
    _ = LockBudget::of(START_UP.saturating_sub(age)).wait(&instance.dir, has_started);
}

/// Readies an account's own folder for a Claude that runs right there, creating it if need be. One that
/// claudebox made gets the base's set-up; one that the user brought has its own.
pub fn prepare_folder(store: &Store, base: &Base, account: &Account) -> Result<Vec<Event>> {
    if !account.dir.starts_with(store.accounts_dir()) {
        return Ok(fs::create_private_dir(&account.dir).map(|()| Vec::new())?);
    }
    store.create()?;
    fs::create_private_dir(&account.dir)?;
    let link_error = Links::read(store, &account.dir, base, &Default::default())?.link_all().err().map(Into::into);
    let state_error = user_state::account::merge_from_base(store, base, account).err();
    Ok(link_error.into_iter().chain(state_error).map(Event::Warning).collect())
}

/// The open windows that use an account; `None` is the base's own.
pub fn windows_of(store: &Store, account: Option<&Name>) -> std::io::Result<usize> {
    Ok(store.windows()?.iter().filter(|window| window.is_open(store.now) && is_of(window, account)).count())
}

/// Gives an instance the base's own login, and removes what is left of another's key.
pub fn take_out(store: &Store, dir: &Path) -> Result<()> {
    let Some(_hold) = Hold::take(store, dir, &store.budget)? else { return Ok(()) };
    install(store, &mut Instance::load(dir)?, None)?;
    Ok(user_state::secrets::remove_copies_with_key(dir)?)
}
