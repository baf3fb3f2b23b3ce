//! Walking the JSON of one line without building it. A parser would give up on a line that is torn, holds half a
//! surrogate pair or is not UTF-8; this goes as far as the line does.

use std::str::FromStr;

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

    /// The value as it is written, without quotes.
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

const MAX_DEPTH: usize = 128;

/// Calls `visit` with each scalar of a JSON text, and the path to it. Returns whether the text was whole: its
/// brackets are closed, and nothing stands between its values that JSON forbids.
pub fn scalars<'a>(json: &'a [u8], mut visit: impl FnMut(&[Segment<'a>], Scalar<'a>)) -> bool {
    let mut path = Vec::with_capacity(8);
    let mut at = 0;
    let mut expects_key = false;
    let mut has_junk = false;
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
                has_junk |= expects_key;
                visit(&path, Scalar::Literal(&json[start..at]));
            }
            (b'{' | b'[', _) => {
                if path.len() == MAX_DEPTH {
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
            (b':' | ..=b' ', _) => {}
            _ => has_junk = true,
        }
    }
    path.is_empty() && !has_junk
}

/// The position of the closing quote, or the end of a torn line.
fn string_end(json: &[u8], start: usize) -> usize {
    let is_unescaped =
        |&quote: &usize| json[start..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    let mut quotes = memchr::memchr_iter(b'"', &json[start..]).map(|at| start + at);
    quotes.find(is_unescaped).unwrap_or_else(|| json.trim_ascii_end().len().max(start))
}

/// What stands between the quotes of a JSON string, escapes and all. Most strings of a line are never decoded.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Escaped<'a>(pub &'a [u8]);

impl<'a> Escaped<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The text that the string stands for. What is broken becomes U+FFFD.
    pub fn decode(self) -> String {
        let mut rest = self.0;
        let mut text = Vec::with_capacity(rest.len());
        while let Some(backslash) = memchr::memchr(b'\\', rest) {
            text.extend_from_slice(&rest[..backslash]);
            rest = &rest[backslash..];
            // A surrogate pair is two `\uXXXX` escapes, so a run of those is decoded together.
            let units: Vec<_> = rest.chunks_exact(6).map_while(utf16_unit).collect();
            if units.is_empty() {
                text.extend(rest.get(1).copied().map(unescape));
                rest = rest.get(2..).unwrap_or_default();
            } else {
                text.extend(String::from_utf16_lossy(&units).bytes());
                rest = &rest[6 * units.len()..];
            }
        }
        text.extend_from_slice(rest);
        String::from_utf8(text).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into_owned())
    }
}

fn utf16_unit(escape: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
}

/// The byte that a backslash and `letter` stand for.
fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b't' => b'\t',
        b'r' => b'\r',
        b'b' => 0x08,
        b'f' => 0x0c,
        other => other,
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
            let values = ["-1.5", &texts[0], &texts[1]].map(String::from);
            assert_eq!(found, paths.into_iter().zip(values).collect::<Vec<_>>(), "{json}");
            for cut in (1..json.len()).map(|length| &json.as_bytes()[..length]) {
                assert!(!scalars(cut, |_, it| _ = Escaped(it.bytes()).decode()), "{json}");
            }
        }
    }

    #[test]
    fn junk_is_not_whole() {
        for junk in ["some text", "{not json}", r#"{"a": oops}"#, r#"{"a": "torn{"b": 1}"#] {
            assert!(!scalars(junk.as_bytes(), |_, _| {}), "{junk}");
        }
    }

    #[test]
    fn what_is_broken_is_replaced() {
        let cases: [(&[u8], &str); 4] = [
            (br"\ud83e\udd80\u00e9", "🦀é"),
            (br"half \ud83e a pair", "half \u{fffd} a pair"),
            (b"not \xff UTF-8", "not \u{fffd} UTF-8"),
            (br"torn\", "torn"),
        ];
        for (escaped, text) in cases {
            assert_eq!(Escaped(escaped).decode(), text);
        }
    }
}
