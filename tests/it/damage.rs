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

const COMMANDS: [&str; 9] = [
    "--info",
    "--list",
    "--windows",
    "--gc --dry-run",
    "--import --dry-run",
    "--export --dry-run",
    "",
    "--doctor",
    "--gc",
];

/// Damages the file that `pick` chooses, and runs [`COMMANDS`]. `codes` has a digit for each one's exit
/// code, or `-` to leave it out. If `named`, the launch has to name the file.
#[track_caller]
fn try_all(codes: &str, named: bool, pick: impl Fn(&World, &Path, &Path) -> PathBuf) {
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
        for (args, code) in COMMANDS.into_iter().zip(codes.bytes()).filter(|(_, code)| *code != b'-') {
            let run = capped(&w, &cwd, args, if is_harmless { 0 } else { (code - b'0').into() });
            assert!(!args.is_empty() || !named || is_harmless || run.err.contains(name(&file)), "{damage:?}: {run}");
        }
        assert!(conversation.exists(), "{damage:?}");
        let holds_server =
            |file: &PathBuf| file.metadata().is_ok_and(|m| m.is_file() && m.len() < 999) && read(file).contains("kept");
        assert!([w.base_state(), state(&instance)].iter().any(holds_server), "{damage:?}");
    }
}

#[test]
fn the_config() {
    try_all("220222212", true, |w, _, _| w.config(""));
}

#[test]
fn the_state_files() {
    try_all("000010011", true, |w, _, _| w.base_state());
    try_all("000001010", true, |_, instance, _| state(instance));
}

#[test]
fn our_own_records() {
    try_all("000100000", true, |_, instance, _| instance.join("project-root"));
    try_all("000100000", true, |_, instance, _| record(instance));
    try_all("000000000", true, |_, instance, _| instance.join(".claudebox/ancestor.json"));
}

#[test]
fn files_that_a_launch_can_do_without() {
    try_all("000000000", false, |_, instance, _| instance.join(".claudebox/marks"));
    try_all("000000000", false, |_, instance, _| instance.join("sessions/4194305.json"));
    try_all("000000000", false, |w, _, _| entries(w.store.join("windows")).pop().unwrap());
    try_all("000000010", false, |w, _, _| w.base.join("settings.json"));
    try_all("000000000", false, |w, _, _| w.store.join("instances.index"));
    try_all("000000000", false, |w, _, _| entries(w.store.join("bases")).pop().unwrap());
    try_all("000100001", false, |w, _, _| w.store.join("trash/0123456789abcdef-1/.claudebox/trashed.json"));
}

#[test]
fn gits_files() {
    try_all("000001000", true, |_, _, cwd| cwd.join(".git"));
    // Without the last two, the worktree may be a project of its own, with nothing to export.
    for (name, codes) in [
        ("HEAD", "000000000"),
        ("config", "000000000"),
        ("logs/HEAD", "000000000"),
        ("worktrees/linked/commondir", "000001000"),
        ("worktrees/linked/gitdir", "00000-000"),
    ] {
        try_all(codes, false, |w, _, _| w.home.join("app/.git").join(name));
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
        capped(&w, &w.home, "", 1).says("is not a folder").says("--plain");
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
