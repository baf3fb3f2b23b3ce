//! File operations that panic, and create what is missing above them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use walkdir::WalkDir;

pub const DAY: Duration = Duration::from_hours(24);

pub fn mkdir(dir: impl Into<PathBuf>) -> PathBuf {
    let dir = dir.into();
    fs::create_dir_all(&dir).unwrap();
    dir
}

pub fn write(file: impl Into<PathBuf>, content: impl AsRef<[u8]>) -> PathBuf {
    let file = file.into();
    mkdir(file.parent().unwrap());
    fs::write(&file, content).unwrap();
    file
}

#[track_caller]
pub fn read(file: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs_err::read(file).unwrap()).into()
}

#[track_caller]
pub fn read_json(file: impl AsRef<Path>) -> Value {
    serde_json::from_str(&read(file)).unwrap()
}

/// Changes a JSON file as Claude does, through a rename.
pub fn edit(file: impl AsRef<Path>, change: impl FnOnce(&mut Value)) {
    let (file, mut value) = (file.as_ref(), read_json(&file));
    change(&mut value);
    rename(write(file.with_extension("new"), serde_json::to_string_pretty(&value).unwrap()), file);
}

pub fn state(instance: &Path) -> PathBuf {
    instance.join(".claude.json")
}

pub fn record(instance: &Path) -> PathBuf {
    instance.join(".claudebox/instance.json")
}

pub fn rename(from: impl AsRef<Path>, to: impl Into<PathBuf>) -> PathBuf {
    let to = to.into();
    mkdir(to.parent().unwrap());
    fs::rename(from, &to).unwrap();
    to
}

pub fn remove(path: impl AsRef<Path>) {
    fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
}

pub fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// The entries of a folder, sorted; none if it is missing.
pub fn entries(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The instances' own folders, without the links that lead to them.
pub fn instances(store: &Path) -> Vec<PathBuf> {
    entries(store.join("instances")).into_iter().filter(|entry| !entry.is_symlink()).collect()
}

pub fn walk(dir: &Path) -> Vec<PathBuf> {
    WalkDir::new(dir).into_iter().flatten().map(|entry| entry.into_path()).collect()
}

pub fn modified(path: impl AsRef<Path>) -> SystemTime {
    fs::metadata(path).unwrap().modified().unwrap()
}

/// Every file under `dir`, with its content and mtime.
pub fn contents(dir: &Path) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let files = walk(dir).into_iter().filter(|path| path.is_file() && !path.is_symlink());
    files.map(|file| (file.clone(), (fs::read(&file).unwrap(), modified(&file)))).collect()
}

/// Makes all under `path` look last written this long ago.
pub fn age(path: &Path, by: Duration) {
    for entry in walk(path).into_iter().filter(|entry| !entry.is_symlink()) {
        File::open(entry).unwrap().set_modified(SystemTime::now() - by).unwrap();
    }
}

/// Waits for something that another process does. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: impl Fn() -> String, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {}", what());
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}
