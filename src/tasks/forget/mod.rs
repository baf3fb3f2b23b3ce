//! `--forget` and `purge`: erasing projects from every place that holds them.

mod plan;
mod scope;
mod traces;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
pub use plan::{Erasure, ForgetPlan};
pub use scope::{Projects, Scope};

use super::leftovers;
use crate::catalog;
use crate::claude::entries::{BACKUPS, MEMORY, STATE};
use crate::claude::state::StateFile;
use crate::claude::{lock, sessions};
use crate::failure::Failure;
use crate::lifecycle::{Claim, Event, retire};
use crate::os::{fs, path};
use crate::ownership::lookup;
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::transfer::prompts;

/// Works it out without writing. Fails while one of the projects is in use.
pub fn plan(ws: Workspace, projects: Projects) -> Result<(Scope, ForgetPlan)> {
    let (store, mut plan, mut all) = (ws.store, ForgetPlan::default(), Vec::new());
    for dir in store.live_and_trashed_dirs()?.into_iter().filter(|dir| crate::model::Id::at(dir).is_some()) {
        match lookup::salvage(ws, &dir) {
            Ok(instance) => all.push(instance),
            Err(_) => plan.not_ours.push((dir, "a newer claudebox wrote it")),
        }
    }
    let bases = catalog::bases(store, ws.resolver, &all);
    let scope = Scope::new(ws, projects, all);
    retire::check_unused(store, &Vec::from_iter(scope.instances.iter().map(|it| it.dir.clone())))?;

    // Under `scope = "path"`, or from before a `git init`, an instance further up can hold them as a base does.
    let is_wider = |it: &&Instance| scope.projects.path().is_some_and(|path| path.starts_with(&it.root));
    let wider = scope.other_instances.iter().filter(is_wider).map(|it| (it.dir.clone(), it.state_file()));
    let shared: Vec<_> = bases.iter().map(|it| (it.base.dir().to_owned(), it.base.state_file())).chain(wider).collect();
    for (dir, state_file) in &shared {
        check_no_session(ws, &scope, dir)?;
        traces::find(&scope, dir, state_file, &mut plan)?;
    }

    plan.erasures.extend(leftovers::find(store, &scope.instances).into_iter().map(Erasure::Leftover));

    let others = scope.other_instances.iter().map(Instance::state_file);
    let ours = fs::entries(&store.backups())?.into_iter().filter(|file| path::name(file).ends_with(STATE));
    for file in bases.iter().map(|which| which.base.state_file()).chain(others).chain(ours) {
        match entries_in(&scope, &file) {
            Ok(paths) => plan.erasures.extend((!paths.is_empty()).then_some(Erasure::Entries { file, paths })),
            Err(e) => plan.unreadable.push(e),
        }
    }
    for (dir, state_file) in &shared {
        let copies = claudes_copies(dir, state_file).filter(|it| entries_in(&scope, it).is_ok_and(|it| !it.is_empty()));
        plan.not_ours.extend(copies.map(|copy| (copy, "Claude's own backup of its state file")));
    }
    for other in scope.other_instances.iter().filter(|it| !shared.iter().any(|(dir, _)| *dir == it.dir)) {
        let mut copies = catalog::conversations_in(&other.dir).into_iter().flatten();
        let copy = copies.find(|copy| copy.id().is_some_and(|id| scope.conversations.contains(id)));
        plan.not_ours
            .extend(copy.map(|_| (other.dir.clone(), "another project's instance, with copies of conversations")));
    }
    for instance in &scope.instances {
        let folders = catalog::folders(&instance.dir, |_| true).unwrap_or_default();
        plan.note_link(&Vec::from_iter(folders.iter().map(|folder| folder.join(MEMORY))));
        plan.erasures.push(Erasure::Instance(instance.clone().into()));
    }
    Ok((scope, plan))
}

fn check_no_session(ws: Workspace, scope: &Scope, config_dir: &Path) -> Result<()> {
    if let Some(session) = sessions::live(config_dir, ws.store.now)?.iter().find(|session| scope.covers(&session.cwd)) {
        let message = format!("{} is in use by Claude, with pid {}", session.cwd.display(), session.pid);
        bail!(Failure::general(message).hint("close it first, or it would write its history again"));
    }
    Ok(())
}

fn entries_in(scope: &Scope, state_file: &Path) -> io::Result<Vec<String>> {
    Ok(StateFile::read(state_file)?.parse()?.remove_projects(|path| scope.covers(path.as_ref())))
}

fn claudes_copies(dir: &Path, state_file: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = [dir.join(BACKUPS), state_file.parent().unwrap_or(dir).into()];
    let is_copy = |file: &PathBuf| path::name(file).strip_prefix(STATE).is_some_and(|rest| rest.starts_with('.'));
    folders.into_iter().flat_map(|folder| fs::entries(&folder).unwrap_or_default()).filter(is_copy)
}

/// Stops at the first failure, since the instances that come last are what tells a second run what to look for.
pub fn erase(ws: Workspace, scope: &Scope, erasures: &[Erasure]) -> Result<Vec<Event>> {
    let (store, mut events) = (ws.store, Vec::new());
    ws.progress.start("erasing", erasures.len() as u64);
    for erasure in erasures {
        match erasure {
            Erasure::Files(path) => fs::remove(path)?,
            Erasure::Leftover(path) => leftovers::remove(path)?,
            Erasure::Prompts { file, conversations, .. } => {
                prompts::erase(file, &store.budget, |line| traces::is_their_prompt(scope, conversations, line))?;
            }
            Erasure::Entries { file, paths } => {
                let _lock = lock::take(file, &store.budget)?;
                let current = StateFile::read(file)?;
                let mut state = current.parse()?;
                if !state.remove_projects(|path| paths.iter().any(|erased| erased == path)).is_empty() {
                    state.save(file)?;
                }
            }
            Erasure::Instance(instance) => events.extend(erase_instance(ws, instance)?),
        }
        ws.progress.advance(1);
    }
    ws.progress.finish();
    Ok(events)
}

fn erase_instance(ws: Workspace, instance: &Instance) -> Result<Vec<Event>> {
    let Some(claim) = Claim::unused(ws.store, &instance.dir)? else { return Ok(Vec::new()) };
    // The record of a closed window names the project.
    let windows = ws.store.windows()?.into_iter();
    windows.filter(|it| it.instance == instance.id && !it.is_open(ws.store.now)).try_for_each(|it| it.clear())?;
    claim.delete()
}
