//! Finding instances by something other than their id, without reading every record.
//!
//! `instances.index` has a line per instance: its id, then a digest of each of its keys. It is only a
//! cache. Every hit is checked against the record, and the first line holds the stamp of `instances/`
//! when the file was last complete, so a change by anyone else is noticed.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::instance::Instance;
use super::layout::Store;
use crate::model::{FolderId, Id, Lineage, short_digest};
use crate::os::fs;
use crate::os::lock::{Access, Lock, LockBudget};

const HEADER: usize = 17;

#[derive(Clone, Copy, PartialEq)]
pub enum Key<'a> {
    Root(&'a Path),
    /// Any folder above the root.
    Under(&'a Path),
    /// The root, relative to the home folder.
    InHome(&'a Path),
    /// The inode of the root, of a checkout or of the repository's own folder.
    Inode(u64),
    /// A remote or a commit.
    Lineage(&'a str),
}

impl<'a> Key<'a> {
    pub fn of_folder(folder: FolderId) -> Self {
        Self::Inode(folder.inode)
    }

    pub fn of_lineage(lineage: &'a Lineage) -> impl Iterator<Item = Self> {
        lineage.remotes.iter().chain(&lineage.commit).map(|mark| Self::Lineage(mark))
    }

    pub fn of_instance(instance: &'a Instance) -> Vec<Self> {
        let root = &instance.root;
        let seen = &instance.record.seen;
        let mut keys = vec![Self::Root(root)];
        keys.extend(root.ancestors().skip(1).map(Self::Under));
        keys.extend(instance.record.home().and_then(|home| root.strip_prefix(home).ok()).map(Self::InHome));
        let folders = seen.identity.iter().chain(&seen.checkouts).chain(&seen.main_checkout);
        keys.extend(folders.map(|folder| Self::of_folder(folder.id)));
        keys.extend(seen.replaced.map(Self::of_folder));
        keys.extend(seen.lineage.iter().flat_map(Self::of_lineage));
        keys
    }

    fn word(self) -> String {
        let tagged = |tag: &[u8], path: &Path| [tag, path.as_os_str().as_encoded_bytes()].concat();
        let bytes = match self {
            Self::Root(path) => tagged(b"root ", path),
            Self::Under(path) => tagged(b"under ", path),
            Self::InHome(path) => tagged(b"home ", path),
            Self::Inode(inode) => format!("inode {inode}").into(),
            Self::Lineage(mark) => format!("lineage {mark}").into(),
        };
        format!(" {}", short_digest(&bytes))
    }
}

fn line(instance: &Instance) -> String {
    format!("\n{}{}", instance.id, Key::of_instance(instance).into_iter().map(Key::word).collect::<String>())
}

fn id_in(line: &[u8]) -> Option<Id> {
    Id::parse(str::from_utf8(line.get(..16)?).ok()?)
}

impl Store {
    /// The instances that have any of these keys: the live ones, then those in the trash that may
    /// come back. A folder or record that cannot be read is left out. No deletion rests on that: commands that
    /// delete list the folders themselves, and fail where they cannot.
    pub fn find(&self, keys: &[Key]) -> Vec<Instance> {
        let has_key = |instance: &Instance| Key::of_instance(instance).iter().any(|key| keys.contains(key));
        let index = self.complete_index().0;
        let mut ids = BTreeSet::new();
        for word in keys.iter().map(|key| key.word()) {
            let line_start = |hit| memchr::memrchr(b'\n', &index[..hit]).map_or(0, |newline| newline + 1);
            ids.extend(memchr::memmem::find_iter(&index, &word).filter_map(|hit| id_in(&index[line_start(hit)..])));
        }
        let trash = if ids.is_empty() { Vec::new() } else { self.trash().unwrap_or_default() };
        let trashed = trash.into_iter().filter(|entry| ids.contains(&entry.id) && entry.may_return());
        let dirs = ids.iter().map(|&id| self.instance_dir(id)).chain(trashed.map(|entry| entry.dir));
        dirs.filter(|dir| self.sees(dir)).filter_map(|dir| Instance::load(&dir).ok()).filter(has_key).collect()
    }

    /// Lists an instance under the keys that its record is about to have.
    pub fn index(&self, instance: &Instance) -> io::Result<()> {
        self.append_to_index(line(instance).as_bytes())
    }

    /// Runs `change`, which adds a listed instance to `instances/` or takes one out, and keeps the index
    /// marked as complete.
    pub fn change_instances<T>(&self, _lock: &Lock, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let (index, missing_from) = self.complete_index();
        let is_complete = self.append_to_index(&index[missing_from..]).is_ok();
        let changed = change()?;
        if is_complete {
            // Only a cache: if this write fails, the next search compares it with the folder.
            _ = self.open_index(false).and_then(|mut file| file.write_all(self.header().as_bytes()));
        }
        Ok(changed)
    }

    /// The same without a wait for the store's lock, which only keeps the index marked as complete.
    pub fn change_instances_soon<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match Lock::take(&self.dir, Access::Exclusive, &LockBudget::none()) {
            Ok(Some(lock)) => self.change_instances(&lock, change),
            _ => change(),
        }
    }

    /// Drops the lines of instances that are gone.
    #[expect(clippy::disallowed_methods, reason = "it is only a cache")]
    pub fn rebuild_index(&self, lock: &Lock) -> io::Result<()> {
        let (index, _) = self.complete_index();
        let present: HashSet<_> = self.live_and_trashed_dirs()?.iter().filter_map(|dir| Id::at(dir)).collect();
        let lines = index.split(|&byte| byte == b'\n').filter_map(id_in).count();
        if lines > 2 * present.len() {
            fs::remove(&self.index_file())?;
        }
        self.change_instances(lock, || Ok(()))
    }

    /// The file's content with lines added for the instances that it lacks, and where those begin.
    fn complete_index(&self) -> (Vec<u8>, usize) {
        let mut index = fs::read_with_metadata(&self.index_file(), 1 << 28).map(|read| read.0).unwrap_or_default();
        let stored = index.len();
        if !index.starts_with(self.header().as_bytes()) {
            let listed: HashSet<_> = index.split(|&byte| byte == b'\n').filter_map(id_in).collect();
            let dirs = self.instance_dirs().into_iter().flatten();
            let dirs = dirs.chain(self.trash().into_iter().flatten().map(|entry| entry.dir));
            for dir in dirs.filter(|dir| Id::at(dir).is_some_and(|id| !listed.contains(&id))) {
                index.extend(Instance::load(&dir).iter().flat_map(|instance| line(instance).into_bytes()));
            }
        }
        (index, stored)
    }

    fn append_to_index(&self, lines: &[u8]) -> io::Result<()> {
        let mut file = self.open_index(true)?;
        let room_for_header = if file.metadata()?.len() == 0 { &[b'#'; HEADER][..] } else { &[] };
        file.write_all(&[room_for_header, lines].concat())
    }

    fn open_index(&self, append: bool) -> io::Result<fs_err::File> {
        fs::open_to_write(&self.index_file(), fs_err::OpenOptions::new().append(append))
    }

    fn header(&self) -> String {
        format!("#{:016x}", fs::stamp_at(&self.instances_dir()).unwrap_or(0))
    }

    pub(super) fn index_file(&self) -> PathBuf {
        self.dir.join("instances.index")
    }
}
