//! Reads enough of a Rust file to tell which types it declares and which other files it names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

/// For each file, the other files that it names.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

type Segments = Vec<String>;

/// A comment, a raw string, a string, a character, a word, `::`, or any other sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"//[^\n]*|/\*.*?\*/",
        r###"b?r##".*?"##|b?r#".*?"#|b?r"[^"]*""###,
        r#""(\\.|[^"\\])*""#,
        r"'(\\.[^']*|[^'\\])'",
        r"[A-Za-z0-9_]+|::|[^ \t\r\n]",
    ];
    Regex::new(&format!("(?s){}", patterns.join("|"))).unwrap()
});

pub struct Source {
    /// Relative to `src/`.
    pub file: String,
    /// Its tokens, with a space between each two, less comments and literals.
    pub code: String,
    pub types: Vec<String>,
    module: Segments,
    mentions: Vec<Mention>,
}

/// A path as it is written, in a `use` or in the code.
struct Mention {
    /// The module that it is written in, which may be one inside the file.
    scope: Segments,
    path: Segments,
    /// The name that a `use` gives it, which is `*` for a glob.
    binds: Option<String>,
}

impl Source {
    pub fn parse(file: &str, text: &str) -> Self {
        let mut module: Segments = file.trim_end_matches(".rs").split('/').map(String::from).collect();
        module.pop_if(|last| last == "mod" || file == "lib.rs");
        let tokens = tokens(text);
        let mut source =
            Self { file: file.into(), code: tokens.join(" "), types: Vec::new(), module, mentions: Vec::new() };
        source.scan(&tokens);
        source
    }

    fn scan(&mut self, mut rest: &[&str]) {
        // For each open brace, the module that it opens.
        let mut braces: Vec<Option<&str>> = Vec::new();
        loop {
            match rest {
                [] => return,
                ["mod", name, "{", ..] => {
                    braces.push(Some(name));
                    rest = &rest[2..];
                }
                ["{", ..] => braces.push(None),
                ["}", ..] => _ = braces.pop(),
                ["pub", "(", ..] => rest = &rest[rest.iter().position(|token| *token == ")").unwrap()..],
                ["struct" | "enum" | "trait" | "union", name, ..] if name.starts_with(char::is_uppercase) => {
                    self.types.push(name.to_string())
                }
                // Inside an `impl` or a trait it is an associated type.
                ["type", name, ..] if braces.iter().all(Option::is_some) => self.types.push(name.to_string()),
                [first, second, ..] if is_word(first) && (*first == "use" && is_word(second) || *second == "::") => {
                    let is_use = *first == "use";
                    if is_use {
                        rest = &rest[1..];
                    }
                    let inner = braces.iter().flatten().map(|name| name.to_string());
                    let scope: Segments = self.module.iter().cloned().chain(inner).collect();
                    for (path, name) in take_tree(&mut rest, Vec::new()) {
                        self.mentions.push(Mention { scope: scope.clone(), path, binds: is_use.then_some(name) });
                    }
                    continue;
                }
                _ => {}
            }
            rest = &rest[1..];
        }
    }

    /// Each absolute path that a mention may stand for. Most lead to no module, and so count for nothing.
    fn meanings(&self, mention: &Mention) -> Vec<Segments> {
        let mut meanings = vec![absolute(&mention.scope, &mention.path)];
        for import in &self.mentions {
            let imported = absolute(&import.scope, &import.path);
            match import.binds.as_deref() {
                Some("*") => meanings.push([&imported[..], &mention.path].concat()),
                Some(name) if name == mention.path[0] && mention.path.len() > 1 => {
                    meanings.push([&imported[..], &mention.path[1..]].concat())
                }
                _ => {}
            }
        }
        meanings
    }
}

/// A path names the file of the deepest module in it, so one through a re-export names the `mod.rs`.
pub fn imports(sources: &[Source]) -> Imports {
    let files: BTreeMap<_, _> = sources.iter().map(|source| (&source.module[..], &source.file)).collect();
    let file_of = |path: Segments| (0..=path.len()).rev().find_map(|length| files.get(&path[..length]).copied());
    let named_by = |source: &Source| {
        let paths = source.mentions.iter().flat_map(|mention| source.meanings(mention));
        paths.filter_map(file_of).filter(|file| **file != source.file).cloned().collect()
    };
    sources.iter().map(|source| (source.file.clone(), named_by(source))).collect()
}

fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for token in TOKEN.find_iter(text).map(|found| found.as_str()) {
        let is_comment = token.starts_with("//") || token.starts_with("/*");
        let is_literal = token.len() > 1 && token.ends_with(['"', '#', '\'']);
        // serde's attributes give paths as strings.
        if tokens.last() == Some(&"=") && ["\"crate::", "\"super::"].iter().any(|start| token.starts_with(start)) {
            tokens.extend(self::tokens(token.trim_matches('"')));
        } else if !is_comment && !is_literal {
            tokens.push(token);
        }
    }
    tokens
}

fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Takes `a::b`, `a::b as c`, `a::*` or `a::{…}` off the front, and returns each path with its name.
fn take_tree(rest: &mut &[&str], mut path: Segments) -> Vec<(Segments, String)> {
    loop {
        match *rest {
            ["{", after @ ..] => {
                *rest = after;
                let mut leaves = Vec::new();
                while rest[0] != "}" {
                    leaves.extend(take_tree(rest, path.clone()));
                    *rest = rest.strip_prefix(&[","]).unwrap_or(rest);
                }
                *rest = &rest[1..];
                return leaves;
            }
            ["*", after @ ..] => {
                *rest = after;
                return vec![(path, "*".into())];
            }
            [word, "::", after @ ..] if after[0] != "<" => {
                path.push(word.to_string());
                *rest = after;
            }
            [word, after @ ..] => {
                if *word != "self" || path.is_empty() {
                    path.push(word.to_string());
                }
                let (name, after) = match after {
                    ["as", name, after @ ..] => (name.to_string(), after),
                    _ => (path.last().unwrap().clone(), after),
                };
                *rest = after;
                return vec![(path, name)];
            }
            [] => panic!("the file ends inside the path {path:?}"),
        }
    }
}

fn absolute(scope: &[String], path: &[String]) -> Segments {
    let mut absolute = scope.to_vec();
    for segment in path {
        match segment.as_str() {
            "crate" => absolute.clear(),
            "super" => _ = absolute.pop(),
            "self" => {}
            _ => absolute.push(segment.clone()),
        }
    }
    absolute
}
