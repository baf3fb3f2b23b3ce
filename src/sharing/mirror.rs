//! Files that all projects share although Claude needs them to be real: each instance has copies, which
//! are kept in step with the originals. A record of how they last agreed tells which side has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::claude::entries;
use crate::claude::entries::{AGENT_MEMORY, Kind};
use crate::os::draft::Draft;
use crate::os::fs::Optional;
use crate::os::{draft, fs, path};
use crate::store::{Instance, Store};

/// Each file's size and mtime, by its relative path. A copy keeps both.
type Versions = BTreeMap<String, (u64, i64, i64)>;

pub struct Mirror<'a> {
    instance: &'a Instance,
    originals: PathBuf,
    copies: PathBuf,
    record: PathBuf,
    kind: Kind,
    /// The copies are made like the originals, whatever has happened to them.
    is_one_way: bool,
}

#[derive(PartialEq)]
enum Change {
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
        let (copies, record) = (instance.dir.clone(), instance.our_file("policy.json"));
        Self { instance, originals, copies, record, kind: Kind::Policy, is_one_way: login.is_contested }
    }

    pub fn agent_memory(instance: &'a Instance) -> Self {
        let (originals, copies) = (instance.base().dir().join(AGENT_MEMORY), instance.dir.join(AGENT_MEMORY));
        let record = instance.our_file("agent-memory.json");
        Self { instance, originals, copies, record, kind: Kind::AgentMemory, is_one_way: false }
    }

    pub fn sync(&self, store: &Store) -> io::Result<()> {
        let (mut changes, mut agreed) = self.plan()?;
        // Two instances must not both take the original for unchanged.
        let lock = changes.iter().any(|(_, change)| *change != Change::ToInstance).then(|| store.lock()).transpose()?;
        if lock.is_some() {
            (changes, agreed) = self.plan()?;
        }
        for (name, change) in &changes {
            let (original, copy) = (self.originals.join(name), self.copies.join(name));
            if *change == Change::KeepBoth {
                let suffix = format!("from-{}-{}", self.instance.id, copy.metadata()?.mtime());
                let second =
                    Path::new(name).with_extension(suffix).with_added_extension(copy.extension().unwrap_or_default());
                make_like(&copy, &self.originals.join(&second))?;
                make_like(&copy, &self.copies.join(&second))?;
            }
            let (from, to) = if *change == Change::FromInstance { (&copy, &original) } else { (&original, &copy) };
            if let Some(version) = make_like(from, to)? {
                agreed.insert(name.clone(), version);
            }
        }
        if self.last_agreed() != agreed || !self.record.exists() {
            draft::write_json(&self.record, &agreed)
        } else {
            Ok(())
        }
    }

    /// Whether the instance has files here that were never kept in step.
    pub fn has_files_of_its_own(&self) -> bool {
        !self.record.exists() && !self.list(&self.copies).is_ok_and(|files| files.is_none_or(|files| files.is_empty()))
    }

    /// Stops keeping the copies in step. Those that only repeat an original are removed.
    pub fn end(&self, store: &Store) -> io::Result<()> {
        if self.record.exists() {
            self.sync(store)?;
            let staged = store.stage_for_delete(&self.copies).optional()?;
            fs::remove(&self.record)?;
            staged.iter().try_for_each(|staged| fs::remove(staged))?;
        }
        Ok(())
    }

    /// What has to change, and the files that agree already.
    fn plan(&self) -> io::Result<(Vec<(String, Change)>, Versions)> {
        let (originals, copies) = (self.list(&self.originals)?, self.list(&self.copies)?);
        if originals.is_none() && self.kind == Kind::Policy && !self.is_one_way {
            // The account has been deleted, and is not to be brought back.
            return Ok((Vec::new(), Versions::new()));
        }
        // A folder that is missing altogether has not had its files deleted one by one.
        let before = if originals.is_some() && copies.is_some() { self.last_agreed() } else { Versions::new() };
        let (originals, copies) = (originals.unwrap_or_default(), copies.unwrap_or_default());
        let (mut changes, mut agreed) = (Vec::new(), Versions::new());
        for name in originals.keys().chain(copies.keys()).collect::<BTreeSet<_>>() {
            let change = match (originals.get(name), copies.get(name), before.get(name)) {
                (Some(original), Some(copy), _) if original == copy && !self.is_one_way => {
                    agreed.insert(name.clone(), *original);
                    continue;
                }
                (_, copy, before) if self.is_one_way || copy == before => Change::ToInstance,
                (original, _, before) if original == before => Change::FromInstance,
                (Some(_), Some(_), _) if self.kind == Kind::AgentMemory => Change::KeepBoth,
                (original, copy, _) if copy.map(|c| (c.1, c.2)) > original.map(|o| (o.1, o.2)) => Change::FromInstance,
                _ => Change::ToInstance,
            };
            changes.push((name.clone(), change));
        }
        Ok((changes, agreed))
    }

    fn last_agreed(&self) -> Versions {
        fs::read_json(&self.record).ok().flatten().unwrap_or_default()
    }

    fn list(&self, dir: &Path) -> io::Result<Option<Versions>> {
        let tops = match self.kind {
            _ if !dir.is_dir() => return Ok(None),
            Kind::Policy => {
                fs::entries(dir)?.into_iter().filter(|entry| entries::kind(path::name(entry)) == Kind::Policy).collect()
            }
            _ => fs::entries(dir)?,
        };
        let mut versions = Versions::new();
        for entry in tops.iter().flat_map(|top| fs::walk(top)) {
            let file = entry?.into_path();
            let metadata =
                fs_err::metadata(&file).optional()?.filter(|metadata| metadata.is_file() && !draft::is_draft(&file));
            let name = file.strip_prefix(dir).ok().and_then(Path::to_str).map(String::from);
            versions.extend(name.zip(metadata.as_ref().map(version)));
        }
        Ok(Some(versions))
    }
}

fn version(metadata: &std::fs::Metadata) -> (u64, i64, i64) {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// Copies `from` over `to`, or removes `to` if there is no `from`.
fn make_like(from: &Path, to: &Path) -> io::Result<Option<(u64, i64, i64)>> {
    let Some((mut source, metadata)) = fs::open(from).optional()? else { return fs::remove(to).map(|()| None) };
    fs::create_private_dir(to.parent().unwrap_or(to))?;
    let mut draft = Draft::revise(to)?;
    io::copy(&mut source, &mut draft)?;
    draft.keep_mtime(&metadata)?;
    draft.replace().map(|_| Some(version(&metadata)))
}
