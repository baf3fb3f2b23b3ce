//! Unpacking an archive that may be cut, damaged or hostile, before anything is taken from it.

use std::cell::Cell;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};
use tar::EntryType;

use super::gzip::{self, Decompressor};
use super::manifest::{Limits, MANIFEST, SETUP, stays_inside};
use crate::os::draft::{self, DraftFolder};
use crate::os::{fs, mount, path};

/// What may lie between two files. The tar reader holds a long name in memory, whatever its size.
const HEADERS: u64 = 1 << 20;
/// What may follow the end. `tar -b` and `dd` pad to a whole block of any size.
const PADDING: u64 = 1 << 30;
/// A tar is made of blocks of this size, and ends in two of zeros.
const BLOCK: u64 = 512;

/// Unpacks a tar, gzipped or not, into the store or else the nearest folder above it, so that a failure creates no store.
pub fn unpack(mut input: impl Read, store: &Path) -> Result<DraftFolder> {
    let mut start = Vec::new();
    input.by_ref().take(BLOCK).read_to_end(&mut start)?;
    let input = BufReader::with_capacity(1 << 17, start.as_slice().chain(input));
    let is_tar = start.get(257..262) == Some(b"ustar");
    let content: Box<dyn Read> = if start.starts_with(&gzip::MAGIC) {
        Box::new(Decompressor::new(input))
    } else if is_tar {
        Box::new(input)
    } else {
        bail!("it is not a gzipped tar, nor a plain one");
    };

    let parent = store.ancestors().find(|dir| dir.is_dir()).unwrap_or(store);
    // A restore that was killed before there was a store has left its files further up.
    store.ancestors().take(3).chain([parent]).for_each(draft::clear_abandoned);
    let folder = DraftFolder::inside(parent)?;
    let allowance = Cell::new(HEADERS);
    fill(&folder, Rationed { content, allowance: &allowance }, &allowance)?;
    Ok(folder)
}

fn fill(folder: &DraftFolder, content: impl Read, allowance: &Cell<u64>) -> Result<()> {
    let mut archive = tar::Archive::new(content);
    let mut limits = Limits::default();
    let room = mount::free_space(folder.path()).unwrap_or(u64::MAX);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        ensure!(stays_inside(&name), "its entry {} leads outside the backup", name.display());
        limits.add(entry.size())?;
        ensure!(limits.bytes <= room / 2, "No space left: a restore needs twice the backup's unpacked size free");
        allowance.set(entry.size() + HEADERS);
        match entry.header().entry_type() {
            EntryType::Regular => write(&mut entry, folder, &name)?,
            EntryType::Directory | EntryType::XGlobalHeader => {}
            _ => bail!("its entry {} is a link or a special file, which no backup has", name.display()),
        }
        allowance.set(HEADERS);
    }
    allowance.set(PADDING);
    // Gzip's checksum comes last. A plain tar has none, and only its end shows that it is whole.
    let rest = io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(rest >= BLOCK, "it is cut or damaged: it lacks the end of a tar");
    Ok(())
}

/// Visits each file of a gzipped tar, and returns whether that is a whole backup of ours.
pub(super) fn each_file(
    file: &Path,
    mut visit: impl FnMut(&Path, &mut dyn Read) -> io::Result<()>,
) -> io::Result<bool> {
    let allowance = Cell::new(HEADERS);
    let content = Decompressor::new(BufReader::with_capacity(1 << 17, fs::open(file)?.0));
    let mut archive = tar::Archive::new(Rationed { content, allowance: &allowance });
    for mut entry in archive.entries()?.map_while(Result::ok) {
        allowance.set(entry.size().saturating_add(HEADERS));
        let name = path::from_bytes(entry.path_bytes().into());
        if name == Path::new(MANIFEST) {
            return Ok(true);
        }
        if entry.header().entry_type().is_file() && visit(&name, &mut entry).is_err() {
            break;
        }
    }
    Ok(false)
}

fn write(entry: &mut tar::Entry<impl Read>, folder: &DraftFolder, name: &Path) -> Result<()> {
    let time = modified(entry)?;
    // Claude must be able to go on with a transcript, while a file of the set-up may well be read-only.
    let least_mode = if name.iter().any(|part| part == SETUP) { 0o400 } else { 0o600 };
    let file = folder.create_file(name, entry.header().mode()? & 0o775 | least_mode)?;
    let mut file = BufWriter::with_capacity(1 << 17, file);
    ensure!(io::copy(entry, &mut file)? == entry.size(), "it ends in the middle of a file");
    Ok(file.into_inner().map_err(io::Error::from)?.file().set_modified(time)?)
}

fn modified(entry: &mut tar::Entry<impl Read>) -> io::Result<SystemTime> {
    let whole_seconds = Duration::from_secs(entry.header().mtime()?);
    let extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
    let exact = extensions.filter(|extension| extension.key() == Ok("mtime")).find_map(|extension| {
        let (seconds, fraction) = extension.value().ok()?.split_once('.')?;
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
