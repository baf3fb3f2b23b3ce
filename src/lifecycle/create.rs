//! Bringing an instance into being, so that it appears whole or not at all.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context as _, Result};

use super::{claims, inbox, transfers};
use crate::disposal::{self, Grounds};
use crate::os::fs;
use crate::os::lock::{Access, Lock, LockBudget};
use crate::ownership::choose::{self, Preparation};
use crate::resolve::{Target, Workspace};
use crate::sharing::links::Links;
use crate::store::Instance;
use crate::user_state;

/// Creates the planned instance, with its copies pending. Returns false if the plan no longer holds.
pub fn create(ws: Workspace, target: &Target, plan: &Preparation) -> Result<bool> {
    build_in_staging(ws, &plan.wanted, |staged| {
        // Another launch may have come first.
        let again = choose::plan(ws, target)?;
        if again.step != plan.step || again.wanted.id != staged.id {
            return Ok(false);
        }
        claims::update(ws, None, staged)?;
        save_and_seed(ws, staged)?;
        if !inbox::is_on(ws, target) && staged.record.taken_until.is_none() {
            transfers::copy_project_settings(ws, target, staged);
        }
        // Whatever is wrong with the links, the launch tries again and says so.
        _ = Links::of(ws.store, staged).map(|links| links.link_all());
        Ok(true)
    })
}

/// Creates an instance for a project that is not here. Returns false if it exists.
pub fn create_waiting(ws: Workspace, wanted: &Instance) -> Result<bool> {
    build_in_staging(ws, wanted, |staged| save_and_seed(ws, staged).map(|()| true))
}

/// Has `build` fill a staging folder, and puts that in place unless it returns false.
fn build_in_staging(ws: Workspace, wanted: &Instance, build: impl FnOnce(&Instance) -> Result<bool>) -> Result<bool> {
    let attempt = || {
        ws.store.create()?;
        let (staged, _lock) = stage(ws, wanted)?;
        let placed = build(&staged).and_then(|is_built| Ok(is_built && place(ws, &staged, &wanted.dir)?));
        if !matches!(placed, Ok(true)) {
            disposal::delete(ws.store, &staged.dir, Grounds::Derived)?;
        }
        placed
    };
    attempt().with_context(|| format!("cannot create the instance for {}", wanted.root.display()))
}

fn save_and_seed(ws: Workspace, staged: &Instance) -> Result<()> {
    staged.save_record()?;
    match user_state::seed(ws.store, staged) {
        Err(e) if fs::is_out_of_room(&e) => Err(e.into()),
        // The launch's own merge names a base that cannot be read.
        _ => Ok(()),
    }
}

#[expect(clippy::disallowed_methods, reason = "a folder takes the place only of an empty one")]
fn place(ws: Workspace, staged: &Instance, place: &Path) -> Result<bool> {
    ws.store.index(staged)?;
    match ws.store.change_instances_soon(|| fs_err::rename(&staged.dir, place)) {
        // A folder or a link has taken the place.
        Err(e) if matches!(e.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::NotADirectory) => Ok(false),
        placed => Ok(placed.map(|()| true)?),
    }
}

/// Launches that race each build their own, and the first to finish wins. So none waits for another.
fn stage(ws: Workspace, wanted: &Instance) -> io::Result<(Instance, Lock)> {
    loop {
        let dir = ws.store.staging_dir().join(format!("{}-{:016x}", wanted.id, fastrand::u64(..)));
        fs::create_private_dir(&dir)?;
        // Until it is locked, `--gc` may take it for what a kill has left.
        match Lock::take(&dir, Access::Exclusive, &LockBudget::none()) {
            Ok(Some(lock)) => return Ok((Instance { dir, ..wanted.clone() }, lock)),
            Err(e) if e.kind() != ErrorKind::WouldBlock => return Err(e),
            Ok(None) | Err(_) => {}
        }
    }
}
