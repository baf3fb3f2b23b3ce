//! Windows, and launches from inside one.

use crate::support::history::{claude_session, id, talk};
use crate::support::*;

fn open(w: &World) -> Vec<Value> {
    serde_json::from_value(w.run(&w.home, ["--windows", "--json"]).json()).unwrap()
}

#[test]
fn each_window_has_its_own_id_and_folder_until_it_is_killed() {
    let w = World::new();
    let app = w.repo("app");
    let mut first = w.hold(&app, &[]);
    let second = w.hold(&app, &[]);
    assert_eq!(first.instance, second.instance);
    assert_ne!(first.scratch, second.scratch);
    assert_eq!(mode(&first.scratch), 0o700);
    assert_eq!(open(&w).len(), 2);
    write(first.scratch.join("deep/file"), "x");

    // Nobody waits for it, so it stays a zombie.
    first.child.kill().unwrap();
    eventually(|| "the window to close".into(), || open(&w).len() == 1);
    assert_eq!(open(&w)[0]["pid"], second.child.id());
    w.launch(&w.repo("other"));
    assert!(!first.scratch.exists());
    assert!(second.scratch.exists());
}

#[test]
fn a_new_windows_folder_is_always_empty() {
    let w = World::new();
    for leave in ["touch left", "true", "mkdir left", "true"] {
        let script = format!(r#"cd "$CLAUDEBOX_WINDOW_DIR" && ls -A && {leave}"#);
        assert_eq!(w.command(&w.home, NO_ARGS).env("THEN", script).run().ok().out, "");
        assert_eq!(entries(w.store.join("windows")).len(), 2);
    }
}

#[test]
fn a_window_is_found_by_its_pane() {
    let w = World::new();
    let app = w.repo("app");
    let _held = Held::start(w.command(&mkdir(app.join("src")), ["--instance", "review"]).env("TMUX_PANE", "%7"));
    let _other = w.hold(&w.home, &[]);
    w.snapshot("windows_json", w.run(&app, ["--windows", "--json", "--pane", "%7"]));
    w.run(&app, ["--windows"]).ok().prints("~/app    review").prints("2 windows");
    w.snapshot("windows_none", w.run(&app, ["--windows", "--pane", "%8"]));
    assert_eq!(w.run(&app, ["--windows", "--json", "--tty", "/dev/null"]).exits(1).out, "[]\n");
}

#[test]
fn a_reused_pid_does_not_count_and_another_hosts_window_counts_for_a_week() {
    let w = World::new();
    let held = w.hold(&w.home, &[]);
    let fields: Vec<_> = name(&held.scratch).split('.').map(String::from).collect();
    let mut record = held.scratch.with_added_extension("json");
    let mut is_open_as = |realm: &str, start: &str, days_ago: u32| {
        let time = fields[4].parse::<u128>().unwrap() - (DAY * days_ago).as_micros();
        record =
            rename(&record, record.with_file_name(format!("{}.{realm}.{}.{start}.{time}.json", fields[0], fields[2])));
        open(&w).len() == 1
    };
    assert!(is_open_as(&fields[1], &fields[3], 30));
    assert!(!is_open_as(&fields[1], "1", 0));
    assert!(is_open_as("00000000", "1", 6));
    assert!(!is_open_as("00000000", &fields[3], 8));
}

#[test]
fn a_background_session_keeps_its_windows_folder() {
    let w = World::new();
    let app = w.repo("app");
    let call = w.run(&app, NO_ARGS).call();
    let background = claude_session(&call.path("CLAUDE_CONFIG_DIR"), std::process::id(), "bg");
    w.launch(&app);
    w.gc(&[]);
    assert!(call.path("CLAUDEBOX_WINDOW_DIR").exists());
    remove(background);
    w.gc(&[]);
    assert_eq!(entries(w.store.join("windows")), [] as [PathBuf; 0]);
}

fn nested(w: &World, outer: (&Path, &[&str]), inner: &str) -> Call {
    w.command(outer.0, outer.1).env("THEN", inner).run().quiet().call()
}

#[test]
fn a_nested_launch_in_the_same_project_stays_in_the_outer_instance() {
    let w = World::new();
    let app = w.repo("app");
    let usual = w.launch(&app);
    let review = w.run(&app, ["--instance", "review"]).call();
    let outer = (&*app, &["--instance", "review"][..]);
    let inner = nested(&w, outer, "OUTER=$CLAUDEBOX_WINDOW claudebox");
    assert_eq!(inner.path("CLAUDE_CONFIG_DIR"), review.path("CLAUDE_CONFIG_DIR"));
    assert_ne!(inner.var("CLAUDEBOX_WINDOW"), inner.var("OUTER"));
    assert_ne!(nested(&w, outer, "claudebox --temp").path("CLAUDE_CONFIG_DIR"), review.path("CLAUDE_CONFIG_DIR"));
    assert_eq!(nested(&w, outer, "claudebox --plain").var("CLAUDE_CONFIG_DIR"), None);

    // A shell that outlives its window, as under tmux, is no longer inside it.
    assert_eq!(w.command(&app, NO_ARGS).envs(&review.env).run().call().path("CLAUDE_CONFIG_DIR"), usual);
}

#[test]
fn a_personal_project_gets_nothing_of_the_work_launch_around_it() {
    let mut w = World::new();
    let work = w.repo("work/app");
    let personal = w.repo("personal");
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'\nenv = { WORK_TOKEN = 'hush', MINE = 'work' }");
    let scrubbed = "unset CLAUDE_CONFIG_DIR CLAUDE_SECURESTORAGE_CONFIG_DIR;";
    for own_base in [false, true] {
        if own_base {
            w.env.push(("CLAUDE_CONFIG_DIR", w.home.join("own").into()));
        }
        let direct = w.run(&personal, NO_ARGS).call();
        for (outer, before) in [(&[][..], ""), (&[], scrubbed), (&["--plain"], "")] {
            let mut command = w.command(&work, outer);
            command.env("MINE", "earlier-secret").env("THEN", format!("{before} cd ../../personal; claudebox"));
            let call = command.run().quiet().call();
            for name in ["CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDE_CODE_PLUGIN_CACHE_DIR"] {
                assert_eq!(call.var(name), direct.var(name), "{name}");
            }
            let mut values = call.env.values().map(|value| value.to_str().unwrap());
            assert_eq!(values.find(|v| ["hush", "claude-work", "earlier-secret"].iter().any(|s| v.contains(s))), None);
        }
    }
}

#[test]
fn a_base_chosen_inside_a_launch_counts() {
    let w = World::new();
    for outer in [&[][..], &["--plain"]] {
        let call = nested(&w, (&w.home, outer), "CLAUDE_CONFIG_DIR=$HOME/other claudebox");
        assert_eq!(call.path("CLAUDE_SECURESTORAGE_CONFIG_DIR"), w.home.join("other"));
    }
}

#[test]
fn the_waiting_come_first_and_background_sessions_reach_json_only_with_all() {
    let w = World::new();
    let held = ["idle", "recent", "longest"].map(|name| w.hold(&w.folder(name), &[]));
    for (held, (status, since)) in held.iter().zip([("idle", 1), ("waiting", 3), ("waiting", 2)]) {
        let said = json!({"status": status, "statusUpdatedAt": since, "sessionId": id(since), "waitingFor": (since > 1).then_some("permission")});
        write(held.instance.join(format!("sessions/{}.json", held.child.id())), said.to_string());
    }
    talk(&held[2].instance, &w.home, 2, &["Fix the \x1b[31mbuild"]);
    edit(claude_session(&held[0].instance, std::process::id(), "bg"), |job| {
        (job["jobId"], job["status"]) = (json!("ab12cd34"), json!("busy"))
    });

    let table = w
        .run(&w.home, ["--windows"])
        .ok()
        .prints("background ab12cd34")
        .prints("3 windows, 1 background session, 2 waiting")
        .out;
    assert!(
        table
            .lines()
            .nth(1)
            .unwrap()
            .starts_with(r"~/longest  -     default  waiting: permission  Fix the \u{1b}[31mbuild"),
        "{table}"
    );
    assert_eq!(open(&w).len(), 3);
    assert_eq!(open(&w)[2]["conversation"], id(2));
    assert_eq!(w.run(&w.home, ["--windows", "--json", "--all"]).json().as_array().unwrap().len(), 4);
    w.run(&w.home, ["--windows", "--jump"]).exits(1).says("no window in tmux is waiting");
}
