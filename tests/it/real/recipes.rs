//! The manual's recipes, run as they are printed.

use super::*;
use crate::support::tmux::Tmux;

const READY: &str = "shift+tab to cycle";

/// The code blocks under a heading of `docs/recipes.md`.
fn recipe(heading: &str) -> Vec<String> {
    let page = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/recipes.md"));
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.into()).collect()
}

#[test]
#[ignore = "needs Claude Code, tmux and jq"]
fn saved_windows_open_again() {
    let w = Real::new();
    symlink(which::which("jq").unwrap(), w.bin.join("jq")).unwrap();
    let app = w.repo("it's an app");
    w.onboard(&[&app]);
    write(w.base.join("settings.json"), r#"{"tui": "default"}"#);
    let [save, reopen] = recipe("Reopen your windows").try_into().unwrap();
    let windows = || w.run(&w.home, ["--windows", "--json"]).json();
    let which = |windows: Value| json!([windows[0]["instance"], windows[0]["cwd"], windows[0]["conversation"]]);

    let before = Tmux::start(&w, &app, "claudebox --instance review");
    before.see(READY);
    before.enter("before the reboot");
    before.see("pong");
    w.sh(&w.home, &save).ok();
    let saved = which(windows());
    drop(before);
    eventually(|| "the window to close".into(), || windows() == json!([]));

    let after = Tmux::shell(&w, &w.home);
    write(w.home.join("reopen"), reopen);
    after.enter("sh reopen");
    eventually(|| windows().to_string(), || which(windows()) == saved);
    after.command(&["next-window"]);
    after.see("before the reboot");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_rules_key_comes_from_the_password_manager() {
    let w = Real::new();
    let acme = w.repo("clients/acme/app");
    let [config, layer] = recipe("A rule's secrets").try_into().unwrap();
    w.config(config);
    w.sh(&w.home, &layer).ok();
    w.script(&w.bin.join("pass"), r#"[ "$1" = show ] && echo "key-for-$2""#);
    w.ask(&acme, &["-p", "hello"]);
    assert_eq!(w.last_sender(), "key-for-acme/anthropic");
    w.ask(&w.repo("own"), &["-p", "hello"]);
    assert_eq!(w.last_sender(), "home");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn the_status_shell_is_a_finished_turn_whose_command_still_runs() {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    write(w.base.join("settings.json"), r#"{"tui": "default"}"#);
    let tmux = Tmux::start(&w, &app, "claudebox --allowedTools Bash");
    tmux.see(READY);
    tmux.enter(&mock::call("Bash", json!({"command": "sleep 30", "run_in_background": true})));
    tmux.see("pong");
    let status = || w.run(&w.home, ["--windows", "--json"]).json()[0]["status"].clone();
    eventually(|| status().to_string(), || status() == "shell");
}
