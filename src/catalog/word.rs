//! Looking for a word whatever its case: roughly and fast in a transcript's bytes, then exactly in its text.

use std::collections::BTreeSet;
use std::ops::Range;

pub struct Word {
    folded: Vec<char>,
    /// For the word as Claude writes it in JSON, and as a tool that escapes all but ASCII would.
    patterns: Vec<Pattern>,
}

impl Word {
    pub fn new(word: &str) -> Self {
        let folded: Vec<_> = word.chars().map(fold).collect();
        let cases: Vec<_> = folded.iter().map(|&c| cases_of(c)).collect();
        let mut patterns = Vec::from([false, true].map(|ascii_only| Pattern::new(&cases, ascii_only)));
        patterns.dedup();
        Self { folded, patterns }
    }

    /// The lines of `block` in whose JSON the word may be. There are false alarms, but no misses.
    pub fn candidate_lines<'b>(&self, block: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        let mut next_hits: Vec<_> = self.patterns.iter().map(|pattern| pattern.find(block, 0)).collect();
        let mut from = 0;
        std::iter::from_fn(move || {
            for (hit, pattern) in
                next_hits.iter_mut().zip(&self.patterns).filter(|(hit, _)| hit.is_some_and(|at| at < from))
            {
                *hit = pattern.find(block, from);
            }
            let line = line_around(block, *next_hits.iter().flatten().min()?);
            from = line.end;
            Some(&block[line])
        })
    }

    /// Where it first is in `text`.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        let first = *self.folded.first()?;
        text.char_indices().filter(|(_, c)| fold(*c) == first).find_map(|(start, _)| {
            let mut rest = text[start..].chars();
            self.folded
                .iter()
                .all(|&wanted| rest.next().map(fold) == Some(wanted))
                .then(|| start..text.len() - rest.as_str().len())
        })
    }

    /// The most bytes that it can take in JSON.
    pub fn longest_spelling(&self) -> usize {
        12 * self.folded.len()
    }
}

pub fn line_around(block: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &block[..at]).map_or(0, |newline| newline + 1);
    start..memchr::memchr(b'\n', &block[at..]).map_or(block.len(), |newline| at + newline + 1)
}

/// One character for all the cases of a letter, as with `Σ`, `σ` and `ς`.
fn fold(c: char) -> char {
    fn only(mut chars: impl ExactSizeIterator<Item = char>) -> Option<char> {
        chars.next().filter(|_| chars.len() == 0)
    }
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let upper = only(c.to_uppercase()).unwrap_or(c);
    only(upper.to_lowercase()).filter(|lower| !lower.is_ascii()).unwrap_or(c)
}

fn cases_of(folded: char) -> BTreeSet<char> {
    let mut cases = BTreeSet::from([folded, folded.to_ascii_uppercase()]);
    if !folded.is_ascii() && (folded.is_lowercase() || folded.is_uppercase()) {
        cases.extend(('\u{80}'..'\u{1f000}').filter(|&c| (c.is_uppercase() || c.is_lowercase()) && fold(c) == folded));
    }
    cases
}

/// A run of bytes, some of whose bits do not matter: those in which the cases of a letter differ.
#[derive(PartialEq)]
struct Pattern {
    /// Each byte with those bits set, and the bits.
    bytes: Vec<(u8, u8)>,
    /// The three positions that are tested first.
    probes: [usize; 3],
}

impl Pattern {
    /// Takes the longest stretch of the word that has a single shape in JSON.
    fn new(word: &[BTreeSet<char>], ascii_only: bool) -> Self {
        let shapes: Vec<_> = word.iter().map(|cases| shape(cases, ascii_only)).collect();
        let stretches =
            shapes.split(Option::is_none).map(|stretch| stretch.iter().flatten().flatten().copied().collect());
        let bytes: Vec<(u8, u8)> = stretches.max_by_key(Vec::len).unwrap_or_default();
        let how_common = |&at: &usize| {
            let (byte, free_bits) = bytes[at];
            (free_bits.count_ones().max(1), b"zqjxkvbywgpfmhdculrnsoiat e".iter().position(|&letter| letter == byte))
        };
        let mut rarest: Vec<_> = (0..bytes.len()).collect();
        rarest.sort_by_key(how_common);
        Self { probes: std::array::from_fn(|i| rarest.get(i).or(rarest.first()).copied().unwrap_or(0)), bytes }
    }

    fn find(&self, block: &[u8], from: usize) -> Option<usize> {
        const STRIDE: usize = 4096;
        let mut starts = from..(block.len() + 1).checked_sub(self.bytes.len().max(1))?;
        if self.bytes.is_empty() {
            return starts.next();
        }
        let is_at = |&start: &usize| {
            self.bytes.iter().zip(&block[start..]).all(|(&(wanted, free), byte)| byte | free == wanted)
        };
        let [(a, a_bits), (b, b_bits), (c, c_bits)] = self.probes.map(|at| self.bytes[at]);
        let mut differences = [0; STRIDE];
        starts.clone().step_by(STRIDE).find_map(|start| {
            let differences = &mut differences[..STRIDE.min(starts.end - start)];
            let [first, second, third] = self.probes.map(|at| &block[start + at..][..differences.len()]);
            // This has no branch, so the compiler turns it into vector instructions.
            for i in 0..differences.len() {
                differences[i] = ((first[i] | a_bits) ^ a) | ((second[i] | b_bits) ^ b) | ((third[i] | c_bits) ^ c);
            }
            memchr::memchr_iter(0, differences).map(|offset| start + offset).find(is_at)
        })
    }
}

/// The bytes of one character in JSON, unless they cannot be told: its cases differ in length, or
/// only some writers escape it.
fn shape(cases: &BTreeSet<char>, ascii_only: bool) -> Option<Vec<(u8, u8)>> {
    let spell = |&c: &char| -> Option<Vec<u8>> {
        Some(
            match c {
                '/' | '<' | '>' | '&' | '\'' | '\u{7f}' => return None,
                '"' | '\\' => format!("\\{c}"),
                _ if c.is_ascii_control() => return None,
                _ if c.is_ascii() || !ascii_only => c.into(),
                _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>(),
            }
            .into_bytes(),
        )
    };
    let spellings: Vec<_> = cases.iter().map(spell).collect::<Option<_>>()?;
    let first = spellings.first().filter(|first| spellings.iter().all(|other| other.len() == first.len()))?;
    let byte_at = |(at, &byte): (usize, &u8)| {
        let is_hex_letter =
            spellings.iter().any(|spelling| spelling.len() > 4 && (b'a'..=b'f').contains(&spelling[at]));
        let free = spellings.iter().fold(if is_hex_letter { 0x20 } else { 0 }, |free, other| free | (other[at] ^ byte));
        (byte | free, free)
    };
    Some(first.iter().enumerate().map(byte_at).collect())
}

#[test]
fn the_rough_search_misses_nothing_that_the_exact_one_finds() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: Vec<_> = (0..rng.usize(1..300))
            .filter_map(|_| rng.choice("abZ \"\\/<\nÉéЯяσςΣßẞ日🦀".chars().collect::<Vec<_>>()))
            .collect();
        let start = rng.usize(..text.len());
        let word: String = text[start..text.len().min(start + rng.usize(1..6))].iter().map(|&c| fold(c)).collect();
        let (word, text) = (Word::new(&word), String::from_iter(text));
        let plain = serde_json::json!(text).to_string();
        let escape = |c: char| match c {
            _ if c.is_ascii() && c != '<' => c.into(),
            _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect::<String>(),
        };
        assert!(word.find(&text).is_some(), "seed {seed}");
        for json in [plain.chars().map(escape).collect(), plain] {
            let line = "_".repeat(rng.usize(3800..4200)) + &json;
            assert_eq!(word.candidate_lines(line.as_bytes()).count(), 1, "seed {seed}: {json}");
        }
    }
}
