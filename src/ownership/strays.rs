//! Conversations that one project's instance holds and that are another's.
//!
//! Claude's `/cd` moves a transcript to the new path's folder, but cannot leave the config dir. From then on
//! the conversation belongs to the project at that path. A path alone proves nothing, though: it may be one
//! that the instance's own project had and another has taken since. So the transcript must show a move.

use std::io;
use std::path::{Path, PathBuf};

use super::locator::{Locator, Whereabouts};
use super::sighting::Sighting;
use crate::catalog::{self, Transcript};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{Base, folder, records};
use crate::model::{Identity, Rename};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::resolve::{BaseSource, Project, Target};
use crate::store::{Instance, Key, Which};

/// In `.claudebox/`. Folders that have not changed since its mtime hold no strays.
pub const CHECKED: &str = "strays-checked";

/// What an instance holds of one other project.
#[derive(Clone)]
pub struct Strays {
    /// The instance that they belong in.
    pub target: Target,
    pub transcripts: Vec<PathBuf>,
    /// The memory that Claude has kept for that project since.
    pub memories: Vec<PathBuf>,
    /// How that project has been renamed since.
    pub renames: Vec<Rename>,
}

/// The folders of `projects/` that may have got a stray since the last check.
pub fn unchecked_folders(holder: &Instance) -> io::Result<Vec<PathBuf>> {
    let own: Vec<_> = places(holder).map(folder::name).collect();
    let mut folders = catalog::folders(&holder.dir, |name| !own.iter().any(|own| own == name))?;
    if !folders.is_empty() {
        let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let checked = modified(&holder.our_file(CHECKED));
        folders.retain(|dir| modified(dir).is_none_or(|changed| Some(changed) >= checked));
    }
    Ok(folders)
}

pub fn find(locator: &mut Locator, holder: &Instance) -> io::Result<Vec<Strays>> {
    let mut all: Vec<Strays> = Vec::new();
    if !locator.ws.store.is_local(holder) {
        return Ok(all);
    }
    for transcript in unchecked_folders(holder)?.iter().flat_map(|dir| catalog::transcripts_in(dir)) {
        let transcript = transcript?;
        let Some((project, rename)) = other_owner(locator, holder, &transcript)? else { continue };
        match all.iter_mut().find(|strays| strays.target.project.root == project.root) {
            Some(strays) => strays.transcripts.push(transcript.file),
            None => {
                let memories = memories(holder, &project, rename.as_ref())?;
                let target = target(locator, holder, project);
                all.push(Strays {
                    target,
                    transcripts: vec![transcript.file],
                    memories,
                    renames: Vec::from_iter(rename),
                });
            }
        }
    }
    Ok(all)
}

/// The project that a conversation has gone to, unless that is the holder's own.
fn other_owner(
    locator: &mut Locator,
    holder: &Instance,
    transcript: &Transcript,
) -> io::Result<Option<(Project, Option<Rename>)>> {
    let relative = format!("{}/{}", transcript.folder_name(), path::name(&transcript.file));
    if transcript.id().is_none() || holder.record.moved_checkouts.iter().any(|moved| moved.files.contains(&relative)) {
        return Ok(None);
    }
    let first_cwd = match records::origin(&transcript.file).optional() {
        Ok(Some(Some(origin))) => origin.cwd,
        Err(e) if e.kind() != io::ErrorKind::InvalidData => return Err(e),
        Ok(_) | Err(_) => return Ok(None),
    };
    let Some(cwd) = transcript.resumed_in(&first_cwd, &mut locator.finder).into_iter().next() else { return Ok(None) };
    // A project inside the holder's counts, but only while the holder's is where it was.
    let seen = &holder.record.seen;
    let is_in_old_place = places(holder)
        .any(|place| cwd.starts_with(place) && !seen.checkouts.iter().any(|it| it.path == place && it.is_in_place()));
    if is_in_old_place || folder::name(&cwd) != transcript.folder_name() {
        return Ok(None);
    }
    let Some((project, rename)) = project_then_at(locator, &cwd, transcript)? else { return Ok(None) };
    let is_own = locator.relate_to(&project, holder).is_proved();
    let shows_a_move = !is_own && (cwd != first_cwd || records::relocated_to(&transcript.file)?.is_some());
    Ok(shows_a_move.then_some((project, rename)))
}

/// The project that was at `cwd` while the transcript was written, wherever it is now.
fn project_then_at(
    locator: &mut Locator,
    cwd: &Path,
    transcript: &Transcript,
) -> io::Result<Option<(Project, Option<Rename>)>> {
    let ws = locator.ws;
    let begun = transcript.file.metadata().and_then(|it| it.created()).unwrap_or(transcript.modified);
    let mut earlier = ws.store.find(&Vec::from_iter(cwd.ancestors().map(Key::Root)));
    let retired = ws.store.trash()?.into_iter().filter(|it| it.was_trashed_since(begun) && it.has_moved());
    earlier.extend(retired.filter_map(|entry| Instance::load(&entry.dir).ok()));
    earlier.retain(|other| cwd.starts_with(&other.root));

    let is_old_enough =
        |dir: &PathBuf| Identity::of(dir).is_some_and(|it| it.id.born().is_none_or(|born| born <= transcript.modified));
    let now = cwd.canonicalize().ok().filter(is_old_enough).map(|dir| ws.resolver.project_at(&dir));
    earlier.sort_by_key(|other| std::cmp::Reverse((other.root.components().count(), other.last_launched())));
    earlier.retain(|other| now.as_ref().is_none_or(|project| project.root == other.root));
    // Of those that have been at the path, the last one to be launched there before the last turn is meant.
    let was_launched_before = |other: &&Instance| other.last_launched().is_some_and(|it| it <= transcript.modified);
    if let Some(other) = earlier.iter().find(was_launched_before)
        && let Whereabouts::Moved(project) = locator.locate(Sighting::of(ws.store, other))?
    {
        let rename = Rename { from: other.root.clone(), to: project.root.clone() };
        return Ok(Some((project, Some(rename))));
    }
    Ok(now.map(|project| (project, None)))
}

fn memories(holder: &Instance, project: &Project, rename: Option<&Rename>) -> io::Result<Vec<PathBuf>> {
    let keys = rename.map_or_else(|| project.claude_keys(), |rename| vec![rename.from.clone()]);
    let mut found = Vec::new();
    for name in keys.iter().map(|key| folder::name(key)) {
        let memory = holder.dir.join(PROJECTS).join(&name).join(MEMORY);
        let is_own = places(holder).any(|place| folder::name(place) == name);
        if !is_own && !fs::entries(&memory)?.is_empty() {
            found.push(memory);
        }
    }
    Ok(found)
}

/// The project's usual instance. A base that the variable chose for the conversation stays, unless a rule names one.
fn target(locator: &Locator, holder: &Instance, project: Project) -> Target {
    let ws = locator.ws;
    let usual = Target::usual(ws.resolver, ws.store, project);
    let which = &holder.record.which;
    if usual.base_source == BaseSource::Rule {
        usual
    } else if holder.record.rules.base_from_rule {
        usual.like(&Which::usual(Base::default_in(&ws.store.home), PathBuf::new()))
    } else {
        usual.like(&Which::usual(which.base.clone(), which.spelling.clone()))
    }
}

fn places(holder: &Instance) -> impl Iterator<Item = &Path> {
    holder.record.seen.checkouts.iter().map(|checkout| &*checkout.path).chain([&*holder.root])
}
