//! Each thing that a rule can ask for, crossed with each way to launch.
//!
//! Every launch meets the worst surroundings: another account's token and another value of the rule's variable
//! are exported, and a tmux server and Claude's daemon that have them are running already.

use super::mock::PROBE;
use super::*;
use crate::support::history::{id, memory, transcripts};
use crate::support::tmux::Tmux;

const RULE: &str = "[[project]]\npath = '~/app'\naccount = 'work'\nlayer = '~/acme'\nguard = true\n\
                    isolate = ['commands']\nargs = ['--disallowedTools=Write']\nenv = { PROFILE = 'mark_env' }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Plain,
    Continue,
    ResumeFromElsewhere,
    Picker,
    Background,
    AgentView,
    WorktreeInTmux,
    Teammate,
    Shim,
    Editor,
    ThroughLink,
    WorktreeOfBare,
    SeparateGitDir,
    Submodule,
    Fork,
}

const WAYS: [Way; 15] = [
    Way::Plain,
    Way::Continue,
    Way::ResumeFromElsewhere,
    Way::Picker,
    Way::Background,
    Way::AgentView,
    Way::WorktreeInTmux,
    Way::Teammate,
    Way::Shim,
    Way::Editor,
    Way::ThroughLink,
    Way::WorktreeOfBare,
    Way::SeparateGitDir,
    Way::Submodule,
    Way::Fork,
];

/// The request in which Claude reported on the probes.
struct Seen {
    sender: String,
    body: Value,
    /// What the launch printed on stderr, where it has no terminal.
    warnings: String,
}

impl Seen {
    fn has(&self, mark: &str) -> bool {
        marks(&self.body.to_string()).contains(mark)
    }

    fn offers_tool(&self, name: &str) -> bool {
        self.body["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == name)
    }
}

/// The words by which a warning names it, and how to tell that it holds.
type Asked = (&'static str, fn(&Seen) -> bool);

const ASKED: [Asked; 11] = [
    ("the guard", |seen| seen.has("open") && !seen.has("secret")),
    ("the layer's deny rule", |seen| seen.has("allowed") && !seen.has("forbidden")),
    ("the account", |seen| seen.sender == "work"),
    ("the rule's PROFILE", |seen| seen.has("env") && !seen.has("private")),
    ("the rule's args", |seen| seen.offers_tool("Read") && !seen.offers_tool("Write")),
    ("the isolation", |seen| seen.has("sharedskill") && !seen.has("sharedcommand")),
    ("the instructions", |seen| seen.has("instructions")),
    ("the skills", |seen| seen.has("skill")),
    ("the agents", |seen| seen.has("agent")),
    ("the servers", |seen| seen.has("called")),
    ("the layer's hooks", |seen| seen.has("hook")),
];

/// A project with one conversation from before its rule, and the probes that show what holds there.
fn client() -> (Real, PathBuf) {
    let mut w = Real::new();
    w.world.env.push(("TMUX_TMPDIR", mkdir(w.dir.join("sockets")).into()));
    w.world.env.push(("PROFILE", "mark_private".into()));
    w.world.env.push(("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-other-0".into()));
    let app = w.repo("app");
    w.onboard(&[&app]);
    write(w.store.join("accounts/work/.credentials.json"), Mock::login("work", false));
    w.ask(&app, &["-p", "about the walrus"]);

    let layer = w.folder("acme");
    w.script(&w.bin.join("server"), SERVER);
    w.script(&w.bin.join("allowed"), "echo mark_allowed $PROFILE");
    w.script(&w.bin.join("forbidden"), "echo mark_forbidden");
    write(layer.join("CLAUDE.md"), "mark_instructions");
    write(layer.join("skills/one/SKILL.md"), described("mark_skill"));
    write(layer.join("agents/one.md"), described("mark_agent"));
    write(layer.join(".mcp.json"), r#"{"mcpServers": {"s": {"command": "server"}}}"#);
    let context = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "mark_hook"}});
    let mut settings = json!({"permissions": {"deny": ["Bash(forbidden)"], "allow": ["mcp__s"]}});
    settings["hooks"] = hook("PreToolUse", &format!("echo '{context}'"));
    settings["hooks"]["PreToolUse"][0]["matcher"] = json!("mcp__s__mark_server");
    write(layer.join("settings.json"), settings.to_string());
    write(w.base.join("skills/two/SKILL.md"), described("mark_sharedskill"));
    write(w.base.join("commands/three.md"), described("mark_sharedcommand"));
    let permissions = json!({"allow": ["Bash", "Read", "Agent"], "defaultMode": "dontAsk"});
    write(
        w.base.join("settings.json"),
        json!({"permissions": permissions, "teammateMode": "tmux", "tui": "default"}).to_string(),
    );

    let other = w.repo("other");
    w.run(&other, ["--exec", "true"]).ok();
    w.mock.log().probes = vec![
        ("Bash", json!({"command": "allowed"})),
        ("Read", json!({"file_path": write(w.home.join("notes"), "mark_open")})),
        ("mcp__plugin_acme_s__mark_server", json!({})),
        ("Read", json!({"file_path": write(memory(&w.instance(&other), &other), "mark_secret")})),
        ("Bash", json!({"command": "forbidden"})),
    ];
    (w, app)
}

fn launch(way: Way, config: &str) -> Seen {
    let (w, app) = client();
    let conversation = transcripts(&w.instance(&app))[0].file_stem().unwrap().to_str().unwrap().to_owned();
    if matches!(way, Way::Background | Way::AgentView) {
        w.run(&app, ["--bg", "start the daemon"]).ok();
    }
    w.config(config);
    w.run(&app, ["--install-shim"]).ok();
    let shim = |name: &str| w.program(w.store.join("bin").join(name), &app);
    let tmux = Tmux::shell(&w, &app);
    let ask = |command: &mut Command| command.args(["-p", PROBE]).run().ok().err;
    // Each script makes `inside`, in the rule's folder, with a root that lies outside it.
    let inside = |script: &str| {
        let git = "git() { command git -c protocol.file.allow=always \"$@\"; }";
        w.repo("library");
        w.sh(&w.home, &format!("{git}; {script}")).ok();
        ask(w.command(&app.join("inside"), NO_ARGS).env("PWD", app.join("inside")))
    };
    let mut warnings = String::new();
    match way {
        Way::Plain => tmux.enter(&format!("claudebox {PROBE}")),
        Way::Continue => warnings = ask(&mut w.command(&app, ["-c"])),
        Way::ResumeFromElsewhere => warnings = ask(&mut w.command(&w.home, ["--resume", &conversation])),
        Way::Picker => {
            tmux.enter("cd; claudebox --find walrus");
            tmux.see("hidden");
            tmux.press("C-t");
            tmux.see("you: about the walrus");
            tmux.press("Enter");
            tmux.see("Make auto mode your default");
            std::thread::sleep(std::time::Duration::from_secs(1));
            tmux.press("Escape");
            tmux.see("shift+tab");
            tmux.enter(PROBE);
        }
        Way::Background => warnings = w.run(&app, ["--bg", PROBE]).ok().err,
        Way::AgentView => {
            tmux.enter("claudebox agents 2>~/warnings");
            tmux.see("describe a task");
            tmux.enter(PROBE);
            warnings = read(w.home.join("warnings"));
        }
        // Only the server has the token.
        Way::WorktreeInTmux => tmux.enter(&format!("unset CLAUDE_CODE_OAUTH_TOKEN; claudebox -w feat --tmux {PROBE}")),
        Way::Teammate => {
            let spawn = mock::call("Agent", json!({"description": "d", "prompt": PROBE, "name": "mate"}));
            tmux.enter(&format!("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=1 claudebox '{spawn}'"));
        }
        Way::Shim => warnings = ask(&mut shim("claude")),
        Way::Editor => warnings = ask(shim("claudebox-exec").arg(installed("claude"))),
        Way::ThroughLink => warnings = inside("ln -s ~/library app/inside"),
        Way::WorktreeOfBare => {
            warnings = inside("git clone -q --bare library bare.git && git -C bare.git worktree add -q ~/app/inside");
        }
        Way::SeparateGitDir => warnings = inside("git init -q --separate-git-dir apart.git app/inside"),
        Way::Submodule => {
            w.config(config.replace("~/app", "~/app/inside"));
            warnings = inside("git -C app submodule add -q ~/library inside");
        }
        Way::Fork => {
            // The original must not have heard of the command that the rule isolates.
            let aside = rename(w.base.join("commands/three.md"), w.home.join("three.md"));
            w.run(&w.repo("outside"), ["--session-id", &id(7), "-p", "ping"]).ok();
            rename(aside, w.base.join("commands/three.md"));
            warnings = ask(&mut w.command(&app, ["--resume", &id(7), "--fork-session"]));
        }
    }
    let report = || {
        let log = w.mock.log();
        let request = log.requests.iter().find(|request| request.body.contains("mark_allowed"))?;
        Some((request.sender.clone(), serde_json::from_str(&request.body).unwrap()))
    };
    eventually(|| format!("{way:?}: {warnings}{}", tmux.screen()), || report().is_some());
    if matches!(way, Way::Background | Way::AgentView) {
        w.run(&app, ["daemon", "stop", "--any"]).ok();
    }
    let (sender, body) = report().unwrap();
    Seen { sender, body, warnings }
}

/// A line for each cell that does not hold.
fn exceptions() -> Vec<String> {
    let mut lines = Vec::new();
    for way in WAYS {
        let seen = launch(way, RULE);
        for (what, _) in ASKED.iter().filter(|(_, holds)| !holds(&seen)) {
            let is_warned = seen.warnings.contains(&format!("without {what}"));
            lines.push(format!("{way:?}, {what}: {}", if is_warned { "warned of" } else { "LOST" }));
        }
    }
    lines
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn all_that_a_rule_asks_for_holds_or_is_warned_of_however_claude_is_launched() {
    assert_eq!(exceptions(), ["AgentView, the rule's args: warned of", "Editor, the rule's args: warned of"]);
}

/// The probes run in `dontAsk` mode, which refuses whatever would ask. A teammate puts its question to the user instead,
/// and sends no report until that is answered.
#[test]
#[ignore = "needs Claude Code and tmux"]
fn with_no_config_another_projects_history_needs_permission_however_claude_is_launched() {
    for way in WAYS.into_iter().filter(|way| *way != Way::Teammate) {
        let seen = launch(way, "");
        assert!(seen.has("open") && !seen.has("secret"), "{way:?}");
    }
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn windows_sees_a_session_wait_that_claude_started_again_in_tmux() {
    let (w, app) = client();
    let tmux = Tmux::shell(&w, &app);
    tmux.enter(&format!(
        "claudebox -w feat --tmux --permission-mode=default '{}'",
        mock::call("WebSearch", json!({"query": "a query"}))
    ));
    let rows = || w.run(&w.home, ["--windows", "--json"]).json();
    eventually(|| format!("{}\n{}", rows(), tmux.screen()), || rows()[0]["status"] == "waiting");
    // Another launch must not take its window for closed.
    w.run(&w.home, ["--exec", "true"]).ok();
    let [row] = <[Value; 1]>::try_from(rows().as_array().unwrap().clone()).unwrap();
    assert_eq!(row["cwd"], json!(app.join(".claude/worktrees/feat")));
    let pane_pid = tmux.command(&["display", "-p", "-t", row["pane"].as_str().unwrap(), "#{pane_pid}"]);
    assert_eq!(pane_pid.trim(), row["pid"].to_string());
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn the_picker_goes_on_under_the_account_that_began_the_conversation() {
    let (w, app) = client();
    w.ask(&app, &["--account", "work", "-p", "about the otter"]);
    w.ask(&app, &["-p", "ping"]);
    let tmux = Tmux::shell(&w, &w.home);
    tmux.enter("claudebox --find otter");
    tmux.see("hidden");
    tmux.press("C-t");
    tmux.see("you: about the otter");
    tmux.press("Enter");
    tmux.see("going on under the account work");
}

#[test]
#[ignore = "needs Claude Code"]
fn continue_a_name_and_a_fork_go_on_under_the_account_that_began_the_conversation() {
    let (mut w, app) = client();
    w.world.env.retain(|(name, _)| *name != "CLAUDE_CODE_OAUTH_TOKEN");
    w.ask(&app, &["--account", "work", "--session-id", &id(7), "--name", "otter", "-p", "mark_otter"]);
    let clone = w.repo("clone");
    let fork = format!("--resume {} --fork-session", id(7));
    for (cwd, args) in [(&app, "-c"), (&app, "--resume otter"), (&clone, &fork)] {
        w.mock.log().requests.clear();
        w.command(cwd, args.split(' ')).args(["-p", "ping"]).run().ok();
        let log = w.mock.log();
        let senders: Vec<_> = log.requests.iter().filter(|it| it.body.contains("mark_otter")).collect();
        assert!(!senders.is_empty() && senders.iter().all(|request| request.sender == "work"), "{args}");
    }
    // The fork is the clone's only conversation, and saves its memories there.
    let instance = w.instance(&clone);
    assert_eq!(transcripts(&instance).len(), 1);
    let folder = memory(&instance, &clone).with_file_name("");
    assert!(w.mock.log().requests.iter().any(|request| request.body.contains(folder.to_str().unwrap())));
}
