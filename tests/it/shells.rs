//! Real shells and a real terminal.

use crate::support::tmux::Tmux;
use crate::support::*;

/// Types into a shell that has run `setup`, through both names, and presses Tab.
fn completes(shell: &str, setup: &str) {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR");
    let id = name(&instance);
    let completions = Path::new(env!("CARGO_MANIFEST_DIR")).join("completions");
    let setup = setup.replace("DIR", &format!("'{}'", completions.display()));
    write(w.home.join("setup"), format!("{setup}\nalias claude=claudebox\necho set-up-done\n"));
    let tmux = Tmux::start(&w, &app, shell);
    tmux.enter("source ~/setup");
    tmux.see("set-up-done");

    let cases = [
        ("--doc", "--doctor".to_owned()),
        ("--gc --dry", "--gc --dry-run".into()),
        ("--generate fi", "--generate fish".into()),
        ("--instance r", "--instance review".into()),
        (&format!("--remove {}", &id[..2]), format!("--remove {id}")),
        (&format!("--adopt {}", &id[..2]), format!("--adopt {id}")),
    ];
    for command in ["claudebox", "claude"] {
        for (typed, expected) in &cases {
            tmux.command(&["send-keys", "-l", &format!("{command} {typed}\t")]);
            tmux.see(&format!("{command} {expected}"));
            tmux.press("C-u");
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn bash_completes() {
    completes("bash --norc --noprofile", "source DIR/claudebox.bash");
}

#[test]
#[ignore = "needs tmux and zsh"]
fn zsh_completes() {
    completes("zsh -f", "fpath=(DIR $fpath); autoload compinit; compinit -u -D");
}

#[test]
#[ignore = "needs tmux and fish"]
fn fish_completes() {
    completes("fish --no-config", "set -p fish_complete_path DIR; set fish_autosuggestion_enabled 0");
}

#[test]
#[ignore = "needs man"]
fn the_man_page_renders_without_warnings() {
    let w = World::new();
    let mut man = w.program(which::which("man").unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let page = man.env("PATH", "/usr/bin:/bin").args(["--warnings=w", "-l", "man/claudebox.1"]).run().ok().quiet();
    assert!(w.modes().iter().all(|mode| page.out.contains(&format!("\n       {mode}"))), "{page}");
}

#[test]
#[ignore = "needs tmux"]
fn a_window_is_found_by_its_real_pane_and_tty() {
    let w = World::new();
    let tmux = Tmux::start(&w, &w.home, "THEN='echo up; sleep 600' claudebox");
    tmux.see("up");
    let shown = tmux.command(&["display", "-p", "#{pane_id} #{pane_tty}"]);
    let (pane, tty) = shown.trim().split_once(' ').unwrap();
    let by_pane = w.run(&w.home, ["--windows", "--json", "--pane", pane]).json();
    assert_eq!(
        (&by_pane[0]["tty"], &by_pane),
        (&json!(tty), &w.run(&w.home, ["--windows", "--json", "--tty", tty]).json())
    );
}

#[test]
#[ignore = "needs tmux"]
fn colour_needs_a_terminal_and_honours_no_color() {
    let w = World::new();
    w.launch(&w.home);
    for (command, is_coloured) in
        [("claudebox --list", true), ("NO_COLOR=1 claudebox --list", false), ("claudebox --list | cat", false)]
    {
        let tmux = Tmux::shell(&w, &w.home);
        tmux.enter(command);
        tmux.see("1 instance");
        assert_eq!(tmux.command(&["capture-pane", "-p", "-e"]).contains("\x1b[1m"), is_coloured, "{command}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn slow_work_shows_a_progress_bar_and_takes_it_away_again() {
    let w = World::new();
    // An import that has to wait for Claude's lock is slow enough.
    mkdir(w.launch(&w.home).join("history.jsonl.lock"));
    crate::support::history::prompt(&w.base, &w.home, 1, "hello");
    let tmux = Tmux::shell(&w, &w.home);
    tmux.command(&["pipe-pane", &format!("cat > {}/raw", w.dir.display())]);
    tmux.enter("claudebox --import");
    assert!(!tmux.see("Copied from").contains("copying history"));
    eventually(|| "the bar".into(), || read(w.dir.join("raw")).contains("copying history ["));
}
