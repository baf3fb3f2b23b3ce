//! Telling a fresh clone or a restored copy of a repository from an unrelated one.

use std::cmp::Reverse;
use std::path::Path;

use gix::ObjectId;
use gix::bstr::BStr;
use gix::objs::{Exists, FindExt, FindHeader};

use super::git;
use super::remote::Remote;
use crate::model::{Lineage, RemotePath};
use crate::os::lines::Lines;

/// How far back [`early_commit`] walks. A first launch waits for it.
const MOST_STEPS: usize = 1000;

/// `known_commit` is what an earlier reading of this very repository gave.
pub fn read(git_dir: &Path, home: &Path, known_commit: Option<&str>) -> Lineage {
    let commit = first_in_reflog(git_dir).map(|id| id.to_string());
    let commit = commit.or(known_commit.map(String::from)).or_else(|| Some(early_commit(git_dir)?.to_string()));
    Lineage { commit, ..of_remote(git_dir, home) }
}

/// The part of a lineage that the remote gives. A URL counts as it is written and as `insteadOf` rewrites it, since
/// another machine may lack that setting.
pub fn of_remote(git_dir: &Path, home: &Path) -> Lineage {
    let Some(config) = git::config(git_dir) else { return Lineage::default() };
    let Some(url) = fetch_url(git_dir, &config) else { return Lineage::default() };
    let rewritten = rewrite(&url, git::user_configs(home).iter().chain([&config]));
    let remotes: Vec<_> = rewritten.iter().chain([&url]).filter_map(|url| Remote::parse(url)).collect();
    Lineage {
        remotes: remotes.iter().flat_map(Remote::digests).collect(),
        remote_paths: remotes.iter().flat_map(Remote::without_host).collect(),
        commit: None,
    }
}

/// The first URL of the remote that the project is fetched from. Any other remote may be a template that unrelated
/// projects share.
fn fetch_url(git_dir: &Path, config: &gix::config::File) -> Option<Vec<u8>> {
    let url_of = |name: &BStr| Some(config.strings_by("remote", Some(name), "url")?.first()?.to_vec());
    let of_branch = || {
        let branch = git::branch_in(git_dir)?;
        url_of(config.string_by("branch", Some(branch.as_str().into()), "remote")?.as_ref())
    };
    let of_first = || url_of(config.sections_by_name("remote")?.next()?.header().subsection_name()?);
    url_of("origin".into()).or_else(of_branch).or_else(of_first)
}

/// Applies the longest `insteadOf` that matches, as git does.
fn rewrite<'c>(url: &[u8], configs: impl Iterator<Item = &'c gix::config::File>) -> Option<Vec<u8>> {
    let sections = configs.flat_map(|config| config.sections_by_name("url").into_iter().flatten());
    let matches = sections.filter_map(|section| {
        let prefixes = section.values("insteadOf").into_iter().filter(|prefix| url.starts_with(prefix));
        Some((prefixes.map(|prefix| prefix.len()).max()?, section.header().subsection_name()?.to_vec()))
    });
    matches.min_by_key(|(length, _)| Reverse(*length)).map(|(length, base)| [&base, &url[length..]].concat())
}

/// Whether a remote has the path of one that was seen then, and an ssh alias hides the host of either. The path alone
/// proves nothing, so the repository must have the recorded commit too.
pub fn matches_through_alias(git_dir: &Path, home: &Path, then: &Lineage) -> bool {
    let was_seen = |now: &RemotePath| {
        then.remote_paths.iter().any(|it| it.digest == now.digest && (it.is_through_alias || now.is_through_alias))
    };
    of_remote(git_dir, home).remote_paths.iter().any(was_seen)
        && then.commit.as_ref().is_some_and(|commit| has_commit(git_dir, commit))
}

/// Finding the root commit would mean walking the whole history. The reflog's first entry costs one
/// read, and is as sure to be in a copy.
fn first_in_reflog(git_dir: &Path) -> Option<ObjectId> {
    let mut lines = Lines::open(&git_dir.join("logs/HEAD")).ok().filter(|lines| lines.metadata.len() < 1 << 28)?;
    let hex = lines.read().ok()??.split(u8::is_ascii_whitespace).nth(1)?;
    ObjectId::from_hex(hex).ok().filter(|id| !id.is_null())
}

/// Bare, reftable and jj repositories have no reflog file, but all keep their objects alike. This walks
/// back from any commit among those.
fn early_commit(git_dir: &Path) -> Option<ObjectId> {
    let format =
        git::config(git_dir).and_then(|config| config.string("extensions.objectFormat")?.to_string().parse().ok());
    let objects = gix::odb::at(git_dir.join("objects"), format.unwrap_or(gix::hash::Kind::Sha1)).ok()?;
    let is_commit = |id: &ObjectId| objects.try_header(id).is_ok_and(|it| it.is_some_and(|it| it.kind.is_commit()));
    let any = objects.iter().ok()?.flatten().find(is_commit);
    let mut buffer = Vec::new();
    let parent = |id: &ObjectId| objects.find_commit_iter(id, &mut buffer).ok()?.parent_ids().next().filter(is_commit);
    std::iter::successors(any, parent).take(MOST_STEPS).last()
}

pub fn has_commit(git_dir: &Path, commit: &str) -> bool {
    let Ok(id) = ObjectId::from_hex(commit.as_bytes()) else { return false };
    gix::odb::at(git_dir.join("objects"), id.kind()).is_ok_and(|objects| objects.exists(&id))
}
