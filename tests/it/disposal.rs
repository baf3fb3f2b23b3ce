//! Nothing is deleted or replaced without grounds, and never through a link.

use crate::support::history::*;
use crate::support::*;

#[test]
fn no_command_deletes_through_a_link() {
    let commands =
        ["purge --all -y", "--forget app -y", "--uninstall -y", "--accounts --remove work", "--gc --now --idle 0s"];
    let links = [
        "plans",
        "projects",
        "file-history",
        "claudebox/backups",
        "claudebox/trash",
        "claudebox/tmp",
        "claudebox/accounts",
    ];
    for (command, link) in commands.into_iter().flat_map(|command| links.map(|link| (command, link))) {
        let w = World::new();
        let app = w.repo("app");
        talk(&w.base, &app, 1, &["hello"]);
        write(w.base.join("file-history").join(id(1)).join("a@v1"), "rewind point");
        w.launch(&w.repo("removed"));
        w.run(&w.home, ["--remove", "removed"]).ok();
        w.launch(&app);
        w.add_account("work");
        let vault = rename(mkdir(w.base.join(link)), w.dir.join("vault"));
        write(vault.join("0123456789abcdef-1.claude.json"), "{}");
        symlink(&vault, w.base.join(link)).unwrap();

        let before = contents(&vault);
        w.run(&w.home, command.split(' '));
        assert_eq!(before.keys().find(|file| !file.exists()), None, "{command}, with {link} a link");
    }
}

#[test]
fn a_copy_that_is_only_a_link_into_the_store_does_not_count() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    symlink(instance.join("projects"), w.base.join("projects")).unwrap();
    w.run(&w.home, ["--uninstall", "--yes"]).exits(1).says("only a link");
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn purge_spares_files_whose_names_only_resemble_claudes() {
    let w = World::new();
    let app = w.repo("app");
    let names = ["feedback-style.md", "daemon-notes.md"];
    names.iter().for_each(|name| _ = write(w.base.join(name), "mine"));
    talk(&w.base, &app, 1, &["hello"]);
    w.run(&w.home, ["purge", "--all", "-y"]).ok();
    assert_eq!(names.map(|name| read(w.launch(&app).join(name))), ["mine"; 2]);
}

#[test]
fn a_backup_replaces_only_a_backup_and_never_with_nothing() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    w.sh(&w.home, "tar -czf ../theirs.tgz app").ok();
    for _ in 0..2 {
        w.run(&w.home, ["--backup", "../ours.tgz"]).ok();
    }
    let files = [w.dir.join("theirs.tgz"), w.dir.join("ours.tgz")];
    let before = files.each_ref().map(modified);
    w.run(&w.home, ["--backup", "../theirs.tgz"]).exits(1).says("not an earlier backup");
    w.run(&w.home, ["--backup", "../ours.tgz", "apq"]).exits(1).says("no project at or under");
    let empty = World::new();
    empty.command(&empty.home, ["--backup"]).arg(&files[1]).run().exits(1).says("no history to back up");
    assert_eq!(files.each_ref().map(modified), before);
}

#[test]
fn uninstalling_spares_an_accounts_folder_of_the_users_own() {
    let mut w = World::new();
    let shared = w.folder("shared");
    let ledger = write(shared.join("accounts/2026/ledger.csv"), "mine");
    w.env.push(("CLAUDEBOX_HOME", shared.into()));
    w.launch(&w.repo("app"));
    w.run(&w.home, ["--uninstall", "--yes"]).ok().prints("Kept ~/shared/accounts");
    assert!(ledger.exists());
}

/// Root can read anything, unless it gives that up.
fn without_privileges(w: &World, args: &str) -> Run {
    let is_root = w.home.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::uid(&it) == 0);
    if !is_root {
        return w.run(&w.home, args.split(' '));
    }
    let mut command = w.program(which::which("setpriv").unwrap(), &w.home);
    command.args(["--bounding-set=-dac_override,-dac_read_search", BINARY]).args(args.split(' ')).run()
}

#[test]
fn what_cannot_be_read_is_named_and_stops_the_command() {
    let w = World::new();
    let old = w.repo("old");
    talk(&w.base, &old, 1, &["hello"]);
    w.launch(&old);
    let instance = w.launch(&rename(old, w.home.join("app")));
    w.add_account("work");
    mkdir(w.store.join("trash"));
    for path in [w.base.join("projects"), w.store.join("accounts"), w.store.join("trash"), record(&instance)] {
        let chmod = |mode: &str| w.program(w.bin.join("chmod"), &w.home).arg(mode).arg(&path).run().ok();
        chmod("0");
        for args in ["--backup ../b.tgz", "--forget app --yes", "--uninstall --yes"] {
            without_privileges(&w, args).exits(1).says("Permission denied");
        }
        chmod("700");
        assert_eq!(numbers(&instance), [1]);
    }
    w.run(&w.home, ["--forget", "app", "--yes"]).ok();
    assert_eq!(numbers(&w.base), [0; 0]);
}
