//! Bringing the paths in settings, scripts and instructions up to date.

use std::path::Path;

use crate::model::Rename;
use crate::os::path::rebase;

const HOME_SPELLINGS: [&str; 3] = ["~", "$HOME", "${HOME}"];

/// Pairs of old and new text, the longest old one first.
#[derive(Default)]
pub struct TextMap(Vec<(String, String)>);

impl TextMap {
    /// A folder in `old_homes` is also found where it is spelled with `~` or `$HOME`. Of two renames of one
    /// folder, the first counts.
    pub fn new(renames: &[Rename], old_homes: &[impl AsRef<Path>], home: &Path) -> Self {
        let mut pairs = Vec::new();
        for Rename { from, to } in renames.iter().filter(|rename| rename.from.parent().is_some()) {
            pairs.push((from.clone(), to.clone()));
            for sign in HOME_SPELLINGS.map(Path::new) {
                let short = old_homes.iter().find_map(|old| rebase(from, old.as_ref(), sign));
                if let Some(short) = short.filter(|short| short != sign) {
                    pairs.push((short, rebase(to, home, sign).unwrap_or(to.clone())));
                }
            }
        }
        let as_text = pairs.iter().filter_map(|(old, new)| Some((old.to_str()?.to_owned(), new.to_str()?.to_owned())));
        let mut pairs: Vec<_> = as_text.collect();
        pairs.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        Self(pairs)
    }

    /// The content of `file` with the new paths. What is not text stays as it is.
    pub fn apply_to(&self, file: &Path, content: Vec<u8>) -> Vec<u8> {
        let Ok(text) = str::from_utf8(&content) else { return content };
        let has_quoted_paths = file.extension().is_some_and(|extension| extension == "json" || extension == "toml");
        if has_quoted_paths { self.replace(text, escaped).into() } else { self.apply(text).into() }
    }

    pub fn apply(&self, text: &str) -> String {
        self.replace(text, str::to_owned)
    }

    fn replace(&self, text: &str, spell: impl Fn(&str) -> String) -> String {
        let pairs: Vec<_> = self.0.iter().map(|(old, new)| (spell(old), spell(new))).collect();
        let mut result = String::new();
        let mut done = 0;
        for (at, _) in text.match_indices(['/', '~', '$']) {
            if at < done {
                continue;
            }
            let is_here = |old: &str| text[at..].strip_prefix(old).is_some_and(|rest| !continues_a_name(rest));
            if let Some((old, new)) = pairs.iter().find(|(old, _)| is_here(old))
                && may_precede_a_path(&text[..at])
            {
                result += &text[done..at];
                result += new;
                done = at + old.len();
            }
        }
        result + &text[done..]
    }
}

/// A slash after a name is in the middle of another path, and one after `host:` starts a path on another machine.
/// A `-` does not count as part of a name here, since it may be that of `${NAME:-default}`.
fn may_precede_a_path(before: &str) -> bool {
    let is_after_escape = [r"\n", r"\r", r"\t"].iter().any(|escape| before.ends_with(escape));
    let is_after_name = before.ends_with(|c: char| c.is_alphanumeric() || "._~}".contains(c));
    let is_after_host = before.strip_suffix(':').is_some_and(|before| {
        let rest = before.trim_end_matches(|c: char| c.is_alphanumeric() || ".-@".contains(c));
        rest.len() < before.len() && rest.ends_with(' ')
    });
    is_after_escape || !(is_after_name || is_after_host)
}

/// A full stop with no name after it ends a sentence.
fn continues_a_name(rest: &str) -> bool {
    rest.trim_start_matches('.').starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c))
}

/// As between double quotes in JSON or TOML.
fn escaped(path: &str) -> String {
    let quoted = serde_json::Value::from(path).to_string();
    quoted[1..quoted.len() - 1].into()
}
