//! `--uninstall`: back to plain Claude, with all history.
//!
//! It lists the store, names what would be lost, asks, and exports. Then it verifies every copy, and only then deletes.
//! A launch that comes between stops it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::accounts::manage;
use super::context::Context;
use super::export::{self, Pass};
use super::run::{DryRun, Run, Yes};
use super::tally::Tally;
use super::{events, leftovers, shim, usage};
use crate::catalog::Footprint;
use crate::claude::entries::{LOGIN, SETTINGS, STATE};
use crate::disposal::{self, Consent, Grounds};
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::{self, Event, Hold, collect, discard};
use crate::model::{Account, Id};
use crate::os::draft::Draft;
use crate::os::{fs, path};
use crate::ownership::Survey;
use crate::ownership::ids::Ids;
use crate::resolve::search::Reach;
use crate::resolve::{Choice, Workspace, account};
use crate::store::trash::{Reason, TrashEntry};
use crate::store::{self, Store};
use crate::ui::{self, count};
use crate::user_state::Merger;

#[derive(Args)]
pub struct Uninstall {
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    yes: Yes,
}

impl Run for Uninstall {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let store = cx.short(&cx.store.dir);
        if !fs::is_dir(&cx.store.instances_dir())? && !cx.store.exists() {
            ui::print(format!("There is no history to copy back, since {store} does not exist.\n{}", last_steps(&cx)))?;
            return Ok(ExitStatus::Success);
        }
        let contents = StoreContents::of(cx.ws())?;
        if !self.dry_run.on {
            // What the last windows have changed in the set-up is the base's, and so no loss.
            events::tell(&cx, None, collect::from_windows(&cx.store, &mut Merger::new(&cx.store))?.events);
        }
        let forecast = contents.export(cx.ws(), Pass::Forecast)?;
        stop_at_a_loss(&forecast)?;
        forecast.print(&cx, "To copy")?;
        ui::print(what_is_not_copied(&cx, &contents))?;
        let sums = usage::sums_to_save(&cx, |file| contents.discarded.iter().any(|it| file.starts_with(&it.dir)))?;
        let sums_file = free_name_for_sums(&cx.store.home)?;
        if sums.is_some() {
            let file = cx.short(&sums_file);
            ui::print(format!("Only claudebox knows what deleted conversations cost, so all sums go to {file}.\n"))?;
        }
        if self.dry_run.on {
            ui::print(format!("Would then delete {store}.\n{}", last_steps(&cx)))?;
            return Ok(ExitStatus::Success);
        }
        let listed = contents.discarded.iter().map(|entry| entry.dir.clone()).chain([cx.store.dir.clone()]);
        let mut consent = Consent::default();
        consent.ask(listed, || self.yes.confirm(&format!("Copy that, and then delete {store}?")))?;
        if consent.is_empty() {
            bail!("nothing was changed");
        }
        if let Some(sums) = sums {
            let mut draft = Draft::new(&sums_file, 0o600)?;
            draft.write_all(&sums)?;
            draft.sync()?;
            draft.create()?;
        }
        let mut done = contents.export(cx.ws(), Pass::Copy)?;
        stop_at_a_loss(&done)?;
        // The forecast has told the user of these.
        done.threatened.clear();
        done.events.clear();
        done.print_total(&cx, "Copied")?;
        let mut happened = Vec::new();
        let kept = contents.delete(cx.ws(), &consent, &mut happened);
        events::tell(&cx, None, happened);
        let kept: String =
            kept?.iter().map(|path| format!("Kept {}, which claudebox did not make.\n", cx.short(path))).collect();
        ui::print(format!("Checked every conversation, and deleted {store}.\n{kept}{}", last_steps(&cx)))?;
        Ok(ExitStatus::Success)
    }
}

/// An earlier file is never replaced: after a run that stopped halfway, it has the fuller sums.
fn free_name_for_sums(home: &Path) -> io::Result<PathBuf> {
    let mut file = home.join("claudebox-usage.csv");
    let mut number = 1;
    while fs::exists(&file)? {
        number += 1;
        file.set_file_name(format!("claudebox-usage-{number}.csv"));
    }
    Ok(file)
}

fn stop_at_a_loss(tally: &Tally) -> Result<()> {
    events::stop_at_a_loss(
        tally.reports(),
        "repair, move or delete those, and run this again; or give up a project's history with `claudebox --remove ID`",
    )
}

fn what_is_not_copied(cx: &Context, contents: &StoreContents) -> String {
    let mut text = String::new();
    let ids = Ids::of(&cx.store);
    for entry in &contents.discarded {
        let project = store::recorded_root(&entry.dir).map_or("?".into(), |root| cx.short(&root));
        let conversations = count(Footprint::of(&entry.dir).conversations, "conversation");
        text += &match entry.reason() {
            Ok(Reason::Moved) => format!(
                "The trash has a spare copy from when {project} moved. It is deleted; its {conversations} moved along.\n"
            ),
            _ => format!(
                "You removed {project}, so it is deleted; to keep its {conversations}: claudebox --export {}\n",
                ids.of_dir(&entry.dir)
            ),
        };
    }
    for account in &contents.accounts {
        text += &format!("The login of the account {} is deleted. Its conversations are copied.\n", account.name);
    }
    for (name, dir) in &cx.resolver.config.accounts {
        text += &format!("The account {name} stays in {}.\n", cx.short(dir));
    }
    text
}

fn last_steps(cx: &Context) -> String {
    let shim_dir = cx.store.shim_dir();
    let mut lines = String::new();
    for line in shim::rc_lines(cx) {
        if line.text.contains("claudebox") || line.text.contains(&*shim_dir.to_string_lossy()) {
            lines += &format!("  {}: {}\n", line.place, ui::printable(&line.text));
        }
    }
    let shell = if lines.is_empty() {
        "No line in the usual rc files names claudebox. If you start it from another file, take that line out.\n".into()
    } else {
        format!("Take these lines out of your shell's rc file:\n{lines}")
    };
    let editor = format!("If an editor's settings name a program in {}, take that out too.", cx.short(&shim_dir));
    let config = cx.resolver.config.file.iter().map(|file| format!(" and {}", cx.short(file))).collect::<String>();
    format!("{shell}{editor}\nThen delete the claudebox program{config}, and open a new shell.\n")
}

struct StoreContents {
    /// The instances, and those that `--gc` has put in the trash.
    exported: Vec<PathBuf>,
    /// The trash that the user removed, or that was copied to another instance.
    discarded: Vec<TrashEntry>,
    /// The accounts whose login is in the store.
    accounts: Vec<Account>,
}

impl StoreContents {
    fn of(ws: Workspace) -> Result<Self> {
        let store = ws.store;
        let exported = store.current_dirs()?;
        let mut discarded = store.trash()?;
        discarded.retain(|entry| !entry.may_return());
        let mut accounts = Vec::new();
        for account in account::all(ws.resolver, store)? {
            // In a store that shares its folder, `accounts/` may be the user's own.
            let has = |name| fs::exists(&account.dir.join(name));
            if account.dir.starts_with(store.accounts_dir()) && (has(LOGIN)? || has(SETTINGS)? || has(STATE)?) {
                manage::check_unused(store, &account)?;
                accounts.push(account);
            }
        }
        lifecycle::check_unused(store, &exported)?;
        Ok(Self { exported, discarded, accounts })
    }

    /// Whatever the tally has as left behind or failed would be lost.
    fn export(&self, ws: Workspace, pass: Pass) -> Result<Tally> {
        let mut tally = export::to_bases(&Survey::new(ws, Reach::Thorough, [])?, &self.exported, pass)?;
        for account in &self.accounts {
            let plan = manage::export_plan(ws.store, account);
            if !plan.is_empty() || plan.exceptions.has_losses() {
                let report = tally.counted.once(plan, |plan| pass.finish(ws, plan));
                tally.line(account.dir.clone(), None).report.absorb(report);
            }
        }
        for dir in [fs::entries(&ws.store.instances_dir())?, fs::entries(&ws.store.trash_dir())?].concat() {
            let is_ours = Id::parse(path::name(&dir)).is_some() || TrashEntry::at(&dir).is_some();
            if !is_ours && fs::is_dir(&dir)? {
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
    fn delete(&self, ws: Workspace, consent: &Consent, events: &mut Vec<Event>) -> Result<Vec<PathBuf>> {
        let store = ws.store;
        let stopped = |e| Failure::general(e).hint("nothing was deleted; fix that, and run this again");
        let survey = Survey::new(ws, Reach::Thorough, [])?;
        let mut instances = Vec::new();
        ws.progress.start("checking", self.exported.len() as u64);
        for dir in &self.exported {
            let (_, transfer) = export::transfer(&survey, &survey.at(dir)?.instance);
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
            manage::delete_folder(store, account, verified, super::accounts::log_out)?;
        }
        events.extend(leftovers::clear(store, &[]).into_iter().map(Event::warning));
        store.clear_stale_links()?;
        delete_our_files(store)
    }
}

/// What is left are caches and records. Only empty folders are removed, so a launch that comes now loses nothing.
fn delete_our_files(store: &Store) -> Result<Vec<PathBuf>> {
    let relaunched = "claudebox was started again meanwhile; close that Claude, and run this again";
    ensure!(store.current_dirs()?.is_empty() && store.open_windows()?.is_empty(), relaunched);
    let mut entries = fs::entries(&store.dir)?;
    // Until this folder goes, the next run still finds a store.
    entries.sort_by_key(|entry| *entry == store.instances_dir());
    for entry in &entries {
        if fs::is_link(entry)? {
            continue;
        }
        let is_our_folder = Store::is_our_name(path::name(entry)) && fs::is_dir(entry)?;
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
