//! What is it? A label for each entry of an instance, a base or an account's folder.
//!
//! Whatever copies, shares or deletes takes its entries from here, so that none of them has a list of its
//! own to fall behind. Labels go by `lstat`, and what is not known to be anything else is the project's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::instance::{OUR_DIR, is_our_entry};
use super::layout::Store;
use crate::claude::entries::{self, AGENT_MEMORY, Kind, RULES, STATE};
use crate::os::fs::{self, Optional};
use crate::os::{draft, path};

/// In [`OUR_DIR`]: how the copies of agents' memory last agreed with the base's.
pub const AGENT_MEMORY_RECORD: &str = "agent-memory.json";
/// In [`OUR_DIR`]: the servers that were set aside when their isolation ended.
pub const PRIVATE_SERVERS: &str = "private-servers.json";
/// How the names of our links inside a real `rules/` begin.
pub const RULE_LINK: &str = "claudebox-";
/// In [`OUR_DIR`]: the targets of the links that we made, each followed by a NUL. Version 0.2.0 wrote names.
const LINKED: &str = "linked";

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    /// It stands for something in the base.
    Shared(Via),
    /// It may be the only copy.
    Own(Content),
    /// Caches, logs, locks and our records, which nobody will miss.
    Derived,
    /// A login, or what may hold one. It is never copied.
    Secret,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Link,
    Mirror,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    History,
    /// `.claude.json` or the servers set aside from it, of which only a part is the project's.
    Settings,
    /// What a rule isolated, and anything else that only this project has.
    Files,
}

pub struct Entry {
    pub path: PathBuf,
    pub label: Label,
}

impl Entry {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// The regular files at or under it, following no link. Only those hold anything to lose.
    pub fn files(&self) -> impl Iterator<Item = io::Result<PathBuf>> + use<> {
        files_at(&self.path)
    }

    /// Whether it is a folder with nothing in it but our links.
    pub fn is_empty(&self) -> io::Result<bool> {
        let is_folder = fs_err::symlink_metadata(&self.path).optional()?.is_some_and(|it| it.is_dir());
        Ok(is_folder && fs::entries(&self.path)?.iter().all(|inside| is_rule_link(inside)))
    }
}

pub fn files_at(top: &Path) -> impl Iterator<Item = io::Result<PathBuf>> + use<> {
    let entries = (!top.is_symlink()).then(|| fs::walk(top)).into_iter().flatten();
    let is_data = |entry: &walkdir::DirEntry| entry.file_type().is_file() && !draft::is_draft(entry.path());
    entries.filter(move |entry| entry.as_ref().map_or(true, is_data)).map(|entry| Ok(entry?.into_path()))
}

/// The entries of a config dir. `base` is the one that it has links to, unless it is a base itself.
pub fn of(dir: &Path, base: Option<&Path>) -> io::Result<Vec<Entry>> {
    let mut paths = fs::entries(dir)?;
    let private_servers = dir.join(OUR_DIR).join(PRIVATE_SERVERS);
    if fs_err::symlink_metadata(&private_servers).optional()?.is_some() {
        paths.push(private_servers);
    }
    paths.into_iter().map(|path| Ok(Entry { label: label(dir, &path, base)?, path })).collect()
}

fn label(dir: &Path, entry: &Path, base: Option<&Path>) -> io::Result<Label> {
    let name = entry.file_name().unwrap_or_default();
    let is_mirrored = || fs_err::symlink_metadata(dir.join(OUR_DIR).join(AGENT_MEMORY_RECORD)).optional();
    Ok(match label_by_name(name) {
        _ if entry.parent() != Some(dir) => Label::Own(Content::Settings),
        Label::Own(Content::Files) if base.is_some_and(|base| is_our_link(dir, name, base)) => Label::Shared(Via::Link),
        _ if name == AGENT_MEMORY && !entry.is_symlink() && is_mirrored()?.is_some() => Label::Shared(Via::Mirror),
        label => label,
    })
}

/// What an entry of this name is, unless it is shared.
fn label_by_name(name: &OsStr) -> Label {
    match kind(name) {
        _ if name == STATE => Label::Own(Content::Settings),
        // Never linked, and the user's all the same.
        _ if name == ".git" || name == Store::DEFAULT_NAME => Label::Own(Content::Files),
        _ if name.to_str().is_some_and(is_our_entry) || draft::is_draft(Path::new(name)) => Label::Derived,
        Kind::Private => Label::Secret,
        Kind::Runtime | Kind::Policy => Label::Derived,
        Kind::History => Label::Own(Content::History),
        Kind::Setup | Kind::AgentMemory | Kind::Unknown => Label::Own(Content::Files),
    }
}

/// What an entry of a config dir is to Claude. Ours count as private, so that they are never linked.
pub fn kind(name: &OsStr) -> Kind {
    let name = name.to_str().unwrap_or_default();
    let is_ours = is_our_entry(name) || name == Store::DEFAULT_NAME || draft::is_draft(Path::new(name));
    // With a `.git` in it, the instance would pass for a checkout of the user's dotfiles.
    if is_ours || name == ".git" { Kind::Private } else { entries::kind(name) }
}

/// Whether the entry `name` of `dir` is a link that we made to the set-up, and not one of the user's.
pub fn is_our_link(dir: &Path, name: &OsStr, base: &Path) -> bool {
    let link = dir.join(name);
    let Ok(target) = link.read_link() else { return false };
    // In a home that was copied, our links name a base that is gone.
    let is_to_an_old_base = || target.ends_with(name) && !target.parent().is_some_and(Path::exists);
    target == base.join(name)
        || path::resolve(&link) == path::resolve(&base.join(name))
        || was_linked(dir, name, &target)
        || is_to_an_old_base()
}

/// Whether we have ever made the entry `name` of `dir` a link to `target`.
pub fn was_linked(dir: &Path, name: &OsStr, target: &Path) -> bool {
    let linked = fs::read_small(&dir.join(OUR_DIR).join(LINKED)).unwrap_or_default();
    linked.split(|&byte| byte == 0).map(|it| path::from_bytes(it.into())).any(|it| it == target || it == *name)
}

/// Lets [`is_our_link`] know a link to `target` once the base no longer leads there.
pub fn record_link(dir: &Path, target: &Path) -> io::Result<()> {
    fs::create_private_dir(&dir.join(OUR_DIR))?;
    let mut linked = fs::open_to_write(&dir.join(OUR_DIR).join(LINKED), fs_err::OpenOptions::new().append(true))?;
    linked.write_all(&[target.as_os_str().as_encoded_bytes(), b"\0"].concat())
}

pub fn is_rule_link(entry: &Path) -> bool {
    path::name(entry).starts_with(RULE_LINK)
        && entry.parent().is_some_and(|dir| dir.ends_with(RULES))
        && entry.is_symlink()
}

/// Each mirrored file's size and mtime, by its relative path. A copy keeps both.
pub type FileStates = BTreeMap<String, SizeAndTime>;
pub type SizeAndTime = (u64, i64, i64);

pub fn size_and_time(metadata: &Metadata) -> SizeAndTime {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

/// The files of a mirror that have been written since it was last in step, so that the base may lack them.
pub fn unshared_files(mirror: &Entry) -> io::Result<Vec<PathBuf>> {
    let record = mirror.path.with_file_name(OUR_DIR).join(AGENT_MEMORY_RECORD);
    let agreed: FileStates = fs::read_json(&record).ok().flatten().unwrap_or_default();
    let mut files = mirror.files().collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let then = file.strip_prefix(&mirror.path).ok().and_then(|name| agreed.get(name.to_str()?));
        then.is_none() || then != file.metadata().ok().as_ref().map(size_and_time).as_ref()
    });
    Ok(files)
}

/// The names of the files and folders that only this config dir has.
pub fn own_names(entries: &[Entry]) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in entries.iter().filter(|entry| entry.label == Label::Own(Content::Files)) {
        if !entry.is_empty()? {
            names.push(entry.name().into());
        }
    }
    Ok(names)
}

impl Store {
    /// Whether `path` is ours and holds nothing that the user would miss. `CLAUDEBOX_HOME` may name a folder
    /// with other things in it, such as a `bin/` of the user's own, so each file has to look like ours.
    pub fn is_derived(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.dir).into_iter().flatten();
        let parts: Vec<_> = inside.map(|part| part.to_str().unwrap_or_default()).collect();
        draft::is_draft(path)
            || match parts[..] {
                [] => false,
                [name] => Self::is_our_file(name, path),
                [folder, name] => Self::is_our_file_in(folder, name, path),
                [folder, _, name, ..] => {
                    Self::holds_config_dirs(folder)
                        && matches!(label_by_name(name.as_ref()), Label::Derived | Label::Secret)
                        && !path.ends_with(PRIVATE_SERVERS)
                }
            }
    }
}
