//! The folder in which a resumed conversation goes on.

use std::path::{Path, PathBuf};

use super::request::{Program, Request};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::resume::{self, Resume};
use crate::claude::args::{self, Resumed};
use crate::claude::{records, settings};
use crate::os::path::resolve;
use crate::resolve::{Target, Workspace, git};
use crate::ui;

/// Where a conversation last ran, if Claude would not go on there by itself.
pub enum FormerFolder {
    /// One that Claude made for it, as with `-w`. The launch goes back there.
    KeptWorktree(PathBuf),
    GoneWorktree(PathBuf),
    GoneSubfolder(PathBuf),
}

/// `None` also for a transcript that cannot be read, which Claude will say.
pub fn of(resume: &Resume, target: &Target) -> Option<FormerFolder> {
    let (Resumed::Id(_), Request { program: Program::Claude, args, .. }) = (&resume.way, resume.request) else {
        return None;
    };
    if target.pinned.is_some() || args::forks(args) || args::worktree(args).is_some() {
        return None;
    }
    let project = &target.project;
    let transcript = resume.candidates(target).ok()?.pop()?;
    let as_it_is_now = |path: PathBuf| resume.moves_since(target).apply(&path);
    let is_gone = |dir: &Path| matches!(dir.try_exists(), Ok(false));

    // A conversation that was moved here still names its worktree in the other project.
    if let Some(worktree) = records::last_worktree(&transcript.file).ok()?.map(as_it_is_now)
        && project.places().iter().any(|place| worktree.starts_with(place))
    {
        if is_gone(&worktree.join(".git")) && is_gone(&worktree.join(".jj")) {
            return Some(FormerFolder::GoneWorktree(worktree));
        }
        return (!resume.cwd.starts_with(&worktree)).then_some(FormerFolder::KeptWorktree(worktree));
    }
    let ran_in = resume::ran_in(&[transcript]).ok()?.into_iter().next()?;
    if !is_gone(&ran_in) {
        return None;
    }
    match as_it_is_now(ran_in) {
        dir if !is_gone(&dir) => None,
        dir if dir.starts_with(&project.root) || !project.is_a_repository() => Some(FormerFolder::GoneSubfolder(dir)),
        dir => Some(FormerFolder::GoneWorktree(dir)),
    }
}

/// Leads the launch into a kept worktree, and returns the folder to start in. A window goes in by Claude's own flag where
/// it can, since only then does Claude ask at exit whether to keep the worktree.
pub fn enter(worktree: &Path, target: &Target, request: &mut Request) -> PathBuf {
    let repository = &target.project.natural_root;
    // The flag fails on a worktree that needs `git worktree repair`.
    let is_intact =
        git::read_git_file(&worktree.join(".git")).is_ok_and(|it| resolve(&it).starts_with(repository) && it.is_dir());
    match settings::worktree_name(repository, worktree) {
        Some(name) if is_intact && args::is_interactive(&request.args) => {
            request.args.insert(0, args::with_value(args::WORKTREE, name));
            repository.clone()
        }
        _ => worktree.into(),
    }
}

/// A conversation whose folder is `gone` goes on in `cwd`. That is refused where it would take a guarded project's
/// files into another's history.
pub fn guard_of_host(ws: Workspace, target: &Target, gone: &Path, cwd: &Path) -> Option<Requirement> {
    let host = ws.resolver.project_at(cwd);
    let was_part_of_host = target.pinned.is_none() && gone.starts_with(&host.root);
    if !host.settings.guard() || was_part_of_host {
        return None;
    }
    let cause = "the conversation is another project's, and would work on this one's files";
    let fix = "resume it in a folder with no guard, or make it this project's with `claudebox --move ID .`";
    let what = format!("the guard of {}", ui::short(&host.root, &ws.store.home));
    Some(Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Guard, what))
}
