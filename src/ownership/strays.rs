//! Conversations that one project's instance holds and that are another's.
//!
//! Claude's `/cd` moves a transcript to the new path's folder, but cannot leave the config dir. From then on
//! the conversation belongs to the project at that path. A path alone proves nothing, though: it may be one
//! that the instance's own project had and another has taken since. So the other project must have been there
//! at the time, and inside the instance's own folders a transcript must show the move.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::arrival::{NewOwner, had_an_instance_by, project_then_at};
use super::locator::Locator;
use crate::catalog::{self, Transcript};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{Base, folder, records};
use crate::model::{Rename, Scope};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::os::path::{rebase, resolve};
use crate::resolve::{BaseSource, Project, Target};
use crate::store::{Instance, InstanceKey, Store};

/// In `.claudebox/`. What has not changed since its mtime is no stray.
pub const CHECKED: &str = "strays-checked";

/// What an instance holds of one other project.
#[derive(Clone)]
pub struct Strays {
    /// The instance that they belong in.
    pub target: Target,
    /// Each one's file, with the folder that it went to.
    pub transcripts: BTreeMap<PathBuf, PathBuf>,
    /// The memory that Claude has kept for that project since.
    pub memories: Vec<PathBuf>,
    /// How that project has been renamed since.
    pub renames: Vec<Rename>,
}

#[derive(Default)]
pub struct Findings {
    pub strays: Vec<Strays>,
    /// A conversation is filed under a broken checkout, which may be the holder's own. It stays until that is repaired.
    pub is_in_doubt: bool,
}

/// The transcripts that may have become strays since the last check.
pub fn unchecked(holder: &Instance) -> io::Result<Vec<Transcript>> {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let checked = LazyCell::new(|| modified(&holder.our_file(CHECKED)));
    let is_new = |changed: Option<SystemTime>| changed.is_none() || changed >= *checked;
    let own: HashMap<_, _> = places(holder).map(|place| (folder::name(place), place)).collect();
    let mut found = Vec::new();
    for dir in catalog::folders(&holder.dir, |name| own.get(name).is_none_or(|place| folder::drops_letters(place)))? {
        let transcripts = || catalog::transcripts_in(&dir).into_iter().collect::<io::Result<Vec<_>>>();
        if own.contains_key(path::name(&dir)) {
            // A `/cd` to another path with this name leaves the file where it is.
            found.extend(transcripts()?.into_iter().filter(|it| is_new(Some(it.modified))));
        } else if is_new(modified(&dir)) {
            found.extend(transcripts()?);
        }
    }
    Ok(found)
}

pub fn find(locator: &mut Locator, holder: &Instance) -> io::Result<Findings> {
    let mut findings = Findings::default();
    if !locator.ws.store.is_local(holder) {
        return Ok(findings);
    }
    for transcript in unchecked(holder)? {
        let Some(cwd) = foreign_cwd(locator, holder, &transcript)? else { continue };
        let Some(owner) = other_owner(locator, holder, &transcript, &cwd)? else { continue };
        let NewOwner { project, mut renames, pinned } = owner;
        let is_theirs = |it: &&mut Strays| {
            it.target.project.root == project.root && it.target.project.natural_root == project.natural_root
        };
        if project.broken.is_some() {
            findings.is_in_doubt = true;
        } else if let Some(strays) = findings.strays.iter_mut().find(is_theirs) {
            renames.retain(|it| !strays.renames.contains(it));
            strays.renames.append(&mut renames);
            strays.transcripts.insert(transcript.file, cwd.now);
        } else {
            let memories = memories(holder, &project, &renames)?;
            let usual = target(locator, holder, project);
            findings.strays.push(Strays {
                target: match pinned {
                    Some(it) => Target { pinned: Some(it.dir), ..usual.like(&it.record.key) },
                    None => usual,
                },
                transcripts: [(transcript.file, cwd.now)].into(),
                memories,
                renames,
            });
        }
    }
    Ok(findings)
}

/// The folders in which a conversation began, and in which it goes on.
struct WorkingDirs {
    first: PathBuf,
    now: PathBuf,
}

/// `None` unless the conversation goes on in a folder that may be another project's.
fn foreign_cwd(locator: &mut Locator, holder: &Instance, transcript: &Transcript) -> io::Result<Option<WorkingDirs>> {
    let relative = format!("{}/{}", transcript.folder_name(), path::name(&transcript.file));
    if transcript.id().is_none() || holder.record.moved_checkouts.iter().any(|moved| moved.files.contains(&relative)) {
        return Ok(None);
    }
    let first = match records::origin(&transcript.file).optional() {
        Ok(Some(Some(origin))) => origin.cwd,
        Err(e) if e.kind() != io::ErrorKind::InvalidData => return Err(e),
        Ok(_) | Err(_) => return Ok(None),
    };
    let Some(now) = transcript.resumed_in(&first, &mut locator.finder).into_iter().next() else { return Ok(None) };
    let mut is_own_now = || {
        let project = now.is_dir().then(|| locator.ws.resolver.project_at(&resolve(&now)));
        project.is_some_and(|project| project.root == holder.root && locator.relate_to(&project, holder).is_proved())
    };
    let was_own = places(holder).any(|place| was_part_of(holder, place, &now));
    if was_own || folder::name(&now) != transcript.folder_name() || is_own_now() {
        return Ok(None);
    }
    Ok(Some(WorkingDirs { first, now }))
}

/// Whether `cwd` was a part of the holder's checkout at `place`, as far as the disk can no longer tell. A project inside
/// the holder's counts as another, but only while the holder's is where it was.
fn was_part_of(holder: &Instance, place: &Path, cwd: &Path) -> bool {
    let record = &holder.record;
    let is_in_place = || record.seen.checkouts.iter().any(|it| it.path == place && it.is_in_place());
    let has_subfolders = record.seen.lineage.is_some() || record.rules.scope == Scope::Path || place != holder.root;
    let reaches = if has_subfolders { cwd.starts_with(place) } else { cwd == place };
    reaches && !(is_in_place() && cwd.exists())
}

/// The project that a conversation has gone to, unless that is the holder's own.
fn other_owner(
    locator: &mut Locator,
    holder: &Instance,
    transcript: &Transcript,
    WorkingDirs { first: first_cwd, now: cwd }: &WorkingDirs,
) -> io::Result<Option<NewOwner>> {
    let born = transcript.file.metadata().and_then(|it| it.created()).unwrap_or(transcript.modified);
    let is_outside = !places(holder).any(|place| cwd.starts_with(place));
    let relocation = records::relocation(&transcript.file)?;
    let begun = born.min(transcript.modified);
    let (earliest, latest) = match &relocation {
        Some(relocation) => (relocation.time.unwrap_or(begun), relocation.latest().unwrap_or(transcript.modified)),
        None if cwd != first_cwd => (begun, transcript.modified),
        // It began there, as one does after `/cd` and `/clear`.
        None if is_outside || has_had_an_arrival(locator.ws.store, transcript)? => (begun, begun),
        None => return Ok(None),
    };
    let moved_by = latest.min(transcript.modified);
    let was_a_checkout = holder.record.seen.former_checkouts.iter().any(|place| was_part_of(holder, place, cwd));
    if was_a_checkout {
        // A copy, as `--adopt` makes, has an mtime from before its birth. No window of this instance began it.
        let is_a_copy = born > transcript.modified;
        let shows_a_move = relocation.is_some() || (!is_a_copy && has_had_an_arrival(locator.ws.store, transcript)?);
        if !shows_a_move || !had_an_instance_by(locator, cwd, moved_by) {
            return Ok(None);
        }
    }
    let owner = project_then_at(locator, holder, cwd, earliest.min(moved_by)..=moved_by)?;
    Ok(owner.filter(|owner| !locator.relate_to(&owner.project, holder).is_proved()))
}

/// Whether `/cd` has brought another conversation to this one's folder.
fn has_had_an_arrival(store: &Store, transcript: &Transcript) -> io::Result<bool> {
    for other in transcript.file.parent().map(catalog::transcripts_in).unwrap_or_default() {
        if records::relocation(&other?.file)?.is_some() {
            return Ok(true);
        }
    }
    Ok(store.moved_conversations()?.values().any(|note| note.leads_to(transcript.folder_name())))
}

fn memories(holder: &Instance, project: &Project, renames: &[Rename]) -> io::Result<Vec<PathBuf>> {
    // Claude files the memory of every worktree under the main checkout, so this may be the holder's own.
    if holder.record.rules.scope == Scope::Worktree && project.settings.scope() == Scope::Worktree {
        return Ok(Vec::new());
    }
    let path_then = |key: PathBuf| renames.iter().find_map(|it| rebase(&key, &it.to, &it.from)).unwrap_or(key);
    let mut found = Vec::new();
    for name in project.claude_keys().into_iter().map(|key| folder::name(&path_then(key))) {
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
    let key = &holder.record.key;
    if usual.base_source == BaseSource::Rule {
        usual
    } else if holder.record.rules.base_from_rule {
        usual.like(&InstanceKey::usual(Base::default_in(&ws.store.home), PathBuf::new()))
    } else {
        usual.like(&InstanceKey::usual(key.base.clone(), key.spelling.clone()))
    }
}

fn places(holder: &Instance) -> impl Iterator<Item = &Path> {
    holder.record.seen.checkouts.iter().map(|checkout| &*checkout.path).chain([&*holder.root])
}
