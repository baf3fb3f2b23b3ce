//! `--move` and `--forget --conversation`.

use crate::support::history::*;
use crate::support::*;

/// A conversation with a rewind point, a task, a plan, a tool result and a prompt, all of which hold `text`.
fn converse(config_dir: &Path, cwd: &Path, number: u32, text: &str) {
    let file = talk(config_dir, cwd, number, &[text]);
    append(&file, format!("{}\n", json!({"type": "system", "slug": format!("plan-{number}")})));
    write(file.with_extension("").join("tool-results/1.txt"), text);
    write(config_dir.join("file-history").join(id(number)).join("a@v1"), text);
    write(config_dir.join("tasks").join(id(number)).join("1.json"), text);
    write(config_dir.join(format!("plans/plan-{number}.md")), text);
    let paste = json!({"1": {"contentHash": format!("paste{number}")}});
    write(config_dir.join(format!("paste-cache/paste{number}.txt")), text);
    let line =
        json!({"display": text, "pastedContents": paste, "timestamp": number, "project": cwd, "sessionId": id(number)});
    append(&config_dir.join("history.jsonl"), format!("{line}\n"));
}

fn files_with(dir: &Path, text: &str) -> Vec<PathBuf> {
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let found = contents(dir).into_iter().filter(|(_, (bytes, _))| holds(bytes));
    found.map(|(file, _)| file.strip_prefix(dir).unwrap().into()).collect()
}

#[test]
fn a_move_takes_all_that_belongs_to_it_and_a_base_does_not_bring_it_back() {
    let w = World::new();
    let wrong = w.repo("wrong");
    let right = w.repo("right");
    converse(&w.base, &wrong, 1, "misplaced");
    converse(&w.base, &wrong, 2, "at home");
    let old = w.launch(&wrong);
    let before = contents(&w.home);
    w.run(&wrong, ["--move", "00000001", "../right", "--dry-run"]).ok().prints("Would move \"misplaced\" from ~/wrong");
    assert_eq!(contents(&w.home), before);

    w.run(&right, ["--move", "00000001"]).ok().quiet().prints("Moved \"misplaced\" from ~/wrong to ~/right");
    let new = w.launch(&right);
    assert_eq!(files_with(&new, "misplaced").len(), 7);
    assert!(transcript(&new, &right, 1).exists());
    assert!(read(new.join("history.jsonl")).contains(&json!(right).to_string()));
    w.run(&wrong, ["--import"]).ok().prints("nothing new");
    assert_eq!(files_with(&old, "misplaced"), [] as [PathBuf; 0]);
    assert_eq!(files_with(&old, "at home").len(), 7);
    assert_eq!(w.run(&wrong, ["--find", "misplaced", "--json"]).json()[0]["root"], json!(right));
    assert_eq!(w.run(&wrong, ["--resume", &id(1)]).call().path("CLAUDE_CONFIG_DIR"), new);
    w.run(&right, ["--move", &id(1)]).ok().prints("already");

    w.run(&wrong, ["--move", &id(1)]).ok();
    w.gc(&[]);
    assert_eq!(numbers(&old), [1, 2]);
    assert_eq!(numbers(&new), [] as [u32; 0]);
}

#[test]
fn a_move_works_from_a_base_from_a_renamed_project_and_within_a_project() {
    let w = World::new();
    let never_launched = w.repo("plain");
    let app = w.repo("app");
    let tree = w.worktree(&app, "tree");
    converse(&w.base, &never_launched, 1, "first");
    let old = w.repo("old");
    converse(&w.launch(&old), &old, 2, "second");
    let renamed = rename(&old, w.home.join("renamed"));
    w.run(&app, ["--move", &id(1)]).ok();
    w.run(&app, ["--move", &id(2)]).ok().prints("from ~/renamed");
    w.run(&tree, ["--move", &id(2)]).ok();

    let instance = w.launch(&app);
    assert_eq!(transcripts(&instance), [transcript(&instance, &app, 1), transcript(&instance, &tree, 2)]);
    assert_eq!(files_with(&instance, "second").len(), 7);
    assert_eq!(numbers(&w.base), [1]);
    assert_eq!(numbers(&w.launch(&never_launched)), [] as [u32; 0]);
    assert_eq!(numbers(&w.launch(&renamed)), [] as [u32; 0]);
}

#[test]
fn an_open_conversation_is_neither_moved_nor_erased() {
    let w = World::new();
    let app = w.repo("app");
    let other = w.repo("other");
    let instance = w.launch(&app);
    converse(&instance, &app, 1, "open");
    converse(&instance, &app, 2, "closed");
    let session = json!({"pid": std::process::id(), "sessionId": id(1)});
    write(instance.join(format!("sessions/{}.json", std::process::id())), session.to_string());
    w.run(&other, ["--move", &id(1)]).exits(1).says("is open");
    w.run(&other, ["--forget", "--conversation", &id(1), "--yes"]).exits(1).says("is open");
    w.run(&other, ["--move", "0000000"]).exits(1).says("2 conversations");
    w.run(&other, ["--move", "ffff"]).exits(1).says("no conversation");
    w.run(&other, ["--move", &id(2), "typo"]).exits(1).says("not a folder");
    w.run(&other, ["--move", &id(2)]).ok();
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn forgetting_one_erases_every_copy_and_nothing_else() {
    let w = World::new();
    let old = w.repo("old");
    converse(&w.base, &old, 1, "hunter2");
    converse(&w.base, &old, 2, "harmless");
    talk(&w.launch(&old), &old, 1, &["hunter2 here"]);
    talk(&w.base, &old, 1, &["hunter2 there"]);
    w.run(&old, ["--import"]).ok().says("went on in both places");
    let app = rename(&old, w.home.join("app"));
    let instance = w.launch(&app);
    w.run(&app, ["--instance", "copy", "--resume", &id(1)]).ok();
    let branch = transcript(&instance, &app, 3);
    write(&branch, turn(&id(3), &app, "hunter2"));
    let harmless = files_with(&w.home, "harmless");

    w.run(&app, ["--forget", "--conversation", "00000001"]).exits(2).says("--yes");
    w.run(&app, ["--forget", "--conversation", "00000001", "--dry-run"]).ok().prints("1 prompt in ~/.claude/history");
    w.run(&app, ["--forget", "--conversation", "00000001", "--yes"]).ok().prints("begins with the same turns");
    assert_eq!(files_with(&w.home, "hunter2"), [branch.strip_prefix(&w.home).unwrap()]);
    assert_eq!(files_with(&w.home, "harmless"), harmless);
    w.run(&app, ["--forget", "--conversation", &id(1), "--yes"]).exits(1).says("nothing to erase");
    w.run(&app, ["--forget", "--conversation", &id(2), "."]).exits(2);
}

#[test]
fn the_prompts_of_a_swept_conversation_are_erased_by_its_whole_id() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    converse(&instance, &app, 1, "hunter2");
    remove(transcript(&instance, &app, 1));
    w.run(&app, ["--forget", "--conversation", &id(1), "--yes"]).ok();
    assert_eq!(prompts(&instance), [] as [&str; 0]);
}

#[test]
fn a_restore_does_not_undo_a_move_and_an_original_that_goes_on_is_its_holders() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    let original = talk(&w.base, &wrong, 1, &["hello"]);
    let instance = w.launch(&wrong);
    w.run(&w.home, ["--backup", "old.tgz"]).ok();
    w.run(&right, ["--move", &id(1)]).ok();
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet();
    w.run(&wrong, ["--import"]).ok().prints("nothing new");
    assert!(numbers(&instance).is_empty());

    talk(&w.base, &wrong, 1, &["in plain Claude"]);
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(2);
    std::fs::File::open(original).unwrap().set_modified(later).unwrap();
    w.run(&wrong, ["--import"]).ok().prints("nothing new");
    assert_eq!(found(&w, &w.home, &["plain"])[0]["root"], json!(right));
    let resumed_in = w.run(&w.home, ["--resume", &id(1)]).call().path("CLAUDE_CONFIG_DIR");
    assert!(read(transcript(&resumed_in, &right, 1)).contains("in plain Claude"));
}

#[test]
fn a_restore_does_not_bring_a_conversation_back_to_a_folder_that_it_has_left_within_its_project() {
    let w = World::new();
    let app = w.repo("app");
    let docs = w.folder("app/docs");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    w.run(&w.home, ["--backup", "old.tgz"]).ok();
    let file = relocate(&instance, &app, 1, &docs);
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet().prints("nothing new");
    assert_eq!(transcripts(&instance), [file]);
}

#[test]
fn a_move_takes_a_named_instances_copy_along_and_reaches_a_new_project_at_the_old_path() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    talk(&w.launch(&wrong), &wrong, 1, &["hello"]);
    let review = w.run(&wrong, ["--instance", "review", "--resume", &id(1)]).call().path("CLAUDE_CONFIG_DIR");
    talk(&review, &wrong, 1, &["in review"]);
    w.run(&right, ["--move", &id(1)]).ok();
    assert!(numbers(&review).is_empty());
    assert!(read(transcript(&w.launch(&right), &right, 1)).contains("in review"));

    remove(&right);
    w.run(&w.repo("right"), ["--move", &id(1)]).ok().prints("Moved");
    assert_eq!(numbers(&w.launch(&right)), [1]);
}

#[test]
fn forgetting_names_a_fork_in_any_project() {
    let w = World::new();
    for (number, name) in [(1, "parent"), (2, "fork")] {
        let dir = w.repo(name);
        talk(&w.launch(&dir), &dir, number, &["the secret"]);
    }
    w.run(&w.home, ["--forget", "--conversation", &id(1), "--dry-run"]).ok().prints(&id(2));
}

#[test]
fn a_backup_with_more_turns_than_the_moved_conversation_adds_them_where_it_is() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    let file = talk(&w.launch(&wrong), &wrong, 1, &["hello"]);
    let shorter = read(&file);
    talk(&w.launch(&wrong), &wrong, 1, &["on the laptop"]);
    w.run(&w.home, ["--backup", "laptop.tgz"]).ok();
    write(&file, shorter);
    w.run(&right, ["--move", &id(1)]).ok();
    w.run(&w.home, ["--restore", "laptop.tgz"]).ok().quiet();
    assert!(!file.exists());
    assert!(read(transcript(&w.launch(&right), &right, 1)).contains("on the laptop"));
}

#[test]
fn a_restore_brings_nothing_of_a_moved_conversation_back() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    let instance = w.launch(&wrong);
    converse(&instance, &wrong, 1, "SECRET");
    converse(&instance, &wrong, 2, "stays");
    w.run(&w.home, ["--backup", "old.tgz"]).ok();
    w.run(&right, ["--move", &id(1)]).ok();
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet();
    assert_eq!(files_with(&instance, "SECRET"), [""; 0].map(PathBuf::from));
    assert_eq!(files_with(&w.launch(&right), "SECRET").len(), 7);
}

#[test]
fn a_restore_gives_a_conversation_that_was_moved_and_then_swept_to_its_new_project() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    let instance = w.launch(&wrong);
    converse(&instance, &wrong, 1, "SECRET");
    w.run(&w.home, ["--backup", "old.tgz"]).ok();
    w.run(&right, ["--move", &id(1)]).ok();
    let holder = w.launch(&right);
    remove(holder.join("projects"));
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet().prints("Restored: 1 conversation");
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet().prints("Restored: nothing new");
    assert_eq!(files_with(&instance, "SECRET"), [""; 0].map(PathBuf::from));
    assert_eq!(transcripts(&holder), [transcript(&holder, &right, 1)]);
    assert_eq!(found(&w, &w.home, &["SECRET"])[0]["root"], json!(right));
}

#[test]
fn a_copied_base_gives_no_project_the_original_of_what_has_moved_on() {
    let old = World::new();
    let [wrong, right, api] = ["wrong", "right", "api"].map(|name| old.folder(name));
    talk(&old.base, &wrong, 1, &["moved"]);
    talk(&old.base, &api, 2, &["renamed"]);
    talk(&old.base, &wrong, 3, &["stays"]);
    old.launch(&wrong);
    old.launch(&api);
    old.run(&right, ["--move", &id(1)]).ok();
    old.launch(&rename(api, old.home.join("api-v1")));
    old.launch(&old.folder("api"));

    let new = World::new();
    let projects = ["right", "api-v1", "wrong", "api"].map(|name| new.folder(name));
    new.run(&new.home, ["--restore".as_ref(), old.base.as_os_str()]).ok();
    assert_eq!(projects.map(|project| numbers(&new.launch(&project))), [vec![1], vec![2], vec![3], vec![]]);
}

#[test]
fn forgetting_one_erases_tool_results_whose_transcript_is_gone() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    converse(&instance, &app, 1, "SECRET");
    remove(transcript(&instance, &app, 1));
    w.run(&app, ["--forget", "--conversation", &id(1), "--yes"]).ok();
    assert!(!folder(&instance, &app).join(id(1)).exists());
}

#[test]
fn a_move_between_paths_with_one_folder_name_holds_through_an_import_a_restore_and_a_rename() {
    let w = World::new();
    let [wrong, right] = ["my-app", "my_app"].map(|name| w.repo(name));
    talk(&w.base, &wrong, 1, &["hello"]);
    let old = w.launch(&wrong);
    w.run(&w.home, ["--backup", "old.tgz"]).ok();
    w.run(&right, ["--move", &id(1)]).ok();
    w.run(&wrong, ["--import"]).ok().prints("nothing new");
    w.run(&w.home, ["--restore", "old.tgz"]).ok().quiet();
    let shop = rename(right, w.home.join("shop"));
    w.launch(&shop);
    assert!(transcript(&w.launch(&shop), &shop, 1).exists());
    assert!(numbers(&old).is_empty());
}

#[test]
fn two_copies_of_a_moved_conversation_bring_each_prompt_once() {
    let w = World::new();
    let [app, other] = ["app", "other"].map(|name| w.repo(name));
    let window = w.hold(&app, &[]);
    converse(&window.instance, &app, 1, "hello");
    w.launch(&rename(app, w.home.join("renamed")));
    drop(window);
    w.run(&other, ["--move", &id(1)]).ok();
    assert_eq!(prompts(&w.launch(&other)), ["hello"]);
}

#[test]
fn a_move_that_a_backup_holds_up_leaves_the_conversation_in_one_project() {
    let w = World::new();
    let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
    let (from, to) = (w.launch(&wrong), w.launch(&right));
    talk(&from, &wrong, 1, &["hello"]);
    let reading = std::fs::File::open(w.store.join("instances")).unwrap();
    reading.lock_shared().unwrap();
    w.run(&right, ["--move", &id(1)]).exits(1).says("locked by another process");
    assert_eq!((numbers(&w.launch(&wrong)), numbers(&to)), (vec![1], vec![]));
    drop(reading);
    w.run(&right, ["--move", &id(1)]).ok();
    assert_eq!((numbers(&from), numbers(&to)), (vec![], vec![1]));
}
