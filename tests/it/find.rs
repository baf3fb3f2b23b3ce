//! Finding a conversation in any project, and going back to it.

use crate::recorder::Recorder;
use crate::support::history::*;
use crate::support::tmux::Tmux;
use crate::support::*;

fn found(w: &World, cwd: &Path, args: &[&str]) -> Vec<u32> {
    let run = w.run(cwd, [&["--find", "--json"], args].concat()).quiet();
    let rows: Vec<Value> = serde_json::from_str(&run.out).unwrap();
    run.exits(rows.is_empty().into());
    rows.iter().map(|row| row["id"].as_str().unwrap()[..8].parse().unwrap()).collect()
}

fn add(file: &Path, record: Value) {
    append(file, format!("{record}\n"));
}

fn claude_says(text: &str) -> Value {
    json!({"message": {"role": "assistant", "content": [{"type": "text", "text": text}]}, "type": "assistant", "gitBranch": "main"})
}

/// Conversations 1 to 4, the first the oldest: imported, in a named instance, only in the base, and in another base.
fn four(w: &World) -> PathBuf {
    let app = w.repo("src/app");
    let notes = w.folder("notes");
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'");
    let first = talk(&w.base, &app, 1, &["Why does the login fail?"]);
    add(&first, claude_says("I looked.\nThe Token has expired.\nRenew it."));
    add(&first, json!({"type": "ai-title", "aiTitle": "Login trouble"}));
    age(&first, DAY * 4);
    w.launch(&app);
    let named = w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR");
    age(&talk(&named, &mkdir(app.join("sub")), 2, &["review the token code"]), DAY * 3);
    age(&talk(&w.base, &notes, 3, &["a token of \x1b[2Jthanks"]), DAY * 2);
    age(&talk(&w.home.join(".claude-work"), &w.folder("work"), 4, &["work token"]), DAY);
    app
}

#[test]
fn every_instance_and_base_is_covered_newest_first_and_once() {
    let w = World::new();
    let app = four(&w);
    w.snapshot("find", w.run(&w.home, ["--find", "TOKEN"]));
    w.snapshot("find_json", w.run(&w.home, ["--find", "expired", "--json"]));
    assert_eq!(found(&w, &w.home, &[]), [4, 3, 2, 1]);
    assert_eq!(found(&w, &app, &["--here"]), [2, 1]);
    assert_eq!(found(&w, &w.home.join("notes"), &["--here"]), [3]);
    assert_eq!(found(&w, &app, &["token", "--limit", "3", "--since", "60h"]), [4, 3]);
    assert_eq!(found(&w, &app, &["token", "--limit", "1"]), [4]);
    assert_eq!(found(&w, &w.home, &["--under", "src/"]), [2, 1]);
    assert_eq!(found(&w, &app, &["--under", "~/notes"]), [3]);
    assert_eq!(found(&w, &w.home, &["--under", "sr"]), [0; 0]);
    assert_eq!(w.run(&app, ["--find", "absent"]).exits(1).says("no conversation").out, "");

    talk(&w.base, &app, 1, &["went on in the base"]);
    talk(&w.launch(&app), &app, 1, &["went on in the instance"]);
    assert!(["went on", "in the base", "in the instance"].iter().all(|words| found(&w, &app, &[words]) == [1]));
}

#[test]
fn every_word_must_be_in_the_title_or_in_what_was_said() {
    let w = World::new();
    let file = talk(&w.base, &w.home, 1, &["Привет, ΟΔΟΣ 日本語", "say \"hi\"\nnext c:\\new a/b"]);
    append(
        &file,
        r#"{"type": "user", "message": {"content": "caf\u00c9 \ud83e\udd80 x\/y half \ud83d pair"}}"#.to_owned() + "\n",
    );
    let hidden = |key: &str, value: Value| json!({"type": "user", key: value, "message": {"content": "hidden"}});
    let records = [
        json!({"type": "custom-title", "customTitle": "former"}),
        json!({"type": "custom-title", "customTitle": "Named"}),
        json!({"type": "ai-title", "aiTitle": "generated"}),
        json!({"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "hidden"}, {"type": "tool_use", "input": {"command": "called"}}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": [{"type": "text", "text": "output"}]}, {"type": "text", "text": "beside"}]}}),
        json!({"type": "user", "message": {"content": "<bash-stdout>shell</bash-stdout>"}}),
        json!({"type": "attachment", "attachment": {"text": "hidden"}}),
        json!({"type": "api-request-blob", "message": {"role": "user", "content": "hidden"}}),
        hidden("isMeta", json!(true)),
        hidden("isCompactSummary", json!(true)),
        json!({"type": "user", "isSidechain": true, "message": {"content": "delegated"}}),
        hidden("rowSource", json!("harness")),
        hidden("origin", json!({"kind": "task-notification"})),
    ];
    records.into_iter().for_each(|record| add(&file, record));
    (0..3000).for_each(|_| add(&file, claude_says("padding, so that the title is far from the end")));

    let matches = |words: &str| !found(&w, &w.home, &words.split('|').collect::<Vec<_>>()).is_empty();
    for words in [
        "пРИВЕТ",
        "οδος",
        "本",
        "\"hi\"",
        "c:\\new",
        "a/b",
        "x/y",
        "café 🦀",
        "pair",
        "named|beside",
        "--tools|called|output|shell|delegated",
    ] {
        assert!(matches(words), "{words}");
    }
    for words in [
        "привет|absent",
        "hi next",
        "nnext",
        "u00c9",
        "sessionId",
        "content",
        "former",
        "generated",
        "called",
        "output",
        "shell",
        "delegated",
        "--tools|hidden",
        "--tools|command",
    ] {
        assert!(!matches(words), "{words}");
    }
}

fn title(w: &World, number: u32) -> String {
    w.run(&w.home, ["--find", &id(number), "--json"]).json()[0]["title"].as_str().unwrap().into()
}

#[test]
fn whatever_the_user_typed_is_found_and_can_be_the_title() {
    let w = World::new();
    let begin = |number| Recorder::new(&w.base, &w.home, number);
    let queued = |prompt: Value, kind: &str| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, "origin": {"kind": kind}}});
    begin(1)
        .add(queued(json!("hidden"), "task-notification"))
        .add(queued(json!([{"type": "text", "text": "meanwhile"}]), "human"));
    begin(2).command("/mend", "the gondola").claude("Done").user("later");
    begin(3)
        .command("/model", "opus")
        .user("<local-command-stdout>hidden</local-command-stdout>")
        .user("a real prompt");
    begin(4).user("<ide_selection>hidden</ide_selection>\n\nbetween\n<system-reminder>hidden</system-reminder>\n");
    begin(5).user("<bash-input>make check</bash-input>");
    begin(6).user("what is <system-reminder> for").subagent("a").claude("delegated");
    let titles =
        ["meanwhile", "/mend the gondola", "a real prompt", "between", "! make check", "what is <system-reminder> for"];
    for (number, (word, expected)) in
        (1..).zip(["meanwhile", "gondola", "opus", "between", "make", "reminder"].into_iter().zip(titles))
    {
        assert_eq!(found(&w, &w.home, &[word]), [number], "{word}");
        assert_eq!(title(&w, number), expected);
    }
    assert_eq!(found(&w, &w.home, &["hidden"]), [0; 0]);
    assert_eq!(found(&w, &w.home, &["delegated"]), [0; 0]);
    assert_eq!(found(&w, &w.home, &["delegated", "what", "--tools"]), [6]);
}

#[test]
fn age_goes_by_the_last_turn_and_not_by_a_look_or_a_copy() {
    let w = World::new();
    let mut looked_at = Recorder::new(&w.base, &w.home, 1);
    looked_at.user("old").claude(&"long ".repeat(20_000)).at(&jiff::Timestamp::now().to_string());
    looked_at.command("/exit", "").add(json!({"type": "attachment", "attachment": {"text": "x".repeat(100_000)}}));
    looked_at
        .add(json!({"type": "assistant", "message": {"model": "<synthetic>", "content": "No response requested."}}));
    let mut copied = Recorder::new(&w.base, &w.home, 2);
    copied
        .at(&jiff::Timestamp::now().to_string())
        .add(json!({"type": "user", "entrypoint": "sdk-cli", "message": {"content": "new"}}));
    age(&copied.file, DAY * 400);

    assert_eq!(found(&w, &w.home, &[]), [2, 1]);
    assert_eq!(found(&w, &w.home, &["--since", "1d"]), [2]);
    let rows = w.run(&w.home, ["--find", "--json"]).json();
    assert_eq!(rows[1]["updated"], "2026-03-10T12:00:20Z");
    assert_eq!([&rows[0]["interactive"], &rows[1]["interactive"]], [false, true]);
}

#[test]
fn a_summary_titles_only_its_own_conversation() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    let foreign = json!({"type": "summary", "summary": "Invoice cache", "leafUuid": "elsewhere"});
    talk.note(foreign.clone());
    talk.user("add a dark theme");
    assert_eq!(title(&w, 1), "add a dark theme");
    assert_eq!(found(&w, &w.home, &["invoice"]), [0; 0]);
    talk.note(json!({"type": "summary", "summary": "Night mode", "leafUuid": talk.last}));
    talk.note(foreign);
    assert_eq!(title(&w, 1), "Night mode");
}

#[test]
fn a_word_is_found_however_its_letters_are_encoded_and_so_is_an_id() {
    let w = World::new();
    talk(&w.base, &w.home, 1, &["İade sayfası: cafe\u{301} \u{30c6}\u{3099}ータ na\u{ef}ve"]);
    for word in ["iade", "SAYFASI", "CAF\u{c9}", "\u{30c7}ータ", "nai\u{308}ve", &id(1), "00000001"] {
        assert_eq!(found(&w, &w.home, &[word]), [1], "{word}");
    }
    for word in ["cafe", "naive", "000", "4000-8000", &"long".repeat(5000)] {
        assert_eq!(found(&w, &w.home, &[word]), [0; 0], "{word}");
    }
}

#[test]
fn torn_huge_and_unreadable_transcripts_do_not_stop_the_search() {
    let w = World::new();
    append(
        &talk(&w.base, &w.home, 1, &["a"]),
        b"\xff\x00 garbage\n{\"message\":{\"role\":\"user\",\"content\":\"needle and th",
    );
    talk(&w.base, &w.home, 2, &[&("x".repeat(3 << 20) + " needle")]);
    write(folder(&w.base, &w.home).join("agent-1.jsonl"), read(transcript(&w.base, &w.home, 1)));
    symlink(transcript(&w.base, &w.home, 3), transcript(&w.base, &w.home, 3)).unwrap();
    let run = w.run(&w.home, ["--find", "needle", "--json"]).says(&id(3));
    assert!(run.out.len() < 3000);
    assert_eq!(run.json().as_array().unwrap().len(), 2);
}

#[test]
fn resume_goes_to_the_conversations_own_folder_instance_and_rules() {
    let w = World::new();
    let app = four(&w);
    let elsewhere = w.repo("elsewhere");
    w.config(
        "[[project]]\npath = '~/src'\nenv = { RULE = 'src' }\n[[project]]\npath = '~/work'\nbase = '~/.claude-work'",
    );
    let resume = |cwd: &Path, number| {
        let run = w
            .command(cwd, ["--resume", &id(number)])
            .env("THEN", r#"printf '%s\n' "$(pwd -P)" "$CLAUDE_CONFIG_DIR" "$RULE""#)
            .run()
            .ok();
        let [cwd, dir, rule] = run.out.lines().collect::<Vec<_>>().try_into().unwrap();
        (
            run.err.clone(),
            PathBuf::from(cwd),
            numbers(if dir.is_empty() { &w.base } else { Path::new(dir) }),
            rule.to_owned(),
        )
    };
    let (said, cwd, held, rule) = resume(&elsewhere, 2);
    assert_eq!(
        said,
        "claudebox: this conversation belongs to ~/src/app; starting in ~/src/app/sub, in the instance review\n"
    );
    assert_eq!((cwd, held, &*rule), (app.join("sub"), vec![2], "src"));
    assert_eq!(resume(&app.join("sub"), 1), (String::new(), app.join("sub"), vec![1], "src".into()));
    assert_eq!(resume(&elsewhere, 4).2, [4]);

    talk(&w.base, &app, 5, &["only in the base"]);
    assert_eq!(resume(&elsewhere, 5).2, [1, 5]);
    let moved = rename(&app, w.home.join("src/moved"));
    assert_eq!(resume(&elsewhere, 1).1, moved);

    ["src/moved", "notes"].into_iter().for_each(|name| remove(w.home.join(name)));
    w.gc(&[]);
    let (said, cwd, held, rule) = resume(&elsewhere, 2);
    assert!(said.contains("~/src/moved/sub is gone; starting in ~/elsewhere"), "{said}");
    assert_eq!(cwd, elsewhere);
    assert_eq!(held, [2]);
    assert_eq!(rule, "src");
    assert!(resume(&elsewhere, 3).2.contains(&3));
    assert_eq!(w.info(&elsewhere)["exists"], false);
    assert_eq!(resume(&elsewhere, 9).0, "");
}

#[test]
fn attach_reaches_the_instance_that_has_the_job() {
    let w = World::new();
    let instances = ["a", "b"].map(|name| w.launch(&w.folder(name)));
    for (instance, job) in instances.iter().zip(["ab12cd34", "ffee0011"]) {
        write(
            instance.join("jobs").join(job).join("state.json"),
            json!({"name": format!("Nightly {job}")}).to_string(),
        );
    }
    for (args, expected) in [(["attach", "ab12cd34"], 0), (["logs", "nightly ff"], 1), (["stop", "ffee"], 1)] {
        assert_eq!(
            w.run(&w.home, args).says("this job belongs to").call().path("CLAUDE_CONFIG_DIR"),
            instances[expected]
        );
    }
    w.run(&w.home, ["attach", "nightly"]).exits(1).says("2 projects");
}

#[test]
#[ignore = "needs tmux"]
fn the_picker_narrows_previews_resumes_and_leaves_the_terminal_as_it_was() {
    for (width, height) in [("150", "40"), ("44", "12")] {
        let w = World::new();
        four(&w);
        let tmux = Tmux::shell(&w, &w.home);
        tmux.command(&["resize-window", "-x", width, "-y", height]);
        tmux.enter("THEN='echo in $(pwd)' claudebox --find token");
        // A frame is drawn from the top, so its last row shows that it is whole.
        for text in ["4 conversations", "review the token code", "you: work token"] {
            tmux.see(text);
        }
        w.snapshot(&format!("picker_{width}"), tmux.see("-p runs").trim_end());
        tmux.press("Down");
        tmux.see(r"you: a token of \u{1b}[2Jthanks");
        assert!(tmux.command(&["capture-pane", "-p", "-e"]).contains("\x1b[7m"));
        tmux.press("Escape");
        tmux.see("claudebox --find token\nready>");

        tmux.enter("THEN='echo in $(pwd)' claudebox --find");
        tmux.see("4 conversations");
        tmux.command(&["send-keys", "-l", "\"has exp"]);
        tmux.see("The Token has expired.");
        tmux.command(&["resize-window", "-x", "3", "-y", "2"]);
        tmux.command(&["resize-window", "-x", width, "-y", height]);
        tmux.press("Enter");
        tmux.see(&format!("in {}/src/app", w.home.display()));
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_picker_matches_project_and_branch_scrolls_an_exchange_and_hides_scripted_runs() {
    let w = World::new();
    let answer: String = (1..=60).map(|number| format!("step {number}.\n")).collect();
    let mut portal = Recorder::new(&w.base, &w.repo("globex/portal"), 1);
    portal.user("unrelated").claude("fine").user("how should we retry").claude(&(answer + "with jitter"));
    let before_rewind = portal.last.clone();
    portal.user("lunch at dawn").last = before_rewind;
    portal.user("lunch at noon");
    let on_branch = json!({"type": "user", "gitBranch": "roses", "message": {"content": "a post"}});
    Recorder::new(&w.base, &w.repo("blog"), 2).add(on_branch);
    let scripted = json!({"type": "user", "entrypoint": "sdk-cli", "message": {"content": "nightly job"}});
    Recorder::new(&w.base, &w.home, 3).add(scripted);

    let tmux = Tmux::shell(&w, &w.home);
    let retype = |text: &str| {
        tmux.press("C-u");
        tmux.command(&["send-keys", "-l", text]);
    };
    tmux.enter("claudebox --find");
    assert!(!tmux.see("2 conversations · 1 -p run hidden").contains("nightly job"));
    tmux.press("C-t");
    tmux.see("nightly job");
    retype("roses");
    tmux.see("roses\n1 conversation");
    tmux.see("a post");
    retype("globex retry");
    // The first letters show the same exchange, and each further one scrolls it back to the top.
    tmux.see("globex retry\n1 conversation");
    assert!(!tmux.see("you: how should we retry\n\nclaude: step 1.").contains("step 40."));
    tmux.press("PageDown");
    tmux.see("step 40.");
    retype("jitter");
    tmux.see("step 60.\nwith jitter");
    retype("lunch");
    assert!(!tmux.see("you: lunch at noon").contains("lunch at dawn"));
}

#[test]
#[ignore = "needs tmux"]
fn a_key_that_comes_before_the_pickers_results_is_not_lost() {
    let w = World::new();
    four(&w);
    let tmux = Tmux::shell(&w, &w.home);
    tmux.enter("THEN='echo in $(pwd)' claudebox --find");
    tmux.see("4 conversations");
    tmux.command(&["send-keys", "token", "Down", "Enter"]);
    tmux.see(&format!("in {}/notes", w.home.display()));
}

#[test]
fn a_prompt_that_only_looks_like_one_of_claudes_records_is_found() {
    let w = World::new();
    let app = w.repo("app");
    let typed = [
        r#"what is {"type":"tool_use"}"#,
        "tool_use",
        "[Request interrupted by user] again",
        "<system-reminder> shows",
    ];
    for (number, text) in (1..).zip(typed) {
        talk(&w.base, &app, number, &[&format!("{text} kiwi")]);
    }
    talk(&w.base, &app, 9, &["[Request interrupted by user for kiwi use]"]);
    assert_eq!(w.run(&app, ["--find", "kiwi", "--json"]).json().as_array().unwrap().len(), typed.len());
}
