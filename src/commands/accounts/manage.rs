//! `--accounts --remove`: an account's login goes, and what was said in its folder goes to the default base.

use std::io;

use anyhow::{Context, Result, bail};

use crate::claude::{Base, sessions};
use crate::disposal::{self, Grounds, Verified};
use crate::failure::Failure;
use crate::lifecycle::accounts::{take_out, windows_of};
use crate::model::Account;
use crate::resolve::{PathMap, Workspace};
use crate::store::{Instance, Store};
use crate::transfer::{ConfigDir, CopyPlan, Report, Selection, Transfer};
use crate::user_state;

/// Deletes an account that claudebox made, and takes it out of every instance. History that `--plain`
/// launches left in the account's folder is copied first. If the report of that copy has losses, the account stays.
///
/// `log_out` is called once nothing else is in the way.
pub fn delete(ws: Workspace, account: &Account, log_out: impl Fn(&Account)) -> Result<Report> {
    let store = ws.store;
    check_unused(store, account)?;
    let plan = export_plan(store, account);
    if plan.exceptions.has_losses() {
        return Ok(plan.exceptions);
    }
    let report = plan.apply(&store.budget, ws.progress);
    if report.has_losses() {
        return Ok(report);
    }
    let verified = verify(store, account)?;
    let uses_account =
        |instance: &&Instance| instance.record.login.account.as_ref() == Some(account) && store.has_same_home(instance);
    for holder in store.instances()?.iter().filter(uses_account) {
        take_out(store, &holder.dir)
            .with_context(|| format!("cannot remove its login from the project {}", holder.root.display()))?;
    }
    delete_folder(store, account, &verified, log_out)?;
    Ok(report)
}

pub fn check_unused(store: &Store, account: &Account) -> Result<()> {
    if windows_of(store, Some(&account.name))? > 0 || !sessions::live(&account.dir, store.now)?.is_empty() {
        let failure = Failure::general(format!("the account {} is in use", account.name));
        bail!(failure.hint("close its windows first; `claudebox --windows` shows them"));
    }
    Ok(())
}

/// The plan's `exceptions` list whatever would be lost with the account's folder.
pub fn export_plan(store: &Store, account: &Account) -> CopyPlan {
    let mut plan = transfer(store, account).plan();
    match user_state::account::has_own_servers(account, &Base::default_in(&store.home)) {
        Ok(true) => {
            plan.exceptions.left.push((plan.from.state_file.clone(), "it has MCP servers that ~/.claude.json lacks"))
        }
        Ok(false) => {}
        Err(e) => plan.exceptions.failures.push(io::Error::other(format!("{e:#}"))),
    }
    disposal::forecast(&mut plan, |copy| store.encloses(copy));
    plan
}

pub fn verify(store: &Store, account: &Account) -> io::Result<Verified> {
    disposal::verify(transfer(store, account), |copy| store.encloses(copy))
}

pub fn delete_folder(store: &Store, account: &Account, verified: &Verified, log_out: impl Fn(&Account)) -> Result<()> {
    check_unused(store, account)?;
    log_out(account);
    disposal::delete(store, &user_state::identity::record(store, account), Grounds::Derived)?;
    Ok(disposal::delete_folder(store, &account.dir, Grounds::Copied(verified))?)
}

fn transfer(store: &Store, account: &Account) -> Transfer<'static> {
    let base = Base::default_in(&store.home);
    let from = ConfigDir::account(account, &base);
    Transfer { from, to: ConfigDir::base(&base), selection: Selection::AllHistory, map: PathMap::default() }
}
