//! A launch, beside the least that any wrapper can cost and beside other wrappers.

use std::io::Read;
use std::process::{Child, Command, Stdio};

use crate::race::{case, race};
use crate::rig::{Home, Tools, state, succeed, sync, write};
use crate::scale;

const WRAPPER: &str = r#"root=$(git rev-parse --path-format=absolute --git-common-dir)
id=$(printf %s "$root" | sha256sum)
export CLAUDE_CONFIG_DIR=$HOME/wrapped/${id:0:16}
mkdir -p "$CLAUDE_CONFIG_DIR"
exec claude "$@""#;

pub fn time(tools: &Tools) {
    tools.build_archive();
    let [quiet, archive, daily, crowded, busy, layered, others] = [(); 7].map(|()| Home::new(tools));
    add_two_layers(&layered);
    scale::populate(&crowded, 0..10_000);
    let windows: Vec<_> = (0..50).map(|n| open_window(&busy, n)).collect();

    let wrapper = write(others.dir.join("wrapper"), WRAPPER);
    write(others.dir.join("src/linked/.envrc"), "export CLAUDE_CONFIG_DIR=$HOME/wrapped\n");
    let mise_file = write(others.dir.join("src/linked/mise.toml"), "[env]\nCLAUDE_CONFIG_DIR = '/wrapped'\n");
    let other = |program, args: &[&str]| {
        let mut command = others.tool(program, args);
        command.env("MISE_OFFLINE", "1").stderr(Stdio::null());
        command
    };
    succeed(&mut other("direnv", &["allow"]));
    succeed(other("mise", &["trust"]).arg(mise_file));
    let cases = vec![
        case("Floor: C, `execvp` only", || quiet.command("floor")),
        case("Nothing changed", || quiet.claudebox(&[])),
        case("The same, release archive", || archive.command("claudebox-archive")),
        case("Counters changed in a 100 KB file", after_a_session(&daily)),
        case("The same, among 10,000 instances", after_a_session(&crowded)),
        case("50 windows open in 50 projects", || busy.claudebox(&[])),
        case("Two layers", || layered.claudebox(&[])),
        case("`--shell-init`", || quiet.claudebox(&["--shell-init", "bash"])),
        case("bash wrapper", || other("bash", &[wrapper.to_str().unwrap()])),
        case("`direnv exec`", || other("direnv", &["exec", ".", "claude"])),
        case("`mise exec`", || other("mise", &["exec", "--", "claude"])),
    ];
    sync();
    race(1001, cases);
    windows.into_iter().for_each(|mut window| _ = window.wait());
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
fn after_a_session(home: &Home) -> impl FnMut() -> Command {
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

fn open_window(home: &Home, number: u32) -> Child {
    let mut command = home.claudebox(&["wait"]);
    command.current_dir(home.folder(&format!("open/{number}"))).stdin(Stdio::piped()).stdout(Stdio::piped());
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
