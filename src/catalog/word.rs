//! Looking for a word whatever its case and however its accents are encoded: roughly in a transcript's JSON, then
//! exactly in its text.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use regex::{Regex, RegexBuilder, bytes};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

use crate::claude::reader::{Marks, marked_lines};
use crate::model::SHORTEST_ID;

/// Letters that count as one, though no change of case leads from each to all the others.
const SAME_LETTER: [&str; 3] = ["iIİı", "σςΣ", "ßẞ"];
/// A shorter anchor would be found on most lines.
const SHORTEST_ANCHOR: usize = 3;
/// How many positions an anchor is tried at in one step.
const LANES: usize = 128;
/// The bit in which an ASCII letter's cases differ.
const LOWER_CASE: u8 = 0x20;

pub struct Word {
    in_text: Regex,
    in_json: bytes::Regex,
    /// The longest part of the word that JSON spells in only one way, but for case.
    anchor: Option<Anchor>,
    typed: String,
}

impl Word {
    pub fn new(word: &str) -> Self {
        // Lower-casing `İ` leaves its dot behind as a character of its own.
        let word = word.nfc().collect::<String>().replace("i\u{307}", "i");
        let letters: Vec<_> = word.chars().map(spellings).collect();
        let in_text = RegexBuilder::new(&pattern(&letters, in_text)).size_limit(usize::MAX).build();
        let in_json = bytes::RegexBuilder::new(&pattern(&letters, in_json)).size_limit(usize::MAX).build();
        let has_other_spellings =
            |c: char| !c.is_ascii_alphanumeric() || SAME_LETTER.iter().any(|same| same.contains(c));
        Self {
            anchor: word.split(has_other_spellings).max_by_key(|part| part.len()).and_then(Anchor::new),
            in_text: in_text.expect("every character is escaped"),
            in_json: in_json.expect("every character is escaped"),
            typed: word,
        }
    }

    /// The lines of `block` in whose JSON the word may be. There are false alarms, but no misses.
    pub fn candidate_lines<'b>(&self, block: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        let quickest: &dyn Marks = match &self.anchor {
            Some(anchor) => anchor,
            None => &self.in_json,
        };
        marked_lines(block, quickest).map(|line| &block[line]).filter(|line| self.in_json.is_match(line))
    }

    /// Where the word first occurs in `text`.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        // `cafe` is not in a composed `café`, so it must not be in a decomposed one.
        let ends_within_a_letter = |found: &Range<usize>| {
            let last = text[found.clone()].nfc().last();
            last.zip(text[found.end..].chars().next()).is_some_and(|(last, next)| compose(last, next).is_some())
        };
        self.in_text.find_iter(text).map(|found| found.range()).find(|found| !ends_within_a_letter(found))
    }

    /// Whether the word is this conversation id, or the start of one.
    pub fn starts_id(&self, id: &str) -> bool {
        self.typed.len() >= SHORTEST_ID && self.find(id).is_some_and(|found| found.start == 0)
    }
}

/// A letter in each case: composed, decomposed, and composed in part. The longest come first.
fn spellings(letter: char) -> Vec<String> {
    let mut cases = BTreeSet::from([letter]);
    cases.extend(SAME_LETTER.iter().filter(|same| same.contains(letter)).flat_map(|same| same.chars()));
    for other in [letter.to_lowercase().to_string(), letter.to_uppercase().to_string()] {
        if other.chars().count() == 1 {
            cases.extend(other.chars());
        }
    }
    let mut spellings = BTreeSet::new();
    for case in cases {
        let parts: Vec<_> = case.nfd().collect();
        for composed in 1..=parts.len() {
            let (start, rest) = parts.split_at(composed);
            spellings.insert(start.iter().copied().nfc().chain(rest.iter().copied()).collect::<String>());
        }
    }
    spellings.into_iter().sorted_by_key(|spelling| Reverse(spelling.chars().count())).collect()
}

/// A regular expression for any spelling of each letter in turn. `character` gives the pattern for one character.
fn pattern(letters: &[Vec<String>], character: fn(char) -> String) -> String {
    let spelled = |spelling: &String| spelling.chars().map(character).join("");
    letters.iter().map(|spellings| format!("(?:{})", spellings.iter().map(spelled).join("|"))).collect()
}

fn in_text(c: char) -> String {
    regex::escape(&c.to_string())
}

/// Claude escapes only what JSON demands, but a tool that rewrites a transcript may escape all but letters and digits.
fn in_json(c: char) -> String {
    if c.is_ascii_alphanumeric() || c == ' ' {
        return c.into();
    }
    let numeric: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\u(?i-u:{unit:04x})")).collect();
    match c {
        '"' | '\\' | '/' => format!(r"(?:\\?{}|{numeric})", in_text(c)),
        _ if c.is_ascii_control() => format!(r"(?:\\[bfnrt]|{}|{numeric})", in_text(c)),
        _ => format!("(?:{}|{numeric})", in_text(c)),
    }
}

/// ASCII letters and digits, to be found in either case. That is most of a search's time, and a regular expression
/// takes over twice as long, or more if the word begins like a common one.
struct Anchor(Vec<u8>);

impl Marks for Anchor {
    fn find_in(&self, bytes: &[u8]) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.scan_with_avx2(bytes) };
        }
        self.scan(bytes)
    }
}

impl Anchor {
    fn new(ascii: &str) -> Option<Self> {
        (ascii.len() >= SHORTEST_ANCHOR).then(|| Self(ascii.into()))
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn scan_with_avx2(&self, bytes: &[u8]) -> Option<usize> {
        self.scan(bytes)
    }

    /// Compares the first, the middle and the last letter, in a loop that the compiler turns into vector code.
    #[inline(always)]
    fn scan(&self, bytes: &[u8]) -> Option<usize> {
        let length = self.0.len();
        let places = (bytes.len() + 1).checked_sub(length)?;
        let is_at = |&at: &usize| bytes[at..at + length].eq_ignore_ascii_case(&self.0);
        let offsets = [0, length / 2, length - 1];
        let [first, middle, last] = offsets.map(|offset| self.0[offset] | LOWER_CASE);
        let [firsts, middles, lasts] = offsets.map(|offset| bytes[offset..offset + places].as_chunks::<LANES>().0);
        for (index, ((a, b), c)) in firsts.iter().zip(middles).zip(lasts).enumerate() {
            let mut fits = [0; LANES];
            let mut any_fits = false;
            for lane in 0..LANES {
                let does_fit =
                    (a[lane] | LOWER_CASE == first) & (b[lane] | LOWER_CASE == middle) & (c[lane] | LOWER_CASE == last);
                fits[lane] = u8::from(does_fit);
                any_fits |= does_fit;
            }
            if any_fits && let Some(at) = memchr::memchr_iter(1, &fits).map(|lane| index * LANES + lane).find(is_at) {
                return Some(at);
            }
        }
        (places - places % LANES..places).find(is_at)
    }
}

#[test]
fn any_case_and_form_is_found_in_text_and_in_json() {
    let alphabet: Vec<_> = "abZ \"\\/<.\nÉéЯяσςΣßẞiIİıếデ보일日🦀".chars().collect();
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let letters: Vec<_> = (0..rng.usize(1..30)).filter_map(|_| rng.choice(&alphabet).copied()).collect();
        let start = rng.usize(..letters.len());
        let typed = String::from_iter(&letters[start..letters.len().min(start + rng.usize(1..6))]).to_lowercase();
        let word = Word::new(&if rng.bool() { typed.nfd().collect() } else { typed });
        let text = if rng.bool() { letters.into_iter().nfd().collect() } else { String::from_iter(letters) };
        assert!(word.find(&text).is_some(), "seed {seed}");

        let plain = serde_json::json!(text).to_string();
        let escape = |c: char| match c {
            _ if c.is_ascii() && c != '<' => c.into(),
            _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect::<String>(),
        };
        for json in [plain.chars().map(escape).collect(), plain] {
            assert_eq!(word.candidate_lines(json.as_bytes()).count(), 1, "seed {seed}: {json}");
        }
    }
}

#[test]
fn an_anchor_agrees_with_a_plain_search() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let word: String = (0..rng.usize(3..7)).filter_map(|_| rng.choice(['a', 'b', 'A', '1'])).collect();
        let bytes: Vec<_> = (0..rng.usize(..700)).filter_map(|_| rng.choice(*b"abAB1\x11\xe1")).collect();
        let expected = bytes.windows(word.len()).position(|window| window.eq_ignore_ascii_case(word.as_bytes()));
        let anchor = Anchor::new(&word).unwrap();
        assert_eq!(anchor.find_in(&bytes), expected, "seed {seed}");
        assert_eq!(anchor.scan(&bytes), expected, "seed {seed}");
    }
}
