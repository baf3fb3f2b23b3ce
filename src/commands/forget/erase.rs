//! `--forget` and `purge`: erasing projects, or one conversation, from every place. [`plan`] lists it, the user
//! consents to that listing, and [`erase`] takes what was listed, unless that has changed.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::extent::Extent;
use super::plan::{Erasure, ForgetPlan, Remains};
use super::{conversation, traces};
use crate::catalog::{self, Footprint};
use crate::claude::entries::{BACKUPS, MEMORY, PROJECTS, STATE};
use crate::claude::state::StateFile;
use crate::claude::{folder, sessions};
use crate::commands::{leftovers, worktrees};
use crate::disposal::{self, Consent, Grounds};
use crate::failure::Failure;
use crate::lifecycle::{self, Event, Hold, discard, handover};
use crate::model::digest;
use crate::os::lock::Access;
use crate::os::{fs, path};
use crate::ownership::{Projects, Survey, Surveyed};
use crate::resolve::Workspace;
use crate::resolve::search::Reach;
use crate::store::Instance;

/// What is to be forgotten.
pub enum Subject {
    Projects(Projects),
    /// By its id, or the start of it.
    Conversation(String),
}

/// Lists what would be erased, without writing. Fails while the subject is in use.
pub fn plan(ws: Workspace, subject: &Subject, cwd: Option<&Path>) -> Result<ForgetPlan> {
    match subject {
        Subject::Projects(projects) => plan_for_projects(ws, projects, cwd),
        Subject::Conversation(id) => conversation::plan(ws, id),
    }
}

fn plan_for_projects(ws: Workspace, projects: &Projects, cwd: Option<&Path>) -> Result<ForgetPlan> {
    let store = ws.store;
    let mut plan = ForgetPlan::default();
    let survey = Survey::new(ws, Reach::Thorough, cwd.into_iter().chain(projects.path()))?;
    plan.note_unreadable(&survey);
    for Surveyed { instance, damage, .. } in &survey.instances {
        // An instance with a damaged record and no root may be one of these projects under an earlier name.
        if let Some(damage) = damage
            && !projects.include(&instance.root)
            && !instance.root.exists()
        {
            plan.unreadable.push(io::Error::other(format!("{damage:#}")));
        }
    }
    let bases = survey.bases()?;
    let extent = Extent::new(&survey, projects.clone())?;
    lifecycle::check_unused(store, &extent.instances.iter().map(|it| it.dir.clone()).collect::<Vec<_>>())?;

    let wider = extent.wider.iter().map(|it| (it.dir.clone(), it.state_file()));
    let shared: Vec<_> = bases.iter().map(|it| (it.base.dir().to_owned(), it.base.state_file())).chain(wider).collect();
    for (dir, state_file) in &shared {
        check_no_session(ws, &extent, dir)?;
        traces::find(&extent.within(dir), dir, state_file, &mut plan)?;
    }

    traces::find_logs(ws, &extent, &mut plan);
    plan.erasures.extend(leftovers::find(store, extent.instances.iter().copied()).into_iter().map(Erasure::Leftover));

    let others = extent.other_instances.iter().filter(|it| !projects.include(&it.root)).map(|it| it.state_file());
    let ours = fs::entries(&store.backups())?.into_iter().filter(|file| store.is_derived(file));
    for file in bases.iter().map(|key| key.base.state_file()).chain(others).chain(ours) {
        match entries_in(&extent, &file) {
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => plan.erasures.push(Erasure::Entries { file, paths }),
            Err(e) => plan.unreadable.push(e),
        }
    }
    for holder in store.receipt_holders() {
        match holder {
            Ok(holder) if survey.is_among(projects, &holder)? => plan.add_files(&store.dir, holder.dir),
            Ok(_) => {}
            Err(e) => plan.unreadable.push(e),
        }
    }
    name_other_copies(&extent, &shared, &mut plan);
    name_former_folders(&extent, &shared, &mut plan);
    name_memory_elsewhere(&extent, &mut plan)?;
    plan.remains = Remains::of(ws, &extent)?;
    for instance in &extent.instances {
        plan.unreadable.extend(Footprint::of(&instance.dir).error);
        for folder in catalog::folders(&instance.dir, |_| true)? {
            plan.note_link(&folder.join(MEMORY));
        }
        plan.erasures.push(Erasure::Instance((*instance).clone().into()));
    }
    let mut listed = HashSet::new();
    plan.erasures.retain(|erasure| listed.insert(erasure.path().to_owned()));
    Ok(plan)
}

/// A setting can name any folder for memory, and other projects may share it.
fn name_memory_elsewhere(extent: &Extent, plan: &mut ForgetPlan) -> io::Result<()> {
    let mut checkouts: Vec<_> = extent.places.iter().map(PathBuf::as_path).chain(extent.projects.path()).collect();
    let mut config_dirs: Vec<_> = extent.instances.iter().flat_map(|it| [&it.dir, it.base().dir()]).collect();
    for erasure in &plan.erasures {
        match erasure {
            Erasure::Entries { paths, .. } => checkouts.extend(paths.iter().map(Path::new)),
            Erasure::Files { top, .. } => config_dirs.push(top),
            _ => {}
        }
    }
    for dir in catalog::memory_elsewhere(extent.survey.ws.resolver, checkouts, config_dirs)? {
        plan.leave(
            dir,
            "autoMemoryDirectory has Claude keep memory there, perhaps for other projects too; delete it by hand",
        );
    }
    Ok(())
}

fn name_other_copies(extent: &Extent, shared: &[(PathBuf, PathBuf)], plan: &mut ForgetPlan) {
    for (dir, state_file) in shared {
        for copy in claudes_copies(dir, state_file).filter(|it| entries_in(extent, it).is_ok_and(|it| !it.is_empty())) {
            plan.leave(copy, "Claude's own copy of .claude.json, which still names the project; you can delete it");
        }
    }
    for root in extent.other_instances.iter().filter_map(|it| worktrees::outside(extent.survey, &extent.projects, it)) {
        plan.leave(root, "a worktree outside that path, and a project of its own; --forget it by its path");
    }
    for other in extent.other_instances.iter().filter(|it| !shared.iter().any(|(dir, _)| *dir == it.dir)) {
        let held = catalog::folders_by_conversation(&other.dir).unwrap_or_default();
        if held.keys().any(|id| extent.conversations.contains(id)) {
            plan.leave(
                other.dir.clone(),
                "another project has copies of these conversations; erase each with --forget --conversation ID",
            );
        } else if extent.projects.include(&other.root) {
            let why = match extent.survey.project_of(other) {
                Some(_) => "its project has moved away from this path; --forget it by its new one",
                _ => "the instance of another project, which was at this path before",
            };
            plan.leave(other.dir.clone(), why);
        }
    }
}

/// A folder that was renamed took along projects that have no instance, and so no record that leads to their old paths.
/// The path of a worktree that is gone may have been another project's as well.
fn name_former_folders(extent: &Extent, shared: &[(PathBuf, PathBuf)], plan: &mut ForgetPlan) {
    let left = extent.places.iter().filter(|place| !extent.projects.include(place));
    let gone: BTreeSet<_> = left.filter_map(|place| place.ancestors().take_while(|dir| !dir.exists()).last()).collect();
    for gone in gone {
        let stem = folder::stem(gone);
        // The search for traces has reported what cannot be listed.
        let mut folders = shared.iter().flat_map(|(dir, _)| fs::entries(&dir.join(PROJECTS)).unwrap_or_default());
        let stays = |dir: &Path| plan.erasures.iter().all(|erasure| erasure.path() != dir);
        if folders.any(|dir| folder::is_under(path::name(&dir), &stem) && stays(&dir)) {
            plan.leave(
                gone.into(),
                "these projects were in this folder, which has more history; --forget it by this path",
            );
        }
    }
}

/// A window counts from its launch, since Claude records its session only after the trust dialog.
fn check_no_session(ws: Workspace, extent: &Extent, config_dir: &Path) -> Result<()> {
    let mut running: Vec<_> =
        sessions::live(config_dir, ws.store.now)?.into_iter().map(|it| (it.cwd, it.pid)).collect();
    for window in ws.store.windows()? {
        if ws.store.instance_dir(window.instance) == config_dir && window.is_open(ws.store.now) {
            running.extend(window.details()?.map(|details| (details.cwd, window.pid)));
        }
    }
    if let Some((cwd, pid)) = running.iter().find(|(cwd, _)| extent.covers(cwd)) {
        let message = format!("{} is in use by Claude, with pid {pid}", cwd.display());
        bail!(Failure::general(message).hint("close it first, or it would write its history again"));
    }
    Ok(())
}

fn entries_in(extent: &Extent, state_file: &Path) -> io::Result<Vec<String>> {
    Ok(StateFile::read(state_file)?.parse()?.remove_projects(|path| extent.covers(path.as_ref())))
}

fn claudes_copies(dir: &Path, state_file: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = [dir.join(BACKUPS), state_file.parent().unwrap_or(dir).into()];
    let is_copy = |file: &PathBuf| path::name(file).strip_prefix(STATE).is_some_and(|rest| rest.starts_with('.'));
    folders.into_iter().flat_map(|folder| fs::entries(&folder).unwrap_or_default()).filter(is_copy)
}

pub struct Erased {
    pub items: usize,
    pub events: Vec<Event>,
}

/// The plan is made again, since the user may have taken a while, and a disk that failed for a moment may have hidden
/// something from either. This stops at the first failure: the instances that come last are what tells a second run
/// what to look for.
pub fn erase(
    ws: Workspace,
    subject: &Subject,
    cwd: Option<&Path>,
    listed: &[Erasure],
    consent: &Consent,
) -> Result<Erased> {
    let store = ws.store;
    let ForgetPlan { erasures, mut unreadable, .. } = plan(ws, subject, cwd)?;
    if let Some(e) = unreadable.pop() {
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
    Ok(Erased { items: agreed.len(), events })
}

fn erase_instance(ws: Workspace, instance: &Instance, grounds: Grounds) -> Result<Vec<Event>> {
    let Some(hold) = Hold::unused(ws.store, &instance.dir)? else { return Ok(Vec::new()) };
    handover::check_done(ws, instance)?;
    // The record of a closed window names the project. A live instance of the same id still needs its own.
    if !instance.is_in_trash() || !ws.store.instance_dir(instance.id).exists() {
        let windows = ws.store.windows()?.into_iter();
        windows.filter(|it| it.instance == instance.id && !it.is_open(ws.store.now)).try_for_each(|it| it.clear())?;
    }
    discard::delete(ws, hold, grounds)
}
