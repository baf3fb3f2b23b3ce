//! Pruning, and the trash.

use crate::support::history::*;
use crate::support::*;

/// A project with one conversation, and its instance.
fn project(w: &World, name: &str) -> (PathBuf, PathBuf) {
    let dir = w.folder(name);
    let instance = w.launch(&dir);
    talk(&instance, &dir, 1, &["hello"]);
    (dir, instance)
}

fn actions(rows: &[Value]) -> Vec<String> {
    rows.iter().map(|row| format!("{}: {}", row["action"].as_str().unwrap(), row["reason"].as_str().unwrap())).collect()
}

fn trash(w: &World) -> Vec<PathBuf> {
    entries(w.store.join("trash"))
}

fn age_trash(w: &World, days: u32) {
    for entry in trash(w) {
        let (id, time) = name(&entry).split_once('-').unwrap();
        rename(&entry, entry.with_file_name(format!("{id}-{}", time.parse::<u64>().unwrap() - (DAY * days).as_secs())));
    }
}

#[test]
fn a_lost_project_goes_to_the_trash_and_then_expires() {
    let w = World::new();
    let ((lost, instance), (_, present)) = (project(&w, "lost"), project(&w, "present"));
    age(&present, DAY * 1000);
    remove(lost);
    let before = contents(&w.store);
    w.run(&w.home, ["--gc", "--dry-run"]).ok().prints("~/lost   trash").prints("dry run, would be: 1 trashed");
    assert_eq!(contents(&w.store), before);

    w.snapshot("gc_json", w.run(&w.home, ["--gc", "--json"]));
    assert!(!instance.exists());
    assert_eq!(numbers(&trash(&w)[0]), [1]);
    age_trash(&w, 29);
    assert_eq!(actions(&w.gc(&[])), ["keep: in the trash, 1 day left"]);
    w.config("trash-days = 29");
    assert_eq!(actions(&w.gc(&[])), ["delete: expired from the trash"]);
    assert!(trash(&w).is_empty());
    assert!(present.exists());
    w.snapshot("gc_nothing", w.run(&w.home, ["--gc"]));
}

#[test]
fn an_instance_comes_back_with_its_project() {
    for by_launch in [true, false] {
        let w = World::new();
        let (dir, instance) = project(&w, "app");
        let before = contents(&instance.join("projects"));
        remove(&dir);
        w.gc(&[]);
        age_trash(&w, 90);
        mkdir(&dir);
        if by_launch {
            w.run(&dir, NO_ARGS).ok().says("back from the trash");
        } else {
            assert_eq!(actions(&w.gc(&["--now"])), ["restore: its folder is back"]);
        }
        assert_eq!(contents(&instance.join("projects")), before);
        assert!(trash(&w).is_empty());
    }
}

#[test]
fn an_instance_in_use_is_kept() {
    let w = World::new();
    let (dir, instance) = project(&w, "app");
    let held = w.hold(&dir, &[]);
    remove(dir);
    let refused = || {
        assert_eq!(actions(&w.gc(&["--now", "--idle", "0s"])), ["keep: in use"]);
        w.run(&w.home, ["--remove", name(&instance)]).exits(1).says("in use");
        w.run(&w.home, ["--adopt", name(&instance)]).exits(1).says("in use");
    };
    refused();
    let closed = held.child.id();
    drop(held);
    let live = claude_session(&instance, std::process::id(), "interactive");
    refused();

    // What a SIGKILL leaves behind does not count, even if the pid has been reused.
    claude_session(&instance, closed, "bg");
    edit(&live, |session| session["procStart"] = json!("1"));
    if !cfg!(target_os = "linux") {
        remove(live);
    }
    assert_eq!(actions(&w.gc(&[])), ["trash: its folder was deleted"]);
}

#[test]
fn another_host_an_unmounted_disk_and_an_error_all_keep() {
    let w = World::new();
    let kept = |name: &str, change: &dyn Fn(&Path, &Path)| {
        let (dir, instance) = project(&w, name);
        remove(&dir);
        change(&dir, &instance);
        let run = w.run(&w.home, ["--gc", "--now", "--idle", "0s", "--json"]);
        assert_eq!(numbers(&instance), [1]);
        remove(instance);
        format!("exit {:?}, {}\n", run.code.unwrap(), actions(&serde_json::from_str::<Vec<_>>(&run.out).unwrap())[0])
    };
    let verdicts = [
        kept("host", &|_, instance| edit(record(instance), |meta| meta["host"] = json!("laptop"))),
        kept("disk/app", &|_, instance| edit(record(instance), |meta| meta["mount"] = json!(w.home.join("disk")))),
        kept("loop", &|dir, _| symlink(dir, dir).unwrap()).split(": Too many").next().unwrap().to_owned() + "\n",
        kept("foreign", &|_, instance| remove(instance.join(".claudebox"))),
    ];
    w.snapshot("gc_keeps", verdicts.concat());
}

#[test]
fn only_an_explicit_idle_trashes_a_present_project() {
    let w = World::new();
    w.run(&w.home, ["--gc", "--idle", "2962-03-31", "--now"]).exits(2).says("still to come");
    let [(dir, idle), (busy, written), (launched, old)] = ["idle", "written", "launched"].map(|name| project(&w, name));
    [&idle, &written, &old].into_iter().for_each(|instance| age(instance, DAY * 91));
    talk(&written, &busy, 2, &["a long session"]);
    w.launch(&launched);
    // A merge writes to every instance, and is no use of it.
    write(w.base_state(), r#"{"theme": "light"}"#);
    assert!(w.gc(&[]).is_empty());
    assert_eq!(actions(&w.gc(&["--idle", "90d"])), ["trash: idle"]);
    assert_eq!(actions(&w.gc(&[])), ["keep: in the trash, 30 days left"]);
    assert_eq!(numbers(&w.launch(&dir)), [1]);
}

#[test]
fn a_temp_goes_after_a_day_or_at_once_with_now() {
    let w = World::new();
    let launch = |args: &[&str]| w.run(&w.home, args).call().path("CLAUDE_CONFIG_DIR");
    let old = launch(&["--temp"]);
    let recent = launch(&["--temp"]);
    let named = launch(&["--instance", "temp-mine"]);
    let open = w.hold(&w.home, &["--temp"]);
    [&old, &named, &open.instance].into_iter().for_each(|instance| age(instance, DAY * 2));
    w.gc(&[]);
    assert!(!old.exists());
    assert!(recent.exists());
    w.gc(&["--now"]);
    assert!(!recent.exists());
    assert!(named.exists());
    assert!(open.instance.exists());
    assert!(trash(&w).is_empty());
}

#[test]
fn no_deletion_follows_a_link() {
    let w = World::new();
    let precious = [write(w.home.join("outside/file"), "kept"), write(w.base.join("skills/skill"), "kept")];
    let outside = w.home.join("outside");
    for args in [&["--gc", "--now"][..], &["--gc"]] {
        let dir = w.folder("app");
        let call = w.run(&dir, NO_ARGS).call();
        for place in [call.path("CLAUDE_CONFIG_DIR"), call.path("CLAUDEBOX_WINDOW_DIR"), w.store.join("tmp")] {
            _ = symlink(&outside, place.join("0123456789abcdef"));
        }
        remove(dir);
        w.run(&w.home, args).ok();
    }
    symlink(&outside, w.store.join("instances/0123456789abcdef")).unwrap();
    symlink(&outside, w.store.join("trash/0123456789abcdef-1")).unwrap();
    w.run(&w.home, ["--gc", "--now"]).prints("1 deleted");
    assert_eq!(precious.map(read), ["kept", "kept"]);
}

#[test]
fn one_damaged_instance_does_not_stop_the_rest() {
    let w = World::new();
    let projects = ["a", "b", "c"].map(|name| project(&w, name));
    projects.iter().for_each(|(dir, _)| remove(dir));
    write(record(&projects[1].1), "garbage");
    let stray = write(w.store.join("instances/.DS_Store"), "");
    w.run(&w.home, ["--gc"]).exits(1).prints("instance.json").prints("2 trashed");
    assert_eq!(entries(w.store.join("instances")), [stray, projects[1].1.clone()]);
    w.run(&w.home, ["--remove", name(&projects[1].1)]).ok();
    w.run(&w.home, ["--gc", "--now"]).ok().prints("3 deleted");
}

#[test]
fn an_instance_whose_changes_cannot_be_merged_stays() {
    let w = World::new();
    write(w.base_state(), r#"{"firstStartTime": "t"}"#);
    let (dir, instance) = project(&w, "app");
    edit(state(&instance), |state| state["mcpServers"] = json!({"only-here": {}}));
    remove(dir);
    write(w.base_state(), "{torn");
    w.run(&w.home, ["--gc", "--now"]).exits(1).says(".claude.json");
    assert!(instance.exists());
}

#[test]
fn after_remove_the_project_starts_empty_and_can_adopt_its_past() {
    for emptied in [false, true] {
        let w = World::new();
        let app = w.repo("app");
        talk(&w.base, &app, 1, &["in the base"]);
        let instance = w.launch(&app);
        talk(&instance, &app, 2, &["in the instance"]);
        w.snapshot("remove", w.run(&app, ["--remove"]));
        w.gc(if emptied { &["--now"] } else { &[] });
        assert_eq!(numbers(&w.launch(&app)), [0; 0]);
        let adopted = w.run(&app, ["--adopt", name(&instance)]);
        assert_eq!((adopted.code, numbers(&instance)), if emptied { (Some(1), vec![]) } else { (Some(0), vec![1, 2]) });
        w.run(&app, ["--remove", "../x"]).exits(2);
    }
}

#[test]
fn restored_history_is_not_idle_while_a_stranger_has_its_path() {
    let w = World::new();
    let (dir, _) = project(&w, "app");
    w.run(&w.home, ["--backup", "all.tgz"]).ok();
    remove(&w.store);
    remove(&dir);
    w.repo("app");
    w.run(&w.home, ["--restore", "all.tgz"]).ok();
    assert_eq!(actions(&w.gc(&["--idle", "0s"])), ["keep: another project is now at its path"]);
}

fn keep_for(dir: &Path, days: Value) {
    write(dir.join(".claude/settings.json"), json!({"cleanupPeriodDays": days}).to_string());
}

/// A launched project with an imported conversation of this number, and the next as its own. Both are 40 days old.
fn with_old_history(w: &World, name: &str, number: u32) -> (PathBuf, PathBuf) {
    let dir = w.repo(name);
    let original = talk(&w.base, &dir, number, &["imported"]);
    let instance = w.launch(&dir);
    talk(&instance, &dir, number + 1, &["its own"]);
    [original, instance.join("projects")].iter().for_each(|path| age(path, DAY * 40));
    (dir, instance)
}

#[test]
fn a_chosen_period_takes_every_copy_and_leaves_memory_and_prompts() {
    let w = World::new();
    let (app, instance) = with_old_history(&w, "app", 1);
    let belongings =
        [instance.join("file-history").join(id(2)).join("v1"), folder(&instance, &app).join(id(2)).join("x")];
    belongings.iter().for_each(|file| _ = write(file, "old"));
    write(memory(&instance, &app), "known");
    prompt(&instance, &app, 1, "hello");
    age(&instance, DAY * 40);
    age(&talk(&instance, &app, 3, &["recent"]), DAY * 6);
    age(&talk(&w.base, &w.repo("never-launched"), 4, &["plain"]), DAY * 8);
    assert!(w.gc(&["--now"]).is_empty(), "Claude's default is not applied");

    keep_for(&w.home, json!(7));
    let before = contents(&w.base);
    w.run(&w.home, ["--gc", "--dry-run"]).ok().prints(&id(2)).prints("would be: 3 conversations expired");
    assert_eq!(contents(&w.base), before);
    w.run(&w.home, ["--gc"]).ok().prints("1 conversation in ~/.claude older than 7 days");
    assert_eq!([numbers(&w.base), numbers(&w.launch(&app))], [vec![], vec![3]]);
    assert!(belongings.iter().all(|file| !file.exists()));
    assert_eq!((read(memory(&instance, &app)), prompts(&instance)), ("known".into(), vec!["hello".into()]));
}

#[test]
fn the_period_is_the_one_that_claude_would_go_by() {
    for (user, repository, policy, is_kept) in [
        (json!(7), json!(90), None, true),
        (json!(90), json!(7), None, false),
        (json!(7), json!(7), Some(90), true),
        (json!(90), json!(90), Some(7), false),
        (json!(7), json!(0), None, true),
        (json!("7"), json!(7), None, true),
    ] {
        let w = World::new();
        let (app, instance) = with_old_history(&w, "app", 1);
        keep_for(&w.home, user);
        keep_for(&app, repository);
        write(
            w.base.join("remote-settings.json"),
            policy.map_or(json!({}), |it| json!({"cleanupPeriodDays": it})).to_string(),
        );
        w.gc(&[]);
        assert_eq!([numbers(&w.base).len(), numbers(&instance).len()], if is_kept { [1, 2] } else { [0, 0] });
    }
}

#[test]
fn what_is_open_or_has_gone_on_or_has_unreadable_settings_does_not_expire() {
    let w = World::new();
    keep_for(&w.home, json!(7));
    let (continued, instance) = with_old_history(&w, "continued", 1);
    talk(&instance, &continued, 1, &["today"]);
    let (_, open) = with_old_history(&w, "open", 3);
    edit(claude_session(&open, std::process::id(), "interactive"), |session| session["sessionId"] = json!(id(3)));
    let (torn, with_torn_settings) = with_old_history(&w, "torn", 5);
    write(torn.join(".claude/settings.local.json"), "{");
    w.gc(&[]);
    assert_eq!(numbers(&w.base), [1, 3, 5]);
    assert_eq!([instance, open, with_torn_settings].map(|it| numbers(&it)), [vec![1], vec![3, 4], vec![5, 6]]);
}

#[test]
fn what_deleted_projects_have_in_the_base_is_named_and_stays() {
    let w = World::new();
    let [launched, plain, renamed] = ["launched", "plain", "renamed"].map(|name| w.repo(name));
    for (number, cwd) in (1..).zip([&launched, &plain, &plain.join("src"), &renamed, &renamed.join("gone")]) {
        talk(&w.base, cwd, number, &["hello"]);
    }
    [&launched, &renamed].into_iter().for_each(|dir| _ = w.launch(dir));
    [&launched, &plain].into_iter().for_each(remove);
    rename(renamed, w.home.join("new-name"));
    for _ in 0..2 {
        let run = w.run(&w.home, ["--gc", "--now"]).ok().prints("/launched  # 1 conversation, ");
        assert_eq!(run.prints("/plain  # 2 conversations, ").out.matches("claudebox --forget").count(), 2);
    }
    assert_eq!(numbers(&w.base).len(), 5);
    w.run(&w.home, ["--forget", "plain", "--yes"]).ok();
    assert_eq!(w.run(&w.home, ["--gc"]).ok().out.matches("claudebox --forget").count(), 1);
}

#[test]
fn no_period_is_applied_to_what_claude_may_keep_for_longer() {
    let w = World::new();
    keep_for(&w.home, json!(7));
    let (_, ruled) = with_old_history(&w, "ruled", 1);
    w.config("[[project]]\npath = '~/ruled'\nargs = ['--settings=long.json']");
    let (renamed, moved) = with_old_history(&w, "renamed", 3);
    rename(renamed, w.home.join("moved"));
    let desktop = talk(&w.base, &w.repo("desktop"), 5, &["hello"]);
    age(&write(&desktop, read(&desktop).replace(r#""uuid""#, r#""entrypoint":"claude-desktop","uuid""#)), DAY * 40);
    w.gc(&[]);
    assert_eq!([numbers(&ruled), numbers(&moved), numbers(&w.base)], [vec![1, 2], vec![3, 4], vec![1, 3, 5]]);
}
