//! Files that all projects share although Claude needs them to be real: each instance has copies, which
//! are kept in step with the originals. A record of how they last agreed tells which side has changed.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::claude::entries::{self, AGENT_MEMORY, Kind};
use crate::disposal::{self, Grounds};
use crate::os::draft::Replacement;
use crate::os::fs::Optional;
use crate::os::{draft, fs, path};
use crate::store::inventory::{AGENT_MEMORY_RECORD, FileStates, SizeAndTime, size_and_time};
use crate::store::{Instance, Store};

pub const POLICY_RECORD: &str = "policy.json";

pub struct Mirror<'a> {
    instance: &'a Instance,
    originals: PathBuf,
    copies: PathBuf,
    /// The file that says how the two sides last agreed.
    record: PathBuf,
    kind: Kind,
    /// The copies are made like the originals, whatever has happened to them.
    is_one_way: bool,
}

#[derive(Default)]
struct MirrorPlan {
    changes: Vec<(String, MirrorChange)>,
    /// The files that agree already.
    agreed: FileStates,
    originals: FileStates,
    copies: FileStates,
}

#[derive(PartialEq)]
enum MirrorChange {
    ToInstance,
    FromInstance,
    /// Both changed. The instance's version is kept beside the original, under another name.
    KeepBoth,
}

impl<'a> Mirror<'a> {
    /// The organisation's cached policy, which belongs to the instance's account.
    pub fn policy(instance: &'a Instance) -> Self {
        let login = &instance.record.login;
        let originals = login.account.as_ref().map_or(instance.base().dir(), |account| &account.dir).into();
        let copies = instance.dir.clone();
        let record = instance.our_file(POLICY_RECORD);
        Self { instance, originals, copies, record, kind: Kind::Policy, is_one_way: login.may_mix_accounts }
    }

    pub fn agent_memory(instance: &'a Instance) -> Self {
        let originals = instance.base().dir().join(AGENT_MEMORY);
        let copies = instance.dir.join(AGENT_MEMORY);
        let record = instance.our_file(AGENT_MEMORY_RECORD);
        Self { instance, originals, copies, record, kind: Kind::AgentMemory, is_one_way: false }
    }

    pub fn sync(&self, store: &Store) -> io::Result<()> {
        let mut plan = self.plan()?;
        // Two instances must not both take the original for unchanged.
        let changes_originals = plan.changes.iter().any(|(_, change)| *change != MirrorChange::ToInstance);
        let lock = if changes_originals { Some(store.lock()?) } else { None };
        if lock.is_some() {
            plan = self.plan()?;
        }
        let MirrorPlan { changes, mut agreed, originals, copies } = plan;
        for (name, change) in &changes {
            let original = self.originals.join(name);
            let copy = self.copies.join(name);
            if *change == MirrorChange::KeepBoth {
                let suffix = format!("from-{}-{}", self.instance.id, copy.metadata()?.mtime());
                let second =
                    Path::new(name).with_extension(suffix).with_added_extension(copy.extension().unwrap_or_default());
                make_like(&copy, &self.originals, &second, None)?;
                make_like(&copy, &self.copies, &second, None)?;
            }
            let (from, into, compared) = match change {
                MirrorChange::FromInstance => (&copy, &self.originals, &originals),
                MirrorChange::ToInstance | MirrorChange::KeepBoth => (&original, &self.copies, &copies),
            };
            if let Some(version) = make_like(from, into, name.as_ref(), compared.get(name))? {
                agreed.insert(name.clone(), version);
            }
        }
        if self.last_agreed()?.as_ref() != Some(&agreed) {
            draft::write_json(&self.record, &agreed)?;
        }
        Ok(())
    }

    /// As [`Self::sync`], unless the project has its own here: a link, or the files that it kept under `isolate`.
    pub fn sync_unless_own(&self, store: &Store) -> io::Result<()> {
        let has_own_files = self.instance.record.rules.was_ever_isolated(AGENT_MEMORY)
            && !fs::exists(&self.record)?
            && self.list(&self.copies)?.is_some_and(|files| !files.is_empty());
        if has_own_files || fs::is_link(&self.copies)? { Ok(()) } else { self.sync(store) }
    }

    /// Stops keeping the copies in step. Those that only repeat an original are removed.
    pub fn end(&self, store: &Store) -> io::Result<()> {
        if !fs::exists(&self.record)? {
            return Ok(());
        }
        self.sync(store)?;
        // The copies go first and at once, or a kill would leave them looking like the project's own.
        let verified = disposal::verify_mirror(&self.copies, &self.originals)?;
        disposal::delete_folder(store, &self.copies, Grounds::Copied(&verified))?;
        disposal::delete(store, &self.record, Grounds::Derived)
    }

    fn plan(&self) -> io::Result<MirrorPlan> {
        let originals = self.list(&self.originals)?;
        let copies = self.list(&self.copies)?;
        if originals.is_none() && self.kind == Kind::Policy && !self.is_one_way {
            // The account has been deleted, and is not to be brought back.
            return Ok(MirrorPlan::default());
        }
        // A folder that is missing altogether has not had its files deleted one by one.
        let before = if originals.is_some() && copies.is_some() { self.last_agreed()? } else { None };
        let before = before.unwrap_or_default();
        let originals = originals.unwrap_or_default();
        let copies = copies.unwrap_or_default();
        let mtime = |&(_size, seconds, nanos): &SizeAndTime| (seconds, nanos);
        let mut changes = Vec::new();
        let mut agreed = FileStates::new();
        for name in originals.keys().chain(copies.keys()).collect::<BTreeSet<_>>() {
            let change = match (originals.get(name), copies.get(name), before.get(name)) {
                (Some(original), Some(copy), _) if original == copy && !self.is_one_way => {
                    agreed.insert(name.clone(), *original);
                    continue;
                }
                (_, copy, before) if self.is_one_way || copy == before => MirrorChange::ToInstance,
                (original, _, before) if original == before => MirrorChange::FromInstance,
                (Some(_), Some(_), _) if self.kind == Kind::AgentMemory => MirrorChange::KeepBoth,
                (original, copy, _) if copy.map(mtime) > original.map(mtime) => MirrorChange::FromInstance,
                _ => MirrorChange::ToInstance,
            };
            changes.push((name.clone(), change));
        }
        Ok(MirrorPlan { changes, agreed, originals, copies })
    }

    fn last_agreed(&self) -> io::Result<Option<FileStates>> {
        fs::read_record(&self.record)
    }

    /// The mirrored files in `dir`, or `None` if that folder is missing.
    fn list(&self, dir: &Path) -> io::Result<Option<FileStates>> {
        if !fs::is_dir(dir)? {
            return Ok(None);
        }
        let mut tops = fs::entries(dir)?;
        if self.kind == Kind::Policy {
            tops.retain(|entry| entries::kind(path::name(entry)) == Kind::Policy);
        }
        let mut versions = FileStates::new();
        for entry in tops.iter().flat_map(|top| fs::walk(top)) {
            let file = entry?.into_path();
            let metadata =
                fs_err::metadata(&file).optional()?.filter(|metadata| metadata.is_file() && !draft::is_draft(&file));
            let Some(metadata) = metadata else { continue };
            match file.strip_prefix(dir).ok().and_then(Path::to_str) {
                Some(name) => _ = versions.insert(name.into(), size_and_time(&metadata)),
                // The instance would have the only copy.
                None if dir == self.copies => {
                    return Err(fs::error(
                        &file,
                        io::ErrorKind::InvalidData,
                        "its name is not UTF-8, so it cannot be shared with other projects; rename it",
                    ));
                }
                None => {}
            }
        }
        Ok(Some(versions))
    }
}

/// Makes the file `name` in `dir` like `from`, which may be missing. `compared` is the version there that the
/// plan saw. Any other has just been written by Claude, and is left for the next run.
fn make_like(from: &Path, dir: &Path, name: &Path, compared: Option<&SizeAndTime>) -> io::Result<Option<SizeAndTime>> {
    let to = dir.join(name);
    let existing = fs_err::metadata(&to).optional()?;
    if existing.as_ref().map(size_and_time).as_ref() != compared {
        return Ok(compared.copied());
    }
    let Some((mut source, metadata)) = fs::open(from).optional()? else {
        if let Some(old) = existing {
            disposal::delete_superseded(dir, &to, &old)?;
        }
        return Ok(None);
    };
    fs::create_private_dir(to.parent().unwrap_or(dir))?;
    let mut draft = Replacement::of(&to, existing, 0o600)?;
    io::copy(&mut source, &mut *draft)?;
    draft.keep_mtime(&metadata)?;
    draft.finish()?;
    Ok(Some(size_and_time(&metadata)))
}
