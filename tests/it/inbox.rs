//! Every launch takes what plain Claude has changed in the base, and nothing else.

use crate::support::history::*;
use crate::support::*;

fn project() -> (World, PathBuf) {
    let w = World::new();
    let app = w.repo("app");
    (w, app)
}

#[track_caller]
fn quiet_launch(w: &World, cwd: &Path) -> PathBuf {
    w.run(cwd, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR")
}

fn entry(instance: &Path, path: &Path) -> Value {
    read_json(state(instance))["projects"][path.to_str().unwrap()].clone()
}

fn set_entry(file: PathBuf, path: &Path, entry: Value) {
    if !file.exists() {
        write(&file, "{}");
    }
    edit(file, |state| state["projects"][path.to_str().unwrap()] = entry);
}

#[test]
fn what_is_new_arrives_without_a_word_also_from_a_former_path() {
    let (w, app) = project();
    let other = w.repo("app-two");
    talk(&w.base, &app, 1, &["first"]);
    let instance = w.launch(&app);
    talk(&w.base, &app, 1, &["second"]);
    talk(&w.base, &mkdir(app.join("sub")), 2, &["new"]);
    talk(&w.base, &other, 3, &["another project's"]);
    write(w.base.join("file-history").join(id(2)).join("a@v1"), "rewind point");
    prompt(&w.base, &app, 1, "ours");
    prompt(&w.base, &other, 2, "theirs");
    assert!(w.info(&app)["plan"].to_string().contains("2 conversations, 1 prompt"));
    quiet_launch(&w, &app);
    assert_eq!((numbers(&instance), prompts(&instance)), (vec![1, 2], vec!["ours".into()]));
    assert_eq!(read(transcript(&instance, &app, 1)), read(transcript(&w.base, &app, 1)));
    assert!(instance.join("file-history").join(id(2)).exists());

    talk(&w.base, &app, 4, &["before the rename"]);
    let moved = rename(&app, w.home.join("moved"));
    w.launch(&moved);
    assert!(read(transcript(&instance, &moved, 4)).contains(&json!(moved).to_string()));
}

#[test]
fn what_was_removed_here_stays_removed_until_it_changes_there_or_is_imported() {
    let (w, app) = project();
    let note = memory(&w.base, &app).with_file_name("note.md");
    talk(&w.base, &app, 1, &["first"]);
    write(&note, "note");
    prompt(&w.base, &app, 1, "old");
    set_entry(w.base_state(), &app, json!({"mcpServers": {"old": {}}}));
    let instance = w.launch(&app);
    w.sh(&instance, "rm -r projects history.jsonl").ok();
    set_entry(state(&instance), &app, json!({"mcpServers": {}}));

    talk(&w.base, &app, 2, &["second"]);
    write(note.with_file_name("later.md"), "later");
    prompt(&w.base, &app, 2, "new");
    set_entry(w.base_state(), &app, json!({"mcpServers": {"old": {}, "new": {}}}));
    quiet_launch(&w, &app);
    let memory_files = || entries(folder(&instance, &app).join("memory")).len();
    assert_eq!((numbers(&instance), prompts(&instance), memory_files()), (vec![2], vec!["new".into()], 1));
    assert_eq!(entry(&instance, &app), json!({"mcpServers": {"new": {}}}));

    // A rewritten prompt history is the same prompts.
    let file = w.base.join("history.jsonl");
    rename(write(file.with_extension("new"), read(&file)), file);
    talk(&w.base, &app, 1, &["taken up again"]);
    quiet_launch(&w, &app);
    assert_eq!((numbers(&instance), prompts(&instance).len()), (vec![1, 2], 1));
    w.run(&app, ["--import"]).ok();
    assert_eq!((prompts(&instance).len(), memory_files()), (2, 2));
}

#[test]
fn a_conversation_that_went_on_in_both_places_becomes_two_once() {
    let (w, app) = project();
    talk(&w.base, &app, 1, &["common"]);
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["here"]);
    talk(&w.base, &app, 1, &["there"]);
    w.run(&app, NO_ARGS).says("went on in both places");
    for turn in ["later", "last"] {
        talk(&instance, &app, 1, &[&format!("{turn} here")]);
        talk(&w.base, &app, 1, &[&format!("{turn} there")]);
        quiet_launch(&w, &app);
    }
    let mut endings: Vec<_> = transcripts(&instance).iter().map(|it| read(it).contains("last there")).collect();
    endings.sort();
    assert_eq!(endings, [false, true]);
}

#[test]
fn the_memory_index_gets_the_lines_of_both_sides() {
    let (w, app) = project();
    let theirs = write(memory(&w.base, &app), "# Index\n\n- kept\n- dropped here\n- npm\n");
    let ours = memory(&w.launch(&app), &app);
    write(&ours, "# Index\n\n- kept\n- npm\n- added here");
    write(&theirs, "\u{feff}# Index\r\n\r\n- kept\r\n- dropped here\r\n- pnpm\r\n");
    quiet_launch(&w, &app);
    assert_eq!(read(&ours), "# Index\n\n- kept\n- pnpm\r\n- added here");
    assert_eq!(entries(ours.parent().unwrap()), [ours]);
}

#[test]
fn a_restore_merges_the_memory_index_too() {
    let (w, app) = project();
    let index = write(memory(&w.launch(&app), &app), "- both\n- there\n");
    w.run(&w.home, ["--backup", "b.tgz"]).ok();
    write(&index, "- both\n- here\n");
    for _ in 0..2 {
        w.run(&w.home, ["--restore", "b.tgz"]).ok();
        assert_eq!(read(&index), "- both\n- here\n- there\n");
    }
}

#[test]
fn an_edited_file_replaces_its_untouched_copy_and_no_other() {
    let (w, app) = project();
    let theirs = |name: &str| memory(&w.base, &app).with_file_name(name);
    for name in ["untouched.md", "edited.md"] {
        write(theirs(name), "the first version");
    }
    let ours = folder(&w.launch(&app), &app).join("memory");
    write(ours.join("edited.md"), "ours");
    for version in ["the first", "the third"] {
        for name in ["untouched.md", "edited.md"] {
            age(&write(theirs(name), version), DAY);
        }
        assert_eq!(w.run(&app, NO_ARGS).err.contains("edited.from-base.md"), version == "the first");
        let texts: Vec<_> = entries(&ours).iter().map(|file| (name(file).to_owned(), read(file))).collect();
        let expected = [("edited.from-base.md", version), ("edited.md", "ours"), ("untouched.md", version)];
        assert_eq!(texts, expected.map(|(name, text)| (name.into(), text.into())));
    }
}

#[test]
fn trust_and_local_servers_follow_the_base_unless_they_were_changed_here() {
    let (w, app) = project();
    let servers = |a: &str, b: &str| json!({"a": {"command": a}, "b": {"command": b}});
    set_entry(w.base_state(), &app, json!({"mcpServers": servers("1", "1"), "hasTrustDialogAccepted": true}));
    let instance = w.launch(&app);
    set_entry(state(&instance), &app, json!({"mcpServers": servers("1", "ours"), "hasTrustDialogAccepted": true}));
    set_entry(w.base_state(), &app, json!({"mcpServers": servers("2", "2"), "hasTrustDialogAccepted": false}));
    w.run(&app, NO_ARGS).says("the MCP server b");
    assert_eq!(entry(&instance, &app), json!({"mcpServers": servers("2", "ours"), "hasTrustDialogAccepted": false}));

    // A worktree manager may write the entry before it adds the worktree.
    set_entry(w.base_state(), &w.home.join("task"), json!({"hasTrustDialogAccepted": true}));
    quiet_launch(&w, &app);
    let task = w.worktree(&app, "task");
    assert_eq!(entry(&quiet_launch(&w, &task), &task), json!({"hasTrustDialogAccepted": true}));
}

#[test]
fn a_plain_folder_is_trusted_once_one_above_it_is_and_a_repository_is_not() {
    let w = World::new();
    let [notes, year] = ["notes", "notes/2026"].map(|name| w.folder(name));
    w.launch(&year);
    set_entry(state(&w.launch(&notes)), &notes, json!({"hasTrustDialogAccepted": true, "mcpServers": {"own": {}}}));
    assert_eq!(entry(&quiet_launch(&w, &year), &notes), json!({"hasTrustDialogAccepted": true}));
    let clone = w.launch(&w.repo("notes/clone"));
    assert!(!contents(&clone).keys().any(|file| read(file).contains("hasTrustDialogAccepted")));
}

#[test]
fn a_named_task_list_goes_to_the_projects_that_name_it() {
    let (w, app) = project();
    let other = w.repo("other");
    write(app.join(".claude/settings.json"), r#"{"env": {"CLAUDE_CODE_TASK_LIST_ID": "v1.0"}}"#);
    for status in ["open", "completed"] {
        write(w.base.join("tasks/v1-0/1.json"), status);
        assert_eq!(read(w.launch(&app).join("tasks/v1-0/1.json")), status);
    }
    assert!(!w.launch(&other).join("tasks").exists());
    let named = w.command(&other, NO_ARGS).env("CLAUDE_CODE_TASK_LIST_ID", "v1.0").run().call();
    assert!(named.path("CLAUDE_CONFIG_DIR").join("tasks/v1-0/1.json").exists());
}

#[test]
fn a_named_instance_and_one_without_import_take_nothing() {
    let (w, app) = project();
    let usual = w.launch(&app);
    talk(&w.base, &app, 1, &["plain"]);
    assert_eq!(numbers(&w.run(&app, ["--instance", "second"]).call().path("CLAUDE_CONFIG_DIR")), [0; 0]);
    w.config("import = false");
    w.launch(&app);
    w.run(&app, ["--doctor"]).prints("1 conversation of this project only in ~/.claude");
    assert_eq!(numbers(&usual), [0; 0]);
}

#[test]
fn adopt_takes_the_history_of_a_path_that_only_plain_claude_has_known() {
    let (w, app) = project();
    talk(&w.base, &app, 1, &["plain"]);
    write(memory(&w.base, &app), "known");
    let moved = rename(&app, w.home.join("archive/moved"));
    assert_eq!(numbers(&w.launch(&moved)), [0; 0]);
    w.run(&moved, ["--adopt", "~/app"]).ok().prints("1 conversation, 1 memory file");
    assert_eq!(read(memory(&w.launch(&moved), &moved)), "known");
}

#[test]
#[ignore = "needs strace"]
fn with_nothing_new_no_transcript_is_opened() {
    let (w, app) = project();
    talk(&w.base, &app, 1, &["ours"]);
    talk(&w.base, &w.repo("app-two"), 2, &["another project's, under a name like ours"]);
    write(memory(&w.base, &app), "known");
    w.launch(&app);
    prompt(&w.base, &w.home, 1, "elsewhere");
    set_entry(w.base_state(), &w.home, json!({}));
    for shared_files_have_changed in [true, false] {
        let calls =
            w.sh(&app, "strace -e trace=open,openat -o ~/calls claudebox >/dev/null; cat ~/calls").ok().quiet().out;
        assert!(!calls.contains("000.jsonl"), "{calls}");
        assert_eq!(calls.contains("history.jsonl"), shared_files_have_changed, "{calls}");
    }
}

#[test]
fn a_line_of_the_index_keeps_its_meaning() {
    // As it was, here, in the base, and merged.
    let merges = [
        ["#A a #B b", "#A a c #B b", "#A a d #B b", "#A a c d #B b"],
        ["#A a #B b", "#A a #Renamed b", "#A a c #B d b", "#A a c #Renamed d b"],
        ["#A a", "#A a #B b", "#A a c", "#A a c #B b"],
        ["#A ##Run a", "#A ##Run a b", "#A ##Run a #B ##Run a", "#A ##Run a b #B ##Run a"],
        ["``` a ```", "``` a ``` b", "``` a ``` #B ``` c ```", "``` a ``` b #B ``` c ```"],
        ["#Do a b #Done c", "#Do a b d #Done c", "#Do b #Done c a", "#Do b d #Done c a"],
        ["a b c", "c a b", "a b", "a b"],
    ];
    for [before, here, there, merged] in merges.map(|texts| texts.map(|text| text.replace(' ', "\n") + "\n")) {
        let (w, app) = project();
        let theirs = write(memory(&w.base, &app), before);
        let ours = write(memory(&w.launch(&app), &app), here);
        write(theirs, there);
        quiet_launch(&w, &app);
        assert_eq!(read(ours), merged);
    }
}

#[test]
fn memory_that_was_begun_afresh_in_the_base_replaces_none() {
    let (w, app) = project();
    let save =
        |text: &str| ["MEMORY.md", "user.md"].map(|name| write(memory(&w.base, &app).with_file_name(name), text));
    save("old\n");
    let ours = memory(&w.launch(&app), &app);
    remove(w.base.join("projects"));
    save("fresh\n");
    w.launch(&app);
    assert_eq!([read(&ours), read(ours.with_file_name("user.md"))], ["old\nfresh\n", "old\n"]);
}

/// Saves a memory file in the base as Claude does, by putting a new file in its place.
fn save(w: &World, root: &Path, name: &str, text: &str) -> PathBuf {
    let file = memory(&w.base, root).with_file_name(name);
    mkdir(file.parent().unwrap());
    rename(write(w.home.join("new"), text), file)
}

/// The names and texts of the instance's memory files, on one line.
fn remembered(instance: &Path, root: &Path) -> String {
    let files = walk(memory(instance, root).parent().unwrap()).into_iter().filter(|file| file.is_file());
    let mut all: Vec<_> =
        files.map(|it| format!("{}: {}", it.file_name().unwrap().display(), read(&it).trim())).collect();
    all.sort();
    all.join(", ").replace('\n', " ")
}

#[test]
fn an_edit_does_not_bring_an_earlier_projects_memory_to_the_next_at_its_path() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "old\n");
    save(&w, &app, "user.md", "old\n");
    let index = write(memory(&w.launch(&app), &app), "reworded\n");
    write(index.with_file_name("fresh.md"), "never in the base");
    w.launch(&rename(&app, w.home.join("moved")));
    w.repo("app");
    save(&w, &app, "MEMORY.md", "old\nnew\n");
    save(&w, &app, "user.md", "old\nnew\n");
    save(&w, &app, "fresh.md", "new");
    let instance = w.run(&app, NO_ARGS).says("user.md: an earlier project").call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(remembered(&instance, &app), "MEMORY.md: new, fresh.md: new");

    write(memory(&instance, &app).with_file_name("user.md"), "its own");
    w.run(&app, ["--export"]).ok();
    assert!(remembered(&w.base, &app).starts_with("MEMORY.md: old new, "));
    assert!(remembered(&w.base, &app).ends_with("user.md: old new"));
}

#[test]
fn the_memory_of_a_pruned_project_stays_behind_too_until_its_folder_is_begun_afresh() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "old\n");
    let topic = save(&w, &app, "user.md", "old\n");
    w.launch(&app);
    remove(&app);
    w.gc(&["--now"]);
    w.git(&w.folder("app"), "init");
    save(&w, &app, "MEMORY.md", "old\nunsure\n");
    let instance = w.run(&app, NO_ARGS).says("MEMORY.md: an earlier project").call().path("CLAUDE_CONFIG_DIR");
    save(&w, &app, "MEMORY.md", "old\nunsure\nnew\n");
    save(&w, &app, "user.md", "old\nnew\n");
    w.launch(&app);
    assert_eq!(remembered(&instance, &app), "MEMORY.md: new");

    remove(topic.parent().unwrap());
    save(&w, &app, "user.md", "afresh");
    quiet_launch(&w, &app);
    assert_eq!(remembered(&instance, &app), "MEMORY.md: new, user.md: afresh");
}

#[test]
fn what_was_exported_counts_as_taken() {
    let (w, app) = project();
    let instance = w.launch(&app);
    let index = write(memory(&instance, &app), "kept\nwrong\nnpm\n");
    let wrong = write(index.with_file_name("wrong.md"), "wrong");
    write(index.with_file_name("tool.md"), "npm");
    let conversation = talk(&instance, &app, 1, &["removed"]);
    set_entry(state(&instance), &app, json!({"hasTrustDialogAccepted": true, "mcpServers": {"db": {"command": "x"}}}));
    w.run(&app, ["--export"]).ok();

    let withdrawn = json!({"hasTrustDialogAccepted": false, "mcpServers": {}});
    set_entry(state(&instance), &app, withdrawn.clone());
    write(&index, "kept\nnpm\n");
    [wrong, conversation].into_iter().for_each(remove);
    save(&w, &app, "MEMORY.md", "kept\nwrong\npnpm\n");
    save(&w, &app, "tool.md", "pnpm");
    quiet_launch(&w, &app);
    assert_eq!(remembered(&instance, &app), "MEMORY.md: kept pnpm, tool.md: pnpm");
    assert_eq!((numbers(&instance), entry(&instance, &app)), (vec![], withdrawn));
}

#[test]
fn plain_claude_gets_back_the_later_version_of_each_memory_file() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "kept\nwrong\n");
    for name in ["here.md", "there.md"] {
        save(&w, &app, name, "first");
    }
    let index = write(memory(&w.launch(&app), &app), "kept\nright\n");
    write(index.with_file_name("here.md"), "second");
    save(&w, &app, "there.md", "second");
    save(&w, &app, "MEMORY.md", "kept\nwrong\nmore\n");
    w.run(&w.home, ["--uninstall", "--yes"]).ok();
    assert_eq!(remembered(&w.base, &app), "MEMORY.md: kept right more, here.md: second, there.md: second");
}

#[test]
fn a_restore_does_not_bring_back_the_memory_that_was_removed_here() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "kept\nwrong\n");
    save(&w, &app, "wrong.md", "wrong");
    write(w.base.join("plans/calm-otter.md"), "plan");
    append(&talk(&w.base, &app, 1, &["plan it"]), format!("{}\n", json!({"type": "system", "slug": "calm-otter"})));
    let instance = w.launch(&app);
    remove(write(memory(&instance, &app), "kept\n").with_file_name("wrong.md"));
    // As Claude's sweep does.
    [transcript(&instance, &app, 1), instance.join("plans")].into_iter().for_each(remove);
    save(&w, &app, "late.md", "late");
    w.run(&w.home, ["--backup", "b.tgz"]).ok();
    remove(&w.base);
    w.run(&w.home, ["--restore", "b.tgz"]).ok();
    let instance = w.launch(&app);
    assert_eq!(remembered(&instance, &app), "MEMORY.md: kept, late.md: late");
    assert_eq!(read(instance.join("plans/calm-otter.md")), "plan");
}

#[test]
fn a_restore_has_the_editors_last_correction_in_place() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "npm\n");
    save(&w, &app, "tool.md", "npm");
    append(&memory(&w.launch(&app), &app), "own\n");
    save(&w, &app, "MEMORY.md", "pnpm\n");
    save(&w, &app, "tool.md", "pnpm");
    w.run(&w.home, ["--backup", "b.tgz"]).ok();
    remove(&w.base);
    for _ in 0..2 {
        w.run(&w.home, ["--restore", "b.tgz"]).ok();
        assert_eq!(remembered(&w.launch(&app), &app), "MEMORY.md: pnpm own, tool.md: pnpm");
    }
}

#[test]
fn an_export_replaces_nothing_that_the_instance_has_not_had_or_that_another_still_has() {
    let (w, app) = project();
    save(&w, &app, "MEMORY.md", "old\n");
    w.launch(&app);
    w.run(&app, ["--remove"]).ok();
    w.launch(&app);
    save(&w, &app, "MEMORY.md", "old\nlater\n");
    append(&memory(&w.launch(&app), &app), "own\n");
    w.run(&app, ["--export"]).ok();
    assert_eq!(remembered(&w.base, &app), "MEMORY.md: old later own");

    let (w, app) = project();
    save(&w, &app, "tool.md", "npm");
    w.run(&app, ["--instance", "trial", "--import"]).ok();
    let trial = w.run(&app, ["--instance", "trial"]).call().path("CLAUDE_CONFIG_DIR");
    write(memory(&trial, &app).with_file_name("tool.md"), "pnpm");
    w.run(&app, ["--instance", "trial", "--export"]).ok();
    assert!(remembered(&w.base, &app).ends_with(".md: pnpm, tool.md: npm"));
}

#[test]
fn memory_that_was_begun_afresh_after_an_export_replaces_none() {
    let (w, app) = project();
    let own = write(memory(&w.launch(&app), &app).with_file_name("user.md"), "only here");
    w.run(&app, ["--export"]).ok();
    remove(w.base.join("projects"));
    save(&w, &app, "user.md", "fresh");
    w.launch(&app);
    assert_eq!(read(own), "only here");
}

#[test]
fn an_editor_that_stays_open_during_a_rename_is_followed_until_a_stranger_may_have_been_there() {
    let w = World::new();
    let old = w.repo("src/old");
    save(&w, &old, "MEMORY.md", "before\n");
    let instance = w.launch(&old);
    let new = rename(&old, w.home.join("src/new"));
    w.launch(&new);
    talk(&w.base, &old, 1, &["after /clear"]);
    save(&w, &old, "MEMORY.md", "before\nafter\n");
    quiet_launch(&w, &new);
    assert_eq!((numbers(&instance), remembered(&instance, &new)), (vec![1], "MEMORY.md: before after".into()));

    talk(&w.base, &w.repo("src/old"), 2, &["whose?"]);
    remove(&old);
    talk(&w.base, &old, 1, &["and on"]);
    quiet_launch(&w, &new);
    assert_eq!(numbers(&instance), [1]);
    assert!(read(transcript(&instance, &new, 1)).contains("and on"));
    w.command(&new, ["--adopt"]).arg(&old).run().ok();
    assert_eq!(numbers(&instance), [1, 2]);
}

#[test]
fn a_moved_conversation_that_plain_claude_goes_on_with_is_named_once() {
    let (w, app) = project();
    let web = w.repo("web");
    talk(&w.base, &app, 1, &["first"]);
    w.launch(&app);
    w.run(&web, ["--move", &id(1)]).ok();
    talk(&w.base, &app, 1, &["later"]);
    w.run(&app, NO_ARGS).says("claudebox --move").says(&id(1));
    assert_eq!(numbers(&quiet_launch(&w, &app)), [0; 0]);
    w.run(&web, ["--move", &id(1)]).ok();
    assert!(read(transcript(&w.launch(&web), &web, 1)).contains("later"));
}

#[test]
#[ignore = "needs strace"]
fn a_failed_listing_is_told_and_hides_nothing_from_the_next_launch() {
    let (w, app) = project();
    let instance = w.launch(&app);
    talk(&w.base, &app, 1, &["in the editor"]);
    let script = format!("strace -o ../log -P {}/projects -e inject=getdents64:error=EIO claudebox", w.base.display());
    w.sh(&app, &script).ok().says("cannot look for what plain Claude has added");
    assert_eq!(numbers(&instance), [0; 0]);
    w.launch(&app);
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn a_conversation_in_plan_mode_goes_on_with_the_copy_of_its_plan() {
    let (w, app) = project();
    let plan = write(w.base.join("plans/calm-otter.md"), "first draft");
    let attachment = json!({"type": "plan_mode", "planFilePath": plan});
    let record = json!({"type": "attachment", "slug": "calm-otter", "attachment": attachment});
    append(&talk(&w.base, &app, 1, &["plan it"]), format!("{record}\n"));
    let instance = w.launch(&app);
    let copy = instance.join("plans/calm-otter.md");
    assert_eq!(read(&copy), "first draft");
    assert!(read(transcript(&instance, &app, 1)).contains(&json!(copy).to_string()));
}

#[test]
fn new_memory_under_the_old_path_and_the_new_arrives_in_one_launch_and_in_a_backup() {
    for is_restored in [false, true] {
        let (w, app) = project();
        w.launch(&app);
        talk(&w.base, &app, 1, &["remember this"]);
        save(&w, &app, "MEMORY.md", "one\n");
        save(&w, &app, "user.md", "one");
        let new = rename(&app, w.home.join("renamed"));
        if is_restored {
            w.config("import = false");
            w.launch(&new);
        }
        save(&w, &new, "MEMORY.md", "two\n");
        save(&w, &new, "user.md", "two");
        if is_restored {
            w.run(&w.home, ["--backup", "b.tgz"]).ok();
            remove(&w.base);
            w.run(&w.home, ["--restore", "b.tgz"]).ok();
        }
        let memory = remembered(&w.launch(&new), &new);
        assert_eq!(memory, "MEMORY.md: one two, user.from-base.md: two, user.md: one");
    }
}

#[test]
fn a_version_that_an_export_has_set_aside_does_not_come_back() {
    let (w, app) = project();
    save(&w, &app, "tool.md", "first");
    let instance = w.launch(&app);
    let own = write(memory(&instance, &app).with_file_name("tool.md"), "here");
    save(&w, &app, "tool.md", "there");
    w.run(&app, ["--export"]).ok();
    write(own, "corrected");
    w.launch(&app);
    assert_eq!(remembered(&instance, &app), "tool.from-base.md: there, tool.md: corrected");
}

#[test]
fn an_editors_conversation_from_a_worktree_that_no_launch_has_seen_comes_with_its_move_line() {
    let (w, app) = project();
    w.launch(&app);
    talk(&w.base, &w.worktree(&app, "tree"), 1, &["in the editor"]);
    w.git(&app, "worktree remove ../tree");
    w.run(&app, ["--resume", &id(1)]).ok().says(&format!("claudebox --move {}", id(1)));
    w.run(&app, ["--move", &id(1)]).ok();
    assert_eq!(numbers(&quiet_launch(&w, &app)), [1]);
}
