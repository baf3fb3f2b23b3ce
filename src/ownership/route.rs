//! The way to a conversation or a background job that is not in this project's instance.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::choose;
use super::status::{Examiner, Status};
use crate::catalog;
use crate::catalog::{Conversation, Place, Version};
use crate::claude::{folder, jobs};
use crate::failure::Failure;
use crate::os::path::rebase;
use crate::resolve::{Project, Target, Workspace};
use crate::store::{Instance, PendingCopy, Which};

/// Where to launch, and on what.
pub struct Route {
    pub cwd: PathBuf,
    pub target: Target,
    pub is_on_base: bool,
    /// The conversation's own folder, if that is gone and the launch stays where it was typed.
    pub missing_folder: Option<PathBuf>,
}

/// The latest version of the conversation with this id.
pub fn find_conversation(ws: Workspace, id: &str) -> Result<Option<Version>> {
    let versions = Place::all(ws.store, ws.resolver)?.into_iter().map(Arc::new).flat_map(|place| {
        catalog::with_id(place.dir(), id)
            .into_iter()
            .map(move |transcript| Version { transcript, place: Arc::clone(&place) })
    });
    Ok(Conversation::of(versions.collect()).0.into_iter().next())
}

/// `here` is where the command was typed.
pub fn to_conversation(ws: Workspace, version: &Version, here: &Path) -> Result<Route> {
    let cwd = version.cwd(&mut folder::Finder::default()).ok().flatten();
    match &*version.place {
        Place::Instance(instance) => to_instance(ws, instance, cwd.as_deref(), here),
        Place::Base(base) => {
            let mut route = to_base(ws, base, cwd.as_deref(), here);
            // It goes on in its project's instance, where the rules hold and `--continue` will find it.
            let usual = Target::usual(ws.resolver, ws.store, route.target.project.clone());
            if route.missing_folder.is_none() && cwd.is_some() && usual.which.has_same_base(base) {
                let copy = version.transcript.id().map(|id| PendingCopy::Conversation(id.into()));
                (route.target, route.is_on_base) = (Target { extra_copy: copy, ..usual }, false);
            }
            Ok(route)
        }
    }
}

/// The place that has the job which `word` names, if one does.
pub fn to_job(ws: Workspace, word: &str, here: &Path) -> Result<Option<Route>> {
    let mut places = Place::all(ws.store, ws.resolver)?;
    places.retain(|place| jobs::has(place.dir(), word));
    match &places[..] {
        [] => Ok(None),
        [Place::Instance(instance)] => to_instance(ws, instance, None, here).map(Some),
        [Place::Base(base)] => Ok(Some(to_base(ws, base, None, here))),
        _ => {
            let failure = Failure::general(format!("`{word}` fits jobs in {} instances", places.len()));
            bail!(failure.hint("`claudebox --windows` shows each job's id"))
        }
    }
}

fn to_base(ws: Workspace, base: &Which, cwd: Option<&Path>, here: &Path) -> Route {
    let existing = cwd.and_then(|cwd| cwd.canonicalize().ok());
    let project = match (&existing, cwd) {
        (None, Some(gone)) => Project::absent(gone, &ws.resolver.config),
        _ => ws.resolver.project_at(existing.as_deref().unwrap_or(here)),
    };
    let missing_folder = cwd.filter(|_| existing.is_none()).map(Into::into);
    let target = Target::usual(ws.resolver, ws.store, project).like(base);
    Route { cwd: existing.unwrap_or(here.into()), target, is_on_base: true, missing_folder }
}

/// Goes through the project where a launch there leads to this instance, and otherwise straight to it.
fn to_instance(ws: Workspace, instance: &Instance, cwd: Option<&Path>, here: &Path) -> Result<Route> {
    let root = match Examiner::new(ws, Some(here))?.status(instance) {
        Ok(Status::Moved(root)) => root,
        _ => instance.root.clone(),
    };
    let cwd = cwd.map(|cwd| rebase(cwd, &instance.root, &root).unwrap_or(cwd.into()));
    let checkout = ws.resolver.project_at(&root).claude_keys().pop().filter(|key| key.join(".git").exists());
    for dir in cwd.iter().chain(&checkout).chain([&root]).filter_map(|dir| dir.canonicalize().ok()) {
        let target = Target::usual(ws.resolver, ws.store, ws.resolver.project_at(&dir)).like(&instance.record.which);
        let plan = choose::plan(ws, &target)?;
        if plan.recorded.iter().chain(&plan.left_behind).any(|reached| reached.dir == instance.dir) {
            return Ok(Route { cwd: dir, target, is_on_base: false, missing_folder: None });
        }
    }
    let project = Project::absent(&instance.root, &ws.resolver.config);
    let target = Target {
        pinned: Some(instance.dir.clone()),
        ..Target::usual(ws.resolver, ws.store, project).like(&instance.record.which)
    };
    let missing_folder = Some(cwd.unwrap_or(root));
    Ok(Route { cwd: here.into(), target, is_on_base: false, missing_folder })
}
