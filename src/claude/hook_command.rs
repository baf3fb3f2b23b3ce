//! Which files a hook's or the status line's shell command names, runs and writes.

use std::mem::{replace, take};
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

/// Words that come before the program that a command is there to run. A version at the end of one is ignored.
const RUNNERS: [&str; 33] = [
    "!",
    "{",
    "if",
    "then",
    "else",
    "do",
    ".",
    "source",
    "exec",
    "env",
    "command",
    "nohup",
    "nice",
    "timeout",
    "sh",
    "bash",
    "zsh",
    "dash",
    "fish",
    "pwsh",
    "python",
    "uv",
    "run",
    "node",
    "npx",
    "tsx",
    "bun",
    "bunx",
    "deno",
    "ruby",
    "perl",
    "php",
    "osascript",
];

/// What some commands do with the files that they name by an absolute path.
#[derive(Default)]
pub struct HookFiles {
    pub programs: Vec<PathBuf>,
    /// The targets of redirections and of `tee`.
    pub outputs: Vec<PathBuf>,
}

impl HookFiles {
    pub fn add(&mut self, command: &str, config_dir: &Path, home: &Path) {
        let path_of = |word: &String| Some(path::tidy(&expand(word, config_dir, home))).filter(|it| it.is_absolute());
        for SimpleCommand { words, outputs } in simple_commands(command) {
            self.outputs.extend(outputs.iter().filter_map(path_of));
            let Some(at) = words.iter().position(|word| !comes_before_program(word)) else { continue };
            if words[..at].last().is_some_and(|flag| ["-c", "-lc", "-ec"].contains(&flag.as_str())) {
                self.add(&words[at], config_dir, home);
            } else if Path::new(&words[at]).ends_with("tee") {
                self.outputs.extend(words[at + 1..].iter().filter_map(path_of));
            } else {
                self.programs.extend(path_of(&words[at]));
            }
        }
    }
}

fn comes_before_program(word: &str) -> bool {
    // A script of the user's may have any name, such as `run`.
    let name = word.rsplit_once("/bin/").map(|(_, name)| name).filter(|name| *name != "run").unwrap_or(word);
    let is_assignment = word.contains('=') && !word.contains([' ', ';']) && !word.starts_with(['/', '~', '$']);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_assignment
        || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        || RUNNERS.contains(&name)
        || RUNNERS.contains(&unversioned)
}

#[derive(Default)]
struct SimpleCommand {
    /// Without quotes and redirections.
    words: Vec<String>,
    outputs: Vec<String>,
}

/// Splits at `;`, `|`, `&` and parentheses. `shlex` knows none of those.
fn simple_commands(line: &str) -> Vec<SimpleCommand> {
    let (mut all, mut enclosing, mut command) = (Vec::new(), Vec::new(), SimpleCommand::default());
    let (mut word, mut quote, mut redirection) = (String::new(), None, None);
    let mut chars = line.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match c {
            _ if quote == Some(c) => quote = None,
            '\\' if quote != Some('\'') => word.extend(chars.next().filter(|next| *next != '\n')),
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote.is_some() || !(c.is_whitespace() || ";&|()<>".contains(c)) => word.push(c),
            _ => {
                if !word.is_empty() {
                    match redirection.take() {
                        Some('>') => command.outputs.push(take(&mut word)),
                        Some(_) => word.clear(),
                        None => command.words.push(take(&mut word)),
                    }
                }
                match c {
                    '<' | '>' => {
                        redirection = Some(c);
                        chars.next_if(|next| "&|".contains(*next));
                    }
                    '(' => enclosing.push(take(&mut command)),
                    ')' => all.push(replace(&mut command, enclosing.pop().unwrap_or_default())),
                    ';' | '&' | '|' | '\n' => all.push(take(&mut command)),
                    _ => {}
                }
            }
        }
    }
    all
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

#[test]
fn a_program_is_told_from_what_it_reads_and_writes() {
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("cat /a >> \"/b c\" 2>&1", &[], &["/b c"]),
        ("LOG=/a timeout 5 /usr/bin/python3.12 -u /b /c </d", &["/b"], &[]),
        ("[ -x /a ] && /a|tee -a /b >/dev/null", &["/a"], &["/dev/null", "/b"]),
        ("bash -c 'x=1; . ~/a >/b'", &["/home/a"], &["/b"]),
        ("cat $(/a) /b; uv run /c", &["/a", "/c"], &[]),
        ("echo 'a; /b' >&2 /c", &[], &[]),
        ("node -e 'let a=1' /a", &[], &[]),
        ("\"${CLAUDE_CONFIG_DIR:-$HOME/.claude}\"/a\r\n", &["/config/a"], &[]),
    ];
    for (command, programs, outputs) in cases {
        let mut files = HookFiles::default();
        files.add(command, "/config".as_ref(), "/home".as_ref());
        assert_eq!(files.programs, programs.iter().map(Path::new).collect_vec(), "{command}");
        assert_eq!(files.outputs, outputs.iter().map(Path::new).collect_vec(), "{command}");
    }
}
