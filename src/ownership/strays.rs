//! The conversations that a window has taken to another project with Claude's `/cd`.
//!
//! `/cd` moves a transcript to the new path's folder, but cannot leave the config dir. Only what was written since the
//! window opened is looked at, so the cost does not grow with the project's history.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use super::{claims, relation};
use crate::catalog::{self, Transcript};
use crate::claude::entries::PROJECTS;
use crate::claude::{Base, folder, records};
use crate::os::fs::{self, Optional};
use crate::os::path::{self, resolve};
use crate::resolve::{BaseSource, Project, Target, Workspace};
use crate::store::{Instance, InstanceKey};

pub struct Stray {
    pub transcript: Transcript,
    /// The folder that it went to.
    pub cwd: PathBuf,
    /// The instance that it belongs in. `None` if the project that was there has moved since, or is gone.
    pub target: Option<Target>,
}

/// `since` is when the window opened, and `launched_in` are the folders that it may have been launched in.
pub fn find(ws: Workspace, holder: &Instance, since: SystemTime, launched_in: &[PathBuf]) -> io::Result<Vec<Stray>> {
    let mut strays = Vec::new();
    for dir in folders_to_check(holder, since, launched_in)? {
        let mut arrivals = Vec::new();
        for transcript in catalog::transcripts_in(&dir) {
            let transcript = transcript?;
            if transcript.modified >= since && transcript.id().is_some() {
                arrivals.extend(Arrival::of(transcript)?);
            }
        }
        // What is begun after `/cd` and `/clear` has no record of the move, but lies beside a conversation that has.
        let moved_to: HashSet<_> = arrivals.iter().filter(|it| it.shows_the_move).map(|it| it.cwd.clone()).collect();
        for arrival in arrivals {
            let is_by_cd = moved_to.contains(&arrival.cwd);
            strays.extend(judge(ws, holder, arrival, is_by_cd)?);
        }
    }
    Ok(strays)
}

/// The folders that no checkout of the holder is named by, as far as they have changed. One that is named by a checkout
/// counts too if its name has dropped the letters that tell two projects apart.
fn folders_to_check(holder: &Instance, since: SystemTime, launched_in: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let projects = holder.dir.join(PROJECTS);
    let seen = &holder.record.seen;
    let checkouts = || seen.checkouts.iter().map(|checkout| &checkout.path);
    let launched_in: Vec<_> = launched_in.iter().filter(|cwd| checkouts().any(|it| cwd.starts_with(it))).collect();
    let own: HashSet<_> = checkouts().chain(launched_in.iter().copied()).map(|path| folder::name(path)).collect();
    let mut folders = Vec::new();
    for dir in fs::entries(&projects)?.into_iter().filter(|dir| !own.contains(path::name(dir))) {
        if let Some(metadata) = fs_err::metadata(&dir).optional()?
            && metadata.is_dir()
            && metadata.modified()? >= since
        {
            folders.push(dir);
        }
    }
    let names = launched_in.into_iter().filter(|cwd| folder::drops_letters(cwd)).map(|cwd| folder::name(cwd));
    let shared: HashSet<_> = names.filter(|name| folder::Finder::default().find(name).len() > 1).collect();
    folders.extend(shared.into_iter().map(|name| projects.join(name)));
    Ok(folders)
}

struct Arrival {
    transcript: Transcript,
    cwd: PathBuf,
    /// The latest that it can have come there.
    time: SystemTime,
    shows_the_move: bool,
}

impl Arrival {
    /// `None` for a file that does not say which path its folder is named after, and for a copy, which no window wrote.
    fn of(transcript: Transcript) -> io::Result<Option<Self>> {
        let born = fs_err::metadata(&transcript.file).optional()?.and_then(|it| it.created().ok());
        let origin = match records::origin(&transcript.file).optional() {
            _ if born.is_some_and(|born| born > transcript.modified) => return Ok(None),
            Ok(Some(Some(origin))) => origin,
            Err(e) if e.kind() != io::ErrorKind::InvalidData => return Err(e),
            Ok(_) | Err(_) => return Ok(None),
        };
        let (cwd, time, shows_the_move) = match records::relocation(&transcript.file)? {
            Some(moved) => {
                let time = moved.latest().map_or(transcript.modified, |time| time.min(transcript.modified));
                (moved.cwd, time, true)
            }
            None => (origin.cwd, transcript.begun(), false),
        };
        Ok((folder::name(&cwd) == transcript.folder_name()).then_some(Self { transcript, cwd, time, shows_the_move }))
    }
}

fn judge(ws: Workspace, holder: &Instance, arrival: Arrival, is_by_cd: bool) -> io::Result<Option<Stray>> {
    let Arrival { transcript, cwd, time, .. } = arrival;
    let seen = &holder.record.seen;
    let around = || seen.checkouts.iter().filter(|checkout| cwd.starts_with(&checkout.path));
    let old_paths = holder.record.moves.iter().flat_map(|moved| &moved.renames).map(|rename| &rename.from);
    let has_moved_along = around().any(|it| !it.is_in_place()) || old_paths.clone().any(|old| cwd.starts_with(old));
    let was_own = around().next().is_some() || seen.former_paths.iter().any(|it| cwd.starts_with(&it.rename.from));
    if has_moved_along || (was_own && !is_by_cd) {
        return Ok(None);
    }
    let stays = |transcript, cwd| (is_by_cd && !was_own).then_some(Stray { transcript, cwd, target: None });
    if !fs::is_dir(&cwd)? {
        return Ok(stays(transcript, cwd));
    }
    let project = ws.resolver.project_at(&resolve(&cwd));
    if relation::of(ws, &project, holder)?.is_proved() {
        return Ok(None);
    }
    // A checkout that git cannot use may be the holder's own.
    if project.broken.is_some() || !claims::was_there_at(ws, project.top(), time)? {
        return Ok(stays(transcript, cwd));
    }
    Ok(Some(Stray { transcript, cwd, target: Some(target(ws, holder, project)) }))
}

/// The project's usual instance. A base that the variable chose for the conversation stays, unless a rule names one.
fn target(ws: Workspace, holder: &Instance, project: Project) -> Target {
    let usual = Target::usual(ws.resolver, ws.store, project);
    let key = &holder.record.key;
    if usual.base_source == BaseSource::Rule {
        usual
    } else if holder.record.rules.base_from_rule {
        usual.like(&InstanceKey::usual(Base::default_in(&ws.store.home), PathBuf::new()))
    } else {
        usual.like(&InstanceKey::usual(key.base.clone(), key.spelling.clone()))
    }
}
