//! Which conversations Claude's own sweep is about to delete, and which settings decide that.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::transcript::{Transcript, conversations_in};
use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{self, SWEEP_KEY, Settings, SettingsFile};
use crate::os::fs::{self, Optional};
use crate::store::Instance;

#[derive(Clone, Copy)]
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
        let mut files = project_settings(&[root], layers).into_iter().filter_map(SettingsFile::if_usable);
        files.rfind(|file| file.settings.0.contains_key(SWEEP_KEY))
    }

    pub fn days(&self) -> usize {
        (self.after.as_secs() / settings::DAY.as_secs()) as usize
    }

    pub fn keeps(&self, modified: SystemTime, now: SystemTime) -> bool {
        now.duration_since(modified).unwrap_or_default() <= self.after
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

/// Where the Claude of one config dir looks for its period, besides the project.
pub struct SweepSources<'a> {
    pub user: PathBuf,
    /// The config dirs that may hold the organisation's policy.
    pub policy_caches: Vec<&'a Path>,
}

impl<'a> SweepSources<'a> {
    pub fn of(instance: &'a Instance) -> Self {
        let base = instance.base().dir();
        let own = instance.dir.join(SETTINGS);
        // In doubt the instance's own path is read, which leads to the base's file if it is a link.
        let is_own_file = own.symlink_metadata().optional().map_or(true, |it| it.is_some_and(|it| it.is_file()));
        let has_its_own = instance.record.rules.isolates(SETTINGS) || is_own_file;
        let login = instance.record.login.account.as_ref().map_or(base, |account| &account.dir);
        Self { user: if has_its_own { own } else { base.join(SETTINGS) }, policy_caches: vec![&instance.dir, login] }
    }

    /// The period that somebody chose for a Claude in these project folders, or `None` for Claude's default. This fails
    /// where a file cannot be read or has a value that Claude rejects. Claude then deletes nothing.
    pub fn chosen(&self, folders: &[&Path], layers: &[PathBuf]) -> io::Result<Option<Sweep>> {
        let mut files = Vec::from_iter(SettingsFile::read(self.user.clone())?);
        for path in project_settings(folders, layers) {
            files.extend(SettingsFile::read(path)?);
        }
        let policy = ManagedPolicy::read(&self.policy_caches);
        if let Some(file) = policy.setting("policyHelper") {
            return Err(fs::error(&file.path, io::ErrorKind::InvalidData, "its policyHelper may set any period"));
        }
        if let Some((file, fault)) = files.iter().find_map(|file| Some((file, file.settings.fault()?))) {
            return Err(fs::error(&file.path, io::ErrorKind::InvalidData, fault));
        }
        let mut strongest = None;
        for file in files.iter().filter(|file| file.settings.0.contains_key(SWEEP_KEY)).chain(policy.setting(SWEEP_KEY))
        {
            if file.settings.sweep_days().is_none_or(|days| days == 0) {
                return Err(fs::error(&file.path, io::ErrorKind::InvalidData, format_args!("invalid {SWEEP_KEY}")));
            }
            strongest = Some(Sweep { after: file.settings.sweep_after() });
        }
        Ok(strongest)
    }
}

/// The settings files that a Claude in these folders gets from its project, the weakest first.
pub(super) fn project_settings(folders: &[&Path], layers: &[PathBuf]) -> Vec<PathBuf> {
    let in_project = folders.iter().flat_map(|folder| settings::IN_PROJECT.map(|file| folder.join(file)));
    in_project.chain(layers.iter().map(|layer| layer.join(SETTINGS))).collect()
}
