//! Reading a line of a transcript without building it. A parser would give up on a line that is torn,
//! holds half a surrogate pair or is not UTF-8, and would copy a huge one; this goes as far as the line does.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// A value that is neither an object nor an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'a> {
    Text(Escaped<'a>),
    /// A number, `true`, `false` or `null`.
    Literal(&'a [u8]),
}

impl<'a> Scalar<'a> {
    pub const TRUE: Self = Self::Literal(b"true");

    pub fn text(self) -> Option<Escaped<'a>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// As it is written, less any quotes.
    pub fn bytes(self) -> &'a [u8] {
        let (Self::Text(Escaped(bytes)) | Self::Literal(bytes)) = self;
        bytes
    }

    pub fn number<N: FromStr>(self) -> Option<N> {
        str::from_utf8(self.bytes()).ok()?.parse().ok()
    }
}

/// One part of the path to a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment<'a> {
    Key(&'a [u8]),
    Index(usize),
}

const DEEPEST: usize = 128;

/// Calls `visit` with each scalar of a JSON text, and the path to it. Returns whether the text was whole.
pub fn scalars<'a>(json: &'a [u8], mut visit: impl FnMut(&[Segment<'a>], Scalar<'a>)) -> bool {
    let mut path = Vec::with_capacity(8);
    let mut at = 0;
    let mut expects_key = false;
    while let Some(&byte) = json.get(at) {
        at += 1;
        match (byte, path.last_mut()) {
            (b'"', last) => {
                let text = &json[at..string_end(json, at)];
                at += text.len() + 1;
                match last {
                    Some(segment) if expects_key => *segment = Segment::Key(text),
                    _ => visit(&path, Scalar::Text(Escaped(text))),
                }
                expects_key = false;
            }
            (b't' | b'f' | b'n' | b'-' | b'0'..=b'9', _) => {
                let start = at - 1;
                at += json[at..].iter().take_while(|byte| !matches!(byte, b',' | b']' | b'}' | ..=b' ')).count();
                visit(&path, Scalar::Literal(&json[start..at]));
            }
            (b'{' | b'[', _) => {
                if path.len() == DEEPEST {
                    return false;
                }
                expects_key = byte == b'{';
                path.push(if expects_key { Segment::Key(b"") } else { Segment::Index(0) });
            }
            (b'}' | b']', _) => {
                path.pop();
                expects_key = false;
            }
            (b',', Some(Segment::Index(index))) => *index += 1,
            (b',', Some(Segment::Key(_))) => expects_key = true,
            _ => {}
        }
    }
    path.is_empty()
}

/// The position of the closing quote, or the end of a torn line.
fn string_end(json: &[u8], start: usize) -> usize {
    let is_unescaped =
        |&quote: &usize| json[start..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    let mut quotes = memchr::memchr_iter(b'"', &json[start..]).map(|at| start + at);
    quotes.find(is_unescaped).unwrap_or_else(|| json.trim_ascii_end().len().max(start))
}

/// What stands between the quotes of a JSON string, escapes and all. It is displayed and serialized a piece at a
/// time, so that a huge one is never copied.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Escaped<'a>(pub &'a [u8]);

impl<'a> Escaped<'a> {
    const PIECE: usize = 1 << 16;

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The text that it stands for. What is broken becomes U+FFFD.
    pub fn decode(self) -> Cow<'a, str> {
        let mut raw = self.0;
        let mut text = String::new();
        while let Some(at) = memchr::memchr(b'\\', raw) {
            text += &String::from_utf8_lossy(&raw[..at]);
            raw = &raw[at..];
            let units: Vec<_> = raw.chunks_exact(6).map_while(utf16_unit).collect();
            if units.is_empty() {
                text.extend(raw.get(1).map(|&escaped| match escaped {
                    b'n' => '\n',
                    b't' => '\t',
                    b'r' => '\r',
                    b'b' => '\u{8}',
                    b'f' => '\u{c}',
                    other => char::from(other),
                }));
            }
            text += &String::from_utf16_lossy(&units);
            raw = raw.get((6 * units.len()).max(2)..).unwrap_or_default();
        }
        if text.is_empty() { String::from_utf8_lossy(raw) } else { (text + &String::from_utf8_lossy(raw)).into() }
    }

    /// Cuts it after about this many bytes, between two characters.
    pub fn split_near(self, length: usize) -> (Self, Self) {
        let raw = self.0;
        let mut at = 0;
        while at < length.min(raw.len()) {
            let rest = &raw[at..];
            at += match rest.get(..6).and_then(utf16_unit) {
                Some(0xd800..0xdc00) if rest.get(6..12).and_then(utf16_unit).is_some() => 12,
                Some(_) => 6,
                None if rest[0] == b'\\' => 2,
                None => memchr::memchr(b'\\', &rest[..rest.len().min(length - at)]).unwrap_or(length - at),
            };
        }
        let at = at.min(raw.len());
        let rest_of_character = raw[at..].iter().take(3).take_while(|&byte| (0x80..0xc0).contains(byte)).count();
        let (start, rest) = raw.split_at(at + rest_of_character);
        (Self(start), Self(rest))
    }
}

fn utf16_unit(escape: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rest = *self;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_near(Self::PIECE);
            f.write_str(&piece.decode())?;
        }
        Ok(())
    }
}

impl Serialize for Escaped<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Segment::{Index, Key};
    use super::*;

    fn random_text(rng: &mut fastrand::Rng) -> String {
        let alphabet: Vec<_> = "au\"\\\n\u{1}é🦀{[,:".chars().collect();
        (0..rng.usize(..12)).filter_map(|_| rng.choice(&alphabet)).collect()
    }

    #[test]
    fn agrees_with_a_parser_and_tells_any_cut() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let texts = [random_text(&mut rng), random_text(&mut rng)];
            let json = serde_json::json!({"a": [-1.5, {"b": texts[0]}], "c": {}, "d": texts[1]}).to_string();
            let mut found = Vec::new();
            let is_whole =
                scalars(json.as_bytes(), |path, it| found.push((path.to_vec(), Escaped(it.bytes()).decode())));
            assert!(is_whole, "{json}");
            let paths = [vec![Key(b"a"), Index(0)], vec![Key(b"a"), Index(1), Key(b"b")], vec![Key(b"d")]];
            let values = ["-1.5", &texts[0], &texts[1]].map(Cow::from);
            assert_eq!(found, Vec::from_iter(paths.into_iter().zip(values)), "{json}");
            for cut in (1..json.len()).map(|length| &json.as_bytes()[..length]) {
                assert!(!scalars(cut, |_, it| _ = Escaped(it.bytes()).to_string()), "{json}");
            }
        }
    }

    #[test]
    fn a_split_breaks_no_character() {
        for seed in 0..200 {
            let text = random_text(&mut fastrand::Rng::with_seed(seed)) + "🦀";
            let json = serde_json::json!(text).to_string().replacen('🦀', r"\ud83e\udd80", 1);
            let escaped = Escaped(&json.as_bytes()[1..json.len() - 1]);
            for (start, rest) in (0..json.len()).map(|length| escaped.split_near(length)) {
                assert_eq!(start.decode() + rest.decode(), text, "{json}");
            }
        }
    }
}
