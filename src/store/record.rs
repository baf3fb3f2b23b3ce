//! What we keep on record about an instance, in `.claudebox/instance.json`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::claude::Base;
use crate::model::{Account, FolderId, Id, Identity, Lineage, Name, Rename, Scope};
use crate::os::machine::Machine;
use crate::os::path::exact;

pub const FORMAT: u32 = 2;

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
    /// The renames whose history has yet to be filed under the new paths, the earliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
    /// The rules under which history from elsewhere was made, until a launch has checked that none is lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<GivenSetting>,
    /// What a base got before this time counts as taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_until: Option<SystemTime>,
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
}

impl InstanceKey {
    /// The unnamed instance on a base.
    pub fn usual(base: Base, spelling: PathBuf) -> Self {
        Self { name: None, temp: false, base, spelling }
    }

    /// The names in `instances/` at which to look for this instance of the project at `root`, in order.
    pub fn slots(&self, root: &Path) -> impl Iterator<Item = Id> {
        (0..u32::MAX).map(move |slot| self.slot(root, slot))
    }

    pub fn slot(&self, root: &Path, slot: u32) -> Id {
        let mut ingredients = root.as_os_str().as_encoded_bytes().to_vec();
        let custom = self.custom_base().unwrap_or(Path::new(""));
        if self.name.is_some() || self.custom_base().is_some() || slot > 0 {
            ingredients.extend(format!("\0{}\0", self.name.as_deref().unwrap_or("")).bytes());
            ingredients.extend(custom.as_os_str().as_encoded_bytes());
        }
        if slot > 0 {
            ingredients.extend(format!("\0{slot}").bytes());
        }
        Id::from_digest_of(&ingredients)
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
    #[serde(default, with = "exact::list")]
    pub layers: Vec<PathBuf>,
    #[serde(default)]
    pub base_from_rule: bool,
    /// All that was ever isolated, here or in an instance that this one carries on. What the project has
    /// under those names stays its own.
    #[serde(default)]
    pub once_isolated: Vec<String>,
}

impl Rules {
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

/// One key that a rule gave a project, for where that config may not be at hand: in a backup, and in an instance that
/// got its history from elsewhere.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct GivenSetting {
    /// Where the project was.
    #[serde(with = "exact")]
    pub root: PathBuf,
    pub key: String,
    /// As `--info` shows it, and so with no variable's value.
    pub value: Value,
    /// Without it, another party may pay.
    pub pays: bool,
    /// Without it, Claude may do what the user has ruled out.
    pub restricts: bool,
}

/// Where the project was at the last launch, and how to know it again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    pub host: Machine,
    #[serde(default, with = "exact")]
    pub home: PathBuf,
    #[serde(with = "exact")]
    pub mount: PathBuf,
    /// The top folder of the file system at `mount`, by which another disk in its place is told from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount_folder: Option<FolderId>,
    /// The btrfs subvolume or ZFS dataset, which tells the project from a snapshot of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<u64>,
    /// The repository's own folder, such as `.git`, or else the root.
    pub identity: Option<Identity>,
    /// The root, then each checkout.
    #[serde(default)]
    pub checkouts: Vec<Identity>,
    /// The paths that its checkouts have left, the latest last. What a base has under them may still be its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_paths: Vec<FormerPath>,
    /// The repository that a clone has taken this instance over from. It may yet turn up at another path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<FolderId>,
    /// Only of a worktree with an instance of its own. Claude files its memory and trust under that path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_checkout: Option<Identity>,
    #[serde(default)]
    pub lineage: Option<Lineage>,
    /// Its history was restored from a backup, and no launch has found the project since.
    #[serde(default)]
    pub is_waiting: bool,
    /// Nothing but its path is known, as after a restore from a config dir.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_by_path: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerPath {
    /// For a worktree that was removed, both paths are the same.
    #[serde(flatten)]
    pub rename: Rename,
    pub folder: FolderId,
    /// With `--adopt`, the user has also claimed the times for which no known project had the path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
}

impl FormerPath {
    pub fn new(from: &Path, to: &Path, folder: FolderId) -> Self {
        Self { rename: Rename { from: from.into(), to: to.into() }, folder, is_adopted: false }
    }
}

impl LastSeen {
    /// Every launch reads them.
    const MOST_REMOVED_WORKTREES: usize = 50;

    /// The folder that the rules were matched against. Under `scope = "path"` there were several.
    pub fn repository(&self) -> Option<&Identity> {
        self.main_checkout.as_ref().or(self.checkouts.first())
    }

    /// The root, and the checkouts outside it. Each has a claim on its path.
    pub fn outermost_checkouts(&self) -> impl Iterator<Item = &Identity> {
        let root = self.checkouts.first();
        let is_outside = move |it: &&Identity| root.is_some_and(|root| !it.path.starts_with(&root.path));
        root.into_iter().chain(self.checkouts.iter().filter(is_outside))
    }

    /// The checkouts that were seen then, and that `later` has at other paths.
    pub fn moved_checkouts(&self, later: &Self) -> Vec<Rename> {
        self.moves_to(&later.checkouts.iter().chain(&later.main_checkout).cloned().collect::<Vec<_>>())
    }

    pub fn moves_to(&self, now: &[Identity]) -> Vec<Rename> {
        let paths: HashMap<_, _> = now.iter().map(|new| (new.id, &new.path)).collect();
        let moved = |old: &Identity| {
            let new = *paths.get(&old.id)?;
            let has_moved = *new != old.path && old.id.is_reliable() && !old.is_in_place();
            has_moved.then(|| Rename { from: old.path.clone(), to: new.clone() })
        };
        let mut renames: Vec<_> = self.checkouts.iter().chain(&self.main_checkout).filter_map(moved).collect();
        renames.sort_by_key(|rename| Reverse(rename.from.components().count()));
        renames
    }

    /// Takes over the former paths of `before`, and adds those that its checkouts have left since.
    pub fn remember_paths_of(&mut self, before: &Self) {
        let renames = before.moved_checkouts(self);
        let present: HashSet<_> = self.checkouts.iter().map(|checkout| &checkout.path).collect();
        let has_moved = |old: &&Identity| renames.iter().any(|rename| rename.from == old.path);
        let is_removed = |old: &&Identity| !has_moved(old) && !present.contains(&old.path);
        let left = before.checkouts.iter().filter(has_moved).chain(before.outermost_checkouts().filter(is_removed));
        let left = left.map(|old| FormerPath::new(&old.path, &old.path, old.id));
        let mut all: Vec<FormerPath> = Vec::new();
        for mut former in before.former_paths.iter().cloned().chain(left) {
            former.rename.to = Rename::apply(&renames, &former.rename.to);
            all.retain(|earlier| *earlier != former);
            all.push(former);
        }
        let is_of_a_removed_worktree = |former: &FormerPath| former.rename.from == former.rename.to;
        let removed = all.iter().filter(|former| is_of_a_removed_worktree(former)).count();
        let excess = removed.saturating_sub(Self::MOST_REMOVED_WORKTREES);
        all.extract_if(.., |former| is_of_a_removed_worktree(former)).take(excess).for_each(drop);
        self.former_paths = all;
    }

    pub fn add_former_root(&mut self, from: PathBuf) {
        let Some(root) = self.checkouts.first() else { return };
        let former = FormerPath { is_adopted: true, ..FormerPath::new(&from, &root.path, root.id) };
        if !self.former_paths.contains(&former) {
            self.former_paths.insert(0, former);
        }
    }

    /// The renames from its former paths, the latest first, as far as a path alone tells which is meant.
    pub fn former_renames(&self) -> Vec<Rename> {
        self.former_paths.iter().rev().map(|former| former.rename.clone()).filter(|it| self.has_vacated(it)).collect()
    }

    /// Whether none of the project's checkouts can have filed anything under the rename's old path since. To follow
    /// such a rename a second time does no harm.
    pub fn has_vacated(&self, rename: &Rename) -> bool {
        !rename.from.starts_with(&rename.to) && !self.checkouts.iter().any(|it| it.path.starts_with(&rename.from))
    }
}

/// Checkouts that have moved, the root among them or not, and what has yet to follow them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    /// They have happened all at once, as in a swap.
    pub renames: Vec<Rename>,
    /// The transcripts and memory folders from before, relative to `projects/`. An old path may be another
    /// checkout's by now, so only this list tells what is to move.
    #[serde(with = "exact::list")]
    pub files: Vec<PathBuf>,
    /// When a launch saw the move. A window from before goes on writing under the old paths.
    pub noticed: SystemTime,
    /// Whether the prompts and the entries of `.claude.json` have had their turn.
    pub is_begun: bool,
}

/// Whose profile, key and policy the instance holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// `None` is the base's own.
    pub account: Option<Account>,
    /// Another account's window may have written there too, so nothing of it may go back to the account.
    #[serde(rename = "is_contested")]
    pub may_mix_accounts: bool,
}

/// A copy into an instance. It is on record before it begins, so that a later launch can finish it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PendingCopy {
    /// The project's history, from this base, or else from its own and from the `[accounts]` folders.
    Import(Option<Base>),
    /// The history of another instance. The trash may have the same id, so its folder is on record too.
    Adopt { id: Id, folder: Option<FolderId> },
    /// That of each other instance of this very project, once its windows have closed.
    Duplicates,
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
            moves: Vec::new(),
            given: Vec::new(),
            taken_until: None,
        }
    }

    pub fn add_given(&mut self, more: impl IntoIterator<Item = GivenSetting>) {
        for setting in more {
            if !self.given.contains(&setting) {
                self.given.push(setting);
            }
        }
    }

    pub fn add_pending(&mut self, copy: PendingCopy) {
        if !self.pending.contains(&copy) {
            self.pending.push(copy);
        }
    }

    pub fn has_unfinished_copies(&self) -> bool {
        !self.pending.is_empty() || !self.moves.is_empty()
    }

    /// The home folder of the last launch, if that is known.
    pub fn home(&self) -> Option<&Path> {
        Some(&*self.seen.home).filter(|home| home.is_absolute())
    }

    /// The renames that history in the instance may still be behind on.
    pub fn unfollowed_renames(&self) -> Vec<Rename> {
        let renames = self.moves.iter().flat_map(|moved| &moved.renames);
        renames.filter(|rename| self.seen.has_vacated(rename)).cloned().collect()
    }
}
