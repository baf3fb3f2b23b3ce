//! `--uninstall`: export everything, check that it has arrived, and only then delete the store.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::tally::Tally;
use super::{export, leftovers};
use crate::catalog::Usage;
use crate::claude::{Base, sessions};
use crate::failure::Failure;
use crate::lifecycle::{Claim, Event, accounts, retire};
use crate::model::{Account, Id};
use crate::os::{fs, mount, path};
use crate::ownership::lookup;
use crate::resolve::{Workspace, account};
use crate::store::trash::Entry;
use crate::transfer::CopyPlan;

/// What the store holds.
pub struct Inventory {
    /// The instances, and the trash that a launch would bring back.
    exported: Vec<PathBuf>,
    /// The trash that the user removed, or that was copied to another instance.
    pub discarded: Vec<Entry>,
    /// The accounts whose login is in the store.
    pub accounts: Vec<Account>,
}

impl Inventory {
    /// Fails while any of it is in use.
    pub fn take(ws: Workspace) -> Result<Self> {
        let store = ws.store;
        let (exported, mut discarded) = (store.current_dirs()?, store.trash()?);
        discarded.retain(|entry| !entry.may_return());
        let mut accounts = account::all(ws.resolver, store);
        accounts.retain(|account| account.dir.starts_with(store.accounts_dir()));
        retire::check_unused(store, &exported)?;
        for account in &accounts {
            ensure!(sessions::live(&account.dir, store.now)?.is_empty(), "the account {} is in use", &*account.name);
        }
        Ok(Self { exported, discarded, accounts })
    }

    /// Whatever the tally has as left behind or failed would be lost.
    pub fn export(&self, ws: Workspace, dry_run: bool) -> Result<Tally> {
        let mut tally = export::run(ws, &self.exported, dry_run);
        for account in &self.accounts {
            let plan = accounts::history_plan(ws.store, account);
            if !plan.is_empty() || !plan.exceptions.failures.is_empty() {
                let report = if dry_run { plan.into_forecast() } else { plan.apply(&ws.store.budget, ws.progress) };
                tally.line(account.dir.clone(), None).report.absorb(report);
            }
        }
        let strays = [ws.store.instances_dir(), ws.store.trash_dir()].map(|dir| fs::entries(&dir));
        for stray in strays.into_iter().collect::<Result<Vec<_>, _>>()?.concat() {
            let is_ours = Id::parse(path::name(&stray)).is_some() || Entry::at(&stray).is_some();
            tally.rest.left.extend((!is_ours && stray.is_dir()).then_some((stray, "not an instance")));
        }
        Ok(tally)
    }

    /// Call this after [`Inventory::export`]. Returns what stays in the store's folder, not being ours.
    pub fn delete(&self, ws: Workspace, events: &mut Vec<Event>) -> Result<Vec<PathBuf>> {
        let store = ws.store;
        let written = |dir: &Path| Usage::of(dir).last_used;
        let (mut bases, mut checked) = (vec![Base::default_in(&store.home)], Vec::new());
        ws.progress.start("checking", self.exported.len() as u64);
        for dir in &self.exported {
            checked.push((dir, written(dir)));
            let (base, plan) = export::plan(ws, &lookup::salvage(ws, dir)?);
            check_arrived(plan)?;
            bases.extend((!bases.contains(&base)).then_some(base));
            ws.progress.advance(1);
        }
        ws.progress.finish();
        self.accounts.iter().try_for_each(|account| check_arrived(accounts::history_plan(store, account)))?;
        bases.iter().map(Base::dir).filter(|dir| dir.exists()).try_for_each(mount::sync)?;

        leftovers::clear(store, &store.instances()?);
        for (dir, when_checked) in checked {
            let Some(claim) = Claim::unused(store, dir)? else { continue };
            ensure!(
                written(dir) == when_checked,
                "{} has been used since it was exported; run this again",
                dir.display()
            );
            events.extend(claim.delete()?);
        }
        let _lock = store.lock()?;
        ensure!(store.current_dirs()?.is_empty(), "a launch has made a new instance meanwhile; run this again");
        Ok(store.delete()?)
    }
}

/// A second plan compares each conversation with its copy, record by record.
fn check_arrived(plan: CopyPlan) -> Result<()> {
    let lacking = plan.copies.first().map(|copy| &copy.from).unwrap_or(&plan.from.dir);
    let problem = match (plan.exceptions.failures.first(), plan.exceptions.left.first()) {
        (Some(e), _) => e.to_string(),
        (_, Some((left, why))) => format!("{} would be lost: {why}", left.display()),
        _ if !plan.is_empty() => format!("{} has not arrived whole in {}", lacking.display(), plan.to.dir.display()),
        _ => return Ok(()),
    };
    bail!(Failure::general(problem).hint("nothing was deleted; mend that, and run this again"))
}
