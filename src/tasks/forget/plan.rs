//! What forgetting would erase, as a value.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use crate::os::path::resolve;
use crate::store::Instance;

#[derive(Default)]
pub struct ForgetPlan {
    /// In the order in which they are to be made.
    pub erasures: Vec<Erasure>,
    /// Copies that stay, and why.
    pub not_ours: Vec<(PathBuf, &'static str)>,
    /// What could not be searched, and so may hold more.
    pub unreadable: Vec<io::Error>,
}

pub enum Erasure {
    /// A file, or a whole folder.
    Files(PathBuf),
    /// What a killed run left behind, which may hold a copy of anything.
    Leftover(PathBuf),
    Prompts {
        file: PathBuf,
        count: usize,
        conversations: HashSet<String>,
    },
    /// A state file's entries for these paths.
    Entries {
        file: PathBuf,
        paths: Vec<String>,
    },
    Instance(Box<Instance>),
}

impl ForgetPlan {
    pub(super) fn add_files(&mut self, path: PathBuf) {
        if path.symlink_metadata().is_ok() {
            self.note_link([&path]);
            self.erasures.push(Erasure::Files(path));
        }
    }

    /// Deleting never follows a link.
    pub(super) fn note_link<'p>(&mut self, paths: impl IntoIterator<Item = &'p PathBuf>) {
        for target in paths.into_iter().filter(|path| path.is_symlink() && path.exists()).map(|link| resolve(link)) {
            if !self.not_ours.iter().any(|(known, _)| *known == target) {
                self.not_ours.push((target, "only the link to it is erased"));
            }
        }
    }
}
