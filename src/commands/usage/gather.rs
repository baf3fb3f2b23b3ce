//! The transcripts to count, whom each is billed to, and the history that cannot be counted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::{self, Conversation, TranscriptCopy};
use crate::model::Scope;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::{Project, Resolver};
use crate::store::{self, Store};

/// One file of a conversation, and the project that it is billed to.
pub struct BilledTranscript {
    pub version: TranscriptCopy,
    pub root: PathBuf,
    /// The path of the deepest rule that covers the project.
    pub rule: Option<PathBuf>,
    /// The user asked about this project. Other projects' transcripts are read too, since one of them may have made a
    /// call that this one only copied.
    pub is_wanted: bool,
}

/// Every file of every conversation. All files of a conversation are billed to one project: that of the file which a
/// launch would open.
pub fn billed_transcripts(attribution: &mut Attribution, projects: &Projects) -> io::Result<Vec<BilledTranscript>> {
    let wanted: HashSet<_> =
        attribution.list(projects)?.into_iter().flat_map(|it| it.0).map(|it| it.transcript.file).collect();
    // The listing of all projects meets the same errors again.
    attribution.errors.clear();
    let resolver = attribution.survey.ws.resolver;
    let mut rules = HashMap::new();
    let mut transcripts = Vec::new();
    for Conversation(versions) in attribution.list(&Projects::All)? {
        let Some(root) = versions.iter().find_map(|version| attribution.root(version)) else { continue };
        let rule = rules.entry(root.clone()).or_insert_with(|| rule_of(resolver, &root, &versions));
        let is_wanted = wanted.contains(&versions[0].transcript.file);
        transcripts.extend(versions.into_iter().map(|version| BilledTranscript {
            version,
            root: root.clone(),
            rule: rule.clone(),
            is_wanted,
        }));
    }
    Ok(transcripts)
}

/// The rule that covers the project at `root`, which has these versions. A worktree goes by its repository.
fn rule_of(resolver: &Resolver, root: &Path, versions: &[TranscriptCopy]) -> Option<PathBuf> {
    let holder = versions.iter().filter_map(|it| it.place.instance()).find(|holder| holder.root == root);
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
