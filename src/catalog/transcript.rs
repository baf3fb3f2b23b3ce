//! The transcripts of one config dir.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use crate::claude::entries::PROJECTS;
use crate::claude::{folder, records};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::resolve::Owner;

/// A `.jsonl` file directly inside a folder of `projects/`.
#[derive(Clone)]
pub struct Transcript {
    pub file: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl Transcript {
    pub fn at(file: PathBuf) -> io::Result<Option<Self>> {
        let Some(metadata) = fs_err::metadata(&file).optional()? else { return Ok(None) };
        Ok(Some(Self { file, bytes: metadata.len(), modified: metadata.modified()? }))
    }

    /// `None` unless the file is a conversation. Older versions of Claude left empty files and subagents'
    /// transcripts in the same folder.
    pub fn id(&self) -> Option<&str> {
        if self.bytes > 0 { records::conversation_id(&self.file) } else { None }
    }

    /// The earliest that the file is known to have been there. A copy keeps its original's mtime.
    pub fn begun(&self) -> SystemTime {
        self.file.metadata().and_then(|it| it.created()).map_or(self.modified, |born| born.min(self.modified))
    }

    pub fn folder_name(&self) -> &str {
        self.file.parent().map_or("", path::name)
    }

    /// The path that the transcript's folder is named after, as far as its records tell. This reads the whole file.
    pub fn filed_under(&self, first_cwd: &Path) -> io::Result<Option<PathBuf>> {
        let fits = |cwd: &Path| folder::name(cwd) == self.folder_name();
        let moved_to = records::relocation(&self.file)?.map(|moved| moved.cwd);
        Ok(moved_to.into_iter().chain([first_cwd.into()]).find(|cwd| fits(cwd)))
    }

    /// The folders in which Claude would offer to resume it, given its first `cwd`. Claude goes by where the
    /// file is, and the file moves when a conversation enters a worktree or the user renames its folder.
    pub fn resumed_in(&self, first_cwd: &Path, finder: &mut folder::Finder) -> Vec<PathBuf> {
        if folder::name(first_cwd) == self.folder_name() && !folder::drops_letters(first_cwd) {
            return vec![first_cwd.into()];
        }
        let found = match self.filed_under(first_cwd) {
            Ok(Some(cwd)) => vec![cwd],
            Ok(None) | Err(_) => finder.find(self.folder_name()),
        };
        if found.is_empty() { vec![first_cwd.into()] } else { found }
    }
}

/// The folders of `projects/` whose names pass the filter. An entry that cannot be checked counts as a folder, so
/// that the caller meets the error on looking inside.
pub fn folders(config_dir: &Path, filter: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut folders = fs::entries(&config_dir.join(PROJECTS))?;
    folders.retain(|dir| filter(path::name(dir)) && fs::is_dir(dir).unwrap_or(true));
    Ok(folders)
}

/// Each transcript of a folder, or why it cannot be listed.
pub fn transcripts_in(folder: &Path) -> Vec<io::Result<Transcript>> {
    let files = match fs::entries(folder) {
        Ok(entries) => entries.into_iter().filter(|file| records::is_transcript(file)),
        Err(e) => return vec![Err(e)],
    };
    files.filter_map(|file| Transcript::at(file).transpose()).collect()
}

/// Each conversation of a config dir, or why a part of it cannot be listed.
pub fn conversations_in(config_dir: &Path) -> Vec<io::Result<Transcript>> {
    let folders = match folders(config_dir, |_| true) {
        Ok(folders) => folders,
        Err(e) => return vec![Err(e)],
    };
    folders.iter().flat_map(|folder| transcripts_in(folder)).filter_ok(|transcript| transcript.id().is_some()).collect()
}

/// The folder that each conversation of a config dir is in, by its id. This looks at names only.
pub fn folders_by_conversation(config_dir: &Path) -> io::Result<HashMap<String, PathBuf>> {
    let mut found = HashMap::new();
    for folder in folders(config_dir, |_| true)? {
        let files = fs::entries(&folder)?;
        found.extend(files.iter().filter_map(|file| Some((records::conversation_id(file)?.into(), folder.clone()))));
    }
    Ok(found)
}

/// The files of one conversation in a config dir. There is seldom more than one.
pub fn with_id(config_dir: &Path, id: &str) -> Vec<Transcript> {
    let folders = fs::entries(&config_dir.join(PROJECTS)).unwrap_or_default().into_iter();
    let found = folders.filter_map(|folder| Transcript::at(folder.join(format!("{id}.jsonl"))).ok()?);
    found.filter(|transcript| transcript.id() == Some(id)).collect()
}

/// The folders of `projects/` that may hold something of one project. Where a survey has found them already, this
/// lists nothing, so that asking for every project stays linear.
pub fn folders_of(config_dir: &Path, owner: &Owner) -> io::Result<Vec<PathBuf>> {
    match owner.surveyed_folders() {
        // A name that is not text is recorded as empty.
        Some(names) if !names.contains("") => Ok(names.iter().map(|it| config_dir.join(PROJECTS).join(it)).collect()),
        _ => folders(config_dir, |name| owner.may_have_folder(name)),
    }
}
