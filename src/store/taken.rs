//! What an instance has taken from one config dir, in `.claudebox/taken-<digest>.json`. By this, only a change there is
//! taken again, and what the user has removed from the instance stays removed.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::instance::Instance;
use super::inventory::{SizeAndTime, size_and_time};
use super::layout::Store;
use crate::claude::entries::PROJECTS;
use crate::claude::records;
use crate::claude::state::EntryDigests;
use crate::model::{FolderId, Id};
use crate::os::draft;
use crate::os::fs::{self, Optional};

const LIMIT: u64 = 256 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Taken {
    /// When the config dir was looked at.
    pub time: Option<SystemTime>,
    /// Changes with the project's paths, and with the entries of `projects/`.
    pub listing: u64,
    /// The folders of `projects/` that may hold something of the project's.
    pub folders: Vec<String>,
    /// Each file that was looked at, whether or not it was the project's.
    files: BTreeMap<String, TakenFile>,
    /// The prompt history's own identity. While that holds, Claude has only added to the file.
    pub prompts_file: Option<FolderId>,
    /// The project's entries in `.claude.json`, by their paths there.
    pub entries: BTreeMap<String, EntryDigests>,
    /// Only `time` is known, as after an upgrade or `--remove`.
    #[serde(skip)]
    pub is_estimate: bool,
    /// The files that are still as they were taken.
    #[serde(skip)]
    pub unchanged: HashSet<PathBuf>,
    #[serde(skip)]
    dir: PathBuf,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TakenFile {
    /// A copy keeps its original's size and mtime, so these also tell a copy that nobody has written to since.
    pub state: SizeAndTime,
    pub standing: Standing,
    /// Only of a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<FolderId>,
    /// Only of a memory index: a digest of each line, as the ancestor in the next merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    #[default]
    Seen,
    /// The instance has had all of this version, under the same name.
    Shared,
    /// It is memory with a part that the instance is not to get: another project's, or from before a `--remove`.
    Mixed,
}

impl TakenFile {
    pub fn note(&mut self, metadata: &Metadata) {
        self.state = size_and_time(metadata);
        self.folder = metadata.is_dir().then(|| FolderId::of(metadata));
    }
}

impl Taken {
    /// Without the record, everything is compared again, which adds nothing twice.
    pub fn of(store: &Store, instance: &Instance, dir: &Path) -> io::Result<Self> {
        let read = fs::read_with_metadata(&file_for(store, instance, dir), LIMIT).optional()?;
        let taken = read.and_then(|(bytes, _)| serde_json::from_slice(&bytes).ok()).unwrap_or_else(|| {
            let time = instance.record.taken_until;
            Self { time, is_estimate: time.is_some(), ..Self::default() }
        });
        Ok(Self { dir: dir.into(), ..taken })
    }

    pub fn save(&self, store: &Store, instance: &Instance) -> io::Result<()> {
        draft::write(&file_for(store, instance, &self.dir), &serde_json::to_vec(self)?)
    }

    pub fn file(&self, file: &Path) -> Option<&TakenFile> {
        self.files.get(&*self.key(file))
    }

    pub fn file_mut(&mut self, file: &Path) -> &mut TakenFile {
        self.files.entry(self.key(file).into()).or_default()
    }

    pub fn state_of(&self, file: &Path) -> Option<SizeAndTime> {
        self.file(file).map(|it| it.state)
    }

    pub fn standing_of(&self, file: &Path) -> Standing {
        self.file(file).map_or(Standing::Seen, |it| it.standing)
    }

    /// Only the files that both sides have had, for an export or a backup. A record that cannot be read has none, so that
    /// both versions are kept.
    pub fn in_common(store: &Store, instance: &Instance, dir: &Path) -> Self {
        let mut taken = Self::of(store, instance, dir).unwrap_or_default();
        let paths = taken.files.keys().map(|file| dir.join(file)).filter(|file| !records::is_transcript(file));
        let mut found: Vec<_> = paths.filter_map(|path| path.metadata().ok().map(|it| (path, it))).collect();
        taken.correct_by(&found);
        taken.files.retain(|_, file| file.standing == Standing::Shared);
        let mut common = Self { files: taken.files, dir: taken.dir, ..Self::default() };
        // A plan or a task list may be missing from the instance because Claude has swept it. Memory is never swept.
        found.retain(|(file, _)| file.starts_with(dir.join(PROJECTS)));
        common.find_unchanged(&found);
        common
    }

    pub fn is_unchanged(&self, (file, metadata): &(PathBuf, Metadata)) -> bool {
        self.state_of(file) == Some(size_and_time(metadata))
    }

    pub fn find_unchanged(&mut self, files: &[(PathBuf, Metadata)]) {
        let unchanged = files.iter().filter(|file| !file.1.is_dir() && self.is_unchanged(file));
        self.unchanged = unchanged.map(|(file, _)| file.clone()).collect();
    }

    /// Amends the record by the history that the config dir has now. An estimate gets the files that are old enough. A
    /// folder that has been deleted and begun afresh loses its files, since the new ones are no later versions of them.
    pub fn correct_by(&mut self, history: &[(PathBuf, Metadata)]) {
        for (path, metadata) in history {
            if self.is_estimate && metadata.modified().is_ok_and(|time| Some(time) <= self.time) {
                self.file_mut(path).note(metadata);
            } else if metadata.is_dir()
                && let Some(TakenFile { folder: Some(folder), state, .. }) = self.file(path)
                // In a copy of the home folder, it is another folder with the same mtime.
                && (*folder != FolderId::of(metadata) && *state != size_and_time(metadata))
            {
                let folder = PathBuf::from(&*self.key(path));
                self.files.retain(|file, _| !Path::new(file).starts_with(&folder));
            }
        }
    }

    /// Drops the files that have left the config dir.
    pub fn prune(&mut self) {
        self.files.retain(|file, _| !matches!(self.dir.join(file).try_exists(), Ok(false)));
    }

    fn key<'f>(&self, file: &'f Path) -> std::borrow::Cow<'f, str> {
        file.strip_prefix(&self.dir).unwrap_or(file).to_string_lossy()
    }
}

/// The name stays the same in a copy of the home folder.
fn file_for(store: &Store, instance: &Instance, dir: &Path) -> PathBuf {
    let dir = dir.strip_prefix(&store.home).unwrap_or(dir);
    instance.our_file(&format!("taken-{}.json", Id::from_digest_of(dir.as_os_str().as_encoded_bytes())))
}
