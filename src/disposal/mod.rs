//! May it go? The one gate through which a user's data is deleted or replaced, always on [`Grounds`].
//! Without grounds, an instance goes to the [`trash`] and anything else stays.
//!
//! No deletion follows a link, and none takes an instance from under a launch. `clippy.toml` forbids the calls
//! that would get round this module.

#![expect(clippy::disallowed_methods, reason = "this is the gate")]

mod backup_file;
mod verify;

pub use backup_file::{BackupFile, KeptBackup};
pub use verify::{Verified, forecast, verify, verify_files, verify_mirror};

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::claude::lock;
use crate::claude::state::StateFile;
use crate::model::Id;
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};
use crate::os::lock::{Access, Lock};
use crate::os::path;
use crate::store::trash::Reason;
use crate::store::{OUR_DIR, Store};
use crate::transfer::{has_every_turn, prompts};

#[derive(Clone, Copy)]
pub enum Grounds<'a> {
    /// All that it holds is elsewhere too.
    Copied(&'a Verified),
    /// The user has seen it listed, and agreed.
    Confirmed(&'a Consent),
    /// Its time is up: in the trash, as a temporary instance, or because `--gc --now` waits for nothing.
    Expired,
    /// It was last written before this time, at which the period that was chosen for Claude's history begins.
    WrittenBefore(SystemTime),
    /// The inventory has it as a cache, a record of ours, or a stray copy of a secret.
    Derived,
}

/// The user's yes to a listing. It covers only what was listed.
#[derive(Default)]
pub struct Consent {
    listed: HashSet<PathBuf>,
}

impl Consent {
    /// `confirm` asks the user about a listing that names these paths. With a yes, they are covered from now on.
    pub fn ask<E>(
        &mut self,
        listed: impl IntoIterator<Item = PathBuf>,
        confirm: impl FnOnce() -> Result<bool, E>,
    ) -> Result<(), E> {
        if confirm()? {
            self.listed.extend(listed);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.listed.contains(path)
    }
}

impl Grounds<'_> {
    pub fn check(self, store: &Store, path: &Path) -> io::Result<()> {
        let (holds, otherwise) = match self {
            Self::Copied(verified) => (verified.covers(path)?, "has been used since it was copied"),
            Self::Confirmed(consent) => (consent.covers(path), "was not in the list that you agreed to"),
            Self::Expired => (path.parent().and_then(Path::parent) == Some(&store.dir), "is not an instance"),
            Self::WrittenBefore(time) => (fs_err::symlink_metadata(path)?.modified()? < time, "has just been used"),
            Self::Derived => (store.is_derived(path), "is not a file of ours"),
        };
        if holds { Ok(()) } else { Err(fs::error(path, ErrorKind::ResourceBusy, format!("{otherwise}, so it stays"))) }
    }
}

/// Deletes a file or a folder of the store.
pub fn delete(store: &Store, path: &Path, grounds: Grounds) -> io::Result<()> {
    delete_in(store, &store.dir, path, grounds)
}

/// Deletes what is at `path`, inside the config dir `top`. Of a link, only the link goes.
pub fn delete_in(store: &Store, top: &Path, path: &Path, grounds: Grounds) -> io::Result<()> {
    if fs_err::symlink_metadata(path).optional()?.is_none() {
        return Ok(());
    }
    refuse_links(top, path)?;
    grounds.check(store, path)?;
    fs::remove(path)
}

/// Deletes a folder of the store at one stroke, so that a kill cannot leave half of it looking whole.
pub fn delete_folder(store: &Store, dir: &Path, grounds: Grounds) -> io::Result<()> {
    let staged = store.new_staging_path()?;
    refuse_links(&store.dir, dir)?;
    refuse_links(&store.dir, &staged)?;
    grounds.check(store, dir)?;
    fs_err::rename(dir, &staged).optional()?;
    fs::remove(&staged)
}

/// The caller holds the instance's lock, and gives up the store's.
pub fn delete_instance(store: &Store, dir: &Path, grounds: Grounds, store_lock: Lock) -> io::Result<()> {
    let staged = store.new_staging_path()?;
    grounds.check(store, dir)?;
    take_away(store, dir, &staged, &store_lock)?;
    drop(store_lock);
    fs::remove(&staged)
}

/// The caller holds the instance's lock. This needs no grounds, since it can be undone.
pub fn trash(store: &Store, dir: &Path, reason: Reason, store_lock: &Lock) -> io::Result<()> {
    refuse_links(&store.dir, &dir.join(OUR_DIR))?;
    reason.record(dir)?;
    fs::create_private_dir(&store.trash_dir())?;
    take_away(store, dir, &store.place_in_trash(dir), store_lock)
}

fn take_away(store: &Store, dir: &Path, to: &Path, store_lock: &Lock) -> io::Result<()> {
    refuse_links(&store.dir, dir)?;
    refuse_links(&store.dir, to)?;
    let _no_backup_reads = store.lock_history(Access::Exclusive, &store.budget)?;
    store.change_instances(store_lock, || {
        fs_err::rename(dir, to)?;
        // A launch that has waited too long for the instance's lock goes on without it. It records its window
        // and then looks for the folder, so one of us sees the other.
        let id = Id::parse(path::name(dir));
        let windows = store.open_windows();
        if windows.is_ok_and(|windows| id.is_none_or(|id| !windows.contains_key(&id))) {
            return Ok(());
        }
        match fs_err::rename(to, dir) {
            Ok(()) => Err(fs::error(dir, ErrorKind::WouldBlock, "is in use")),
            // A launch has made a new instance in its place, and the window is in that one.
            Err(e) if e.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            Err(e) => Err(e),
        }
    })
}

/// Deletes a mirrored file that has been deleted on the other side, if it is still the version that both had.
pub fn delete_superseded(top: &Path, file: &Path, agreed: &Metadata) -> io::Result<()> {
    if link_above(top, file).is_some() || fs::stamp_at(file)? != fs::stamp(agreed) {
        return Ok(());
    }
    fs_err::remove_file(file)
}

/// Takes back a copy of a conversation whose move has failed, as long as the original has every turn of it.
pub fn withdraw_copy(top: &Path, copy: &Path, original: &Path) -> io::Result<()> {
    if link_above(top, copy).is_none() && has_every_turn(original, copy).optional()? == Some(true) {
        fs_err::remove_file(copy)?;
    }
    Ok(())
}

/// Removes a link, and nothing that is not one.
pub fn unlink(link: &Path) -> io::Result<()> {
    if link.is_symlink() { fs_err::remove_file(link).optional().map(drop) } else { Ok(()) }
}

/// The link through which the way from `top` to `path` leads, if it does. `top` itself may be one.
pub fn link_above<'p>(top: &Path, path: &'p Path) -> Option<&'p Path> {
    path.ancestors().skip(1).take_while(|dir| *dir != top && dir.starts_with(top)).filter(|dir| dir.is_symlink()).last()
}

fn refuse_links(top: &Path, path: &Path) -> io::Result<()> {
    match link_above(top, path) {
        Some(link) => Err(fs::error(link, ErrorKind::InvalidInput, "is a link, and nothing is deleted through one")),
        None => Ok(()),
    }
}

/// Rewrites a prompt history under Claude's lock, without the lines that `is_erased` picks.
pub fn erase_prompts(
    store: &Store,
    file: &Path,
    grounds: Grounds,
    is_erased: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let _lock = lock::take(file, &store.budget)?;
    grounds.check(store, file)?;
    let mut draft = Draft::revise(file)?;
    let mut is_changed = false;
    prompts::each_line(file, |line| {
        if is_erased(line) {
            is_changed = true;
            return Ok(());
        }
        prompts::write_line(&mut draft, line)
    })?;
    if is_changed { draft.replace().map(drop) } else { Ok(()) }
}

/// Rewrites a state file under Claude's lock, without what it has on these paths.
pub fn erase_project_entries(store: &Store, file: &Path, grounds: Grounds, paths: &[String]) -> io::Result<()> {
    let _lock = lock::take(file, &store.budget)?;
    grounds.check(store, file)?;
    let current = StateFile::read(file)?;
    let mut state = current.parse()?;
    let erased = state.remove_projects(|path| paths.iter().any(|erased| erased == path));
    if erased.is_empty() { Ok(()) } else { state.save(file).map(drop) }
}
