//! Ordinary slips and a failing disk, none of which may cost history.

use crate::recorder::Recorder;
use crate::support::history::*;
use crate::support::*;

/// Backs up to `usb/all.tar.gz`, and returns how many files that folder has then.
fn back_up(w: &World, more: &[&str]) -> usize {
    let usb = w.folder("usb");
    let before = entries(&usb).len();
    let run = w.command(&usb, ["--backup", "all.tar.gz"]).args(more).run().ok();
    let after = entries(&usb).len();
    assert_eq!(run.out.contains("Kept the earlier backup as ~/usb/all.2"), before > 0 && after > before, "{run}");
    after
}

#[test]
fn an_earlier_backup_is_kept_only_if_it_holds_more() {
    let w = World::new();
    let app = w.repo("app");
    let instance = live_in(&w, &app, &app);
    let other = w.repo("other");
    let swept = talk(&w.launch(&other), &other, 2, &["elsewhere"]);
    write(w.base.join("CLAUDE.md"), "Be brief.");
    back_up(&w, &[]);
    talk(&instance, &app, 1, &["more"]);
    prompt(&instance, &app, 2, "more");
    append(&memory(&instance, &app), "\nand more");
    let app = rename(app, w.home.join("renamed"));
    w.launch(&app);
    assert_eq!(back_up(&w, &["--setup"]), 1);

    assert_eq!(back_up(&w, &[]), 2);
    write(memory(&instance, &app), "something else");
    assert_eq!(back_up(&w, &[]), 3);
    write(transcript(&instance, &app, 1), turn(&id(1), &app, "hello"));
    assert_eq!(back_up(&w, &[]), 4);
    remove(instance.join("history.jsonl"));
    assert_eq!(back_up(&w, &["--yes"]), 4);
    remove(swept);
    let run = w.run(&w.home, ["--backup", "usb/all.tar.gz"]).ok().prints("lacks all or part of 1 conversation");
    let command = run.out.lines().find_map(|line| line.strip_prefix("To bring that back: ")).unwrap();
    w.sh(&w.home, command).ok();
    assert_eq!(numbers(&w.launch(&other)), [2]);
}

#[test]
fn a_restore_brings_the_period_where_nobody_has_chosen_one() {
    let old = World::new();
    let app = old.repo("app");
    age(&talk(&old.launch(&app), &app, 1, &["long ago"]), DAY * 90);
    old.run(&old.home, ["--keep-history"]).ok();
    back_up(&old, &[]);
    let file = old.home.join("usb/all.tar.gz");
    let restore =
        |w: &World, from: &Path, more: &[&str]| w.command(&w.home, ["--restore"]).arg(from).args(more).run().ok();
    for source in [&file, &old.base] {
        let new = World::new();
        restore(&new, source, &["--dry-run"]).quiet().prints("Would set cleanupPeriodDays");
        assert!(!new.base.exists());
        restore(&new, source, &[]).quiet().prints("keeps history for 3650 days");
        assert_eq!(read_json(new.base.join("settings.json")), json!({"cleanupPeriodDays": 3650}));
    }

    let new = World::new();
    let settings = write(new.base.join("settings.json"), r#"{"cleanupPeriodDays": 60}"#);
    restore(&new, &file, &[]).says("will soon delete 1 conversation");
    assert_eq!(read_json(&settings)["cleanupPeriodDays"], 60);

    old.run(&old.home, ["--keep-history", "7"]).ok();
    back_up(&old, &[]);
    write(&settings, "{}");
    restore(&new, &file, &[]).prints("--keep-history 7");
    assert_eq!(read(settings), "{}");
}

#[test]
fn memory_that_a_setting_keeps_elsewhere_is_named() {
    for settings in ["app/.claude/settings.local.json", ".claude/settings.json", "layer/settings.json"] {
        let w = World::new();
        w.folder("layer");
        w.config("[[project]]\npath = '~/app'\nlayer = '~/layer'");
        let app = w.repo("app");
        live_in(&w, &app, &app);
        write(w.home.join(settings), r#"{"autoMemoryDirectory": "~/notes/app/"}"#);
        w.run(&w.home, ["--backup", "b.tgz"]).ok().quiet();
        let memory = write(w.home.join("notes/app/MEMORY.md"), "known");
        w.run(&w.home, ["--backup", "b.tgz"]).ok().says("notes/app: autoMemoryDirectory");
        w.run(&w.home, ["--forget", "app", "--yes"]).ok().prints("notes/app: autoMemoryDirectory");
        assert!(memory.exists());
    }
}

/// Runs the command with one `stat` failing: every seventh in turn, or with `STRIDE=1` each. Where the command succeeds,
/// `check` must print what it does after a run without a fault.
fn with_each_stat_failing(args: &str, check: &str) {
    with_each_stat_failing_after(|w| w.home.clone(), args, check);
}

/// `prepare` changes the world first, and returns the folder in which the command runs.
fn with_each_stat_failing_after(prepare: impl Fn(&World) -> PathBuf, args: &str, check: &str) {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 2, &["under plain Claude"]);
    write(w.base.join("file-history").join(id(2)).join("a@v1"), "before");
    let instance = live_in(&w, &app, &app);
    write(instance.join("file-history").join(id(1)).join("b@v1"), "before");
    let cwd = prepare(&w);
    w.sh(&w.home, "cp -a .claude ../saved").ok();
    // strace counts each thread's calls apart. On one CPU there is one worker, so that no call is left to chance.
    let cpu = read("/proc/thread-self/stat").split(' ').nth(38).unwrap().to_owned();
    let strace = format!("taskset -c {cpu} strace -f -o ~/../log -e trace=statx -e inject=statx:error=EIO");
    let mut expected = None;
    // No call is the 60,000th, so the first run is the one without a fault.
    for nth in [60_000].into_iter().chain((1..).step_by(number_from("STRIDE", 7) as usize)) {
        w.sh(&w.home, "rm -rf .claude b.tgz *.csv && cp -a ../saved .claude").ok();
        let run = w.sh(&cwd, &format!("{strace}:when={nth} claudebox {args} && echo succeeded"));
        let log = read(w.dir.join("log"));
        let fault = log.lines().find(|line| line.contains("INJECTED"));
        if run.out.contains("succeeded") {
            let outcome = w.sh(&w.home, check).out.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
            assert_eq!(*expected.get_or_insert(outcome.clone()), outcome, "{fault:?}\n{run}");
        }
        assert!(expected.is_some(), "{run}");
        if fault.is_none() && nth != 60_000 {
            break;
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_a_backup() {
    with_each_stat_failing("--backup b.tgz", "tar -tzf b.tgz | sed 's,^[^/]*/,,'");
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_forget() {
    // Whole words, since a failed stat causes a merge, whose record has the key `started_before`.
    with_each_stat_failing("--forget app --yes", "grep -rlwE 'hello|before|known|under plain' .claude");
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_an_export() {
    with_each_stat_failing("--export --all", "grep -rlE 'hello|before|known' --exclude-dir=claudebox .claude");
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_uninstall() {
    let prepare = |w: &World| {
        let app = w.home.join("app");
        let swept = Recorder::new(&w.launch(&app), &app, 3).spend(5).file.clone();
        age(&w.store, DAY);
        w.launch(&app);
        remove(swept);
        w.home.clone()
    };
    let check = "grep -rlE 'hello|before|known' .claude; cat claudebox-usage.csv";
    with_each_stat_failing_after(prepare, "--uninstall --yes", check);
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_behind_in_a_move() {
    with_each_stat_failing(&format!("--move {} .", id(1)), "grep -rlE 'hello|before' .claude");
}

/// The files with history, whatever the time in a trash entry's name.
const HISTORY: &str = "grep -rlwE 'hello|known|under plain' .claude --exclude-dir='.claudebox-draft-*' \
                       | sed -E 's,(trash/[0-9a-f]+)-[0-9]+,\\1,'";

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_an_adoption() {
    let prepare = |w: &World| {
        let other = w.repo("other");
        remove(w.home.join("app"));
        other
    };
    with_each_stat_failing_after(prepare, "--adopt ~/app", &format!("{HISTORY} | grep home-other"));
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_removes_no_other_instance() {
    let prepare = |w: &World| {
        talk(&w.launch(&w.home), &w.home, 3, &["hello"]);
        w.home.clone()
    };
    with_each_stat_failing_after(prepare, "--remove app", HISTORY);
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_costs_no_history_and_no_receipt_in_gc() {
    let prepare = |w: &World| {
        for (number, project) in [(3, "deleted"), (4, "renamed"), (5, "expired")] {
            let root = w.repo(project);
            let mut talk = Recorder::new(&w.launch(&root), &root, number);
            age(&talk.user("hello").spend(5).file, DAY * 20);
        }
        write(w.base.join("settings.json"), r#"{"cleanupPeriodDays": 10}"#);
        remove(w.home.join("deleted"));
        rename(w.home.join("renamed"), w.home.join("archive/renamed"));
        w.home.clone()
    };
    // What is overdue may stay until the next run.
    with_each_stat_failing_after(
        prepare,
        "--gc --now",
        &format!("{HISTORY} | grep -v expired; claudebox --usage --csv"),
    );
}

#[test]
#[ignore = "needs strace"]
fn a_failed_stat_leaves_nothing_out_of_a_restore() {
    let prepare = |w: &World| {
        write(w.base.join("skills/deploy/SKILL.md"), "known");
        w.run(&w.home, ["--backup", "all.tgz", "--setup"]).ok();
        remove(&w.base);
        mkdir(&w.base);
        w.home.clone()
    };
    with_each_stat_failing_after(prepare, "--restore all.tgz --setup --yes", HISTORY);
}
