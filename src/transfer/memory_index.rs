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
    let lost = taken - &line_digests(offered);
    let is_kept = |line: &&[u8]| line_digest(line).is_none_or(|it| !lost.contains(&it));
    let mut merged = lines(own).filter(is_kept).collect::<Vec<_>>().concat();
    let mut known = taken | &line_digests(own);
    for line in lines(offered) {
        if line_digest(line).is_some_and(|it| known.insert(it)) {
            if merged.last().is_some_and(|last| *last != b'\n') {
                merged.push(b'\n');
            }
            merged.extend(fs::without_bom(line));
        }
    }
    merged
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// `None` for a blank line.
fn line_digest(line: &[u8]) -> Option<u64> {
    let words = fs::without_bom(line).trim_ascii_end();
    (!words.is_empty()).then(|| digest(words))
}
