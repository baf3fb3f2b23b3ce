//! Finding what is to be copied out of `projects/`, and where it goes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::{Report, Transfer};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::folder;
use crate::claude::records::{self, Origin};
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

/// A transcript, with the cwd that it started in if it has one.
type Found = (PathBuf, Option<Origin>);

impl Transfer<'_> {
    /// `keys` are the paths of all the source's `projects` entries.
    pub(super) fn survey(&self, keys: &[PathBuf], report: &mut Report) -> io::Result<Survey> {
        let mut folders = report.attempt(fs::entries(&self.from.dir.join(PROJECTS)))?.unwrap_or_default();
        let filter = self.owner().map(|owner| owner.folder_filter());
        folders.retain(|dir| filter.as_ref().is_none_or(|may_hold| may_hold(path::name(dir))) && dir.is_dir());
        let transcripts = find_transcripts(&folders, report)?;

        // A folder's name cannot be turned back into a path, so these are all that we have to go by.
        let cwds = transcripts.iter().filter_map(|(_, origin)| Some(&origin.as_ref()?.cwd));
        let known: BTreeSet<&PathBuf> = cwds.chain(keys).chain(&self.relocation.old_keys).collect();
        let renamed = |old: &&PathBuf| Some((folder::name(old), folder::name(&self.relocation.moved(old)?)));
        let mut survey = Survey { folders: known.iter().filter_map(renamed).collect(), ..Survey::default() };

        if let Some(owner) = self.owner() {
            let keys = owner.memory_keys(known.iter().map(|path| path.as_path()));
            let names: HashSet<_> = keys.iter().map(|key| folder::name(key)).collect();
            folders.retain(|dir| names.contains(path::name(dir)));
        }
        for dir in folders.iter().filter(|dir| !fs::entries(&dir.join(MEMORY)).is_ok_and(|files| files.is_empty())) {
            // Names collide, and memory has no cwd to tell whose it is.
            let mut namesakes = known.iter().filter(|path| folder::name(path) == path::name(dir));
            if self.owner().is_some_and(|owner| namesakes.any(|path| !owner.is_kin(path))) {
                report.left.push((dir.join(MEMORY), "another project's path gives the same folder name"));
            } else {
                survey.memories.push((dir.join(MEMORY), self.counterpart(dir, &survey).join(MEMORY)));
            }
        }

        for (file, origin) in transcripts {
            let dir = file.parent().unwrap_or(&file);
            let destination = match (&origin, self.owner()) {
                (Some(origin), Some(owner)) if !owner.owns(&origin.cwd) => continue,
                (None, Some(_)) => {
                    let may_be_ours = folders.iter().any(|ours| ours == dir);
                    report.left.extend(may_be_ours.then_some((file, "no record says which project it is from")));
                    continue;
                }
                (Some(origin), _) if folder::name(&origin.cwd) == path::name(dir) => {
                    self.to.dir.join(PROJECTS).join(folder::name(&self.relocation.apply(&origin.cwd)))
                }
                _ => self.counterpart(dir, &survey),
            };
            let (bytes, original_id) = (file.metadata().map_or(0, |m| m.len()), origin.and_then(|origin| origin.id));
            survey.conversations.push(Conversation { file, bytes, destination, original_id });
        }
        Ok(survey)
    }

    fn counterpart(&self, dir: &Path, survey: &Survey) -> PathBuf {
        let name = path::name(dir);
        self.to.dir.join(PROJECTS).join(survey.folders.get(name).map_or(name, String::as_str))
    }
}

/// Reads each only as far as its first cwd.
fn find_transcripts(folders: &[PathBuf], report: &mut Report) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    for dir in folders {
        let files = report.attempt(fs::entries(dir))?.unwrap_or_default();
        for file in files.into_iter().filter(|file| records::is_transcript(file)) {
            found.extend(report.attempt(records::origin(&file))?.map(|origin| (file, origin)));
        }
    }
    Ok(found)
}
