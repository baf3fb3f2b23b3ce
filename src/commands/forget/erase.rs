//! Erasing what the user has seen listed and agreed to, unless that list has changed.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::plan::{Erasure, ForgetPlan};
use crate::commands::leftovers;
use crate::disposal::{self, Consent, Grounds};
use crate::failure::Failure;
use crate::lifecycle::{Event, Hold, discard, handover};
use crate::model::digest;
use crate::os::fs;
use crate::os::lock::Access;
use crate::resolve::Workspace;
use crate::store::Instance;

/// `fresh` is the plan made again, since the user may have taken a while, and a disk that failed for a moment may have hidden
/// something from either. This stops at the first failure: the instances that come last are what tells a second run
/// what to look for.
pub fn erase(ws: Workspace, listed: &[Erasure], fresh: ForgetPlan, consent: &Consent) -> Result<Vec<Event>> {
    let store = ws.store;
    let ForgetPlan { erasures, mut exceptions, .. } = fresh;
    if let Some(e) = exceptions.failures.pop() {
        bail!(e);
    }
    let listed = listed.iter().sorted_by_key(|erasure| erasure.path());
    let now = erasures.iter().sorted_by_key(|erasure| erasure.path());
    if now.len() != listed.len() || !now.zip(listed).all(|(now, then)| now.is_same_as(then)) {
        bail!(Failure::general("nothing was erased, since the list has changed meanwhile").hint("run this again"));
    }
    // Better to fail now than halfway, where a backup is being read.
    drop(store.lock_history(Access::Exclusive, &store.budget)?);
    let agreed: Vec<_> = erasures.iter().filter(|erasure| consent.covers(erasure.path())).collect();
    let grounds = Grounds::Confirmed(consent);
    let mut events = Vec::new();
    ws.progress.start("erasing", agreed.len() as u64);
    for erasure in &agreed {
        match erasure {
            Erasure::Files { top, path } => disposal::delete_in(store, top, path, grounds)?,
            Erasure::Leftover(path) => leftovers::remove(store, path)?,
            Erasure::Prompts { file, lines } => {
                disposal::erase_prompts(store, file, grounds, |line| lines.contains(&digest(line)))?;
            }
            Erasure::Entries { file, paths } => disposal::erase_project_entries(store, file, grounds, paths)?,
            Erasure::Instance(instance) => events.extend(erase_instance(ws, instance, grounds)?),
        }
        ws.progress.advance(1);
    }
    ws.progress.finish();
    Ok(events)
}

fn erase_instance(ws: Workspace, instance: &Instance, grounds: Grounds) -> Result<Vec<Event>> {
    let Some(hold) = Hold::unused(ws.store, &instance.dir)? else { return Ok(Vec::new()) };
    handover::check_done(ws, instance)?;
    // The record of a closed window names the project. A live instance of the same id still needs its own.
    if !instance.is_in_trash() || !fs::exists(&ws.store.instance_dir(instance.id))? {
        let windows = ws.store.windows()?.into_iter();
        windows.filter(|it| it.instance == instance.id && !it.is_open(ws.store.now)).try_for_each(|it| it.clear())?;
    }
    discard::delete(ws, hold, grounds)
}
