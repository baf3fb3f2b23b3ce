//! What forgetting would erase, as a value.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::belongings;
use crate::claude::entries::{NAMED_BY_CONVERSATION, PER_CONVERSATION, PROMPTS};
use crate::claude::records::{self, Prompt};
use crate::disposal;
use crate::model::{Id, digest};
use crate::os::fs;
use crate::os::path::resolve;
use crate::ownership::{Survey, Surveyed};
use crate::store::Instance;
use crate::transfer::{Report, prompts};

#[derive(Default)]
pub struct ForgetPlan {
    /// In the order in which they are to be made.
    pub erasures: Vec<Erasure>,
    /// The copies that stay, and what could not be searched. With any failure, nothing is erased: a second run needs
    /// the instances and transcripts to know what to look for.
    pub exceptions: Report,
    /// A line for each part of the set-up that stays.
    pub remains: String,
}

pub enum Erasure {
    /// A file or a whole folder, inside the config dir `top`.
    Files {
        top: PathBuf,
        path: PathBuf,
    },
    /// What a killed run left behind, which may hold a copy of anything.
    Leftover(PathBuf),
    Prompts {
        file: PathBuf,
        /// The digest of each one's line.
        lines: HashSet<u64>,
    },
    /// A state file's entries for these paths.
    Entries {
        file: PathBuf,
        paths: Vec<String>,
    },
    Instance(Box<Instance>),
}

impl Erasure {
    /// What the user's consent is for.
    pub fn path(&self) -> &Path {
        match self {
            Self::Files { path, .. } | Self::Leftover(path) => path,
            Self::Prompts { file, .. } | Self::Entries { file, .. } => file,
            Self::Instance(instance) => &instance.dir,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.path() == other.path()
            && match (self, other) {
                (Self::Prompts { lines, .. }, Self::Prompts { lines: others, .. }) => lines == others,
                (Self::Entries { paths, .. }, Self::Entries { paths: others, .. }) => paths == others,
                _ => true,
            }
    }
}

impl ForgetPlan {
    /// Notes the parts of the store that cannot be searched.
    pub fn note_unreadable(&mut self, survey: &Survey) {
        for (dir, _) in survey.foreign.iter().filter(|(dir, _)| Id::at(dir).is_some()) {
            self.leave(dir.clone(), "a newer claudebox wrote it; run --forget with that one");
        }
        self.exceptions.failures.extend(survey.instances.iter().filter_map(Surveyed::denial));
        self.exceptions.failures.extend(survey.trash_error.iter().map(|e| io::Error::other(e.to_string())));
    }

    pub fn add_files(&mut self, top: &Path, path: PathBuf) {
        if self.exceptions.attempt(fs::exists(&path)) != Some(true) {
            return;
        }
        if let Some(link) = disposal::link_above(top, &path) {
            let why = "it is behind a link, and nothing is erased through one; delete its files by hand";
            return self.leave(resolve(link), why);
        }
        self.note_link(&path);
        self.erasures.push(Erasure::Files { top: top.into(), path });
    }

    /// What the config dir `top` keeps for these conversations outside `projects/`, but for their prompts.
    pub fn add_belongings(&mut self, top: &Path, transcripts: &[PathBuf], ids: &HashSet<String>) -> io::Result<()> {
        let by_id = belongings::named_by_id(top, &[&PER_CONVERSATION[..], &NAMED_BY_CONVERSATION].concat(), ids)?;
        for entry in [by_id, belongings::plans_of_only(top, transcripts)?].concat() {
            self.add_files(top, entry);
        }
        Ok(())
    }

    /// These prompts of the config dir `top`, and the pasted texts that no other prompt needs.
    pub fn add_prompts(&mut self, top: &Path, is_erased: impl Fn(&Prompt) -> bool) -> io::Result<()> {
        for paste in prompts::pastes_of_only(top, &is_erased)? {
            self.add_files(top, paste);
        }
        let file = top.join(PROMPTS);
        let mut lines = HashSet::new();
        prompts::each_line(&file, |line| {
            if records::parse::<Prompt>(line).as_ref().is_some_and(&is_erased) {
                lines.insert(digest(line));
            }
            Ok(())
        })?;
        if !lines.is_empty() {
            self.erasures.push(Erasure::Prompts { file, lines });
        }
        Ok(())
    }

    /// For a path that is to be erased. If it is a link, what it leads to stays.
    pub fn note_link(&mut self, path: &Path) {
        if path.is_symlink() && path.exists() {
            self.leave(resolve(path), "only the link to it is erased");
        }
    }

    pub fn leave(&mut self, path: PathBuf, why: &'static str) {
        self.exceptions.left.push((path, why));
    }
}
