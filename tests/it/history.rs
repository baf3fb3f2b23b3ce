//! History between a base and an instance.

use crate::support::history::*;
use crate::support::*;

#[test]
fn the_first_launch_imports_all_that_a_conversation_needs() {
    let w = World::new();
    let app = w.repo("app");
    let file = talk(&w.base, &app, 1, &["a"]);
    append(&file, format!("{}\n", json!({"uuid": "b", "slug": "calm-otter"})));
    append(&file, b"{\"type\":\"future\",\"x\":1.50}\n\xff\xfe not text\n{\"uuid\":\"c\",\"cwd\":\"/tru");
    write(file.with_extension("").join("subagents/agent-1.jsonl"), "{\"uuid\":\"s\"}\n");
    write(file.with_extension("").join("tool-results/1.txt"), "result");
    write(memory(&w.base, &app), "remembered");
    let needed = [format!("file-history/{}/x@v1", id(1)), format!("tasks/{}/1.json", id(1))];
    for name in needed.iter().map(String::as_str).chain(["plans/calm-otter.md", "paste-cache/abc.txt"]) {
        write(w.base.join(name), name);
    }
    let pasted =
        json!({"display": "p", "timestamp": 1, "project": app, "pastedContents": {"1": {"contentHash": "abc"}}});
    append(&w.base.join("history.jsonl"), format!("{pasted}\n"));
    age(&w.base, DAY);
    let ours = history_in(&w.base);
    for name in ["plans/other.md", "paste-cache/other.txt", &format!("file-history/{}/y", id(2))] {
        write(w.base.join(name), "another project's");
    }
    let before = history_in(&w.base);

    w.snapshot("import_dry_run", w.run(&app, ["--import", "--dry-run"]));
    assert!(!w.store.exists());
    let run = w.run(&app, NO_ARGS);
    w.snapshot("first_import", &run.err);
    let instance = run.call().path("CLAUDE_CONFIG_DIR");
    let mut imported = history_in(&instance);
    imported.iter_mut().zip(&ours).filter(|(file, _)| file.0.ends_with("history.jsonl")).for_each(|(a, b)| a.2 = b.2);
    assert_eq!((imported, history_in(&w.base)), (ours, before));

    let once = history_in(&instance);
    w.run(&app, ["--import"]).ok().prints("nothing new");
    assert_eq!(history_in(&instance), once);
}

#[test]
fn subfolders_worktrees_and_vanished_folders_come_along_and_other_projects_do_not() {
    let w = World::new();
    let app = w.repo("src/my-app");
    let linked = w.worktree(&app, "linked");
    let deleted = w.worktree(&app, "deleted");
    remove(&deleted);
    let ours = [app.clone(), mkdir(app.join("sub")), linked, deleted.join("sub"), app.join("vanished")];
    let nested = w.repo("src/my-app/vendor");
    let others =
        [w.repo("src/my/app"), w.repo("src/my-app-2"), nested.join("vanished"), nested, w.home.join("src/gone")];
    for (number, cwd) in (0..).zip(ours.iter().chain(&others)) {
        talk(&w.base, cwd, number, &["hello"]);
        prompt(&w.base, cwd, number.into(), &number.to_string());
    }
    write(memory(&w.base, &app), "whose?");

    let instance = w.run(&app, NO_ARGS).says("memory: another project's path").call().path("CLAUDE_CONFIG_DIR");
    assert_eq!((numbers(&instance), prompts(&instance).concat()), (vec![0, 1, 2, 3, 4], "01234".into()));
    assert!(!memory(&instance, &app).exists());
    assert_eq!(history_in(&w.launch(&w.home.join("src"))), []);
}

#[test]
fn other_projects_history_is_not_even_opened() {
    let w = World::new();
    let app = w.repo("app");
    let other = w.repo("apple");
    talk(&w.base, &app, 1, &["a"]);
    w.sh(&mkdir(folder(&w.base, &other)), "mkfifo unreadable.jsonl").ok();
    w.run(&app, ["--import"]).ok().quiet().prints("1 conversation");
}

#[test]
fn memory_and_trust_go_by_claudes_key() {
    let w = World::new();
    let checkout = w.submodule();
    let in_hub = w.hub();
    let cases = [(w.worktree(&checkout, "linked"), checkout), (in_hub, w.home.join("hub/.bare"))];
    let trust = |key: &Path| (key.to_str().unwrap().to_owned(), json!({"hasTrustDialogAccepted": true}));
    let all: Value = cases.iter().map(|(_, key)| trust(key)).chain([trust(&w.home.join("super"))]).collect();
    write(w.base_state(), json!({"projects": all}).to_string());
    for (cwd, key) in &cases {
        write(memory(&w.base, key), "known");
        let instance = w.launch(cwd);
        assert_eq!(read(memory(&instance, key)), "known");
        assert_eq!(read_json(state(&instance))["projects"], Value::from_iter([trust(key)]));
    }
}

#[test]
fn import_can_be_turned_off() {
    let w = World::new();
    talk(&w.base, &w.home, 1, &["a"]);
    w.config("import = false");
    let instance = w.launch(&w.home);
    assert_eq!(numbers(&instance), [0; 0]);
    w.run(&w.home, ["--import"]).ok();
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn where_both_sides_went_on_both_are_kept_once() {
    let w = World::new();
    let app = w.repo("app");
    (1..=3).for_each(|number| _ = talk(&w.base, &app, number, &["start"]));
    write(memory(&w.base, &app), "first\n");
    prompt(&w.base, &app, 1, "shared");
    let instance = w.launch(&app);

    let title = "{\"type\":\"custom-title\",\"customTitle\":\"mine\"}\n";
    append(&transcript(&instance, &app, 1), title);
    let longer = read(talk(&w.base, &app, 1, &["in the base"]));
    let ahead = read(talk(&instance, &app, 2, &["in the instance"]));
    let sides = [(&w.base, "base"), (&instance, "instance")].map(|(dir, side)| {
        write(memory(dir, &app), side);
        write(dir.join(format!("file-history/{}/x@v2", id(3))), side);
        read(talk(dir, &app, 3, &[side]))
    });
    prompt(&instance, &app, 3, "late");
    prompt(&w.base, &app, 2, "early");

    w.run(&app, ["--import"]).ok().says("went on in both places").prints("2 conversations, 1 memory file, 1 prompt");
    let texts = |dir: &Path| transcripts(dir).iter().map(read).collect::<std::collections::BTreeSet<_>>();
    let expected = [format!("{title}{longer}"), ahead].into_iter().chain(sides).collect();
    assert_eq!(texts(&instance), expected);
    let fork = transcripts(&instance).into_iter().find(|file| !name(file).contains("-0000-4000")).unwrap();
    assert_eq!(read(instance.join("file-history").join(fork.file_stem().unwrap()).join("x@v2")), "base");
    assert_eq!(read(memory(&instance, &app)), "instance\nbase");
    assert_eq!(prompts(&instance), ["shared", "early", "late"]);

    w.run(&app, ["--export"]).ok();
    assert_eq!((texts(&w.base), transcripts(&w.base).len()), (expected, 4));
    assert_eq!(read(memory(&w.base, &app)), "instance\nbase");
    for command in ["--import", "--export"] {
        w.run(&app, [command]).ok().prints("nothing new");
    }
    // The other version grows under the id that it got.
    let grown = read(talk(&w.base, &app, 3, &["more"]));
    w.run(&app, ["--import"]).ok();
    assert_eq!((read(fork), transcripts(&instance).len()), (grown, 4));
}

#[test]
fn a_conversation_that_repeats_anothers_records_keeps_its_own_id() {
    let w = World::new();
    let original = read(talk(&w.base, &w.home, 1, &["a"]));
    (2..=9).for_each(|number| _ = write(transcript(&w.base, &w.home, number), &original));
    assert_eq!(numbers(&w.launch(&w.home)), Vec::from_iter(1..=9));
}

#[test]
fn export_carries_settings_and_names_what_it_leaves() {
    let w = World::new();
    let app = w.repo("app");
    w.run(&app, ["--export"]).exits(1).says("no history is kept");
    w.config("[[project]]\npath = '~'\nisolate = ['skills']");
    let entry = |trusted, server: &str| json!({"hasTrustDialogAccepted": trusted, "mcpServers": {server: {}}});
    write(w.base_state(), json!({"projects": {app.to_str().unwrap(): entry(false, "old")}}).to_string());
    let instance = w.launch(&app);
    w.run(&app, ["--instance", "review"]).ok();
    edit(state(&instance), |state| state["projects"][app.to_str().unwrap()] = entry(true, "new"));
    write(instance.join("skills/own/SKILL.md"), "");
    talk(&instance, &app, 1, &["a"]);

    w.run(&app, ["--export", "--dry-run"]).ok().prints("Would copy");
    assert_eq!(numbers(&w.base), [0; 0]);
    w.snapshot("export", w.run(&app, ["--export"]));
    let expected = json!({"hasTrustDialogAccepted": true, "mcpServers": {"old": {}, "new": {}}});
    assert_eq!((&read_json(w.base_state())["projects"][app.to_str().unwrap()], numbers(&w.base)), (&expected, vec![1]));
}

#[test]
fn an_unreadable_file_is_named_and_the_rest_goes_on() {
    let w = World::new();
    talk(&w.base, &w.home, 2, &["a"]);
    w.sh(&folder(&w.base, &w.home), &format!("mkfifo {}.jsonl", id(1))).ok();
    let instance = w.run(&w.home, NO_ARGS).says(&id(1)).call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(numbers(&instance), [2]);
    w.run(&w.home, ["--import"]).exits(1).says(&id(1));
}
