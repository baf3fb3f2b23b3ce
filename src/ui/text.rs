//! Paths, times and counts as text that is safe in a terminal or a shell line.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

/// Whether `c` is a control character, or one that changes the direction of text.
pub(super) fn acts_on_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that act on a terminal, and bytes that are not UTF-8.
pub fn printable(text: impl AsRef<OsStr>) -> String {
    let mut shown = String::new();
    for chunk in text.as_ref().as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            if acts_on_terminal(c) {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        shown += &chunk.invalid().escape_ascii().to_string();
    }
    shown
}

/// A printable path, with `~` for the home folder.
pub fn short(path: &Path, home: &Path) -> String {
    printable(crate::os::path::rebase(path, home, Path::new("~")).as_deref().unwrap_or(path))
}

/// One printable shell word that stands for exactly these bytes.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let plain = word.to_str().filter(|text| printable(text) == *text);
    match plain.and_then(|text| shlex::try_quote(text).ok()) {
        Some(quoted) => quoted.into_owned(),
        None => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn ago(age: Duration) -> String {
    match age.as_secs() as usize / 60 {
        0 => "just now".into(),
        minutes @ ..60 => count(minutes, "minute") + " ago",
        minutes @ ..1440 => count(minutes / 60, "hour") + " ago",
        minutes => count(minutes / 1440, "day") + " ago",
    }
}
