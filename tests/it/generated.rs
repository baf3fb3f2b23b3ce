//! The committed man page and picture, and the parser's agreement with the definition.

use crate::support::history::*;
use crate::support::tmux::Tmux;
use crate::support::*;

#[test]
fn the_committed_man_page_matches_the_definition() {
    let w = World::new();
    let generated = w.command(&w.home, ["--generate", "man"]).env_clear().run().ok().out;
    let committed = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("man/claudebox.1"));
    assert!(generated == committed, "stale; run: cargo run -- --generate man > man/claudebox.1");
}

/// Each is a project, an age in days, a title, and what the user and Claude said in turn.
const PICTURED: [(&str, u32, &str, &[&str]); 4] = [
    (
        "src/billing",
        2,
        "Customers charged twice",
        &[
            "Two customers were charged twice last night. Why?",
            "The payment webhook timed out and was sent again, and the handler ran both times.",
            "Make it safe to receive a webhook twice.",
            "Done. Each webhook's event id is now saved in the same transaction as its charge.",
        ],
    ),
    ("src/shop", 5, "Faster product search", &["Why is the search slow?", "It has no index on the name."]),
    ("src/infra", 9, "Deploy hangs after a merge", &["The deploy never starts.", "The webhook's secret has changed."]),
    ("clients/acme", 24, "Verify webhook signatures", &["Reject unsigned requests.", "They now get a 401."]),
];

#[test]
#[ignore = "needs tmux"]
fn the_readmes_picture_is_what_the_picker_shows() {
    let w = World::new();
    for (number, (project, days, title, turns)) in (1..).zip(PICTURED) {
        let cwd = w.repo(project);
        let file = transcript(&w.launch(&cwd), &cwd, number);
        for (role, text) in ["user", "assistant"].into_iter().cycle().zip(turns) {
            let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
            append(&file, format!("{}\n", json!({"type": role, "message": message, "cwd": cwd, "gitBranch": "main"})));
        }
        append(&file, format!("{}\n", json!({"type": "ai-title", "aiTitle": title})));
        age(&file, DAY * days);
    }
    let tmux = Tmux::shell(&w, &w.home);
    tmux.command(&["resize-window", "-x", "92", "-y", "18"]);
    tmux.enter("claudebox --find webhook");
    tmux.see("3 conversations");
    tmux.see("as its charge");
    let picture = anstyle_svg::Term::new().render_svg(tmux.command(&["capture-pane", "-p", "-e"]).trim_end());

    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/find.svg");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        write(&committed, &picture);
    }
    assert!(picture == read(committed), "stale; run: INSTA_UPDATE=always cargo test picture -- --ignored");
}

#[test]
fn no_documented_mode_reaches_claude() {
    let reaches_claude = |flag: &str| {
        let w = World::new();
        let run = w.command(&w.home, [flag]).env("THEN", r#"echo "got <$1>""#).run();
        assert!(matches!(run.code, Some(0..=2)), "{flag}: {run}");
        run.out.contains(&format!("got <{flag}>"))
    };
    assert!(reaches_claude("--no-such-mode"));
    let modes = World::new().modes();
    assert!(modes.contains(&"--find".into()));
    for mode in modes.iter().filter(|mode| !["--help", "--version"].contains(&mode.as_str())) {
        assert!(!reaches_claude(mode), "{mode}");
    }
}

#[test]
fn each_modes_help_has_an_example_that_it_accepts() {
    let w = World::new();
    for mode in w.modes().iter().filter(|mode| !["--help", "--version"].contains(&mode.as_str())) {
        let help = w.run(&w.home, [mode, "--help"]).ok().quiet().out;
        let example = help.lines().find_map(|line| line.strip_prefix("Example: ")).unwrap();
        assert!(example.contains(mode), "{help}");
        let run = w.sh(&w.home, example);
        assert!(!run.err.contains("try '--help'") && !run.err.contains("does not apply"), "{example}: {run}");
    }
}
