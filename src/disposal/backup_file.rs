//! Putting a new backup in the place of an earlier one, which goes only if the new one has all of it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::transfer::archive::Holdings;

pub struct BackupFile {
    pub path: PathBuf,
    earlier: Option<Holdings>,
    /// That of the file when it was read.
    stamp: u64,
}

/// An earlier backup that has been given another name.
pub struct KeptBackup {
    pub path: PathBuf,
    /// Its files with something that the new backup lacks.
    pub only_there: Vec<PathBuf>,
}

impl BackupFile {
    /// Fails if something other than a backup is there.
    pub fn at(file: &Path) -> io::Result<Self> {
        let path = path::resolve(file);
        let stamp = fs::stamp_at(&path)?;
        let mut earlier = None;
        if fs::open(&path).optional()?.is_some_and(|(_, existing)| existing.len() > 0) {
            let cause = "exists, and is not an earlier backup; give another name";
            earlier = Some(Holdings::of(&path)?.ok_or_else(|| fs::error(&path, ErrorKind::AlreadyExists, cause))?);
        }
        Ok(Self { path, earlier, stamp })
    }

    pub fn has_an_earlier_backup(&self) -> bool {
        self.earlier.is_some()
    }

    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn draft(&self) -> io::Result<Draft> {
        draft::clear_abandoned(self.dir());
        Draft::new(&self.path, 0o600)
    }

    /// The user has agreed that the earlier backup goes, whatever it holds.
    pub fn replace_regardless(self, draft: Draft) -> io::Result<()> {
        draft.replace().map(drop)
    }

    pub fn replace(self, mut draft: Draft) -> io::Result<Option<KeptBackup>> {
        draft.sync()?;
        let only_there = self.earlier.map_or(Ok(Vec::new()), |earlier| earlier.beyond(draft.path()))?;
        if fs::stamp_at(&self.path)? != self.stamp {
            let cause = "was changed by another program meanwhile, and stays as it is; run this again";
            return Err(fs::error(&self.path, ErrorKind::ResourceBusy, cause));
        }
        let mut kept = None;
        if !only_there.is_empty() {
            // A hard link would leave no moment without the file, but a FAT stick has none.
            let path = free_dated_name(&self.path)?;
            fs_err::rename(&self.path, &path)?;
            kept = Some(KeptBackup { path, only_there });
        }
        draft.replace()?;
        Ok(kept)
    }
}

/// `all.2026-03-31.tgz` for an `all.tgz` that was written on that day, and then `all.2026-03-31-2.tgz`.
fn free_dated_name(file: &Path) -> io::Result<PathBuf> {
    let written = Timestamp::try_from(fs_err::metadata(file)?.modified()?).unwrap_or(Timestamp::MAX);
    let day = TimeZone::system().to_datetime(written).date();
    let (stem, extension) = match file.extension() {
        _ if path::name(file).ends_with(".tar.gz") => (file.with_extension("").with_extension(""), "tar.gz".as_ref()),
        extension => (file.with_extension(""), extension.unwrap_or_default()),
    };
    let mut date = day.to_string();
    let mut number = 1;
    loop {
        let dated = stem.with_added_extension(date).with_added_extension(extension);
        if !fs::exists(&dated)? {
            return Ok(dated);
        }
        number += 1;
        date = format!("{day}-{number}");
    }
}
