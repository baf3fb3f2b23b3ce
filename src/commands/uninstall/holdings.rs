//! `--uninstall`, in four steps, which `cli::commands::uninstall` takes in turn, printing and asking between them:
//!
//! 1. [`Holdings::of`] lists the store, and fails while any of it is in use.
//! 2. [`Holdings::export`] with [`Pass::Forecast`] names what would be lost. The user sees that, and is asked.
//! 3. The same with [`Pass::Copy`] gives all history to the bases.
//! 4. [`Holdings::delete`] verifies every copy, and only then deletes. A launch that comes between stops it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::claude::entries::{LOGIN, SETTINGS, STATE};
use crate::commands::accounts::manage;
use crate::commands::export::copy::{self, Pass};
use crate::commands::leftovers;
use crate::commands::tally::Tally;
use crate::disposal::{self, Consent, Grounds};
use crate::failure::Failure;
use crate::lifecycle::{self, Event, Hold, collect, discard};
use crate::model::{Account, Id};
use crate::os::{fs, path};
use crate::ownership::Survey;
use crate::resolve::search::Reach;
use crate::resolve::{Workspace, account};
use crate::store::Store;
use crate::store::trash::TrashEntry;
use crate::user_state::Merger;

/// What the store holds.
pub struct Holdings {
    /// The instances, and those that `--gc` has put in the trash.
    exported: Vec<PathBuf>,
    /// The trash that the user removed, or that was copied to another instance.
    pub discarded: Vec<TrashEntry>,
    /// The accounts whose login is in the store.
    pub accounts: Vec<Account>,
}

impl Holdings {
    pub fn of(ws: Workspace) -> Result<Self> {
        let store = ws.store;
        let exported = store.current_dirs()?;
        let mut discarded = store.trash()?;
        discarded.retain(|entry| !entry.may_return());
        let mut accounts = account::all(ws.resolver, store)?;
        // In a store that shares its folder, `accounts/` may be the user's own.
        let has_run_claude =
            |dir: &Path| [LOGIN, SETTINGS, STATE].iter().any(|it| dir.join(it).symlink_metadata().is_ok());
        accounts.retain(|account| account.dir.starts_with(store.accounts_dir()) && has_run_claude(&account.dir));
        lifecycle::check_unused(store, &exported)?;
        accounts.iter().try_for_each(|account| manage::check_unused(store, account))?;
        Ok(Self { exported, discarded, accounts })
    }

    /// Whatever the tally has as left behind or failed would be lost.
    pub fn export(&self, ws: Workspace, pass: Pass) -> Result<Tally> {
        if pass == Pass::Copy {
            collect::from_windows(ws.store, &mut Merger::new(ws.store))?;
        }
        let mut tally = copy::run(&Survey::new(ws, Reach::Thorough, [])?, &self.exported, pass)?;
        for account in &self.accounts {
            let plan = manage::export_plan(ws.store, account);
            if !plan.is_empty() || plan.exceptions.has_losses() {
                let report = tally.counted.once(plan, |plan| pass.finish(ws, plan));
                tally.line(account.dir.clone(), None).report.absorb(report);
            }
        }
        for dir in [fs::entries(&ws.store.instances_dir())?, fs::entries(&ws.store.trash_dir())?].concat() {
            let is_ours = Id::parse(path::name(&dir)).is_some() || TrashEntry::at(&dir).is_some();
            if !is_ours && dir.is_dir() {
                tally.rest.left.push((dir, "not an instance"));
            }
        }
        let doomed = self.exported.iter().chain(self.discarded.iter().map(|it| &it.dir));
        for dir in doomed.chain(self.accounts.iter().map(|account| &account.dir)) {
            if let Some(link) = disposal::link_above(&ws.store.dir, dir) {
                tally.rest.left.push((link.into(), "it is a link, and nothing is deleted through one"));
            }
        }
        Ok(tally)
    }

    /// `consent` is for the discarded trash. Returns what stays in the store's folder, not being ours.
    pub fn delete(
        &self,
        ws: Workspace,
        consent: &Consent,
        log_out: impl Fn(&Account),
        events: &mut Vec<Event>,
    ) -> Result<Vec<PathBuf>> {
        let store = ws.store;
        let stopped = |e| Failure::general(e).hint("nothing was deleted; mend that, and run this again");
        let survey = Survey::new(ws, Reach::Thorough, [])?;
        let mut instances = Vec::new();
        ws.progress.start("checking", self.exported.len() as u64);
        for dir in &self.exported {
            let (_, transfer) = copy::transfer(&survey, &survey.at(dir)?.instance);
            instances.push((dir, disposal::verify(transfer, |copy| store.encloses(copy)).map_err(stopped)?));
            ws.progress.advance(1);
        }
        ws.progress.finish();
        let logins: io::Result<Vec<_>> = self.accounts.iter().map(|account| manage::verify(store, account)).collect();
        let logins = logins.map_err(stopped)?;

        for (dir, verified) in &instances {
            let Some(hold) = Hold::unused(store, dir)? else { continue };
            events.extend(discard::delete(ws, hold, Grounds::Copied(verified))?);
        }
        for entry in &self.discarded {
            disposal::delete_folder(store, &entry.dir, Grounds::Confirmed(consent))?;
        }
        for (account, verified) in self.accounts.iter().zip(&logins) {
            manage::delete_folder(store, account, verified, &log_out)?;
        }
        events.extend(leftovers::clear(store, &[]).into_iter().map(Event::warning));
        store.clear_stale_links()?;
        delete_our_files(store)
    }
}

/// What is left are caches and records. Only empty folders are removed, so a launch that comes now loses nothing.
fn delete_our_files(store: &Store) -> Result<Vec<PathBuf>> {
    let relaunched = "a launch has made a new instance meanwhile; run this again";
    ensure!(store.current_dirs()?.is_empty() && store.open_windows()?.is_empty(), relaunched);
    let mut entries = fs::entries(&store.dir)?;
    // Until this folder goes, the next run still finds a store.
    entries.sort_by_key(|entry| *entry == store.instances_dir());
    for entry in entries.iter().filter(|entry| !entry.is_symlink()) {
        let is_our_folder = Store::is_our_name(path::name(entry)) && entry.is_dir();
        let files = if is_our_folder { fs::entries(entry)? } else { vec![entry.clone()] };
        ensure!(store.live_dirs()?.is_empty(), relaunched);
        for file in files.iter().filter(|file| store.is_derived(file)) {
            disposal::delete(store, file, Grounds::Derived)?;
        }
        if is_our_folder {
            // What it still holds is listed below.
            _ = fs::remove_empty_dir(entry);
        }
    }
    ensure!(store.live_dirs()?.is_empty(), relaunched);
    _ = fs::remove_empty_dir(&store.dir);
    Ok(fs::entries(&store.dir)?)
}
