//! One project's `CLAUDE_CONFIG_DIR`, and our record of it.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Name;
use crate::claude::{Base, entries};
use crate::config::{MCP, Scope};
use crate::os::draft;
use crate::os::fs::{self, Optional};
use crate::os::path::{self, exact};
use crate::project::Identity;

pub const FORMAT: u32 = 1;
/// The root's bytes and a newline. Its mtime is the last launch.
pub const ROOT_FILE: &str = "project-root";
pub const OUR_DIR: &str = ".claudebox";
const META: &str = "instance.json";

pub fn is_our_entry(name: &str) -> bool {
    name == ROOT_FILE || name == OUR_DIR
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id([u8; 8]);

impl Id {
    pub fn of(root: &Path, name: Option<&Name>, base: &Base) -> Self {
        let custom = if let Base::Custom(dir) = base { dir } else { Path::new("") };
        let mut hasher = Sha256::new_with_prefix(root.as_os_str().as_encoded_bytes());
        if name.is_some() || matches!(base, Base::Custom(_)) {
            hasher.update(format!("\0{}\0", name.map_or("", |name| name)));
            hasher.update(custom.as_os_str().as_encoded_bytes());
        }
        let digest = hasher.finalize();
        Self(std::array::from_fn(|i| digest[i]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// The id in a name of the form `<id>` or `<id>-…`.
    pub fn at(path: &Path) -> Option<Self> {
        Self::parse(path::name(path).split('-').next()?)
    }
}

impl Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", u64::from_be_bytes(self.0))
    }
}

/// How things stood at the last launch.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub format: u32,
    pub name: Option<Name>,
    pub temp: bool,
    pub base: Base,
    #[serde(with = "exact")]
    pub spelling: PathBuf,
    pub scope: Scope,
    pub isolate: Vec<String>,
    pub share: Vec<String>,
    pub host: String,
    #[serde(with = "exact")]
    pub mount: PathBuf,
    pub identity: Option<Identity>,
    /// The project has moved, and another instance may still hold some of its history.
    pub unsettled: bool,
    pub errand: Option<Errand>,
}

/// An `--import` or `--adopt` that has begun and not ended.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub pid: u32,
    /// The id of the instance to copy from; with none, it is the base.
    pub source: Option<String>,
}

impl Meta {
    pub fn isolates_servers(&self) -> bool {
        self.isolate.iter().any(|name| name == MCP)
    }
}

/// The error for an instance that a later release wrote, which is left alone.
#[derive(Debug)]
pub struct NewerFormat(PathBuf, u32);

impl Display for NewerFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} has format {}, which needs a newer claudebox", self.0.display(), self.1)
    }
}

#[derive(Clone)]
pub struct Instance {
    pub id: Id,
    /// Where it is now, which may be the trash or the workshop.
    pub dir: PathBuf,
    pub root: PathBuf,
    pub meta: Meta,
}

impl Instance {
    pub fn load(dir: &Path) -> Result<Self> {
        let meta = Self::load_meta(dir)?;
        let root = recorded_root(dir)?;
        let id = Id::of(&root, meta.name.as_ref(), &meta.base);
        ensure!(Id::at(dir) == Some(id), "{} does not match the id", dir.join(ROOT_FILE).display());
        Ok(Self { id, dir: dir.into(), root, meta })
    }

    pub fn load_meta(dir: &Path) -> Result<Meta> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let file = dir.join(OUR_DIR).join(META);
        let bytes = fs::read_small(&file)?;
        if let Ok(Version { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            bail!(NewerFormat(file, format));
        }
        serde_json::from_slice(&bytes).with_context(|| file.display().to_string())
    }

    pub fn save(&self) -> io::Result<()> {
        fs::create_private_dir(&self.dir.join(OUR_DIR))?;
        draft::write(&self.dir.join(ROOT_FILE), &[self.root.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        self.save_meta()
    }

    pub fn save_meta(&self) -> io::Result<()> {
        draft::write_json(&self.our_file(META), &self.meta)
    }

    pub fn mark_launched(&self) -> io::Result<()> {
        let (file, now) = (self.dir.join(ROOT_FILE), Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
        utimensat(CWD, &file, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty())
            .map_err(|e| fs::error(&file, e.kind(), e))
    }

    /// Whether its project is now the one with this identity, at another path.
    pub fn has_moved_to(&self, now: &Identity) -> bool {
        self.meta.identity.as_ref().is_some_and(|then| then.has_moved_to(now))
    }

    pub fn is_root_gone(&self) -> io::Result<bool> {
        Ok(!fs_err::metadata(&self.root).optional()?.is_some_and(|root| root.is_dir()))
    }

    pub fn our_file(&self, name: &str) -> PathBuf {
        self.dir.join(OUR_DIR).join(name)
    }

    pub fn state_file(&self) -> PathBuf {
        self.dir.join(entries::STATE)
    }
}

pub fn recorded_root(dir: &Path) -> io::Result<PathBuf> {
    let mut bytes = fs::read_small(&dir.join(ROOT_FILE))?;
    bytes.pop_if(|last| *last == b'\n');
    Ok(path::from_bytes(bytes))
}
