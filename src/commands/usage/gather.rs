//! The files to count, and whom each is billed to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use itertools::Itertools;

use crate::catalog::{self, Conversation, Place, Transcript, TranscriptCopy};
use crate::claude::Base;
use crate::claude::turns::{Subagent, SubagentFinder};
use crate::model::Scope;
use crate::os::workers;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::{Project, Resolver};
use crate::store::{Instance, receipts};

/// All that is left of one conversation, and the project that it is billed to.
pub struct BilledConversation {
    pub id: String,
    pub payer: Payer,
    /// The first is the one that a launch would open.
    pub transcripts: Vec<Transcript>,
    /// Those that say more than the transcripts do.
    pub receipts: Vec<PathBuf>,
    /// The subagents that have no transcript beside them.
    pub orphans: Vec<Subagent>,
    /// The base that has the conversation, if no instance does. There, nothing keeps a receipt for it.
    pub only_in: Option<Base>,
}

pub struct Payer {
    pub root: PathBuf,
    /// The path of the deepest rule that covers the project.
    pub rule: Option<PathBuf>,
    /// The user asked about this project. Other projects' conversations are read too, since one of them may have made
    /// a call that this one only copied.
    pub is_wanted: bool,
    evidence: Evidence,
}

/// What says that a conversation is a project's, the weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// Only the folder in which it began. An original stays filed under that after its project has been adopted.
    Path,
    /// An instance in the trash has it, or one that has been deleted had it.
    FormerInstance,
    LiveInstance,
}

/// A conversation is billed to the project of the transcript that a launch would open, unless a receipt is better
/// evidence. So Claude's sweep of an instance does not change who pays.
pub fn conversations(
    attribution: &mut Attribution,
    projects: &Projects,
    finder: &SubagentFinder,
) -> io::Result<Vec<BilledConversation>> {
    for surveyed in &mut attribution.survey.instances {
        surveyed.is_current = receipts::is_billed(&surveyed.instance.dir);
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
        for Conversation(copies) in listed {
            let Some(root) = copies.iter().find_map(|copy| self.attribution.root(copy)) else { continue };
            let first = &copies[0];
            let holders = copies.iter().filter_map(|copy| copy.place.instance()).collect_vec();
            let payer = self.payer(root, &holders, wanted.contains(&first.transcript.file));
            let billed = self.bill(first.transcript.id().unwrap_or_default(), payer);
            if let (Place::Base(key), []) = (&*first.place, &holders[..]) {
                billed.only_in = Some(key.base.clone());
            }
            billed.transcripts = copies.into_iter().map(|copy| copy.transcript).collect();
        }
        Ok(())
    }

    fn add_receipts(&mut self, places: &[Arc<Place>]) -> io::Result<()> {
        let store = self.attribution.survey.ws.store;
        let (mut deleted, errors): (Vec<_>, Vec<_>) = store.receipt_holders().into_iter().partition_result();
        self.attribution.errors.extend(errors);
        deleted.retain(|holder| store.confinement.as_ref().is_none_or(|it| it.includes(&holder.root)));
        let holders = places.iter().filter_map(|place| place.instance()).chain(&deleted).collect_vec();
        let mut by_conversation = IndexMap::<String, Vec<_>>::new();
        for (&holder, listed) in holders.iter().zip(workers::map(&holders, |holder| receipts::all_in(&holder.dir))) {
            for receipt in self.or_note_error(listed) {
                by_conversation.entry(receipt.conversation.clone()).or_default().push((holder, receipt));
            }
        }
        for (id, kept) in by_conversation {
            let so_far = self.all.get(&id).map(|billed| &billed.payer);
            let best = kept.iter().max_by_key(|(holder, receipt)| {
                (self.evidence(holder), receipt.modified, so_far.is_some_and(|payer| payer.root == holder.root))
            });
            if let Some((holder, _)) = best
                && so_far.is_none_or(|payer| payer.evidence < self.evidence(holder))
            {
                self.bill_to_instance(&id, holder)?;
            }
            let BilledConversation { transcripts, receipts, .. } = &mut self.all[&id];
            for (_, receipt) in kept {
                if !transcripts.iter().any(|transcript| transcript.modified == receipt.modified) {
                    receipts.push(receipt.file);
                }
            }
        }
        Ok(())
    }

    fn add_orphans(&mut self, places: &[Arc<Place>], finder: &SubagentFinder) -> io::Result<()> {
        let mut folders = Vec::new();
        for place in places {
            let listed = self.or_note_error(catalog::folders(place.dir(), |_| true));
            folders.extend(listed.into_iter().map(|dir| (place, dir)));
        }
        for ((place, _), orphans) in folders.iter().zip(workers::map(&folders, |(_, dir)| finder.orphans(dir))) {
            for (id, subagents) in self.or_note_error(orphans) {
                if !self.all.contains_key(&id) {
                    self.bill_orphan(&id, place, &subagents[0])?;
                }
                if let Some(billed) = self.all.get_mut(&id) {
                    billed.orphans.extend(subagents);
                }
            }
        }
        Ok(())
    }

    fn bill_orphan(&mut self, id: &str, place: &Arc<Place>, subagent: &Subagent) -> io::Result<()> {
        if let Some(holder) = place.instance() {
            return self.bill_to_instance(id, holder);
        }
        let Some(transcript) = Transcript::at(subagent.file.clone())? else { return Ok(()) };
        if let Some(root) = self.attribution.root(&TranscriptCopy { transcript, place: Arc::clone(place) }) {
            let is_wanted = self.projects.include(&root);
            let payer = self.payer(root, &[], is_wanted);
            self.bill(id, payer);
        }
        Ok(())
    }

    fn bill_to_instance(&mut self, id: &str, holder: &Instance) -> io::Result<()> {
        let survey = &self.attribution.survey;
        let (root, is_wanted) = (survey.root_now(holder), survey.is_among(self.projects, holder)?);
        let payer = self.payer(root, &[holder], is_wanted);
        self.bill(id, payer);
        Ok(())
    }

    fn bill(&mut self, id: &str, payer: Payer) -> &mut BilledConversation {
        match self.all.entry(id.into()) {
            Entry::Occupied(known) => {
                let billed = known.into_mut();
                billed.payer = payer;
                billed
            }
            Entry::Vacant(new) => new.insert(BilledConversation {
                id: id.into(),
                payer,
                transcripts: Vec::new(),
                receipts: Vec::new(),
                orphans: Vec::new(),
                only_in: None,
            }),
        }
    }

    /// `holders` are the instances that have the conversation.
    fn payer(&mut self, root: PathBuf, holders: &[&Instance], is_wanted: bool) -> Payer {
        let resolver = self.attribution.survey.ws.resolver;
        let at_root = holders.iter().copied().find(|holder| holder.root == root);
        let rule = self.rules.entry(root.clone()).or_insert_with(|| rule_of(resolver, &root, at_root)).clone();
        let evidence = holders.iter().map(|holder| self.evidence(holder)).max().unwrap_or(Evidence::Path);
        Payer { root, rule, is_wanted, evidence }
    }

    fn evidence(&self, holder: &Instance) -> Evidence {
        let is_live = holder.dir == self.attribution.survey.ws.store.instance_dir(holder.id);
        if is_live { Evidence::LiveInstance } else { Evidence::FormerInstance }
    }

    fn or_note_error<T: Default>(&mut self, result: io::Result<T>) -> T {
        result.unwrap_or_else(|e| {
            self.attribution.errors.push(e);
            T::default()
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
