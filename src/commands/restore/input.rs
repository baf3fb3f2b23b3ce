//! What `--restore` was given, as a folder on disk.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::source;
use crate::commands::setup::SetupPlan;
use crate::model::Rename;
use crate::os::draft::DraftFolder;
use crate::os::fs;
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::transfer::archive::{self, Manifest};

pub struct RestoreSource {
    /// What the user knows it as.
    name: PathBuf,
    pub(super) dir: PathBuf,
    /// A copied store or config dir has none.
    pub(super) manifest: Option<Manifest>,
    _unpacked: Option<DraftFolder>,
}

impl RestoreSource {
    pub fn at(ws: Workspace, path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::new(path, resolve(path), None);
        }
        let (file, metadata) = fs::open(path).with_context(|| failure(path))?;
        ws.progress.as_one("unpacking", metadata.len(), |_| Self::unpack(ws, path, ws.progress.reading(file)))
    }

    pub fn from_stdin(ws: Workspace, stdin: impl Read) -> Result<Self> {
        Self::unpack(ws, Path::new("stdin"), stdin)
    }

    fn unpack(ws: Workspace, name: &Path, content: impl Read) -> Result<Self> {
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
        let renames = setup.homes.iter().flat_map(|home| source::renames(ws, home, given)).collect();
        SetupPlan::new(ws, &self.dir, setup, renames).map(Some)
    }

    /// The start of the message for a fault in it.
    pub fn failure(&self) -> String {
        failure(&self.name)
    }
}

fn failure(name: &Path) -> String {
    format!("nothing was restored from {}", name.display())
}
