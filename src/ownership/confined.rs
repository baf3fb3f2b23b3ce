//! What is left of a command's projects, and of the history in a base, inside a confined window. The store hides
//! the other projects' instances by itself, but a base holds everyone's.

use std::io;

use super::projects::Projects;
use crate::catalog::{Conversation, Version};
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

/// A base keeps the original of a conversation that has moved to another project. Where that project's instance is
/// hidden, the original would pass for the only copy.
pub(super) fn drop_moved_away(store: &Store, conversations: &mut Vec<Conversation>) -> io::Result<()> {
    if store.confinement.is_none() {
        return Ok(());
    }
    let moved = store.moved_conversations()?;
    conversations.retain(|conversation| {
        let Some(note) = moved.get(conversation.id()) else { return true };
        let is_current = |version: &Version| {
            version.place.instance().is_some()
                || !note.supersedes(version.transcript.folder_name(), version.transcript.modified)
        };
        conversation.0.iter().any(is_current)
    });
    Ok(())
}
