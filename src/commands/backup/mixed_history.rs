//! A config dir that many projects have used, read once so that its history can be split among them.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Contents, Folder};
use crate::claude::entries::{HISTORY, MEMORY, PASTES, PER_CONVERSATION, PLANS, PROJECTS, PROMPTS};
use crate::claude::records;
use crate::model::Rename;
use crate::os::{draft, fs, path, workers};
use crate::resolve::foreign_path;
use crate::transfer::{ConfigDir, HistoryIndex, Report};

const NO_OWNER: &str = "nothing in it says which project it belongs to; copy it by hand if you need it";

pub struct MixedHistory {
    dir: PathBuf,
    /// `contents.paths` includes paths that are not absolute here, such as those from Windows.
    pub contents: Contents,
    index: HistoryIndex,
}

impl MixedHistory {
    /// `report` gets what cannot be read.
    pub fn read(dir: &Path, state_file: &Path, report: &mut Report) -> Self {
        let mut contents = Contents::of(dir, state_file);
        let mut trouble = Report::default();
        let index = HistoryIndex::of(dir, state_file, &mut trouble);
        // `Contents` and the index both read the state file and the prompts, so each failure would come twice.
        let known: HashSet<_> = contents.errors.iter().map(ToString::to_string).collect();
        trouble.failures.retain(|failure| !known.contains(&failure.to_string()));
        report.failures.append(&mut contents.errors);
        report.absorb(trouble);

        let cwds = contents.folders.iter().flat_map(|folder| &folder.transcripts).flat_map(|(_, cwds)| cwds);
        let foreign = cwds.chain(index.paths()).filter(|path| path.is_relative() && !path.as_os_str().is_empty());
        contents.paths.extend(foreign.cloned());
        Self { dir: dir.into(), contents, index }
    }

    /// `whole`, which is this config dir, as the source of a copy of what was done in these paths.
    pub fn source_for<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>, whole: &ConfigDir) -> ConfigDir {
        let paths: Vec<_> = paths.into_iter().cloned().collect();
        ConfigDir { index: Some(Arc::new(self.index.for_paths(&paths))), ..whole.clone() }
    }

    /// Names the history that no project's copy will have.
    pub fn name_unclaimed(&self, report: &mut Report) {
        report.left.extend(self.contents.unclaimed_memory().map(|memory| (memory, NO_OWNER)));
        for folder in &self.contents.folders {
            // `Contents` has reported a folder that cannot be listed.
            report.left.extend(unclaimed_in(folder).unwrap_or_default().into_iter().map(|entry| (entry, NO_OWNER)));
        }
        let loose = self.loose_entries();
        let loose = report.attempt(loose).unwrap_or_default();
        report.left.extend(loose.into_iter().map(|entry| (entry, "not part of any conversation")));
    }

    fn loose_entries(&self) -> io::Result<Vec<PathBuf>> {
        let transcripts = self.contents.folders.iter().flat_map(|folder| &folder.transcripts).map(|(it, _)| it);
        let transcripts: Vec<_> = transcripts.collect();
        let mut loose = Vec::new();
        let ids: HashSet<_> = transcripts.iter().filter_map(|transcript| transcript.id()).collect();
        for name in PER_CONVERSATION {
            loose.extend(fs::entries(&self.dir.join(name))?.into_iter().filter(|it| !ids.contains(path::name(it))));
        }
        if !self.index.plans.is_empty() {
            // `Contents` has reported a transcript that cannot be read.
            let slugs = workers::map(&transcripts, |transcript| records::plan_slugs(&transcript.file));
            let slugs: HashSet<_> = slugs.into_iter().flatten().flatten().collect();
            let unnamed = self.index.plans.iter().filter(|(slug, _)| !slugs.contains(*slug));
            loose.extend(unnamed.flat_map(|(_, plans)| plans).cloned());
        }
        let others = HISTORY.iter().filter(|name| ![PROJECTS, PROMPTS, PASTES, PLANS].contains(name));
        loose.extend(others.map(|name| self.dir.join(name)));
        loose.extend(fs::entries(&self.dir.join(PROJECTS))?.into_iter().filter(|entry| entry.is_file()));
        loose.retain(|entry| holds_anything(entry));
        loose.sort();
        Ok(loose)
    }
}

/// For each of these paths that is not absolute here, the move to its stand-in.
pub fn moves_to_stand_ins<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<Rename> {
    let foreign = paths.into_iter().filter(|path| path.is_relative());
    foreign.map(|path| Rename { from: path.clone(), to: foreign_path::stand_in(path) }).collect()
}

fn unclaimed_in(folder: &Folder) -> io::Result<Vec<PathBuf>> {
    let mut claimed = HashSet::from([folder.dir.join(MEMORY)]);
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
