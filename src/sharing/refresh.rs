//! Keeping an instance's view of the set-up and of the organisation's policy in step with its base.

use std::ffi::{OsStr, OsString};
use std::io;

use super::links;
use super::links::{Links, Listing};
use super::mirror::Mirror;
use crate::claude::entries::{AGENT_MEMORY, INSTRUCTIONS, Kind, SETTINGS, SETUP_FILES, SETUP_FOLDERS};
use crate::os::fs;
use crate::store::{Instance, Store};

/// What could not be brought about. One piece's trouble does not stop the others.
#[derive(Default)]
pub struct Outcome {
    /// A real file or folder is where a link belongs. It is never replaced.
    pub in_the_way: Vec<OsString>,
    pub setup_error: Option<io::Error>,
    /// Something that a rule isolates is still shared.
    pub isolation_error: Option<io::Error>,
    pub layer_error: Option<io::Error>,
    pub policy_error: Option<io::Error>,
}

impl Outcome {
    pub fn into_error(self) -> Option<io::Error> {
        self.setup_error.or(self.isolation_error).or(self.layer_error).or(self.policy_error)
    }
}

/// The caller holds the instance's lock.
pub fn refresh(store: &Store, instance: &Instance) -> Outcome {
    let listed = Links::of(store, instance)
        .and_then(|links| if publish(&links) { Links::of(store, instance) } else { Ok(links) });
    let links = match listed {
        Ok(links) => links,
        Err(e) if instance.record.rules.isolate.is_empty() => {
            return Outcome { setup_error: Some(e), ..Outcome::default() };
        }
        Err(e) => return Outcome { isolation_error: Some(e), ..Outcome::default() },
    };
    let layer_error = links.link_layers().err();
    let (in_the_way, setup_error) = links.link_all();
    let mut outcome = Outcome { in_the_way, setup_error, layer_error, ..Outcome::default() };
    let is_anywhere = |kind| has(&links.in_base, kind) || has(&links.in_instance, kind);
    if is_anywhere(Kind::AgentMemory) {
        let (mirror, rules) = (Mirror::agent_memory(instance), &instance.record.rules);
        let is_own = || rules.was_ever_isolated(AGENT_MEMORY) && mirror.has_files_of_its_own();
        if rules.isolates(AGENT_MEMORY) {
            outcome.isolation_error = mirror.end(store).err();
        } else if !is_own() && !instance.dir.join(AGENT_MEMORY).is_symlink() {
            outcome.setup_error = outcome.setup_error.or(mirror.sync(store).err());
        }
    }
    outcome.isolation_error = outcome.isolation_error.or(links.isolate_all().err());
    if is_anywhere(Kind::Policy) || instance.record.login.account.is_some() {
        outcome.policy_error = Mirror::policy(instance).sync(store).err();
    }
    outcome
}

fn has(listing: &Listing, kind: Kind) -> bool {
    listing.keys().any(|name| links::kind(name) == kind)
}

/// Whether an instance with these entries may hold something that other projects are to see.
pub fn may_have_news(in_instance: &Listing) -> bool {
    in_instance.iter().any(|(name, entry)| {
        let kind = links::kind(name);
        kind == Kind::Policy || (kind.is_shared() && !entry.is_symlink())
    })
}

/// An installer that runs inside Claude puts its files in the instance, and names them in the shared
/// settings. This moves them to the base, where it meant them to be, and says whether there were any.
/// What nothing shared names stays, since it may be a later Claude's state for this project.
fn publish(links: &Links) -> bool {
    let base = &links.base;
    let is_named = |name: &OsStr| {
        let texts = [SETTINGS, INSTRUCTIONS].map(|file| fs::read_small(&base.join(file)).unwrap_or_default());
        let mentions = [b"/", b"@"].map(|before| [before, name.as_encoded_bytes()].concat());
        let is_whole =
            |rest: &[u8]| rest.first().is_none_or(|next| !next.is_ascii_alphanumeric() && !b"-_".contains(next));
        mentions.iter().any(|mention| {
            texts
                .iter()
                .any(|text| memchr::memmem::find_iter(text, mention).any(|at| is_whole(&text[at + mention.len()..])))
        })
    };
    let is_for_all = |name: &OsStr| {
        let text = name.to_str().unwrap_or_default();
        let is_always_linked = SETUP_FILES.contains(&text) || SETUP_FOLDERS.contains(&text);
        let is_new = !is_always_linked && !links.in_base.contains_key(name) && !links.rules.was_ever_isolated(text);
        is_new && (links::kind(name) == Kind::Setup || (links::kind(name) == Kind::Unknown && is_named(name)))
    };
    let own = links.in_instance.iter().filter(|(name, entry)| !entry.is_symlink() && is_for_all(name));
    // Where this fails, as it does across file systems, `--doctor` names the entry.
    own.filter(|(name, _)| std::fs::rename(links.dir.join(name), base.join(name)).is_ok()).count() > 0
}
