//! The user's set-up, variables and arguments.

use std::io::Write;
use std::process::Stdio;

use super::*;

#[test]
#[ignore = "needs Claude Code"]
fn settings_that_are_a_dotfiles_link_survive_a_save() {
    let w = Real::new();
    let real = write(w.home.join("dotfiles/settings.json"), "{}");
    symlink(&real, w.base.join("settings.json")).unwrap();
    let listing = json!({"name": "market", "owner": {"name": "test"}, "plugins": []});
    write(w.home.join("market/.claude-plugin/marketplace.json"), listing.to_string());
    w.run(&w.home, ["plugin", "marketplace", "add", "./market"]).ok();
    assert!(read(real).contains("market"));
    assert!(w.base.join("settings.json").is_symlink());
    assert!(w.instance(&w.home).join("settings.json").is_symlink());
    assert!(w.base.join("plugins/known_marketplaces.json").exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn a_hook_and_the_bash_tool_see_our_variables() {
    let w = Real::new();
    let app = w.repo("app");
    write(w.base.join("settings.json"), json!({"hooks": hook("SessionStart", "env > $HOME/hook")}).to_string());
    w.ask(&app, &["-p", &mock::call("Bash", json!({"command": "env > $HOME/tool"})), "--allowedTools=Bash"]);
    for seen in ["hook", "tool"].map(|file| read(w.home.join(file))) {
        assert!(seen.contains(&format!("CLAUDEBOX_ROOT={}\n", app.display())));
        assert!(seen.contains(&format!("CLAUDEBOX_INSTANCE={}\n", w.instance(&app).display())));
        assert!(["CLAUDEBOX_WINDOW=", "CLAUDEBOX_WINDOW_DIR=", "CLAUDE_PID="].iter().all(|name| seen.contains(name)));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_has_none_of_our_flags() {
    let w = Real::new();
    let modes = w.modes().into_iter().chain(["--complete".into()]);
    for flag in modes.filter(|flag| !["--help", "--version"].contains(&flag.as_str())) {
        w.plain(&w.home, &[&flag]).run().exits(1).says(&format!("unknown option '{flag}'"));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn user_scope_servers_flow_and_local_ones_stay() {
    let w = Real::new();
    let a = w.repo("a");
    let b = w.repo("b");
    let listed = |mut command: Command| {
        let list = command.args(["mcp", "list"]).run().ok().out;
        ["everywhere", "only-a"].map(|server| list.contains(server))
    };
    assert_eq!(listed(w.command(&b, NO_ARGS)), [false, false]);
    w.run(&a, "mcp add -s user everywhere -- cat /dev/null".split(' ')).ok();
    w.run(&a, "mcp add -s local only-a -- cat /dev/null".split(' ')).ok();
    assert_eq!(listed(w.command(&b, NO_ARGS)), [true, false]);
    assert_eq!(listed(w.plain(&a, &[])), [true, false]);
    w.run(&b, "mcp remove -s user everywhere".split(' ')).ok();
    assert_eq!(listed(w.command(&a, NO_ARGS)), [false, true]);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_honours_the_lock_and_marks_a_fresh_file() {
    let w = Real::new();
    let add = |server| w.plain(&w.home, &["mcp", "add", "-s", "user", server, "--", "cat"]).start();
    Run::of(add("first")).ok();
    let started = read_json(w.base_state())["firstStartTime"].clone();

    // Only a Claude that knows this lock would take it over once it is stale.
    let lock = mkdir(w.home.join(".claude.json.lock"));
    age(&lock, std::time::Duration::from_secs(11));
    Run::of(add("second")).ok();
    assert!(!lock.exists());
    assert_eq!(read_json(w.base_state())["firstStartTime"], started);

    remove(w.base_state());
    Run::of(add("third")).ok();
    assert_ne!(read_json(w.base_state())["firstStartTime"], started);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_rules_args_break_neither_a_subcommand_nor_a_prompt() {
    let w = Real::new();
    w.config("[[project]]\npath = '~'\nargs = ['--print', '--append-system-prompt=mark_args', '--add-dir=/tmp']");
    let sent = w.ask(&w.home, &["a quoted prompt"]);
    assert!(sent.contains("a quoted prompt"));
    assert!(sent.contains("mark_args"));
    assert!(w.ask(&w.home, &["fix"]).contains("mark_args"));

    // Each subcommand in Claude's help has to be one that takes flags in front, or one that we know does not.
    w.config("[[project]]\npath = '~'\nargs = ['--model=opus']");
    let help = w.plain(&w.home, &["--help"]).run().ok().out;
    let listed =
        help.split("Commands:").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for command in
        listed.flat_map(|names| names.split('|')).filter(|name| !["", "purge"].contains(name)).chain(["daemon"])
    {
        let ours = w.run(&w.home, [command, "--help"]);
        let plain = w.plain(&w.home, &[command, "--help"]).run();
        assert_eq!(ours.out, plain.out, "{command}");
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_background_session_keeps_its_instance_in_use_and_is_reached_from_anywhere() {
    let w = Real::new();
    let app = w.repo("app");
    let trusted =
        json!({"hasCompletedOnboarding": true, "projects": {app.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    write(w.base_state(), trusted.to_string());
    w.run(&app, ["--bg", "ping"]).ok();
    eventually(|| "a request".into(), || !w.mock.log().requests.is_empty());
    let verdicts = w.gc(&["--now", "--idle", "0s"]);
    let windows = entries(w.store.join("windows"));
    let job = w.run(&w.home, ["--windows", "--json", "--all"]).json()[0]["id"].as_str().unwrap().to_owned();
    let from_elsewhere = ["logs", "stop"].map(|command| w.run(&w.home, [command, &job]));
    w.run(&app, ["daemon", "stop", "--any"]).ok();
    from_elsewhere.into_iter().for_each(|run| _ = run.ok().says("this job belongs to ~/app"));
    w.assert_every_entry_is_known();
    assert_eq!((&verdicts[0]["reason"], windows.len()), (&json!("in use"), 2));
}

#[test]
#[ignore = "needs Claude Code"]
fn stream_json_passes_through_the_editor_wrapper() {
    let w = Real::new();
    let app = w.repo("app");
    w.run(&app, ["--install-shim"]).ok();
    let events = |mut command: Command| {
        command.args(["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]);
        let mut child = command.stdin(Stdio::piped()).start();
        let input = json!({"type": "user", "message": {"role": "user", "content": "ping"}});
        writeln!(child.stdin.take().unwrap(), "{input}").unwrap();
        let event =
            |line| serde_json::from_str::<Value>(line).map(|e| json!([e["type"], e["subtype"], e["result"]])).unwrap();
        Run::of(child).ok().quiet().out.lines().map(event).collect::<Vec<_>>()
    };
    let mut wrapper = w.program(w.store.join("bin/claudebox-exec"), &app);
    wrapper.arg(installed("claude"));
    let wrapped = events(wrapper);
    assert_eq!(crate::support::history::transcripts(&w.instance(&app)).len(), 1);
    assert_eq!(wrapped.last(), Some(&json!(["result", "success", "pong"])));
    assert_eq!(wrapped, events(w.plain(&app, &[])));
}

#[test]
#[ignore = "needs Claude Code"]
fn ccusage_counts_every_project() {
    let w = Real::new();
    ["a", "b", "c"].into_iter().for_each(|name| _ = w.ask(&w.repo(name), &["-p", "ping"]));
    symlink(installed("ccusage"), w.bin.join("ccusage")).unwrap();
    let usage = w.sh(&w.home, "CLAUDE_CONFIG_DIR=$(claudebox --list --paths) ccusage daily --json --offline").json();
    assert_eq!(usage["totals"]["inputTokens"], 300);
}
