//! Conversations that go from one instance to another: those on their way, and where the others went.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layout::Store;
use crate::model::Id;
use crate::os::path::exact;
use crate::os::{fs, path};

/// A conversation on its way. It is on record before anything is copied, so that any later run can finish it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    pub conversation: String,
    /// The folder of the instance that it leaves, relative to the store.
    #[serde(with = "exact")]
    pub holder: PathBuf,
    /// Relative to the holder, as `belongings` are.
    #[serde(with = "exact")]
    pub transcript: PathBuf,
    /// The files and folders that go with the transcript, which cannot be worked out once that is gone.
    #[serde(with = "exact::list")]
    pub belongings: Vec<PathBuf>,
    pub into: Id,
    /// The folder in which it is to go on.
    #[serde(with = "exact")]
    pub cwd: PathBuf,
    /// Whether the destination had a version of it already, which a failure must not take away.
    pub was_there: bool,
}

impl Store {
    pub fn handovers(&self) -> io::Result<Vec<Handover>> {
        self.notes_in("moving")?.iter().filter_map(|file| self.read_whole_note(file).transpose()).collect()
    }

    pub fn begin_handover(&self, handover: &Handover) -> io::Result<()> {
        self.write_note(&self.handover_file(handover), handover)
    }

    pub fn end_handover(&self, handover: &Handover) -> io::Result<()> {
        self.remove_note(&self.handover_file(handover))
    }

    /// The instance that each moved conversation went to. A base's original is that instance's, whatever its path.
    pub fn moved_conversations(&self) -> io::Result<HashMap<String, Id>> {
        let mut moved = HashMap::new();
        for file in self.notes_in("moved")? {
            moved.extend(self.read_whole_note(&file)?.map(|holder| (path::name(&file).to_owned(), holder)));
        }
        Ok(moved)
    }

    pub fn note_moved_conversation(&self, conversation: &str, holder: Id) -> io::Result<()> {
        self.write_note(&self.dir.join("moved").join(conversation), &holder)
    }

    /// A note that makes no sense counts as none. The conversation itself is whole in its instance.
    fn read_whole_note<T: DeserializeOwned>(&self, file: &Path) -> io::Result<Option<T>> {
        match self.read_note(file) {
            Err(e) if e.kind() == io::ErrorKind::InvalidData => Ok(None),
            read => read,
        }
    }

    pub(super) fn notes_in(&self, folder: &str) -> io::Result<Vec<PathBuf>> {
        let mut files = fs::entries(&self.dir.join(folder))?;
        files.retain(|file| Self::is_our_file_in(folder, path::name(file), file));
        Ok(files)
    }

    fn handover_file(&self, handover: &Handover) -> PathBuf {
        self.dir.join("moving").join(format!("{}.{}", path::name(&handover.holder), handover.conversation))
    }
}
