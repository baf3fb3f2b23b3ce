//! A backup on its way: through pipes, other tars and Ctrl-C, and between machines that spell things differently.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use nix::sys::signal::{SigHandler, Signal, kill};
use nix::unistd::Pid;

use crate::support::history::*;
use crate::support::*;

fn backed_up() -> World {
    let w = World::new();
    let app = w.repo(format!("src/{}", "long-name-".repeat(12)));
    live_in(&w, &app, &app);
    w.run(&w.dir, ["--backup", "b.tgz"]).ok();
    w
}

fn restore(w: &World, file: &Path, more: &[&str]) -> Run {
    w.command(&w.home, ["--restore"]).arg(file).args(more).run()
}

#[test]
fn one_that_was_packed_again_opens() {
    let old = backed_up();
    let repack =
        "mkdir -p outer/x && tar -xzf b.tgz -C outer/x && tar -czf folder.tgz outer && gzip -dc b.tgz > plain.tar";
    old.sh(&old.dir, repack).ok();
    write(old.dir.join("padded.tgz"), [std::fs::read(old.dir.join("b.tgz")).unwrap(), vec![0; 200_000]].concat());
    for name in ["folder.tgz", "plain.tar", "padded.tgz", "outer"] {
        restore(&World::new(), &old.dir.join(name), &[]).ok().prints("Restored: 1 conversation");
    }
    let plain = std::fs::read(old.dir.join("plain.tar")).unwrap();
    let cut = write(old.dir.join("cut.tar"), &plain[..plain.len() - 1024]);
    restore(&World::new(), &cut, &[]).exits(1).says("cut or damaged");
    append(&old.dir.join("padded.tgz"), "rubbish after the padding");
    restore(&World::new(), &old.dir.join("padded.tgz"), &[]).exits(1).says("cut or damaged");
}

#[test]
#[ignore = "needs BusyBox"]
fn busybox_opens_ours_and_we_open_what_it_packs() {
    let old = backed_up();
    symlink(which::which("busybox").unwrap(), old.bin.join("busybox")).unwrap();
    old.sh(&old.dir, "mkdir x && busybox tar -xzf b.tgz -C x && busybox tar -cf again.tar x").ok().quiet();
    restore(&World::new(), &old.dir.join("again.tar"), &[]).ok().prints("Restored: 1 conversation, 1 memory file");
}

#[test]
fn it_goes_through_a_pipe_and_its_report_does_not() {
    let old = backed_up();
    let new = World::new();
    let pipe = format!("claudebox --backup - | HOME={} claudebox --restore -", new.home.display());
    old.sh(&old.home, &pipe).ok().says("Wrote stdout").says("--setup").prints("Restored: 1 conversation");
    assert!(!old.home.join("-").exists());

    write(old.store.join("instances/0123456789abcdef/.claudebox/instance.json"), r#"{"format": 99}"#);
    old.sh(&old.dir, "claudebox --backup - > part.tgz").exits(1);
    restore(&World::new(), &old.dir.join("part.tgz"), &[]).exits(1).says("nothing was restored");
}

#[test]
fn an_interruption_leaves_no_draft() {
    let old = backed_up();
    let noise = std::iter::repeat_with(fastrand::alphanumeric).take(1 << 20).collect::<String>();
    let file = talk(&old.base, &old.repo("big"), 2, &[&noise]);
    // A hole costs no disk, and keeps the backup busy until the signal comes.
    std::fs::File::options().write(true).open(file).unwrap().set_len(20 << 30).unwrap();
    // A signal that is ignored, as under `nohup`, stays so, and it takes another to end the backup.
    for (signal, handler, fatal) in [
        (Signal::SIGINT, SigHandler::SigDfl, Signal::SIGINT),
        (Signal::SIGHUP, SigHandler::SigDfl, Signal::SIGHUP),
        (Signal::SIGHUP, SigHandler::SigIgn, Signal::SIGTERM),
    ] {
        let usb = old.folder("usb");
        let mut command = old.command(&usb, ["--backup", "b.tgz"]);
        // SAFETY: `signal` is async-signal-safe, and neither disposition is a function.
        unsafe { command.pre_exec(move || Ok(nix::sys::signal::signal(signal, handler).map(drop)?)) };
        let mut backup = command.start();
        eventually(|| "a draft".into(), || !entries(&usb).is_empty());
        let pid = Pid::from_raw(backup.id() as i32);
        kill(pid, signal).unwrap();
        if fatal != signal {
            kill(pid, fatal).unwrap();
        }
        assert_eq!(backup.wait().unwrap().signal(), Some(fatal as i32));
        assert_eq!(entries(&usb), [] as [PathBuf; 0]);
    }

    let new = World::new();
    let mut restore = new.command(&new.home, ["--restore", "-"]).stdin(Stdio::piped()).start();
    let mut input = restore.stdin.take().unwrap();
    input.write_all(&old.sh(&old.dir, "gzip -dc b.tgz").ok().out.as_bytes()[..4096]).unwrap();
    eventually(|| "an unpacked file".into(), || !contents(&new.home).is_empty());
    kill(Pid::from_raw(restore.id() as i32), Signal::SIGTERM).unwrap();
    restore.wait().unwrap();
    assert_eq!(entries(&new.home), [] as [PathBuf; 0]);
}

/// A base as Claude on Windows leaves it, with one conversation under a relative path.
fn from_windows(config_dir: &Path, state_file: &Path) {
    let app = Path::new(r"C:\Users\me\src\app");
    append(&talk(config_dir, app, 1, &["hello"]), turn(&id(1), r"c:\Users\me\src\app\sub".as_ref(), "deeper"));
    prompt(config_dir, app, 1, "hello");
    write(memory(config_dir, app), "known");
    let entry = json!({"hasTrustDialogAccepted": true, "mcpServers": {"local": {}}});
    write(state_file, json!({"projects": {"C:/Users/me/src/app": entry}}).to_string());
    talk(config_dir, "some/where".as_ref(), 2, &["relative"]);
}

#[test]
fn windows_and_relative_paths_are_carried_and_a_map_places_them() {
    let old = World::new();
    from_windows(&old.base, &old.base_state());
    old.run(&old.dir, ["--backup", "b.tgz"]).ok().quiet().prints("2 conversations");
    let maps = ["--map", r"C:\Users\me=~", "--map", "some/where=~/plain"];
    for source in [old.dir.join("b.tgz"), old.base.clone()] {
        for is_map_forgotten in [false, true] {
            let new = World::new();
            let app = new.repo("src/app");
            let plain = new.folder("plain");
            if is_map_forgotten {
                restore(&new, &source, &[]).ok().prints("/mnt/c/Users/me/src/app").prints("restore again with --map");
            }
            restore(&new, &source, &maps).ok().quiet();
            let instance = new.launch(&app);
            assert_arrived(&instance, &app, &app);
            assert_eq!(numbers(&instance), [1]);
            assert!(read(transcript(&instance, &app, 1)).contains(app.join("sub").to_str().unwrap()));
            assert_eq!(numbers(&new.launch(&plain)), [2]);
            assert_eq!(instances(&new.store).len(), 2);
        }
    }
}

#[test]
fn what_is_left_out_is_named() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["hello"]);
    talk(&w.base, &app, 2, &[]);
    for name in ["plans/unnamed.md", "usage-data/report.html", "tasks/orphan/1.json"] {
        write(w.base.join(name), "text");
    }
    write(folder(&w.base, &app).join("notes.txt"), "text");
    append(&w.base.join("history.jsonl"), "torn\n");
    write(w.base_state(), r#"{"projects": {"/no/such/folder": {"hasTrustDialogAccepted": true}}}"#);
    let removed = w.repo("removed");
    talk(&w.launch(&removed), &removed, 3, &["removed"]);
    w.run(&removed, ["--remove"]).ok();

    let backup = w.run(&w.dir, ["--backup", "b.tgz"]).ok().says("--remove put it in the trash");
    let restored = restore(&World::new(), &w.base, &[]).ok().says("/no/such/folder");
    for name in [&id(2), "unnamed.md", "usage-data", "orphan", "notes.txt", "history.jsonl"] {
        assert!(backup.err.contains(name), "{name} in {backup}");
        assert!(restored.err.contains(name), "{name} in {restored}");
    }
    assert!(!backup.err.contains(&id(1)), "{backup}");
}

/// Whether a clone with the second remote gets the history that was backed up with the first.
fn is_known_again(then: &str, now: &str, has_common_commit: bool) -> bool {
    let old = World::new();
    let new = World::new();
    let app = old.repo("app");
    old.git(&app, &format!("remote add origin {then}"));
    talk(&old.launch(&app), &app, 1, &["hello"]);
    old.run(&old.dir, ["--backup", "b.tgz"]).ok();
    let origin = if has_common_commit { app } else { new.repo("unrelated") };
    new.git(&new.home, &format!("clone -q {} app", origin.display()));
    new.git(&new.home.join("app"), &format!("remote set-url origin {now}"));
    restore(&new, &old.dir.join("b.tgz"), &[]).ok();
    numbers(&new.launch(&new.home.join("app"))) == [1]
}

#[test]
fn a_remote_is_known_again_over_the_other_protocol() {
    let azure = "git@ssh.dev.azure.com:v3/acme/My%20Shop/api";
    for (then, now) in [
        ("https://dev.azure.com/o/Caf%C3%A9%26/_git/r", "git@ssh.dev.azure.com:v3/o/Caf%C3%A9%26/r"),
        ("https://git.example.com:8443/shop/api", "gitea@git.example.com:shop/api.git"),
        (azure, "https://acme@dev.azure.com/acme/My%20Shop/_git/api"),
        ("https://acme.visualstudio.com/DefaultCollection/My%20Shop/_git/api", azure),
        ("acme@vs-ssh.visualstudio.com:v3/acme/api/api", "https://dev.azure.com/acme/_git/api"),
        ("ssh://git@git.example.com:7999/shop/api.git", "https://git.example.com/scm/SHOP/api.git"),
        ("https://git.example.com/bitbucket/scm/shop/api.git", "git@git.example.com:shop/api.git"),
    ] {
        assert!(is_known_again(then, now, false), "{then} and {now}");
    }
    assert!(!is_known_again(azure, "https://dev.azure.com/acme/Other/_git/api", true));
}

#[test]
fn a_user_a_port_or_a_group_tells_remotes_apart() {
    for (then, now) in [
        ("alice@git.example.com:app.git", "bob@git.example.com:app.git"),
        ("https://git.example.com:8443/t/app", "https://git.example.com/t/app"),
        ("https://git.example.com/acme/scm/tools/app", "https://git.example.com/globex/scm/tools/app"),
    ] {
        assert!(!is_known_again(then, now, false), "{then} and {now}");
        assert!(is_known_again(then, then, false), "{then}");
    }
    assert!(is_known_again("alice@git.example.com:/srv/app", "bob@git.example.com:/srv/app", false));
}

#[test]
fn a_remote_recorded_without_details_still_matches_and_a_tar_may_have_long_padding() {
    let old = World::new();
    let new = World::new();
    for w in [&old, &new] {
        w.git(&w.repo("app"), "remote add origin alice@git.example.com:app.git");
    }
    let app = old.home.join("app");
    talk(&old.launch(&app), &app, 1, &["hello"]);
    old.sh(&old.dir, "claudebox --backup b.tgz && mkdir x && tar -xzf b.tgz -C x").ok();
    edit(old.dir.join("x/claudebox-backup.json"), |it| {
        it["parts"][0]["lineage"]["remotes"].as_array_mut().unwrap().truncate(1);
    });
    old.sh(&old.dir, "tar -cf b.tar x && head -c 4000000 /dev/zero >> b.tar").ok();
    restore(&new, &old.dir.join("b.tar"), &[]).ok();
    assert_eq!(numbers(&new.launch(&new.home.join("app"))), [1]);
}

#[test]
fn an_ssh_alias_takes_the_same_path_and_a_common_commit() {
    let https = "https://github.com/acme/shop";
    assert!(is_known_again("git@github.com-work:acme/shop.git", https, true));
    assert!(is_known_again(https, "work:acme/shop.git", true));
    assert!(is_known_again("https://dev.azure.com/o/P/_git/r", "git@azure-work:v3/o/P/r", true));
    assert!(!is_known_again("work:acme/shop.git", https, false));
    assert!(!is_known_again("work:acme/template.git", https, true));
    assert!(!is_known_again("git@git.one.example:web/site", "git@git.two.example:web/site", true));
}

#[test]
fn a_path_does_not_take_in_the_wider_project_around_it() {
    let w = World::new();
    w.config("[[project]]\npath = '~/c'\nscope = 'path'\n[[project]]\npath = '~/c/a/own'\nscope = 'repo'");
    for (number, name) in [(1, "c/b"), (2, "c/a/own")] {
        let dir = w.repo(name);
        talk(&w.launch(&dir), &dir, number, &["hello"]);
    }
    let run = w.run(&w.home, ["--backup", "a.tgz", "c/a"]).ok().says("the project around that path");
    run.prints("): 1 conversation").prints("~/c/a/own");
    w.run(&w.home, ["--backup", "b.tgz", "c/b"]).exits(1).says("it is a part of the project");
    w.run(&w.home, ["--backup", "c.tgz", "c"]).ok().quiet().prints("2 conversations");
}

#[test]
fn worktrees_that_a_path_misses_are_named() {
    let w = World::new();
    w.config("[[project]]\npath = '~/client'\nscope = 'worktree'");
    let app = w.repo("client/app");
    let outside = w.worktree(&app, "outside");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    let kept = talk(&w.launch(&outside), &outside, 2, &["hello"]);
    w.launch(&w.worktree(&app, "removed"));
    w.git(&app, "worktree remove ../../removed");
    let backup = w.run(&w.home, ["--backup", "b.tgz", "client"]).ok();
    backup.says("/outside: a worktree outside that path").says("/removed: a worktree");
    let forget = w.run(&w.home, ["--forget", "client", "--yes"]).ok();
    forget.prints("~/outside: a worktree outside that path").prints("~/removed: a worktree");
    assert!(kept.exists());
}

#[test]
fn a_swapped_map_is_put_right_or_named() {
    for are_repositories in [true, false] {
        let old = World::new();
        let new = World::new();
        for (number, name) in [(1, "a"), (2, "b")] {
            let dir = if are_repositories { old.repo(name) } else { old.folder(name) };
            talk(&old.launch(&dir), &dir, number, &["hello"]);
        }
        old.sh(&old.home, &format!("cp -a a {0}/x && cp -a b {0}/y", new.home.display())).ok();
        old.run(&old.dir, ["--backup", "b.tgz"]).ok();
        let file = old.dir.join("b.tgz");
        let right = ["--map=~/a=~/x", "--map=~/b=~/y"];
        restore(&new, &file, &["--map=~/a=~/y", "--map=~/b=~/x"]).ok().quiet();
        let corrected = restore(&new, &file, &right).ok();
        if !are_repositories {
            let corrected = corrected.says("x has a copy of 1 of the conversations").says("y has a copy of 1");
            for command in corrected.err.split('`').skip(1).step_by(2) {
                new.sh(&new.home, command).ok();
            }
            restore(&new, &file, &right).ok().quiet();
        }
        assert_eq!(numbers(&new.launch(&new.home.join("x"))), [1]);
        assert_eq!(numbers(&new.launch(&new.home.join("y"))), [2]);
        assert_eq!(instances(&new.store).len(), 2);
    }
}
