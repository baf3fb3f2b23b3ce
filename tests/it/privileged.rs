//! Real mounts, namespaces and another user. These need root on Linux.
#![cfg(target_os = "linux")]

use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;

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
        let kept = w.launch(&w.folder("disk/kept"));
        let deleted = w.launch(&w.folder("disk/deleted"));
        remove(w.home.join("disk/deleted"));
        w.gc(&["--now"]);
        drop(disk);
        assert!(w.gc(&["--now", "--idle", "0s"])[0]["reason"].as_str().unwrap().starts_with("offline"));
        assert!(kept.exists());
        assert!(!deleted.exists());
    }
}

#[test]
#[ignore = "needs root"]
fn a_project_whose_disk_has_another_in_its_place_is_kept() {
    let w = World::new();
    let _disk = Mount::tmpfs(&w, w.home.join("disk"));
    let app = w.repo("disk/app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    let other = Mount::tmpfs(&w, w.home.join("disk"));
    assert_eq!(w.gc(&["--now"])[0]["action"], "keep");
    drop(other);
    remove(&app);
    assert_eq!(w.gc(&[])[0]["action"], "trash");
}

#[test]
#[ignore = "needs root"]
fn a_move_across_file_systems_takes_adopt() {
    let w = World::new();
    let app = w.repo("app");
    let disk = Mount::tmpfs(&w, w.home.join("disk"));
    let old = live_in(&w, &app, &app);
    w.sh(&w.home, "mv app disk/").ok();
    let root = disk.1.join("app");
    assert_eq!(
        history_in(&w.run(&root, NO_ARGS).says(&format!("--adopt {}", name(&old))).call().path("CLAUDE_CONFIG_DIR")),
        []
    );
    w.run(&root, ["--adopt", app.to_str().unwrap()]).ok();
    assert_arrived(&w.launch(&root), &root, &root);
    assert!(!old.exists());
}

/// The store is on another file system than the base throughout.
#[test]
#[ignore = "needs root"]
fn a_full_or_read_only_store_still_launches_and_truncates_nothing() {
    let w = World::new();
    let app = w.repo("app");
    let disk = Mount::tmpfs(&w, w.store.clone());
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
    w.run(&w.home, NO_ARGS).exits(1).says("Read-only").says("--plain");
    assert_eq!(kept(), before);

    w.sh(&w.store, "mount -o remount,rw .").ok();
    w.run(&app, NO_ARGS).ok().quiet();
    assert_eq!(read_json(state(&instance))["theme"], "light");
}

#[test]
#[ignore = "needs root"]
fn with_no_room_for_an_import_or_a_move_claude_starts_and_the_history_comes_later() {
    let w = World::new();
    let mut app = w.repo("app");
    let _disk = Mount::tmpfs(&w, w.store.clone());
    talk(&w.base, &app, 1, &["a"]);
    talk(&w.base, &app, 2, &[&"x".repeat(1_100_000)]);
    for size in ["3m", "8m"] {
        let instance =
            w.run(&app, NO_ARGS).says("No space left").says("a later launch").call().path("CLAUDE_CONFIG_DIR");
        assert_eq!(entries(folder(&instance, &app)), [] as [PathBuf; 0]);
        assert!(!w.gc(&["--now"]).iter().any(|row| row["action"] == "delete"));
        w.sh(&w.store, &format!("mount -o remount,size={size} .")).ok();
        assert_eq!(transcripts(&w.launch(&app)), [1, 2].map(|number| transcript(&instance, &app, number)));
        app = rename(app, w.home.join(size));
    }
}

#[test]
#[ignore = "needs root"]
fn the_next_launch_finishes_an_import_or_adoption_that_filled_the_disk() {
    for adopt in [false, true] {
        let w = World::new();
        let app = w.folder("app");
        let old = w.folder("old");
        let _disk = Mount::tmpfs(&w, w.store.clone());
        let instance = w.launch(&app);
        let old_instance = w.launch(&old);
        let (source, cwd, size) = if adopt { (&old_instance, &old, 1_200_000) } else { (&w.base, &app, 2_400_000) };
        append(&talk(source, cwd, 1, &["a"]), "x".repeat(size));
        remove(&old);
        w.run(&app, if adopt { &["--adopt", "../old"][..] } else { &["--import"] }).exits(1).says("No space left");
        w.run(&app, NO_ARGS).ok().says("a later launch");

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
    let app = w.folder("app");
    let hidden = w.folder("closed/app");
    let lost = w.folder("lost");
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
    assert!(hidden_instance.exists());
    assert!(!lost_instance.exists());
    assert!(entries(w.store.join("tmp")).is_empty());
}

#[test]
#[ignore = "needs root"]
fn a_window_from_another_pid_namespace_counts_as_open_until_it_is_cleared() {
    let w = World::new();
    let app = w.folder("app");
    let instance = w.sh(&app, "unshare --pid --fork --mount-proc claudebox").call().path("CLAUDE_CONFIG_DIR");
    remove(app);
    assert_eq!(w.gc(&["--now"])[0]["reason"], "in use");
    w.run(&w.home, ["--windows"]).prints("claudebox --windows --clear");
    w.run(&w.home, ["--windows", "--clear"]).ok().prints("Cleared 1 window");
    assert_eq!(w.gc(&["--now"])[0]["action"], "delete");
    assert!(!instance.exists());
}

/// A launch in a new container that shares the home folder, with `~/src/<project>` at `~/workspace`.
fn in_container(w: &World, project: &str, machine_id: &str) -> std::process::Command {
    let script = format!(
        "echo c{} > /proc/sys/kernel/hostname; [ ! -e /etc/machine-id ] || mount --bind {machine_id} /etc/machine-id; \
         mount --bind src/{project} workspace; mount -t tmpfs none src; cd workspace; exec claudebox",
        fastrand::u32(..)
    );
    let mut command = w.program(w.bin.join("unshare"), &w.home);
    command.args(["-mupf", "--mount-proc", "sh", "-ec", &script]);
    command
}

#[test]
#[ignore = "needs root"]
fn containers_with_different_projects_at_one_path_stay_apart() {
    // Some images have the host's machine id mounted in.
    for machine_id in ["/dev/null", "/etc/machine-id"] {
        let w = World::new();
        let workspace = w.folder("workspace");
        let projects =
            [("a", w.repo("src/a")), ("b", w.repo("src/b")), ("c", w.folder("src/c")), ("d", w.folder("src/d"))];
        let on_host: Vec<_> =
            (0..).zip(&projects).map(|(n, (_, dir))| talk(&w.launch(dir), dir, n, &["host"])).collect();
        let held = projects.each_ref().map(|(project, _)| Held::start(&mut in_container(&w, project, machine_id)));
        (10..).zip(&held).for_each(|(n, held)| _ = talk(&held.instance, &workspace, n, &["inside"]));
        drop(held);
        w.run(&w.home, ["--windows", "--clear"]).ok();
        w.gc(&["--now"]);
        for (n, (project, dir)) in (0..).zip(&projects) {
            let inside = in_container(&w, project, machine_id).run().quiet().call().path("CLAUDE_CONFIG_DIR");
            assert_eq!((numbers(&inside), numbers(&w.launch(dir))), (vec![10 + n], vec![n]));
        }
        assert!(on_host.iter().all(|file| file.exists()));
    }
}

#[test]
#[ignore = "needs root"]
fn a_renamed_machine_stays_itself() {
    let w = World::new();
    let id = write(w.dir.join("machine-id"), "0123456789abcdef0123456789abcdef\n");
    let etc = write(w.dir.join("etc/machine-id"), read(id)).with_file_name("");
    let named = |host: &str, command: &str| {
        w.sh(
            &w.folder("app"),
            &format!(
                "unshare -mu sh -ec 'echo {host} > /proc/sys/kernel/hostname; mount --bind {} /etc; {command}'",
                etc.display()
            ),
        )
    };
    named("before", "claudebox").ok();
    assert_eq!(named("after", "claudebox --list --json").json()[0]["status"], "present");
}

#[test]
#[ignore = "needs root"]
fn without_birth_times_a_rename_gets_the_adopt_line_and_a_new_clone_starts_clean() {
    let w = World::new();
    let _disk = Mount::new(&w, w.home.join("disk"), "-t ramfs none");
    let app = w.repo("disk/app");
    assert!(app.metadata().unwrap().created().is_err());
    let old = live_in(&w, &app, &app);
    w.git(&app, "remote add origin https://example.invalid/app");
    assert_eq!(w.run(&app, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR"), old);
    let moved = rename(&app, w.home.join("disk/moved"));
    assert_eq!(numbers(&w.launch(&w.repo("disk/app"))), [0; 0]);
    remove(&app);
    w.run(&moved, NO_ARGS).says(&format!("--adopt {}", name(&old)));
}

#[test]
#[ignore = "needs root"]
fn root_in_another_users_home_leaves_nothing_of_its_own() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["a"]);
    prompt(&w.base, &app, 1, "a");
    write(w.base_state(), r#"{"firstStartTime": "t", "theme": "dark"}"#);
    let hand_over = || walk(&w.home).iter().for_each(|path| lchown(path, Some(NOBODY), Some(NOBODY)).unwrap());
    hand_over();
    let file = state(&w.launch(&app));
    write(&file, read(&file).replace("dark", "light"));
    let moved = rename(&app, w.home.join("moved"));
    for args in ["", "--temp", "--export", "--install-shim", "--gc", "--remove"] {
        w.run(&moved, args.split_whitespace()).ok();
    }
    let roots: Vec<_> = walk(&w.home).into_iter().filter(|path| path.symlink_metadata().unwrap().uid() == 0).collect();
    assert_eq!((roots, &read_json(w.base_state())["theme"]), (vec![], &json!("light")));
}

#[test]
#[ignore = "needs root"]
fn with_no_second_thread_and_an_unreadable_trash_claude_starts() {
    let w = World::new();
    w.sh(&w.bin, &format!("rm claudebox; cp '{BINARY}' .")).ok();
    let app = w.folder("app");
    (1..=4).for_each(|n| _ = talk(&w.base, &app, n, &["a"]));
    let trash = mkdir(w.store.join("trash"));
    // An id that no other test's processes count against.
    let user = 60_000;
    walk(&w.dir).iter().for_each(|path| lchown(path, Some(user), Some(user)).unwrap());
    std::fs::set_permissions(trash, std::fs::Permissions::from_mode(0o000)).unwrap();
    let mut launch = w.program(w.bin.join("bash"), &app);
    launch.args(["-c", "ulimit -u 1; exec claudebox --exec true"]).uid(user).gid(user);
    launch.run().ok().says("4 conversations");

    std::fs::set_permissions(w.store.join("trash"), std::fs::Permissions::from_mode(0o700)).unwrap();
    for threads in 1..=8 {
        let mut backup = w.program(w.bin.join("bash"), &app);
        backup.args(["-c", &format!("ulimit -u {threads}; exec claudebox --backup ~/backup.tgz")]).uid(user).gid(user);
        backup.run().ok().prints("4 conversations");
    }
}

#[test]
#[ignore = "needs root"]
fn a_backup_that_fills_the_disk_says_so_and_leaves_nothing() {
    let w = World::new();
    let app = w.folder("app");
    let file = talk(&w.launch(&app), &app, 1, &["hello"]);
    let mut rng = fastrand::Rng::with_seed(1);
    append(&file, format!("{}\n", json!({"note": String::from_iter((0..12 << 20).map(|_| rng.alphanumeric()))})));
    let disk = Mount::tmpfs(&w, w.home.join("disk"));
    w.run(&disk.1, ["--backup", "backup.tgz"]).exits(1).says("No space left");
    assert_eq!(entries(&disk.1), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs root"]
fn a_state_file_that_is_mounted_by_itself_is_merged() {
    let w = World::new();
    let on_host = write(w.dir.join("host.json"), r#"{"firstStartTime": "t"}"#);
    w.sh(&w.dir, "touch home/.claude.json && mount --bind host.json home/.claude.json").ok();
    let _mount = Mount(&w, w.base_state());
    for theme in ["a rather long name", "short"] {
        edit(state(&w.launch(&w.home)), |state| state["theme"] = json!(theme));
        w.run(&w.home, NO_ARGS).ok().quiet();
        assert_eq!(read_json(&on_host)["theme"], theme);
    }
    w.sh(&w.dir, "mount -o remount,bind,ro home/.claude.json").ok();
    w.run(&w.home, ["--doctor"]).prints("~/.claude.json is mounted read-only");
}
