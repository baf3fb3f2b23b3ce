//! What we keep on record about an instance, in `.claudebox/instance.json`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::former_rules::{FormerRules, RulesByRepository};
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
    pub key: InstanceKey,
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(flatten)]
    pub seen: LastSeen,
    #[serde(default)]
    pub login: Login,
    /// The copies into this instance that have yet to finish, in order.
    #[serde(default)]
    pub pending: Vec<PendingCopy>,
    /// The folders that the pending adoptions copy from. An id is not enough, since the trash may have it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adopted_folders: Vec<FolderId>,
    /// What a pending [`PendingCopy::Checkouts`] has left to do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_checkouts: Vec<MovedCheckout>,
    /// From a move or a restore until the next launch, which checks that nothing of them is lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_rules: Option<FormerRules>,
    #[serde(default, skip_serializing_if = "RulesByRepository::is_empty")]
    pub rules_by_repository: RulesByRepository,
}

/// Which of a root's instances this is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct InstanceKey {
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

impl InstanceKey {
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
    /// The named account that a rule gave, whichever the launch used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Name>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guard: bool,
    /// All that was ever isolated, here or in an instance that this one carries on. What the project has
    /// under those names stays its own.
    #[serde(default)]
    pub once_isolated: Vec<String>,
}

impl Rules {
    pub fn as_former(&self, root: &Path) -> FormerRules {
        let Self { account, guard, layers, isolate, .. } = self.clone();
        FormerRules { root: root.into(), account, base: None, guard, layers, isolate }
    }

    pub fn isolates(&self, entry: &str) -> bool {
        self.isolate.iter().any(|isolated| isolated == entry)
    }

    pub fn keep_as_own(&mut self, entries: impl IntoIterator<Item = String>) {
        self.once_isolated.extend(entries);
        self.once_isolated.sort();
        self.once_isolated.dedup();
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
    /// The btrfs subvolume or ZFS dataset, which tells the project from a snapshot of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<u64>,
    /// The repository's own folder, such as `.git`, or else the root.
    pub identity: Option<Identity>,
    /// The root, then each checkout. Version 0.1.0 recorded none.
    #[serde(default)]
    pub checkouts: Vec<Identity>,
    /// The latest paths outside the root that were its checkouts once. What is filed under them is still its own.
    #[serde(default, with = "exact::list", skip_serializing_if = "Vec::is_empty")]
    pub former_checkouts: Vec<PathBuf>,
    /// Only of a worktree with an instance of its own. Claude files its memory and trust under that path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_checkout: Option<Identity>,
    #[serde(default)]
    pub lineage: Option<Lineage>,
    /// Its history was restored from a backup, and no launch has found the project since.
    #[serde(default)]
    pub is_waiting: bool,
    /// Nothing but its path is known: it was restored from a config dir, or recorded by version 0.1.0.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_by_path: bool,
}

impl LastSeen {
    /// Every launch reads them.
    const MOST_FORMER_CHECKOUTS: usize = 200;

    /// What the rules were matched against, for a project with this root. Under `scope = "path"` there were several.
    pub fn natural_root<'a>(&'a self, root: &'a Path) -> &'a Path {
        self.main_checkout.as_ref().map_or(root, |main| &main.path)
    }

    /// The paths that are its checkouts, or were.
    pub fn all_checkouts(&self) -> impl Iterator<Item = &Path> {
        self.checkouts.iter().map(|checkout| &checkout.path).chain(&self.former_checkouts).map(PathBuf::as_path)
    }

    /// The same without the root, the latest last.
    pub fn other_checkouts(&self) -> impl Iterator<Item = &Path> {
        let current = self.checkouts.iter().skip(1).map(|checkout| &checkout.path);
        self.former_checkouts.iter().chain(current).map(PathBuf::as_path)
    }

    /// Puts these among the former checkouts, as far as they are in none of the current ones.
    pub fn remember_checkouts(&mut self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths {
            if !self.former_checkouts.contains(&path) && !self.checkouts.iter().any(|it| path.starts_with(&it.path)) {
                self.former_checkouts.push(path);
            }
        }
        self.former_checkouts.drain(..self.former_checkouts.len().saturating_sub(Self::MOST_FORMER_CHECKOUTS));
    }

    /// The checkouts that were seen then, and that `later` has at other paths.
    pub fn moved_checkouts(&self, later: &Self) -> Vec<Rename> {
        self.moves_to(&Vec::from_iter(later.checkouts.iter().chain(&later.main_checkout).cloned()))
    }

    pub fn moves_to(&self, now: &[Identity]) -> Vec<Rename> {
        let moved = |old: &Identity| {
            let new = now.iter().find(|new| new.id.is_same_folder(old.id))?;
            let has_moved = new.path != old.path && !old.is_in_place();
            if has_moved { Some(Rename { from: old.path.clone(), to: new.path.clone() }) } else { None }
        };
        self.checkouts.iter().chain(&self.main_checkout).filter_map(moved).collect()
    }
}

/// A checkout that has moved within its project, and what is still filed under its old path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MovedCheckout {
    #[serde(flatten)]
    pub rename: Rename,
    /// The transcripts and memory folders that it had, relative to `projects/`. The old path may be another
    /// checkout's by now, so only this list tells what is to move.
    pub files: Vec<String>,
    /// When the move was seen. A window from before goes on writing under the old path.
    pub noticed: SystemTime,
    /// Whether the prompts and the settings for the old path have been dealt with.
    pub is_begun: bool,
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
    /// The project's history, from this base, or else from its own and from the `[accounts]` folders.
    Import(Option<Base>),
    /// The conversation with this id, from its base. Only version 0.2.0 put this on record.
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
    /// Version 0.2.0 listed them here; [`Record::moved_checkouts`] has them now.
    Checkouts(Vec<Rename>),
}

impl Record {
    pub fn new(key: InstanceKey, rules: Rules, seen: LastSeen) -> Self {
        Self {
            format: FORMAT,
            key,
            rules,
            seen,
            login: Login::default(),
            pending: Vec::new(),
            adopted_folders: Vec::new(),
            moved_checkouts: Vec::new(),
            former_rules: None,
            rules_by_repository: RulesByRepository::default(),
        }
    }

    /// Reads a record of any release so far.
    pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        /// Version 0.1.0 had these two keys for what is now `pending`.
        #[derive(Deserialize)]
        struct OldKeys {
            #[serde(default)]
            unsettled: bool,
            errand: Option<Errand>,
        }
        #[derive(Deserialize)]
        struct Errand {
            source: Option<Id>,
        }
        let mut record: Self = serde_json::from_slice(bytes)?;
        if !record.seen.checkouts.is_empty() {
            return Ok(record);
        }
        // It recorded no checkouts, nor anything that a clone would have.
        record.seen.goes_by_path |= !record.seen.is_waiting;
        let OldKeys { unsettled, errand } = serde_json::from_slice(bytes)?;
        let moved = record.seen.identity.as_ref().filter(|_| unsettled);
        record.pending.extend(moved.map(|identity| PendingCopy::Move { project: identity.id, copied_once: true }));
        record.pending.extend(errand.map(|errand| errand.source.map_or(PendingCopy::Import(None), PendingCopy::Adopt)));
        Ok(record)
    }

    pub fn add_former_rules(&mut self, more: Option<FormerRules>) {
        self.former_rules = FormerRules::union(self.former_rules.take().into_iter().chain(more));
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
        match &self.key.base {
            _ if self.seen.home.is_absolute() => Some(&self.seen.home),
            Base::Default(dir) => dir.parent(),
            Base::Custom(_) => None,
        }
    }
}
