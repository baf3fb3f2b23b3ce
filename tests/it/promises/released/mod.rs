//! What the released binaries really write opens whole today, and they leave today's store alone.
//! `.ci/released` builds them.

mod backups;
mod killed;
mod moves;
mod rules;

use crate::support::history::*;
use crate::support::*;

const RELEASES: [&str; 3] = ["0.1.0", "0.2.0", "0.3.0"];

/// The releases that have a feature which came with `first`.
fn since(first: &str) -> impl Iterator<Item = &'static str> {
    RELEASES.into_iter().skip_while(move |release| *release != first)
}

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

/// The root of each row that `--find` has for `word`.
fn roots_found(w: &World, word: &str) -> Vec<PathBuf> {
    found(w, &w.home, &[word]).iter().map(|row| row["root"].as_str().unwrap().into()).collect()
}

fn files_that_hold(w: &World, text: &str) -> Vec<PathBuf> {
    contents(&w.home).into_keys().filter(|file| read(file).contains(text)).collect()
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

#[test]
#[ignore = "needs the released binaries"]
fn a_store_opens_whole() {
    for release in RELEASES {
        let w = world_of(release);
        fill(&w);
        let instance = w.launch(&w.home.join("app"));
        upgrade(&w);
        assert_eq!(statuses(&w), ["present"; 3]);
        assert_eq!(w.gc(&["--now"]), [] as [Value; 0]);
        assert_eq!(w.run(&w.home.join("app"), NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR"), instance);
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
fn a_removed_instance_still_keeps_the_base_from_being_imported() {
    for release in RELEASES {
        for is_trash_emptied in [false, true] {
            let w = world_of(release);
            let app = w.repo("app");
            talk(&w.base, &app, 1, &["original"]);
            assert_eq!(numbers(&w.launch(&app)), [1]);
            w.run(&app, ["--remove"]).ok();
            if is_trash_emptied {
                w.gc(&["--now"]);
            }
            upgrade(&w);
            for _ in 0..2 {
                assert_eq!(numbers(&w.launch(&app)), [0; 0], "trash emptied: {is_trash_emptied}");
            }
            assert_eq!(numbers(&w.base), [1]);
        }
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn what_a_release_removed_and_purged_can_still_be_imported() {
    let w = world_of("0.3.0");
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["original"]);
    w.launch(&app);
    w.run(&app, ["--remove"]).ok();
    w.gc(&["--now"]);
    upgrade(&w);
    assert_eq!(numbers(&w.launch(&app)), [0; 0]);
    w.run(&app, ["--import"]).ok();
    assert_eq!(numbers(&w.launch(&app)), [1]);
}

#[test]
#[ignore = "needs the released binaries"]
fn a_server_that_a_release_did_not_import_is_named_once() {
    let w = world_of("0.3.0");
    let app = w.repo("app");
    live_in(&w, &app, &app);
    write(w.base_state(), json!({"projects": {app.to_str().unwrap(): {"mcpServers": {"later": {}}}}}).to_string());
    upgrade(&w);
    w.run(&app, NO_ARGS).says("claudebox --import");
    w.run(&app, NO_ARGS).quiet();
}

#[test]
#[ignore = "needs the released binaries"]
fn what_was_imported_and_then_deleted_stays_deleted() {
    for release in RELEASES {
        let w = world_of(release);
        let app = w.repo("app");
        talk(&w.base, &app, 1, &["unwanted"]);
        talk(&w.base, &app, 2, &["wanted"]);
        remove(transcript(&w.launch(&app), &app, 1));
        upgrade(&w);
        for _ in 0..2 {
            assert_eq!(numbers(&w.launch(&app)), [2]);
        }
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_window_that_a_release_opened_is_still_open() {
    for release in RELEASES {
        let w = world_of(release);
        let app = w.repo("app");
        let window = w.hold(&app, &[]);
        let conversation = talk(&window.instance, &app, 1, &["hello"]);
        upgrade(&w);
        w.launch(&app);
        assert_eq!(w.run(&w.home, ["--windows", "--json"]).json()[0]["pid"], window.child.id());
        for args in [&["--remove"][..], &["--forget", ".", "--yes"], &["--uninstall", "--yes"]] {
            w.run(&app, args).exits(1);
        }
        remove(&app);
        assert_eq!(w.gc(&["--now"])[0]["action"], "keep");
        assert!(conversation.exists() && window.scratch.exists());
        drop(window);
        assert_eq!(w.gc(&[])[0]["action"], "trash");
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_release_leaves_todays_store_alone() {
    for release in RELEASES {
        for is_migrated in [false, true] {
            let w = if is_migrated { world_of(release) } else { World::new() };
            fill(&w);
            upgrade(&w);
            let [renamed, gone] = ["before", "gone"].map(|name| w.repo(name));
            let instances = [&renamed, &gone].map(|root| live_in(&w, root, root));
            let renamed = rename(renamed, w.home.join("after"));
            w.launch(&renamed);
            remove(gone);
            let stored = || instances.iter().map(|instance| contents(instance)).collect::<Vec<_>>();
            let before = stored();

            switch_to(&w, release);
            // Whether each of these stops or warns is that release's affair.
            for args in [&[][..], &["--gc", "--now", "--idle", "0s"], &["--remove"]] {
                w.run(&renamed, args);
            }
            assert!(stored() == before, "migrated: {is_migrated}");
            upgrade(&w);
            assert_filled(&w);
            assert_eq!(w.launch(&renamed), instances[0]);
            assert_arrived(&instances[0], &renamed, &renamed);
        }
    }
}
