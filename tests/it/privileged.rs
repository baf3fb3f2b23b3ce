//! Real mounts, namespaces and another user. These need root on Linux.
#![cfg(target_os = "linux")]

use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;

use crate::history::history_in;
use crate::moves::{assert_arrived, live_in};
use crate::support::history::*;
use crate::support::*;

const NOBODY: u32 = 65534;

struct Mount<'a>(&'a World, PathBuf);

impl<'a> Mount<'a> {
    fn new(w: &'a World, dir: PathBuf, what: &str) -> Self {
        w.sh(&w.home, &format!("mount {what} {}", mkdir(&dir).display())).ok();
        Self(w, dir)
    }

    fn tmpfs(w: &'a World, dir: PathBuf) -> Self {
        Self::new(w, dir, "-t tmpfs -o size=2m none")
    }

    fn fill(&self) -> PathBuf {
        assert!(std::fs::write(self.1.join("filler"), vec![1; 4 << 20]).is_err());
        self.1.join("filler")
    }
}

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        self.0.sh(&self.0.dir, &format!("umount -l {}", self.1.display()));
    }
}

#[test]
#[ignore = "needs root"]
fn discovery_stops_at_another_device_and_at_a_strangers_repository() {
    let w = World::new();
    let app = w.repo("app");
    let disk = Mount::tmpfs(&w, app.join("disk"));
    assert_eq!(w.info(&disk.1)["root"], json!(disk.1));

    let inside = mkdir(app.join("inside"));
    lchown(app.join(".git"), Some(NOBODY), None).unwrap();
    assert_eq!(w.info(&inside)["root"], json!(inside));
    lchown(&inside, Some(NOBODY), None).unwrap();
    assert_eq!(w.info(&inside)["root"], json!(app));
}

#[test]
#[ignore = "needs root"]
fn a_project_on_an_unmounted_disk_is_kept() {
    for what in ["-t tmpfs none", "--bind source"] {
        let w = World::new();
        w.folder("source");
        let disk = Mount::new(&w, w.home.join("disk"), what);
        let (kept, deleted) = (w.launch(&w.folder("disk/kept")), w.launch(&w.folder("disk/deleted")));
        remove(w.home.join("disk/deleted"));
        w.gc(&["--now"]);
        drop(disk);
        assert!(w.gc(&["--now", "--idle", "0s"])[0]["reason"].as_str().unwrap().starts_with("offline"));
        assert!(kept.exists() && !deleted.exists());
    }
}

#[test]
#[ignore = "needs root"]
fn a_move_across_file_systems_takes_adopt() {
    let w = World::new();
    let (app, disk) = (w.repo("app"), Mount::tmpfs(&w, w.home.join("disk")));
    let old = live_in(&w, &app, &app);
    w.sh(&w.home, "mv app disk/").ok();
    let root = disk.1.join("app");
    assert_eq!(history_in(&w.launch(&root)), []);
    w.run(&root, ["--adopt", app.to_str().unwrap()]).ok();
    assert_arrived(&w.launch(&root), &root, &root);
    assert!(!old.exists());
}

/// The store is on another file system than the base throughout.
#[test]
#[ignore = "needs root"]
fn a_full_or_read_only_store_still_launches_and_truncates_nothing() {
    let w = World::new();
    let (app, disk) = (w.repo("app"), Mount::tmpfs(&w, w.store.clone()));
    write(w.base_state(), r#"{"firstStartTime": "t"}"#);
    talk(&w.base, &app, 1, &["a"]);
    let instance = w.launch(&app);
    w.gc(&[]);
    edit(w.base_state(), |state| (state["theme"], state["bulk"]) = (json!("light"), json!("x".repeat(50_000))));
    let kept = || (history_in(&instance), read(state(&instance)), read(record(&instance)), read(w.base_state()));
    let before = kept();

    let filler = disk.fill();
    assert_eq!(w.run(&app, NO_ARGS).says("No space left").call().path("CLAUDE_CONFIG_DIR"), instance);
    remove(filler);
    w.sh(&w.store, "mount -o remount,ro .").ok();
    assert_eq!(w.run(&app, NO_ARGS).says("Read-only").call().path("CLAUDE_CONFIG_DIR"), instance);
    w.run(&w.home, NO_ARGS).exits(1).says("Read-only");
    assert_eq!(kept(), before);

    w.sh(&w.store, "mount -o remount,rw .").ok();
    w.run(&app, NO_ARGS).ok().quiet();
    assert_eq!(read_json(state(&instance))["theme"], "light");
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_during_an_import_or_a_move_leaves_no_half_made_instance() {
    let w = World::new();
    let (mut app, _disk) = (w.repo("app"), Mount::tmpfs(&w, w.store.clone()));
    talk(&w.base, &app, 1, &["a"]);
    talk(&w.base, &app, 2, &[&"x".repeat(1_200_000)]);
    for (instances, size) in [(0, "3m"), (1, "8m")] {
        w.run(&app, NO_ARGS).exits(1).says("No space left");
        assert_eq!((entries(w.store.join("instances")).len(), entries(w.store.join("tmp")).len()), (instances, 0));
        w.sh(&w.store, &format!("mount -o remount,size={size} .")).ok();
        assert_eq!(numbers(&w.launch(&app)), [1, 2]);
        app = rename(app, w.home.join(size));
    }
}

#[test]
#[ignore = "needs root"]
fn the_next_launch_finishes_an_import_or_adoption_that_filled_the_disk() {
    for adopt in [false, true] {
        let w = World::new();
        let (app, old, _disk) = (w.folder("app"), w.folder("old"), Mount::tmpfs(&w, w.store.clone()));
        let (instance, old_instance) = (w.launch(&app), w.launch(&old));
        let (source, cwd, size) = if adopt { (&old_instance, &old, 1_200_000) } else { (&w.base, &app, 2_400_000) };
        append(&talk(source, cwd, 1, &["a"]), "x".repeat(size));
        remove(&old);
        w.run(&app, if adopt { &["--adopt", "../old"][..] } else { &["--import"] }).exits(1).says("No space left");
        w.run(&app, NO_ARGS).ok().says("cannot finish");

        w.sh(&w.store, "mount -o remount,size=8m .").ok();
        w.run(&app, NO_ARGS).ok().says("1 conversation");
        assert_eq!((numbers(&instance), old_instance.exists()), (vec![1], !adopt));
        w.run(&app, NO_ARGS).ok().quiet();
    }
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_with_unreadable_folders_loses_nothing() {
    let w = World::new();
    // The checkout may be closed to other users.
    w.sh(&w.bin, &format!("rm claudebox claude; cp '{BINARY}' '{}' .", stand_in().display())).ok();
    let (app, hidden, lost) = (w.folder("app"), w.folder("closed/app"), w.folder("lost"));
    let secret = talk(&w.base, &app, 1, &["unreadable"]);
    talk(&w.base, &app, 2, &["readable"]);
    let hand_over = || walk(&w.dir).iter().for_each(|path| lchown(path, Some(NOBODY), Some(NOBODY)).unwrap());
    let close = |path: &Path, mode| std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
    let run = |cwd: &Path, args: &[&str]| w.command(cwd, args).uid(NOBODY).gid(NOBODY).run();
    hand_over();
    close(&secret, 0);

    assert_eq!(numbers(&run(&app, &[]).says(&id(1)).call().path("CLAUDE_CONFIG_DIR")), [2]);
    let [hidden_instance, lost_instance] = [&hidden, &lost].map(|dir| run(dir, &[]).call().path("CLAUDE_CONFIG_DIR"));
    write(lost_instance.join("cache/module/file"), "");
    hand_over();
    close(&lost_instance.join("cache/module"), 0o500);
    close(&lost_instance.join("cache"), 0);
    close(&w.home.join("closed"), 0);
    remove(lost);

    run(&app, &["--list"]).ok().prints("3 instances");
    run(&app, &["--gc", "--now"]).exits(1).prints("Permission denied").prints("1 deleted");
    assert!(hidden_instance.exists() && !lost_instance.exists() && entries(w.store.join("tmp")).is_empty());
}

#[test]
#[ignore = "needs root"]
fn a_window_from_another_pid_namespace_counts_as_open() {
    let w = World::new();
    let app = w.folder("app");
    let instance = w.sh(&app, "unshare --pid --fork --mount-proc claudebox").call().path("CLAUDE_CONFIG_DIR");
    remove(app);
    assert_eq!(w.gc(&["--now"])[0]["reason"], "in use");
    assert!(instance.exists());
}
