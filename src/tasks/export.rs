//! `--export`: instances' history, back to their bases, whatever has become of their projects.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tally::Tally;
use crate::catalog::Usage;
use crate::claude::Base;
use crate::claude::entries::PROJECTS;
use crate::lifecycle::{Event, copies, locks};
use crate::model::Rename;
use crate::os::lock::Access;
use crate::os::path::resolve;
use crate::ownership::lookup;
use crate::ownership::renamed::Search;
use crate::resolve::Workspace;
use crate::store::trash::Entry;
use crate::store::{Instance, Which};
use crate::transfer::{ConfigDir, CopyPlan, PathMap};
use crate::user_state::{Merger, servers};

/// An instance's base, and the paths under which plain Claude will look: in this home, and where the
/// project is now.
pub fn destination(ws: Workspace, instance: &Instance) -> (Which, PathMap) {
    let (store, which) = (ws.store, &instance.record.which);
    let map = match (instance.record.home(), Search::new(store, Vec::new()).find(instance)) {
        (Some(old), _) if !store.has_same_home(instance) => {
            PathMap::new(vec![Rename { from: old.into(), to: resolve(&store.home) }])
        }
        (_, Some(now)) => PathMap::between(&instance.root, &ws.resolver.project_at(&now), Vec::new()),
        _ => PathMap::default(),
    };
    let base = match &which.base {
        Base::Default(_) => Which::usual(Base::default_in(&store.home), PathBuf::new()),
        Base::Custom(_) if store.has_same_home(instance) => which.clone(),
        Base::Custom(dir) => Which::usual(Base::custom(&map.apply(dir)), map.apply(&which.spelling)),
    };
    (base, map)
}

/// The plan for one instance, and the base that it leads to.
pub fn plan(ws: Workspace, instance: &Instance) -> (Base, CopyPlan) {
    let (base, map) = destination(ws, instance);
    let mut plan = copies::export(ws, instance, ConfigDir::base_of(&base), map);
    let private = servers::private_file(instance).map(|file| (file, "its user-scope MCP servers are isolated"));
    plan.exceptions.left.extend(private);
    (base.base, plan)
}

pub fn run(ws: Workspace, dirs: &[PathBuf], dry_run: bool) -> Tally {
    let mut tally = Tally::default();
    let bytes = dirs.iter().map(|dir| Usage::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("exporting", bytes, |progress| {
        for dir in dirs {
            if let Err(e) = one(Workspace { progress, ..ws }, dir, dry_run, &mut tally) {
                tally.fail(e);
            }
        }
    });
    tally
}

fn one(ws: Workspace, dir: &Path, dry_run: bool, tally: &mut Tally) -> Result<()> {
    let lock = locks::wait_for(dir, Access::Shared, ws.progress)?;
    let _lock = lock.with_context(|| format!("{} has just been moved; run this again", dir.display()))?;
    let (instance, is_trashed) = (lookup::salvage(ws, dir)?, Entry::at(dir).is_some());
    if let Err(damage) = Instance::load(dir) {
        tally.events.push(Event::Warning(damage));
    } else if !dry_run && !is_trashed {
        let merged = Merger::new(ws.store).merge(&instance).context("cannot merge the user-wide state")?;
        tally.events.extend(merged.unparseable.map(Event::warning));
    }
    let (base, plan) = plan(ws, &instance);
    tally.check_sweep(ws.store, &base, &plan);
    let report = if dry_run { plan.into_forecast() } else { plan.apply(&ws.store.budget, ws.progress) };
    let line = tally.line(instance.root, instance.record.which.name);
    line.report.absorb(report);
    line.remark = Some(format!("to {}", base.dir().display()));
    Ok(())
}
