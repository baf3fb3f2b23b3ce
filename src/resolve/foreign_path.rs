//! Working directories that are no absolute path here: those from Windows, and relative ones.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

/// Holds the stand-ins of the paths that are on no drive. It is not meant to exist.
pub const UNPLACED: &str = "/unplaced";

/// A Windows path with forward slashes and a capital drive letter, since Claude writes it in several ways.
/// Any other path stays as it is.
pub fn comparable(path: &Path) -> Cow<'_, Path> {
    let Some(text) = path.to_str() else { return path.into() };
    match drive(text) {
        Some((letter, rest)) => {
            PathBuf::from(format!("{}:{}", letter.to_ascii_uppercase(), rest.replace('\\', "/"))).into()
        }
        None if text.starts_with(r"\\") => PathBuf::from(format!(r"\\{}", text[2..].replace('\\', "/"))).into(),
        None => path.into(),
    }
}

pub fn is_from_windows(path: &Path) -> bool {
    path.to_str().is_some_and(|text| drive(text).is_some() || text.starts_with(r"\\"))
}

/// The absolute path under which history is kept until a `--map` places it. For a drive, that is where WSL has it.
pub fn stand_in(path: &Path) -> PathBuf {
    if path.is_absolute() {
        return path.into();
    }
    let text = path.to_string_lossy().replace('\\', "/");
    let (top, rest) = match drive(&text) {
        Some((letter, rest)) => (PathBuf::from(format!("/mnt/{}", letter.to_ascii_lowercase())), rest),
        None => (UNPLACED.into(), &*text),
    };
    let names = Path::new(rest).components().filter(|part| matches!(part, Component::Normal(_)));
    top.components().chain(names).collect()
}

/// The drive's letter, and what follows its colon.
fn drive(text: &str) -> Option<(char, &str)> {
    match text.as_bytes() {
        [letter, b':'] | [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic() => {
            Some((char::from(*letter), &text[2..]))
        }
        _ => None,
    }
}
