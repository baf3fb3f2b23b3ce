//! Renames and moves that a release began, finished or never saw.

use super::*;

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
    let instance = w.launch(moved);
    w.gc(&["--now"]);
    assert_says(&window.instance, &w.home.join("app"), 1, &["hello", "late"]);
    drop(window);
    assert_eq!(w.launch(moved), instance);
    assert_arrived(&instance, moved, moved);
    assert_says(&instance, moved, 1, &["hello", "late"]);
    assert_eq!(numbers(&instance), [1, 2]);
    w.gc(&["--now"]);
    assert_eq!(statuses(w), ["present"]);
    assert_eq!(roots_found(w, "late"), [moved]);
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
pub fn move_worktrees_under_a_window(w: &World, moves: &[&str]) -> Held {
    let app = w.repo("app");
    let [red, blue] = ["red", "blue"].map(|name| w.worktree(&app, name));
    talk(&w.launch(&blue), &blue, 2, &["blue"]);
    let window = w.hold(&red, &[]);
    talk(&window.instance, &red, 1, &["red"]);
    for paths in moves {
        w.git(&app, &format!("worktree move {paths}"));
    }
    w.launch(&app.join(moves.last().unwrap().split_once(' ').unwrap().1));
    talk(&window.instance, &red, 1, &["late"]);
    window
}

const MOVE: [&str; 1] = ["../red ../green"];
pub const SWAP: [&str; 3] = ["../red ../spare", "../blue ../red", "../spare ../blue"];

#[test]
#[ignore = "needs the released binaries"]
fn a_worktrees_move_or_swap_with_a_window_open_is_finished() {
    for (moves, first, second) in [(&MOVE[..], "green", "blue"), (&SWAP, "blue", "red")] {
        for release in since("0.2.0") {
            let w = world_of(release);
            let window = move_worktrees_under_a_window(&w, moves);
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
}

/// Version 0.1.0 kept no record of worktrees, so their conversations stay under the paths that they had.
#[test]
#[ignore = "needs the released binaries"]
fn worktrees_that_the_first_release_did_not_follow_lose_nothing() {
    for moves in [&MOVE[..], &SWAP] {
        let w = world_of("0.1.0");
        let window = move_worktrees_under_a_window(&w, moves);
        upgrade(&w);
        drop(window);
        let instance = w.launch(&w.home.join("app"));
        assert_says(&instance, &w.home.join("red"), 1, &["red", "late"]);
        assert_says(&instance, &w.home.join("blue"), 2, &["blue"]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_stranger_at_the_old_path_gets_nothing_of_an_unfinished_rename() {
    for release in since("0.2.0") {
        let w = world_of(release);
        let (window, moved) = rename_under_a_window(&w);
        upgrade(&w);
        let stranger = w.repo("app");
        assert_eq!(numbers(&w.launch(&stranger)), [0; 0]);
        drop(window);
        assert_says(&w.launch(&moved), &moved, 1, &["hello", "late"]);
        assert_eq!(history_in(&w.launch(&stranger)), []);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_rename_that_the_release_never_saw_keeps_the_config_dir() {
    for release in RELEASES {
        let w = world_of(release);
        let app = w.repo("app");
        let instance = live_in(&w, &app, &app);
        let moved = rename(app, w.home.join("moved"));
        upgrade(&w);
        assert_eq!(w.launch(&moved), instance);
        assert_arrived(&instance, &moved, &moved);
        assert_eq!(statuses(&w), ["present"]);
    }
}

/// `app` has the original of conversation 2 in the base, and is renamed with no window open. Returns its new root.
fn leave_a_spare(w: &World) -> PathBuf {
    let app = w.repo("app");
    talk(&w.base, &app, 2, &["original"]);
    live_in(w, &app, &app);
    let moved = rename(app, w.home.join("moved"));
    w.launch(&moved);
    assert_eq!(statuses(w), ["present", "trash"]);
    moved
}

#[test]
#[ignore = "needs the released binaries"]
fn a_renames_spare_gives_nothing_back_and_expires() {
    for release in RELEASES {
        let w = world_of(release);
        let moved = leave_a_spare(&w);
        let instance = w.launch(&moved);
        remove(transcript(&instance, &moved, 1));
        upgrade(&w);
        assert_eq!(w.launch(&moved), instance);
        assert_eq!(roots_found(&w, "original"), std::slice::from_ref(&moved));
        assert_eq!(numbers(&w.launch(&w.repo("app"))), [0; 0]);
        assert_eq!(numbers(&w.launch(&rename(moved, w.home.join("again")))), [2]);
        assert_eq!(statuses(&w), ["present", "present", "trash"]);
        w.gc(&["--now"]);
        assert_eq!(statuses(&w), ["present"; 2]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn forgetting_a_renamed_project_erases_its_spare_and_its_originals() {
    for release in RELEASES {
        let w = world_of(release);
        leave_a_spare(&w);
        upgrade(&w);
        w.run(&w.home, ["--forget", "moved", "--yes"]).ok();
        assert_eq!(files_that_hold(&w, "hello"), [] as [PathBuf; 0]);
        assert_eq!(files_that_hold(&w, "\"original\""), [] as [PathBuf; 0]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_moved_conversation_stays_where_it_was_moved_to() {
    for release in since("0.3.0") {
        let w = world_of(release);
        let [wrong, right] = ["wrong", "right"].map(|name| w.repo(name));
        talk(&w.base, &wrong, 1, &["misplaced"]);
        w.launch(&wrong);
        w.run(&w.home, ["--backup", "h.tgz"]).ok();
        w.run(&w.home, ["--move", &id(1), "right"]).ok();
        upgrade(&w);
        w.run(&wrong, ["--import"]).ok();
        w.run(&w.home, ["--restore", "h.tgz"]).ok();
        assert_eq!(numbers(&w.launch(&wrong)), [0; 0]);
        assert_says(&w.launch(&right), &right, 1, &["misplaced"]);
        assert_eq!(roots_found(&w, "misplaced"), [right]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_cd_in_a_window_that_a_release_opened_counts_once_it_has_closed() {
    for release in RELEASES {
        let w = world_of(release);
        let [from, to] = ["from", "to"].map(|name| w.repo(name));
        let window = w.hold(&from, &[]);
        talk(&window.instance, &from, 1, &["before"]);
        relocate(&window.instance, &from, 1, &to);
        talk(&window.instance, &to, 1, &["after"]);
        upgrade(&w);
        assert_eq!(numbers(&w.launch(&to)), [0; 0]);
        drop(window);
        assert_says(&w.launch(&to), &to, 1, &["before", "after"]);
        assert_eq!(numbers(&w.launch(&from)), [0; 0]);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn what_an_editor_added_before_a_rename_arrives_and_a_later_correction_goes_back() {
    let w = world_of("0.3.0");
    let [app, other] = ["app", "other"].map(|name| w.repo(name));
    let index = write(memory(&w.base, &other), "npm\n");
    w.launch(&other);
    w.launch(&app);
    talk(&w.base, &app, 1, &["in the editor"]);
    let moved = rename(&app, w.home.join("moved"));
    w.launch(&moved);
    upgrade(&w);
    assert_eq!(numbers(&w.launch(&moved)), [1]);
    write(memory(&w.launch(&other), &other), "pnpm\n");
    w.run(&other, ["--export"]).ok();
    assert_eq!(read(index), "pnpm\n");
}
