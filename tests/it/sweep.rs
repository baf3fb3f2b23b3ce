//! Claude's sweep: the notice at a launch, and `--keep-history`.

use std::process::Stdio;

use crate::support::history::*;
use crate::support::*;

/// What a launch writes to stderr where that is a terminal.
fn launch_on_terminal(w: &World, cwd: &Path) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut screen = std::fs::File::from(terminal.master);
    let mut keyboard = std::fs::File::from(terminal.slave);
    let mut launch = w.command(cwd, NO_ARGS);
    assert!(launch.stdout(Stdio::null()).stderr(keyboard.try_clone().unwrap()).status().unwrap().success());
    std::io::Write::write_all(&mut keyboard, b"\0").unwrap();
    let mut shown = Vec::new();
    std::io::BufRead::read_until(&mut std::io::BufReader::new(&mut screen), 0, &mut shown).unwrap();
    String::from_utf8(shown).unwrap().trim_end_matches('\0').into()
}

fn with_old_conversation(w: &World, name: &str) -> PathBuf {
    let app = w.repo(name);
    age(&talk(&w.launch(&app), &app, 1, &["long ago"]), DAY * 35);
    app
}

#[test]
fn a_person_is_told_once_a_week_and_a_script_never() {
    let w = World::new();
    let app = with_old_conversation(&w, "app");
    w.run(&app, NO_ARGS).ok().quiet();
    let notice = "claudebox: Claude will soon delete 1 conversation here, at 30 days old; to keep history: \
                  claudebox --keep-history\r\n";
    assert_eq!(launch_on_terminal(&w, &app), notice);
    assert_eq!(launch_on_terminal(&w, &app), "");
    let ours = w.launch(&app).join(".claudebox");
    age(&ours, DAY * 2);
    assert_eq!(launch_on_terminal(&w, &app), "");
    age(&ours, DAY * 8);
    assert_eq!(launch_on_terminal(&w, &app), notice);
}

#[test]
fn ages_are_looked_at_once_a_day_and_after_an_import() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    let file = talk(&instance, &app, 1, &["today"]);
    assert_eq!(launch_on_terminal(&w, &app), "");
    age(&file, DAY * 25);
    assert_eq!(launch_on_terminal(&w, &app), "");
    age(&instance.join(".claudebox"), DAY * 2);
    assert!(launch_on_terminal(&w, &app).contains("--keep-history"));

    let other = w.repo("other");
    age(&talk(&w.base, &other, 2, &["under plain Claude"]), DAY * 29);
    assert!(launch_on_terminal(&w, &other).contains("--keep-history"));
}

#[test]
fn whoever_has_set_the_period_is_not_told() {
    for file in [".claude/settings.json", "app/.claude/settings.local.json", ".claude/remote-settings.json"] {
        let w = World::new();
        let app = with_old_conversation(&w, "app");
        write(w.home.join(file), r#"{"cleanupPeriodDays": 30}"#);
        assert_eq!(launch_on_terminal(&w, &app), "", "{file}");
    }
}

#[test]
fn keep_history_changes_one_key_and_no_other_byte() {
    let w = World::new();
    let file = w.base.join("settings.json");
    w.run(&w.home, ["--keep-history"]).ok().quiet().prints("now keeps conversations for 3650 days");
    assert_eq!(read(&file), "{\n  \"cleanupPeriodDays\": 3650\n}\n");

    let real = rename(&file, w.home.join("dotfiles/settings.json"));
    symlink(&real, w.home.join("middle")).unwrap();
    symlink(w.home.join("middle"), &file).unwrap();
    for (before, after) in [
        ("{ }", "{\n  KEY: 90\n}"),
        (r#"{"z":1.0,"a":{KEY:1}}"#, r#"{KEY: 90,"z":1.0,"a":{KEY:1}}"#),
        ("\u{feff}{\r\n\t\"a\": 1\r\n}\r\n", "\u{feff}{\r\n\tKEY: 90,\r\n\t\"a\": 1\r\n}\r\n"),
        (r#"{"a": 1, KEY :  "7" }"#, r#"{"a": 1, KEY :  90 }"#),
    ] {
        write(&real, before.replace("KEY", "\"cleanupPeriodDays\""));
        w.run(&w.home, ["--keep-history", "90d"]).ok();
        assert_eq!(read(&real), after.replace("KEY", "\"cleanupPeriodDays\""));
    }
    assert!(file.is_symlink());
    assert!(w.home.join("middle").is_symlink());

    w.run(&w.home, ["--keep-history", "9999"]).ok().prints("9999 days, in place of 90");
    w.run(&w.home, ["--keep-history"]).ok().prints("already keeps conversations for 9999 days");
    for age in ["0", "6m", "soon"] {
        w.run(&w.home, ["--keep-history", age]).exits(2);
    }
}

#[test]
fn keep_history_says_what_stands_in_its_way() {
    let w = World::new();
    let file = write(w.base.join("settings.json"), "{,");
    w.run(&w.home, ["--keep-history"]).exits(1).says("settings.json:1");
    write(&file, "{}");
    w.sh(&w.base, "chmod 444 settings.json").ok();
    w.run(&w.home, ["--keep-history"]).exits(1).says("is read-only").says("\"cleanupPeriodDays\": 3650");
    assert_eq!(read(&file), "{}");

    remove(&file);
    w.launch(&w.repo("app"));
    write(w.home.join("app/.claude/settings.json"), r#"{"cleanupPeriodDays": 7}"#);
    write(w.add_account("work").join("remote-settings.json"), r#"{"cleanupPeriodDays": 14}"#);
    w.snapshot("keep_history_overridden", w.run(&w.home.join("app"), ["--keep-history"]).ok());
}

#[test]
fn a_shorter_period_warns_of_what_will_go() {
    let w = World::new();
    let file = write(w.base.join("settings.json"), r#"{"cleanupPeriodDays": 1e5}"#);
    with_old_conversation(&w, "app");
    w.run(&w.home, ["--keep-history"]).ok().prints("already keeps conversations for 100000 days");
    w.run(&w.home, ["--keep-history", "90"]).ok().quiet();
    w.run(&w.home, ["--keep-history", "30"]).ok().says("will soon delete 1 conversation");

    remove(&file);
    symlink(w.home.join("unmounted/settings.json"), &file).unwrap();
    w.run(&w.home, ["--keep-history"]).exits(1).says("a folder that is not there");
}

#[test]
fn every_command_reads_an_age_or_a_day_alike() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    for command in [
        ["--find", "--since"],
        ["--usage", "--since"],
        ["--usage", "--until"],
        ["--gc", "--idle"],
        ["--keep-history", "--"],
    ] {
        let run = |value| w.run(&w.home, [command[0], command[1], value]);
        run("2020-03-01").ok();
        run("600months").ok();
        run("1y 6mo").ok();
        run("6m").exits(2).says("`min` or `mo`");
        run("26-03-01").exits(2).says("expected an age");
    }
    w.run(&w.home, ["--find", "--since", "2999-01-01"]).exits(1);
}
