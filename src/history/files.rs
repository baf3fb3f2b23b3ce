//! Copying plain files onto whatever the destination already has.

use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Run;
use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path;

/// What happens where both sides have a file, and neither version just continues the other.
#[derive(Clone, Copy)]
pub enum Clash {
    /// The source's is added as `NAME.from-<id>.EXT`.
    KeepBoth,
    /// For the files that Claude keeps beside a conversation, and for caches.
    LaterWins,
}

enum Relation {
    /// The destination starts with all of the source.
    Contained,
    Extends,
    Differs,
}

impl Run<'_> {
    /// Copies a file or folder, if it exists, and returns how many files that added or replaced.
    pub(super) fn copy_tree(&mut self, from: &Path, to: &Path, clash: Clash) -> io::Result<usize> {
        self.handled.insert(from.into());
        let (mut pending, mut copied) = (vec![(from.to_owned(), to.to_owned())], 0);
        while let Some((source, destination)) = pending.pop() {
            // A link at the top is the user's way to keep the folder elsewhere.
            let metadata = if source == from { fs_err::metadata(&source) } else { fs_err::symlink_metadata(&source) };
            let step = metadata.optional().and_then(|metadata| match metadata.map(|metadata| metadata.file_type()) {
                None => Ok(false),
                Some(kind) if kind.is_dir() => {
                    for entry in fs::entries(&source)?.into_iter().filter(|entry| !draft::is_draft(entry)) {
                        let counterpart = destination.join(entry.file_name().unwrap_or_default());
                        pending.push((entry, counterpart));
                    }
                    Ok(false)
                }
                Some(kind) if kind.is_symlink() => self.copy_link(&source, &destination),
                Some(kind) if kind.is_file() => self.copy_file(&source, &destination, clash),
                Some(_) => {
                    self.report.left.push((source.clone(), "not a regular file"));
                    Ok(false)
                }
            });
            copied += usize::from(self.report.attempt(step)? == Some(true));
        }
        Ok(copied)
    }

    pub(super) fn copy_link(&self, from: &Path, to: &Path) -> io::Result<bool> {
        let is_new = to.symlink_metadata().is_err();
        if is_new && !self.transfer.dry_run {
            fs::create_private_dir(to.parent().unwrap_or(to))?;
            fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
        }
        Ok(is_new)
    }

    fn copy_file(&self, from: &Path, to: &Path, clash: Clash) -> io::Result<bool> {
        let (mut source, metadata) = fs::open(from)?;
        if original_name(to).is_some_and(|original| matches!(compare(from, &original), Ok(Relation::Contained))) {
            return Ok(false);
        }
        let (mut target, mut attempt) = (to.to_owned(), 0);
        let existing = loop {
            let Some(existing) = fs_err::metadata(&target).optional()? else { break None };
            match (compare(from, &target)?, clash) {
                (Relation::Contained, _) => return Ok(false),
                (Relation::Extends, _) => break Some(existing),
                (Relation::Differs, Clash::LaterWins) if metadata.modified()? > existing.modified()? => {
                    break Some(existing);
                }
                (Relation::Differs, Clash::LaterWins) => return Ok(false),
                (Relation::Differs, Clash::KeepBoth) => attempt += 1,
            }
            target = self.second_name(to, attempt);
        };
        self.write(&target, existing.as_ref(), &metadata, |draft| io::copy(&mut source, draft).map(drop))?;
        Ok(true)
    }

    /// `NAME.from-<id>.EXT`, with a number from the second attempt on.
    pub(super) fn second_name(&self, file: &Path, attempt: usize) -> PathBuf {
        let number = if attempt > 1 { format!("-{attempt}") } else { String::new() };
        let marked = file.with_extension(format!("from-{}{number}", self.transfer.from.label));
        marked.with_added_extension(file.extension().unwrap_or_default())
    }

    /// Writes a file with the mode and mtime of its source. It replaces only the very file that was
    /// compared, since Claude may be appending to it.
    pub(super) fn write(
        &self,
        target: &Path,
        replaces: Option<&Metadata>,
        source: &Metadata,
        content: impl FnOnce(&mut Draft) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.transfer.dry_run {
            return Ok(());
        }
        fs::create_private_dir(target.parent().unwrap_or(target))?;
        let mut draft = if replaces.is_some() { Draft::revise(target)? } else { Draft::new(target, source.mode())? };
        content(&mut draft)?;
        draft.keep_mtime(source)?;
        let Some(compared) = replaces else { return draft.create() };
        draft.sync()?;
        if fs::stamp(&fs_err::metadata(target)?) != fs::stamp(compared) {
            return Err(fs::error(target, ErrorKind::ResourceBusy, "changed while it was being compared"));
        }
        draft.replace().map(drop)
    }
}

/// For `NAME.from-<id>.EXT`, `NAME.EXT`: where it came from, it must not arrive as a third copy.
fn original_name(file: &Path) -> Option<PathBuf> {
    let (stem, _) = path::name(file).rsplit_once(".from-")?;
    Some(file.with_file_name(stem).with_added_extension(file.extension()?))
}

fn compare(source: &Path, destination: &Path) -> io::Result<Relation> {
    let (mut source, mut destination) = (BufReader::new(fs::open(source)?.0), BufReader::new(fs::open(destination)?.0));
    loop {
        let (theirs, ours) = (source.fill_buf()?, destination.fill_buf()?);
        let length = theirs.len().min(ours.len());
        if length == 0 {
            return Ok(if theirs.is_empty() { Relation::Contained } else { Relation::Extends });
        }
        if theirs[..length] != ours[..length] {
            return Ok(Relation::Differs);
        }
        source.consume(length);
        destination.consume(length);
    }
}
