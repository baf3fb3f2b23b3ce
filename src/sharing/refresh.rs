//! Keeping an instance's view of the set-up and of the organisation's policy in step with its base.

use std::ffi::{OsStr, OsString};
use std::fs::FileType;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::change::SharedChange;
use super::links::Links;
use super::mirror::{Mirror, POLICY_RECORD};
use super::{publish, replaced};
use crate::claude::entries::{AGENT_MEMORY, Kind, SETTINGS};
use crate::os::fs::{self, Listing};
use crate::store::{Instance, Store, inventory};

/// What a refresh did, and could not do. A failure in one step does not stop the others.
#[derive(Default)]
pub struct Refreshed {
    pub changes: Vec<SharedChange>,
    /// Something of the project's own keeps the shared settings out.
    pub has_own_settings: bool,
    pub setup_error: Option<io::Error>,
    /// Something that a rule isolates is still shared.
    pub isolation_error: Option<io::Error>,
    pub layer_error: Option<io::Error>,
    pub policy_error: Option<io::Error>,
}

impl Refreshed {
    /// The changes, and the first error.
    pub fn into_parts(self) -> (Vec<SharedChange>, Option<io::Error>) {
        (self.changes, self.setup_error.or(self.isolation_error).or(self.layer_error).or(self.policy_error))
    }
}

/// The caller holds the instance's lock.
pub fn refresh(store: &Store, instance: &Instance) -> Refreshed {
    let mut outcome = Refreshed::default();
    // What is published goes by the settings, so an edit of those goes first.
    let listed = Links::of(store, instance)
        .and_then(|links| restore_links(links, instance, &mut outcome))
        .and_then(|links| publish_all(links, instance, &mut outcome));
    let links = match listed {
        Ok(links) => links,
        Err(e) if instance.record.rules.isolate.is_empty() => return Refreshed { setup_error: Some(e), ..outcome },
        Err(e) => return Refreshed { isolation_error: Some(e), ..outcome },
    };
    outcome.layer_error = links.link_layers().err();
    outcome.setup_error = outcome.setup_error.or(links.link_all().err());
    outcome.has_own_settings = links.has_own_settings();
    let memory = Mirror::agent_memory(instance);
    if instance.record.rules.isolates(AGENT_MEMORY) {
        outcome.isolation_error = memory.end(store).err();
    } else {
        outcome.setup_error = outcome.setup_error.or(memory.sync_unless_own(store).err());
    }
    outcome.isolation_error = outcome.isolation_error.or(links.isolate_all().err());
    if has_policy(&links.in_base) || has_policy(&links.in_instance) || instance.record.login.account.is_some() {
        outcome.policy_error = Mirror::policy(instance).sync(store).err();
    }
    outcome
}

/// Returns the folders as they are afterwards.
fn restore_links<'a>(links: Links<'a>, instance: &'a Instance, outcome: &mut Refreshed) -> io::Result<Links<'a>> {
    let replaced = replaced::find(&links, instance);
    for link in &replaced {
        match links.store.lock().and_then(|_lock| link.restore(&links, instance)) {
            Ok(change) => outcome.changes.extend(change),
            Err(e) => outcome.setup_error = Some(e),
        }
    }
    if replaced.is_empty() { Ok(links) } else { Links::of(links.store, instance) }
}

/// Returns the folders as they are afterwards.
fn publish_all<'a>(links: Links<'a>, instance: &'a Instance, outcome: &mut Refreshed) -> io::Result<Links<'a>> {
    // What cannot be read or moved, as across file systems, stays where it works, and `--doctor` names it.
    let publications = publish::plan(&links).unwrap_or_default();
    outcome.changes.extend(publications.iter().filter_map(|publication| publication.apply(&links).ok()));
    if publications.is_empty() { Ok(links) } else { Links::of(links.store, instance) }
}

/// The instance's entries that the next refresh takes to the base.
pub fn on_their_way(links: &Links, instance: &Instance) -> Vec<PathBuf> {
    let device = |dir: &Path| dir.metadata().map(|metadata| metadata.dev()).ok();
    let can_move = device(links.dir) == device(&links.base);
    let publications = if can_move { publish::plan(links).unwrap_or_default() } else { Vec::new() };
    let edited = replaced::find(links, instance).into_iter().map(|link| link.file);
    edited.chain(publications.into_iter().map(|publication| publication.entry)).collect()
}

fn has_policy(listing: &Listing) -> bool {
    listing.keys().any(|name| inventory::kind(name) == Kind::Policy)
}

/// Takes away the instance's view of a shared entry, so that one of the project's own can go there.
/// The settings stay shared, since they hold the user's deny rules.
pub fn make_room(store: &Store, instance: &Instance, name: &OsStr) -> io::Result<()> {
    if name == AGENT_MEMORY {
        Mirror::agent_memory(instance).end(store)
    } else if name == SETTINGS {
        Ok(())
    } else {
        Links::of(store, instance)?.unlink(name)
    }
}

/// Whether an instance may have changed something that other projects are to see.
pub fn may_have_news(instance: &Instance) -> io::Result<bool> {
    let is_real_and_shared = |(name, entry): (&OsString, &FileType)| {
        let kind = inventory::kind(name);
        kind == Kind::Policy || (kind.is_shared() && !entry.is_symlink())
    };
    // A logout deletes the policy, which leaves only its record.
    Ok(fs::list(&instance.dir)?.iter().any(is_real_and_shared) || fs::exists(&instance.our_file(POLICY_RECORD))?)
}
