//! The machine-wide manifests through which browsers start Claude's helper. `--chrome` writes the config
//! dir's path into them.

use std::path::{Path, PathBuf};

use crate::os::{fs, path};

const BROWSERS: [&str; 10] = [
    "google-chrome",
    "Google/Chrome",
    "chromium",
    "Chromium",
    "BraveSoftware/Brave-Browser",
    "microsoft-edge",
    "Microsoft Edge",
    "vivaldi",
    "opera",
    "Arc/User Data",
];

pub fn manifests(home: &Path) -> impl Iterator<Item = PathBuf> {
    let settings = home.join(if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" });
    let folders = BROWSERS.iter().map(move |browser| settings.join(browser).join("NativeMessagingHosts"));
    folders
        .flat_map(|folder| fs::entries(&folder).unwrap_or_default())
        .filter(|file| path::name(file).starts_with("com.anthropic."))
}
