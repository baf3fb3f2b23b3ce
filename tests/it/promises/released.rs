//! What the released binaries really write opens whole today, and the last of them reads what today's
//! writes. `.ci/released` builds them.

use crate::support::history::*;
use crate::support::*;

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];
const LAST: &str = RELEASES[1];

fn switch_to(w: &World, release: &str) {
    println!("with {release}");
    let binary = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("target/released/claudebox-{release}"));
    install(w, &binary.canonicalize().expect("run these tests with .ci/released"));
}

fn upgrade(w: &World) {
    install(w, BINARY.as_ref());
}

fn install(w: &World, binary: &Path) {
    remove(w.bin.join("claudebox"));
    symlink(binary, w.bin.join("claudebox")).unwrap();
}

fn world_of(release: &str) -> World {
    let w = World::new();
    switch_to(&w, release);
    w
}

fn statuses(w: &World) -> Vec<String> {
    let rows = w.run(&w.home, ["--list", "--json"]).json();
    let mut statuses: Vec<_> =
        rows.as_array().unwrap().iter().map(|row| row["status"].as_str().unwrap().into()).collect();
    statuses.sort();
    statuses
}

#[track_caller]
fn assert_says(instance: &Path, cwd: &Path, number: u32, turns: &[&str]) {
    let text = read(transcript(instance, cwd, number));
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let said: Vec<_> = records.filter_map(|record| Some(record["message"]["content"].as_str()?.to_owned())).collect();
    assert_eq!(said, turns);
}

fn launch_named(w: &World, cwd: &Path) -> PathBuf {
    w.run(cwd, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR")
}

const OWN_FILE: &str = "agent-memory/reviewer/MEMORY.md";

/// `app` has all kinds of history, a worktree and a named instance, and `client` has an isolated file.
fn fill(w: &World) {
    w.config("[[project]]\npath = '~/client'\nisolate = ['agent-memory']");
    let app = w.repo("app");
    let tree = w.worktree(&app, "tree");
    let instance = live_in(w, &app, &app);
    write(instance.join("file-history").join(id(1)).join("a@v1"), "rewind point");
    talk(&w.launch(&tree), &tree, 2, &["in the worktree"]);
    talk(&launch_named(w, &app), &app, 3, &["named"]);
    let client = w.repo("client");
    let instance = w.launch(&client);
    talk(&instance, &client, 4, &["for the client"]);
    write(instance.join(OWN_FILE), "private");
}

#[track_caller]
fn assert_filled(w: &World) {
    let [app, tree, client] = ["app", "tree", "client"].map(|name| w.home.join(name));
    let instance = w.launch(&app);
    assert_arrived(&instance, &app, &app);
    assert_eq!(numbers(&instance), [1, 2]);
    assert_eq!(read(instance.join("file-history").join(id(1)).join("a@v1")), "rewind point");
    assert_says(&instance, &tree, 2, &["in the worktree"]);
    assert_says(&launch_named(w, &app), &app, 3, &["named"]);
    assert_eq!(numbers(&w.launch(&client)), [4]);
    assert!(!w.base.join(OWN_FILE).exists());
    assert!(!instance.join(OWN_FILE).exists());
}

/// Another home, with copies of the projects that [`fill`] made.
fn new_machine(old: &World) -> World {
    let new = World::new();
    new.sh(&new.home, &format!("cp -a {0}/app {0}/client . && rm -r app/.git/worktrees", old.home.display())).ok();
    new.worktree(&new.home.join("app"), "tree");
    new
}

#[test]
#[ignore = "needs the released binaries"]
fn a_store_opens_whole() {
    for release in RELEASES {
        let w = world_of(release);
        fill(&w);
        upgrade(&w);
        assert_eq!(statuses(&w), ["present"; 3]);
        assert_eq!(w.gc(&["--now"]), [] as [Value; 0]);
        w.run(&w.home.join("app"), NO_ARGS).ok().quiet();
        assert_filled(&w);
        assert_eq!(read(w.launch(&w.home.join("client")).join(OWN_FILE)), "private");
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn an_isolated_file_stays_private_when_its_project_has_left_the_rule() {
    for release in RELEASES {
        let w = world_of(release);
        fill(&w);
        let moved = rename(w.home.join("client"), w.home.join("former"));
        upgrade(&w);
        assert_eq!(read(w.launch(&moved).join(OWN_FILE)), "private");
        assert!(!w.launch(&w.home.join("app")).join(OWN_FILE).exists());
        assert!(!w.base.join(OWN_FILE).exists());
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn the_trash_keeps_its_meaning() {
    for release in RELEASES {
        let w = world_of(release);
        let [lost, removed] = ["lost", "removed"].map(|name| w.repo(name));
        live_in(&w, &lost, &lost);
        let id = name(&live_in(&w, &removed, &removed)).to_owned();
        w.run(&removed, ["--remove"]).ok();
        let away = rename(&lost, w.dir.join("far/away"));
        w.gc(&[]);
        upgrade(&w);
        assert_eq!(statuses(&w), ["trash"; 2]);
        assert_arrived(&w.launch(&rename(away, &lost)), &lost, &lost);
        assert_eq!(numbers(&w.launch(&removed)), [0; 0]);
        w.run(&removed, ["--adopt", &id]).ok();
        assert_arrived(&w.launch(&removed), &removed, &removed);
    }
}

/// Renames `app` with a window open, launches at the new path, and lets the window say more.
fn rename_under_a_window(w: &World) -> (Held, PathBuf) {
    let app = w.repo("app");
    live_in(w, &app, &app);
    let window = w.hold(&app, &[]);
    let moved = rename(&app, w.home.join("moved"));
    talk(&w.launch(&moved), &moved, 2, &["at the new path"]);
    talk(&window.instance, &app, 1, &["late"]);
    (window, moved)
}

#[track_caller]
fn assert_rename_finishes(w: &World, window: Held, moved: &Path) {
    w.gc(&["--now"]);
    assert_eq!(numbers(&window.instance), [1]);
    drop(window);
    let instance = w.launch(moved);
    assert_arrived(&instance, moved, moved);
    assert_says(&instance, moved, 1, &["hello", "late"]);
    assert_eq!(numbers(&instance), [1, 2]);
    w.gc(&["--now"]);
    assert_eq!(statuses(w), ["present"]);
}

#[test]
#[ignore = "needs the released binaries"]
fn a_rename_with_a_window_open_is_finished() {
    for release in RELEASES {
        let w = world_of(release);
        let (window, moved) = rename_under_a_window(&w);
        upgrade(&w);
        assert_rename_finishes(&w, window, &moved);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn an_unfinished_rename_survives_another() {
    for release in RELEASES {
        let w = world_of(release);
        let (window, moved) = rename_under_a_window(&w);
        upgrade(&w);
        assert_rename_finishes(&w, window, &rename(moved, w.home.join("again")));
    }
}

/// Conversation 1 is in the worktree `red`, which has a window, and 2 is in `blue`. They are moved as
/// `moves` says, a launch sees that, and the window says more.
fn move_worktrees_under_a_window(w: &World, moves: &[&str]) -> Held {
    let app = w.repo("app");
    let [red, blue] = ["red", "blue"].map(|name| w.worktree(&app, name));
    talk(&w.launch(&red), &red, 1, &["red"]);
    talk(&w.launch(&blue), &blue, 2, &["blue"]);
    let window = w.hold(&red, &[]);
    for paths in moves {
        w.git(&app, &format!("worktree move {paths}"));
    }
    w.launch(&app.join(moves.last().unwrap().split_once(' ').unwrap().1));
    talk(&window.instance, &red, 1, &["late"]);
    window
}

const MOVE: [&str; 1] = ["../red ../green"];
const SWAP: [&str; 3] = ["../red ../spare", "../blue ../red", "../spare ../blue"];

#[test]
#[ignore = "needs the released binaries"]
fn a_worktrees_move_or_swap_with_a_window_open_is_finished() {
    for (moves, first, second) in [(&MOVE[..], "green", "blue"), (&SWAP, "blue", "red")] {
        let w = world_of(LAST);
        let window = move_worktrees_under_a_window(&w, moves);
        assert!(read_json(record(&window.instance))["pending"][0]["checkouts"].is_array());
        upgrade(&w);
        w.launch(&w.home.join(first));
        drop(window);
        let [instance, _] = [first, second].map(|tree| w.launch(&w.home.join(tree)));
        assert_says(&instance, &w.home.join(first), 1, &["red", "late"]);
        assert_says(&instance, &w.home.join(second), 2, &["blue"]);
        assert_eq!(numbers(&instance), [1, 2], "after {moves:?}");
        w.run(&w.home.join("app"), NO_ARGS).ok().quiet();
    }
}

/// Version 0.1.0 kept no record of worktrees, so their conversations stay under the paths that they had.
#[test]
#[ignore = "needs the released binaries"]
fn worktrees_that_the_first_release_did_not_follow_lose_nothing() {
    for moves in [&MOVE[..], &SWAP] {
        let w = world_of(RELEASES[0]);
        let window = move_worktrees_under_a_window(&w, moves);
        upgrade(&w);
        drop(window);
        let instance = w.launch(&w.home.join("app"));
        assert_says(&instance, &w.home.join("red"), 1, &["red", "late"]);
        assert_says(&instance, &w.home.join("blue"), 2, &["blue"]);
    }
}

/// A limit on the size of a file stops the import at its second conversation. Returns the project.
fn interrupt_an_import(w: &World) -> PathBuf {
    let app = w.repo("app");
    let instance = w.launch(&app);
    talk(&w.base, &app, 1, &["short"]);
    talk(&w.base, &app, 2, &[&"long ".repeat(100_000)]);
    assert_ne!(w.sh(&app, "ulimit -f 100; exec claudebox --import").code, Some(0));
    assert!(!numbers(&instance).contains(&2));
    app
}

#[test]
#[ignore = "needs the released binaries"]
fn an_interrupted_import_is_finished() {
    for release in RELEASES {
        let w = world_of(release);
        let app = interrupt_an_import(&w);
        upgrade(&w);
        let instance = w.launch(&app);
        assert_eq!(numbers(&instance), [1, 2]);
        assert_eq!(read(transcript(&instance, &app, 2)), read(transcript(&w.base, &app, 2)));
        w.run(&app, NO_ARGS).ok().quiet();
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_copied_store_restores() {
    for release in RELEASES {
        let old = world_of(release);
        fill(&old);
        let new = new_machine(&old);
        new.command(&new.home, ["--restore"]).arg(&old.store).run().ok();
        assert_filled(&new);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_backup_restores_and_can_be_replaced() {
    let old = world_of(LAST);
    fill(&old);
    talk(&old.base, &old.folder("plain"), 5, &["only in the base"]);
    old.run(&old.home, ["--backup", "h.tgz"]).ok();
    let new = new_machine(&old);
    let plain = new.folder("plain");
    rename(old.home.join("h.tgz"), new.home.join("h.tgz"));
    new.run(&new.home, ["--restore", "h.tgz"]).ok();
    assert_filled(&new);
    assert_says(&new.launch(&plain), &plain, 5, &["only in the base"]);
    new.run(&new.home, ["--backup", "h.tgz"]).ok();
}

#[test]
#[ignore = "needs the released binaries"]
fn restored_history_still_waits_for_its_clone() {
    let old = world_of(LAST);
    fill(&old);
    old.run(&old.home, ["--backup", "h.tgz"]).ok();
    let new = world_of(LAST);
    new.command(&new.home, ["--restore"]).arg(old.home.join("h.tgz")).run().ok();
    upgrade(&new);
    new.gc(&["--now"]);
    assert_eq!(statuses(&new), ["waiting"; 3]);
    new.git(&new.home, &format!("clone -q {}", old.home.join("client").display()));
    assert_eq!(numbers(&new.launch(&new.home.join("client"))), [4]);
}

#[test]
#[ignore = "needs the released binaries"]
fn the_last_release_opens_todays_store() {
    let w = World::new();
    fill(&w);
    switch_to(&w, LAST);
    assert_eq!(statuses(&w), ["present"; 3]);
    w.run(&w.home.join("app"), NO_ARGS).ok().quiet();
    assert_filled(&w);
    assert_eq!(read(w.launch(&w.home.join("client")).join(OWN_FILE)), "private");
}

#[test]
#[ignore = "needs the released binaries"]
fn the_last_release_finishes_todays_rename_and_import() {
    let w = World::new();
    let (window, moved) = rename_under_a_window(&w);
    switch_to(&w, LAST);
    assert_rename_finishes(&w, window, &moved);

    let w = World::new();
    let app = interrupt_an_import(&w);
    switch_to(&w, LAST);
    assert_eq!(numbers(&w.launch(&app)), [1, 2]);
}

#[test]
#[ignore = "needs the released binaries"]
fn the_last_release_reads_todays_record_of_moved_worktrees() {
    for moves in [&MOVE[..], &SWAP] {
        let w = World::new();
        let window = move_worktrees_under_a_window(&w, moves);
        switch_to(&w, LAST);
        assert_eq!(statuses(&w), ["in-use"]);
        drop(window);
        assert_eq!(statuses(&w), ["present"]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn the_last_release_restores_todays_backup() {
    let today = World::new();
    fill(&today);
    today.run(&today.home, ["--backup", "h.tgz"]).ok();
    let other = new_machine(&today);
    switch_to(&other, LAST);
    other.command(&other.home, ["--restore"]).arg(today.home.join("h.tgz")).run().ok();
    assert_filled(&other);
}
