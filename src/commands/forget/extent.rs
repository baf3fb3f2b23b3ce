//! Which projects are to be forgotten, and which paths and conversations are theirs.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::catalog::{self, Transcript};
use crate::claude::records::{self, Prompt};
use crate::commands::worktrees;
use crate::failure::Failure;
use crate::model::{Rename, Scope};
use crate::os::path::resolve;
use crate::ownership::strays::{self, Strays};
use crate::ownership::{Locator, Projects, Sighting, Whereabouts};
use crate::resolve::{Owner, Workspace};
use crate::store::trash::TrashEntry;
use crate::store::{Instance, InstanceKey, MoveNote};

pub struct Extent<'a> {
    ws: Workspace<'a>,
    pub projects: Projects,
    /// Their instances, with those of earlier paths first.
    pub instances: Vec<Instance>,
    pub other_instances: Vec<Instance>,
    /// The roots of the other instances that serve worktrees of their repositories.
    pub outside_worktrees: Vec<PathBuf>,
    /// What `/cd` has brought them, each with the instance that still holds it.
    pub strays: Vec<(Instance, Strays)>,
    /// The conversations in their instances, and those strays.
    pub conversations: HashSet<String>,
    /// The conversations of other projects that were at the same roots, which a base files under the same paths.
    pub predecessors_conversations: HashSet<String>,
    /// Where they have been: earlier roots, checkouts and working directories.
    pub places: HashSet<PathBuf>,
    /// The conversations that `/cd` or `--move` has taken from one project to another.
    moved: HashMap<String, MoveNote>,
    verdicts: RefCell<HashMap<PathBuf, bool>>,
}

impl<'a> Extent<'a> {
    pub fn new(ws: Workspace<'a>, projects: Projects, all: Vec<Instance>, cwd: Option<&Path>) -> Result<Self> {
        let mut locator = Locator::new(ws).near(cwd).among(&projects);
        let mut instances = Vec::new();
        let mut other_instances = Vec::new();
        let mut strays = Vec::new();
        let mut given_away = HashSet::new();
        for instance in all {
            let is_theirs = locator.is_among(&projects, &instance)?;
            for found in
                if has_moved_on(&instance) { Vec::new() } else { strays::find(&mut locator, &instance)?.strays }
            {
                if projects.include(&found.target.project.root) {
                    strays.push((instance.clone(), found));
                } else {
                    given_away.extend(found.transcripts.into_keys());
                }
            }
            if is_theirs {
                instances.push(instance);
            } else {
                other_instances.push(instance);
            }
        }
        let mut conversations = ids_of(strays.iter().flat_map(|(_, found)| found.transcripts.keys().cloned()));
        conversations.extend(ids_of(instances.iter().flat_map(transcripts).filter(|it| !given_away.contains(it))));

        // What a move left at an earlier path is theirs too, though the project is no longer there to be found.
        let current = instances.iter().filter(|instance| !has_moved_on(instance));
        let folders: HashSet<_> = current.filter_map(|it| Sighting::of(ws.store, it).folder()).collect();
        let is_earlier = |it: &mut Instance| {
            let has_their_folder = Sighting::of(ws.store, it).folder().is_some_and(|id| folders.contains(&id));
            let is_their_copy = || has_moved_on(it) && !ids_of(transcripts(it)).is_disjoint(&conversations);
            let is_found = locator.whereabouts(it).map_or(true, |found| matches!(found, Whereabouts::Moved(_)));
            it.record.seen.host.is_this() && !is_found && (has_their_folder || is_their_copy())
        };
        instances.extend(other_instances.extract_if(.., is_earlier));
        instances.sort_by_key(|it| (projects.include(&it.root), !it.is_in_trash()));

        let mut places = HashSet::new();
        for instance in &instances {
            places.insert(instance.root.clone());
            places.extend(instance.record.seen.checkouts.iter().map(|checkout| checkout.path.clone()));
            let own: Vec<_> = transcripts(instance).filter(|it| !given_away.contains(it)).collect();
            places.extend(own.iter().filter_map(|file| filed_under(file)));
            conversations.extend(ids_of(own.into_iter()));
        }
        let predecessors = other_instances.iter().filter(|other| projects.include(&other.root));
        let predecessors_conversations = &ids_of(predecessors.flat_map(transcripts)) - &conversations;
        let outside =
            other_instances.iter().filter_map(|it| worktrees::outside(&mut locator, &projects, &instances, it));
        let outside_worktrees = outside.collect();
        let mut neighbours = Vec::new();
        for wide in other_instances.iter().filter(|it| it.record.rules.scope == Scope::Path && !it.is_in_trash()) {
            let left = paths_left_in(&mut locator, wide, &projects)?;
            if !left.is_empty() {
                places.extend(left);
                neighbours.extend(transcripts(wide));
            }
        }
        let verdicts = RefCell::default();
        let mut extent = Self {
            ws,
            projects,
            instances,
            other_instances,
            outside_worktrees,
            strays,
            conversations,
            predecessors_conversations,
            places,
            moved: ws.store.moved_conversations()?,
            verdicts,
        };
        // Another repository of that instance may have had such a path before them.
        neighbours.retain(|file| filed_under(file).is_some_and(|cwd| !extent.covers(&cwd)));
        extent.predecessors_conversations.extend(&ids_of(neighbours.into_iter()) - &extent.conversations);
        Ok(extent)
    }

    /// Whether what Claude did in `cwd` was done in one of the projects.
    pub fn covers(&self, cwd: &Path) -> bool {
        *self.verdicts.borrow_mut().entry(cwd.into()).or_insert_with(|| self.judge(cwd))
    }

    fn judge(&self, cwd: &Path) -> bool {
        let Some(nearest) = cwd.ancestors().find_map(|dir| dir.canonicalize().ok()) else {
            return matches!(self.projects, Projects::All);
        };
        let around = self.ws.resolver.project_at(&nearest);
        let is_included = self.projects.include(&around.root) || self.projects.include(&around.natural_root);
        if cwd.exists() {
            let is_in_old_home = |it: &Instance| cwd.starts_with(&it.root) && !self.ws.store.has_same_home(it);
            return is_included || self.instances.iter().any(is_in_old_home);
        }
        // The nearest of its missing ancestors that we know of settles it.
        for gone in cwd.ancestors().take_while(|dir| !dir.exists()) {
            if self.other_instances.iter().any(|other| other.root == gone) {
                return false;
            } else if self.places.contains(gone) || self.projects.include(&resolve(gone)) || self.has_left(gone) {
                return true;
            }
        }
        is_included && Owner::new(self.ws.resolver, &around).owns(cwd)
    }

    /// Whether one of the projects was the last to be renamed away from `root`. This outlasts the trash.
    fn has_left(&self, root: &Path) -> bool {
        self.instances.iter().any(|instance| {
            let usual = InstanceKey { name: None, temp: false, ..instance.record.key.in_slot(0) };
            let departed = self.ws.store.former_project(usual.id(root)).ok().flatten();
            departed.is_some_and(|(former, _)| Sighting::of(self.ws.store, instance).folder() == Some(former.folder))
        })
    }

    /// Whether a prompt is theirs. `conversations` are those that are erased from the same config dir.
    pub fn covers_prompt(&self, conversations: &HashSet<String>, prompt: &Prompt) -> bool {
        let Some(cwd) = prompt.cwd() else { return false };
        let id = prompt.conversation().unwrap_or_default();
        let mut strays = self.strays.iter().flat_map(|(_, it)| it.transcripts.keys());
        let mut has_come =
            || self.has_moved_from(&cwd, &id) || strays.any(|it| records::conversation_id(it) == Some(&id));
        !self.predecessors_conversations.contains(&id)
            && (self.covers(&cwd) || (conversations.contains(&id) && has_come()))
    }

    /// Whether a conversation that a base files under another path is one of theirs all the same, because
    /// they were there once. One that was adopted from a project that lives on is not.
    pub fn has_moved_from(&self, cwd: &Path, id: &str) -> bool {
        let is_others = |other: &Instance| !catalog::with_id(&other.dir, id).is_empty();
        let was_here = || {
            self.moved.contains_key(id) || !cwd.exists() || self.instances.iter().any(|it| cwd.starts_with(&it.root))
        };
        self.conversations.contains(id) && was_here() && !self.other_instances.iter().any(is_others)
    }
}

/// The paths that the projects have left under a `scope = "path"`, and that its instance has yet to learn of. Fails
/// where another folder has such a path by now, since the path then does not tell their histories apart.
fn paths_left_in(locator: &mut Locator, wide: &Instance, projects: &Projects) -> Result<Vec<PathBuf>> {
    let Ok(Whereabouts::At(project)) = locator.whereabouts(wide) else { return Ok(Vec::new()) };
    let mut left = Vec::new();
    for Rename { from, to } in project.moves_since(&wide.record.seen) {
        if from.exists() && projects.include(&from) != projects.include(&to) {
            let cause = format!("the instance {} still files {} under {}", wide.id, to.display(), from.display());
            let hint = match wide.record.key.name.as_deref() {
                _ if !locator.is_reachable(wide) => {
                    format!("first put it in the trash: claudebox --remove {}", wide.id)
                }
                Some(name) => format!("first run this there once: claudebox --instance {name}"),
                None => "first launch there once".into(),
            };
            bail!(Failure::general(cause).hint(hint));
        }
        if projects.include(&to) {
            left.push(from);
        }
    }
    Ok(left)
}

/// Not its first `cwd`, which after a `/cd` is another project's.
fn filed_under(file: &Path) -> Option<PathBuf> {
    Transcript::at(file.into()).ok()??.filed_under(&records::origin(file).ok()??.cwd).ok()?
}

fn has_moved_on(instance: &Instance) -> bool {
    TrashEntry::at(&instance.dir).is_some_and(|entry| entry.has_moved())
}

/// The plan reports what cannot be listed.
fn transcripts(instance: &Instance) -> impl Iterator<Item = PathBuf> + use<> {
    catalog::conversations_in(&instance.dir).into_iter().flatten().map(|transcript| transcript.file)
}

fn ids_of(transcripts: impl Iterator<Item = PathBuf>) -> HashSet<String> {
    transcripts.filter_map(|file| records::conversation_id(&file).map(String::from)).collect()
}
