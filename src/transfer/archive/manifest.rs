//! What a backup says of its parts, and how large it may be.

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::claude::entries::STATE;
use crate::claude::plugin::PluginList;
use crate::model::{Id, Lineage, Rename};
use crate::os::fs::{self, Optional};
use crate::os::path::{self, exact};
use crate::store::migrate::FormerRules;
use crate::store::{GivenSetting, InstanceKey, LastSeen};
use crate::transfer::config_dir::ConfigDir;
use crate::user_state::servers;

pub const MANIFEST: &str = "claudebox-backup.json";
/// The folder that holds the set-up.
pub const SETUP: &str = "setup";
pub const FORMAT: u32 = 1;
const MOST_FILES: u64 = 2_000_000;
const MOST_BYTES: u64 = 256 << 30;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub parts: Vec<BackupPart>,
    /// Releases that know nothing of it restore the history all the same, so it needs no new format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<SetupManifest>,
}

#[derive(Serialize, Deserialize)]
pub struct SetupManifest {
    /// The home folder: canonical, and then as `HOME` spelled it if that differs.
    #[serde(with = "exact::list")]
    pub homes: Vec<PathBuf>,
    pub folders: Vec<SetupFolder>,
}

/// A layer, or the set-up of a base.
#[derive(Serialize, Deserialize)]
pub struct SetupFolder {
    /// Its folder in the archive, which is missing if it had no files.
    #[serde(with = "exact")]
    pub folder: PathBuf,
    pub role: Role,
    /// Where it was.
    #[serde(with = "exact")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub plugins: PluginList,
    /// They are not in the tar, so that unpacking never has to create a link.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<SetupLink>,
}

#[derive(Serialize, Deserialize)]
pub struct SetupLink {
    /// Relative to the layer or the base.
    #[serde(with = "exact")]
    pub path: PathBuf,
    #[serde(with = "exact")]
    pub target: PathBuf,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The base of the projects that no rule gives another. Version 0.3.0 also packed those that `CLAUDE_CONFIG_DIR`
    /// had chosen for some launches.
    #[serde(alias = "other_base")]
    UsualBase,
    RuledBase,
    Layer,
}

impl SetupManifest {
    /// Where in the archive the config is, if there was one.
    pub fn config_file() -> PathBuf {
        Path::new(SETUP).join("config.toml")
    }
}

impl SetupFolder {
    pub fn new(role: Role, number: usize, path: &Path) -> Self {
        let name = match role {
            Role::UsualBase => "base".into(),
            Role::RuledBase | Role::Layer => folder_name(number, path),
        };
        Self {
            folder: Path::new(SETUP).join(name),
            role,
            path: path.into(),
            plugins: PluginList::default(),
            links: Vec::new(),
        }
    }
}

/// A name for what was at `path`, which any file system can hold.
pub fn folder_name(number: usize, path: &Path) -> String {
    format!("{number}-{:.40}", path::name(path).replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

/// One instance's history, or what a base had of one project beyond that.
#[derive(Clone, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<GivenSetting>,
    /// The same, in a backup by version 0.3.0.
    #[serde(default, skip_serializing)]
    pub rules: Option<FormerRules>,
    /// The `cleanupPeriodDays` in its base's settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep_days: Option<u64>,
}

impl Manifest {
    /// That of an unpacked backup, and its folder. One that was packed again may lie in a folder of its own.
    pub fn find(dir: &Path) -> Result<Option<(PathBuf, Self)>> {
        let mut dir = dir.to_owned();
        loop {
            if let Some(manifest) = Self::read(&dir)? {
                return Ok(Some((dir, manifest)));
            }
            match &fs::entries(&dir)?[..] {
                [only] if fs_err::symlink_metadata(only)?.is_dir() => dir = only.clone(),
                _ => return Ok(None),
            }
        }
    }

    fn read(dir: &Path) -> Result<Option<Self>> {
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
        manifest.check(dir)?;
        Ok(Some(manifest))
    }

    /// Refuses paths that no backup of ours has. `dir` is the unpacked backup.
    fn check(&self, dir: &Path) -> Result<()> {
        for BackupPart { folder, root, moves, .. } in &self.parts {
            ensure!(stays_inside(folder) && fs::is_dir(&dir.join(folder))?, "it lacks its part {}", folder.display());
            for root in moves.iter().map(|moved| &moved.to).chain([root]) {
                let is_plain = root.strip_prefix("/").is_ok_and(stays_inside);
                ensure!(is_plain, "{} cannot be a project's root", root.display());
            }
        }
        let Some(SetupManifest { homes, folders }) = &self.setup else { return Ok(()) };
        for SetupFolder { folder, .. } in folders {
            ensure!(folder.starts_with(SETUP) && stays_inside(folder), "{} leads outside the backup", folder.display());
        }
        for home in homes {
            ensure!(home.is_absolute(), "{} cannot be a home folder", home.display());
        }
        Ok(())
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
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        if self.files > MOST_FILES || self.bytes > MOST_BYTES {
            let limits = format!("a backup holds at most {MOST_FILES} files and {} GiB", MOST_BYTES >> 30);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, limits));
        }
        Ok(())
    }
}
