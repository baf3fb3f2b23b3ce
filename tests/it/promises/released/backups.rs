//! Backups and copied stores.

use super::*;

/// Another home, with copies of the projects that [`fill`] made.
fn new_machine(old: &World) -> World {
    let new = World::new();
    new.sh(&new.home, &format!("cp -a {0}/app {0}/client . && rm -r app/.git/worktrees", old.home.display())).ok();
    new.worktree(&new.home.join("app"), "tree");
    new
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
    for release in since("0.2.0") {
        let old = world_of(release);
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
}

#[test]
#[ignore = "needs the released binaries"]
fn restored_history_still_waits_for_its_clone() {
    for release in since("0.2.0") {
        let old = world_of(release);
        fill(&old);
        old.run(&old.home, ["--backup", "h.tgz"]).ok();
        let new = world_of(release);
        new.command(&new.home, ["--restore"]).arg(old.home.join("h.tgz")).run().ok();
        upgrade(&new);
        new.gc(&["--now"]);
        assert_eq!(statuses(&new), ["waiting"; 3]);
        new.git(&new.home, &format!("clone -q {}", old.home.join("client").display()));
        assert_eq!(numbers(&new.launch(&new.home.join("client"))), [4]);
    }
}
