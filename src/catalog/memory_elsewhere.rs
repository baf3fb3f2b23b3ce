//! The memory that a setting has Claude keep outside any config dir.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::sweep::project_settings;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::Settings;
use crate::os::{fs, path};
use crate::resolve::Resolver;

const KEY: &str = "autoMemoryDirectory";

/// The folders with anything in them that the settings of these checkouts, their layers or these config dirs name for
/// memory. Which of those files wins depends on where Claude starts, so each counts.
pub fn memory_elsewhere<'p>(
    resolver: &Resolver,
    checkouts: impl IntoIterator<Item = &'p Path>,
    config_dirs: impl IntoIterator<Item = &'p Path>,
) -> io::Result<BTreeSet<PathBuf>> {
    let mut files: BTreeSet<_> = config_dirs.into_iter().map(|dir| dir.join(SETTINGS)).collect();
    for checkout in checkouts.into_iter().filter(|checkout| checkout.is_absolute()) {
        let layers: Vec<_> = resolver.config.settings_for(checkout).layers().map(|layer| layer.value).collect();
        files.extend(project_settings(&[checkout], &layers));
    }
    let mut folders = BTreeSet::new();
    for file in files {
        let settings = match Settings::read(&file) {
            // Claude cannot use such a file either.
            Err(e) if fs::is_unusable(&e) => continue,
            settings => settings?,
        };
        let Some(dir) = settings.0.get(KEY).and_then(|dir| dir.as_str()) else { continue };
        let dir = path::tidy(&path::expand(dir.as_ref(), &resolver.home));
        if dir.is_absolute() && !fs::entries(&dir).is_ok_and(|entries| entries.is_empty()) {
            folders.insert(dir);
        }
    }
    Ok(folders)
}
