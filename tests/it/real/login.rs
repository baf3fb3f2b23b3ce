//! One login for all projects.

use super::*;

#[test]
#[ignore = "needs Claude Code"]
fn named_instances_and_temps_share_the_login_but_not_the_history() {
    let w = Real::new();
    let app = w.repo("app");
    w.run(&app, ["mcp", "add", "local", "--", "cat", "/dev/null"]).ok();
    w.ask(&app, &["-p", "in the usual one"]);
    for choice in [&["--instance", "review"][..], &["--temp"]] {
        assert!(!w.ask(&app, &[choice, &["-c", "-p", "ping"]].concat()).contains("in the usual one"));
        w.run(&app, [choice, &["mcp", "list"]].concat()).ok().prints("local:");
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_console_login_and_its_logout_hold_in_the_next_project() {
    let w = Real::new();
    remove(w.base.join(".credentials.json"));
    let a = w.repo("a");
    let b = w.repo("b");
    [&b, &a].into_iter().for_each(|dir| _ = w.run(dir, ["-p", "ping"]).exits(1));
    // What `/login` writes, which takes a browser.
    edit(state(&w.instance(&a)), |state| state["primaryApiKey"] = json!("sk-ant-api03-console"));
    w.ask(&b, &["-p", "ping"]);
    assert_eq!(w.last_sender(), "sk-ant-api03-console");

    w.run(&a, ["auth", "logout"]).ok();
    w.run(&b, ["-p", "ping"]).exits(1).prints("Not logged in");
    assert!(contents(&w.store.join("backups")).values().all(|(bytes, _)| !bytes.windows(7).any(|w| w == b"console")));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_rules_base_has_its_own_login_which_a_nested_launch_leaves_behind() {
    let w = Real::new();
    let work = w.repo("work");
    let personal = w.repo("personal");
    write(w.home.join(".claude-work/.credentials.json"), Mock::login("work", false));
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'\nenv = { WORK_API_KEY = 'hush', TEAM = 'hush' }");
    for (project, account) in [(&work, "work"), (&personal, "home")] {
        w.ask(project, &["-p", "ping"]);
        assert_eq!(w.last_sender(), account);
    }

    let inner = "cd ../personal && claudebox --exec env > ../env && claudebox -p from-inside";
    w.ask(&work, &["-p", &mock::call("Bash", json!({"command": inner})), "--allowedTools=Bash"]);
    let log = w.mock.log();
    let from_inside = log.requests.iter().find(|request| request.body.contains("\"from-inside\"")).unwrap();
    let env = read(w.home.join("env"));
    assert_eq!(from_inside.sender, "home", "{env}");
    assert!(!env.contains("hush"), "{env}");
    assert!(!env.contains("claude-work"), "{env}");
}

#[test]
#[ignore = "needs Claude Code"]
fn the_doctor_hears_the_same_login_and_would_notice_another() {
    let w = Real::new();
    w.ask(&w.home, &["-p", "ping"]);
    let version = w.plain(&w.home, &["--version"]).run().ok().out.replace(" (Claude Code)\n", " at");
    w.run(&w.home, ["--doctor"]).ok().prints(&version).prints("the same under claudebox as under plain Claude");
    let deaf = format!(r#"unset CLAUDE_SECURESTORAGE_CONFIG_DIR; exec '{}' "$@""#, installed("claude").display());
    w.script(&w.bin.join("claude"), &deaf);
    w.run(&w.home, ["--doctor"]).exits(1).prints("another login");
}
