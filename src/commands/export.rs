//! `--export`: instances' history, back to their bases, whatever has become of their projects.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::{DryRun, PATH_OR_INSTANCE, Run};
use super::tally::Tally;
use crate::catalog::Footprint;
use crate::claude::Base;
use crate::claude::entries::PROJECTS;
use crate::disposal;
use crate::failure::ExitStatus;
use crate::launch::env::command_for;
use crate::lifecycle::{self, Event};
use crate::model::{Rename, Scope};
use crate::os::fs;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::path::resolve;
use crate::ownership::ids::Ids;
use crate::ownership::{Projects, Survey, Surveyed};
use crate::resolve::search::Reach;
use crate::resolve::{Choice, PathMap, Workspace};
use crate::store::trash::Reason;
use crate::store::{Instance, InstanceKey, Key, Taken};
use crate::transfer::{ConfigDir, CopyPlan, Report, Selection, Transfer};
use crate::ui;
use crate::user_state::Merger;

#[derive(Args)]
pub struct Export {
    /// A project's folder, or an instance's id from --list
    #[arg(value_name = PATH_OR_INSTANCE, value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
    /// Every instance, and those that --gc has put in the trash
    #[arg(long, conflicts_with = "path_or_id")]
    all: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Export {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let named = self.path_or_id.as_deref().map(|path| cx.given_path(path)).transpose()?;
        let survey = cx.survey(Reach::Thorough, &named.map_or(Projects::All, Projects::At))?;
        if self.all {
            let ids = Ids::of(&cx.store);
            for entry in cx.store.trash()?.iter().filter(|entry| entry.reason().is_ok_and(|it| it == Reason::Removed)) {
                ui::note(format_args!(
                    "left in the trash, since you removed it: claudebox --export {}",
                    ids.of_dir(&entry.dir)
                ));
            }
            let (pass, heading) = if self.dry_run.on { (Pass::DryRun, "Would copy") } else { (Pass::Copy, "Copied") };
            return to_bases(&survey, &cx.store.current_dirs()?, pass)?.print(&cx, heading);
        }
        let dir = cx.instance_meant(choice, self.path_or_id.as_deref())?;
        let Surveyed { instance, damage, .. } = survey.at(&dir)?;
        name_other_instances(&cx, instance);
        let (base, transfer) = transfer(&survey, instance);
        let base = cx.short(base.dir());
        if self.dry_run.on {
            damage.iter().for_each(ui::warn);
            return events::print_plan(&format!("Would copy to {base}"), transfer.plan());
        }
        to_bases(&survey, &[dir], Pass::Copy)?.print_total(&cx, &format!("Copied to {base}"))
    }
}

fn name_other_instances(cx: &Context, instance: &Instance) {
    for other in cx.store.find(&[Key::Root(&instance.root)]).iter().filter(|other| other.id != instance.id) {
        if other.record.key.has_same_name_and_base(&instance.record.key) {
            ui::note(format_args!("this path has another instance: claudebox --export {}", other.id));
        } else if other.record.key.has_same_base(&instance.record.key) {
            let command = command_for(other.record.key.name.as_ref());
            ui::note(format_args!("this project has another instance: {command} --export"));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Copy,
    DryRun,
    /// A dry run that also names all that deleting the store would lose.
    Forecast,
}

impl Pass {
    pub fn finish(self, ws: Workspace, plan: CopyPlan) -> Report {
        if self == Self::Copy { plan.apply(&ws.store.budget, ws.progress) } else { plan.into_forecast() }
    }
}

/// An instance's base, and the copy to it. Paths become those under which plain Claude will look: in this
/// home, and where the project is now.
pub fn transfer(survey: &Survey, instance: &Instance) -> (Base, Transfer<'static>) {
    let store = survey.ws.store;
    let key = &instance.record.key;
    let other_home = if store.has_same_home(instance) { None } else { instance.record.home() };
    let map = match other_home {
        Some(old) => {
            let new_home = PathMap::new(vec![Rename { from: old.into(), to: resolve(&store.home) }]);
            PathMap::of_instance(instance, None).then(new_home)
        }
        None => PathMap::of_instance(instance, survey.project_of(instance).as_ref()),
    };
    let base = match &key.base {
        Base::Default(_) => InstanceKey::usual(Base::default_in(&store.home), PathBuf::new()),
        Base::Custom(_) if other_home.is_none() => key.clone(),
        Base::Custom(dir) => InstanceKey::usual(Base::custom(&map.apply(dir)), map.apply(&key.spelling)),
    };
    let from = ConfigDir::instance(store, instance);
    let mut to = ConfigDir::base_of(&base);
    // A named instance or a worktree's has memory that other instances have too, so its changes replace nothing.
    if key.name.is_none() && instance.record.rules.scope != Scope::Worktree {
        to.taken = Taken::in_common(store, instance, &to.dir).into();
    }
    (base.base, Transfer { from, to, selection: Selection::AllHistory, map })
}

/// Exports the instances in `dirs`, and goes on past one that fails.
pub fn to_bases(survey: &Survey, dirs: &[PathBuf], pass: Pass) -> Result<Tally> {
    let ws = survey.ws;
    let _stays_in_place = hold_history(ws)?;
    let mut tally = Tally::default();
    let bytes = dirs.iter().map(|dir| Footprint::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("exporting", bytes, |progress| {
        for dir in dirs {
            if let Err(e) = export_one(Workspace { progress, ..ws }, survey, dir, pass, &mut tally) {
                tally.fail(e);
            }
        }
    });
    Ok(tally)
}

/// Keeps `--gc` and launches from taking history away while a command reads it. It waits as long as it takes.
pub fn hold_history(ws: Workspace) -> io::Result<Option<Lock>> {
    match ws.store.lock_history(Access::Shared, &LockBudget::of(LockBudget::BRIEF)) {
        Err(e) if e.kind() == ErrorKind::WouldBlock => {
            ws.progress.waiting_for(&ws.store.dir);
            ws.store.lock_history(Access::Shared, &LockBudget::of(Duration::MAX))
        }
        other => other,
    }
}

fn export_one(ws: Workspace, survey: &Survey, dir: &Path, pass: Pass, tally: &mut Tally) -> Result<()> {
    ensure!(fs::is_dir(dir)?, "{} has just been moved; run this again", dir.display());
    let Surveyed { instance, damage, .. } = survey.at(dir)?;
    if let Some(damage) = damage {
        tally.events.push(Event::warning(damage));
    } else if pass == Pass::Copy && !instance.is_in_trash() {
        let merged = Merger::new(ws.store)
            .merge(instance)
            .context("cannot bring its MCP servers and preferences into your ordinary .claude.json")?;
        tally.events.extend(merged.unparseable.map(Event::warning));
    }
    let (base, transfer) = transfer(survey, instance);
    let mut plan = transfer.plan();
    if pass == Pass::Forecast {
        disposal::forecast(&mut plan, |copy| ws.store.encloses(copy));
    }
    tally.check_sweep(ws.store, &base, &plan);
    let report = tally.counted.once(plan, |plan| match pass {
        Pass::Copy => lifecycle::export::apply(ws, instance, plan),
        Pass::DryRun | Pass::Forecast => plan.into_forecast(),
    });
    let line = tally.line(survey.root_now(instance), instance.record.key.name.clone());
    line.report.absorb(report);
    line.remarks.insert(format!("to {}", base.dir().display()));
    Ok(())
}
