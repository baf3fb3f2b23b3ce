//! Every trace of some projects: their instances, and what they have left in the bases, state files and logs.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::extent::Extent;
use super::plan::{Erasure, ForgetPlan};
use super::{remains, traces};
use crate::catalog::{self, Footprint};
use crate::claude::entries::{BACKUPS, MEMORY, PROJECTS, STATE};
use crate::claude::state::StateFile;
use crate::claude::{folder, sessions};
use crate::commands::context::Context;
use crate::commands::{leftovers, worktrees};
use crate::failure::Failure;
use crate::lifecycle;
use crate::os::{fs, path};
use crate::ownership::{Projects, Surveyed};
use crate::resolve::Workspace;
use crate::resolve::search::Reach;

pub fn plan(cx: &Context, projects: &Projects) -> Result<ForgetPlan> {
    let (ws, store) = (cx.ws(), &cx.store);
    let mut plan = ForgetPlan::default();
    let survey = cx.survey(Reach::Thorough, projects)?;
    plan.note_unreadable(&survey);
    for Surveyed { instance, damage, .. } in &survey.instances {
        // An instance with a damaged record and no root may be one of these projects under an earlier name.
        if let Some(damage) = damage
            && !projects.include(&instance.root)
            && !instance.root.exists()
        {
            plan.exceptions.failures.push(io::Error::other(format!("{damage:#}")));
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
        if let Some(paths) = plan.exceptions.attempt(entries_in(&extent, &file)).filter(|paths| !paths.is_empty()) {
            plan.erasures.push(Erasure::Entries { file, paths });
        }
    }
    for holder in store.receipt_holders() {
        if let Some(holder) = plan.exceptions.attempt(holder)
            && survey.is_among(projects, &holder)?
        {
            plan.add_files(&store.dir, holder.dir);
        }
    }
    name_other_copies(&extent, &shared, &mut plan);
    name_former_folders(&extent, &shared, &mut plan);
    name_memory_elsewhere(&extent, &mut plan)?;
    plan.remains = remains::lines(cx, &extent)?;
    for instance in &extent.instances {
        plan.exceptions.failures.extend(Footprint::of(&instance.dir).error);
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
    let mut checkouts: Vec<_> = extent.known_paths().collect();
    let mut config_dirs: Vec<_> = extent.instances.iter().flat_map(|it| [&it.dir, it.base().dir()]).collect();
    for erasure in &plan.erasures {
        match erasure {
            Erasure::Entries { paths, .. } => checkouts.extend(paths.iter().map(Path::new)),
            Erasure::Files { top, .. } => config_dirs.push(top),
            _ => {}
        }
    }
    for dir in catalog::memory_elsewhere(extent.survey.ws.resolver, checkouts, config_dirs)? {
        let why = "autoMemoryDirectory has Claude keep memory there, perhaps for other projects too; delete it by hand";
        plan.leave(dir, why);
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
        // Another project that cannot be listed does not stand in the way.
        let held = catalog::folders_by_conversation(&other.dir).unwrap_or_default();
        if held.keys().any(|id| extent.conversations.contains(id)) {
            let why = "another project has copies of these conversations; erase each with --forget --conversation ID";
            plan.leave(other.dir.clone(), why);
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
            let why = "these projects were in this folder, which has more history; --forget it by this path";
            plan.leave(gone.into(), why);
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
