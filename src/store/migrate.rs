//! Store format 1, which versions 0.1.0 to 0.3.0 wrote. No other file knows it.
//!
//! [`run`] goes over the store once. Each step can be repeated, and the format's number is written last, so a run
//! that is killed starts again. A record that it has not reached, as in a copied store, is upgraded as it is read.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::claims::Tenure;
use super::instance::{Instance, recorded_root};
use super::layout::Store;
use super::record::{FORMAT, FormerPath, GivenSetting, Move, PendingCopy, Record, Rules};
use super::rule_notes::RepositoryNote;
use super::trash::{Reason, TrashEntry};
use super::window::{PID_SCOPE, pid_scope};
use crate::claude::entries::PROJECTS;
use crate::claude::{Base, records};
use crate::model::{FolderId, Id, Identity, Lineage, Rename};
use crate::os::fs::{self, Optional};
use crate::os::lock::{Access, Lock};
use crate::os::machine;
use crate::os::path::{self, exact};

/// The keys of a record that format 2 lacks, or spells otherwise.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OldKeys {
    slot: u32,
    pending: Vec<OldCopy>,
    /// Version 0.1.0 had these two in place of `pending`.
    unsettled: bool,
    errand: Option<Errand>,
    adopted_folders: Vec<FolderId>,
    moved_checkouts: Vec<MovedCheckout>,
    former_rules: Option<FormerRules>,
    rules_by_repository: Vec<(FolderId, FormerRules)>,
    account: Option<String>,
    guard: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldCopy {
    Import(Option<Base>),
    Conversation(serde::de::IgnoredAny),
    Adopt(Id),
    Move {},
    /// Version 0.2.0 listed them here, and version 0.3.0 in `moved_checkouts`.
    Checkouts(Vec<Rename>),
}

#[derive(Deserialize)]
struct Errand {
    source: Option<Id>,
}

#[derive(Deserialize)]
struct MovedCheckout {
    #[serde(flatten)]
    rename: Rename,
    files: Vec<PathBuf>,
    noticed: SystemTime,
    is_begun: bool,
}

/// What rules gave a project, in a record and in a backup.
#[derive(Clone, Deserialize)]
pub struct FormerRules {
    #[serde(with = "exact")]
    root: PathBuf,
    account: Option<String>,
    base: Option<Base>,
    guard: bool,
    #[serde(with = "exact::list")]
    layers: Vec<PathBuf>,
    isolate: Vec<String>,
}

impl FormerRules {
    pub fn into_settings(self) -> Vec<GivenSetting> {
        let setting = |key: &str, value: Value| {
            let (pays, restricts) = (matches!(key, "account" | "base"), key == "guard");
            GivenSetting { root: self.root.clone(), key: key.into(), value, pays, restricts }
        };
        let mut all: Vec<_> = self.layers.iter().map(|dir| setting("layer", json!(dir.to_string_lossy()))).collect();
        all.extend(self.account.iter().map(|name| setting("account", json!(name))));
        all.extend(self.base.iter().map(|base| setting("base", json!(base.dir().to_string_lossy()))));
        all.extend(self.guard.then(|| setting("guard", json!(true))));
        all.extend((!self.isolate.is_empty()).then(|| setting("isolate", json!(self.isolate))));
        all
    }
}

/// What `removed-<id>` holds after a rename or an expiry. After `--remove` it is empty.
#[derive(Deserialize)]
struct Tombstone {
    folder: FolderId,
    deleted: Option<Deleted>,
}

#[derive(Deserialize)]
struct Deleted {
    lineage: Option<Lineage>,
}

impl Instance {
    /// The root and the record of the instance at `dir`. The record's `format` stays 1 until it is saved as 2.
    pub(super) fn read_older_record(dir: &Path, bytes: &[u8]) -> Result<(PathBuf, Record)> {
        let old: OldKeys = serde_json::from_slice(bytes)?;
        let mut keys: Map<String, Value> = serde_json::from_slice(bytes)?;
        keys.remove("pending");
        let mut record: Record = serde_json::from_value(keys.into())?;
        let root = recorded_root(dir)?;
        ensure!(Id::at(dir) == Some(record.key.slot(&root, old.slot)), "its `project-root` does not match the id");

        // Version 0.1.0 recorded no checkouts, nothing that a clone would have, and the home only as part of the base.
        record.seen.goes_by_path |= record.seen.checkouts.is_empty() && !record.seen.is_waiting;
        if let (None, Base::Default(base)) = (record.home(), &record.key.base) {
            record.seen.home = base.parent().unwrap_or(base).into();
        }
        let errand = old.errand.map(|errand| errand.source.map_or(OldCopy::Import(None), OldCopy::Adopt));
        let folder = if let [only] = old.adopted_folders[..] { Some(only) } else { None };
        let created = fs_err::metadata(dir).and_then(|it| it.created().or_else(|_| it.modified()))?;
        for copy in old.pending.into_iter().chain(old.unsettled.then_some(OldCopy::Move {})).chain(errand) {
            match copy {
                OldCopy::Import(base) => record.add_pending(PendingCopy::Import(base)),
                OldCopy::Adopt(id) => record.add_pending(PendingCopy::Adopt { id, folder }),
                OldCopy::Move {} => record.add_pending(PendingCopy::Duplicates),
                OldCopy::Checkouts(renames) if !renames.is_empty() => {
                    record.moves.push(Move {
                        renames,
                        files: copied_transcripts(dir)?,
                        noticed: created,
                        is_begun: true,
                    });
                }
                OldCopy::Checkouts(_) | OldCopy::Conversation(_) => {}
            }
        }
        for MovedCheckout { rename, files, noticed, is_begun } in old.moved_checkouts {
            record.moves.push(Move { renames: vec![rename], files, noticed, is_begun });
        }
        record.add_given(old.former_rules.into_iter().flat_map(FormerRules::into_settings));
        if !record.pending.contains(&PendingCopy::Import(None)) {
            record.taken_until = Some(created);
        }
        Ok((root, record))
    }
}

/// Version 0.2.0 copied a moved worktree's conversations at once, and deleted their sources later. Returns the sources,
/// relative to `projects/`. A move finds all else that is under a vacated path by itself.
fn copied_transcripts(instance: &Path) -> io::Result<Vec<PathBuf>> {
    let projects = instance.join(PROJECTS);
    let mut by_name = HashMap::<String, Vec<PathBuf>>::new();
    for folder in fs::entries(&projects)?.into_iter().filter(|it| it.is_dir()) {
        for file in fs::entries(&folder)?.into_iter().filter(|file| records::is_transcript(file)) {
            by_name.entry(path::name(&file).into()).or_default().push(file);
        }
    }
    let born = |file: &PathBuf| file.metadata().and_then(|it| it.created()).ok();
    let sources =
        by_name.into_values().filter(|copies| copies.len() > 1).filter_map(|it| it.into_iter().min_by_key(born));
    Ok(sources.filter_map(|file| path::rebase(&file, &projects, "".as_ref())).sorted().collect())
}

/// The config file, and what its rules give a project at some path.
pub struct Config<'a> {
    pub file: &'a Path,
    pub given_at: &'a dyn Fn(&Path) -> Vec<GivenSetting>,
}

/// Brings the store to format 2, unless it is there.
pub fn run(store: &Store, config: &Config) -> Result<()> {
    let is_done = || Ok::<_, io::Error>(fs_err::symlink_metadata(store.format_file()).optional()?.is_some());
    if is_done()? || !fs::is_dir(&store.instances_dir())? {
        return Ok(());
    }
    let steps = || -> Result<()> {
        let _lock = Lock::take(&store.dir, Access::Exclusive, &store.copy_budget)?;
        if is_done()? {
            return Ok(());
        }
        // A record that cannot be read is left for the launch that writes it again.
        let dirs = store.live_and_trashed_dirs()?;
        let mut instances: Vec<_> = dirs.iter().filter_map(|dir| Instance::load(dir).ok()).collect();
        instances.sort_by_cached_key(Instance::last_launched);
        claim_from_tombstones(store)?;
        for instance in instances.iter().filter(|it| it.record.format < FORMAT) {
            upgrade(store, instance, &instances, config)?;
        }
        note_holders(store, &instances)?;
        rename_windows(store)?;
        for file in tombstones(store)?.into_keys().chain([store.index_file()]) {
            store.remove_note(&file)?;
        }
        Ok(store.mark_format()?)
    };
    steps().with_context(|| format!("cannot upgrade {} to format {FORMAT}", store.dir.display()))
}

fn upgrade(store: &Store, listed: &Instance, all: &[Instance], config: &Config) -> Result<()> {
    let Some(_lock) = Lock::take(&listed.dir, Access::Exclusive, &store.copy_budget)? else { return Ok(()) };
    let mut instance = Instance::load(&listed.dir)?;
    let reason = TrashEntry::at(&instance.dir).and_then(|entry| entry.reason().ok());
    if instance.record.key.name.is_none() && store.is_local(&instance) {
        claim_paths(store, &instance, reason)?;
    }
    if reason != Some(Reason::Moved) {
        note_rules(store, &instance, config)?;
    }
    // A rename's spare is the only record of the path that the project had.
    let is_its_spare = |other: &&Instance| {
        TrashEntry::at(&other.dir).is_some_and(|entry| entry.has_moved())
            && other.root != instance.root
            && identity_of(other).is_some_and(|folder| Some(folder) == identity_of(&instance))
    };
    let former_path = |spare: &Instance| Some(FormerPath::new(&spare.root, &instance.root, root_folder(spare)?));
    let spares: Vec<_> = all.iter().filter(is_its_spare).collect();
    let former_paths = spares.iter().copied().filter_map(former_path).collect();
    instance.record.seen.former_paths = former_paths;
    // A rename made a new instance, and imported nothing into it.
    for spare in spares.into_iter().filter(|spare| spare.record.taken_until.is_some()) {
        instance.record.taken_until = instance.record.taken_until.min(spare.record.taken_until);
    }
    instance.record.format = FORMAT;
    Ok(instance.save_record()?)
}

/// Version 0.2.0 recorded only the account of the last launch, whether a rule had given it or not.
fn note_rules(store: &Store, instance: &Instance, config: &Config) -> Result<()> {
    let OldKeys { account, guard, mut rules_by_repository, .. } =
        serde_json::from_slice(&fs_err::read(instance.record_file())?)?;
    if let Some(Identity { path: root, id }) = repository_of(instance) {
        let account = account.or(instance.record.login.account.as_ref().map(|it| it.name.to_string()));
        let Rules { layers, isolate, base_from_rule, .. } = instance.record.rules.clone();
        let base = base_from_rule.then(|| instance.base().clone());
        rules_by_repository.insert(0, (id, FormerRules { root, account, base, guard, layers, isolate }));
    }
    for (id, rules) in rules_by_repository {
        let path = rules.root.clone();
        let given = [(config.given_at)(&path), rules.into_settings()].concat();
        if !given.is_empty() {
            let note = RepositoryNote { config: config.file.into(), path, rules: Vec::new(), given };
            store.save_repository_note(id, Some(&note))?;
        }
    }
    Ok(())
}

fn identity_of(instance: &Instance) -> Option<FolderId> {
    Some(instance.record.seen.identity.as_ref()?.id)
}

/// Version 0.1.0 recorded only the repository's own folder, so its root is known only while that is in place.
fn root_folder(instance: &Instance) -> Option<FolderId> {
    let seen = &instance.record.seen;
    match (seen.checkouts.first(), &seen.identity) {
        (Some(root), _) => Some(root.id),
        (None, Some(identity)) if identity.is_in_place() => Some(Identity::of(&instance.root)?.id),
        (None, identity) => Some(identity.as_ref()?.id),
    }
}

fn repository_of(instance: &Instance) -> Option<Identity> {
    let root = || Some(Identity { path: instance.root.clone(), id: root_folder(instance)? });
    instance.record.seen.repository().cloned().or_else(root)
}

/// Instances come here in the order of their last launches, which is the order in which they had a path.
fn claim_paths(store: &Store, instance: &Instance, reason: Option<Reason>) -> io::Result<()> {
    let seen = &instance.record.seen;
    let root = root_folder(instance).map(|id| Identity { path: instance.root.clone(), id });
    for Identity { path, id } in root.iter().chain(seen.outermost_checkouts().skip(1)) {
        let mut claim = store.claim(path)?;
        // A tombstone knew the repository's own folder, and not the root's.
        let is_own = |tenure: &Tenure| tenure.folder == *id || Some(tenure.folder) == identity_of(instance);
        if !claim.tenures.iter().any(is_own) {
            let since = claim.tenures.last().map(|earlier| earlier.last_launch.max(id.born()).unwrap_or(store.now));
            claim.tenures.push(Tenure { since, ..Tenure::of(*id, seen.lineage.clone()) });
        }
        for tenure in claim.tenures.iter_mut().filter(|tenure| is_own(tenure)) {
            tenure.folder = *id;
            tenure.last_launch = instance.last_launched();
            match reason {
                Some(Reason::Moved) => tenure.until = Some(store.now),
                Some(Reason::Removed) => tenure.removed = Some((instance.record.key.slot(path, 0), store.now)),
                _ => {}
            }
        }
        store.save_claim(path, &claim)?;
    }
    Ok(())
}

/// The files `removed-<id>`, each with that id.
fn tombstones(store: &Store) -> io::Result<HashMap<PathBuf, Id>> {
    let with_id = |file: PathBuf| Some((Id::parse(path::name(&file).strip_prefix("removed-")?)?, file));
    Ok(fs::entries(&store.dir)?.into_iter().filter_map(with_id).map(|(id, file)| (file, id)).collect())
}

/// On the default base, a tombstone has the id of its path's claim. Nothing tells the path of one on another base.
fn claim_from_tombstones(store: &Store) -> io::Result<()> {
    for (file, id) in tombstones(store)? {
        let (bytes, metadata) = fs::read_with_metadata(&file, fs::SMALL)?;
        let last_launch = metadata.modified().ok();
        let tenure = match serde_json::from_slice(&bytes) {
            Ok(Tombstone { folder, deleted: Some(Deleted { lineage }) }) => Tenure::of(folder, lineage),
            Ok(Tombstone { folder, deleted: None }) => Tenure { until: Some(store.now), ..Tenure::of(folder, None) },
            // The removed instance has the rest, for as long as the trash keeps it.
            Err(_) if store.trash()?.iter().any(|entry| entry.id == id) => continue,
            Err(_) => {
                Tenure { removed: last_launch.map(|time| (id, time)), ..Tenure::of(FolderId::of(&metadata), None) }
            }
        };
        store.start_claim(id, Tenure { last_launch, ..tenure })?;
    }
    Ok(())
}

/// `moved/<conversation>` held a digest of the folder that the conversation went to.
fn note_holders(store: &Store, instances: &[Instance]) -> io::Result<()> {
    for note in store.notes_in("moved")? {
        let conversation = path::name(&note);
        let has_it = |instance: &&Instance| {
            let folders = fs::entries(&instance.dir.join(PROJECTS)).unwrap_or_default();
            !instance.is_in_trash() && folders.iter().any(|dir| dir.join(format!("{conversation}.jsonl")).exists())
        };
        match instances.iter().rfind(has_it) {
            Some(holder) => store.note_moved_conversation(conversation, holder.id)?,
            None => store.remove_note(&note)?,
        }
    }
    Ok(())
}

/// Version 0.1.0 named a window after the machine's name, and not after its id.
#[expect(clippy::disallowed_methods, reason = "a window's record is ours, and no other has the new name")]
fn rename_windows(store: &Store) -> io::Result<()> {
    let old_scope = format!(".{}.", pid_scope(&machine::THIS.name));
    for window in store.windows()?.iter().filter(|window| !window.is_checkable && window.id.contains(&old_scope)) {
        let scratch = store.windows_dir().join(window.id.replacen(&old_scope, &format!(".{}.", *PID_SCOPE), 1));
        if !window.scratch.is_symlink() && fs_err::rename(&window.scratch, &scratch).optional()?.is_some() {
            // An open window knows its scratch folder by the old name.
            fs::symlink(&scratch, &window.scratch)?;
        }
        fs_err::rename(window.record(), scratch.with_added_extension("json"))?;
    }
    Ok(())
}
