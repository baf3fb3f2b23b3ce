//! `--export`: instances' history, back to their bases, whatever has become of their projects.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::catalog::Footprint;
use crate::claude::Base;
use crate::claude::entries::PROJECTS;
use crate::commands::tally::Tally;
use crate::disposal;
use crate::lifecycle::Event;
use crate::model::Rename;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::os::path::resolve;
use crate::ownership::{Survey, Surveyed};
use crate::resolve::{PathMap, Workspace};
use crate::store::{Instance, InstanceKey};
use crate::transfer::{ConfigDir, CopyPlan, Report, Selection, Transfer};
use crate::user_state::Merger;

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
    let other_home = instance.record.home().filter(|_| !store.has_same_home(instance));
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
    let to = ConfigDir::base_of(&base);
    (base.base, Transfer { from, to, selection: Selection::AllHistory, map })
}

pub fn run(survey: &Survey, dirs: &[PathBuf], pass: Pass) -> Result<Tally> {
    let ws = survey.ws;
    let _stays_in_place = hold_history(ws)?;
    let mut tally = Tally::default();
    let bytes = dirs.iter().map(|dir| Footprint::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("exporting", bytes, |progress| {
        for dir in dirs {
            if let Err(e) = one(Workspace { progress, ..ws }, survey, dir, pass, &mut tally) {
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

fn one(ws: Workspace, survey: &Survey, dir: &Path, pass: Pass, tally: &mut Tally) -> Result<()> {
    ensure!(dir.is_dir(), "{} has just been moved; run this again", dir.display());
    let Surveyed { instance, damage, .. } = survey.at(dir)?;
    if let Some(damage) = damage {
        tally.events.push(Event::warning(damage));
    } else if pass == Pass::Copy && !instance.is_in_trash() {
        let merged = Merger::new(ws.store).merge(instance).context("cannot merge the user-wide state")?;
        tally.events.extend(merged.unparseable.map(Event::warning));
    }
    let (base, transfer) = transfer(survey, instance);
    let mut plan = transfer.plan();
    if pass == Pass::Forecast {
        disposal::forecast(&mut plan, |copy| ws.store.encloses(copy));
    }
    tally.check_sweep(ws.store, &base, &plan);
    let report = tally.counted.once(plan, |plan| pass.finish(ws, plan));
    let line = tally.line(survey.root_now(instance), instance.record.key.name.clone());
    line.report.absorb(report);
    line.remarks.insert(format!("to {}", base.dir().display()));
    Ok(())
}
