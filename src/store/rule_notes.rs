//! What launches have noted about the rules. A rule goes by path, so without these a rename would drop it in silence.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::layout::Store;
use super::record::GivenSetting;
use crate::model::{FolderId, Id, Identity};
use crate::os::path::exact;

/// The folder that was at a rule's path, by which the rule follows a rename of that folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleFolder {
    #[serde(with = "exact")]
    pub config: PathBuf,
    #[serde(flatten)]
    pub folder: Identity,
}

/// Where a repository was at its last launch under a rule, and what it got there.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RepositoryNote {
    #[serde(with = "exact")]
    pub config: PathBuf,
    #[serde(with = "exact")]
    pub path: PathBuf,
    /// The rules' paths, as the config has them. None are known for a launch from before format 2.
    #[serde(with = "exact::list")]
    pub rules: Vec<PathBuf>,
    pub given: Vec<GivenSetting>,
}

impl Store {
    pub fn rule_folders(&self) -> io::Result<Vec<RuleFolder>> {
        Ok(self.read_note(&self.rule_folders_file())?.unwrap_or_default())
    }

    pub fn save_rule_folders(&self, folders: &[RuleFolder]) -> io::Result<()> {
        self.write_note(&self.rule_folders_file(), &folders)
    }

    /// `repository` is its main checkout, a checkout that has rules of its own, or else the project's folder.
    pub fn repository_note(&self, repository: FolderId) -> io::Result<Option<RepositoryNote>> {
        self.read_note(&self.repository_note_file(repository)?)
    }

    pub fn save_repository_note(&self, repository: FolderId, note: Option<&RepositoryNote>) -> io::Result<()> {
        let file = self.repository_note_file(repository)?;
        match note {
            Some(note) => self.write_note(&file, note),
            None => self.remove_note(&file),
        }
    }

    fn rule_folders_file(&self) -> PathBuf {
        self.dir.join("rules/folders")
    }

    fn repository_note_file(&self, repository: FolderId) -> io::Result<PathBuf> {
        Ok(self.dir.join("rules").join(Id::from_digest_of(&serde_json::to_vec(&repository)?).to_string()))
    }
}
