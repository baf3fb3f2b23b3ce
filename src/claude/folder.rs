//! The name of a working directory's folder under `projects/`, and the way back.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use crate::os::fs;

/// Claude cuts a name after this many UTF-16 units, and adds a hash of the whole path.
const LONGEST: usize = 200;

/// A path as Claude writes it down. On macOS that is in NFC, whatever the file system has.
pub fn spelling(path: &Path) -> Cow<'_, str> {
    spelling_on(cfg!(target_os = "macos"), path)
}

fn spelling_on(is_macos: bool, path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if is_macos && !text.is_ascii() { text.nfc().collect() } else { text }
}

/// The path in composed and in decomposed Unicode, where those differ from it. Finder makes decomposed names,
/// and Claude on macOS writes them down composed.
pub fn other_forms(path: &Path) -> Vec<PathBuf> {
    let Some(text) = path.to_str().filter(|text| !text.is_ascii()) else { return Vec::new() };
    let forms: [String; 2] = [text.nfc().collect(), text.nfd().collect()];
    forms.into_iter().filter(|form| form != text).map(PathBuf::from).collect()
}

/// `path`, with each name that is missing replaced by another Unicode form of it that exists.
pub fn as_on_disk(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |dir, name| {
        let as_given = dir.join(name);
        let mut others = other_forms(name.as_ref()).into_iter().map(|form| dir.join(form));
        match others.find(|other| other.exists()) {
            Some(other) if !as_given.exists() => other,
            _ => as_given,
        }
    })
}

/// The name of the folder in which Claude files the conversations of `cwd`.
pub fn name(cwd: &Path) -> String {
    let stem = stem(cwd);
    let cwd = spelling(cwd);
    if cwd.encode_utf16().count() <= LONGEST {
        return stem;
    }
    let hash = cwd.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    format!("{stem}-{}", base_36(hash.unsigned_abs()))
}

fn base_36(number: u32) -> String {
    let last = char::from(b"0123456789abcdefghijklmnopqrstuvwxyz"[number as usize % 36]);
    if number < 36 { last.into() } else { format!("{}{last}", base_36(number / 36)) }
}

/// How the names for `dir` and for everything under it begin.
pub fn stem(dir: &Path) -> String {
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    spelling(dir).encode_utf16().take(LONGEST).map(plain).collect()
}

/// Whether the name leaves out letters of the path. The folders beside `cwd` are then likely to get the same name.
pub fn drops_letters(cwd: &Path) -> bool {
    !cwd.as_os_str().is_ascii()
}

/// Whether `name` can be that of the folder with this stem.
pub fn has_stem(name: &str, stem: &str) -> bool {
    name.get(..LONGEST).unwrap_or(name) == stem
}

/// Whether `name` can be that of the folder with this stem, or of one under it.
pub fn is_under(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('-') || stem == "-")
}

/// Finds the folders on disk that a name stands for. A name drops too much to be decoded, so this
/// walks down from `/` through the folders that fit it.
#[derive(Default)]
pub struct Finder {
    /// Each folder's subfolders, with their stems.
    listings: HashMap<PathBuf, Vec<(String, PathBuf)>>,
}

impl Finder {
    pub fn find(&mut self, wanted: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut pending = vec![PathBuf::from("/")];
        while let Some(dir) = pending.pop() {
            if name(&dir) == wanted {
                found.push(dir);
                continue;
            }
            let list = |dir: &PathBuf| fs::subfolders(dir).map(|subfolder| (stem(&subfolder), subfolder)).collect();
            let subfolders = self.listings.entry(dir).or_insert_with_key(list);
            pending.extend(subfolders.iter().filter(|(stem, _)| is_under(wanted, stem)).map(|(_, dir)| dir.clone()));
        }
        found
    }
}

#[test]
fn only_macos_composes_a_path() {
    let decomposed = Path::new("/cafe\u{301}");
    assert_eq!([true, false].map(|is_macos| spelling_on(is_macos, decomposed)), ["/caf\u{e9}", "/cafe\u{301}"]);
}
