//! Looking through the disk: for a folder that is no longer at its recorded path, or for repositories.

use std::collections::{HashMap, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::git;
use crate::model::{FolderId, Identity};
use crate::os::{fs, path};

const DEPTH: usize = 6;
/// How many folders of a walk a routine launch can afford. The shallowest come first.
const MOST_AT_A_LAUNCH: usize = 200;
/// The same for [`Reach::Nearby`].
const MOST_NEARBY: usize = 2000;

/// How far a search goes. Each reach includes those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// One folder on the old path has a new name.
    Beside,
    /// As many of the folders around the old path and in the home folder as can be read in a moment.
    Nearby,
    /// All of those, for a verdict that a deletion may rest on.
    Thorough,
}

/// The paths at which each folder was found. A snapshot of the file system makes that several.
type PathsByFolder = HashMap<FolderId, Vec<PathBuf>>;

/// It remembers what it has listed, so one is meant to serve a whole command.
pub struct Search {
    home: PathBuf,
    reach: Reach,
    /// Where the user has pointed, as with the current folder.
    hints: Vec<PathBuf>,
    /// For a folder: the others that exist, and that it would be if one folder on its path had got a new name.
    renamed: HashMap<PathBuf, Vec<PathBuf>>,
    /// For a folder, a path such as `.git`, and a depth: what is at that path in each folder that deep below.
    listed: HashMap<(PathBuf, PathBuf, usize), PathsByFolder>,
}

impl Search {
    pub fn new(home: &Path, reach: Reach) -> Self {
        Self { home: path::resolve(home), reach, hints: Vec::new(), renamed: HashMap::new(), listed: HashMap::new() }
    }

    /// Also looks at, above and below `dir`.
    pub fn add_hint(&mut self, dir: PathBuf) {
        self.hints.push(dir);
    }

    /// Where `root` is now. `wanted` is the root itself or a folder in it, as it was seen on the file system at `mount`.
    /// `known` are more places to try, and `is_possible` has the last word on each find.
    pub fn find(
        &mut self,
        root: &Path,
        wanted: &Identity,
        mount: &Path,
        known: &[PathBuf],
        is_possible: impl Fn(&Path) -> bool,
    ) -> Option<PathBuf> {
        if !wanted.id.is_reliable() {
            return None;
        }
        let inside = wanted.path.strip_prefix(root).ok()?;
        let (parent, name) = root.parent().zip(root.file_name())?;
        let is_it = |dir: &PathBuf| {
            dir != root && Identity::of(&dir.join(inside)).is_some_and(|it| it.id == wanted.id) && is_possible(dir)
        };
        let renamed = self.renamed.entry(parent.into()).or_insert_with(|| with_a_renamed_folder(parent, mount));
        let hints = self.hints.iter().flat_map(|hint| hint.ancestors()).map(PathBuf::from);
        // A link at the old path may lead to the new one.
        let likely = [root.into()].into_iter().chain(known.iter().cloned()).chain(hints);
        let likely = likely.chain(renamed.iter().map(|dir| dir.join(name)));
        if let Some(found) = likely.filter_map(|dir| dir.canonicalize().ok()).find(is_it) {
            return Some(found);
        }

        let mut tops = vec![(parent.to_owned(), 1)];
        if self.reach != Reach::Beside {
            let nearest = parent.ancestors().find(|dir| dir.is_dir()).map(PathBuf::from);
            tops.extend(
                nearest.into_iter().chain([self.home.clone()]).chain(self.hints.clone()).map(|top| (top, DEPTH)),
            );
        }
        let most = if self.reach == Reach::Thorough { usize::MAX } else { MOST_NEARBY };
        tops.into_iter().find_map(|(top, depth)| {
            let found = self.listed.entry((top.clone(), inside.into(), depth)).or_insert_with(|| match depth {
                1 => identify(fs::subfolders(&top), inside),
                _ => identify(walk(&top).take(most), inside),
            });
            found.get(&wanted.id)?.iter().find(|dir| is_it(dir)).cloned()
        })
    }
}

/// Each repository at or below `top` that has linked worktrees, with those.
pub fn with_worktrees(top: &Path) -> impl Iterator<Item = (PathBuf, Vec<PathBuf>)> + use<> {
    let below = if top.join(".git").exists() { None } else { Some(walk(top)) };
    let folders = [top.to_owned()].into_iter().chain(below.into_iter().flatten()).take(MOST_AT_A_LAUNCH);
    folders.filter_map(|dir| {
        let common = match dir.join(".git").symlink_metadata() {
            Ok(dot_git) if dot_git.is_dir() => dir.join(".git"),
            Ok(dot_git) => git::checkout(&dir, &dot_git).ok()?.filter(|checkout| !checkout.linked)?.common,
            // It may be a bare repository.
            Err(_) => dir.clone(),
        };
        let worktrees = git::worktrees(&common);
        if worktrees.is_empty() { None } else { Some((dir, worktrees)) }
    })
}

fn with_a_renamed_folder(dir: &Path, mount: &Path) -> Vec<PathBuf> {
    let components = dir.ancestors().take_while(|component| component.starts_with(mount));
    let siblings = components.flat_map(|component| {
        let beside = component.parent().into_iter().flat_map(fs::subfolders);
        beside.filter_map(move |sibling| path::rebase(dir, component, &sibling))
    });
    siblings.filter(|other| other != dir && other.is_dir()).collect()
}

fn identify(dirs: impl Iterator<Item = PathBuf>, inside: &Path) -> PathsByFolder {
    let mut found = PathsByFolder::new();
    for dir in dirs {
        if let Some(identity) = Identity::of(&dir.join(inside)) {
            found.entry(identity.id).or_default().push(dir);
        }
    }
    found
}

/// The folders below `top`, the shallowest first. It enters no repository, hidden folder or other file system.
fn walk(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let device = |dir: &Path| dir.metadata().map(|metadata| metadata.dev()).ok();
    let own_device = device(top);
    let is_hidden = |name: &str| name.starts_with('.') || (cfg!(target_os = "macos") && name == "Library");
    let may_enter = move |dir: &Path| {
        !is_hidden(path::name(dir)) && dir.join(".git").symlink_metadata().is_err() && device(dir) == own_device
    };
    let mut queue: VecDeque<_> = fs::subfolders(top).map(|dir| (dir, 1)).collect();
    std::iter::from_fn(move || {
        let (dir, depth) = queue.pop_front()?;
        if depth < DEPTH && may_enter(&dir) {
            queue.extend(fs::subfolders(&dir).map(|below| (below, depth + 1)));
        }
        Some(dir)
    })
}
