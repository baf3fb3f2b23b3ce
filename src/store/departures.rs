//! Notes on what has left a path for good. A base keeps its originals there, and these keep them from coming
//! back, or from going to the next project.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::instance::{Instance, root_file};
use super::layout::{Store, TOMBSTONE};
use crate::model::{FolderId, Id, Lineage, short_digest};
use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path;

/// What a tombstone says of the project that has left its root.
#[derive(Serialize, Deserialize)]
pub struct FormerProject {
    pub folder: FolderId,
    /// Only of one that was deleted, whose place a clone may take. A renamed one lives on.
    pub deleted: Option<DeletedProject>,
}

#[derive(Serialize, Deserialize)]
pub struct DeletedProject {
    pub lineage: Option<Lineage>,
}

/// The note on a conversation that has gone to another project.
pub struct MoveNote {
    /// A digest of the name of the folder under `projects/` that it went to. The name itself would tell a path.
    folder: String,
    time: SystemTime,
}

impl MoveNote {
    pub fn leads_to(&self, folder: &str) -> bool {
        self.folder == short_digest(folder.as_bytes())
    }

    /// Whether a copy in this folder is only what the move left behind. One that has gone on since is more.
    pub fn supersedes(&self, folder: &str, modified: SystemTime) -> bool {
        !self.leads_to(folder) && modified <= self.time
    }
}

impl Store {
    /// A file whose presence keeps a first launch of this id from importing.
    pub fn tombstone(&self, id: Id) -> PathBuf {
        self.dir.join(format!("{TOMBSTONE}{id}"))
    }

    /// An empty tombstone, which lasts until the next first launch there.
    pub fn note_removal(&self, instance: &Instance) -> io::Result<()> {
        let file = self.tombstone_of(instance);
        if self.deleted_before(instance)?.is_some() {
            // That one would let the project import again.
            return self.note_departure(instance);
        }
        if file.exists() { Ok(()) } else { draft::write(&file, b"") }
    }

    /// A tombstone for a project that lives on at another path. It stays.
    pub fn note_departure(&self, instance: &Instance) -> io::Result<()> {
        self.note_former_project(instance, None)
    }

    /// The same for an instance that is about to be deleted. Its clone may import again only if no other project has had
    /// the root, since the base has their history mixed.
    pub fn note_deletion(&self, instance: &Instance) -> io::Result<()> {
        let lineage = &instance.record.seen.lineage;
        let is_the_same = |earlier: &DeletedProject| match (&earlier.lineage, lineage) {
            (Some(then), Some(now)) => then.agrees_with(now),
            (then, now) => then == now,
        };
        match self.deleted_before(instance)? {
            Some(earlier) if !is_the_same(&earlier) => self.note_departure(instance),
            None if self.tombstone_of(instance).exists() || instance.record.seen.identity.is_none() => Ok(()),
            _ => self.note_former_project(instance, Some(DeletedProject { lineage: lineage.clone() })),
        }
    }

    fn deleted_before(&self, instance: &Instance) -> io::Result<Option<DeletedProject>> {
        let former = self.former_project(instance.record.key.in_slot(0).id(&instance.root))?;
        Ok(former.and_then(|(former, _)| former.deleted))
    }

    fn note_former_project(&self, instance: &Instance, deleted: Option<DeletedProject>) -> io::Result<()> {
        let Some(identity) = &instance.record.seen.identity else {
            // One that was never seen here says less than an earlier note.
            let file = self.tombstone_of(instance);
            return if file.exists() && self.deleted_before(instance)?.is_none() {
                Ok(())
            } else {
                draft::write(&file, b"")
            };
        };
        let mut draft = Draft::new(&self.tombstone_of(instance), 0o600)?;
        draft.write_all(&serde_json::to_vec(&FormerProject { folder: identity.id, deleted })?)?;
        draft.keep_mtime(&fs_err::metadata(root_file(&instance.dir))?)?;
        draft.replace().map(drop)
    }

    /// With the time of its last launch there.
    pub fn former_project(&self, id: Id) -> io::Result<Option<(FormerProject, SystemTime)>> {
        let Some((bytes, metadata)) = fs::read_with_metadata(&self.tombstone(id), fs::SMALL).optional()? else {
            return Ok(None);
        };
        Ok(serde_json::from_slice(&bytes).ok().zip(metadata.modified().ok()))
    }

    /// `folder` is the name of the one under `projects/` that the conversation has gone to.
    pub fn note_moved_conversation(&self, id: &str, folder: &str) -> io::Result<()> {
        fs::create_private_dir(&self.moved_dir())?;
        draft::write(&self.moved_dir().join(id), short_digest(folder.as_bytes()).as_bytes())
    }

    /// By their ids.
    pub fn moved_conversations(&self) -> io::Result<HashMap<String, MoveNote>> {
        let read = |note: &PathBuf| {
            let (digest, metadata) = fs::read_with_metadata(note, fs::SMALL)?;
            let folder = String::from_utf8_lossy(&digest).into();
            Ok((path::name(note).into(), MoveNote { folder, time: metadata.modified()? }))
        };
        fs::entries(&self.moved_dir())?.iter().filter(|note| self.is_derived(note)).map(read).collect()
    }

    pub fn moved_dir(&self) -> PathBuf {
        self.dir.join("moved")
    }

    fn tombstone_of(&self, instance: &Instance) -> PathBuf {
        self.tombstone(instance.record.key.in_slot(0).id(&instance.root))
    }
}
