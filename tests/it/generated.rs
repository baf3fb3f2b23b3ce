//! The committed completions and man page, and the parser's agreement with the definition.

use crate::support::*;

/// Every first argument of ours that `--help` lists.
pub fn modes(w: &World) -> Vec<String> {
    let help = w.command(&w.home, ["--help"]).env("CLAUDEBOX_CLAUDE", "/no/claude").run().ok().out;
    let section = help.split("Modes:").nth(1).unwrap().split("Their options:").next().unwrap();
    let flags = section.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let modes: Vec<_> = flags.map(|flag| format!("--{flag}")).collect();
    assert!(modes.len() > 10, "{help}");
    modes
}

#[test]
fn the_committed_files_match_the_definition() {
    let w = World::new();
    let files = [
        ("bash", "completions/claudebox.bash"),
        ("zsh", "completions/_claudebox"),
        ("fish", "completions/claudebox.fish"),
        ("man", "man/claudebox.1"),
    ];
    for (what, file) in files {
        let generated = w.command(&w.home, ["--generate", what]).env_clear().run().ok().out;
        let committed = read(Path::new(env!("CARGO_MANIFEST_DIR")).join(file));
        assert!(generated == committed, "stale; run: cargo run -- --generate {what} > {file}");
    }
}

#[test]
fn no_documented_mode_reaches_claude() {
    let w = World::new();
    for mode in modes(&w).iter().filter(|mode| !["--help", "--version"].contains(&mode.as_str())) {
        let run = w.command(&w.home, [mode]).env("THEN", r#"echo "got $1""#).run();
        assert!(!run.out.contains(&format!("got {mode}")), "{run}");
    }
}
