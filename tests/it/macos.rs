//! What a Mac does differently, staged on any system.

use crate::support::history::*;
use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn without_pid_namespaces_a_containers_session_is_in_use_and_a_reused_pid_is_not() {
    let w = World::new();
    let app = w.repo("app");
    let claudebox = |args: &str| {
        w.sh(&app, &format!("unshare -m sh -c 'mount -t tmpfs none /proc/$$/ns && exec claudebox {args}'"))
    };
    let instance = claudebox("").call().path("CLAUDE_CONFIG_DIR");
    let with_session = |pid: u32, mut session: Value| {
        session["pid"] = json!(pid);
        let file = write(instance.join(format!("sessions/{pid}.json")), session.to_string());
        let run = claudebox("--forget . --dry-run");
        remove(file);
        run
    };
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    with_session(3_999_999, json!({"pidDomain": "linux::pid:[4026532999]"})).exits(1).says("in use");
    with_session(std::process::id(), json!({"startedAt": now})).exits(1).says("in use");
    with_session(std::process::id(), json!({"startedAt": now - DAY.as_millis() as u64})).ok();
}

const COMPOSED: &str = "Caf\u{e9}/app";
const DECOMPOSED: &str = "Cafe\u{301}/app";

/// A conversation and trust, as Claude on macOS records them for a project at [`DECOMPOSED`].
fn work_as_on_a_mac(w: &World, config_dir: &Path) {
    let written = w.home.join(COMPOSED);
    talk(config_dir, &written, 1, &["hello"]);
    let projects = json!({"projects": {written.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    write(state(config_dir), projects.to_string());
}

#[track_caller]
fn assert_claude_finds_it(w: &World, project: &Path) {
    let instance = w.launch(project);
    let written = if cfg!(target_os = "macos") {
        project.to_str().unwrap().replace(DECOMPOSED, COMPOSED).into()
    } else {
        project.to_owned()
    };
    assert!(transcript(&instance, &written, 1).exists(), "{:?}", transcripts(&instance));
    let state: Value = serde_json::from_str(&read(state(&instance))).unwrap();
    assert_eq!(state["projects"][written.to_str().unwrap()]["hasTrustDialogAccepted"], true);
}

#[test]
fn composed_paths_follow_a_move_out_of_a_decomposed_folder() {
    let w = World::new();
    let app = w.repo(DECOMPOSED);
    work_as_on_a_mac(&w, &w.launch(&app));
    assert_claude_finds_it(&w, &rename(&app, w.home.join("moved")));
}

#[test]
fn a_backup_or_a_config_dir_is_restored_to_a_folder_in_either_form() {
    let old = World::new();
    let app = old.repo(DECOMPOSED);
    work_as_on_a_mac(&old, &old.launch(&app));
    old.run(&old.home, ["--backup", "backup.tgz"]).ok();
    let config_dir = old.folder("copy/.claude");
    work_as_on_a_mac(&old, &config_dir);
    for source in [old.home.join("backup.tgz"), config_dir] {
        for form in [COMPOSED, DECOMPOSED] {
            let new = World::new();
            new.git(&new.home, &format!("clone -q {} {form}", app.display()));
            let map = format!("{}={}", old.home.display(), new.home.display());
            new.run(&new.home, ["--restore", source.to_str().unwrap(), "--map", &map]).ok();
            assert_claude_finds_it(&new, &new.home.join(form));
        }
    }
}

/// Leaves Finder's file in every folder, and an attribute file beside every entry.
fn litter(top: &Path) {
    for path in walk(top).into_iter().filter(|path| path != top) {
        write(path.with_file_name(format!("._{}", name(&path))), "attributes");
        if path.is_dir() && !path.is_symlink() {
            write(path.join(".DS_Store"), "view");
        }
    }
    write(top.join(".DS_Store"), "view");
}

#[test]
fn what_finder_leaves_behind_changes_no_commands_answer() {
    let w = World::new();
    let app = w.repo("app");
    w.add_account("work");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    w.launch(&w.folder("removed"));
    w.run(&w.home.join("removed"), ["--remove"]).ok();
    let commands = [
        "--gc",
        "--list --paths",
        "--find hello",
        "--doctor",
        "--accounts",
        "--windows",
        "--uninstall --dry-run",
        "--exec true",
    ];
    let answers = || commands.map(|command| w.run(&app, command.split(' ')).to_string());
    let before = answers();
    litter(&w.base);
    assert_eq!(answers(), before);

    w.run(&app, ["--backup", "../backup.tgz"]).ok().quiet().prints("1 conversation");
    let moved = rename(&app, w.home.join("moved"));
    assert_eq!(numbers(&w.launch(&moved)), [1]);
    w.run(&moved, ["--uninstall", "--yes"]).ok().quiet();
    assert!(!w.store.exists(), "{:?}", walk(&w.store));
}

#[test]
fn deleting_an_account_ends_its_login_and_no_other_or_says_that_it_remains() {
    for command in [&["--accounts", "--remove", "work"][..], &["--uninstall", "--yes"]] {
        let w = World::new();
        let account = w.add_account("work");
        w.config("[[project]]\npath = '/'\nbase = '~/.claude-other'");
        w.script(&w.bin.join("claude"), r#"echo "$* in $CLAUDE_SECURESTORAGE_CONFIG_DIR" >> ~/ran"#);
        w.run(&w.home, command).ok().quiet();
        assert_eq!(read(w.home.join("ran")), format!("auth logout in {}\n", account.display()));
        assert!(!account.exists());

        let w = World::new();
        let account = w.add_account("work");
        w.script(&w.bin.join("claude"), "exit 1");
        w.run(&w.home, command).ok().says("work is not logged out").says("remains in the Keychain");
        assert!(!account.exists());
    }
}
