//! Files that appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempPath;

use super::fs::error;
use super::{owner, path, process, signal};

/// Followed by the writer's pid, so that an abandoned draft can be told from one in progress.
const PREFIX: &str = ".claudebox-draft-";

/// This process's drafts. An interruption takes the lock for good, so that none appears after it has cleared them.
static IN_PROGRESS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// From now on, Ctrl-C discards the drafts in progress. See [`signal::before_interruption`] for when to call this.
#[expect(clippy::disallowed_methods, reason = "a draft is only ever a copy")]
pub fn discard_at_interruption() -> io::Result<()> {
    signal::before_interruption(|| {
        let drafts = IN_PROGRESS.lock();
        // A draft that cannot be removed is cleared by a later run, as after a kill.
        drafts.iter().for_each(|draft| _ = super::fs::remove(draft));
        drafts
    })
}

/// A draft's place in [`IN_PROGRESS`].
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        IN_PROGRESS.lock().remove(&self.0);
    }
}

/// A private folder for files that are needed for a while. Dropping it removes it.
pub struct DraftFolder(Listed);

impl DraftFolder {
    pub fn inside(parent: &Path) -> io::Result<Self> {
        let dir = unused_name_beside(&parent.join("folder"));
        let mut drafts = IN_PROGRESS.lock();
        super::fs::create_private_dir(&dir)?;
        drafts.insert(dir.clone());
        Ok(Self(Listed(dir)))
    }

    pub fn path(&self) -> &Path {
        &self.0.0
    }

    /// Creates a new file with exactly this mode, and the folders above it.
    pub fn create_file(&self, relative: &Path, mode: u32) -> io::Result<fs_err::File> {
        let path = self.path().join(relative);
        let _not_interrupted = IN_PROGRESS.lock();
        super::fs::create_private_dir(path.parent().unwrap_or(&path))?;
        let file = fs_err::File::create_new(&path)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(file)
    }
}

impl Drop for DraftFolder {
    #[expect(clippy::disallowed_methods, reason = "a draft is only ever a copy")]
    fn drop(&mut self) {
        // If this fails, `--gc` removes the folder later.
        _ = super::fs::remove(self.path());
    }
}

/// The next content of a file, written beside it. Dropping a draft discards it.
pub struct Draft {
    file: BufWriter<File>,
    temp: TempPath,
    target: PathBuf,
    _listed: Listed,
}

impl Draft {
    pub fn new(target: &Path, mode: u32) -> io::Result<Self> {
        let mut drafts = IN_PROGRESS.lock();
        let (file, temp) = beside(target, |builder, dir| builder.tempfile_in(dir))?.into_parts();
        drafts.insert(temp.to_path_buf());
        drop(drafts);
        let _listed = Listed(temp.to_path_buf());
        owner::pass_on(&temp);
        let draft = Self { file: BufWriter::with_capacity(1 << 17, file), temp, target: target.into(), _listed };
        let permissions = Permissions::from_mode(mode & 0o777);
        draft.file.get_ref().set_permissions(permissions).map_err(named(target))?;
        Ok(draft)
    }

    /// A draft of somebody else's file: it goes through links and keeps the mode.
    pub fn revise(target: &Path) -> io::Result<Self> {
        let mode = target.metadata().map_or(0o600, |metadata| metadata.permissions().mode());
        Self::new(&path::resolve(target), mode)
    }

    /// Where the content is until the draft takes its place.
    pub fn path(&self) -> &Path {
        &self.temp
    }

    pub fn keep_mtime(&mut self, source: &Metadata) -> io::Result<()> {
        self.flush()?;
        self.file.get_ref().set_modified(source.modified()?).map_err(named(&self.target))
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.get_ref().sync_data().map_err(named(&self.target))
    }

    /// Takes the target's place, once the content is on disk.
    pub fn replace(mut self) -> io::Result<Metadata> {
        self.sync()?;
        match self.temp.persist(&self.target) {
            Ok(()) => self.file.get_ref().metadata(),
            // Nothing can be renamed onto a mount point, such as a single file that a container has from its host.
            Err(e) if e.error.kind() == io::ErrorKind::ResourceBusy => overwrite(&self.target, &e.path),
            Err(e) => Err(e.error),
        }
        .map_err(named(&self.target))
    }

    /// Becomes the target, which must not exist.
    pub fn create(mut self) -> io::Result<()> {
        self.flush()?;
        self.temp.persist_noclobber(&self.target).map_err(|e| named(&self.target)(e.error))
    }
}

/// Gives `target` the content and mtime of `source`, in place.
fn overwrite(target: &Path, source: &Path) -> io::Result<Metadata> {
    let content = std::fs::read(source)?;
    let file = File::options().write(true).open(target)?;
    let old_length = file.metadata()?.len();
    // The part that needs new room goes first, so that a full disk leaves the old content whole.
    let (head, tail) = content.split_at(content.len().min(old_length as usize));
    if let Err(e) = file.write_all_at(tail, old_length) {
        file.set_len(old_length)?;
        return Err(e);
    }
    file.write_all_at(head, 0)?;
    file.set_len(content.len() as u64)?;
    // Only the file's owner may set this, and the content is what counts.
    _ = file.set_modified(source.metadata()?.modified()?);
    file.sync_data()?;
    file.metadata()
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(named(&self.target))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(named(&self.target))
    }
}

/// A draft that takes the place only of the very version that was compared, since Claude may be writing to it.
pub struct Replacement {
    draft: Draft,
    /// `None` if there was no file.
    compared: Option<Metadata>,
}

impl Replacement {
    /// A new file gets `mode`.
    #[expect(clippy::disallowed_methods, reason = "the caller has compared what this replaces")]
    pub fn of(target: &Path, compared: Option<Metadata>, mode: u32) -> io::Result<Self> {
        let draft = if compared.is_some() { Draft::revise(target)? } else { Draft::new(target, mode)? };
        Ok(Self { draft, compared })
    }

    pub fn finish(mut self) -> io::Result<()> {
        let Some(compared) = &self.compared else { return self.draft.create() };
        self.draft.sync()?;
        if super::fs::stamp_at(&self.draft.target)? != super::fs::stamp(compared) {
            return Err(error(&self.draft.target, io::ErrorKind::ResourceBusy, "changed while it was being compared"));
        }
        self.draft.replace().map(drop)
    }
}

impl std::ops::Deref for Replacement {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.draft
    }
}

impl std::ops::DerefMut for Replacement {
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.draft
    }
}

/// Replaces one of claudebox's own files, which only the user may read.
pub fn write(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = Draft::new(target, 0o600)?;
    draft.write_all(bytes)?;
    draft.replace().map(drop)
}

pub fn write_json(target: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    write(target, &serde_json::to_vec_pretty(value)?)
}

/// Points `link` at `target`, with no moment at which the link is missing.
pub fn relink(link: &Path, target: &Path) -> io::Result<()> {
    let create = |temp: &Path| std::os::unix::fs::symlink(target, temp);
    let temp = beside(link, |builder, dir| builder.make_in(dir, create))?;
    owner::pass_on(temp.path());
    temp.persist(link).map_err(|e| named(link)(e.error))
}

/// For a folder that is built beside its place, and is cleared like any draft if its writer is killed.
pub fn unused_name_beside(target: &Path) -> PathBuf {
    target.with_file_name(format!("{PREFIX}{}-{:08x}", std::process::id(), fastrand::u32(..)))
}

pub fn is_draft(path: &Path) -> bool {
    path::name(path).starts_with(PREFIX)
}

/// Whether `path` is a draft whose writer was killed.
pub fn is_abandoned(path: &Path) -> bool {
    let writer = || path::name(path).strip_prefix(PREFIX)?.split('-').next()?.parse().ok();
    writer().is_some_and(|pid| !process::lives(pid, None))
}

/// Removes what killed runs left directly inside `dir`, as far as it can.
#[expect(clippy::disallowed_methods, reason = "a draft is only ever a copy")]
pub fn clear_abandoned(dir: &Path) {
    let entries = super::fs::entries(dir).unwrap_or_default();
    entries.iter().filter(|entry| is_abandoned(entry)).for_each(|draft| _ = super::fs::remove(draft));
}

fn beside<T>(target: &Path, make: impl FnOnce(&tempfile::Builder, &Path) -> io::Result<T>) -> io::Result<T> {
    let prefix = format!("{PREFIX}{}-", std::process::id());
    make(tempfile::Builder::new().prefix(&prefix), target.parent().unwrap_or(target)).map_err(named(target))
}

fn named(target: &Path) -> impl Fn(io::Error) -> io::Error {
    move |e| error(target, e.kind(), format_args!("cannot write: {e}"))
}
