//! `--find`, beside ripgrep, search-sessions and `cat`; and the memory of `--show`.

use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::corpus::{COMMON_WORD, Corpus, RARE_WORDS, WORD_IN_TOOLS, as_one_config_dir, cat};
use crate::race::{case, race};
use crate::rig::{Home, Tools, has, output, transcript_name};

pub fn run(tools: &Tools, gibibytes: usize) {
    let mut corpus = Corpus::new();
    let home = corpus.home(tools, gibibytes);
    let instances = home.store().join("instances");
    let plain = as_one_config_dir(tools, &home);
    let ripgrep = |word| home.tool("rg", &["-il", "--no-ignore", word, instances.to_str().unwrap()]);
    let found = |word| output(&mut home.claudebox(&["--find", word])).lines().count() - 1;
    assert_eq!(found(COMMON_WORD), corpus.with_common_word.len());

    println!("{gibibytes} GiB in {} conversations:\n", corpus.conversations);
    let has_ripgrep = has("rg");
    for word in RARE_WORDS {
        println!("The rare word `{word}`:\n");
        let mut cases = vec![case("`--find`", || home.claudebox(&["--find", word])), case("`cat`", || cat(&home))];
        if has_ripgrep {
            assert_eq!(found(word), output(&mut ripgrep(word)).lines().count());
            cases.insert(0, case("`rg -il`", || ripgrep(word)));
        }
        race(11, cases);
    }
    let [rare, ..] = RARE_WORDS;
    let mut cases = vec![
        case("`cat`", || cat(&home)),
        case("A common word, as JSON", || home.claudebox(&["--find", COMMON_WORD, "--json"])),
        case("A word that fills the tools' output", || home.claudebox(&["--find", WORD_IN_TOOLS, rare])),
        case("The latest 20", || home.claudebox(&["--find"])),
    ];
    if has_ripgrep {
        cases.insert(0, case("`rg -il`, a rare word", || ripgrep(rare)));
    }
    if has("setsid") {
        cases.push(("The picker's first screen", Box::new(|| first_screen(&home))));
    }
    if has("search-sessions") {
        cases.push(case("`search-sessions --deep`, a rare word", || plain.tool("search-sessions", &["--deep", rare])));
    }
    race(11, cases);
    for word in [rare, COMMON_WORD] {
        println!("Peak memory for `{word}`: {:.1} MiB", home.peak(&["--find", word]));
    }

    corpus.conversation(&home.history_of(&home.cwd), &home.cwd, 200_000_000);
    let id = &transcript_name(corpus.conversations)[..8];
    println!("Peak memory for `--show --tools` of 200 MB: {:.1} MiB", home.peak(&["--show", id, "--tools"]));
}

/// The time until a terminal of 40 lines shows its full list of 14.
fn first_screen(home: &Home) -> Duration {
    let rows: Value = serde_json::from_str(&output(&mut home.claudebox(&["--find", "--json", "--limit=14"]))).unwrap();
    let last_title = rows[13]["title"].as_str().unwrap();
    let size = nix::pty::Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    let pty = nix::pty::openpty(&size, None).unwrap();
    let mut picker = home.tool("setsid", &["--ctty", "claudebox", "--find"]);
    picker.stdin(pty.slave.try_clone().unwrap()).stdout(pty.slave);
    let mut terminal = File::from(pty.master);
    let mut shown = Vec::new();
    let mut buffer = [0; 1 << 14];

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
