//! Reading git's files. Neither `GIT_*` variables nor the user's git config take part in finding a
//! repository, so that a hook or a broken config cannot change which project this is.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use gix::discover::path as git_files;

use crate::os::fs::{self, Optional};
use crate::os::path::{from_bytes, resolve};

/// Where a checkout's `.git` leads.
pub struct Checkout {
    /// The git dir that all worktrees share.
    pub common: PathBuf,
    /// Whether it is a linked worktree.
    pub linked: bool,
}

/// Follows `top/.git`, given its `symlink_metadata`. `None` for a folder that git too would pass over.
///
/// An archive can hold a `.git` that points anywhere, so a pointer out of `top` counts only if the
/// repository points back.
pub fn checkout(top: &Path, dot_git_metadata: &Metadata) -> Result<Option<Checkout>> {
    let dot_git = top.join(".git");
    let is_folder = dot_git_metadata.is_dir() || (dot_git_metadata.is_symlink() && dot_git.is_dir());
    let git_dir = if is_folder { dot_git } else { read_git_file(&dot_git)? };
    checkout_through(top, dot_git_metadata, &git_dir)
}

/// The same, as if `top/.git` led to `git_dir`.
pub fn checkout_through(top: &Path, dot_git_metadata: &Metadata, git_dir: &Path) -> Result<Option<Checkout>> {
    let dot_git = top.join(".git");
    // Claude's sandbox leaves one that leads to the git dir itself.
    let pointer = read_pointer(&git_dir.join("commondir"))?.filter(|pointer| pointer != Path::new("."));
    let common = pointer.as_ref().map_or_else(|| git_dir.into(), |pointer| git_dir.join(pointer));
    if !is_git_dir(&common) {
        ensure!(git_dir == dot_git, "{} leads to {}, which is no git dir", dot_git.display(), common.display());
        return Ok(None);
    }
    if dot_git_metadata.is_dir() && pointer.is_none() {
        return Ok(Some(Checkout { common, linked: false }));
    }
    let common = fs_err::canonicalize(common)?;
    let points_back = |claimed: PathBuf, written_with: PathBuf| {
        claimed == top || resolve(&claimed) == top || was_moved_by_hand(&claimed, dot_git_metadata, &written_with)
    };
    let is_claimed = if let Some(pointer) = &pointer {
        let is_worktree_record = pointer == Path::new("../..") || resolve(&git_dir.join("../..")) == common;
        is_worktree_record && worktree_of(git_dir).is_some_and(|it| points_back(it, git_dir.join("commondir")))
    } else if common.starts_with(top) {
        true
    } else if let Some(claimed) = configured_checkout(&common) {
        points_back(claimed, common.join("config"))
    } else {
        // `--separate-git-dir` records no way back.
        let is_bare = config(&common).is_some_and(|config| matches!(config.boolean("core.bare"), Ok(Some(true))));
        !is_bare && !common.ends_with(".git")
    };
    ensure!(is_claimed, "{} leads to {}, which has no checkout here", dot_git.display(), common.display());
    Ok(Some(Checkout { common, linked: pointer.is_some() }))
}

/// Whether a checkout that git has on record at `claimed` is the one with this `.git`, after a plain `mv`.
/// A `.git` from an archive or a copy is younger than the file that git wrote along with the real one.
fn was_moved_by_hand(claimed: &Path, dot_git: &Metadata, written_with: &Path) -> bool {
    let appeared = appeared_at(dot_git, cfg!(target_os = "macos"));
    let born_and_written = appeared.and_then(|born| Ok((born, written_with.metadata()?.modified()?)));
    !claimed.join(".git").exists() && born_and_written.map_or(true, |(born, written)| born <= written)
}

/// A time that a copy or an unpacked file cannot take over from its original. On macOS, giving a file an old
/// mtime moves its birth time back too, so there it is the inode's last change, which moving the folder
/// around it leaves alone.
fn appeared_at(file: &Metadata, birth_follows_mtime: bool) -> std::io::Result<SystemTime> {
    if !birth_follows_mtime {
        return file.created();
    }
    Ok(UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32))
}

/// `HEAD` may be a link to a branch that has no file of its own.
pub fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").symlink_metadata().is_ok_and(|head| !head.is_dir())
        && dir.join("objects").is_dir()
        && dir.join("refs").is_dir()
}

/// The common dir's parent if that parent's `.git` leads to it, else the common dir.
pub fn root_of(common: &Path) -> &Path {
    let holds_it = |parent: &&Path| common.ends_with(".git") || is_checked_out_at(common, parent);
    common.parent().filter(holds_it).unwrap_or(common)
}

pub fn is_checked_out_at(common: &Path, top: &Path) -> bool {
    let found = top.join(".git").symlink_metadata().ok().and_then(|metadata| checkout(top, &metadata).ok()?);
    found.is_some_and(|checkout| checkout.common == common)
}

/// The branch of the checkout at `top`. `None` if `HEAD` is detached, or is kept in a reftable.
pub fn branch(top: &Path) -> Option<String> {
    let dot_git = top.join(".git");
    branch_in(&if dot_git.is_dir() { dot_git } else { read_git_file(&dot_git).ok()? })
}

pub fn branch_in(git_dir: &Path) -> Option<String> {
    let head = read_short(&git_dir.join("HEAD")).ok()?;
    let name = head.trim_ascii_end().strip_prefix(b"ref: refs/heads/").filter(|name| *name != b".invalid")?;
    Some(String::from_utf8_lossy(name).into())
}

/// The repository's own config file, without what it includes.
pub fn config(common: &Path) -> Option<gix::config::File> {
    let bytes = fs::read_small(&common.join("config")).ok()?;
    gix::config::File::from_bytes_no_includes(&bytes, gix::config::file::Metadata::api(), Default::default()).ok()
}

/// The machine's and the user's config files, with what they include. They only say how a remote's URL is rewritten.
pub fn user_configs(home: &Path) -> Vec<gix::config::File> {
    use gix::config::file::{Metadata, includes, init};

    let read = |file: PathBuf| {
        let mut bytes = fs::read_small(&file).ok()?;
        let interpolate = gix::config::path::interpolate::Context { home_dir: Some(home), ..Default::default() };
        let includes = includes::Options::follow(interpolate, Default::default());
        let options = init::Options { includes, ..Default::default() };
        gix::config::File::from_bytes_owned(&mut bytes, Metadata::api().at(file), options).ok()
    };
    ["/etc/gitconfig".into(), home.join(".config/git/config"), home.join(".gitconfig")]
        .into_iter()
        .filter_map(read)
        .collect()
}

/// `core.worktree`, which is how a submodule's git dir names its checkout.
pub fn configured_checkout(common: &Path) -> Option<PathBuf> {
    Some(resolve(&common.join(from_bytes(config(common)?.string("core.worktree")?.into()))))
}

/// The linked worktrees that git has on record, whether or not they still exist.
pub fn worktrees(common: &Path) -> Vec<PathBuf> {
    let records = fs::entries(&common.join("worktrees")).unwrap_or_default();
    records.iter().filter_map(|record| worktree_of(record)).map(|top| resolve(&top)).collect()
}

pub fn worktree_of(record: &Path) -> Option<PathBuf> {
    Some(git_files::without_dot_git_dir(record.join(read_pointer(&record.join("gitdir")).ok()??)))
}

/// Whether git has a record of the worktree at `top` that no other folder has taken over. `common` is its repository,
/// where that may have moved.
pub fn is_on_record(top: &Path, common: Option<&Path>) -> bool {
    let Ok(named) = read_git_file(&top.join(".git")) else { return false };
    let record = common.zip(named.file_name()).map_or(named.clone(), |(dir, name)| dir.join("worktrees").join(name));
    worktree_of(&record).is_some_and(|claimed| !claimed.exists() || resolve(&claimed) == top)
}

pub fn read_git_file(file: &Path) -> Result<PathBuf> {
    let parsed = gix::discover::parse::gitdir(&read_short(file)?);
    Ok(file.with_file_name("").join(parsed.map_err(|_| anyhow!("{} holds no `gitdir: ` line", file.display()))?))
}

/// A file that holds one path, if it exists.
pub fn read_pointer(file: &Path) -> Result<Option<PathBuf>> {
    let Some(bytes) = read_short(file).optional()? else { return Ok(None) };
    let path = Some(bytes.trim_ascii_end()).filter(|path| !path.is_empty());
    Ok(Some(from_bytes(path.with_context(|| format!("{} is empty", file.display()))?.into())))
}

fn read_short(file: &Path) -> std::io::Result<Vec<u8>> {
    Ok(fs::without_bom(&fs::read_small(file)?).into())
}

#[test]
#[expect(clippy::disallowed_methods, reason = "it only touches its own scratch folder")]
fn on_macos_a_file_is_no_older_for_an_old_mtime_and_no_younger_for_a_move() {
    let dir = tempfile::tempdir().unwrap();
    let [before, after] = ["before", "after"].map(|name| dir.path().join(name));
    let appeared = |top: &Path| appeared_at(&top.join(".git").metadata().unwrap(), true).unwrap();
    std::fs::create_dir(&before).unwrap();
    let folder_made = before.metadata().unwrap().modified().unwrap();
    std::fs::File::create(before.join(".git")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let first = appeared(&before);
    assert!(first >= folder_made);
    std::fs::rename(&before, &after).unwrap();
    assert_eq!(appeared(&after), first);
}
