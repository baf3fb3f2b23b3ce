//! What is left of a command's projects, and of the history in a base, inside a confined window. The store hides
//! the other projects' instances by itself, but a base holds everyone's.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use super::in_base;
use super::locator::Locator;
use super::projects::Projects;
use crate::catalog::{Conversation, Place, Version};
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::store::{Confinement, Store};

impl Projects {
    /// Those of them that this run may see. `None` if there can be none.
    pub fn seen_in(&self, store: &Store) -> Option<Self> {
        let Some(confinement @ Confinement { root, folder }) = &store.confinement else { return Some(self.clone()) };
        let own = self.include(root).then(|| root.clone());
        match (self, folder) {
            (Self::At(wanted), _) => confinement.includes(wanted).then(|| self.clone()),
            (Self::Under { folder: wanted, enclosing }, Some(top)) if wanted.starts_with(top) => {
                let enclosing = enclosing.clone().filter(|root| confinement.includes(root));
                Some(Self::Under { folder: wanted.clone(), enclosing })
            }
            (_, Some(top)) if self.path().is_none_or(|wanted| top.starts_with(wanted)) => {
                Some(Self::Under { folder: top.clone(), enclosing: own })
            }
            (Self::Under { enclosing: Some(around), .. }, _) if confinement.includes(around) => {
                Some(Self::At(around.clone()))
            }
            _ => own.map(Self::At),
        }
    }
}

/// A base keeps the originals of conversations that have gone to another project, by `--move` or with a project that had
/// this path before. Where that project's instance is hidden, such an original would pass for the only copy.
pub(super) fn drop_others_originals(locator: &mut Locator, conversations: &mut Vec<Conversation>) -> io::Result<()> {
    let Workspace { store, resolver, .. } = locator.ws;
    if store.confinement.is_none() {
        return Ok(());
    }
    let moved = store.moved_conversations()?;
    let mut others_until = BTreeMap::new();
    let mut is_current = |version: &Version| -> io::Result<bool> {
        let Place::Base(base) = &*version.place else { return Ok(true) };
        let transcript = &version.transcript;
        let note = transcript.id().and_then(|id| moved.get(id));
        if note.is_some_and(|note| note.supersedes(transcript.folder_name(), transcript.modified)) {
            return Ok(false);
        }
        // One that cannot be read is for its reader to name.
        let Ok(Some(cwd)) = version.cwd(&mut locator.finder) else { return Ok(true) };
        let Some(cwd) = cwd.ancestors().find(|dir| dir.is_dir()) else { return Ok(true) };
        let until = match others_until.entry((base.base.clone(), cwd.to_owned())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(in_base::others_until(locator, &resolver.project_at(&resolve(cwd)), base)?)
            }
        };
        let begun = transcript.file.metadata().and_then(|it| it.created()).unwrap_or(transcript.modified);
        Ok(until.is_none_or(|until| begun.min(transcript.modified) > until))
    };
    for conversation in std::mem::take(conversations) {
        let mut is_kept = conversation.0.iter().any(|version| version.place.instance().is_some());
        for version in &conversation.0 {
            is_kept = is_kept || is_current(version)?;
        }
        if is_kept {
            conversations.push(conversation);
        }
    }
    Ok(())
}
