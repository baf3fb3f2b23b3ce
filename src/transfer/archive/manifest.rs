//! What a backup says of its parts, and how large it may be.

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::claude::entries::STATE;
use crate::model::{Id, Lineage, Rename};
use crate::os::fs::{self, Optional};
use crate::os::path::exact;
use crate::store::{FormerRules, InstanceKey, LastSeen};
use crate::transfer::config_dir::ConfigDir;
use crate::user_state::servers;

pub const MANIFEST: &str = "claudebox-backup.json";
const FORMAT: u32 = 1;
const MOST_FILES: u64 = 2_000_000;
const MOST_BYTES: u64 = 256 << 30;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub parts: Vec<BackupPart>,
}

/// One instance's history, or what a base had of one project beyond that.
#[derive(Serialize, Deserialize)]
pub struct BackupPart {
    /// Its folder in the archive.
    #[serde(with = "exact")]
    pub folder: PathBuf,
    /// `None` for a part of a base.
    pub instance: Option<Id>,
    #[serde(with = "exact")]
    pub root: PathBuf,
    /// Canonical, as the root is.
    #[serde(with = "exact")]
    pub home: PathBuf,
    /// The config dir that its transcripts name.
    #[serde(with = "exact")]
    pub known_as: PathBuf,
    #[serde(flatten)]
    pub key: InstanceKey,
    pub lineage: Option<Lineage>,
    /// Seconds since 1970.
    pub last_launched: u32,
    /// Where its project was last seen, by which the same machine knows it again after a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<LastSeen>,
    /// How the project had moved since its last launch, when the backup was made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Rename>,
    /// What rules gave its project, which the config on another machine may not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<FormerRules>,
}

impl Manifest {
    pub fn of(parts: Vec<BackupPart>) -> Self {
        Self { format: FORMAT, parts }
    }

    /// That of an unpacked backup, if `dir` is one.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct BackupFormat {
            format: u32,
        }
        let Some((bytes, _)) = fs::read_with_metadata(&dir.join(MANIFEST), 256 << 20).optional()? else {
            return Ok(None);
        };
        let BackupFormat { format } = serde_json::from_slice(&bytes).context(MANIFEST)?;
        ensure!(format <= FORMAT, "it has format {format}, which needs a newer claudebox");
        let manifest: Self = serde_json::from_slice(&bytes).context(MANIFEST)?;
        for BackupPart { folder, root, moves, .. } in &manifest.parts {
            ensure!(stays_inside(folder) && dir.join(folder).is_dir(), "it lacks its part {}", folder.display());
            for root in moves.iter().map(|moved| &moved.to).chain([root]) {
                ensure!(
                    root.strip_prefix("/").is_ok_and(stays_inside),
                    "{} cannot be a project's root",
                    root.display()
                );
            }
        }
        Ok(Some(manifest))
    }
}

impl BackupPart {
    /// As the source of a copy, with its files at `dir`.
    pub fn at(&self, dir: PathBuf) -> ConfigDir {
        ConfigDir {
            known_as: self.known_as.clone(),
            label: self.instance.map_or("base".into(), |id| id.to_string()),
            root: Some(self.root.clone()),
            base: Some(self.key.base.dir().into()),
            private_servers: Some(servers::aside_in(&dir)),
            has_links: false,
            state_file: dir.join(STATE),
            ..ConfigDir::base(&Base::Custom(dir))
        }
    }
}

pub fn stays_inside(relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Counts entries against the limits. Writing keeps to them too, so that every backup can be restored.
#[derive(Default)]
pub struct Limits {
    files: u64,
    pub bytes: u64,
}

impl Limits {
    pub fn add(&mut self, bytes: u64) -> io::Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(bytes));
        if self.files > MOST_FILES || self.bytes > MOST_BYTES {
            let limits = format!("a backup holds at most {MOST_FILES} files and {} GiB", MOST_BYTES >> 30);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, limits));
        }
        Ok(())
    }
}
