//! Setting one key in the text of a settings file. People keep that file under version control, so every other
//! byte stays.

use indexmap::IndexMap;
use serde_json::value::RawValue;

/// `None` unless `bytes` are blank or a JSON object. A new key goes first, spaced like the one after it.
pub fn with_number(bytes: &[u8], key: &str, number: u64) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?;
    let json = text.trim_start_matches('\u{feff}');
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let alone = format!("{newline}  \"{key}\": {number}{newline}");
    if json.trim_ascii().is_empty() {
        return Some(format!("{{{alone}}}{newline}"));
    }
    let object: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    if let Some(value) = object.get(key) {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        return Some(format!("{}{number}{}", &text[..start], &text[start + value.get().len()..]));
    }
    let (before, inside) = text.split_once('{')?;
    let rest = inside.trim_ascii_start();
    if object.is_empty() {
        return Some(format!("{before}{{{alone}{rest}"));
    }
    let spacing = inside.strip_suffix(rest)?;
    Some(format!("{before}{{{spacing}\"{key}\": {number},{inside}"))
}
