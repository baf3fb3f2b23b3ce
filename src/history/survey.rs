//! Finding what is to be copied out of `projects/`, and where it goes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::{Report, Transfer};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{folder, records};
use crate::os::{fs, path};

pub struct Conversation {
    pub file: PathBuf,
    pub bytes: u64,
    /// The folder that it goes into.
    pub destination: PathBuf,
    /// The id that its records carry.
    pub original_id: Option<String>,
}

#[derive(Default)]
pub struct Survey {
    pub conversations: Vec<Conversation>,
    /// From a memory folder to its counterpart.
    pub memories: Vec<(PathBuf, PathBuf)>,
    /// The folders whose names change.
    pub folders: HashMap<String, String>,
}

impl Transfer<'_> {
    /// `keys` are the paths of all the source's `projects` entries.
    pub(super) fn survey(&self, keys: &[PathBuf], report: &mut Report) -> io::Result<Survey> {
        let mut folders = report.attempt(fs::entries(&self.from.dir.join(PROJECTS)))?.unwrap_or_default();
        let filter = self.owner().map(|owner| owner.folder_filter());
        folders.retain(|dir| filter.as_ref().is_none_or(|may_hold| may_hold(path::name(dir))) && dir.is_dir());

        let mut transcripts = Vec::new();
        for dir in &folders {
            let files = report.attempt(fs::entries(dir))?.unwrap_or_default();
            for file in files.into_iter().filter(|file| records::is_transcript(file)) {
                if let Some(origin) = report.attempt(records::origin(&file))? {
                    transcripts.push((path::name(dir), file, origin));
                }
            }
        }
        let cwds = transcripts.iter().filter_map(|(_, _, origin)| Some(&*origin.as_ref()?.cwd));
        let known: BTreeSet<&Path> =
            cwds.chain(keys.iter().chain(&self.relocation.old_keys).map(|key| &**key)).collect();
        let renamed = |old: &&Path| Some((folder::name(old), folder::name(&self.relocation.moved(old)?)));
        let mut survey = Survey { folders: known.iter().filter_map(renamed).collect(), ..Survey::default() };
        let destination =
            |name: &str| self.to.dir.join(PROJECTS).join(survey.folders.get(name).map_or(name, |new| new));

        // Folder names collide, and memory has no cwd to tell whose it is.
        let names = |paths: Vec<PathBuf>| paths.iter().map(|path| folder::name(path)).collect::<HashSet<_>>();
        let ours = self.owner().map(|owner| names(owner.memory_keys(known.iter().copied())));
        let is_shared = |name: &str| {
            let is_stranger =
                |path: &&Path| folder::name(path) == name && self.owner().is_some_and(|o| !o.is_kin(path));
            known.iter().any(is_stranger)
        };
        for dir in folders.iter().filter(|dir| ours.as_ref().is_none_or(|ours| ours.contains(path::name(dir)))) {
            let (name, memory) = (path::name(dir), dir.join(MEMORY));
            if fs::entries(&memory).is_ok_and(|files| files.is_empty()) {
                continue;
            }
            if is_shared(name) {
                report.left.push((memory, "another project's path gives the same folder name"));
            } else {
                survey.memories.push((memory, destination(name).join(MEMORY)));
            }
        }

        for (name, file, origin) in &transcripts {
            let destination = match (origin, self.owner()) {
                (Some(origin), Some(owner)) if !owner.owns(&origin.cwd) => continue,
                (None, Some(_)) => {
                    let may_be_ours = ours.as_ref().is_some_and(|ours| ours.contains(*name));
                    report.left.extend(may_be_ours.then(|| (file.clone(), "no record says which project it is from")));
                    continue;
                }
                (Some(origin), _) if folder::name(&origin.cwd) == *name => {
                    self.to.dir.join(PROJECTS).join(folder::name(&self.relocation.apply(&origin.cwd)))
                }
                _ => destination(name),
            };
            survey.conversations.push(Conversation {
                bytes: file.metadata().map_or(0, |metadata| metadata.len()),
                file: file.clone(),
                destination,
                original_id: origin.as_ref().and_then(|origin| origin.id.clone()),
            });
        }
        Ok(survey)
    }
}
