//! The shape of `src/`: imports point down and form no cycle, and only the top layers ask the time.
//! `clippy.toml` keeps printing in `ui/`.

mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use source::{Imports, Source};

use crate::support::*;

const LAYERS: [&str; 18] = [
    "cli",
    "commands",
    "launch",
    "ui",
    "lifecycle",
    "sharing",
    "disposal",
    "transfer",
    "user_state",
    "ownership",
    "catalog",
    "resolve",
    "store",
    "claude",
    "failure",
    "model",
    "progress",
    "os",
];

fn sources() -> Vec<Source> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walk(&src).into_iter().filter(|file| name(file).ends_with(".rs"));
    let sources: Vec<_> =
        files.map(|file| Source::parse(file.strip_prefix(&src).unwrap().to_str().unwrap(), &read(&file))).collect();
    assert!(sources.len() > LAYERS.len());
    sources
}

/// Counts from the top, where `main.rs` is 0.
fn depth(file: &str) -> usize {
    let top = file.split(['/', '.']).next().unwrap();
    let depth = ["main", "lib"].iter().chain(&LAYERS).position(|layer| *layer == top);
    depth.unwrap_or_else(|| panic!("{file} is in no layer"))
}

fn upward(imports: &Imports) -> Vec<String> {
    let pairs = imports.iter().flat_map(|(file, imported)| imported.iter().map(move |other| (file, other)));
    pairs.filter(|(file, other)| depth(other) < depth(file)).map(|(file, other)| format!("{file} -> {other}")).collect()
}

/// The shortest cycle through each file that is on one.
fn cycles(imports: &Imports) -> BTreeSet<String> {
    let through = |start: &str| {
        let mut seen = BTreeSet::new();
        let mut chains = VecDeque::from([vec![start]]);
        while let Some(mut chain) = chains.pop_front() {
            for next in &imports[*chain.last().unwrap()] {
                if next == start {
                    // One cycle reads the same from each of its files.
                    let first = (0..chain.len()).min_by_key(|index| chain[*index]).unwrap();
                    chain.rotate_left(first);
                    return Some(format!("{} -> {}", chain.join(" -> "), chain[0]));
                }
                if seen.insert(next) {
                    chains.push_back([&chain[..], &[next.as_str()]].concat());
                }
            }
        }
        None
    };
    imports.keys().filter_map(|file| through(file)).collect()
}

#[track_caller]
fn assert_none(findings: impl IntoIterator<Item = String>) {
    let findings = Vec::from_iter(findings);
    assert!(findings.is_empty(), "\n{}", findings.join("\n"));
}

#[test]
fn imports_point_down() {
    assert_none(upward(&source::imports(&sources())));
}

#[test]
fn no_files_import_each_other() {
    assert_none(cycles(&source::imports(&sources())));
}

#[test]
fn only_the_top_layers_read_the_clock() {
    // Waiting for a lock is the one job below them that takes time to pass.
    let may = |file: &str| depth(file) <= depth("commands") || depth(file) == depth("ui") || file == "os/lock.rs";
    let readers: Vec<_> = sources().into_iter().filter(Source::reads_the_clock).map(|source| source.file).collect();
    assert!(!readers.is_empty());
    assert_none(readers.into_iter().filter(|file| !may(file)));
}

fn sample(files: &[(&str, &str)]) -> Vec<Source> {
    let empty = ["lib.rs", "cli/mod.rs", "cli/ui.rs", "os/mod.rs", "os/fs.rs", "os/path.rs"];
    let mut all = BTreeMap::from(empty.map(|file| (file, "")));
    all.extend(files.iter().copied());
    all.into_iter().map(|(file, text)| Source::parse(file, text)).collect()
}

#[test]
fn every_form_of_import_is_seen() {
    let forms = [
        "use crate::cli::ui::Table;",
        "use crate::{os::path, cli::{ui::{self, Table as Grid}}};",
        "pub(crate) use super::super::cli::ui::*;",
        "use self::super::super::cli::ui;",
        "use crate as root; fn f() { root::cli::ui::print() }",
        "use crate::*; fn f() -> Vec<cli::ui::Table> {}",
        "fn f<'a>(quote: char) { g('\"', \"//\", crate::cli::ui::parse::<u8>()) }",
        "fn f() { format!(\"{}\", g(&[crate::cli::ui::WIDTH])); }",
        "mod tests { use super::super::super::cli::ui::Table; }",
        "mod tests {} use super::super::cli::ui::Table;",
        "#[serde(with = \"crate::cli::ui\")] struct A;",
    ];
    for form in forms {
        let found = upward(&source::imports(&sample(&[("os/fs.rs", form)])));
        assert!(found.contains(&"os/fs.rs -> cli/ui.rs".into()), "{form}: {found:?}");
    }
    let mere_text = "// crate::cli\n/* crate::cli */ pub(in crate::cli) const A: &str = r#\"\" crate::cli::ui\"#;";
    assert_none(upward(&source::imports(&sample(&[("os/fs.rs", mere_text)]))));
}

#[test]
fn a_cycle_through_a_re_export_is_seen() {
    let parent = ("os/mod.rs", "mod fs; mod path; pub use fs::File; pub use self::path::Path;");
    let found = |child| cycles(&source::imports(&sample(&[parent, ("os/fs.rs", child)])));
    assert_eq!(found("use super::Path;"), ["os/fs.rs -> os/mod.rs -> os/fs.rs".into()].into());
    assert_none(found("use super::path::Path;"));
}
