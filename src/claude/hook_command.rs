//! Which files a hook's or the status line's shell command names.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::CONFIG_DIR;
use crate::os::path;

/// The absolute paths in `command`, with `~`, `$HOME` and `$CLAUDE_CONFIG_DIR` expanded. They need not exist.
///
/// A quoted word may be one path with a space in it, or a whole command for `sh -c`, so both readings are returned.
pub fn files_named_by(command: &str, config_dir: &Path, home: &Path) -> Vec<PathBuf> {
    let is_separator = |c: char| c.is_whitespace() || ";&|()<>=`".contains(c);
    let words = shlex::split(command).unwrap_or_default();
    let unquoted = command.replace(['"', '\''], "");
    let candidates = words.iter().map(|word| word.trim_matches(is_separator)).chain(unquoted.split(is_separator));
    candidates.map(|word| expand(word, config_dir, home)).filter(|file| file.is_absolute()).unique().collect()
}

fn expand(word: &str, config_dir: &Path, home: &Path) -> PathBuf {
    // The config dir's default often has `${HOME}` in it, whose brace would seem to close the outer variable.
    let word = &word.replace("${HOME}", "$HOME");
    match (after_variable(word, CONFIG_DIR), after_variable(word, "HOME")) {
        (Some(rest), _) => config_dir.join(rest),
        (_, Some(rest)) => home.join(rest),
        _ => path::expand(Path::new(word), home),
    }
}

/// What follows `$NAME/`, `${NAME}/` or `${NAME:-default}/` at the start of `word`.
fn after_variable<'w>(word: &'w str, name: &str) -> Option<&'w str> {
    match word.strip_prefix("${") {
        Some(braced) => {
            let rest = braced.strip_prefix(name).filter(|rest| rest.starts_with(['}', ':', '-']))?;
            Some(rest.split_once("}/")?.1)
        }
        None => word.strip_prefix('$')?.strip_prefix(name)?.strip_prefix('/'),
    }
}

#[test]
fn paths_are_found_in_each_spelling() {
    let cases: [(&str, &[&str]); 7] = [
        ("cat docs/a $HOMEWORK/a ${HOMEWORK}/a", &[]),
        ("~/a;\"$HOME\"/b|${HOME}/c", &["/home/a", "/home/b", "/home/c"]),
        ("run --file=$CLAUDE_CONFIG_DIR/a", &["/config/a"]),
        ("${CLAUDE_CONFIG_DIR:-${HOME}/.claude}/a", &["/config/a"]),
        ("sh -c 'cat \"$CLAUDE_CONFIG_DIR\"/a'", &["/config/a"]),
        ("'/my dir/a'; true", &["/my dir/a", "/my"]),
        ("it's in ~/a", &["/home/a"]),
    ];
    for (command, expected) in cases {
        let found = files_named_by(command, "/config".as_ref(), "/home".as_ref());
        assert!(expected.iter().all(|file| found.contains(&file.into())), "{command}: {found:?}");
        assert_eq!(found.is_empty(), expected.is_empty(), "{command}: {found:?}");
    }
}
