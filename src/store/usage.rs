//! How much an instance holds, and when it was last used.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::instance::OUR_DIR;
use crate::claude::entries::{PROJECTS, STATE};
use crate::claude::records;
use crate::os::draft;
use crate::os::fs::Optional;

pub struct Usage {
    pub bytes: u64,
    pub conversations: usize,
    /// The last launch, or the last write by Claude if that is later.
    pub last_used: SystemTime,
    /// What killed runs left half-written.
    pub abandoned: Vec<PathBuf>,
    /// The first thing that could not be read. With one, the figures are lower bounds.
    pub error: Option<io::Error>,
}

impl Usage {
    pub fn of(instance_dir: &Path) -> Self {
        let mut usage = Self { bytes: 0, conversations: 0, last_used: UNIX_EPOCH, abandoned: Vec::new(), error: None };
        let mut pending = if instance_dir.is_dir() { vec![instance_dir.to_owned()] } else { Vec::new() };
        while let Some(dir) = pending.pop() {
            let error = usage.add(&dir, instance_dir, &mut pending).optional().err();
            usage.error = usage.error.or(error);
        }
        usage
    }

    fn add(&mut self, dir: &Path, top: &Path, pending: &mut Vec<PathBuf>) -> io::Result<()> {
        let holds_transcripts = dir.parent() == Some(&top.join(PROJECTS));
        for entry in fs_err::read_dir(dir)? {
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, PathBuf::from(entry.file_name()));
            if kind.is_dir() {
                pending.push(entry.path());
            } else if draft::is_draft(&name) {
                self.abandoned.extend(draft::is_abandoned(&name).then(|| entry.path()));
            } else if kind.is_file()
                && let Some(metadata) = entry.metadata().optional()?
            {
                self.bytes += metadata.len();
                self.conversations += usize::from(holds_transcripts && records::is_transcript(&name));
                // A merge writes these without anybody using the instance.
                if name != Path::new(STATE) && !dir.ends_with(OUR_DIR) {
                    self.last_used = self.last_used.max(metadata.modified()?);
                }
            }
        }
        Ok(())
    }
}
