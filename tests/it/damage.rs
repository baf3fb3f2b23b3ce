//! Garbage, nothing, too much or a FIFO, in place of each file that we read.

use crate::support::history::*;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Damage {
    Garbage,
    Empty,
    Deep,
    Huge,
    Fifo,
}

const ALL: [Damage; 5] = [Damage::Garbage, Damage::Empty, Damage::Deep, Damage::Huge, Damage::Fifo];

impl Damage {
    fn put(self, w: &World, file: &Path) {
        _ = std::fs::remove_file(file);
        match self {
            Self::Garbage => _ = write(file, b"\x00\xff\x1b[2J{\"a\":\n\xc3"),
            Self::Empty => _ = write(file, ""),
            Self::Deep => _ = write(file, "{\"a\":[".repeat(10_000)),
            Self::Huge => std::fs::File::create(write(file, "")).unwrap().set_len(8 << 30).unwrap(),
            Self::Fifo => _ = w.program(w.bin.join("mkfifo"), &mkdir(file.parent().unwrap())).arg(file).run().ok(),
        }
    }
}

/// Runs with its memory capped. It must end by itself, with this exit code.
#[track_caller]
fn capped(w: &World, cwd: &Path, args: &str, code: i32) -> Run {
    let cap = if cfg!(target_os = "linux") { "ulimit -v 200000;" } else { "" };
    let run = w.sh(cwd, &format!("{cap} THEN= exec claudebox {args}"));
    assert_eq!(run.code, Some(code), "{args}: {run}");
    assert!(!run.err.contains("panicked"), "{args}: {run}");
    assert!(!run.to_string().contains('\x1b'), "{args}: {run}");
    run
}

const LAUNCH: &str = "";
const INFO: &str = "--info";
const LIST: &str = "--list";
const WINDOWS: &str = "--windows";
const IMPORT: &str = "--import --dry-run";
const EXPORT: &str = "--export --dry-run";
const DOCTOR: &str = "--doctor";
const GC_DRY_RUN: &str = "--gc --dry-run";
const GC: &str = "--gc";
/// In the order of running: those that only read come before those that may mend the file.
const COMMANDS: [&str; 9] = [INFO, LIST, WINDOWS, GC_DRY_RUN, IMPORT, EXPORT, LAUNCH, DOCTOR, GC];

/// What [`COMMANDS`] make of a damaged file. Those that are not listed exit 0.
#[derive(Clone, Copy, Default)]
struct Expected {
    exit_1: &'static [&'static str],
    exit_2: &'static [&'static str],
    /// Not run, since the outcome depends on the kind of damage.
    skipped: &'static [&'static str],
    launch_names_the_file: bool,
}

impl Expected {
    fn failing(exit_1: &'static [&'static str]) -> Self {
        Self { exit_1, ..Self::default() }
    }

    fn named_by_the_launch(self) -> Self {
        Self { launch_names_the_file: true, ..self }
    }

    fn code(self, command: &str) -> i32 {
        if self.exit_2.contains(&command) { 2 } else { self.exit_1.contains(&command).into() }
    }
}

/// Damages the file that `pick` chooses, and runs [`COMMANDS`].
#[track_caller]
fn try_all(expected: Expected, pick: impl Fn(&World, &Path, &Path) -> PathBuf) {
    for damage in ALL {
        let w = World::new();
        let app = w.repo("app");
        let cwd = w.worktree(&app, "linked");
        write(w.base_state(), r#"{"firstStartTime": "t", "mcpServers": {"kept": {}}}"#);
        let instance = w.launch(&cwd);
        let conversation = talk(&instance, &cwd, 1, &["kept"]);
        edit(state(&instance), |state| state["theme"] = json!("light"));
        w.script(
            &w.bin.join("claude"),
            r#"case $1 in --version) echo 2.1.358;; auth) echo '{"loggedIn": true}';; esac"#,
        );
        let file = pick(&w, &instance, &cwd);
        damage.put(&w, &file);

        // An empty config is a valid one, and so are empty settings.
        let is_harmless = damage == Damage::Empty && ["config.toml", "settings.json"].contains(&name(&file));
        let expected = if is_harmless { Expected::default() } else { expected };
        for command in COMMANDS.into_iter().filter(|command| !expected.skipped.contains(command)) {
            let run = capped(&w, &cwd, command, expected.code(command));
            if command == LAUNCH && expected.launch_names_the_file {
                assert!(run.err.contains(name(&file)), "{damage:?}: {run}");
            }
        }
        assert!(conversation.exists(), "{damage:?}");
        let holds_server =
            |file: &PathBuf| file.metadata().is_ok_and(|m| m.is_file() && m.len() < 999) && read(file).contains("kept");
        assert!([w.base_state(), state(&instance)].iter().any(holds_server), "{damage:?}");
    }
}

#[test]
fn the_config() {
    let expected =
        Expected { exit_2: &[INFO, LIST, GC_DRY_RUN, IMPORT, EXPORT, LAUNCH, GC], ..Expected::failing(&[DOCTOR]) };
    try_all(expected.named_by_the_launch(), |w, _, _| w.config(""));
}

#[test]
fn the_state_files() {
    try_all(Expected::failing(&[IMPORT, DOCTOR, GC]).named_by_the_launch(), |w, _, _| w.base_state());
    try_all(Expected::failing(&[EXPORT, DOCTOR]).named_by_the_launch(), |_, instance, _| state(instance));
}

#[test]
fn our_own_records() {
    try_all(Expected::default(), |_, instance, _| instance.join("project-root"));
    try_all(Expected::failing(&[GC_DRY_RUN]).named_by_the_launch(), |_, instance, _| record(instance));
    try_all(Expected::default().named_by_the_launch(), |_, instance, _| instance.join(".claudebox/ancestor.json"));
}

#[test]
fn files_that_a_launch_can_do_without() {
    try_all(Expected::default(), |_, instance, _| instance.join(".claudebox/marks"));
    try_all(Expected::default(), |_, instance, _| instance.join("sessions/4194305.json"));
    try_all(Expected::default(), |w, _, _| entries(w.store.join("windows")).pop().unwrap());
    try_all(Expected::failing(&[DOCTOR]), |w, _, _| w.base.join("settings.json"));
    try_all(Expected::default(), |w, _, _| w.store.join("instances.index"));
    try_all(Expected::default(), |w, _, _| entries(w.store.join("bases")).pop().unwrap());
    try_all(Expected::failing(&[GC_DRY_RUN, GC]), |w, _, _| {
        w.store.join("trash/0123456789abcdef-1/.claudebox/trashed.json")
    });
}

#[test]
fn gits_files() {
    try_all(Expected::failing(&[EXPORT]).named_by_the_launch(), |_, _, cwd| cwd.join(".git"));
    // Without the last two, the worktree may be a project of its own, with nothing to export.
    for (name, expected) in [
        ("HEAD", Expected::default()),
        ("config", Expected::default()),
        ("logs/HEAD", Expected::default()),
        ("worktrees/linked/commondir", Expected::failing(&[EXPORT])),
        ("worktrees/linked/gitdir", Expected { skipped: &[EXPORT], ..Expected::default() }),
    ] {
        try_all(expected, |w, _, _| w.home.join("app/.git").join(name));
    }
}

#[test]
fn history_files() {
    for damage in ALL {
        let w = World::new();
        let files = [talk(&w.base, &w.home, 1, &[]), w.base.join("history.jsonl")];
        talk(&w.base, &w.home, 2, &["whole"]);
        files.iter().for_each(|file| damage.put(&w, file));
        let launch = capped(&w, &w.home, "", 0);
        assert!(damage == Damage::Empty || files.iter().all(|file| launch.err.contains(name(file))), "{launch}");
        assert_eq!(numbers(&w.launch(&w.home)), [2]);
    }
}

#[test]
fn something_else_in_an_instances_place() {
    let w = World::new();
    let instance = w.launch(&w.home);
    remove(&instance);
    for damage in [Damage::Empty, Damage::Fifo] {
        damage.put(&w, &instance);
        capped(&w, &w.home, "", 0);
        capped(&w, &w.home, "--gc --now", 1);
    }
}

#[test]
fn a_state_file_within_the_limit_but_past_the_memory_cap_is_named() {
    let w = World::new();
    std::fs::File::create(w.base_state()).unwrap().set_len(400 << 20).unwrap();
    capped(&w, &w.home, "", 0).says(".claude.json");
}

#[test]
fn no_home_and_a_deleted_cwd_get_a_message() {
    let w = World::new();
    w.command(&w.home, NO_ARGS).env_remove("HOME").run().exits(2).says("HOME");
    let deleted = |args: &str| w.sh(&w.folder("gone"), &format!("rm -r ../gone; claudebox {args}"));
    deleted("").exits(1).says("current directory");
    for args in ["--gc", "--list", "--windows", "--version"] {
        deleted(args).ok();
    }
}
