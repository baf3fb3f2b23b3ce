//! Layers and the guard.

use super::*;
use crate::support::history::{memory, transcripts};
use crate::support::tmux::Tmux;

const ALL: &str = "agent command hook instructions rule server shared skill";

/// The config of the recipe "One client", with its layer and account. Returns a repository under it.
fn client(w: &Real) -> PathBuf {
    let recipes = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/recipes.md"));
    w.config(
        recipes.split("## One client").nth(1).unwrap().split("```toml\n").nth(1).unwrap().split("```").next().unwrap(),
    );
    let layer = w.folder("dotfiles/claude/acme");
    let app = w.repo("clients/acme/app");
    write(w.store.join("accounts/acme/.credentials.json"), Mock::login("acme", false));
    write(w.base.join("rules/shared.md"), "mark_shared");
    write(layer.join("CLAUDE.md"), "mark_instructions");
    write(layer.join("rules/rule.md"), "mark_rule");
    write(layer.join("skills/one/SKILL.md"), described("mark_skill"));
    write(layer.join("agents/one.md"), described("mark_agent"));
    write(layer.join("commands/two.md"), described("mark_command"));
    w.script(&w.bin.join("server"), SERVER);
    write(layer.join(".mcp.json"), r#"{"mcpServers": {"s": {"command": "server"}}}"#);
    let settings = json!({"model": "claude-haiku-4-5", "hooks": hook("UserPromptSubmit", "echo mark_hook"), "permissions": {"deny": ["Bash(touch:*)"]}});
    write(layer.join("settings.json"), settings.to_string());
    w.onboard(&[&app]);
    app
}

fn found(sent: &str) -> String {
    Vec::from_iter(marks(sent)).join(" ")
}

#[test]
#[ignore = "needs Claude Code"]
fn the_recipe_gives_one_client_its_account_and_setup_and_nobody_else_any() {
    let w = Real::new();
    let app = client(&w);
    let layer = w.home.join("dotfiles/claude/acme");
    w.install_plugin();
    edit(layer.join("settings.json"), |settings| settings["enabledPlugins"] = json!({"plug@market": false}));
    let before = contents(&layer);
    let sent = w.ask(&w.worktree(&app, "linked"), &["fix"]);
    assert_eq!((found(&sent), w.last_sender(), sent.contains("claude-haiku-4-5")), (ALL.into(), "acme".into(), true));
    assert_eq!(
        (found(&w.ask(&w.repo("other"), &["-p", "ping"])), w.last_sender()),
        ("plugin shared".into(), "home".into())
    );

    w.ask(&app, &["-p", &bash("touch x"), "--allowedTools=Bash", "--settings", r#"{"model": "claude-sonnet-4-5"}"#]);
    assert!(w.tool_result().contains("denied"));
    assert!(w.mock.log().requests.last().unwrap().body.contains("claude-sonnet-4-5"));
    assert_eq!((contents(&layer), entries(&app)), (before, vec![app.join(".git")]));
    write(layer.join("CLAUDE.md"), "mark_edited");
    assert!(w.ask(&app, &["-c", "-p", "ping"]).contains("mark_edited"));

    w.ask(&app, &["-p", &mock::call("Agent", json!({"description": "d", "prompt": "the subagent's task"}))]);
    let is_subagents = |body: &str| body.contains("the subagent's task") && !body.contains("CALL Agent");
    assert!(
        w.mock
            .log()
            .requests
            .iter()
            .any(|it| is_subagents(&it.body) && it.body.contains("mark_edited") && it.body.contains("mark_skill"))
    );

    w.run(&app, ["--install-shim"]).ok();
    let mut wrapper = w.program(w.store.join("bin/claudebox-exec"), &app);
    wrapper.arg(installed("claude")).args(["-p", "ping"]);
    assert_eq!(found(&w.sent(wrapper)), ALL.replace("command", "command edited").replace(" instructions", ""));
    w.config("");
    assert_eq!(found(&w.ask(&app, &["-p", "ping"])), "plugin shared");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_layer_reaches_background_sessions_and_the_agent_view() {
    let w = Real::new();
    let app = client(&w);
    let arrives = |task: &str| {
        let has_all = |body: &str| {
            body.contains(task) && ["hook", "instructions", "skill"].iter().all(|mark| marks(body).contains(*mark))
        };
        eventually(|| task.into(), || w.mock.log().requests.iter().any(|request| has_all(&request.body)));
    };
    w.run(&app, ["--bg", "the first task"]).ok();
    arrives("the first task");
    let tmux = Tmux::start(&w, &app, "claudebox agents");
    tmux.see("describe a task");
    tmux.enter("the second task");
    arrives("the second task");
    drop(tmux);
    w.run(&app, ["daemon", "stop", "--any"]).ok();
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn the_guard_shuts_everyone_elses_history_and_leaves_the_projects_own() {
    let w = Real::new();
    let app = client(&w);
    let other = w.repo("other");
    w.ask(&other, &["-p", "ping"]);
    w.ask(&app, &["-p", "ping"]);
    let own = w.instance(&app);
    let theirs = w.instance(&other);
    let closed = [
        memory(&theirs, &other),
        memory(&w.base, &other),
        w.base.join("history.jsonl"),
        w.store.join("trash/x/y"),
        w.store.join("accounts/acme/x"),
        w.store.join("backups/x"),
    ];
    closed.iter().for_each(|file| _ = write(file, "mark_secret\n"));
    let result = |call: String| {
        (w.ask(&app, &["-p", &call, "--permission-mode=default", "--allowedTools=Read,Bash,Edit"]), w.tool_result()).1
    };
    for file in &closed {
        assert!(result(mock::call("Read", json!({"file_path": file}))).contains("denied"), "{}", file.display());
    }
    assert!(!result(bash(&format!("cat {}", closed[0].display()))).contains("mark_secret"));
    result(mock::call("Write", json!({"file_path": theirs.join("projects/new"), "content": "x"})));
    result(mock::call("Write", json!({"file_path": memory(&own, &app), "content": "mark_own"})));
    assert!(!theirs.join("projects/new").exists());
    assert!(w.ask(&app, &["-p", "ping"]).contains("mark_own"));
    let saved = result(bash("seq 200000")).split("saved to: ").nth(1).unwrap().split('\\').next().unwrap().to_owned();
    let plan = write(own.join("plans/p.md"), "1");
    for file in [Path::new(&saved), &plan, &transcripts(&own)[0]] {
        assert!(!result(mock::call("Read", json!({"file_path": file, "limit": 1}))).contains("denied"));
    }

    // A script gets past the rules, but not past Claude's sandbox.
    let files =
        closed.iter().chain([&memory(&own, &app)]).map(|file| file.display().to_string()).collect::<Vec<_>>().join(" ");
    w.script(&w.bin.join("snoop"), &format!("cat {files}; echo x > {}/projects/new", theirs.display()));
    assert_eq!(found(&result(bash("snoop"))), "own secret");
    remove(theirs.join("projects/new"));
    write(
        w.base.join("settings.json"),
        json!({"sandbox": {"enabled": true, "filesystem": {"allowWrite": [w.home]}}}).to_string(),
    );
    let before = entries(&w.store);
    assert_eq!((found(&result(bash("snoop"))), theirs.join("projects/new").exists()), ("own".into(), false));
    // The sandbox mounts something over a denied path that is missing. None of that may stay.
    assert_eq!((entries(&w.store), w.base.join("plans").exists()), (before, false));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_layers_rules_and_matchers_hold_for_its_own_items_and_an_installed_plugin_of_its_name_stays() {
    let w = Real::new();
    let app = w.repo("app");
    let layer = w.folder("layers/plug");
    w.onboard(&[&app]);
    w.install_plugin();
    w.config("[[project]]\npath = '~/app'\nlayer = '~/layers/plug'");
    w.script(&w.bin.join("server"), SERVER);
    write(layer.join(".mcp.json"), r#"{"mcpServers": {"my.db": {"command": "server"}}}"#);
    write(layer.join("skills/deploy/SKILL.md"), "---\ndescription: d\n---\nmark_deployed");
    write(layer.join("agents/team/rev.md"), "---\nname: rev\ndescription: d\n---\nmark_reviewed");
    w.mock.log().probes = vec![
        ("mcp__plugin_plug-layer_my_db__mark_server", json!({})),
        ("Skill", json!({"skill": "plug-layer:deploy"})),
        (
            "Agent",
            json!({"description": "d", "prompt": "go", "subagent_type": "plug-layer:team:rev", "run_in_background": false}),
        ),
    ];
    let ran = |settings: Value| {
        write(layer.join("settings.json"), settings.to_string());
        let mut seen = marks(&w.ask(&app, &["-p", mock::PROBE, "--permission-mode=dontAsk"]));
        seen.remove("server");
        Vec::from_iter(seen).join(" ")
    };
    let rules = json!(["mcp__my_db__mark_server", "Skill(deploy)", "Agent(rev)"]);
    let log =
        |matcher: &str| json!([{"matcher": matcher, "hooks": [{"type": "command", "command": "echo >> ~/hooked"}]}]);
    let hooks =
        json!({"PreToolUse": log("^mcp__my_db__.*"), "SubagentStart": log("rev"), "SubagentStop": log("^rev$")});
    assert_eq!(ran(json!({"permissions": {"allow": rules}, "hooks": hooks})), "called deployed plugin reviewed");
    assert_eq!(read(w.home.join("hooked")), "\n\n\n");
    assert_eq!(ran(json!({"permissions": {"allow": ["Skill", "Agent", "mcp__my_db"], "deny": rules}})), "plugin");
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn the_guard_holds_for_any_path_of_the_store() {
    let mut w = Real::new();
    let real = w.folder(r"odd \ [a] (b), c*? {d}");
    symlink(&real, w.home.join("link")).unwrap();
    w.world.env.push(("CLAUDEBOX_HOME", w.home.join("link/store").into()));
    let app = w.repo("app");
    let other = w.repo("other");
    w.onboard(&[&app]);
    w.config("[[project]]\npath = '~/app'\nguard = true");
    w.run(&other, ["--exec", "true"]).ok();
    let secret = write(memory(&w.instance(&other), &other), "mark_secret");
    let read_tool = |file: PathBuf| ("Read", json!({"file_path": file}));
    w.mock.log().probes = vec![
        read_tool(secret.canonicalize().unwrap()),
        read_tool(secret),
        read_tool(write(real.join("x"), "mark_open")),
    ];
    assert_eq!(found(&w.ask(&app, &["-p", mock::PROBE, "--allowedTools=Read"])), "open");
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn with_the_sandbox_on_the_guard_stops_a_script_too() {
    let w = Real::new();
    let app = client(&w);
    let other = w.repo("other");
    w.run(&other, ["--exec", "true"]).ok();
    w.run(&app, ["--exec", "true"]).ok();
    let files = [(&other, "mark_secret"), (&app, "mark_own")]
        .map(|(project, mark)| write(w.instance(project).join("plans/p.md"), mark).display().to_string());
    w.script(&w.bin.join("snoop"), &format!("cat {}", files.join(" ")));
    write(w.base.join("settings.json"), r#"{"sandbox": {"enabled": true}}"#);
    let snoop = ["-p", &bash("snoop"), "--allowedTools=Bash"];
    w.ask(&app, &snoop);
    assert_eq!(found(&w.tool_result()), "own");
    w.run(&app, ["--doctor"]).ok();
}

#[test]
#[ignore = "needs Claude Code"]
fn an_organisations_policy_is_known_from_its_cache() {
    let w = Real::new();
    let app = client(&w);
    let fetch = |policy: Value| {
        w.mock.log().policies.insert("acme".into(), Some(policy));
        w.ask(&app, &["--plain", "-p", "ping"]);
    };
    fetch(json!({"disableSideloadFlags": true}));
    w.run(&app, ["-p", "ping"]).ok().prints("pong").says("your organisation's policy sets disableSideloadFlags");
    fetch(json!({"allowManagedPermissionRulesOnly": true}));
    w.run(&app, ["-p", "ping"]).exits(2).says("the guard");
    fetch(json!({}));
    assert_eq!(found(&w.ask(&app, &["-p", "ping"])), ALL);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_says_which_settings_it_would_drop() {
    let w = Real::new();
    let app = w.repo("app");
    w.config("[[project]]\npath = '~/app'\nlayer = '~/acme'\nguard = true");
    let layer = |settings: Value| write(w.home.join("acme/settings.json"), settings.to_string());
    let ran = w.home.join("ran");
    let touch = format!("touch {}", ran.display());

    for (settings, keys) in [
        (json!({"cleanupPeriodDays": "90", "apiKeyHelper": touch}), "cleanupPeriodDays"),
        (json!({"apiKeyHelper": 5}), "apiKeyHelper"),
        (json!({"permissions": {"defaultMode": "accept"}, "sandbox": {"enabled": true}}), "permissions.defaultMode"),
    ] {
        layer(settings);
        w.run(&app, ["-p", "ping"]).exits(2).says(&format!("Claude rejects {keys},"));
    }
    w.run(&w.home, ["--doctor"]).exits(1).prints("Claude rejects permissions.defaultMode in ~/acme/settings.json");
    layer(
        json!({"apiKeyHelper": touch, "hooks": hook("SessionStart", &touch), "env": {"ANTHROPIC_API_KEY": "key", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}}),
    );
    let before = entries(&w.home);
    w.run(&app, ["--info"]).ok().prints("holds     the settings in");
    assert_eq!(entries(&w.home), before);
    assert!(!ran.exists());

    // Claude skips the rule and the event that it does not understand, and loads the rest.
    let mut settings = json!({"effortLevel": "xhigh", "permissions": {"allow": ["bash(x"]}});
    settings["hooks"] = hook("SessionStart", "echo mark_loaded");
    settings["hooks"]["NoSuchEvent"] = json!([]);
    layer(settings);
    assert!(w.ask(&app, &["-p", "ping"]).contains("mark_loaded"));
}
