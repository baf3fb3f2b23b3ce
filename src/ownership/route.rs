//! The way to a conversation or a background job that is not in this project's instance.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::choose;
use super::conversations::Attribution;
use super::projects::Projects;
use super::survey::Survey;
use crate::catalog::{self, Place, TranscriptCopy};
use crate::claude::{folder, jobs};
use crate::failure::Failure;
use crate::model::Rename;
use crate::os::path::resolve;
use crate::resolve::search::Reach;
use crate::resolve::{PathMap, Project, Target, Workspace, account};
use crate::store::{Instance, InstanceKey};

/// Where to launch, and on what.
pub struct Route {
    pub cwd: PathBuf,
    pub target: Target,
    pub is_on_base: bool,
    /// The conversation's own folder, if that is gone and the launch stays where it was typed.
    pub missing_folder: Option<PathBuf>,
    /// The conversation, if the target's instance has to get a copy of it first.
    pub resumed: Option<TranscriptCopy>,
    pub fork: Option<Fork>,
}

/// A conversation of another project, which `--fork-session` is to start from in this one.
pub struct Fork {
    pub original: TranscriptCopy,
    pub project: Project,
}

impl Route {
    pub fn to(cwd: PathBuf, target: Target) -> Self {
        Self { cwd, target, is_on_base: false, missing_folder: None, resumed: None, fork: None }
    }
}

/// The copy of a conversation that `--resume` is to go to, unless `own`, the instance that the launch would
/// use anyway, has it. `here` is where the command was typed.
pub fn find_conversation(ws: Workspace, id: &str, own: &Instance, here: &Path) -> Result<Option<TranscriptCopy>> {
    if !catalog::with_id(&own.dir, id).is_empty() {
        return Ok(None);
    }
    let mut attribution = attribution(ws, here)?;
    let found = attribution.with_id(id);
    match attribution.errors.first() {
        Some(e) if found.is_none() => bail!("cannot tell whether the conversation {id} exists: {e}"),
        _ => Ok(found),
    }
}

fn attribution<'a>(ws: Workspace<'a>, here: &Path) -> io::Result<Attribution<'a>> {
    Survey::new(ws, Reach::Nearby, [here]).map(Attribution::new)
}

/// The id that starts with `start`, if one does. Fails if several do.
pub fn whole_id(ws: Workspace, start: &str, here: &Path) -> Result<Option<String>> {
    let mut all = attribution(ws, here)?.list(&Projects::All)?;
    all.retain(|conversation| conversation.id().starts_with(&start.to_ascii_lowercase()));
    Ok(if all.is_empty() { None } else { Some(catalog::by_id(all, start)?.id().into()) })
}

/// `here` is where the command was typed.
pub fn to_conversation(ws: Workspace, version: &TranscriptCopy, here: &Path) -> Result<Route> {
    let cwd = version.cwd(&mut folder::Finder::default()).ok().flatten();
    let mut attribution = attribution(ws, here)?;
    let base = match &*version.place {
        Place::Instance(instance) => return to_instance(&attribution.survey, instance, cwd.as_deref(), here),
        Place::Base(base) => base,
    };
    // It goes on in its project's instance, where the rules hold and `--continue` will find it.
    attribution.with_id(version.transcript.id().unwrap_or_default());
    if let Some(instance) = cwd.as_ref().and_then(|cwd| attribution.instance_for(version, cwd)) {
        let cwd = cwd.map(|cwd| Rename::apply(&instance.record.seen.former_renames(), &cwd));
        let route = to_instance(&attribution.survey, &instance, cwd.as_deref(), here)?;
        return Ok(Route { resumed: Some(version.clone()), ..route });
    }
    let route = to_base(ws, base, cwd.as_deref(), here);
    let usual = Target::usual(ws.resolver, ws.store, route.target.project.clone());
    let accounts = account::all(ws.resolver, ws.store)?;
    let is_account_folder = accounts.iter().any(|account| resolve(&account.dir) == base.base.dir());
    let is_its_setup = usual.key.has_same_base(base) || is_account_folder;
    let has_an_instance = route.missing_folder.is_none() && cwd.is_some() && is_its_setup;
    Ok(if has_an_instance { Route { resumed: Some(version.clone()), ..Route::to(route.cwd, usual) } } else { route })
}

/// The way to a copy of a conversation, in its project's instance with the name that `wanted` has.
pub fn to_copy(ws: Workspace, version: &TranscriptCopy, wanted: &InstanceKey, here: &Path) -> Result<Route> {
    let route = to_conversation(ws, version, here)?;
    if !route.is_on_base && route.target.key.name == wanted.name {
        return Ok(route);
    } else if let Some(gone) = route.missing_folder {
        let failure = Failure::usage(format!("this conversation's folder {} is gone", gone.display()));
        bail!(failure.hint("leave out --temp and --instance, or add --fork-session to go on with a copy here"));
    }
    let target = Target::usual(ws.resolver, ws.store, route.target.project).named(wanted.name.clone(), wanted.temp);
    Ok(Route { resumed: Some(version.clone()), ..Route::to(route.cwd, target) })
}

/// The place that has the job which `word` names, if one does.
pub fn to_job(ws: Workspace, word: &str, here: &Path) -> Result<Option<Route>> {
    let survey = Survey::new(ws, Reach::Nearby, [here])?;
    let mut places = survey.places();
    places.extend(survey.bases()?.into_iter().map(Place::Base));
    places.retain(|place| jobs::has(place.dir(), word));
    match &places[..] {
        [] => Ok(None),
        [Place::Instance(instance)] => to_instance(&survey, instance, None, here).map(Some),
        [Place::Base(base)] => Ok(Some(to_base(ws, base, None, here))),
        _ => {
            let failure = Failure::general(format!("`{word}` matches background jobs in {} projects", places.len()));
            bail!(failure.hint("give the job's id instead; `claudebox --windows` lists them"))
        }
    }
}

fn to_base(ws: Workspace, base: &InstanceKey, cwd: Option<&Path>, here: &Path) -> Route {
    let existing = cwd.and_then(|cwd| cwd.canonicalize().ok());
    let project = match (&existing, cwd) {
        (None, Some(gone)) => Project::absent(gone, &ws.resolver.config),
        _ => ws.resolver.project_at(existing.as_deref().unwrap_or(here)),
    };
    let missing_folder = if existing.is_some() { None } else { cwd.map(Into::into) };
    let target = Target::usual(ws.resolver, ws.store, project).like(base);
    Route { is_on_base: true, missing_folder, ..Route::to(existing.unwrap_or(here.into()), target) }
}

/// Goes through the project where a launch there leads to this instance, and otherwise straight to it.
fn to_instance(survey: &Survey, instance: &Instance, cwd: Option<&Path>, here: &Path) -> Result<Route> {
    let ws = survey.ws;
    let root = survey.root_now(instance);
    let project = ws.resolver.project_at(&root);
    let map = PathMap::of_instance(instance, survey.project_of(instance).as_ref());
    let cwd = cwd.map(|cwd| map.apply(cwd));
    let checkout = project.claude_keys().pop().filter(|key| key.join(".git").exists());
    for dir in cwd.iter().chain(&checkout).chain([&root]).filter_map(|dir| dir.canonicalize().ok()) {
        let target = Target::usual(ws.resolver, ws.store, ws.resolver.project_at(&dir)).like(&instance.record.key);
        let plan = choose::plan(ws, &target)?;
        if plan.recorded.is_some_and(|reached| reached.dir == instance.dir) {
            return Ok(Route::to(dir, target));
        }
    }
    let project = Project::absent_from(instance, &ws.resolver.config);
    let target = Target {
        pinned: Some(instance.dir.clone()),
        ..Target::usual(ws.resolver, ws.store, project).like(&instance.record.key)
    };
    Ok(Route { missing_folder: Some(cwd.unwrap_or(root)), ..Route::to(here.into(), target) })
}
