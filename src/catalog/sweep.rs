//! Which conversations Claude's own sweep is about to delete, and which settings decide that.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::transcript::{Transcript, conversations_in};
use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::{self, SWEEP_KEY, Settings, SettingsFile};

pub struct Sweep {
    /// How long a conversation is kept after its last turn.
    pub after: Duration,
}

impl Sweep {
    /// How far ahead a warning is worth giving.
    pub const NOTICE: Duration = Duration::from_hours(7 * 24);

    pub fn of(base: &Base) -> Self {
        Self { after: Settings::read(&base.dir().join(SETTINGS)).unwrap_or_default().sweep_after() }
    }

    /// The strongest of a project's own settings files that sets the period. That file beats the base's.
    pub fn set_by_project(root: &Path, layers: &[PathBuf]) -> Option<SettingsFile> {
        let in_project = settings::IN_PROJECT.iter().map(|file| root.join(file));
        let files = in_project.chain(layers.iter().map(|layer| layer.join(SETTINGS)));
        files.filter_map(SettingsFile::if_usable).rfind(|file| file.settings.0.contains_key(SWEEP_KEY))
    }

    pub fn days(&self) -> usize {
        (self.after.as_secs() / settings::DAY.as_secs()) as usize
    }

    /// Whether the sweep deletes a transcript with this mtime now or within a week.
    pub fn threatens(&self, modified: SystemTime, now: SystemTime) -> bool {
        now.duration_since(modified).is_ok_and(|age| age + Self::NOTICE.min(self.after / 4) > self.after)
    }

    pub fn threatened_in(&self, config_dir: &Path, now: SystemTime) -> Vec<Transcript> {
        conversations_in(config_dir)
            .into_iter()
            .flatten()
            .filter(|transcript| self.threatens(transcript.modified, now))
            .collect()
    }
}
