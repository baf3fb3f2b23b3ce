//! The copies that an earlier restore, under another `--map`, has left in other projects.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::catalog;
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::store::Store;

/// The roots that this restore gives each conversation to, by its id.
pub type Placed = HashMap<String, HashSet<PathBuf>>;

/// One for each instance that has a conversation which this restore gives only to other projects. It may have gone on
/// there, or have been adopted, so whether it goes is the user's to say.
pub fn warnings(store: &Store, placed: &Placed) -> Result<Vec<Event>> {
    let mut warnings = Vec::new();
    for instance in store.instances()?.iter().filter(|instance| store.has_same_home(instance)) {
        let transcripts = catalog::conversations_in(&instance.dir).into_iter().flatten();
        let places = transcripts.filter_map(|transcript| placed.get(transcript.id()?));
        let elsewhere: Vec<_> = places.filter(|roots| !roots.contains(&instance.root)).collect();
        let Some(root) = elsewhere.iter().copied().flatten().min() else { continue };
        let message = format!(
            "{} has a copy of {} of the conversations that this restore gives to {}",
            instance.root.display(),
            elsewhere.len(),
            root.display()
        );
        let hint = format!(
            "if an earlier --map put that there, trash all that it has with `claudebox --remove {}`, and restore again; \
             if you moved a conversation on the other machine, --move it here too",
            instance.id
        );
        warnings.push(Event::Warning(Failure::general(message).hint(hint).into()));
    }
    Ok(warnings)
}
