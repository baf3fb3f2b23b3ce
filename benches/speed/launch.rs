//! A launch: beside the baseline release, in homes that could slow it down, and beside other wrappers.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::corpus::Corpus;
use crate::race::{case, medians, race};
use crate::rig::{BASELINE, Home, Tools, folder_name, has, state, succeed, sync, write};

const ROUNDS: usize = 101;

const WRAPPER: &str = r#"root=$(git rev-parse --path-format=absolute --git-common-dir)
id=$(printf %s "$root" | sha256sum)
export CLAUDE_CONFIG_DIR=$HOME/wrapped/${id:0:16}
mkdir -p "$CLAUDE_CONFIG_DIR"
exec claude "$@""#;

/// Fills a home, and returns what makes each round's launch.
type Situation = fn(&Home) -> Box<dyn FnMut() -> Command + '_>;

const SITUATIONS: [(&str, Situation); 9] = [
    ("Nothing changed", |home| routine(home, [])),
    ("Counters changed in a 100 KB file", |home| Box::new(after_a_session(home))),
    ("Two layers", |home| {
        add_two_layers(home);
        routine(home, [])
    }),
    ("50 windows open, in 50 projects", |home| {
        routine(home, (0..50).map(|number| open_window(home, &home.folder(&format!("open/{number}")))))
    }),
    ("1,000 conversations", |home| {
        add_conversations(&folder_in_instance(home, &home.cwd), &home.cwd, &mut Corpus::new(), 1000);
        routine(home, [])
    }),
    ("1,000 originals in the base", |home| {
        add_conversations(&home.history_of(&home.cwd), &home.cwd, &mut Corpus::new(), 1000);
        routine(home, [])
    }),
    ("500 windows closed while one stays open", |home| {
        let window = open_window(home, &home.cwd);
        (0..500).for_each(|_| succeed(&mut home.claudebox(&[])));
        routine(home, [window])
    }),
    ("50 worktrees removed", |home| {
        let mut corpus = Corpus::new();
        (0..50).for_each(|number| use_and_remove_a_worktree(home, &mut corpus, number));
        routine(home, [])
    }),
    ("The first after each removal of a worktree", |home| {
        let mut corpus = Corpus::new();
        let mut number = 0;
        Box::new(move || {
            number += 1;
            use_and_remove_a_worktree(home, &mut corpus, number);
            home.launch_in(&home.cwd)
        })
    }),
];

pub fn time(today: &Tools) {
    let baseline = Tools::baseline();
    let homes = SITUATIONS.map(|_| [today, &baseline].map(Home::new));
    let mut cases = Vec::new();
    for ((name, situation), pair) in SITUATIONS.into_iter().zip(&homes) {
        cases.extend(pair.iter().map(|home| case(name, situation(home))));
    }
    sync();
    let medians = medians(ROUNDS, &mut cases);
    println!("| Case | Median of {ROUNDS} | Times the first | Times {} |\n|---|--:|--:|--:|", BASELINE.0);
    for ((name, _), [own, before]) in SITUATIONS.iter().zip(medians.as_chunks().0) {
        println!("| {name} | {own:.2} ms | {:.2} | {:.2} |", own / medians[0], own / before);
    }
}

/// The windows stay open for as long as the result lives.
fn routine(home: &Home, windows: impl IntoIterator<Item = Child>) -> Box<dyn FnMut() -> Command + '_> {
    let windows = Vec::from_iter(windows);
    succeed(&mut home.launch_in(&home.cwd));
    Box::new(move || {
        let _open = &windows;
        home.claudebox(&[])
    })
}

fn folder_in_instance(home: &Home, cwd: &Path) -> PathBuf {
    succeed(&mut home.launch_in(cwd));
    home.instance().join("projects").join(folder_name(cwd))
}

fn add_conversations(folder: &Path, cwd: &Path, corpus: &mut Corpus, count: usize) {
    for _ in 0..count {
        corpus.conversation(folder, cwd, 1 << 15);
    }
}

fn use_and_remove_a_worktree(home: &Home, corpus: &mut Corpus, number: usize) {
    let tree = home.dir.join(format!("src/tree{number}"));
    succeed(home.tool("git", &["worktree", "add", "-q", "--detach"]).arg(&tree));
    add_conversations(&folder_in_instance(home, &tree), &tree, corpus, 2);
    succeed(home.tool("git", &["worktree", "remove"]).arg(&tree));
}

pub fn wrappers(tools: &Tools) {
    let home = Home::new(tools);
    let wrapper = write(home.dir.join("wrapper"), WRAPPER);
    let other = |program, args: &[&str]| {
        let mut command = home.tool(program, args);
        command.env("MISE_OFFLINE", "1").stderr(Stdio::null());
        command
    };
    let mut cases = vec![
        case("Floor: C, `execvp` only", || home.command("floor")),
        case("claudebox", || home.claudebox(&[])),
        case("`--shell-init`", || home.claudebox(&["--shell-init", "bash"])),
        case("bash wrapper", || other("bash", &[wrapper.to_str().unwrap()])),
    ];
    if has("direnv") {
        write(home.dir.join("src/linked/.envrc"), "export CLAUDE_CONFIG_DIR=$HOME/wrapped\n");
        succeed(&mut other("direnv", &["allow"]));
        cases.push(case("`direnv exec`", || other("direnv", &["exec", ".", "claude"])));
    }
    if has("mise") {
        let file = write(home.dir.join("src/linked/mise.toml"), "[env]\nCLAUDE_CONFIG_DIR = '/wrapped'\n");
        succeed(other("mise", &["trust"]).arg(file));
        cases.push(case("`mise exec`", || other("mise", &["exec", "--", "claude"])));
    }
    sync();
    race(ROUNDS, cases);
}

/// Each has one of everything that a layer can give.
fn add_two_layers(home: &Home) {
    let rules = "[[project]]\npath = '~/src'\nlayer = '~/outer'\n[[project]]\npath = '~/src/app'\nlayer = '~/inner'\n";
    write(home.dir.join(".config/claudebox/config.toml"), rules);
    for name in ["outer", "inner"] {
        let layer = home.folder(name);
        write(layer.join("CLAUDE.md"), "Text.");
        for file in ["rules/NAME.md", "skills/NAME/SKILL.md", "agents/NAME.md", "commands/NAME.md"] {
            write(layer.join(file.replace("NAME", name)), "Text.");
        }
        write(layer.join(".mcp.json"), format!(r#"{{"mcpServers": {{"{name}": {{"command": "true"}}}}}}"#));
        write(layer.join("settings.json"), r#"{"model": "opus", "permissions": {"deny": ["Bash(rm:*)"]}}"#);
    }
}

/// Each launch finds the instance's file replaced, as Claude leaves it, with only a counter changed.
pub fn after_a_session(home: &Home) -> impl FnMut() -> Command {
    succeed(&mut home.claudebox(&[]));
    let file = home.instance().join(".claude.json");
    let versions = [state(0, 1), state(0, 2)];
    let mut round = 0;
    move || {
        round += 1;
        std::fs::rename(write(file.with_extension("new"), &versions[round % 2]), &file).unwrap();
        home.claudebox(&[])
    }
}

/// It closes when its stdin does, which dropping the child brings about.
fn open_window(home: &Home, cwd: &Path) -> Child {
    let mut command = home.claudebox(&["wait"]);
    command.current_dir(cwd).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut window = command.spawn().unwrap();
    window.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    window
}

pub fn memory(tools: &Tools) {
    let home = Home::new(tools);
    println!("| Launch | Peak memory |\n|---|--:|");
    let row = |name: &str| println!("| {name} | {:.1} MiB |", home.peak(&[]));
    row("First, 1 MB base");
    row("Nothing changed");
    write(home.dir.join(".claude.json"), state(100_000_000, 1));
    row("100 MB base, changed");
    row("100 MB base, unchanged");
    write(home.instance().join(".claude.json"), state(0, 1).replacen("hasSeenDialog1", "changed", 1));
    row("100 MB base, rewritten by a merge");
}
