//! `MEMORY.md`, the one memory file that Claude loads unasked. A second version beside it would never be read, so two
//! versions are merged by their lines, as `git merge-file --union` would.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use itertools::chain;
use similar::{Algorithm, DiffTag};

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

/// A digest of each line. That is enough for a merge, and keeps none of the words, which may be another project's.
pub fn digests(text: &[u8]) -> Vec<u64> {
    digests_of(&lines(text))
}

/// `own`, with what `offered` has changed since it had the [`digests`] in `ancestor`. Without an ancestor, neither has
/// removed anything.
pub fn merge(own: &[u8], offered: &[u8], ancestor: Option<&[u64]>) -> Vec<u8> {
    let (own, offered) = (lines(own), lines(offered));
    let ancestor = ancestor.map_or_else(|| lines_in_common(&own, &offered), Vec::from);
    let (own_edits, offered_edits) = (edits(&ancestor, &own), edits(&ancestor, &offered));
    let added_here: HashSet<_> = own_edits.iter().flat_map(|edit| digests_of(edit.added)).collect();
    // To a diff, a line that has moved is a new one. It must not come back if the other side has removed it.
    let [before, here, there] = [ancestor, digests_of(&own), digests_of(&offered)].map(HashSet::<_>::from_iter);
    let removed = &before - &(&here & &there);
    let is_removed = |line: &Line| line.is_entry() && removed.contains(&line.digest);

    let mut merged: Vec<&Line> = Vec::new();
    for (ours, theirs) in own_edits.iter().zip(&offered_edits) {
        let has_news = theirs.added.iter().any(|line| !line.words.is_empty() && !added_here.contains(&line.digest));
        let is_wanted = |line: &&Line| has_news && !(line.is_entry() && added_here.contains(&line.digest));
        // A line must not come to stand under a heading that the other side has added.
        let (our_lines, our_sections) = split_at_heading(ours.added);
        let (their_lines, their_sections) = split_at_heading(theirs.added);
        merged.extend(chain(our_lines, their_lines.iter().filter(is_wanted)));
        merged.extend(chain(our_sections, their_sections.iter().filter(is_wanted)));
        merged.extend(theirs.kept.and(ours.kept));
    }
    let mut text = Vec::new();
    for line in merged.into_iter().filter(|line| !is_removed(line)) {
        if text.last().is_some_and(|last| *last != b'\n') {
            text.push(b'\n');
        }
        text.extend(if text.is_empty() { line.bytes } else { fs::without_bom(line.bytes) });
    }
    text
}

struct Line<'t> {
    bytes: &'t [u8],
    /// No BOM, and no CR or other space at the end.
    words: &'t [u8],
    /// Of the words.
    digest: u64,
}

impl Line<'_> {
    fn is_heading(&self) -> bool {
        self.words.starts_with(b"#")
    }

    /// Whether it says something by itself. Headings, fences and blank lines may well repeat.
    fn is_entry(&self) -> bool {
        !self.words.is_empty() && !self.is_heading() && !self.words.trim_ascii_start().starts_with(b"```")
    }
}

fn lines(text: &[u8]) -> Vec<Line<'_>> {
    let line = |bytes| {
        let words = fs::without_bom(bytes).trim_ascii_end();
        Line { bytes, words, digest: digest(words) }
    };
    text.split_inclusive(|byte| *byte == b'\n').map(line).collect()
}

fn digests_of(lines: &[Line]) -> Vec<u64> {
    lines.iter().map(|line| line.digest).collect()
}

fn split_at_heading<'t>(lines: &'t [Line<'t>]) -> (&'t [Line<'t>], &'t [Line<'t>]) {
    // The blank lines before a heading belong to it.
    let blank_before = |at: usize| lines[..at].iter().rev().take_while(|line| line.words.is_empty()).count();
    lines.split_at(lines.iter().position(Line::is_heading).map_or(lines.len(), |at| at - blank_before(at)))
}

fn lines_in_common(one: &[Line], other: &[Line]) -> Vec<u64> {
    let common = matches(&digests_of(one), other).into_iter().map(|(at, _)| &one[at]);
    common.filter(|line| line.is_entry() || line.is_heading()).map(|line| line.digest).collect()
}

/// What a version has made of one line of the ancestor.
#[derive(Clone, Default)]
struct Edit<'t> {
    /// The new lines before it, or in its place.
    added: &'t [Line<'t>],
    kept: Option<&'t Line<'t>>,
}

/// An edit for each line of the ancestor, and one for its end.
fn edits<'t>(ancestor: &[u64], version: &'t [Line<'t>]) -> Vec<Edit<'t>> {
    let mut edits = vec![Edit::default(); ancestor.len() + 1];
    let (mut next_old, mut next_new) = (0, 0);
    for (old, new) in chain(matches(ancestor, version), [(ancestor.len(), version.len())]) {
        edits[next_old].added = &version[next_new..new];
        edits[old].kept = version.get(new);
        (next_old, next_new) = (old + 1, new + 1);
    }
    edits
}

/// The numbers of the lines that a diff finds unchanged, in the one text and in the other.
fn matches(old: &[u64], new: &[Line]) -> Vec<(usize, usize)> {
    let runs =
        similar::capture_diff_slices(Algorithm::Myers, old, &digests_of(new)).into_iter().map(|op| op.as_tag_tuple());
    runs.filter(|(tag, ..)| *tag == DiffTag::Equal).flat_map(|(_, old, new)| old.zip(new)).collect()
}

#[test]
fn a_merge_has_every_new_line_once_and_a_second_changes_nothing() {
    use itertools::Itertools;

    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut number = 0;
        let mut edit = |text: &str| -> String {
            let mut lines = text.split_inclusive('\n').filter(|_| rng.u8(..5) > 0).map(String::from).collect_vec();
            for _ in 0..rng.u8(..6) {
                number += 1;
                let line = rng.choice([format!("- {number}\n"), format!("# {number}\n"), "\n".into()]).unwrap();
                lines.insert(rng.usize(..=lines.len()), line);
            }
            lines.concat()
        };
        let ancestor = edit("# Index\n\n- a\n- b\n- c\n");
        let (own, offered) = (edit(&ancestor), edit(&ancestor));
        let entries = |text: &str| text.lines().filter(|it| it.starts_with('-')).map(String::from).collect_vec();
        for ancestor in [Some(&*ancestor), None] {
            let digests = ancestor.map(|text| digests(text.as_bytes()));
            let merge = |own: &str| merge(own.as_bytes(), offered.as_bytes(), digests.as_deref());
            let merged = String::from_utf8(merge(&own)).unwrap();
            let (old, ours, theirs) = (entries(ancestor.unwrap_or("")), entries(&own), entries(&offered));
            let stays = |line: &&String| !old.contains(line) || (ours.contains(line) && theirs.contains(line));
            let expected = chain(&ours, &theirs).filter(stays).cloned().sorted().dedup().collect_vec();
            assert_eq!(entries(&merged).into_iter().sorted().collect_vec(), expected, "seed {seed}");
            // An ancestor is used once, and then gives way to the offered version.
            if ancestor.is_none() {
                assert_eq!(String::from_utf8(merge(&merged)).unwrap(), merged, "seed {seed}");
            }
        }
    }
}
