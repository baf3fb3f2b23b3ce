//! Notes on what has left a path for good. A base keeps its originals there, and these keep them from coming
//! back, or from going to the next project.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use super::instance::{Instance, root_file};
use super::layout::{Store, TOMBSTONE};
use crate::model::{FolderId, Id, short_digest};
use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path;

impl Store {
    /// A file whose presence keeps a first launch of this id from importing.
    pub fn tombstone(&self, id: Id) -> PathBuf {
        self.dir.join(format!("{TOMBSTONE}{id}"))
    }

    /// An empty tombstone, which lasts until the next first launch there.
    pub fn note_removal(&self, instance: &Instance) -> io::Result<()> {
        let file = self.tombstone_of(instance);
        if file.exists() { Ok(()) } else { draft::write(&file, b"") }
    }

    /// A tombstone that says which project left, and has the time of its last launch there. It stays.
    pub fn note_departure(&self, instance: &Instance) -> io::Result<()> {
        let Some(identity) = &instance.record.seen.identity else { return self.note_removal(instance) };
        let mut draft = Draft::new(&self.tombstone_of(instance), 0o600)?;
        draft.write_all(&serde_json::to_vec(&identity.id)?)?;
        draft.keep_mtime(&fs_err::metadata(root_file(&instance.dir))?)?;
        draft.replace().map(drop)
    }

    pub fn departed_project(&self, id: Id) -> io::Result<Option<(FolderId, SystemTime)>> {
        let Some((bytes, metadata)) = fs::read_with_metadata(&self.tombstone(id), fs::SMALL).optional()? else {
            return Ok(None);
        };
        Ok(serde_json::from_slice(&bytes).ok().zip(metadata.modified().ok()))
    }

    /// `folder` is the name of the one under `projects/` that the conversation has gone to. Only its digest is
    /// kept, since the name tells a project's path.
    pub fn note_moved_conversation(&self, id: &str, folder: &str) -> io::Result<()> {
        fs::create_private_dir(&self.moved_dir())?;
        draft::write(&self.moved_dir().join(id), short_digest(folder.as_bytes()).as_bytes())
    }

    /// The digest of each one's folder, by its id.
    pub fn moved_conversations(&self) -> io::Result<HashMap<String, String>> {
        let read =
            |note: &PathBuf| Ok((path::name(note).into(), String::from_utf8_lossy(&fs::read_small(note)?).into()));
        fs::entries(&self.moved_dir())?.iter().filter(|note| self.is_derived(note)).map(read).collect()
    }

    pub fn moved_dir(&self) -> PathBuf {
        self.dir.join("moved")
    }

    fn tombstone_of(&self, instance: &Instance) -> PathBuf {
        self.tombstone(instance.record.key.in_slot(0).id(&instance.root))
    }
}
