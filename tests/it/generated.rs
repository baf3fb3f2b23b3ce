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
    let picture = || anstyle_svg::Term::new().render_svg(tmux.command(&["capture-pane", "-p", "-e"]).trim_end());

    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/find.svg");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        write(&committed, picture());
    }
    // The last frame may still be half drawn.
    let fix = "the committed picture; if it is stale, run: INSTA_UPDATE=always cargo test picture -- --ignored";
    eventually(|| fix.into(), || picture() == read(&committed));
}
