//! The text that marks a file, and finding it on disk.

use std::collections::BTreeSet;

use walkdir::{DirEntry, WalkDir};

use crate::support::*;

pub type MarkId = usize;

/// The word that `--find` finds in every marked turn.
pub const WORD: &str = "marked";

pub fn text(mark: MarkId) -> String {
    format!("{WORD} <{mark}>")
}

pub fn in_file(file: &Path) -> BTreeSet<MarkId> {
    let number = |rest: &str| rest.split_once('>')?.0.parse().ok();
    read(file).split(&format!("{WORD} <")).skip(1).filter_map(number).collect()
}

/// Each mark that Claude could read under `dir`, with its file. What a kill left half made does not count.
pub fn under(dir: &Path, except: &[PathBuf]) -> Vec<(MarkId, PathBuf)> {
    let counts = |entry: &DirEntry| {
        !name(entry.path()).starts_with(".claudebox-draft") && !except.iter().any(|path| path == entry.path())
    };
    let entries = WalkDir::new(dir).follow_links(true).into_iter().filter_entry(counts).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    files.flat_map(|file| in_file(&file).into_iter().map(move |mark| (mark, file.clone()))).collect()
}

pub fn ids(found: &[(MarkId, PathBuf)]) -> BTreeSet<MarkId> {
    found.iter().map(|(mark, _)| *mark).collect()
}
