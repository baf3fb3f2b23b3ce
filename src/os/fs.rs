//! Reading, creating and removing files that may be anything: missing, huge, or a FIFO.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{FileType, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use fs_err::os::unix::fs::OpenOptionsExt;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::owner;

/// The size limit for the config, the settings and our own records.
pub const SMALL: u64 = 1 << 20;

/// Tells "absent" from "cannot tell".
pub trait Optional<T> {
    fn optional(self) -> io::Result<Option<T>>;
}

impl<T> Optional<T> for io::Result<T> {
    fn optional(self) -> io::Result<Option<T>> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// An error that names its file.
pub fn error(path: &Path, kind: ErrorKind, cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(kind, format!("{}: {cause}", path.display()))
}

/// Opens a regular file. Anything else is an error, and never a wait.
pub fn open(path: &Path) -> io::Result<(fs_err::File, Metadata)> {
    let file = fs_err::OpenOptions::new().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(error(path, ErrorKind::InvalidData, "not a regular file"));
    }
    Ok((file, metadata))
}

/// Reads a regular file of at most `limit` bytes, with its metadata from just before.
pub fn read_with_metadata(path: &Path, limit: u64) -> io::Result<(Vec<u8>, Metadata)> {
    let (file, metadata) = open(path)?;
    if metadata.len() > limit {
        let cause = format!("larger than the limit of {} MiB", limit >> 20);
        return Err(error(path, ErrorKind::InvalidData, cause));
    }
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(metadata.len() as usize);
    reserved.map_err(|e| error(path, ErrorKind::OutOfMemory, e))?;
    let read = file.into_file().take(metadata.len()).read_to_end(&mut bytes);
    read.map_err(|e| error(path, e.kind(), e))?;
    Ok((bytes, metadata))
}

pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    Ok(read_with_metadata(path, SMALL)?.0)
}

/// Reads a small JSON file, if it is there.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let Some(bytes) = read_small(path).optional()? else { return Ok(None) };
    serde_json::from_slice(without_bom(&bytes)).map(Some).with_context(|| path.display().to_string())
}

/// Reads a record that claudebox writes afresh when it is missing or damaged. One that cannot be read is an error.
pub fn read_record<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match read_small(path).optional() {
        Err(e) if e.kind() == ErrorKind::InvalidData => Ok(None),
        bytes => Ok(bytes?.and_then(|bytes| serde_json::from_slice(without_bom(&bytes)).ok())),
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// A number that changes whenever the file does.
pub fn stamp(m: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (m.dev(), m.ino(), m.len(), m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()).hash(&mut hasher);
    hasher.finish()
}

/// The stamp of the file at `path`, or 0 if there is none.
pub fn stamp_at(path: &Path) -> io::Result<u64> {
    Ok(fs_err::metadata(path).optional()?.as_ref().map_or(0, stamp))
}

/// When the file, or its name, was last changed. Unlike the mtime, no program can set it back.
pub fn ctime(m: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(m.ctime().max(0).unsigned_abs(), m.ctime_nsec() as u32)
}

pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Like [`Path::is_dir`], but "cannot tell" is an error.
pub fn is_dir(path: &Path) -> io::Result<bool> {
    Ok(fs_err::metadata(path).optional()?.is_some_and(|metadata| metadata.is_dir()))
}

/// Like [`Path::is_file`], but "cannot tell" is an error.
pub fn is_file(path: &Path) -> io::Result<bool> {
    Ok(fs_err::metadata(path).optional()?.is_some_and(|metadata| metadata.is_file()))
}

/// Like [`Path::is_symlink`], but "cannot tell" is an error.
pub fn is_link(path: &Path) -> io::Result<bool> {
    Ok(fs_err::symlink_metadata(path).optional()?.is_some_and(|metadata| metadata.is_symlink()))
}

/// Whether anything has this name, even a link that leads nowhere. "Cannot tell" is an error.
pub fn exists(path: &Path) -> io::Result<bool> {
    Ok(fs_err::symlink_metadata(path).optional()?.is_some())
}

/// Whether macOS made a file of this name by itself, for Finder's view of a folder or for another file's
/// attributes. No listing or walk here shows such a file.
pub fn is_macos_litter(name: &OsStr) -> bool {
    name == ".DS_Store" || name.as_encoded_bytes().starts_with(b"._")
}

fn is_litter(entry: &fs_err::DirEntry) -> bool {
    is_macos_litter(&entry.file_name()) && entry.file_type().is_ok_and(|kind| kind.is_file())
}

/// A missing folder has no entries.
fn read_dir(dir: &Path) -> io::Result<impl Iterator<Item = io::Result<fs_err::DirEntry>>> {
    Ok(fs_err::read_dir(dir).optional()?.into_iter().flatten().filter(|entry| !entry.as_ref().is_ok_and(is_litter)))
}

/// The entries of a folder, sorted. A missing folder has none.
pub fn entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// Empty where the folder cannot be listed, as `/home` often cannot.
pub fn subfolders(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// The entries directly inside a folder, each with its own type and not that of a link's target.
pub type Listing = BTreeMap<OsString, FileType>;

pub fn list(dir: &Path) -> io::Result<Listing> {
    read_dir(dir)?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
}

/// Creates a folder and its missing parents for the owner alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let create = || std::fs::DirBuilder::new().mode(0o700).create(dir);
    let mut created = create();
    if let Some(parent) = dir.parent()
        && created.as_ref().is_err_and(|e| e.kind() == ErrorKind::NotFound)
    {
        create_private_dir(parent)?;
        created = create();
    }
    match created {
        Ok(()) => owner::pass_on(dir),
        Err(_) if dir.is_dir() => {}
        Err(e) => return Err(error(dir, e.kind(), e)),
    }
    Ok(())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link).map(|()| owner::pass_on(link))
}

/// Opens a private file for writing in place, creating it if need be. For caches and logs, which may
/// be torn; all else goes through a draft.
pub fn open_to_write(path: &Path, options: &mut fs_err::OpenOptions) -> io::Result<fs_err::File> {
    let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOFOLLOW;
    options.write(true).create(true).mode(0o600).custom_flags(flags).open(path).inspect(|_| owner::pass_on(path))
}

/// Everything under `top`, parents first, with errors that name their path. Only `top` may be a link to
/// a folder. What vanishes meanwhile is left out.
pub fn walk(top: &Path) -> impl Iterator<Item = io::Result<walkdir::DirEntry>> + use<> {
    let is_shown = |entry: &walkdir::DirEntry| !(entry.file_type().is_file() && is_macos_litter(entry.file_name()));
    WalkDir::new(top)
        .into_iter()
        .filter_entry(is_shown)
        .filter_map(|entry| entry.map_err(io::Error::from).optional().transpose())
}

pub fn is_denied(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied
}

/// Whether an error is the file's own, and will come again: it is out of reach, or makes no sense. Any other may be a
/// fault of the disk, and says nothing of the file.
pub fn is_unusable(error: &io::Error) -> bool {
    is_denied(error) || error.kind() == ErrorKind::InvalidData
}

/// Whether an error means that every further write would fail too.
pub fn is_out_of_room(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem | FileTooLarge)
}

/// The distance between two times, whichever is first.
pub fn time_between(a: SystemTime, b: SystemTime) -> Duration {
    a.duration_since(b).unwrap_or_else(|earlier| earlier.duration())
}

/// Removes a folder in which [`entries`] finds nothing, and fails on anything else.
#[expect(clippy::disallowed_methods, reason = "what macOS leaves in a folder is nobody's data")]
pub fn remove_empty_dir(dir: &Path) -> io::Result<()> {
    if !dir.is_symlink() && entries(dir)?.is_empty() {
        for litter in fs_err::read_dir(dir)?.flatten().filter(is_litter) {
            fs_err::remove_file(litter.path())?;
        }
    }
    fs_err::remove_dir(dir)
}

/// Removes whatever is at `path`, read-only folders included. Never follows a link.
#[expect(clippy::disallowed_methods, reason = "clippy.toml disallows this function in turn")]
pub fn remove(path: &Path) -> io::Result<()> {
    let Some(metadata) = fs_err::symlink_metadata(path).optional()? else { return Ok(()) };
    if !metadata.is_dir() {
        return fs_err::remove_file(path).optional().map(drop);
    }
    if std::fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    let mut locked_out = vec![path.to_owned()];
    while let Some(dir) = locked_out.pop() {
        // If this does not help, the removal below says why.
        _ = std::fs::set_permissions(&dir, Permissions::from_mode(0o700));
        let inside = WalkDir::new(dir).min_depth(1).max_depth(1).into_iter().flatten();
        locked_out.extend(inside.filter(|entry| entry.file_type().is_dir()).map(|entry| entry.into_path()));
    }
    fs_err::remove_dir_all(path).optional().map(drop)
}
