//! Windows, and launches from inside one.

use crate::support::history::{claude_session, id, talk};
use crate::support::tmux::Tmux;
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
        table.lines().nth(1).unwrap().starts_with(r"~/longest  default  waiting: permission  Fix the \u{1b}[31mbuild"),
        "{table}"
    );
    assert_eq!(open(&w).len(), 3);
    assert_eq!(open(&w)[2]["conversation"], id(2));
    assert_eq!(w.run(&w.home, ["--windows", "--json", "--all"]).json().as_array().unwrap().len(), 4);
    w.run(&w.home, ["--windows", "--jump"])
        .exits(1)
        .says("no window in tmux is waiting for you; ~/longest waits outside it");
}

#[test]
fn windows_of_one_project_are_told_apart_by_branch_and_worktree() {
    let w = World::new();
    let app = w.repo("app");
    let [fix, detached] = ["fix", "detached"].map(|name| w.worktree(&app, name));
    w.git(&fix, "switch -q -c topic/login");
    let _held = [&app, &mkdir(fix.join("src")), &detached].map(|cwd| w.hold(cwd, &[]));
    w.run(&app, ["--windows"]).ok().prints("  main  ").prints("  topic/login (fix)  ").prints("  (detached)  ");
    let shown = Vec::from_iter(open(&w).iter().map(|row| json!([row["branch"], row["worktree"]])));
    assert_eq!(json!(shown), json!([["main", null], ["topic/login", fix], [null, detached]]));
}

/// A window that is on record as running in `pane`, and has had this status since that time.
fn hold_in_pane(w: &World, tmux: &Tmux, pane: &str, status: &str, since: u32) -> Held {
    let server = tmux.command(&["display", "-p", "#{socket_path},#{pid},0"]);
    let held = Held::start(w.command(&w.home, NO_ARGS).env("TMUX", server.trim()).env("TMUX_PANE", pane));
    let said = json!({"status": status, "statusUpdatedAt": since});
    write(held.instance.join(format!("sessions/{}.json", held.child.id())), said.to_string());
    held
}

#[test]
#[ignore = "needs tmux"]
fn each_jump_goes_on_to_the_next_pane_that_waits() {
    let w = World::new();
    let tmux = Tmux::shell(&w, &w.home);
    // The panes %1 to %4, two of them in a session of their own. %9 has gone.
    for command in ["new-window -d", "split-window -d", "new-session -d -s other", "new-window -d -t other:"] {
        tmux.command(&Vec::from_iter(command.split(' ')));
    }
    let statuses =
        [("%9", "waiting", 1), ("%3", "waiting", 2), ("%1", "waiting", 3), ("%4", "idle", 1), ("%2", "busy", 1)];
    let _held = statuses.map(|(pane, status, since)| hold_in_pane(&w, &tmux, pane, status, since));
    let socket = tmux.command(&["display", "-p", "#{socket_path}"]);
    let terminal = Tmux::start(&w, &w.home, &format!("TMUX= tmux -S {} attach -t 0", socket.trim()));
    terminal.see("ready>");
    tmux.command(&["bind", "-n", "F1", "run-shell", "claudebox --windows --jump"]);
    tmux.command(&["bind", "-n", "F2", "run-shell", "claudebox --windows --jump --idle"]);
    for (key, pane) in [("F1", "%3"), ("F1", "%1"), ("F1", "%3"), ("F2", "%1"), ("F2", "%4"), ("F2", "%3")] {
        terminal.press(key);
        let shown = || tmux.command(&["list-clients", "-F", "#{pane_id}"]);
        eventually(|| format!("{pane} after {key}, not {}", shown()), || shown().trim() == pane);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_jump_that_cannot_reach_its_pane_says_so() {
    let w = World::new();
    let tmux = Tmux::shell(&w, &w.home);
    let jump = || w.command(&w.home, ["--windows", "--jump"]);
    let _gone = hold_in_pane(&w, &tmux, "%9", "waiting", 1);
    jump().run().exits(1).says("cannot show pane %9 of ~: tmux: can't find");
    let _there = hold_in_pane(&w, &tmux, "%0", "waiting", 2);
    jump().run().ok().says("no terminal is attached").says("attach -t");
    let elsewhere = format!("{}/another,1,0", w.dir.display());
    jump().env("TMUX", elsewhere).run().exits(1).says("on another tmux server").says("attach -t");
    w.run(&w.home, ["--windows", "--idle"]).exits(2).says("--jump");
}
