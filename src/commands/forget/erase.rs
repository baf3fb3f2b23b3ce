//! `--forget` and `purge`: erasing projects, or one conversation, from every place. [`plan`] lists it, the user
//! consents to that listing, and [`erase`] takes what was listed and is still theirs.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::extent::Extent;
use super::plan::{Erasure, ForgetPlan};
use super::remains::Remains;
use super::{conversation, logs, traces};
use crate::catalog::salvage::{Salvaged, salvage};
use crate::catalog::{self, Footprint};
use crate::claude::entries::{BACKUPS, MEMORY, PROJECTS, STATE};
use crate::claude::state::StateFile;
use crate::claude::{folder, sessions};
use crate::commands::leftovers;
use crate::disposal::{self, Consent, Grounds};
use crate::failure::Failure;
use crate::lifecycle::{self, Claim, Event, discard};
use crate::model::{Id, digest};
use crate::os::lock::Access;
use crate::os::{fs, path};
use crate::ownership::{Locator, Projects, Whereabouts};
use crate::resolve::{Workspace, account};
use crate::store::{Instance, NewerFormat, OpenConversations};
use anyhow::{Result, bail};

/// What is to be forgotten.
pub enum Subject {
    Projects(Projects),
    /// By its id, or the start of it.
    Conversation(String),
}

/// Works it out without writing. Fails while the subject is in use.
pub fn plan(ws: Workspace, subject: &Subject, cwd: Option<&Path>) -> Result<ForgetPlan> {
    match subject {
        Subject::Projects(projects) => plan_for_projects(ws, projects, cwd),
        Subject::Conversation(id) => conversation::plan(ws, id),
    }
}

fn plan_for_projects(ws: Workspace, projects: &Projects, cwd: Option<&Path>) -> Result<ForgetPlan> {
    let store = ws.store;
    let mut plan = ForgetPlan::default();
    let all = all_instances(ws, projects, &mut plan)?;
    let bases = catalog::bases(store, ws.resolver, &all, account::all(ws.resolver, store)?);
    let extent = Extent::new(ws, projects.clone(), all, cwd)?;
    lifecycle::check_unused(store, &Vec::from_iter(extent.instances.iter().map(|it| it.dir.clone())))?;

    // Under `scope = "path"`, or from before a `git init`, an instance further up can hold them as a base does.
    let is_wider = |it: &&Instance| projects.path().is_some_and(|path| path.starts_with(&it.root) && path != it.root);
    let wider = extent.other_instances.iter().filter(is_wider).map(|it| (it.dir.clone(), it.state_file()));
    let shared: Vec<_> = bases.iter().map(|it| (it.base.dir().to_owned(), it.base.state_file())).chain(wider).collect();
    for (dir, state_file) in &shared {
        check_no_session(ws, &extent, dir)?;
        traces::find(&extent, dir, state_file, &mut plan)?;
    }
    add_strays(ws, &extent, &mut plan)?;
    logs::find(ws, &extent, &mut plan);
    plan.erasures.extend(leftovers::find(store, &extent.instances).into_iter().map(Erasure::Leftover));

    let others = extent.other_instances.iter().filter(|it| !projects.include(&it.root)).map(Instance::state_file);
    let ours = fs::entries(&store.backups())?.into_iter().filter(|file| store.is_derived(file));
    for file in bases.iter().map(|key| key.base.state_file()).chain(others).chain(ours) {
        match entries_in(&extent, &file) {
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => plan.erasures.push(Erasure::Entries { file, paths }),
            Err(e) => plan.unreadable.push(e),
        }
    }
    name_other_copies(&extent, &shared, &mut Locator::new(ws).near(cwd), &mut plan);
    name_former_folders(&extent, &shared, &mut plan);
    plan.remains = Remains::of(ws, &extent)?;
    for instance in &extent.instances {
        plan.unreadable.extend(Footprint::of(&instance.dir).error);
        for folder in catalog::folders(&instance.dir, |_| true).unwrap_or_default() {
            plan.note_link(&folder.join(MEMORY));
        }
        plan.erasures.push(Erasure::Instance(instance.clone().into()));
    }
    let mut listed = HashSet::new();
    plan.erasures.retain(|erasure| listed.insert(erasure.path().to_owned()));
    Ok(plan)
}

fn all_instances(ws: Workspace, projects: &Projects, plan: &mut ForgetPlan) -> Result<Vec<Instance>> {
    let mut all = Vec::new();
    for dir in ws.store.live_and_trashed_dirs()?.into_iter().filter(|dir| Id::at(dir).is_some()) {
        match salvage(ws.store, ws.resolver, &dir).and_then(Salvaged::unless_denied) {
            Err(e) if e.is::<NewerFormat>() => plan.leave(dir, "a newer claudebox wrote it"),
            Err(e) => plan.unreadable.push(io::Error::other(format!("{e:#}"))),
            // Without its record, one whose root is gone may be theirs under an earlier name.
            Ok(Salvaged { instance, damage: Some(damage) })
                if !projects.include(&instance.root) && !instance.root.exists() =>
            {
                plan.unreadable.push(io::Error::other(format!("{damage:#}")));
            }
            Ok(Salvaged { instance, .. }) => all.push(instance),
        }
    }
    Ok(all)
}

/// They go before any instance does, or they would be handed over on its way out.
fn add_strays(ws: Workspace, extent: &Extent, plan: &mut ForgetPlan) -> Result<()> {
    for (holder, strays) in &extent.strays {
        let open = OpenConversations::of(ws.store, holder)?;
        let transcripts = Vec::from_iter(strays.transcripts.keys().cloned());
        for transcript in &transcripts {
            if open.includes(transcript)? {
                bail!(in_use(&strays.target.project.root, format_args!("a window of {}", holder.root.display())));
            }
        }
        traces::around_conversations(extent, &holder.dir, &transcripts, HashSet::new(), plan)?;
        let files = transcripts.into_iter().flat_map(|file| [file.with_extension(""), file]);
        strays.memories.iter().cloned().chain(files).for_each(|path| plan.add_files(&holder.dir, path));
    }
    Ok(())
}

fn name_other_copies(extent: &Extent, shared: &[(PathBuf, PathBuf)], locator: &mut Locator, plan: &mut ForgetPlan) {
    for (dir, state_file) in shared {
        for copy in claudes_copies(dir, state_file).filter(|it| entries_in(extent, it).is_ok_and(|it| !it.is_empty())) {
            plan.leave(copy, "Claude's own backup of its state file");
        }
    }
    for root in &extent.outside_worktrees {
        plan.leave(root.clone(), "a worktree outside that path, and a project of its own; --forget it by its path");
    }
    let strays: HashSet<_> = extent.strays.iter().flat_map(|(_, strays)| strays.transcripts.keys()).collect();
    for other in extent.other_instances.iter().filter(|it| !shared.iter().any(|(dir, _)| *dir == it.dir)) {
        let mut held =
            catalog::conversations_in(&other.dir).into_iter().flatten().filter(|it| !strays.contains(&it.file));
        if held.any(|copy| copy.id().is_some_and(|id| extent.conversations.contains(id))) {
            plan.leave(other.dir.clone(), "another project's instance, with copies of conversations");
        } else if extent.projects.include(&other.root) {
            let why = match locator.whereabouts(other) {
                Ok(Whereabouts::Moved(_)) => "its project has moved away from this path; --forget it by its new one",
                _ => "the instance of another project, which was at this path before",
            };
            plan.leave(other.dir.clone(), why);
        }
    }
}

/// A folder that was renamed took along projects that have no instance, and so no record that leads to their old paths.
/// The path of a worktree that is gone may have been another project's as well.
fn name_former_folders(extent: &Extent, shared: &[(PathBuf, PathBuf)], plan: &mut ForgetPlan) {
    let moved = extent.instances.iter().filter(|instance| !extent.projects.include(&instance.root));
    let above = moved.filter_map(|it| it.root.ancestors().skip(1).take_while(|dir| !dir.exists()).last());
    let checkouts = extent.instances.iter().flat_map(|it| &it.record.seen.former_checkouts).map(PathBuf::as_path);
    for gone in above.chain(checkouts.filter(|path| !path.exists())) {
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

fn check_no_session(ws: Workspace, extent: &Extent, config_dir: &Path) -> Result<()> {
    match sessions::live(config_dir, ws.store.now)?.iter().find(|session| extent.covers(&session.cwd)) {
        Some(session) => bail!(in_use(&session.cwd, format_args!("Claude, with pid {}", session.pid))),
        None => Ok(()),
    }
}

fn in_use(place: &Path, by: std::fmt::Arguments) -> Failure {
    Failure::general(format!("{} is in use by {by}", place.display()))
        .hint("close it first, or it would write its history again")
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
    /// What is theirs, and had no consent.
    pub left: usize,
    pub events: Vec<Event>,
}

/// The plan is made again, since the user may have taken a while. This stops at the first failure: the
/// instances that come last are what tells a second run what to look for.
pub fn erase(ws: Workspace, subject: &Subject, cwd: Option<&Path>, consent: &Consent) -> Result<Erased> {
    let store = ws.store;
    let ForgetPlan { erasures, mut unreadable, .. } = plan(ws, subject, cwd)?;
    if let Some(e) = unreadable.pop() {
        bail!(e);
    }
    // Better to fail now than halfway, where a backup is being read.
    drop(store.lock_history(Access::Exclusive, &store.budget)?);
    let (agreed, left): (Vec<_>, Vec<_>) = erasures.iter().partition(|erasure| consent.covers(erasure.path()));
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
    Ok(Erased { items: agreed.len(), left: left.len(), events })
}

fn erase_instance(ws: Workspace, instance: &Instance, grounds: Grounds) -> Result<Vec<Event>> {
    let Some(claim) = Claim::unused(ws.store, &instance.dir)? else { return Ok(Vec::new()) };
    // The record of a closed window names the project. A live instance of the same id still needs its own.
    if !instance.is_in_trash() || !ws.store.instance_dir(instance.id).exists() {
        let windows = ws.store.windows()?.into_iter();
        windows.filter(|it| it.instance == instance.id && !it.is_open(ws.store.now)).try_for_each(|it| it.clear())?;
    }
    discard::delete(ws, claim, grounds)
}
