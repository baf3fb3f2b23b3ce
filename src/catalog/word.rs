//! Looking for a word whatever its case and however its accents are encoded: roughly in a transcript's JSON, then
//! exactly in its text.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

use super::anchor::Anchor;
use crate::claude::turns::{Marks, lines_with};

/// Letters that count as one, though no change of case leads from each to all the others.
const SAME_LETTER: [&str; 3] = ["iIİı", "σςΣ", "ßẞ"];
/// A letter is at most four characters when decomposed, and JSON may spell each as two escapes of six bytes.
const MOST_BYTES_PER_LETTER: usize = 48;
/// A shorter word, such as `add`, would be the start of some id by chance.
const SHORTEST_ID: usize = 6;

pub struct Word {
    in_text: Regex,
    in_json: Marks,
    /// The longest part of it that JSON spells in only one way, but for case.
    anchor: Option<Anchor>,
    typed: String,
}

impl Word {
    pub fn new(word: &str) -> Self {
        // Lower-casing `İ` leaves its dot behind as a character of its own.
        let word = word.nfc().collect::<String>().replace("i\u{307}", "i");
        let letters: Vec<_> = word.chars().map(spellings).collect();
        let in_text = RegexBuilder::new(&pattern(&letters, in_text)).size_limit(usize::MAX).build();
        let has_other_spellings =
            |c: char| !c.is_ascii_alphanumeric() || SAME_LETTER.iter().any(|same| same.contains(c));
        Self {
            anchor: word.split(has_other_spellings).max_by_key(|part| part.len()).and_then(Anchor::new),
            in_text: in_text.expect("every character is escaped"),
            in_json: Marks::matching(&pattern(&letters, in_json)),
            typed: word,
        }
    }

    /// The lines of `block` in whose JSON the word may be. There are false alarms, but no misses.
    pub fn candidate_lines<'b>(&self, block: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        let lines = lines_with(block, |rest| match &self.anchor {
            Some(anchor) => anchor.find(rest),
            None => self.in_json.find(rest),
        });
        lines.filter(|line| self.in_json.find(line).is_some())
    }

    /// Where it first is in `text`.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        // `cafe` is not in a composed `café`, so it must not be in a decomposed one.
        let ends_within_a_letter = |found: &Range<usize>| {
            let last = text[found.clone()].nfc().last();
            last.zip(text[found.end..].chars().next()).is_some_and(|(last, next)| compose(last, next).is_some())
        };
        self.in_text.find_iter(text).map(|found| found.range()).find(|found| !ends_within_a_letter(found))
    }

    /// Whether it is this conversation's id, or the start of it.
    pub fn names(&self, id: &str) -> bool {
        self.typed.len() >= SHORTEST_ID && self.find(id).is_some_and(|found| found.start == 0)
    }

    /// The most bytes that it can take in JSON.
    pub fn longest_spelling(&self) -> usize {
        MOST_BYTES_PER_LETTER * self.typed.chars().count()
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
    let mut spellings = Vec::from_iter(spellings);
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.chars().count()));
    spellings
}

fn pattern(letters: &[Vec<String>], character: fn(char) -> String) -> String {
    let any_of = |spellings: &Vec<String>| {
        let each: Vec<String> = spellings.iter().map(|spelling| spelling.chars().map(character).collect()).collect();
        format!("(?:{})", each.join("|"))
    };
    letters.iter().map(any_of).collect()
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
