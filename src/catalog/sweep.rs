//! Which conversations Claude's own sweep is about to delete.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::transcript::{Transcript, conversations_in};
use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::Settings;

/// How far ahead a warning is worth giving.
const NOTICE: Duration = Duration::from_hours(7 * 24);

pub struct Sweep {
    /// How long a conversation is kept after its last turn.
    pub after: Duration,
}

impl Sweep {
    pub fn of(base: &Base) -> Self {
        Self { after: Settings::read(&base.dir().join(SETTINGS)).unwrap_or_default().sweep_after() }
    }

    /// Whether it takes a transcript with this mtime now or within a week.
    pub fn threatens(&self, modified: SystemTime, now: SystemTime) -> bool {
        now.duration_since(modified).is_ok_and(|age| age + NOTICE.min(self.after / 4) > self.after)
    }

    pub fn threatened_in(&self, config_dir: &Path, now: SystemTime) -> Vec<Transcript> {
        conversations_in(config_dir)
            .into_iter()
            .flatten()
            .filter(|transcript| self.threatens(transcript.modified, now))
            .collect()
    }
}
