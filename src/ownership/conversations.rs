//! Whose each conversation is, and which of its copies counts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::confined;
use super::locator::{Locator, Whereabouts};
use super::projects::Projects;
use super::strays::{self, Strays};
use crate::catalog::{self, Conversation, Place, Version};
use crate::resolve::{Owner, Workspace};
use crate::store::Instance;

/// It remembers what it has found out, so one is meant to serve a whole command.
pub struct Attribution<'a> {
    pub locator: Locator<'a>,
    /// By the holder's folder.
    strays: HashMap<PathBuf, Vec<Strays>>,
    /// The root for each working directory.
    roots: HashMap<PathBuf, PathBuf>,
    /// What could not be read, and so may hold more.
    pub errors: Vec<io::Error>,
}

impl<'a> Attribution<'a> {
    /// `cwd` is where the command was typed.
    pub fn new(ws: Workspace<'a>, cwd: Option<&Path>, projects: &Projects) -> Self {
        let locator = Locator::new(ws).near(cwd).among(projects);
        Self { locator, strays: HashMap::new(), roots: HashMap::new(), errors: Vec::new() }
    }

    /// These projects' conversations, the latest first. Each has first the copy that a launch would open.
    pub fn list(&mut self, projects: &Projects) -> io::Result<Vec<Conversation>> {
        let Some(projects) = &projects.seen_in(self.locator.ws.store) else { return Ok(Vec::new()) };
        let (mut conversations, errors) = catalog::conversations(self.places()?);
        confined::drop_others_originals(&mut self.locator, &mut conversations)?;
        self.errors.extend(errors);
        let resolver = self.locator.ws.resolver;
        let named = projects.path().filter(|path| path.is_dir()).map(|path| resolver.project_at(path));
        let owner = named.as_ref().filter(|it| projects.include(&it.root)).map(|it| Owner::new(resolver, it));
        for conversation in &mut conversations {
            if !matches!(projects, Projects::All) {
                self.keep_those_of(projects, owner.as_ref(), conversation);
            }
            self.rank(conversation);
        }
        conversations.retain(|conversation| !conversation.0.is_empty());
        conversations.sort_by_key(|it| Reverse(it.0.first().map(|first| first.transcript.modified)));
        Ok(conversations)
    }

    /// The copy of the conversation with this id that a launch would open.
    pub fn with_id(&mut self, id: &str) -> io::Result<Option<Version>> {
        let versions = self.places()?.into_iter().map(Arc::new).flat_map(|place| {
            let transcripts = catalog::with_id(place.dir(), id).into_iter();
            transcripts.map(move |transcript| Version { transcript, place: Arc::clone(&place) })
        });
        let mut conversation = Conversation::of(versions.collect());
        self.rank(&mut conversation);
        Ok(conversation.0.into_iter().next())
    }

    /// The root of the project that this copy belongs to now. `cwd` is the folder in which it goes on.
    pub fn root_of(&mut self, version: &Version, cwd: &Path) -> PathBuf {
        match version.place.instance() {
            Some(holder) => self.root_in(holder, version),
            None => self.root_at(cwd),
        }
    }

    /// As [`Self::root_of`], for one who has not read the copy. `None` for a base's file that holds no turn, or that
    /// cannot be read, which is noted in `errors`.
    pub fn root(&mut self, version: &Version) -> Option<PathBuf> {
        if let Some(holder) = version.place.instance() {
            return Some(self.root_in(holder, version));
        }
        let cwd = version.cwd(&mut self.locator.finder).map_err(|e| self.errors.push(e)).ok()??;
        Some(self.root_at(&cwd))
    }

    /// Where it belongs, if `/cd` has taken it to another project than its instance's.
    pub fn as_stray(&mut self, version: &Version) -> Option<&Strays> {
        let holder = version.place.instance()?;
        let found = self.strays.entry(holder.dir.clone()).or_insert_with(|| {
            // Whoever lists or reads that folder reports it.
            strays::find(&mut self.locator, holder).unwrap_or_default().strays
        });
        found.iter().find(|strays| strays.transcripts.contains_key(&version.transcript.file))
    }

    fn places(&mut self) -> io::Result<Vec<Place>> {
        let (places, errors) = Place::all(self.locator.ws.store, self.locator.ws.resolver)?;
        self.errors.extend(errors);
        Ok(places)
    }

    fn root_in(&mut self, holder: &Instance, version: &Version) -> PathBuf {
        let other = self.as_stray(version).map(|strays| strays.target.project.root.clone());
        other.unwrap_or_else(|| self.locator.root_now(holder))
    }

    fn root_at(&mut self, cwd: &Path) -> PathBuf {
        let resolver = self.locator.ws.resolver;
        let locate = |cwd: &PathBuf| cwd.canonicalize().map_or(cwd.clone(), |real| resolver.project_at(&real).root);
        self.roots.entry(cwd.into()).or_insert_with_key(locate).clone()
    }

    /// `owner` is the project at the command's path, which also knows its checkouts that are gone.
    fn keep_those_of(&mut self, projects: &Projects, owner: Option<&Owner>, conversation: &mut Conversation) {
        // A base files by path, and the path may be another project's by now. So an instance that has a copy decides.
        let is_in_an_instance = conversation.0.iter().any(|version| version.place.instance().is_some());
        conversation.0.retain(|version| match version.place.instance() {
            Some(holder) => match self.as_stray(version) {
                Some(strays) => projects.include(&strays.target.project.root),
                None => self.locator.is_among(projects, holder).unwrap_or(true),
            },
            None if is_in_an_instance => true,
            None => match version.cwd(&mut self.locator.finder) {
                Ok(Some(cwd)) => owner.is_some_and(|it| it.owns(&cwd)) || projects.include(&self.root_at(&cwd)),
                Ok(None) => false,
                // The reader will name it, if it may be theirs.
                Err(_) => owner.is_none_or(|it| it.may_have_folder(version.transcript.folder_name())),
            },
        });
        if is_in_an_instance && conversation.0.iter().all(|version| version.place.instance().is_none()) {
            conversation.0.clear();
        }
    }

    /// The live copy wins. A base's comes before it only in the same project: if plain Claude has gone on with it,
    /// or if a named instance has merely been given a copy to work on.
    fn rank(&mut self, Conversation(versions): &mut Conversation) {
        if versions.len() < 2 {
            return;
        }
        versions.sort_by_cached_key(|version| {
            let standing = version.place.instance().map(|instance| {
                let key = &instance.record.key;
                let is_at_root = matches!(self.locator.whereabouts(instance), Ok(Whereabouts::At(_)));
                let is_reachable = self.locator.is_reachable(instance) && self.as_stray(version).is_none();
                (is_reachable, key.name.is_none(), !key.temp, is_at_root, !instance.is_in_trash())
            });
            Reverse((standing, version.transcript.modified, version.place.instance().map(Instance::last_launched)))
        });
        let Some(holder) = versions[0].place.instance() else { return };
        let Some(in_base) = versions.iter().position(|version| version.place.instance().is_none()) else { return };
        let born = |version: &Version| version.transcript.file.metadata().and_then(|it| it.created()).ok();
        let is_the_original = holder.record.key.name.is_some() && born(&versions[in_base]) <= born(&versions[0]);
        if (is_the_original || versions[in_base].transcript.modified > versions[0].transcript.modified)
            && let Ok(Some(cwd)) = versions[in_base].cwd(&mut self.locator.finder)
            && self.root_at(&cwd) == self.root_in(holder, &versions[0])
        {
            versions[..=in_base].rotate_right(1);
        }
    }
}
