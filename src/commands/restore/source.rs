//! What `--restore` was given, as a list of pieces: a backup, a copied store, or a config dir.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::copied;
use super::piece::{Piece, renames};
use crate::commands::setup::SetupPlan;
use crate::commands::tally::Tally;
use crate::model::Rename;
use crate::os::draft::DraftFolder;
use crate::os::fs;
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::transfer::archive::{self, BackupPart, Manifest};

pub struct RestoreSource {
    /// The path that the user gave, or `stdin`.
    name: PathBuf,
    dir: PathBuf,
    /// A copied store or config dir has none.
    manifest: Option<Manifest>,
    _unpacked: Option<DraftFolder>,
}

impl RestoreSource {
    pub fn at(ws: Workspace, path: &Path) -> Result<Self> {
        if fs::is_dir(path).with_context(|| failure(path))? {
            return Self::new(path, resolve(path), None);
        }
        let (file, metadata) = fs::open(path).with_context(|| failure(path))?;
        ws.progress.as_one("unpacking", metadata.len(), |_| Self::unpack(ws, path, ws.progress.reading(file)))
    }

    pub fn unpack(ws: Workspace, name: &Path, content: impl Read) -> Result<Self> {
        let unpacked = archive::unpack(content, &ws.store.dir).with_context(|| failure(name))?;
        Self::new(name, unpacked.path().into(), Some(unpacked))
    }

    fn new(name: &Path, dir: PathBuf, unpacked: Option<DraftFolder>) -> Result<Self> {
        let (dir, manifest) = match Manifest::find(&dir).with_context(|| failure(name))? {
            Some((dir, manifest)) => (dir, Some(manifest)),
            None => (dir, None),
        };
        Ok(Self { name: name.into(), dir, manifest, _unpacked: unpacked })
    }

    pub fn has_setup(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.setup.is_some())
    }

    /// `None` if it holds no set-up.
    pub fn plan_setup(&self, ws: Workspace, given: &[Rename]) -> Result<Option<SetupPlan>> {
        let Some(setup) = self.manifest.as_ref().and_then(|manifest| manifest.setup.as_ref()) else { return Ok(None) };
        let renames = setup.homes.iter().flat_map(|home| renames(ws, home, given)).collect();
        SetupPlan::new(ws, &self.dir, setup, renames).map(Some)
    }

    /// `given` are the renames from `--map`.
    pub fn pieces(&self, ws: Workspace, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
        let dir = self.dir.as_path();
        if let Some(Manifest { parts, .. }) = &self.manifest {
            let piece = |part: &BackupPart| Piece::of_part(ws, part.clone(), dir.join(&part.folder), given);
            return Ok(parts.iter().map(piece).collect());
        }
        copied::pieces(ws, dir, given, tally)
    }

    /// The start of any error message about this source.
    pub fn failure(&self) -> String {
        failure(&self.name)
    }
}

fn failure(name: &Path) -> String {
    format!("nothing was restored from {}", name.display())
}
