//! What we keep on record about an instance, in `.claudebox/instance.json`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::model::{Account, FolderId, Id, Identity, Lineage, Name, Rename, Scope};
use crate::os::machine::Machine;
use crate::os::path::exact;

pub const FORMAT: u32 = 1;

/// The `isolate` entry that stands for the user-scope MCP servers.
pub const MCP: &str = "mcp";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    #[serde(flatten)]
    pub which: Which,
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(flatten)]
    pub seen: LastSeen,
    #[serde(default)]
    pub login: Login,
    /// The copies into this instance that have yet to finish, in order.
    #[serde(default)]
    pub pending: Vec<PendingCopy>,
}

/// Which of a root's instances this is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Which {
    pub name: Option<Name>,
    pub temp: bool,
    pub base: Base,
    /// A custom base as the user spelled it, which on macOS names its Keychain item.
    #[serde(with = "exact")]
    pub spelling: PathBuf,
    /// 0 for the first project at this root. Each further one takes the lowest number that is free.
    #[serde(default)]
    pub slot: u32,
}

impl Which {
    /// The unnamed instance on a base.
    pub fn usual(base: Base, spelling: PathBuf) -> Self {
        Self { name: None, temp: false, base, spelling, slot: 0 }
    }

    pub fn id(&self, root: &Path) -> Id {
        let mut ingredients = root.as_os_str().as_encoded_bytes().to_vec();
        let custom = self.custom_base().unwrap_or(Path::new(""));
        if self.name.is_some() || self.custom_base().is_some() || self.slot > 0 {
            ingredients.extend(format!("\0{}\0", self.name.as_deref().unwrap_or("")).bytes());
            ingredients.extend(custom.as_os_str().as_encoded_bytes());
        }
        if self.slot > 0 {
            ingredients.extend(format!("\0{}", self.slot).bytes());
        }
        Id::from_digest_of(&ingredients)
    }

    pub fn in_slot(&self, slot: u32) -> Self {
        Self { slot, ..self.clone() }
    }

    /// The default base is the same one under any home.
    pub fn has_same_base(&self, other: &Self) -> bool {
        self.custom_base() == other.custom_base()
    }

    pub fn has_same_name_and_base(&self, other: &Self) -> bool {
        self.name == other.name && self.has_same_base(other)
    }

    /// The base by the path that plain Claude would record.
    pub fn base_as_spelled(&self) -> PathBuf {
        crate::os::path::tidy(if self.spelling.is_absolute() { &self.spelling } else { self.base.dir() })
    }

    fn custom_base(&self) -> Option<&Path> {
        if let Base::Custom(dir) = &self.base { Some(dir) } else { None }
    }
}

/// What the config said at the last launch.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub scope: Scope,
    pub isolate: Vec<String>,
    pub share: Vec<String>,
    #[serde(default, with = "exact::list")]
    pub layers: Vec<PathBuf>,
    #[serde(default)]
    pub base_from_rule: bool,
    /// All that was ever isolated. What the project made meanwhile stays its own.
    #[serde(default)]
    pub once_isolated: Vec<String>,
}

impl Rules {
    pub fn isolates(&self, entry: &str) -> bool {
        self.isolate.iter().any(|isolated| isolated == entry)
    }

    pub fn was_ever_isolated(&self, entry: &str) -> bool {
        self.isolates(entry) || self.once_isolated.iter().any(|isolated| isolated == entry)
    }
}

/// Where the project was at the last launch, and how to know it again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    pub host: Machine,
    #[serde(default, with = "exact")]
    pub home: PathBuf,
    #[serde(with = "exact")]
    pub mount: PathBuf,
    /// The repository's own folder, such as `.git`, or else the root.
    pub identity: Option<Identity>,
    /// The root, then each checkout. Version 0.1.0 recorded none.
    #[serde(default)]
    pub checkouts: Vec<Identity>,
    #[serde(default)]
    pub lineage: Option<Lineage>,
    /// Its history was restored from a backup, and no launch has found the project since.
    #[serde(default)]
    pub is_waiting: bool,
}

/// Whose profile, key and policy the instance holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// `None` is the base's own.
    pub account: Option<Account>,
    /// Another account's window may have written there too, so nothing of it may go back to the account.
    pub is_contested: bool,
}

/// A copy into an instance. It is on record before it begins, so that a later launch can finish it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PendingCopy {
    /// The project's history, from this base or else from its own.
    Import(Option<Base>),
    /// The conversation with this id, from its base.
    Conversation(String),
    /// The history of the instance with this id.
    Adopt(Id),
    /// Everything, from the instances that the project with this identity had at earlier paths.
    Move {
        project: FolderId,
        /// One copy has been made. Another is pointless until the old instance's last window closes.
        copied_once: bool,
    },
    /// Within the instance: the history of checkouts that have moved while their repository has not.
    Checkouts(Vec<Rename>),
}

impl Record {
    /// Reads a record of any release so far.
    pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        /// Version 0.1.0 had two keys for what is now `pending`.
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            unsettled: bool,
            errand: Option<Errand>,
            #[serde(flatten)]
            record: Record,
        }
        #[derive(Deserialize)]
        struct Errand {
            source: Option<Id>,
        }
        let Stored { unsettled, errand, mut record } = serde_json::from_slice(bytes)?;
        let moved = record.seen.identity.as_ref().filter(|_| unsettled);
        record.pending.extend(moved.map(|identity| PendingCopy::Move { project: identity.id, copied_once: true }));
        record.pending.extend(errand.map(|errand| errand.source.map_or(PendingCopy::Import(None), PendingCopy::Adopt)));
        Ok(record)
    }

    pub fn add_pending(&mut self, copy: PendingCopy) {
        let is_same = |other: &PendingCopy| match (other, &copy) {
            (PendingCopy::Move { project: a, .. }, PendingCopy::Move { project: b, .. }) => a == b,
            _ => *other == copy,
        };
        if !self.pending.iter().any(is_same) {
            self.pending.push(copy);
        }
    }

    /// The home folder of the last launch. Version 0.1.0 recorded it only as part of the default base.
    pub fn home(&self) -> Option<&Path> {
        match &self.which.base {
            _ if self.seen.home.is_absolute() => Some(&self.seen.home),
            Base::Default(dir) => dir.parent(),
            Base::Custom(_) => None,
        }
    }
}
