//! For which time a path was whose. The store's claims say so up to the last launch there, and the disk says the rest.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::relation::{has_common_past, is_a_strangers_clone};
use crate::model::{FolderId, Id, Identity, Period, Rename};
use crate::os::fs::{self, Optional};
use crate::resolve::{Owner, Project, Tenancy, Workspace};
use crate::store::{Claim, Instance, Key, LastSeen, Tenure};

/// The project that had a path for some time.
#[derive(Clone)]
pub enum Tenant {
    /// The project of this instance, wherever it is now.
    Instance(Box<Instance>),
    /// The project that is at the path.
    Present(Box<Project>),
    /// No instance that this run may see is the project's, and it is no longer at this path.
    Gone { root: PathBuf, was_launched: bool },
}

/// What a survey has found out about the bases so far.
#[derive(Default)]
pub(super) struct Originals {
    pub moved: OnceCell<HashMap<String, Id>>,
    /// The places in the survey of the instances that have each conversation.
    pub holders: OnceCell<HashMap<String, Vec<usize>>>,
    pub tenants: RefCell<HashMap<PathBuf, Vec<(Tenant, Period)>>>,
}

/// The claim on a path, with the folder that is there now as the last to have it. `replaced` are folders that this one
/// is known to carry on from, as a clone does.
pub fn as_of_now(ws: Workspace, path: &Path, mut claim: Claim, replaced: &[FolderId]) -> io::Result<Claim> {
    let Some(metadata) = fs_err::symlink_metadata(path).optional()?.filter(|it| it.is_dir()) else {
        // A Claude that was open during a rename goes on writing under the old path. No stranger can have come and gone
        // there while the folder above has not changed.
        let changed_above = path.ancestors().skip(1).find_map(|dir| dir.metadata().and_then(|it| it.modified()).ok());
        if let Some(last) = claim.tenures.last_mut().filter(|last| changed_above <= last.until) {
            last.until = None;
        }
        return Ok(claim);
    };
    let folder = FolderId::of(&metadata);
    let Some(last) = claim.tenures.last_mut() else {
        let since = if lay_in_another(ws, path)? { folder.born() } else { None };
        return Ok(Claim { tenures: vec![Tenure { since, ..Tenure::of(folder, None) }] });
    };
    if last.folder == folder
        && let Some(clone) = strangers_clone(ws, path, last)
    {
        last.folder = last.repository.unwrap_or(folder);
        claim.tenures.push(Tenure { since: clone.born(), ..Tenure::of(folder, None) });
        return Ok(claim);
    }
    if last.until.is_none() && (last.folder == folder || replaced.contains(&last.folder)) {
        last.folder = folder;
        return Ok(claim);
    }
    let holders = ws.store.find(&[Key::of_folder(last.folder)]);
    if last.until.is_none() && holders.is_empty() && is_a_clone(&ws.resolver.project_at(path), last) {
        last.folder = folder;
        return Ok(claim);
    }
    let is_there = |it: &&Instance| it.record.seen.checkouts.iter().any(|checkout| checkout.path == path);
    let launched = holders.iter().filter(is_there).filter_map(Instance::last_launched).chain(last.last_launch).max();
    let mut since = folder.born().filter(|born| Some(*born) > launched);
    if since.is_none() {
        // An older folder was moved in, which set its ctime. A new entry in it sets that again, along with the mtime,
        // and then nothing tells whose the time in between was.
        since = launched.max(Some(fs::ctime(&metadata)));
        if metadata.modified()? >= fs::ctime(&metadata) {
            last.until = last.until.or(launched);
        }
    }
    let since = since.max(last.since);
    claim.tenures.push(Tenure { since, ..Tenure::of(folder, None) });
    Ok(claim)
}

/// A plain folder has only its path to go by, and so has a removed project of which nothing else is known.
fn is_a_clone(project: &Project, pruned: &Tenure) -> bool {
    match &pruned.lineage {
        Some(then) => has_common_past(project, then),
        None => !project.is_a_repository() || pruned.removed.is_some(),
    }
}

/// The repository that has been cloned into the tenant's folder after that was emptied, if it is another project's.
fn strangers_clone(ws: Workspace, path: &Path, tenure: &Tenure) -> Option<FolderId> {
    let (repository, lineage) = tenure.repository.zip(tenure.lineage.as_ref())?;
    if Identity::of(&path.join(".git")).is_none_or(|now| now.id == repository) {
        return None;
    }
    let project = ws.resolver.project_at(path);
    let now = project.identity.as_ref()?.id;
    (now != repository && is_a_strangers_clone(&project, lineage)).then_some(now)
}

/// Whether a repository that is no longer there had a folder above `path`. What it did in `path` is its own.
fn lay_in_another(ws: Workspace, path: &Path) -> io::Result<bool> {
    for dir in path.ancestors().skip(1) {
        if let Some(last) = ws.store.claim(dir)?.tenures.last() {
            return Ok(last.lineage.is_some() && Identity::of(dir).is_none_or(|now| now.id != last.folder));
        }
    }
    Ok(false)
}

/// The same as [`as_of_now`], for a checkout of the project that `before` is the last record of.
pub fn of_checkout(ws: Workspace, path: &Path, before: Option<&LastSeen>, now: &LastSeen) -> io::Result<Claim> {
    let earlier = before.iter().flat_map(|before| before.checkouts.iter().chain(&before.identity));
    // In a swap, the folder that was at the path is still about.
    let replaced: Vec<_> = earlier.map(|it| it.id).filter(|id| now.checkouts.iter().all(|it| it.id != *id)).collect();
    as_of_now(ws, path, ws.store.claim(path)?, &replaced)
}

/// The project as the owner of history in a base: under the paths that it has and has had, for the time that it had each.
/// `seen` is its instance's record.
pub fn owner<'a>(ws: Workspace<'a>, project: &'a Project, seen: &LastSeen) -> io::Result<Owner<'a>> {
    let unmoved = |it: &Identity| (Rename { from: it.path.clone(), to: it.path.clone() }, it.id, false);
    let present = seen.outermost_checkouts().chain(&seen.main_checkout).map(unmoved);
    let former = seen.former_paths.iter().map(|former| (former.rename.clone(), former.folder, true));
    let mut tenancies = Vec::new();
    for (path, folder, is_former) in former.chain(present) {
        let mut claim = ws.store.claim(&path.from)?;
        if claim.tenures.is_empty() && is_former {
            claim.tenures.push(Tenure::of(folder, seen.lineage.clone()));
        }
        let claim = as_of_now(ws, &path.from, claim, &[])?;
        let is_adopted = seen.former_paths.iter().any(|it| it.is_adopted && it.rename == path);
        let own = claim.periods().into_iter().filter(|(tenant, _)| tenant.map_or(is_adopted, |it| it == folder));
        tenancies.extend(own.map(|(_, period)| Tenancy { path: path.clone(), is_former, period }));
    }
    Ok(Owner::new(ws.resolver, project).during(ws.store, tenancies))
}

/// The instances of the other folders that have been at these paths. A base's original is theirs if they hold it.
pub fn other_tenants(ws: Workspace, own: &Instance) -> io::Result<Vec<Instance>> {
    let seen = &own.record.seen;
    let mut keys = Vec::new();
    for checkout in seen.outermost_checkouts() {
        let tenures = ws.store.claim(&checkout.path)?.tenures;
        keys.extend(tenures.iter().filter(|it| it.folder != checkout.id).map(|it| Key::of_folder(it.folder)));
    }
    let mut found = if keys.is_empty() { Vec::new() } else { ws.store.find(&keys) };
    found.retain(|other| other.root != own.root || other.record.seen.identity != seen.identity);
    Ok(found)
}

/// Whether the folder that is at `path` was there at that time, as far as anything tells.
pub fn was_there_at(ws: Workspace, path: &Path, time: SystemTime) -> io::Result<bool> {
    let stored = ws.store.claim(path)?;
    let claim = as_of_now(ws, path, stored.clone(), &[])?;
    let Some(now) = claim.tenures.last() else { return Ok(false) };
    // Until a launch there, nothing dates the rename by which an older folder took another's place.
    let is_undated =
        claim.tenures.len() > stored.tenures.len() && now.since.is_some() && now.since != now.folder.born();
    Ok(!is_undated && now.since.max(now.folder.born()).is_none_or(|since| since <= time))
}
