//! Whose history a config dir holds. Claude files it by working directory, so this is a matter of paths.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::transcript::{self, Transcript};
use crate::claude::entries::{MEMORY, PROMPTS};
use crate::claude::folder;
use crate::claude::records::{self, Prompt};
use crate::claude::state::StateFile;
use crate::model::Period;
use crate::os::fs::{self, Optional};
use crate::os::lines::Lines;
use crate::os::path;
use crate::resolve::{Owner, Project, ProjectHistory, Resolver};

#[derive(Default)]
pub struct Contents {
    pub folders: Vec<Folder>,
    /// The paths of the state file's `projects` entries. For a repository, that is its main checkout.
    keys: BTreeSet<PathBuf>,
    /// The keys, and the working directories of all transcripts and prompts.
    pub paths: BTreeSet<PathBuf>,
    pub errors: Vec<io::Error>,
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
    pub fn has_memory(&self) -> bool {
        fs::entries(&self.dir.join(MEMORY)).is_ok_and(|files| !files.is_empty())
    }
}

impl Contents {
    pub fn of(dir: &Path, state_file: &Path) -> Self {
        let mut contents = Self::default();
        let mut finder = folder::Finder::default();
        let keys =
            StateFile::read(state_file).and_then(|file| Ok(file.parse()?.projects().into_keys().map_into().collect()));
        contents.keys = contents.or_note_error(keys);
        contents.paths = contents.keys.clone();
        let prompts = contents.add_prompts(&dir.join(PROMPTS));
        contents.or_note_error(prompts);
        for dir in contents.or_note_error(transcript::folders(dir, |_| true)) {
            let mut transcripts = Vec::new();
            for transcript in transcript::transcripts_in(&dir) {
                let Some(transcript) = contents.or_note_error(transcript.map(Some)) else { continue };
                let origin = contents.or_note_error(records::origin(&transcript.file));
                let cwds = origin.map(|origin| transcript.resumed_in(&origin.cwd, &mut finder)).unwrap_or_default();
                contents.paths.extend(cwds.iter().cloned());
                transcripts.push((transcript, cwds));
            }
            contents.folders.push(Folder { dir, transcripts, paths: Vec::new() });
        }
        let mut by_name = contents.paths.iter().cloned().into_group_map_by(|path| folder::name(path));
        for folder in &mut contents.folders {
            let name = path::name(&folder.dir);
            folder.paths = by_name.remove(name).unwrap_or_else(|| finder.find(name));
            contents.paths.extend(folder.paths.iter().cloned());
        }
        contents.paths.retain(|path| path.is_absolute());
        contents
    }

    fn or_note_error<T: Default>(&mut self, result: io::Result<T>) -> T {
        result.unwrap_or_else(|e| {
            self.errors.push(e);
            T::default()
        })
    }

    fn add_prompts(&mut self, file: &Path) -> io::Result<()> {
        let Some(mut lines) = Lines::open(file).optional()? else { return Ok(()) };
        while let Some(line) = lines.read()? {
            self.paths.extend(records::parse::<Prompt>(line).and_then(|prompt| prompt.cwd()));
        }
        Ok(())
    }

    /// Gives each path to exactly one project. `here` says where a path is on this machine, and `roots`
    /// are the roots of known projects, which may be gone.
    pub fn split(
        &self,
        resolver: &Resolver,
        here: impl Fn(&Path) -> PathBuf,
        roots: &[PathBuf],
    ) -> Vec<ProjectHistory> {
        let roots: BTreeSet<_> = self.keys.iter().map(|key| here(key)).chain(roots.iter().cloned()).collect();
        let mut histories = BTreeMap::<PathBuf, ProjectHistory>::new();
        let mut root_of = BTreeMap::new();
        for path in &self.paths {
            let project = project_of(resolver, &here(path), &roots);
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
        histories.into_values().collect()
    }

    /// The memory that no project will get.
    pub fn unclaimed_memory(&self) -> impl Iterator<Item = PathBuf> {
        let unclaimed = self.folders.iter().filter(|folder| folder.paths.is_empty() && folder.has_memory());
        unclaimed.map(|folder| folder.dir.join(MEMORY))
    }
}

/// A folder that is gone belongs to the nearest known root that is gone too, else to the project
/// around it, else to itself.
fn project_of(resolver: &Resolver, path: &Path, roots: &BTreeSet<PathBuf>) -> Project {
    if let Some(root) = path.ancestors().take_while(|dir| !dir.exists()).find(|dir| roots.contains(*dir)) {
        return Project::absent(root, &resolver.config);
    }
    let around = path.ancestors().find_map(|dir| dir.canonicalize().ok()).map(|dir| resolver.project_at(&dir));
    let owner = around.filter(|project| path.exists() || Owner::new(resolver, project).owns(path));
    owner.unwrap_or_else(|| Project::absent(path, &resolver.config))
}
