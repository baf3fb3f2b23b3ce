//! How much a config dir holds, and when it was last used.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::transcript::Transcript;
use crate::claude::entries::{self, Kind, PROJECTS, STATE};
use crate::os::fs::{self, Optional};
use crate::os::{draft, path};
use crate::store::OUR_DIR;

pub struct Footprint {
    pub bytes: u64,
    pub conversations: usize,
    /// The last launch, or the last write by Claude if that is later.
    pub last_used: SystemTime,
    /// Whether Claude has left backups or temporary copies of its state file.
    pub has_state_copies: bool,
    /// What killed runs left half-written.
    pub abandoned: Vec<PathBuf>,
    /// The first thing that could not be read. With one, the figures are lower bounds.
    pub error: Option<io::Error>,
}

impl Footprint {
    pub fn of(dir: &Path) -> Self {
        let mut footprint = Self {
            bytes: 0,
            conversations: 0,
            last_used: UNIX_EPOCH,
            has_state_copies: false,
            abandoned: Vec::new(),
            error: None,
        };
        for entry in fs::walk(dir) {
            let error = entry.and_then(|entry| footprint.add(dir, entry)).optional().err();
            footprint.error = footprint.error.or(error);
        }
        footprint
    }

    fn add(&mut self, top: &Path, entry: walkdir::DirEntry) -> io::Result<()> {
        if draft::is_draft(entry.path()) {
            if draft::is_abandoned(entry.path()) {
                self.abandoned.push(entry.into_path());
            }
        } else if entry.file_type().is_file() && entry.depth() > 0 {
            let metadata = entry.metadata()?;
            let bytes = metadata.len();
            let modified = metadata.modified()?;
            let first = entry.path().strip_prefix(top).ok().and_then(|inside| inside.iter().next());
            let first = first.map_or("", |first| path::name(first.as_ref()));
            // claudebox writes these itself, without anybody using the instance.
            if ![STATE, OUR_DIR].contains(&first) && !matches!(entries::kind(first), Kind::Policy | Kind::AgentMemory) {
                self.last_used = self.last_used.max(modified);
            }
            self.bytes += bytes;
            self.has_state_copies |= first != STATE && path::name(entry.path()).starts_with(STATE);
            if first == PROJECTS && entry.depth() == 3 {
                let transcript = Transcript { file: entry.into_path(), bytes, modified };
                if transcript.id().is_some() {
                    self.conversations += 1;
                }
            }
        }
        Ok(())
    }
}
