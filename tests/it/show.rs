//! Reading one conversation.

use crate::recorder::Recorder;
use crate::support::history::*;
use crate::support::tmux::Tmux;
use crate::support::*;

fn texts(w: &World, args: &[&str]) -> Vec<String> {
    let shown = w.run(&w.home, [&["--show", "00000001", "--json"], args].concat()).quiet().json();
    shown["turns"].as_array().unwrap().iter().map(|turn| turn["text"].as_str().unwrap().into()).collect()
}

/// It has parallel calls, a subagent, a prompt typed meanwhile, a rewind and a compaction.
fn eventful(w: &World) -> Recorder {
    let mut talk = Recorder::new(&w.base, &w.repo("app"), 1);
    talk.user("<system-reminder>notice</system-reminder>\nWhy is it \x1b[2Jslow?");
    talk.block("a", json!({"type": "thinking", "thinking": "unsaid"})).call("a", "first", "cat README.md");
    let first_call = talk.last.clone();
    talk.call("a", "second", "ask a subagent").result("second", "it is the index");
    let mut subagent = talk.subagent("x1");
    subagent.user("Look at the queries").claude("One lacks an index");
    write(subagent.file.with_extension("meta.json"), r#"{"toolUseId": "second"}"#);
    talk.last = first_call;
    talk.result("first", "# App\n```sh\nmake\n```");
    let queued = json!({"type": "queued_command", "prompt": "and mend it", "origin": {"kind": "human"}});
    talk.add(json!({"type": "attachment", "attachment": queued})).claude("Add this:\r\n\r\n```sql\n\tCREATE INDEX");

    let before_rewind = talk.last.clone();
    talk.user("rewound").call("b", "third", "rewound").result("third", "rewound");
    let mut rewound = talk.subagent("x2");
    write(rewound.user("rewound").file.with_extension("meta.json"), r#"{"toolUseId": "third"}"#);
    let compaction = json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null, "logicalParentUuid": before_rewind});
    talk.add(compaction).add(json!({"type": "user", "isCompactSummary": true, "message": {"content": "unsaid"}}));
    talk.command("/deploy", "to staging").claude("Deployed.").command("/exit", "");
    talk
}

#[test]
fn the_live_branch_is_printed_as_markdown_and_nothing_is_written() {
    let mut w = World::new();
    w.env.push(("TZ", "JST-9".into()));
    eventful(&w);
    let before = contents(&w.home);
    w.snapshot("show", w.run(&w.home, ["--show", &id(1)]));
    w.snapshot("show_tools", w.run(&w.home, ["--show", "0", "--tools"]));
    w.snapshot("show_json", w.run(&w.home, ["--show", "0", "--tools", "--json"]));
    assert_eq!(contents(&w.home), before);
}

#[test]
fn last_counts_the_prompts_and_the_commands_that_were_answered() {
    let w = World::new();
    eventful(&w);
    assert_eq!(texts(&w, &["--last", "1"]), ["/deploy to staging", "Deployed.", "/exit"]);
    assert_eq!(texts(&w, &["--last", "2"])[0], "and mend it");
    assert_eq!(texts(&w, &["--last", "9"]), texts(&w, &[]));
    w.run(&w.home, ["--show", "0", "--last", "0"]).exits(2);
}

#[test]
fn about_keeps_the_exchanges_that_hold_a_word() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.repo("app"), 1);
    for (reply, prompt, answer) in
        [("a", "Which queue?", "Use Redis."), ("b", "Lunch?", "No."), ("c", "Is redis up?", "Yes.")]
    {
        talk.user(prompt).block(reply, json!({"type": "text", "text": answer}));
    }
    assert_eq!(texts(&w, &["--about", "redis"]), ["Which queue?", "Use Redis.", "Is redis up?", "Yes."]);
    assert_eq!(texts(&w, &["--about", "redis", "--last", "2"]), ["Is redis up?", "Yes."]);
    w.run(&w.home, ["--show", "00000001", "--about", "kafka"]).exits(1).says("no turn holds `kafka`");
}

#[test]
fn a_rewind_to_the_start_leaves_out_all_before_it() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    talk.user("rewound").block("same id", json!({"type": "text", "text": "rewound"})).last = Value::Null;
    talk.user("one").block("same id", json!({"type": "text", "text": "two"}));
    assert_eq!(texts(&w, &[]), ["one", "two"]);
}

#[test]
fn a_torn_looping_or_old_transcript_is_read_as_far_as_it_goes() {
    let said = |text: &str, uuid: &str, parent: &str| {
        json!({"type": "user", "message": {"content": text}, "uuid": uuid, "parentUuid": parent, "cwd": "/"})
            .to_string()
    };
    let unlinked = |text: &str| json!({"type": "user", "message": {"content": text}, "cwd": "/"}).to_string();
    let cases = [
        [said("one", "1", "3"), said("two", "2", "1"), said("three", "3", "2")],
        [said("one", "1", "1"), said("two", "2", "2"), said("three", "3", "3")],
        [said("one", "1", "gone"), said("two", "2", "torn"), said("three", "3", "2")],
        [said("one", "1", ""), said("two", "2", "1") + "\n" + &said("two", "2", "1"), said("three", "3", "2")],
        [format!("\u{feff}{}\r", unlinked("one")), unlinked("two") + "\n\0garbage", unlinked("three")],
        [unlinked("one"), unlinked("two"), r#"{"parentUuid":"?","message":{"role":"user","content":"three"#.into()],
    ];
    for lines in cases {
        let w = World::new();
        write(transcript(&w.base, &w.home, 1), lines.join("\n"));
        assert_eq!(texts(&w, &[]), ["one", "two", "three"], "{lines:?}");
    }
}

#[test]
fn a_long_text_comes_out_whole() {
    let w = World::new();
    let long = "é\"\\\n🦀".repeat(40_000);
    Recorder::new(&w.base, &w.home, 1).user(&*long);
    assert_eq!(texts(&w, &[]), [&*long]);
    assert!(w.run(&w.home, ["--show", "0"]).ok().out.ends_with(&format!("{long}\n")));
    assert_eq!(w.sh(&w.home, "claudebox --show 0 | head -c 1").quiet().out, "#");
}

#[test]
fn json_escapes_what_would_act_on_a_terminal() {
    let w = World::new();
    let typed = "red \u{9b}31m and \u{202e}backwards";
    Recorder::new(&w.base, &w.home, 1).user(typed);
    assert!(w.run(&w.home, ["--show", "0", "--json"]).ok().out.is_ascii());
    assert_eq!(texts(&w, &[]), [typed]);
    assert_eq!(w.sh(&w.home, "claudebox --show 0 --json | head -c 1").quiet().out, "{");
}

#[test]
fn an_old_subagent_beside_its_conversation_is_found_and_shown() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    let subagent = talk.user("one").subagent("old").claude("delegated").file.clone();
    rename(subagent, talk.file.with_file_name("agent-old.jsonl"));
    assert_eq!(texts(&w, &[]), ["one"]);
    assert_eq!(texts(&w, &["--tools"]), ["one", "delegated"]);
    w.run(&w.home, ["--find", "delegated", "--tools"]).ok().prints(&id(1));
}

#[test]
fn an_id_must_name_one_conversation_and_tab_completes_it() {
    let w = World::new();
    talk(&w.base, &w.home, 11, &["eleven"]);
    talk(&w.base, &w.home, 12, &["twelve"]);
    w.run(&w.home, ["--show", "00000012"]).ok().prints("# twelve");
    w.run(&w.home, ["--show", "0000001"]).exits(1).says(&id(11)).says(&id(12)).says("twelve");
    for unknown in ["9", "", "../x"] {
        w.run(&w.home, ["--show", unknown]).exits(1).says("no conversation has the id");
    }
    w.run(&w.home, ["--complete", "line", "--", "--show", "00000011"]).prints(&format!("{}\televen", id(11)));
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_it_goes_through_the_pager() {
    let w = World::new();
    talk(&w.base, &w.home, 1, &["hello"]);
    let tmux = Tmux::shell(&w, &w.home);
    tmux.enter("PAGER='sed s/^/paged:/' claudebox --show 0");
    tmux.see("paged:# hello");
    tmux.enter("PAGER=absent claudebox --show 0");
    tmux.see("cannot run the pager `absent`");
    tmux.enter("PAGER= claudebox --show 0");
    tmux.see("\n## You\n");
}

#[test]
fn a_fence_on_a_list_items_line_is_closed_once() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["1. ```sh\n   ls\n   ```\n\nDone.", "- ```\n  open", "- ```\n  ended\nby this line"]);
    let shown = w.run(&app, ["--show", &id(1)]).ok().prints("  open\n  ```\n").out;
    assert_eq!(shown.lines().skip(1).filter(|line| line.contains("```")).count(), 5, "{shown}");
}

#[test]
fn words_typed_into_a_dialog_are_the_users_and_a_teammates_are_not() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.repo("app"), 1);
    let result = |call: &str| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call}]});
    talk.user("go").call("a", "first", "rm -r .");
    talk.add(json!({"type": "user", "message": result("first"), "userFeedback": "keep the fixtures"}));
    let answered = json!({"answers": {"Which store?": "sqlite"}});
    talk.call("b", "second", "ask")
        .add(json!({"type": "user", "message": result("second"), "toolUseResult": answered}));
    talk.user("<teammate-message teammate_id=\"qa\">\nall green\n</teammate-message>");
    talk.user("Another Claude session sent a message:\n<teammate-message teammate_id=\"qa\">\ngreen\n</teammate-message>\n\nAct on it.");
    talk.claude("Good.");
    assert_eq!(texts(&w, &["--last", "1"]), ["go", "keep the fixtures", "sqlite", "Good."]);
    w.run(&w.home, ["--find", "fixtures", "sqlite"]).ok();
    w.run(&w.home, ["--find", "green"]).exits(1);
    w.run(&w.home, ["--show", "0", "--tools"]).ok().prints("From a teammate");
}

#[test]
fn a_retried_reply_stays_and_rewound_turns_are_counted() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    let prompt = talk.user("one").last.clone();
    let error = talk.add(json!({"type": "system", "subtype": "api_error"})).last.clone();
    talk.last = prompt;
    talk.claude("retried").last = error.clone();
    talk.user("rewound").claude("rewound").user("rewound too").last = error;
    talk.user("two");
    assert_eq!(texts(&w, &[]), ["one", "retried", "two"]);
    w.run(&w.home, ["--show", "0"]).ok().prints("2 turns that you rewound");
}

#[test]
fn a_second_windows_turns_stay_where_its_branch_goes_on() {
    let w = World::new();
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    let fork = talk.user("one").last.clone();
    let first_window = talk.user("two").last.clone();
    talk.last = fork;
    talk.user("elsewhere").claude("answered").last = first_window;
    talk.user("three");
    assert_eq!(texts(&w, &[]), ["one", "two", "elsewhere", "answered", "three"]);
}

#[test]
fn where_claude_marks_its_rewinds_no_other_fork_is_one() {
    let w = World::new();
    let typed = |text| json!({"type": "user", "message": {"content": text}, "entrypoint": "cli", "version": "2.10.0"});
    let mut talk = Recorder::new(&w.base, &w.home, 1);
    let fork = talk.add(typed("one")).last.clone();
    talk.add(typed("elsewhere")).last = fork;
    let fork = talk.add(typed("two")).last.clone();
    talk.add(typed("rewound")).last = fork;
    let nil = "00000000-0000-0000-0000-000000000000";
    talk.add(typed("three")).note(json!({"type": "last-prompt", "leafUuid": nil, "explicit": true}));
    assert_eq!(texts(&w, &[]), ["one", "elsewhere", "two", "three"]);
    w.run(&w.home, ["--show", "0"]).ok().prints("1 turn that you rewound");
}

#[test]
fn an_open_html_block_is_ended_before_the_next_turn() {
    let w = World::new();
    talk(&w.base, &w.home, 1, &["hi", "<!-- old", "<script>\nx", "<!-- whole -->", "<div>"]);
    let shown = w.run(&w.home, ["--show", "0"]).ok().out;
    assert!(shown.ends_with("<!-- old\n-->\n\n<script>\nx\n</script>\n\n<!-- whole -->\n\n<div>\n"), "{shown}");
}

#[test]
fn six_characters_of_an_id_do_and_a_table_has_no_empty_column() {
    let w = World::new();
    let app = w.repo("app");
    Recorder::new(&w.base, &app, 1).user("hello");
    let table = w.run(&w.home, ["--find"]).ok().prints("BRANCH").prints("main").out;
    assert!(!table.contains("MATCH"), "{table}");
    w.run(&w.home, ["--find", "000000"]).ok();
    w.run(&w.home, ["--show", "000000"]).ok();
    assert!(!w.store.exists());
    let instance = w.launch(&app);
    w.run(&w.home, ["--remove", &name(&instance)[..6]]).ok();
    assert!(!instance.exists());
}
