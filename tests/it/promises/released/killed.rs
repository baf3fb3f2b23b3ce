//! The first launch after an upgrade, killed before each system call that changes a file.

use super::moves::{SWAP, move_worktrees_under_a_window};
use super::rules::leave_the_rule;
use super::*;

/// strace counts each call by itself, and passes over a name with `?` that this architecture lacks.
const CALLS: &str =
    "?rename renameat2 ?renameat ?link linkat ?symlink symlinkat ?unlink unlinkat ?mkdir mkdirat ?rmdir write";

/// Kills a launch in `cwd` at each step in turn, each time in the store as it is now, and has `check` use what is left.
fn kill_at_each_step(w: &World, cwd: &Path, check: impl Fn()) {
    upgrade(w);
    // The projects stay where they are, since they are known by their inodes.
    w.sh(&w.home, "mkdir ../saved && cp -a .claude* ../saved").ok();
    let mut kills = 0;
    for call in CALLS.split(' ') {
        for nth in 1.. {
            w.sh(&w.home, "rm -rf .claude* && cp -a ../saved/.claude* .").ok();
            let mut strace = w.program(w.bin.join("strace"), cwd);
            strace.args(["-f", "-o", "/dev/null", "-e", &format!("inject={call}:signal=KILL:when={nth}"), "claudebox"]);
            let run = strace.env("THEN", "").run();
            if run.code.is_some() {
                run.ok();
                break;
            }
            println!("killed before {call} number {nth}");
            kills += 1;
            w.expire_locks();
            check();
        }
    }
    assert!(kills > 10, "only {kills} kills landed");
}

/// Renames a project while a window is open, which closes after the release's last launch.
fn leave_a_rename_pending(w: &World) -> PathBuf {
    let old = w.repo("old");
    talk(&w.base, &old, 5, &["original"]);
    live_in(w, &old, &old);
    let window = w.hold(&old, &[]);
    let new = rename(&old, w.home.join("new"));
    talk(&w.launch(&new), &new, 2, &["at the new path"]);
    talk(&window.instance, &old, 1, &["late"]);
    new
}

fn with_a_rename_pending(release: &str) {
    let w = world_of(release);
    let removed = w.repo("removed");
    talk(&w.base, &removed, 3, &["unwanted"]);
    w.launch(&removed);
    w.run(&removed, ["--remove"]).ok();
    let busy = w.repo("busy");
    let window = w.hold(&busy, &[]);
    talk(&window.instance, &busy, 4, &["still open"]);
    let new = leave_a_rename_pending(&w);
    let stranger = w.repo("old");

    kill_at_each_step(&w, &new, || {
        assert_eq!(numbers(&w.launch(&stranger)), [0; 0]);
        let instance = w.launch(&new);
        assert_arrived(&instance, &new, &new);
        assert_says(&instance, &new, 1, &["hello", "late"]);
        assert_eq!(numbers(&instance), [1, 2, 5]);
        assert_eq!(prompts(&instance), ["hello"]);
        assert_eq!(numbers(&w.launch(&removed)), [0; 0]);
        w.gc(&["--now"]);
        assert_eq!(statuses(&w), ["in-use", "present", "present", "present"]);
        assert_eq!(numbers(&window.instance), [4]);
    });
}

#[test]
#[ignore = "needs the released binaries and strace"]
fn with_a_rename_that_0_1_0_left_pending() {
    with_a_rename_pending("0.1.0");
}

#[test]
#[ignore = "needs the released binaries and strace"]
fn with_a_rename_that_0_2_0_left_pending() {
    with_a_rename_pending("0.2.0");
}

#[test]
#[ignore = "needs the released binaries and strace"]
fn with_a_rename_that_0_3_0_left_pending() {
    with_a_rename_pending("0.3.0");
}

#[test]
#[ignore = "needs the released binaries and strace"]
fn with_a_swap_of_worktrees_pending_and_a_project_that_left_its_rule() {
    // Only birth times tell the direction of a swap that 0.2.0 left, and the saved store is a copy.
    for release in since("0.3.0") {
        let w = world_of(release);
        let shop = leave_the_rule(&w, "");
        drop(move_worktrees_under_a_window(&w, &SWAP));
        let [red, blue] = ["red", "blue"].map(|tree| w.home.join(tree));

        kill_at_each_step(&w, &blue, || {
            w.run(&shop, NO_ARGS).exits(2).says("--account");
            let [instance, _] = [&blue, &red].map(|tree| w.launch(tree));
            assert_says(&instance, &blue, 1, &["red", "late"]);
            assert_says(&instance, &red, 2, &["blue"]);
            assert_eq!(numbers(&instance), [1, 2]);
        });
    }
}
