//! Unpacking an archive that may be cut, damaged or hostile, before anything is taken from it.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use fs_err::os::unix::fs::OpenOptionsExt;
use tar::EntryType;

use super::gzip;
use super::manifest::{Limits, MANIFEST, stays_inside};
use crate::os::{draft, fs, mount};
use crate::progress::Progress;

/// What may lie between two files. The tar reader holds a long name in memory, whatever its size.
const HEADERS: u64 = 1 << 20;

/// A folder that is removed when this is dropped.
pub struct Unpacked {
    pub dir: PathBuf,
}

impl Drop for Unpacked {
    #[expect(clippy::disallowed_methods, reason = "it only repeats the archive")]
    fn drop(&mut self) {
        // It is a draft, so `--gc` gets what stays.
        _ = fs::remove(&self.dir);
    }
}

impl Unpacked {
    /// Unpacks into the store, or into the nearest folder above it, so that a failure creates no store.
    pub fn new(file: &Path, store: &Path, progress: &dyn Progress) -> Result<Self> {
        let (file, metadata) = fs::open(file)?;
        let mut file = BufReader::with_capacity(1 << 17, progress.reading(file));
        ensure!(file.fill_buf()?.starts_with(&gzip::MAGIC), "it is not a gzipped tar");

        let parent = store.ancestors().find(|dir| dir.is_dir()).unwrap_or(store);
        draft::clear_abandoned(parent);
        let unpacked = Self { dir: draft::unused_name_beside(&parent.join("backup")) };
        fs::create_private_dir(&unpacked.dir)?;
        progress.start("unpacking", metadata.len());
        let allowance = Cell::new(HEADERS);
        let done = unpacked.fill(Rationed { content: MultiGzDecoder::new(file), allowance: &allowance }, &allowance);
        progress.finish();
        done.map(|()| unpacked)
    }

    fn fill(&self, content: impl Read, allowance: &Cell<u64>) -> Result<()> {
        let (mut archive, mut limits) = (tar::Archive::new(content), Limits::default());
        let room = mount::free_space(&self.dir).unwrap_or(u64::MAX);
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            ensure!(stays_inside(&name), "its entry {} leads outside", name.display());
            limits.add(entry.size())?;
            ensure!(limits.bytes <= room / 2, "No space left: a restore needs twice what the backup holds");
            allowance.set(entry.size() + HEADERS);
            match entry.header().entry_type() {
                EntryType::Regular => write(&mut entry, &self.dir.join(name))?,
                EntryType::Directory | EntryType::XGlobalHeader => {}
                _ => bail!("its entry {} is a link or a special file, which no backup has", name.display()),
            }
            allowance.set(HEADERS);
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        Ok(())
    }
}

/// Whether `file` is a backup of ours. The manifest comes last, so this reads it all.
pub fn is_backup(file: &Path) -> io::Result<bool> {
    let allowance = Cell::new(HEADERS);
    let content = MultiGzDecoder::new(BufReader::new(fs::open(file)?.0));
    let mut archive = tar::Archive::new(Rationed { content, allowance: &allowance });
    for entry in archive.entries()?.map_while(Result::ok) {
        if entry.path_bytes().as_ref() == MANIFEST.as_bytes() {
            return Ok(true);
        }
        allowance.set(entry.size().saturating_add(HEADERS));
    }
    Ok(false)
}

fn write(entry: &mut tar::Entry<impl Read>, to: &Path) -> Result<()> {
    let (time, mode) = (modified(entry)?, entry.header().mode()? & 0o777 | 0o600);
    fs::create_private_dir(to.parent().unwrap_or(to))?;
    let file = fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(to)?;
    let mut file = BufWriter::with_capacity(1 << 17, file);
    ensure!(io::copy(entry, &mut file)? == entry.size(), "it ends in the middle of a file");
    Ok(file.into_inner().map_err(io::Error::from)?.file().set_modified(time)?)
}

fn modified(entry: &mut tar::Entry<impl Read>) -> io::Result<SystemTime> {
    let whole_seconds = Duration::from_secs(entry.header().mtime()?);
    let exact = entry.pax_extensions()?.into_iter().flatten().flatten().find_map(|extension| {
        let (seconds, fraction) = extension.value().ok().filter(|_| extension.key() == Ok("mtime"))?.split_once('.')?;
        Duration::from_secs(seconds.parse().ok()?)
            .checked_add(Duration::from_nanos(format!("{fraction:0<9.9}").parse().ok()?))
    });
    Ok(UNIX_EPOCH.checked_add(exact.unwrap_or(whole_seconds)).unwrap_or(UNIX_EPOCH))
}

/// Fails once it has given more than its allowance.
struct Rationed<'a, R> {
    content: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause: &dyn std::fmt::Display| {
            io::Error::new(ErrorKind::InvalidData, format!("it is cut or damaged: {cause}"))
        };
        let bytes = self.content.read(buffer).map_err(|e| damaged(&e))?;
        let left = self.allowance.get().checked_sub(bytes as u64);
        self.allowance.set(left.ok_or_else(|| damaged(&"a header is too long"))?);
        Ok(bytes)
    }
}
