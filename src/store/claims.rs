//! Who has had a path. A base files history by path, and keeps its originals when a project moves on, so a claim says
//! which of them are whose.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::layout::Store;
use crate::model::{FolderId, Id, Lineage, Period};

/// The folders that have been at one path, the earliest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub tenures: Vec<Tenure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tenure {
    /// The checkout's own folder, which is the same under any `scope`.
    pub folder: FolderId,
    /// The repository's own folder. It stands in for `folder` once another repository has been cloned into that.
    pub repository: Option<FolderId>,
    /// By this, a clone carries on the tenure of a project that has been pruned.
    pub lineage: Option<Lineage>,
    /// `None` for the first folder at the path, which has all the history from before.
    pub since: Option<SystemTime>,
    /// When a launch saw that the folder had left the path.
    pub until: Option<SystemTime>,
    /// The last launch at the path. Until the folder leaves or is pruned, its instance knows that.
    pub last_launch: Option<SystemTime>,
    /// The instance that `--remove` took away, and when. The next one with that id imports nothing older.
    pub removed: Option<(Id, SystemTime)>,
}

impl Tenure {
    pub fn of(folder: FolderId, lineage: Option<Lineage>) -> Self {
        Self { folder, repository: None, lineage, since: None, until: None, last_launch: None, removed: None }
    }
}

impl Claim {
    /// Each folder with the time for which it had the path, and `None` with each time for which no known one had it.
    pub fn periods(&self) -> Vec<(Option<FolderId>, Period)> {
        let mut periods = Vec::new();
        for (at, tenure) in self.tenures.iter().enumerate() {
            let next = self.tenures.get(at + 1).and_then(|next| next.since);
            let until = tenure.until.into_iter().chain(next).min();
            let is_shared = self.tenures.iter().any(|other| other.folder != tenure.folder);
            periods.push((Some(tenure.folder), Period { since: tenure.since, until, is_shared }));
            if until != next {
                periods.push((None, Period { since: until, until: next, is_shared: true }));
            }
        }
        periods
    }

    /// The folder's latest tenure.
    pub fn tenure_of(&mut self, folder: FolderId) -> Option<&mut Tenure> {
        self.tenures.iter_mut().rfind(|tenure| tenure.folder == folder)
    }
}

impl Store {
    /// It has no tenures if no launch has been at the path.
    pub fn claim(&self, path: &Path) -> io::Result<Claim> {
        let file = self.claim_file(path);
        match self.read_note(&file) {
            // Somebody had the path, until the claim was last written at least.
            Err(e) if e.kind() == io::ErrorKind::InvalidData => {
                let metadata = fs_err::metadata(&file)?;
                let unknown = Tenure::of(FolderId::of(&metadata), Some(Lineage::default()));
                Ok(Claim { tenures: vec![Tenure { last_launch: metadata.modified().ok(), ..unknown }] })
            }
            read => Ok(read?.unwrap_or_default()),
        }
    }

    pub fn save_claim(&self, path: &Path, claim: &Claim) -> io::Result<()> {
        self.write_note(&self.claim_file(path), claim)
    }

    /// Writes the claim with this id, unless there is one.
    pub(super) fn start_claim(&self, id: Id, tenure: Tenure) -> io::Result<()> {
        let file = self.claims_dir().join(id.to_string());
        match self.read_note::<Claim>(&file)? {
            Some(_) => Ok(()),
            None => self.write_note(&file, &Claim { tenures: vec![tenure] }),
        }
    }

    fn claim_file(&self, path: &Path) -> PathBuf {
        self.claims_dir().join(Id::from_digest_of(path.as_os_str().as_encoded_bytes()).to_string())
    }

    fn claims_dir(&self) -> PathBuf {
        self.dir.join("claims")
    }
}
