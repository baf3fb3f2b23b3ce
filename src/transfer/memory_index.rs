//! `MEMORY.md`, the one memory file that Claude loads unasked. A second version beside it would never be read, so two
//! versions are merged by their lines.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use crate::claude::entries::{MEMORY, MEMORY_INDEX};
use crate::model::digest;
use crate::os::fs;

const LIMIT: u64 = 64 << 20;

pub fn is_index(file: &Path) -> bool {
    file.ends_with(Path::new(MEMORY).join(MEMORY_INDEX))
}

pub fn read(file: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_with_metadata(file, LIMIT)?.0)
}

pub fn line_digests(text: &[u8]) -> BTreeSet<u64> {
    lines(text).filter_map(line_digest).collect()
}

/// `own`, with the lines that `offered` has gained since it had those of `taken`, and without those that it has lost.
pub fn merge(own: &[u8], offered: &[u8], taken: &BTreeSet<u64>) -> Vec<u8> {
    if taken.is_empty() && offered.starts_with(own) {
        return offered.into();
    }
    let offered_lines = line_digests(offered);
    let lost = taken - &offered_lines;
    let is_kept = |line: &&[u8]| line_digest(line).is_none_or(|it| !lost.contains(&it));
    let mut merged: Vec<_> = lines(own).filter(is_kept).collect();
    let mut known = taken | &line_digests(own);
    // A line's meaning may depend on its heading, so a new one goes after the line that it follows in `offered`, and
    // after what `own` has added there.
    let mut at = 0;
    for (line, digest) in lines(offered).filter_map(|line| Some((line, line_digest(line)?))) {
        let is_heading = |line: &[u8]| fs::without_bom(line).starts_with(b"#");
        if known.insert(digest) {
            let is_added_here = |line: &[u8]| line_digest(line).is_some_and(|it| !offered_lines.contains(&it));
            let goes_before = |next: &&&[u8]| !is_heading(next) && (is_heading(line) || is_added_here(next));
            at += merged[at..].iter().take_while(goes_before).count();
            merged.insert(at, fs::without_bom(line));
            at += 1;
        } else {
            // Only a heading leads into another section. Any other line may stand in several.
            let from = if is_heading(line) { 0 } else { at };
            let mut section = merged[from..].iter().take_while(|next| is_heading(line) || !is_heading(next));
            at = section.position(|next| line_digest(next) == Some(digest)).map_or(at, |found| from + found + 1);
        }
    }
    let mut text = Vec::new();
    for line in merged {
        if text.last().is_some_and(|last| *last != b'\n') {
            text.push(b'\n');
        }
        text.extend(line);
    }
    text
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// `None` for a blank line.
fn line_digest(line: &[u8]) -> Option<u64> {
    let words = fs::without_bom(line).trim_ascii_end();
    (!words.is_empty()).then(|| digest(words))
}
