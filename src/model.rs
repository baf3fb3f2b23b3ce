//! The plain values that every layer shares.

use std::fmt::{self, Display};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::os::path::{self, exact};

/// Names an instance's folder: sixteen hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(u64);

impl Id {
    pub fn from_digest_of(bytes: &[u8]) -> Self {
        Self(digest(bytes))
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(|bytes| Self(u64::from_be_bytes(bytes)))
    }

    /// The id in a name of the form `<id>` or `<id>-…`.
    pub fn at(path: &Path) -> Option<Self> {
        Self::parse(path::name(path).split('-').next()?)
    }
}

impl Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not an instance's id")
    }
}

/// Every command takes this many characters for an id. A shorter word, such as `add`, would start some id by chance.
pub const SHORTEST_ID: usize = 6;

/// The first eight bytes of a SHA-256.
pub fn digest(bytes: &[u8]) -> u64 {
    let hash = Sha256::digest(bytes);
    u64::from_be_bytes(std::array::from_fn(|i| hash[i]))
}

/// The first four bytes of a SHA-256, in hex.
pub fn short_digest(bytes: &[u8]) -> String {
    format!("{:08x}", digest(bytes) >> 32)
}

/// The name of a second instance or of an account. It is safe as it stands in a path or a shell line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn temp() -> Self {
        Self(format!("temp-{:08x}", fastrand::u32(..)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
            && name.chars().count() <= 64;
        let rule = "a name is a letter or digit, then up to 63 letters, digits, `.`, `_` or `-`";
        valid.then_some(Self(name)).ok_or(rule)
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A login other than the base's own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: Name,
    /// A small config dir, in which Claude keeps the login. On macOS its spelling names the Keychain item.
    #[serde(with = "exact")]
    pub dir: PathBuf,
}

impl Account {
    /// The name that stands for the base's own login.
    pub const DEFAULT: &str = "default";
}

/// How much one instance covers.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Repo,
    Worktree,
    Path,
}

/// What a rename keeps and a copy does not.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FolderId {
    pub inode: u64,
    /// Seconds and nanoseconds; `None` where the file system keeps no birth times.
    born: Option<(u64, u32)>,
}

impl FolderId {
    pub fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        let born = born.filter(|born| !born.is_zero()).map(|born| (born.as_secs(), born.subsec_nanos()));
        Self { inode: metadata.ino(), born }
    }

    pub fn born(self) -> Option<SystemTime> {
        self.born.and_then(|(seconds, nanos)| UNIX_EPOCH.checked_add(Duration::new(seconds, nanos % 1_000_000_000)))
    }

    /// Inode numbers are reused, so without a birth time an equal id proves nothing.
    pub fn is_reliable(self) -> bool {
        self.born.is_some()
    }

    pub fn is_same_folder(self, other: Self) -> bool {
        self == other && self.is_reliable()
    }
}

/// A folder, and where it was seen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    #[serde(with = "exact")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub id: FolderId,
}

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self { path: path.into(), id: FolderId::of(&path.metadata().ok()?) })
    }

    /// Whether the folder is still where it was seen. A link left in its place does not count.
    pub fn is_in_place(&self) -> bool {
        Self::of(&self.path).as_ref() == Some(self) && self.path.canonicalize().is_ok_and(|real| real == self.path)
    }
}

/// What a repository has in common with its clones and copies.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// A digest of each spelling of the remote's host and path. The URL itself may hold a password.
    pub remotes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remote_paths: Vec<RemotePath>,
    /// The earliest commit that the repository's reflog names, or else an early one among its objects.
    pub commit: Option<String>,
}

/// A remote less its host, by which it is known again where an ssh alias stands for that.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RemotePath {
    pub digest: String,
    pub is_through_alias: bool,
}

impl Lineage {
    /// Whether two records are of one repository or of its clones. Projects made from one template share
    /// commits, so where both have remotes, those decide.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.has_common_remote(&other.remotes).unwrap_or(self.commit.is_some() && self.commit == other.commit)
    }

    /// An entry of `remotes` that narrows the one that is just `digest`.
    pub fn detailed_remote(digest: &str, kind: &str, detail: &str) -> String {
        format!("{digest}-{kind}-{detail}")
    }

    /// `None` unless both have a remote. A digest that both have does not count where they narrow it in the same
    /// kind of detail, and differently.
    pub fn has_common_remote(&self, others: &[String]) -> Option<bool> {
        let both_have_one = !self.remotes.is_empty() && !others.is_empty();
        let is_disputed = |remote: &String| {
            let mut kinds = self.remotes.iter().filter_map(|it| Some(it.rsplit_once('-')?.0));
            kinds.any(|kind| kind.starts_with(remote) && others.iter().any(|other| other.starts_with(kind)))
        };
        both_have_one.then(|| self.remotes.iter().any(|remote| others.contains(remote) && !is_disputed(remote)))
    }
}

/// A folder that went from one path to another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    #[serde(with = "exact")]
    pub from: PathBuf,
    #[serde(with = "exact")]
    pub to: PathBuf,
}

impl Rename {
    /// Where `path` is after the first of these renames that concerns it.
    pub fn apply(renames: &[Self], path: &Path) -> PathBuf {
        renames.iter().find_map(|it| path::rebase(path, &it.from, &it.to)).unwrap_or_else(|| path.into())
    }
}

/// The time for which a project had a path. A base files history by path, so this says which of it is that project's.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Period {
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
    /// Another project has had the path too. Trust and local servers have no date, so they then go to neither.
    pub is_shared: bool,
}

impl Period {
    pub fn includes(self, time: SystemTime) -> bool {
        self.since.is_none_or(|since| time > since) && self.until.is_none_or(|until| time <= until)
    }
}
