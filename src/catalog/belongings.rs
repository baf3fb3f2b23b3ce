//! What Claude keeps for a conversation outside its transcript's folder.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::transcript::conversations_in;
use crate::claude::entries::PLANS;
use crate::claude::records;
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::receipts;

/// The entries of these folders of a config dir whose names start with one of the ids, and the receipts for those ids.
pub fn named_by_id(config_dir: &Path, folders: &[&str], ids: &HashSet<String>) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for folder in folders.iter().map(|name| config_dir.join(name)).chain([receipts::dir_in(config_dir)]) {
        let entries = fs::entries(&folder)?.into_iter();
        found.extend(entries.filter(|entry| path::name(entry).get(..36).is_some_and(|id| ids.contains(id))));
    }
    Ok(found)
}

/// The plans that these transcripts name, and that no other transcript in the config dir names.
pub fn plans_of_only(config_dir: &Path, transcripts: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut plans = fs::entries(&config_dir.join(PLANS))?;
    if plans.is_empty() {
        return Ok(plans);
    }
    let mut named = HashSet::new();
    for transcript in transcripts {
        named.extend(if_usable(records::plan_slugs(transcript))?.unwrap_or_default());
    }
    plans.retain(|plan| named.contains(records::plan_slug_of(plan)));
    let transcripts: HashSet<_> = transcripts.iter().collect();
    for other in conversations_in(config_dir) {
        if !plans.is_empty()
            && let Some(other) = if_usable(other)?.filter(|other| !transcripts.contains(&other.file))
            && let Some(in_use) = if_usable(records::plan_slugs(&other.file))?
        {
            plans.retain(|plan| !in_use.contains(records::plan_slug_of(plan)));
        }
    }
    Ok(plans)
}

/// A transcript that Claude cannot read either names no plan, and must not hold up every other conversation.
fn if_usable<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    read.optional().or_else(|e| if fs::is_unusable(&e) { Ok(None) } else { Err(e) })
}
