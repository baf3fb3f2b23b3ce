//! A config dir that many projects have used, read once so that its history can be split among them. Claude files it by
//! working directory, so this is a matter of paths.

mod unclaimed;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use nix::libc::{ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR};

use crate::catalog::{self, Transcript};
use crate::claude::entries::MEMORY;
use crate::claude::{folder, records};
use crate::model::Period;
use crate::os::{fs, path};
use crate::resolve::{Owner, Project, ProjectHistory, Resolver};
use crate::transfer::{ConfigDir, HistoryIndex, Report};

pub struct MixedHistory {
    dir: PathBuf,
    pub folders: Vec<Folder>,
    /// The working directories of all transcripts, prompts and settings. Those from Windows are not absolute here.
    pub paths: BTreeSet<PathBuf>,
    index: HistoryIndex,
}

/// One folder of `projects/`.
pub struct Folder {
    pub dir: PathBuf,
    /// Each transcript, with the folders in which it would be resumed: none if it holds no turn, or cannot be read.
    pub transcripts: Vec<(Transcript, Vec<PathBuf>)>,
    /// The known paths that give this folder's name, and so share its memory.
    pub paths: Vec<PathBuf>,
}

impl Folder {
    /// Memory that cannot be listed counts.
    pub fn has_memory(&self) -> bool {
        !fs::entries(&self.dir.join(MEMORY)).is_ok_and(|files| files.is_empty())
    }
}

impl MixedHistory {
    /// `report` gets what cannot be read.
    pub fn read(dir: &Path, state_file: &Path, report: &mut Report) -> Self {
        let index = HistoryIndex::of(dir, state_file, report);
        let mut paths: BTreeSet<_> = index.paths().cloned().collect();
        let mut finder = folder::Finder::default();
        let mut folders = Vec::new();
        for dir in report.attempt(catalog::folders(dir, |_| true)).unwrap_or_default() {
            let mut transcripts = Vec::new();
            for transcript in catalog::transcripts_in(&dir) {
                let Some(transcript) = report.attempt(transcript) else { continue };
                let origin = report.attempt(records::origin(&transcript.file)).flatten();
                let cwds = origin.map(|origin| transcript.resumed_in(&origin.cwd, &mut finder)).unwrap_or_default();
                paths.extend(cwds.iter().cloned());
                transcripts.push((transcript, cwds));
            }
            folders.push(Folder { dir, transcripts, paths: Vec::new() });
        }
        let mut by_name = paths.iter().cloned().into_group_map_by(|path| folder::name(path));
        for folder in &mut folders {
            let name = path::name(&folder.dir);
            folder.paths = by_name.remove(name).unwrap_or_else(|| finder.find(name));
            paths.extend(folder.paths.iter().cloned());
        }
        paths.remove(Path::new(""));
        Self { dir: dir.into(), folders, paths, index }
    }

    pub fn transcripts(&self) -> impl Iterator<Item = &(Transcript, Vec<PathBuf>)> {
        self.folders.iter().flat_map(|folder| &folder.transcripts)
    }

    /// Gives each path to exactly one project. `here` says where a path is on this machine, and `roots`
    /// are the roots of known projects, which may be gone.
    pub fn split(
        &self,
        resolver: &Resolver,
        here: impl Fn(&Path) -> PathBuf,
        roots: impl Iterator<Item = PathBuf>,
    ) -> io::Result<Vec<ProjectHistory>> {
        // Claude keeps a repository's settings under its main checkout.
        let roots: BTreeSet<_> = self.index.project_entries.keys().map(|key| here(key)).chain(roots).collect();
        let mut histories = BTreeMap::<PathBuf, ProjectHistory>::new();
        let mut root_of = BTreeMap::new();
        for path in &self.paths {
            let project = project_of(resolver, &here(path), &roots)?;
            root_of.insert(path, project.root.clone());
            let empty = || ProjectHistory { project: project.clone(), paths: Vec::new(), folders: BTreeSet::new() };
            histories.entry(project.root.clone()).or_insert_with(empty).paths.push((path.clone(), Period::default()));
        }
        for folder in &self.folders {
            for path in folder.transcripts.iter().flat_map(|(_, cwds)| cwds).chain(&folder.paths) {
                if let Some(history) = root_of.get(path).and_then(|root| histories.get_mut(root)) {
                    history.folders.insert(path::name(&folder.dir).into());
                }
            }
        }
        Ok(histories.into_values().collect())
    }

    /// `whole`, which is this config dir, as the source of a copy of what was done in these paths.
    pub fn source_for<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>, whole: &ConfigDir) -> ConfigDir {
        let paths: Vec<_> = paths.into_iter().cloned().collect();
        ConfigDir { index: Some(Arc::new(self.index.for_paths(&paths))), ..whole.clone() }
    }
}

/// A folder that is gone belongs to the nearest known root that is gone too, else to the project
/// around it, else to itself.
fn project_of(resolver: &Resolver, path: &Path, roots: &BTreeSet<PathBuf>) -> io::Result<Project> {
    for dir in path.ancestors() {
        if is_here(dir)? {
            let around = resolver.project_at(&fs_err::canonicalize(dir)?);
            if dir == path || Owner::new(resolver, &around).owns(path) {
                return Ok(around);
            }
            break;
        } else if roots.contains(dir) {
            return Ok(Project::absent(dir, &resolver.config));
        }
    }
    Ok(Project::absent(path, &resolver.config))
}

/// A path from another machine may lead into another user's home here, or be no valid path at all.
fn is_here(path: &Path) -> io::Result<bool> {
    let Err(e) = path.metadata() else { return Ok(true) };
    match e.raw_os_error() {
        _ if fs::is_denied(&e) => Ok(false),
        None | Some(ENOENT | ENOTDIR | ELOOP | ENAMETOOLONG) => Ok(false),
        Some(_) => Err(fs::error(path, e.kind(), e)),
    }
}
