//! The files to count, whom each is billed to, and the history that cannot be counted.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::catalog::{self, Conversation, Place, Transcript, TranscriptCopy};
use crate::claude::Base;
use crate::claude::turns::{Subagent, SubagentFinder};
use crate::model::Scope;
use crate::os::workers;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::{Project, Resolver};
use crate::store::receipts;
use crate::store::trash::TrashEntry;
use crate::store::{self, Instance, Store};

/// All that is left of one conversation, and the project that it is billed to.
pub struct BilledConversation {
    pub id: String,
    /// The first is the one that a launch would open.
    pub transcripts: Vec<Transcript>,
    /// Those that say more than the transcripts do.
    pub receipts: Vec<PathBuf>,
    /// The subagents that have no transcript beside them.
    pub orphans: Vec<Subagent>,
    pub root: PathBuf,
    /// The path of the deepest rule that covers the project.
    pub rule: Option<PathBuf>,
    /// The user asked about this project. Other projects' conversations are read too, since one of them may have made
    /// a call that this one only copied.
    pub is_wanted: bool,
    /// The base that has the conversation, if no instance does. There, nothing keeps a receipt for it.
    pub only_in: Option<Base>,
}

/// A conversation is billed to the project of the transcript that a launch would open. Once the transcripts are gone,
/// it is billed to the instance with its latest receipt. What was adopted is billed to the adopter alone.
pub fn conversations(
    attribution: &mut Attribution,
    projects: &Projects,
    finder: &SubagentFinder,
) -> io::Result<Vec<BilledConversation>> {
    for surveyed in &mut attribution.survey.instances {
        surveyed.is_current &= !TrashEntry::is_adopted(&surveyed.instance.dir);
    }
    let mut gatherer = Gatherer { attribution, projects, rules: HashMap::new(), all: IndexMap::new() };
    gatherer.add_transcripts()?;
    let places = gatherer.attribution.places().into_iter().map(Arc::new).collect_vec();
    gatherer.add_receipts(&places)?;
    gatherer.add_orphans(&places, finder)?;
    Ok(gatherer.all.into_values().collect())
}

struct Gatherer<'g, 'a> {
    attribution: &'g mut Attribution<'a>,
    projects: &'g Projects,
    /// By the project's root.
    rules: HashMap<PathBuf, Option<PathBuf>>,
    all: IndexMap<String, BilledConversation>,
}

impl Gatherer<'_, '_> {
    fn add_transcripts(&mut self) -> io::Result<()> {
        let mut listed = self.attribution.list(self.projects)?;
        let wanted: HashSet<_> = listed.iter().flat_map(|it| &it.0).map(|it| it.transcript.file.clone()).collect();
        if !matches!(self.projects, Projects::All) {
            listed = self.attribution.list(&Projects::All)?;
        }
        for Conversation(versions) in listed {
            let Some(root) = versions.iter().find_map(|version| self.attribution.root(version)) else { continue };
            let first = &versions[0];
            let holders = || versions.iter().filter_map(|version| version.place.instance());
            let id = first.transcript.id().unwrap_or_default();
            let holder = holders().find(|holder| holder.root == root);
            let billed = self.add(id, root, holder, wanted.contains(&first.transcript.file));
            if let (Place::Base(key), None) = (&*first.place, holders().next()) {
                billed.only_in = Some(key.base.clone());
            }
            billed.transcripts = versions.into_iter().map(|version| version.transcript).collect();
        }
        Ok(())
    }

    fn add_receipts(&mut self, places: &[Arc<Place>]) -> io::Result<()> {
        let store = self.attribution.survey.ws.store;
        let (mut deleted, errors): (Vec<_>, Vec<_>) = store.receipt_holders().into_iter().partition_result();
        self.attribution.errors.extend(errors);
        deleted.retain(|holder| store.confinement.as_ref().is_none_or(|it| it.includes(&holder.root)));
        let live = places.iter().filter_map(|place| place.instance()).map(|instance| (instance, true));
        let holders = live.chain(deleted.iter().map(|holder| (holder, false))).collect_vec();
        let mut found = Vec::new();
        for (holder, listed) in holders.iter().zip(workers::map(&holders, |(holder, _)| receipts::all_in(&holder.dir)))
        {
            match listed {
                Ok(listed) => found.extend(listed.into_iter().map(|receipt| (*holder, receipt))),
                Err(e) => self.attribution.errors.push(e),
            }
        }
        found.sort_by_key(|((_, is_live), receipt)| Reverse((*is_live, receipt.modified)));
        for ((holder, _), receipt) in found {
            if !self.all.contains_key(&receipt.conversation) {
                self.add_for(&receipt.conversation, holder)?;
            }
            let billed = &mut self.all[&receipt.conversation];
            if !billed.transcripts.iter().any(|transcript| transcript.modified == receipt.modified) {
                billed.receipts.push(receipt.file);
            }
        }
        Ok(())
    }

    fn add_orphans(&mut self, places: &[Arc<Place>], finder: &SubagentFinder) -> io::Result<()> {
        // The listing of transcripts has noted the folders that cannot be listed.
        let folders_of = |place: &Place| catalog::folders(place.dir(), |_| true).unwrap_or_default();
        let folders = places.iter().flat_map(|place| folders_of(place).into_iter().map(move |dir| (place, dir)));
        let folders = folders.collect_vec();
        for ((place, _), orphans) in folders.iter().zip(workers::map(&folders, |(_, dir)| finder.orphans(dir))) {
            let orphans = orphans.unwrap_or_else(|e| {
                self.attribution.errors.push(e);
                Vec::new()
            });
            for (id, subagents) in orphans {
                if !self.all.contains_key(&id) {
                    self.add_orphan(&id, place, &subagents[0])?;
                }
                if let Some(billed) = self.all.get_mut(&id) {
                    billed.orphans.extend(subagents);
                }
            }
        }
        Ok(())
    }

    fn add_orphan(&mut self, id: &str, place: &Arc<Place>, subagent: &Subagent) -> io::Result<()> {
        if let Some(holder) = place.instance() {
            return self.add_for(id, holder);
        }
        let Some(transcript) = Transcript::at(subagent.file.clone())? else { return Ok(()) };
        if let Some(root) = self.attribution.root(&TranscriptCopy { transcript, place: Arc::clone(place) }) {
            let is_wanted = self.projects.include(&root);
            self.add(id, root, None, is_wanted);
        }
        Ok(())
    }

    fn add_for(&mut self, id: &str, holder: &Instance) -> io::Result<()> {
        let survey = &self.attribution.survey;
        let (root, is_wanted) = (survey.root_now(holder), survey.is_among(self.projects, holder)?);
        self.add(id, root.clone(), (holder.root == root).then_some(holder), is_wanted);
        Ok(())
    }

    fn add(&mut self, id: &str, root: PathBuf, holder: Option<&Instance>, is_wanted: bool) -> &mut BilledConversation {
        let resolver = self.attribution.survey.ws.resolver;
        let rule = self.rules.entry(root.clone()).or_insert_with(|| rule_of(resolver, &root, holder)).clone();
        self.all.entry(id.into()).or_insert(BilledConversation {
            id: id.into(),
            transcripts: Vec::new(),
            receipts: Vec::new(),
            orphans: Vec::new(),
            root,
            rule,
            is_wanted,
            only_in: None,
        })
    }
}

/// The rule that covers the project at `root`, whose instance is `holder`. A worktree goes by its repository.
fn rule_of(resolver: &Resolver, root: &Path, holder: Option<&Instance>) -> Option<PathBuf> {
    let project = match holder {
        _ if root.is_dir() => resolver.project_at(root),
        Some(holder) => Project::absent_from(holder, &resolver.config),
        None => Project::absent(root, &resolver.config),
    };
    let is_a_worktree = project.root == root && project.settings.scope() == Scope::Worktree;
    resolver.config.deepest_rule(if is_a_worktree { &project.natural_root } else { root })
}

/// The roots among `projects` with a conversation that only a base holds, or that has gone on there.
pub fn roots_with_history_in_a_base(
    attribution: &mut Attribution,
    projects: &Projects,
) -> io::Result<BTreeSet<PathBuf>> {
    let conversations = attribution.list(projects)?;
    let in_a_base = conversations.iter().filter_map(|it| it.0.first()).filter(|first| first.place.instance().is_none());
    Ok(in_a_base.filter_map(|version| attribution.root(version)).collect())
}

/// The roots among `projects` with conversations that `--remove` put in the trash, where nothing counts them.
pub fn roots_with_removed_history(store: &Store, projects: &Projects) -> io::Result<BTreeSet<PathBuf>> {
    let removed = store.trash()?.into_iter().filter(|entry| !entry.may_return() && !entry.has_moved());
    let with_history = removed.filter(|entry| !catalog::conversations_in(&entry.dir).is_empty());
    let roots = with_history.filter_map(|entry| store::recorded_root(&entry.dir).ok());
    Ok(roots.filter(|root| projects.include(root)).collect())
}
