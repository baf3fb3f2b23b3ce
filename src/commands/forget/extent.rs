//! Which projects are to be forgotten, and which paths and conversations are theirs.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use crate::catalog;
use crate::claude::folder;
use crate::commands::mixed_history::MixedHistory;
use crate::model::{Period, Rename};
use crate::os::path::resolve;
use crate::ownership::claims::Tenant;
use crate::ownership::{Projects, Sighting, Survey};
use crate::resolve::PathMap;
use crate::store::trash::TrashEntry;
use crate::store::{Instance, receipts};
use crate::transfer::Report;

#[derive(Clone)]
pub struct Extent<'a> {
    pub survey: &'a Survey<'a>,
    pub projects: Projects,
    /// The projects' instances, in the order of erasing: those that a second run would need come last.
    pub instances: Vec<&'a Instance>,
    pub other_instances: Vec<&'a Instance>,
    /// Other instances whose root is above the projects, as under `scope = "path"`. These hold history as a base does.
    pub wider: Vec<&'a Instance>,
    /// The ids of the projects' conversations, in `instances` and in `wider`.
    pub conversations: HashSet<String>,
    /// Where the projects are and have been.
    pub places: HashSet<PathBuf>,
    /// The moves that the config dir in question has yet to follow.
    renames: Vec<Rename>,
}

impl<'a> Extent<'a> {
    pub fn new(survey: &'a Survey<'a>, projects: Projects) -> io::Result<Self> {
        let ws = survey.ws;
        let mut instances = Vec::new();
        let mut other_instances = Vec::new();
        for instance in survey.instances.iter().map(|it| &it.instance) {
            if survey.is_among(&projects, instance)? { &mut instances } else { &mut other_instances }.push(instance);
        }
        let ids_in = |instance: &&Instance| catalog::folders_by_conversation(&instance.dir).map(HashMap::into_keys);
        let mut conversations: HashSet<_> = instances.iter().map(ids_in).flatten_ok().try_collect()?;

        // An instance that another has taken over from still holds the projects' history, though it no longer leads to them.
        let folders: HashSet<_> = instances.iter().filter_map(|it| Sighting::of(ws.store, it).folder()).collect();
        let is_their_copy = |it: &mut &Instance| {
            let has_their_folder = Sighting::of(ws.store, it).folder().is_some_and(|id| folders.contains(&id));
            let has_moved_on = TrashEntry::at(&it.dir).is_some_and(|entry| entry.has_moved());
            let has_their_history = || ids_in(it).is_ok_and(|mut ids| ids.any(|id| conversations.contains(&id)));
            let is_theirs = has_their_folder || (has_moved_on && has_their_history());
            is_theirs
                && it.record.seen.host.is_this()
                && survey.project_of(it).is_none_or(|found| has_moved_on && found.root == it.root)
        };
        let copies: Vec<_> = other_instances.extract_if(.., is_their_copy).collect();
        for copy in &copies {
            conversations.extend(ids_in(copy)?);
        }
        for instance in &instances {
            conversations.extend(receipts::ids_in(&instance.dir)?);
        }
        instances.extend(copies);
        instances.sort_by_key(|it| (projects.include(&it.root), !it.is_in_trash()));

        let mut places = HashSet::new();
        for instance in &instances {
            let seen = &instance.record.seen;
            places.extend(seen.checkouts.iter().map(|it| &it.path).chain([&instance.root]).cloned());
            places.extend(seen.former_paths.iter().map(|former| former.rename.from.clone()));
        }
        let is_wider =
            |it: &&Instance| projects.path().is_some_and(|path| path.starts_with(&it.root) && path != it.root);
        let wider: Vec<_> = other_instances.iter().copied().filter(is_wider).collect();
        let mut extent =
            Self { survey, projects, instances, other_instances, wider, conversations, places, renames: Vec::new() };
        let in_wider: Vec<_> = extent.wider.iter().flat_map(|instance| extent.conversations_in(instance)).collect();
        extent.conversations.extend(in_wider);
        Ok(extent)
    }

    /// The ids of the projects' conversations in a wider instance.
    fn conversations_in(&self, wider: &Instance) -> Vec<String> {
        let within = self.within(&wider.dir);
        // The search for traces reports what cannot be read.
        let mixed = MixedHistory::read(&wider.dir, &wider.state_file(), &mut Report::default());
        let theirs = mixed.transcripts().filter(|(_, cwds)| cwds.iter().any(|cwd| within.covers(cwd)));
        theirs.filter_map(|(transcript, _)| transcript.id().map(String::from)).collect()
    }

    /// The extent for one config dir. A wider instance has a renamed repository under its old path until a launch there.
    pub fn within(&self, config_dir: &Path) -> Self {
        let Some(instance) = self.wider.iter().find(|it| it.dir == config_dir) else { return self.clone() };
        let there =
            self.projects.path().filter(|path| path.is_dir()).map(|path| self.survey.ws.resolver.project_at(path));
        let project =
            there.filter(|project| project.root == instance.root).or_else(|| self.survey.project_of(instance));
        Self { renames: PathMap::of_instance(instance, project.as_ref()).into_renames(), ..self.clone() }
    }

    /// Where the projects are and have been, and the path that the user gave.
    pub fn known_paths(&self) -> impl Iterator<Item = &Path> {
        self.places.iter().map(PathBuf::as_path).chain(self.projects.path())
    }

    /// Whether Claude would give a folder at or under the user's path this name.
    pub fn may_have_folder(&self, name: &str) -> bool {
        self.projects.path().is_some_and(|top| folder::is_under(name, &folder::stem(top)))
    }

    /// Whether the latest project to have `cwd` is one of the projects.
    pub fn covers(&self, cwd: &Path) -> bool {
        self.tenants(cwd).last() == Some(&true)
    }

    /// Whether all that was ever done in `cwd` was done in one of the projects.
    pub fn covers_wholly(&self, cwd: &Path) -> bool {
        !self.tenants(cwd).contains(&false)
    }

    /// Whether a conversation, or a prompt of it, is theirs. It was begun in `cwd`, at that time.
    pub fn covers_conversation(&self, id: &str, cwd: &Path, begun: SystemTime) -> bool {
        let is_by_path = || self.survey.tenant(id, &self.now_at(cwd), begun).is_ok_and(|it| self.is_theirs(&it, cwd));
        let is_others = |holder: &Instance| {
            let is_in = |all: &[&Instance]| all.iter().any(|it| it.dir == holder.dir);
            !(is_in(&self.instances) || (is_in(&self.wider) && self.conversations.contains(id)))
        };
        match (self.conversations.contains(id), self.survey.holders(id).any(is_others)) {
            (true, false) => true,
            (false, true) => false,
            // Where it was adopted from a project that lives on, both have it.
            (true, true) | (false, false) => is_by_path(),
        }
    }

    /// For each project that has had `cwd`, whether it is to be forgotten. A claim that cannot be read gives it to none.
    fn tenants(&self, cwd: &Path) -> Vec<bool> {
        let Ok(tenants) = self.survey.tenants(&self.now_at(cwd)) else { return vec![false] };
        let is_vacant = |tenant: &Tenant, period: Period| {
            matches!(tenant, Tenant::Gone { was_launched: false, .. }) && period != Period::default()
        };
        let known = tenants.iter().filter(|(tenant, period)| !is_vacant(tenant, *period));
        known.map(|(tenant, _)| self.is_theirs(tenant, cwd)).collect()
    }

    fn now_at(&self, cwd: &Path) -> PathBuf {
        Rename::apply(&self.renames, cwd)
    }

    fn is_theirs(&self, tenant: &Tenant, cwd: &Path) -> bool {
        let store = self.survey.ws.store;
        let include = |root: &Path| self.projects.include(root);
        if self.instances.iter().any(|it| cwd.starts_with(&it.root) && !store.has_same_home(it)) {
            return true;
        }
        match tenant {
            Tenant::Instance(instance) => self.instances.iter().any(|it| it.dir == instance.dir),
            Tenant::Present(project) => {
                include(&project.root)
                    || include(&project.natural_root)
                    || (!cwd.exists() && include(&resolve(&self.now_at(cwd))))
            }
            // The nearest of the missing folders that we know of settles it.
            Tenant::Gone { root, .. } => {
                let missing = root.ancestors().take_while(|dir| dir == root || !dir.exists());
                let is_others =
                    |dir: &Path| self.other_instances.iter().any(|other| other.root == dir && !dir.exists());
                let is_theirs = |dir: &Path| (self.places.contains(dir) && !dir.exists()) || include(dir);
                missing.take_while(|dir| !is_others(dir)).any(is_theirs)
            }
        }
    }
}
