//! Whose each conversation is, and which of its copies counts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claims::Tenant;
use super::projects::Projects;
use super::survey::Survey;
use crate::catalog::{self, Conversation, Place, TranscriptCopy};
use crate::claude::folder;
use crate::resolve::Workspace;
use crate::store::Instance;

/// It remembers what it has found out, so one is meant to serve a whole command.
pub struct Attribution<'a> {
    pub survey: Survey<'a>,
    finder: folder::Finder,
    /// For each base's copy in a listing that an instance has too, that instance.
    holders: HashMap<PathBuf, Arc<Place>>,
    /// What could not be read, and so may hold more.
    pub errors: Vec<io::Error>,
}

impl<'a> Attribution<'a> {
    pub fn new(survey: Survey<'a>) -> Self {
        Self { survey, finder: folder::Finder::default(), holders: HashMap::new(), errors: Vec::new() }
    }

    /// These projects' conversations, the latest first. Each has first the copy that a launch would open.
    pub fn list(&mut self, projects: &Projects) -> io::Result<Vec<Conversation>> {
        let Some(projects) = &projects.seen_in(self.survey.ws.store) else { return Ok(Vec::new()) };
        let (mut conversations, errors) = catalog::conversations(self.places());
        self.errors.extend(errors);
        for conversation in &mut conversations {
            if !matches!(projects, Projects::All) {
                self.keep_those_of(projects, conversation);
            }
            self.rank(conversation);
        }
        conversations.retain(|conversation| !conversation.0.is_empty());
        conversations.sort_by_key(|it| Reverse(it.0.first().map(|first| first.transcript.modified)));
        Ok(conversations)
    }

    /// The copy of the conversation with this id that a launch would open.
    pub fn with_id(&mut self, id: &str) -> Option<TranscriptCopy> {
        let versions = self.places().into_iter().map(Arc::new).flat_map(|place| {
            let transcripts = catalog::with_id(place.dir(), id).into_iter();
            transcripts.map(move |transcript| TranscriptCopy { transcript, place: Arc::clone(&place) })
        });
        let mut conversation = Conversation::of(versions.collect());
        self.rank(&mut conversation);
        conversation.0.into_iter().next()
    }

    /// The root of the project that this copy belongs to now. `cwd` is the folder in which it goes on.
    pub fn root_of(&mut self, version: &TranscriptCopy, cwd: &Path) -> PathBuf {
        match self.holder_of(version) {
            Some(holder) => self.survey.root_now(holder),
            None => self.tenant(version, cwd).map_or(cwd.into(), |tenant| self.survey.root_of(&tenant)),
        }
    }

    /// As [`Self::root_of`], for one who has not read the copy. `None` for a base's file that holds no turn, or that
    /// cannot be read, which is noted in `errors`.
    pub fn root(&mut self, version: &TranscriptCopy) -> Option<PathBuf> {
        if let Some(holder) = self.holder_of(version) {
            return Some(self.survey.root_now(holder));
        }
        match version.cwd(&mut self.finder) {
            Ok(cwd) => Some(self.root_of(version, &cwd?)),
            Err(e) => {
                self.errors.push(e);
                None
            }
        }
    }

    /// The instance of the project that this copy belongs to, unless that is simply the project at its path.
    pub fn instance_for(&mut self, version: &TranscriptCopy, cwd: &Path) -> Option<Instance> {
        match self.holder_of(version) {
            Some(holder) => Some(holder.clone()),
            None => match self.tenant(version, cwd)? {
                Tenant::Instance(instance) if self.survey.current().any(|it| it.dir == instance.dir) => Some(*instance),
                _ => None,
            },
        }
    }

    fn holder_of<'v>(&'v self, version: &'v TranscriptCopy) -> Option<&'v Instance> {
        version.place.instance().or_else(|| self.holders.get(&version.transcript.file)?.instance())
    }

    fn tenant(&mut self, version: &TranscriptCopy, cwd: &Path) -> Option<Tenant> {
        let transcript = &version.transcript;
        match self.survey.tenant(transcript.id().unwrap_or_default(), cwd, transcript.begun()) {
            Ok(tenant) => Some(tenant),
            Err(e) => {
                self.errors.push(e);
                None
            }
        }
    }

    /// The current instances, and the bases.
    pub fn places(&mut self) -> Vec<Place> {
        let mut places = self.survey.places();
        self.errors.extend(self.survey.errors());
        let Workspace { store, resolver, .. } = self.survey.ws;
        let bases = self.survey.bases().unwrap_or_else(|e| {
            self.errors.push(e);
            catalog::bases(store, resolver, self.survey.current(), Vec::new())
        });
        places.extend(bases.into_iter().map(Place::Base));
        places
    }

    fn keep_those_of(&mut self, projects: &Projects, Conversation(versions): &mut Conversation) {
        let holds = |version: &TranscriptCopy| version.place.instance().is_some();
        if versions.iter().any(holds) {
            let is_among = |holder: &Instance| self.survey.is_among(projects, holder).unwrap_or(true);
            versions.retain(|version| version.place.instance().is_none_or(is_among));
            if !versions.iter().any(holds) {
                versions.clear();
            }
            return;
        }
        versions.retain(|version| match version.cwd(&mut self.finder) {
            Ok(Some(cwd)) => {
                let tenant = self.tenant(version, &cwd);
                tenant.is_some_and(|tenant| self.survey.is_tenant_among(projects, &tenant).unwrap_or(true))
            }
            Ok(None) => false,
            // The reader will name it, if it may be theirs.
            Err(_) => {
                projects.path().is_none_or(|it| folder::is_under(version.transcript.folder_name(), &folder::stem(it)))
            }
        });
    }

    /// The live copy wins. A base's comes before it only if plain Claude has gone on with it, or if a named instance has
    /// merely been given a copy to work on.
    fn rank(&mut self, Conversation(versions): &mut Conversation) {
        if versions.len() < 2 {
            return;
        }
        versions.sort_by_cached_key(|version| {
            let standing = version.place.instance().map(|instance| {
                let key = &instance.record.key;
                (self.survey.is_reachable(instance), key.name.is_none(), !key.temp, !instance.is_in_trash())
            });
            Reverse((standing, version.transcript.modified, version.place.instance().map(Instance::last_launched)))
        });
        let Some(holder) = versions[0].place.instance() else { return };
        let Some(in_base) = versions.iter().position(|version| version.place.instance().is_none()) else { return };
        let born = |version: &TranscriptCopy| version.transcript.file.metadata().and_then(|it| it.created()).ok();
        if holder.record.key.name.is_some() && born(&versions[in_base]) <= born(&versions[0]) {
            return versions[..=in_base].rotate_right(1);
        }
        for original in &versions[in_base..] {
            self.holders.insert(original.transcript.file.clone(), Arc::clone(&versions[0].place));
        }
        if versions[in_base].transcript.modified > versions[0].transcript.modified {
            versions[..=in_base].rotate_right(1);
        }
    }
}
