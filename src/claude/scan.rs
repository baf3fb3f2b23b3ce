//! Reading a line of a transcript without building it. A parser would give up on a line that is torn,
//! holds half a surrogate pair or is not UTF-8, and would copy a huge one; this goes as far as the line does.

use std::borrow::Cow;
use std::ops::ControlFlow;

/// A value that is neither an object nor an array.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar<'a> {
    /// What stands between the quotes, escapes and all.
    Text(&'a [u8]),
    True,
    Other,
}

/// One part of the path to a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Segment<'a> {
    Key(&'a [u8]),
    Index(usize),
}

const DEEPEST: usize = 128;

/// Calls `visit` with each scalar of a JSON text, and the path to it.
pub fn scalars<'a>(json: &'a [u8], mut visit: impl FnMut(&[Segment<'a>], Scalar<'a>) -> ControlFlow<()>) {
    let mut path = Vec::new();
    let mut at = 0;
    let mut expects_key = false;
    while let Some(&byte) = json.get(at).filter(|_| path.len() <= DEEPEST) {
        at += 1;
        let scalar = match (byte, path.last_mut()) {
            (b'"', last) => {
                let text = &json[at..string_end(json, at)];
                at += text.len() + 1;
                match last.filter(|_| std::mem::take(&mut expects_key)) {
                    Some(segment) => *segment = Segment::Key(text),
                    None => {
                        if visit(&path, Scalar::Text(text)).is_break() {
                            return;
                        }
                    }
                }
                continue;
            }
            (b't', _) => Scalar::True,
            (b'f' | b'n' | b'0'..=b'9', _) => Scalar::Other,
            (punctuation, last) => {
                match (punctuation, last) {
                    (b'{', _) => path.push(Segment::Key(b"")),
                    (b'[', _) => path.push(Segment::Index(0)),
                    (b'}' | b']', _) => _ = path.pop(),
                    (b',', Some(Segment::Index(index))) => *index += 1,
                    (b',', _) => {}
                    _ => continue,
                }
                expects_key = matches!((punctuation, path.last()), (b'{' | b',', Some(Segment::Key(_))));
                continue;
            }
        };
        at += json[at..].iter().take_while(|byte| !b",]}".contains(byte)).count();
        if visit(&path, scalar).is_break() {
            return;
        }
    }
}

/// The position of the closing quote, or the end of a torn line.
fn string_end(json: &[u8], start: usize) -> usize {
    let is_unescaped =
        |&quote: &usize| json[start..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    let mut quotes = memchr::memchr_iter(b'"', &json[start..]).map(|at| start + at);
    quotes.find(is_unescaped).unwrap_or(json.trim_ascii_end().len().max(start))
}

/// The text that a [`Scalar::Text`] stands for. What is broken becomes U+FFFD.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, str> {
    let mut text = String::new();
    while let Some(at) = memchr::memchr(b'\\', raw) {
        text += &String::from_utf8_lossy(&raw[..at]);
        raw = &raw[at..];
        let unit = |escape: &[u8]| u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok();
        let units: Vec<_> = raw.chunks_exact(6).map_while(unit).collect();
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

#[test]
fn agrees_with_a_parser_and_survives_any_cut() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = || {
            String::from_iter(
                (0..rng.usize(..12)).filter_map(|_| rng.choice("a\"\\\n\u{1}é🦀{[,:".chars().collect::<Vec<_>>())),
            )
        };
        let (first, second) = (text(), text());
        let json = serde_json::json!({"a": [1.5, {"b": first}, true], "c": {}, "d": second}).to_string();
        let mut found = Vec::new();
        scalars(json.as_bytes(), |path, scalar| {
            found.extend(if let Scalar::Text(raw) = scalar { Some((path.to_vec(), unescape(raw))) } else { None });
            ControlFlow::Continue(())
        });
        let paths = [vec![Segment::Key(b"a"), Segment::Index(1), Segment::Key(b"b")], vec![Segment::Key(b"d")]];
        assert!(found == paths.into_iter().zip([first.into(), second.into()]).collect::<Vec<_>>(), "{json}");
        for cut in (0..json.len()).map(|length| &json.as_bytes()[..length]) {
            scalars(cut, |_, _| ControlFlow::Continue(()));
            assert!(unescape(cut).len() <= 3 * cut.len());
        }
    }
}
