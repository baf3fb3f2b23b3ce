//! `--find`, beside ripgrep and search-sessions.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::corpus::{COMMON_WORD, Corpus, RARE_WORD};
use crate::race::{case, race};
use crate::rig::{Home, Tools, output};

/// It fills the tools' output, and nobody says it.
const WORD_IN_TOOLS: &str = "self";

pub fn run(tools: &Tools, gibibytes: usize) {
    let mut corpus = Corpus::new();
    let home = corpus.home(tools, gibibytes);
    let (instances, plain) = (home.store().join("instances"), as_one_config_dir(tools, &home));
    let ripgrep = || home.tool("rg", &["-il", "--no-ignore", RARE_WORD, instances.to_str().unwrap()]);
    let found = |word| output(&mut home.claudebox(&["--find", word])).lines().count() - 1;
    assert_eq!(found(RARE_WORD), output(&mut ripgrep()).lines().count());
    assert_eq!(found(COMMON_WORD), corpus.with_common_word.len());

    println!("{gibibytes} GiB in {} conversations:\n", corpus.conversations);
    let cases = vec![
        case("`rg -il`, a rare word", ripgrep),
        case("`search-sessions --deep`, the same", || plain.tool("search-sessions", &["--deep", RARE_WORD])),
        case("A rare word", || home.claudebox(&["--find", RARE_WORD])),
        case("A common word", || home.claudebox(&["--find", COMMON_WORD])),
        case("A word that fills the tools' output", || home.claudebox(&["--find", WORD_IN_TOOLS, RARE_WORD])),
        case("The latest 20", || home.claudebox(&["--find"])),
        ("The picker's first screen", Box::new(|| first_screen(&home))),
    ];
    race(11, cases);
    for word in [RARE_WORD, COMMON_WORD] {
        println!("Peak memory for `{word}`: {:.1} MiB", home.peak(&["--find", word]));
    }
}

/// The same files, where a tool that knows only `~/.claude` looks for them.
fn as_one_config_dir(tools: &Tools, home: &Home) -> Home {
    let plain = Home::new(tools);
    let files = walkdir::WalkDir::new(home.store().join("instances")).min_depth(4).into_iter().flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl")) {
        let folder = plain.dir.join(".claude/projects").join(file.path().parent().unwrap().file_name().unwrap());
        fs::create_dir_all(&folder).unwrap();
        fs::hard_link(file.path(), folder.join(file.file_name())).unwrap();
    }
    plain
}

/// The time until a terminal of 40 lines shows its full list of 14.
fn first_screen(home: &Home) -> Duration {
    let rows: Value = serde_json::from_str(&output(&mut home.claudebox(&["--find", "--json", "--limit=14"]))).unwrap();
    let last_title = rows[13]["title"].as_str().unwrap();
    let size = nix::pty::Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    let pty = nix::pty::openpty(&size, None).unwrap();
    let mut picker = home.tool("setsid", &["--ctty", "claudebox", "--find"]);
    picker.stdin(pty.slave.try_clone().unwrap()).stdout(pty.slave);
    let (mut terminal, mut shown, mut buffer) = (File::from(pty.master), Vec::new(), [0; 1 << 14]);

    let clock = Instant::now();
    let mut child = picker.spawn().unwrap();
    while memchr::memmem::find(&shown, last_title.as_bytes()).is_none() {
        let bytes = terminal.read(&mut buffer).unwrap();
        shown.extend(&buffer[..bytes]);
    }
    let elapsed = clock.elapsed();

    drop(picker);
    terminal.write_all(b"\x03").unwrap();
    while terminal.read(&mut buffer).is_ok_and(|bytes| bytes > 0) {}
    assert!(child.wait().unwrap().success());
    elapsed
}
