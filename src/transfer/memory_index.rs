//! `MEMORY.md`, the one memory file that Claude loads unasked. A second version beside it would never be read, so two
//! versions are merged by their lines, as `git merge-file --union` would.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use itertools::{Itertools, chain};
use similar::{Algorithm, DiffTag};

use crate::claude::entries::{MEMORY, MEMORY_INDEX};
use crate::os::fs;

const LIMIT: u64 = 64 << 20;

pub fn is_index(file: &Path) -> bool {
    file.ends_with(Path::new(MEMORY).join(MEMORY_INDEX))
}

pub fn read(file: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_with_metadata(file, LIMIT)?.0)
}

/// `own`, with what `offered` has changed since `ancestor`. Without an ancestor, neither has removed anything.
pub fn merge(own: &[u8], offered: &[u8], ancestor: Option<&[u8]>) -> Vec<u8> {
    let (own, offered) = (lines(own), lines(offered));
    let ancestor = ancestor.map_or_else(|| lines_in_common(&own, &offered), lines);
    let (own_edits, offered_edits) = (edits(&ancestor, &own), edits(&ancestor, &offered));
    let added_here = words_of(own_edits.iter().flat_map(|edit| edit.added));
    // To a diff, a line that has moved is a new one. It must not come back if the other side has removed it.
    let removed = &words_of(&ancestor) - &(&words_of(&own) & &words_of(&offered));
    let is_removed = |line: &Line| line.is_entry() && removed.contains(line.words);

    let mut merged: Vec<&Line> = Vec::new();
    for (ours, theirs) in own_edits.iter().zip(&offered_edits) {
        let has_news = theirs.added.iter().any(|line| !line.words.is_empty() && !added_here.contains(line.words));
        let is_wanted = |line: &&Line| has_news && !(line.is_entry() && added_here.contains(line.words));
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

#[derive(Clone, Copy)]
struct Line<'t> {
    bytes: &'t [u8],
    /// What lines are compared by: no BOM, and no CR or other space at the end.
    words: &'t [u8],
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
    let line = |bytes| Line { bytes, words: fs::without_bom(bytes).trim_ascii_end() };
    text.split_inclusive(|byte| *byte == b'\n').map(line).collect()
}

fn words_of<'t>(lines: impl IntoIterator<Item = &'t Line<'t>>) -> HashSet<&'t [u8]> {
    lines.into_iter().map(|line| line.words).collect()
}

fn split_at_heading<'t>(lines: &'t [Line<'t>]) -> (&'t [Line<'t>], &'t [Line<'t>]) {
    // The blank lines before a heading belong to it.
    let blank_before = |at: usize| lines[..at].iter().rev().take_while(|line| line.words.is_empty()).count();
    lines.split_at(lines.iter().position(Line::is_heading).map_or(lines.len(), |at| at - blank_before(at)))
}

fn lines_in_common<'t>(one: &[Line<'t>], other: &[Line]) -> Vec<Line<'t>> {
    let common = matches(one, other).into_iter().map(|(at, _)| one[at]);
    common.filter(|line| line.is_entry() || line.is_heading()).collect()
}

/// What a version has made of one line of the ancestor.
#[derive(Clone, Default)]
struct Edit<'t> {
    /// The new lines before it, or in its place.
    added: &'t [Line<'t>],
    kept: Option<&'t Line<'t>>,
}

/// An edit for each line of the ancestor, and one for its end.
fn edits<'t>(ancestor: &[Line], version: &'t [Line<'t>]) -> Vec<Edit<'t>> {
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
fn matches(old: &[Line], new: &[Line]) -> Vec<(usize, usize)> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| line.words).collect_vec());
    let runs = similar::capture_diff_slices(Algorithm::Myers, &old, &new).into_iter().map(|op| op.as_tag_tuple());
    runs.filter(|(tag, ..)| *tag == DiffTag::Equal).flat_map(|(_, old, new)| old.zip(new)).collect()
}

#[test]
fn a_merge_has_every_new_line_once_and_a_second_changes_nothing() {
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
            let merge = |own: &str| merge(own.as_bytes(), offered.as_bytes(), ancestor.map(str::as_bytes));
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
