//! What a backup's manifest says of an instance, or of a project in a base.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::claude::entries::SETTINGS;
use crate::claude::settings::Settings;
use crate::model::Rename;
use crate::os::path::resolve;
use crate::resolve::{Project, foreign_path};
use crate::store::{Instance, InstanceKey, LastSeen, Store};
use crate::transfer::ConfigDir;
use crate::transfer::archive::BackupPart;

pub fn of_instance(store: &Store, instance: &Instance) -> BackupPart {
    let home = instance.record.home().unwrap_or(&store.home);
    let launched = instance.last_launched().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    BackupPart {
        folder: PathBuf::new(),
        instance: Some(instance.id),
        root: instance.root.clone(),
        home: if instance.root.starts_with(home) { home.into() } else { resolve(home) },
        known_as: ConfigDir::instance(store, instance).known_as,
        key: instance.record.key.clone(),
        lineage: instance.record.seen.lineage.clone(),
        last_launched: launched.unwrap_or_default().as_secs() as u32,
        seen: Some(instance.record.seen.clone()),
        moves: instance.record.unfollowed_renames(),
        given: instance.record.given.clone(),
        rules: None,
        sweep_days: None,
    }
}

/// For history of `project` that lies in the config dir `known_as`, among that of others.
pub fn of_project(project: &Project, key: InstanceKey, home: &Path, known_as: &Path) -> BackupPart {
    let mut given = project.settings.given(&project.root);
    // The history is in this base, whichever one a rule names.
    given.retain(|setting| setting.key != "base");
    let part = BackupPart {
        folder: PathBuf::new(),
        instance: None,
        root: project.root.clone(),
        home: home.into(),
        known_as: known_as.into(),
        key,
        lineage: None,
        last_launched: 0,
        seen: None,
        moves: Vec::new(),
        given,
        rules: None,
        sweep_days: None,
    };
    seen_as(part, project.seen(home, None))
}

/// The period that this config dir's settings choose for Claude's sweep. Claude ignores a file that is not valid.
pub fn sweep_days(config_dir: &Path) -> io::Result<Option<u64>> {
    match Settings::read(&config_dir.join(SETTINGS)) {
        Err(e) if e.kind() == ErrorKind::InvalidData => Ok(None),
        settings => Ok(settings?.sweep_days()),
    }
}

pub fn seen_as(part: BackupPart, seen: LastSeen) -> BackupPart {
    BackupPart { lineage: seen.lineage.clone(), seen: Some(seen), ..part }
}

/// For history under paths that are not absolute here.
pub fn with_stand_ins<'p>(mut part: BackupPart, paths: impl IntoIterator<Item = &'p PathBuf>) -> BackupPart {
    part.moves = moves_to_stand_ins(paths);
    if let Some(seen) = &mut part.seen {
        // No launch on this machine has seen the project, so its path is all that there is to go by.
        seen.goes_by_path |= !part.moves.is_empty() && seen.identity.is_none();
    }
    part
}

/// For each of these paths that is not absolute here, the move to its stand-in.
pub fn moves_to_stand_ins<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<Rename> {
    let foreign = paths.into_iter().filter(|path| path.is_relative());
    foreign.map(|path| Rename { from: path.clone(), to: foreign_path::stand_in(path) }).collect()
}
