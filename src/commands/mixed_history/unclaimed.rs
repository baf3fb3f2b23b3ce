//! The history in a config dir that no project's copy will have.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::{Folder, MixedHistory};
use crate::claude::entries::{HISTORY, MEMORY, PASTES, PER_CONVERSATION, PLANS, PROJECTS, PROMPTS};
use crate::claude::records;
use crate::os::{draft, fs, path, workers};
use crate::transfer::Report;

const NO_OWNER: &str = "nothing in it says which project it belongs to; copy it by hand if you need it";

impl MixedHistory {
    pub fn name_unclaimed(&self, report: &mut Report) {
        for folder in &self.folders {
            // `read` has reported a folder that cannot be listed.
            report.left.extend(unclaimed_in(folder).unwrap_or_default().into_iter().map(|entry| (entry, NO_OWNER)));
        }
        let loose = report.attempt(self.loose_entries()).unwrap_or_default();
        report.left.extend(loose.into_iter().map(|entry| (entry, "not part of any conversation")));
    }

    fn loose_entries(&self) -> io::Result<Vec<PathBuf>> {
        let transcripts: Vec<_> = self.transcripts().map(|(transcript, _)| transcript).collect();
        let mut loose = Vec::new();
        let ids: HashSet<_> = transcripts.iter().filter_map(|transcript| transcript.id()).collect();
        for name in PER_CONVERSATION {
            loose.extend(fs::entries(&self.dir.join(name))?.into_iter().filter(|it| !ids.contains(path::name(it))));
        }
        if !self.index.plans.is_empty() {
            // `read` has reported a transcript that cannot be read.
            let slugs = workers::map(&transcripts, |transcript| records::plan_slugs(&transcript.file));
            let slugs: HashSet<_> = slugs.into_iter().flatten().flatten().collect();
            let unnamed = self.index.plans.iter().filter(|(slug, _)| !slugs.contains(*slug));
            loose.extend(unnamed.flat_map(|(_, plans)| plans).cloned());
        }
        let others = HISTORY.iter().filter(|name| ![PROJECTS, PROMPTS, PASTES, PLANS].contains(name));
        loose.extend(others.map(|name| self.dir.join(name)));
        let in_projects = fs::list(&self.dir.join(PROJECTS))?.into_iter().filter(|(_, kind)| kind.is_file());
        loose.extend(in_projects.map(|(name, _)| self.dir.join(PROJECTS).join(name)));
        loose.retain(|entry| holds_anything(entry));
        loose.sort();
        Ok(loose)
    }
}

fn unclaimed_in(folder: &Folder) -> io::Result<Vec<PathBuf>> {
    let mut claimed = HashSet::new();
    if !folder.paths.is_empty() {
        claimed.insert(folder.dir.join(MEMORY));
    }
    for (transcript, cwds) in &folder.transcripts {
        let has_owner = cwds.iter().any(|cwd| !cwd.as_os_str().is_empty());
        let is_reported = || records::origin(&transcript.file).is_err();
        if has_owner || is_reported() {
            claimed.extend([transcript.file.clone(), transcript.file.with_extension("")]);
        }
    }
    let mut entries = fs::entries(&folder.dir)?;
    entries.retain(|entry| !claimed.contains(entry) && holds_anything(entry));
    Ok(entries)
}

/// A file that cannot be read counts as content.
fn holds_anything(top: &Path) -> bool {
    let has_content = |entry: walkdir::DirEntry| {
        !draft::is_draft(entry.path()) && entry.metadata().map_or(true, |it| !it.is_dir() && it.len() > 0)
    };
    fs::walk(top).any(|entry| entry.map_or(true, has_content))
}
