//! What forgetting would erase, as a value.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::extent::Extent;
use crate::catalog::belongings;
use crate::claude::entries::{NAMED_BY_CONVERSATION, PER_CONVERSATION, PROMPTS};
use crate::claude::records::{self, Prompt};
use crate::disposal;
use crate::model::{Id, Name, digest};
use crate::os::fs;
use crate::os::path::resolve;
use crate::ownership::{Survey, Surveyed};
use crate::resolve::rule::RuleOrigin;
use crate::resolve::{Workspace, account};
use crate::store::Instance;
use crate::transfer::prompts;

#[derive(Default)]
pub struct ForgetPlan {
    /// In the order in which they are to be made.
    pub erasures: Vec<Erasure>,
    /// Copies that stay, and why.
    pub not_ours: Vec<(PathBuf, &'static str)>,
    pub remains: Remains,
    /// What could not be searched, and so may hold more. With any, nothing is erased: a second run needs the
    /// instances and transcripts to know what to look for.
    pub unreadable: Vec<io::Error>,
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

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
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
    pub(super) fn note_unreadable(&mut self, survey: &Survey) {
        for (dir, _) in survey.foreign.iter().filter(|(dir, _)| Id::at(dir).is_some()) {
            self.leave(dir.clone(), "a newer claudebox wrote it; run --forget with that one");
        }
        self.unreadable.extend(survey.instances.iter().filter_map(Surveyed::denial));
        self.unreadable.extend(survey.trash_error.iter().map(|e| io::Error::other(e.to_string())));
    }

    pub(super) fn add_files(&mut self, top: &Path, path: PathBuf) {
        match fs::exists(&path) {
            Ok(true) => {}
            Ok(false) => return,
            Err(e) => return self.unreadable.push(e),
        }
        match disposal::link_above(top, &path) {
            Some(link) => self.leave(
                resolve(link),
                "it is behind a link, and nothing is erased through one; delete its files by hand",
            ),
            None => {
                self.note_link(&path);
                self.erasures.push(Erasure::Files { top: top.into(), path });
            }
        }
    }

    /// What the config dir `top` keeps for these conversations outside `projects/`, but for their prompts.
    pub(super) fn add_belongings(
        &mut self,
        top: &Path,
        transcripts: &[PathBuf],
        ids: &HashSet<String>,
    ) -> io::Result<()> {
        let by_id = belongings::named_by_id(top, &[&PER_CONVERSATION[..], &NAMED_BY_CONVERSATION].concat(), ids)?;
        for entry in [by_id, belongings::plans_of_only(top, transcripts)?].concat() {
            self.add_files(top, entry);
        }
        Ok(())
    }

    /// These prompts of the config dir `top`, and the pasted texts that no other prompt needs.
    pub(super) fn add_prompts(&mut self, top: &Path, is_erased: impl Fn(&Prompt) -> bool) -> io::Result<()> {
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
    pub(super) fn note_link(&mut self, path: &Path) {
        if path.is_symlink() && path.exists() {
            self.leave(resolve(path), "only the link to it is erased");
        }
    }

    pub(super) fn leave(&mut self, path: PathBuf, why: &'static str) {
        if !self.not_ours.iter().any(|(known, _)| *known == path) {
            self.not_ours.push((path, why));
        }
    }
}

/// The set-up that outlasts the history of forgotten projects. It is the user's own work, and others may use it.
#[derive(Default)]
pub struct Remains {
    pub rules: Vec<RuleOrigin>,
    pub layers: BTreeSet<PathBuf>,
    /// The bases that the rules name, each with a login and a set-up of its own.
    pub bases: BTreeSet<PathBuf>,
    pub accounts: BTreeSet<Name>,
}

impl Remains {
    pub(super) fn of(ws: Workspace, extent: &Extent) -> io::Result<Self> {
        let config = &ws.resolver.config;
        let is_relevant = |rule: &&RuleOrigin| {
            extent.projects.include(&rule.path) || extent.projects.path().is_some_and(|it| it.starts_with(&rule.path))
        };
        let mut remains = Self { rules: config.origins().filter(is_relevant).cloned().collect(), ..Self::default() };
        for settings in remains.rules.iter().map(|rule| config.settings_for(&rule.path)) {
            remains.accounts.extend(settings.named_account().cloned());
            remains.layers.extend(settings.layers().map(|layer| layer.value));
            remains.bases.extend(settings.base().map(|base| base.value));
        }
        let used = extent.instances.iter().filter_map(|instance| instance.record.login.account.as_ref());
        remains.accounts.extend(used.map(|account| account.name.clone()));

        let known = account::all(ws.resolver, ws.store)?;
        remains.accounts.retain(|name| known.iter().any(|account| account.name == *name && account.dir.is_dir()));
        remains.layers.retain(|dir| dir.exists());
        remains.bases.retain(|dir| dir.exists());
        Ok(remains)
    }
}
