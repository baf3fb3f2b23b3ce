//! Kills and races, in a quick seeded form. `ROUNDS=200` makes that 200 kills of each command, and 200 races.

mod suspended;

use std::process::Child;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::history::*;
use crate::support::*;

const CONVERSATIONS: u32 = 12;

fn rounds() -> u64 {
    number_from("ROUNDS", 2)
}

fn history(config_dir: &Path, cwd: &Path) {
    let turns: Vec<_> = (0..40).map(|turn| format!("turn {turn}")).collect();
    for number in 0..CONVERSATIONS {
        talk(config_dir, cwd, number, &turns.iter().map(String::as_str).collect::<Vec<_>>());
        prompt(config_dir, cwd, number.into(), "prompt");
    }
    write(memory(config_dir, cwd), "known");
}

/// Kills what `start` runs at random moments, and has `check` look at what each kill left.
fn kill_at_random<T>(start: impl Fn() -> (T, Child), check: impl Fn(T, u64)) {
    let (_world, child) = start();
    let clock = Instant::now();
    Run::of(child).ok();
    let mut whole = clock.elapsed();

    // A kill that comes after the run has ended proves nothing, so only those that land are counted.
    let mut landed = 0;
    for seed in 0..rounds() * 10 + 40 {
        let (world, mut child) = start();
        std::thread::sleep(whole.mul_f64(Rng::with_seed(seed).f64()));
        child.kill().unwrap();
        match Run::of(child).code {
            None => landed += 1,
            Some(code) => {
                assert_eq!(code, 0, "seed {seed}");
                whole = whole.mul_f64(0.9);
            }
        }
        check(world, seed);
        if landed == rounds() {
            return;
        }
    }
    panic!("only {landed} kills landed");
}

/// Kills `args` after `prepare`, which returns the project that has to come through.
fn kill_campaign(args: &[&str], prepare: impl Fn(&World, PathBuf) -> PathBuf) {
    let start = || {
        let w = World::new();
        write(w.base_state(), r#"{"firstStartTime": "t", "mcpServers": {"old": {}}}"#);
        let app = prepare(&w, w.folder("app"));
        let other = w.launch(&w.folder("other"));
        edit(state(&other), |state| state["mcpServers"]["new"] = json!({}));
        let child = w.command(if app.exists() { &app } else { &w.home }, args).env("THEN", "").start();
        ((w, app), child)
    };
    kill_at_random(start, |(w, app), seed| recovers(&w, &mkdir(app), args, seed));
}

/// Kills a command in a world where `app` and `other` have history, and runs it again before `check`.
fn second_run_finishes(args: &[&str], prepare: impl Fn(&World), check: impl Fn(&World, &Path)) {
    let start = || {
        let w = World::new();
        history(&w.base, &w.folder("app"));
        talk(&w.launch(&w.home.join("app")), &w.home.join("app"), 0, &["later"]);
        talk(&w.launch(&w.folder("other")), &w.home.join("other"), 99, &["other"]);
        prepare(&w);
        let child = w.command(&w.home, args).start();
        (w, child)
    };
    kill_at_random(start, |w, seed| {
        w.expire_locks();
        let again = w.run(&w.home, args);
        assert!(again.code == Some(0) || again.err.contains("nothing to erase"), "seed {seed}: {again}");
        check(&w, &w.home.join("app"));
    });
}

#[track_caller]
fn assert_whole(config_dir: &Path, app: &Path) {
    let lines: Vec<_> = (0..CONVERSATIONS).map(|n| read(transcript(config_dir, app, n)).lines().count()).collect();
    assert_eq!((lines[0], &lines[1..]), (42, &[41; CONVERSATIONS as usize - 1][..]));
    assert_eq!((prompts(config_dir).len(), read(memory(config_dir, app))), (CONVERSATIONS as usize, "known".into()));
}

fn recovers(w: &World, app: &Path, args: &[&str], seed: u64) {
    let is_draft = |path: &PathBuf| name(path).starts_with(".claudebox-draft");
    w.expire_locks();
    for file in walk(&w.home).iter().filter(|it| [".claude.json", "instance.json", "ancestor.json"].contains(&name(it)))
    {
        assert!(read_json(file).is_object(), "seed {seed}");
    }
    let listed = w.run(&w.home, ["--list"]).ok().out;
    assert!(!listed.contains("damaged"), "seed {seed}: {listed}");

    let run = w.run(app, NO_ARGS);
    assert!(!run.err.contains("warning"), "seed {seed}: {run}");
    let instance = run.call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(numbers(&instance), Vec::from_iter(0..CONVERSATIONS), "seed {seed}");
    assert!((0..CONVERSATIONS).all(|n| read(transcript(&instance, app, n)).lines().count() == 41), "seed {seed}");
    assert_eq!((prompts(&instance).len(), read(memory(&instance, app))), (CONVERSATIONS as usize, "known".into()));
    for file in [w.base_state(), state(&instance)] {
        assert_eq!(read_json(file)["mcpServers"], json!({"old": {}, "new": {}}), "seed {seed}");
    }

    if args.first() == Some(&"--account") {
        let work = w.store.join("accounts/work");
        let login = |state_file: PathBuf, dir: &Path| {
            (read_json(state_file)["primaryApiKey"].clone(), read(dir.join("remote-settings.json")))
        };
        let expected = |account: &str| (json!(format!("{account}-key")), format!("{account}-policy"));
        assert_eq!(
            [login(w.base_state(), &w.base), login(state(&instance), &instance)],
            ["home"; 2].map(expected),
            "seed {seed}"
        );
        w.run(app, args).ok();
        assert_eq!(
            [login(state(&work), &work), login(state(&instance), &instance)],
            ["work"; 2].map(expected),
            "seed {seed}"
        );
    }

    w.gc(&["--now"]);
    let stray = walk(&w.home).into_iter().filter(|path| is_draft(path) || name(path).ends_with(".lock"));
    let leftovers: Vec<_> =
        stray.chain(["tmp", "trash", "windows"].iter().flat_map(|dir| entries(w.store.join(dir)))).collect();
    assert!(leftovers.is_empty(), "seed {seed}: {leftovers:?}");
    assert_eq!(instances(&w.store).len(), 2, "seed {seed}");
}

#[test]
fn a_killed_first_launch() {
    kill_campaign(&[], |w, app| {
        history(&w.base, &app);
        app
    });
}

#[test]
fn a_killed_import() {
    kill_campaign(&["--import"], |w, app| {
        talk(&w.launch(&app), &app, 0, &["turn 0"]);
        history(&w.base, &app);
        app
    });
}

#[test]
fn a_killed_move() {
    kill_campaign(&[], |w, app| {
        history(&w.launch(&app), &app);
        rename(app, w.home.join("moved"))
    });
}

#[test]
fn a_killed_move_or_swap_of_worktrees() {
    let a_move = (&["../red ../green"][..], ["green", "blue"]);
    let a_swap = (&["../red ../spare", "../blue ../red", "../spare ../blue"][..], ["blue", "red"]);
    for (moves, now_at) in [a_move, a_swap] {
        let start = || {
            let w = World::new();
            let app = w.repo("app");
            let trees = ["red", "blue"].map(|name| w.worktree(&app, name));
            let [instance, _] = trees.each_ref().map(|tree| w.launch(tree));
            for number in 0..CONVERSATIONS {
                talk(&instance, &trees[number as usize % 2], number, &["first", "second"]);
            }
            for paths in moves {
                w.git(&app, &format!("worktree move {paths}"));
            }
            let child = w.command(&w.home.join(now_at[0]), NO_ARGS).env("THEN", "").start();
            (w, child)
        };
        kill_at_random(start, |w, seed| {
            w.expire_locks();
            let [instance, _] = now_at.map(|tree| w.launch(&w.home.join(tree)));
            assert_eq!(numbers(&instance), Vec::from_iter(0..CONVERSATIONS), "seed {seed}: {moves:?}");
            for number in 0..CONVERSATIONS {
                let cwd = w.home.join(now_at[number as usize % 2]);
                let text = read(transcript(&instance, &cwd, number));
                assert_eq!(text.matches(&format!("\"cwd\":{}", json!(cwd))).count(), 2, "seed {seed}: {text}");
            }
        });
    }
}

#[test]
fn a_killed_merge() {
    kill_campaign(&[], |w, app| {
        history(&w.launch(&app), &app);
        edit(w.base_state(), |state| state["theme"] = json!("light"));
        app
    });
}

#[test]
fn a_killed_gc() {
    kill_campaign(&["--gc"], |w, app| {
        history(&w.launch(&app), &app);
        let temp = w.run(&app, ["--temp"]).call().path("CLAUDE_CONFIG_DIR");
        history(&temp, &app);
        age(&temp, DAY * 2);
        remove(&app);
        app
    });
}

#[test]
fn no_claude_starts_or_runs_in_an_instance_that_gc_took() {
    // It leaves a mark in its instance, and checks a little later that the very same one is still there.
    let claude = r#"cd "$CLAUDE_CONFIG_DIR" && test -f project-root -a -L settings.json && echo $$ > mark-$$ &&
        sleep "$NAP" && test -f "$CLAUDE_CONFIG_DIR/mark-$$" -a -d "$CLAUDEBOX_WINDOW_DIR""#;
    // Whether a wait for a lock runs out depends on the machine's load.
    const BUSY: &str = "locked by another process";
    for seed in 0..rounds() {
        let assert_no_trouble = |run: &Run| {
            assert!(run.err.lines().all(|line| !line.contains("warning") || line.contains(BUSY)), "seed {seed}: {run}");
        };
        let w = World::new();
        let mut rng = Rng::with_seed(seed);
        write(w.base_state(), r#"{"firstStartTime": "t"}"#);
        let projects: Vec<_> = (0..8).map(|n| w.folder(n.to_string())).collect();
        let gc = if seed % 2 == 0 { &["--gc", "--now", "--idle", "0s"][..] } else { &["--gc", "--idle", "0s"] };
        std::thread::scope(|scope| {
            let launcher = scope.spawn(|| {
                let launch = |_| {
                    std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
                    let mut command = w.command(&projects[rng.usize(..8)], NO_ARGS);
                    command.env("THEN", claude).env("NAP", format!("0.0{}", rng.u8(..4))).start()
                };
                for child in (0..64).map(launch).collect::<Vec<_>>() {
                    assert_no_trouble(&Run::of(child).ok());
                }
            });
            while !launcher.is_finished() {
                let pair = [(); 2].map(|()| w.command(&w.home, gc).start());
                for run in pair.map(Run::of) {
                    assert_no_trouble(&run);
                    if !format!("{run}").contains(BUSY) {
                        run.ok();
                    }
                }
            }
        });
        w.gc(&["--now", "--idle", "0s"]);
        assert!(["instances", "tmp", "trash", "windows"].iter().all(|dir| entries(w.store.join(dir)).is_empty()));
    }
}

#[test]
fn a_killed_switch_of_account() {
    kill_campaign(&["--account", "work"], |w, app| {
        edit(w.base_state(), |state| state["primaryApiKey"] = json!("home-key"));
        write(w.base.join("remote-settings.json"), "home-policy");
        w.add_account("work");
        history(&w.launch(&app), &app);
        app
    });
}

#[test]
fn a_killed_backup_leaves_the_earlier_one_or_a_whole_one() {
    let start = || {
        let w = World::new();
        let app = w.folder("app");
        let instance = w.launch(&app);
        history(&instance, &app);
        w.run(&w.home, ["--backup", "b.tgz"]).ok();
        let earlier = std::fs::read(w.home.join("b.tgz")).unwrap();
        talk(&instance, &app, CONVERSATIONS, &["since the earlier backup"]);
        let child = w.command(&w.home, ["--backup", "b.tgz"]).start();
        ((w, earlier), child)
    };
    let restores = |w: &World, conversations: u32| {
        let run = World::new().command(&w.home, ["--restore", "b.tgz"]).run();
        run.ok().prints(&format!("Restored: {conversations} conversations"));
    };
    kill_at_random(start, |(w, earlier), _| {
        let is_the_earlier = std::fs::read(w.home.join("b.tgz")).unwrap() == earlier;
        restores(&w, if is_the_earlier { CONVERSATIONS } else { CONVERSATIONS + 1 });
        w.run(&w.home, ["--backup", "b.tgz"]).ok();
        restores(&w, CONVERSATIONS + 1);
        assert_eq!(entries(&w.home).iter().map(|it| name(it)).collect::<Vec<_>>(), [".claude", "app", "b.tgz"]);
    });
}

#[test]
fn a_killed_restore() {
    let prepare = |w: &World| {
        w.run(&w.home, ["--backup", "b.tgz"]).ok();
        remove(&w.base);
        remove(w.home.join("other"));
    };
    second_run_finishes(&["--restore", "b.tgz"], prepare, |w, app| {
        w.gc(&["--now"]);
        assert_whole(&w.launch(app), app);
        assert_eq!(numbers(&w.launch(&w.folder("other"))), [99]);
        assert!(!walk(&w.home).iter().any(|path| name(path).starts_with(".claudebox-draft")));
    });
}

#[test]
fn a_killed_move_of_one_conversation() {
    second_run_finishes(
        &["--move", &id(0), "other"],
        |_| {},
        |w, app| {
            let other = w.home.join("other");
            let [from, to] = [app, &other].map(|cwd| w.launch(cwd));
            assert_eq!((numbers(&from), numbers(&to)), (Vec::from_iter(1..CONVERSATIONS), vec![0, 99]));
            assert_eq!(read(transcript(&to, &other, 0)).matches("\"turn ").count(), 80);
        },
    );
}

#[test]
fn a_killed_forget() {
    let prepare = |w: &World| _ = w.launch(&rename(w.home.join("app"), w.home.join("moved")));
    second_run_finishes(&["--forget", "moved", "--yes"], prepare, |w, _| {
        let files = contents(&w.home).into_keys();
        let left: Vec<_> =
            files.filter(|file| ["turn ", "known", "\"prompt\""].iter().any(|it| read(file).contains(it))).collect();
        assert_eq!((left, numbers(&w.launch(&w.home.join("other")))), (vec![], vec![99]));
    });
}

#[test]
fn a_killed_export_and_a_killed_uninstall() {
    for args in [["--export", "--all"], ["--uninstall", "--yes"]] {
        second_run_finishes(
            &args,
            |w| remove(w.base.join("projects")),
            |w, app| {
                assert_whole(&w.base, app);
                assert!(numbers(&w.base).contains(&99));
                assert_eq!(w.store.exists(), args[0] == "--export");
            },
        );
    }
}
