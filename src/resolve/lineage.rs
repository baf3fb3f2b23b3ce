//! Telling a fresh clone or a restored copy of a repository from an unrelated one.

use std::path::Path;

use gix::ObjectId;
use gix::objs::Exists;

use super::git;
use crate::model::{Lineage, digest};
use crate::os::fs;
use crate::os::lines::Lines;

pub fn read(git_dir: &Path) -> Lineage {
    let config_stamp = config_stamp(git_dir);
    let config = git::config(git_dir);
    let sections = config.iter().flat_map(|config| config.sections_by_name("remote").into_iter().flatten());
    let remotes = sections.filter_map(|remote| remote_digest(&remote.value("url")?)).collect();
    Lineage { remotes, commit: first_commit(git_dir).map(|id| id.to_string()), config_stamp }
}

pub fn config_stamp(git_dir: &Path) -> u64 {
    fs::stamp_at(&git_dir.join("config")).unwrap_or(0)
}

/// The same for the ssh and the https form of a URL.
fn remote_digest(url: &[u8]) -> Option<String> {
    let url = gix::url::parse(url).ok()?;
    let path = url.path.to_string();
    let path = path.trim_matches('/').trim_end_matches(".git").trim_end_matches('/');
    Some(format!("{:016x}", digest(format!("{} {path}", url.host().unwrap_or_default()).to_lowercase().as_bytes())))
}

/// Finding the root commit would mean walking the whole history. The reflog's first entry costs one
/// read, and is as sure to be in a copy.
fn first_commit(git_dir: &Path) -> Option<ObjectId> {
    let word = |file: &str, index: usize| {
        let mut lines = Lines::open(&git_dir.join(file)).ok().filter(|lines| lines.metadata.len() < 1 << 28)?;
        Some(str::from_utf8(lines.read().ok()??.split(u8::is_ascii_whitespace).nth(index)?).ok()?.to_owned())
    };
    let id = |hex: String| ObjectId::from_hex(hex.as_bytes()).ok().filter(|id| !id.is_null());
    word("logs/HEAD", 1).and_then(id).or_else(|| id(word("HEAD", 0)?)).or_else(|| id(word(&word("HEAD", 1)?, 0)?))
}

pub fn has_commit(git_dir: &Path, commit: &str) -> bool {
    let Ok(id) = ObjectId::from_hex(commit.as_bytes()) else { return false };
    gix::odb::at(git_dir.join("objects"), id.kind()).is_ok_and(|objects| objects.exists(&id))
}
