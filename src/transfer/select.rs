//! Picking what is to be copied out of `projects/`, and the folder that each piece goes into.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::config_dir::ConfigDir;
use super::path_map::PathMap;
use super::report::Report;
use crate::catalog::{self, Transcript};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::folder;
use crate::claude::records::{self, Origin};
use crate::os::{fs, path};
use crate::resolve::Owner;

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// Only a project's `projects` entries: its trust and local servers.
    Settings(&'a Owner<'a>),
    /// A project's history, picked from among that of others.
    HistoryOf(&'a Owner<'a>),
    /// One of its conversations, by id.
    Conversation(&'a Owner<'a>, &'a str),
    AllHistory,
    /// All history, and whatever else an instance holds.
    Everything,
}

impl<'a> Selection<'a> {
    pub fn owner(self) -> Option<&'a Owner<'a>> {
        match self {
            Self::Settings(owner) | Self::HistoryOf(owner) | Self::Conversation(owner, _) => Some(owner),
            Self::AllHistory | Self::Everything => None,
        }
    }
}

/// What to copy, from where to where.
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
    /// From a memory folder to its counterpart.
    pub memories: Vec<(PathBuf, PathBuf)>,
}

impl Transfer<'_> {
    /// `keys` are the paths of all the source's `projects` entries. The map learns the folders' new names.
    pub(super) fn select(&mut self, keys: &[PathBuf], report: &mut Report) -> Selected {
        let owner = self.selection.owner();
        let folders = catalog::folders(&self.from.dir, |name| owner.is_none_or(|owner| owner.may_have_folder(name)));
        let folders = report.attempt(folders).unwrap_or_default();
        let mut transcripts = Vec::new();
        for transcript in folders.iter().flat_map(|folder| catalog::transcripts_in(folder)) {
            let Some(transcript) = report.attempt(transcript) else { continue };
            if matches!(self.selection, Selection::Conversation(_, id) if transcript.id() != Some(id)) {
                continue;
            }
            match records::origin(&transcript.file) {
                // With all else in the instance, even a file that makes no sense comes along.
                Err(_) if owner.is_none() => transcripts.push((transcript, None)),
                origin => transcripts.extend(report.attempt(origin).map(|origin| (transcript, origin))),
            }
        }
        let cwds = transcripts.iter().filter_map(|(_, origin)| Some(&origin.as_ref()?.cwd));
        let mentioned: BTreeSet<&Path> = cwds.chain(keys).map(PathBuf::as_path).collect();
        self.map.learn_folders(mentioned.iter().copied());

        let mut finder = folder::Finder::default();
        let memories = match self.selection {
            Selection::Conversation(..) => Vec::new(),
            _ => self.select_memories(&folders, &mentioned, &mut finder, report),
        };
        let selected = |(transcript, origin): (Transcript, Option<Origin>)| {
            let name = match (&origin, owner) {
                (None, Some(_)) => return None,
                (Some(origin), Some(owner))
                    if !transcript.resumed_in(&origin.cwd, &mut finder).iter().any(|dir| owner.owns(dir)) =>
                {
                    return None;
                }
                // Two paths can share a folder and still move apart.
                (Some(origin), _) if folder::name(&origin.cwd) == transcript.folder_name() => {
                    folder::name(&self.map.apply(&origin.cwd))
                }
                _ => self.map.folder(transcript.folder_name()),
            };
            let (folder, original_id) = (self.to.dir.join(PROJECTS).join(name), origin.and_then(|origin| origin.id));
            Some(SelectedTranscript { transcript, folder, original_id })
        };
        Selected { transcripts: transcripts.into_iter().filter_map(selected).collect(), memories }
    }

    /// Memory has no `cwd` to tell whose it is, and the names of folders collide. So it is copied only if
    /// every path that is known to give its folder's name is the project's.
    fn select_memories(
        &self,
        folders: &[PathBuf],
        mentioned: &BTreeSet<&Path>,
        finder: &mut folder::Finder,
        report: &mut Report,
    ) -> Vec<(PathBuf, PathBuf)> {
        let owner = self.selection.owner();
        let mut paths_by_name = HashMap::<String, Vec<PathBuf>>::new();
        for path in mentioned.iter().copied().chain(owner.iter().flat_map(|o| &o.claude_keys).map(PathBuf::as_path)) {
            paths_by_name.entry(folder::name(path)).or_default().push(path.into());
        }
        let mut memories = Vec::new();
        for dir in folders.iter().filter(|dir| !fs::entries(&dir.join(MEMORY)).is_ok_and(|files| files.is_empty())) {
            let (name, memory) = (path::name(dir), dir.join(MEMORY));
            if let Some(owner) = owner {
                let paths = paths_by_name.remove(name).unwrap_or_else(|| finder.find(name));
                match paths.iter().filter(|path| owner.owns_or_is_keyed_by(path)).count() {
                    0 => continue,
                    ours if ours == paths.len() || owner.takes_contested_memory() => {}
                    _ => {
                        report.left.push((memory, "another project's path gives the same folder name"));
                        continue;
                    }
                }
            }
            memories.push((memory, self.to.dir.join(PROJECTS).join(self.map.folder(name)).join(MEMORY)));
        }
        memories
    }
}
