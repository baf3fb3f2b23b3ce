//! Keeping an instance's view of the set-up and of the organisation's policy in step with its base.

use std::ffi::{OsStr, OsString};
use std::fs::FileType;
use std::io;

use super::links::Links;
use super::mirror::{Mirror, POLICY_RECORD};
use super::publish::publish;
use crate::claude::entries::{AGENT_MEMORY, Kind, SETTINGS};
use crate::os::fs::{self, Listing};
use crate::store::{Instance, Store, inventory};

/// What a refresh could not do. A failure in one step does not stop the others.
#[derive(Default)]
pub struct SharingErrors {
    /// Something of the project's own is where a link belongs. It is never replaced.
    pub in_the_way: Vec<OsString>,
    pub setup_error: Option<io::Error>,
    /// Something that a rule isolates is still shared.
    pub isolation_error: Option<io::Error>,
    pub layer_error: Option<io::Error>,
    pub policy_error: Option<io::Error>,
}

impl SharingErrors {
    pub fn into_error(self) -> Option<io::Error> {
        self.setup_error.or(self.isolation_error).or(self.layer_error).or(self.policy_error)
    }
}

/// The caller holds the instance's lock.
pub fn refresh(store: &Store, instance: &Instance) -> SharingErrors {
    let listed = Links::of(store, instance).and_then(|links| match publish(&links) {
        Ok(true) => Links::of(store, instance),
        // If the instructions cannot be read, they name nothing.
        Ok(false) | Err(_) => Ok(links),
    });
    let links = match listed {
        Ok(links) => links,
        Err(e) if instance.record.rules.isolate.is_empty() => {
            return SharingErrors { setup_error: Some(e), ..SharingErrors::default() };
        }
        Err(e) => return SharingErrors { isolation_error: Some(e), ..SharingErrors::default() },
    };
    let layer_error = links.link_layers().err();
    let (in_the_way, setup_error) = links.link_all();
    let mut outcome = SharingErrors { in_the_way, setup_error, layer_error, ..SharingErrors::default() };
    let mirror = Mirror::agent_memory(instance);
    let rules = &instance.record.rules;
    let has_own_memory = || rules.was_ever_isolated(AGENT_MEMORY) && mirror.has_files_of_its_own();
    if rules.isolates(AGENT_MEMORY) {
        outcome.isolation_error = mirror.end(store).err();
    } else if !has_own_memory() && !instance.dir.join(AGENT_MEMORY).is_symlink() {
        outcome.setup_error = outcome.setup_error.or(mirror.sync(store).err());
    }
    outcome.isolation_error = outcome.isolation_error.or(links.isolate_all().err());
    if has_policy(&links.in_base) || has_policy(&links.in_instance) || instance.record.login.account.is_some() {
        outcome.policy_error = Mirror::policy(instance).sync(store).err();
    }
    outcome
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
    Ok(fs::list(&instance.dir)?.iter().any(is_real_and_shared) || instance.our_file(POLICY_RECORD).exists())
}
