//! Picking what is to be copied out of `projects/`, and the folder that each piece goes into.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::config_dir::ConfigDir;
use super::memory_index;
use super::report::Report;
use crate::catalog::{self, Transcript};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::folder;
use crate::claude::records::{self, Origin};
use crate::model::Period;
use crate::os::{fs, path, workers};
use crate::resolve::{Owner, PathMap};
use crate::store::Standing;

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// Only a project's `projects` entries: its trust and local servers.
    Settings(&'a Owner<'a>),
    /// A project's history, picked from among that of others.
    HistoryOf(&'a Owner<'a>),
    Only(&'a Picked),
    /// All history, for a base. The project's own files are only compared, since there they would reach every
    /// other project.
    AllHistory,
    /// All history, and the files and servers that the project has for itself.
    AllOwn,
}

/// Some conversations, with all that belongs to them.
#[derive(Default)]
pub struct Picked {
    pub transcripts: Vec<PathBuf>,
    /// Further files and folders of the config dir, such as memory.
    pub others: Vec<PathBuf>,
    /// The ids of further conversations whose prompts come along.
    pub prompts_of: Vec<String>,
}

impl Picked {
    pub fn transcripts(files: impl Into<Vec<PathBuf>>) -> Self {
        Self { transcripts: files.into(), ..Self::default() }
    }

    pub fn others(entries: impl Into<Vec<PathBuf>>) -> Self {
        Self { others: entries.into(), ..Self::default() }
    }
}

impl<'a> Selection<'a> {
    pub fn owner(self) -> Option<&'a Owner<'a>> {
        match self {
            Self::Settings(owner) | Self::HistoryOf(owner) => Some(owner),
            Self::Only(_) | Self::AllHistory | Self::AllOwn => None,
        }
    }

    /// Whether the project's own files and servers come along.
    pub fn takes_own_files(self) -> bool {
        matches!(self, Self::AllOwn)
    }
}

/// What to copy, from where to where.
#[derive(Clone)]
pub struct Transfer<'a> {
    pub from: ConfigDir,
    pub to: ConfigDir,
    pub selection: Selection<'a>,
    pub map: PathMap,
}

pub struct SelectedTranscript {
    pub transcript: Transcript,
    /// The destination's folder for it.
    pub folder: PathBuf,
    /// The id that its records carry.
    pub original_id: Option<String>,
}

#[derive(Default)]
pub struct Selected {
    pub transcripts: Vec<SelectedTranscript>,
    /// From a memory folder, or from another entry that was picked, to its counterpart.
    pub folders: Vec<(PathBuf, PathBuf)>,
    /// The files in `folders` that another project wrote, when it had the path.
    pub withheld: Vec<PathBuf>,
}

impl Transfer<'_> {
    /// `keys` are the paths of the source's `projects` entries. The map learns the folders' new names.
    pub(super) fn select(&mut self, keys: &[PathBuf], report: &mut Report) -> Selected {
        let folders = report.attempt(self.source_folders()).unwrap_or_default();
        let with_memory: Vec<_> = folders.iter().filter(|folder| self.has_new_memory(folder)).cloned().collect();
        // The transcripts beside a memory folder tell whose it is, so those are read even if they are not new.
        let is_of_use = |file: &Path| self.is_new(file) || with_memory.iter().any(|folder| file.starts_with(folder));
        let mut transcripts = self.read_origins(&folders, is_of_use, report);
        let cwds = transcripts.iter().filter_map(|(_, origin)| Some(&origin.as_ref()?.cwd));
        let mentioned: BTreeSet<_> = cwds.chain(keys).cloned().collect();
        transcripts.retain(|(transcript, _)| self.is_new(&transcript.file));

        let filed_under = if self.map.old_paths().next().is_some() {
            workers::map(&transcripts, |(transcript, origin)| transcript.filed_under(&origin.as_ref()?.cwd).ok()?)
        } else {
            vec![None; transcripts.len()]
        };
        self.map.learn_folders(mentioned.iter().map(PathBuf::as_path));
        self.map.learn_folders(filed_under.iter().flatten().map(PathBuf::as_path));

        let mut finder = folder::Finder::default();
        let mut selected = self.select_memories(&with_memory, &mentioned, &mut finder, report);
        if let Selection::Only(picked) = self.selection {
            selected.folders.extend(picked.others.iter().map(|entry| (entry.clone(), self.counterpart(entry))));
        }
        // An instance has each conversation once, wherever `/cd` or a rename has filed it.
        let mut held = HashMap::new();
        if self.to.root.is_some() && self.to.dir != self.from.dir && !transcripts.is_empty() {
            held = report.attempt(catalog::folders_by_conversation(&self.to.dir)).unwrap_or_default();
        }
        for ((transcript, origin), filed_under) in transcripts.into_iter().zip(filed_under) {
            let held_in = transcript.id().and_then(|id| held.get(id));
            // An original belongs to whoever holds its conversation.
            if let (Some(owner), None) = (self.selection.owner(), held_in) {
                let mut cwds = origin.iter().flat_map(|origin| transcript.resumed_in(&origin.cwd, &mut finder));
                if !cwds.any(|cwd| owner.owned_at(&cwd, transcript.begun())) {
                    continue;
                }
            }
            let name = transcript.folder_name();
            let folder = match held_in {
                Some(folder) if !self.map.is_refiled(name) => folder.clone(),
                _ => self.to.dir.join(PROJECTS).join(self.map.folder_of(name, filed_under.as_deref())),
            };
            let original_id = origin.and_then(|origin| origin.id);
            selected.transcripts.push(SelectedTranscript { transcript, folder, original_id });
        }
        selected
    }

    fn source_folders(&self) -> io::Result<Vec<PathBuf>> {
        match self.selection {
            Selection::Only(_) => Ok(Vec::new()),
            Selection::Settings(owner) | Selection::HistoryOf(owner) => catalog::folders_of(&self.from.dir, owner),
            Selection::AllHistory | Selection::AllOwn => catalog::folders(&self.from.dir, |_| true),
        }
    }

    fn is_new(&self, file: &Path) -> bool {
        !self.from.taken.unchanged.contains(file)
    }

    /// What cannot be listed counts as new, so that the plan reports it.
    fn has_new_memory(&self, folder: &Path) -> bool {
        let is_new = |entry: walkdir::DirEntry| !entry.path().is_dir() && self.is_new(entry.path());
        fs::walk(&folder.join(MEMORY)).any(|entry| entry.map_or(true, is_new))
    }

    /// The transcripts that were picked, or else those in these folders, each with what its first records say.
    fn read_origins(
        &self,
        folders: &[PathBuf],
        is_wanted: impl Fn(&Path) -> bool,
        report: &mut Report,
    ) -> Vec<(Transcript, Option<Origin>)> {
        let listed: Vec<_> = match self.selection {
            Selection::Only(picked) => picked.transcripts.iter().cloned().map(Transcript::at).flatten_ok().collect(),
            _ => folders.iter().flat_map(|folder| catalog::transcripts_in(folder)).collect(),
        };
        let withheld: HashSet<_> = self.from.withheld.iter().collect();
        let read = |transcript: Transcript| match records::origin(&transcript.file) {
            // When a whole instance is copied, a transcript that cannot be parsed comes along too.
            Err(_) if self.selection.owner().is_none() => Ok((transcript, None)),
            origin => Ok((transcript, origin?)),
        };
        let wanted = listed.into_iter().filter_ok(|it| is_wanted(&it.file) && !withheld.contains(&it.file));
        wanted.filter_map(|transcript| report.attempt(transcript.and_then(read))).collect()
    }

    /// Where an entry of the source goes that is no transcript.
    pub fn counterpart(&self, entry: &Path) -> PathBuf {
        let in_projects = entry.strip_prefix(self.from.dir.join(PROJECTS)).ok().map(Path::iter);
        match in_projects.and_then(|mut parts| Some((parts.next()?.to_str()?, parts.as_path()))) {
            Some((folder, rest)) => self.to.dir.join(PROJECTS).join(self.map.folder(folder)).join(rest),
            None => path::rebase(entry, &self.from.dir, &self.to.dir).unwrap_or_default(),
        }
    }

    /// Memory has no `cwd` to tell whose it is, and the names of folders collide. So it is copied only if
    /// every path that is known to give its folder's name is the project's.
    fn select_memories(
        &self,
        folders: &[PathBuf],
        mentioned: &BTreeSet<PathBuf>,
        finder: &mut folder::Finder,
        report: &mut Report,
    ) -> Selected {
        let owner = self.selection.owner();
        let keys = owner.iter().flat_map(|owner| owner.claude_keys.clone());
        let known: Vec<_> = keys.chain(owner.iter().flat_map(|it| it.renames()).map(|rename| rename.from)).collect();
        let mut paths_by_name = HashMap::<String, Vec<PathBuf>>::new();
        for path in mentioned.iter().chain(&known) {
            paths_by_name.entry(folder::name(path)).or_default().push(path.into());
        }
        let mut selected = Selected::default();
        for dir in folders {
            let name = path::name(dir);
            let memory = dir.join(MEMORY);
            if let Some(owner) = owner {
                let paths = paths_by_name.remove(name).unwrap_or_else(|| finder.find(name));
                match paths.iter().filter(|path| !owner.periods(path).is_empty()).count() {
                    0 => continue,
                    ours if ours == paths.len() || owner.takes_contested_memory() => {}
                    _ => {
                        report.left.push((memory, "another project's path gives the same folder name"));
                        continue;
                    }
                }
                let periods: Vec<_> = paths.iter().flat_map(|path| owner.periods(path)).collect();
                selected.withheld.extend(self.others_files(&memory, &periods, owner, report));
            }
            selected.folders.push((memory.clone(), self.counterpart(&memory)));
        }
        selected
    }

    /// The files of a memory folder that are not from these periods. A file that two projects have written to stays out
    /// of both their instances. In a backup it goes by who began it, so that it is not dropped.
    fn others_files(&self, memory: &Path, periods: &[Period], owner: &Owner, report: &mut Report) -> Vec<PathBuf> {
        if periods.contains(&Period::default()) {
            return Vec::new();
        }
        // The plan reports what cannot be read.
        let files = fs::walk(memory).flatten().filter(|entry| entry.file_type().is_file());
        let files: Vec<_> = files.filter_map(|entry| Transcript::at(entry.into_path()).ok()?).collect();
        let is_own_time = |time| periods.iter().any(|period| period.includes(time));
        if owner.takes_contested_memory() {
            return files.into_iter().filter(|it| !is_own_time(it.begun())).map(|it| it.file).collect();
        }
        let earliest = files.iter().map(Transcript::begun).min();
        let is_own = |it: &Transcript| {
            let is_within =
                |period: &Period| period.includes(it.begun()) && (!period.is_shared || period.includes(it.modified));
            periods.iter().any(is_within)
                && match self.from.taken.file(&it.file) {
                    // An index with an ancestor gives only its later lines.
                    Some(taken) => taken.standing != Standing::Mixed || taken.lines.is_some(),
                    // Without one, it may well name the earlier project's files.
                    None => !memory_index::is_index(&it.file) || earliest.is_none_or(is_own_time),
                }
        };
        let others: Vec<_> = files.into_iter().filter(|it| !is_own(it)).collect();
        let missed = others.iter().filter(|it| self.is_new(&it.file) && is_own_time(it.modified));
        report.left.extend(missed.map(|it| (it.file.clone(), "an earlier project at this path has written to it too")));
        others.into_iter().map(|it| it.file).collect()
    }
}
