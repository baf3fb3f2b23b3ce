//! Bringing an instance into being, so that it appears whole or not at all.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::choose::{self, Preparation};
use super::workspace::Workspace;
use super::{copies, locks, relocate};
use crate::os::fs;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::resolve::Target;
use crate::store::links::Links;
use crate::store::{Instance, PendingCopy};
use crate::user_state;

/// Builds the planned instance out of sight, with its copies pending, and puts it in place. Returns
/// false if the plan no longer holds.
pub fn create(ws: Workspace, target: &Target, plan: &Preparation) -> Result<bool> {
    let wanted = &plan.wanted;
    let attempt = || {
        ws.store.create()?;
        let staged = Instance { dir: ws.store.staging_dir().join(wanted.id.to_string()), ..wanted.clone() };
        let _lock = claim_empty(ws, &staged.dir)?;
        // Another launch may have come first.
        let again = choose::plan(ws, target).map(|again| again.step == plan.step && again.wanted.id == wanted.id);
        let built = again.and_then(|holds| Ok(holds && build(ws, target, &staged, plan)?));
        if !matches!(built, Ok(true)) {
            fs::remove(&staged.dir)?;
        }
        built
    };
    attempt().with_context(|| format!("cannot create the instance for {}", wanted.root.display()))
}

fn build(ws: Workspace, target: &Target, staged: &Instance, plan: &Preparation) -> Result<bool> {
    let place = &plan.wanted.dir;
    ensure!(is_folder_or_absent(place), "{} is not a folder", place.display());
    relocate::mark_sources(ws, staged, &plan.left_behind)?;
    staged.save_root()?;
    staged.save_record()?;
    match user_state::seed(ws.store, staged) {
        Err(e) if fs::is_out_of_room(&e) => return Err(e.into()),
        // The launch's own merge names a base that cannot be read.
        _ => {}
    }
    if staged.record.which.name.is_some() || !staged.record.pending.iter().any(brings_project_settings) {
        copies::copy_project_settings(ws, target, staged);
    }
    // Whatever is wrong with the links, the launch tries again and says so.
    _ = Links::of(ws.store, staged).map(|links| links.link_all());
    ws.store.index(staged)?;
    let put_in_place = || fs_err::rename(&staged.dir, place);
    // The lock only keeps the index marked as complete, so it is not worth a wait.
    let placed = match Lock::take(&ws.store.dir, Access::Exclusive, &LockBudget::none()) {
        Ok(Some(lock)) => ws.store.change_instances(&lock, put_in_place),
        _ => put_in_place(),
    };
    match placed {
        Err(e) if e.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
        placed => Ok(placed.and_then(|()| fs::remove(&ws.store.tombstone(staged.id))).map(|()| true)?),
    }
}

fn brings_project_settings(copy: &PendingCopy) -> bool {
    matches!(copy, PendingCopy::Import(None) | PendingCopy::Move { .. })
}

/// Launches that race queue on the staging folder. One that is not empty was left by a kill.
fn claim_empty(ws: Workspace, dir: &Path) -> io::Result<Lock> {
    loop {
        fs::create_private_dir(&ws.store.staging_dir())?;
        match fs::create_private_dir(dir) {
            // Another launch made the folder, and took it away again, within our call.
            Err(e) if e.kind() == ErrorKind::AlreadyExists && is_folder_or_absent(dir) => continue,
            other => other?,
        }
        if let Some(lock) = locks::wait_for(dir, Access::Exclusive, ws.progress)? {
            if fs::entries(dir)?.is_empty() {
                return Ok(lock);
            }
            fs::remove(dir)?;
        }
    }
}

fn is_folder_or_absent(path: &Path) -> bool {
    path.symlink_metadata().ok().is_none_or(|there| there.is_dir())
}
