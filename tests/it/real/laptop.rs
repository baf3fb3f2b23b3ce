//! The move to a new laptop, from end to end.

use super::*;
use crate::support::history::transcripts;

#[test]
#[ignore = "needs Claude Code"]
fn two_commands_and_a_login_later_a_clients_conversation_goes_on_with_its_account_layer_and_guard() {
    let old = Real::new();
    let shop = old.repo("clients/acme/shop");
    let personal = old.repo("personal");
    let home = old.home.display();
    old.config(format!("[[project]]\npath = '~/clients/acme'\naccount = 'work'\nguard = true\nlayer = '{home}/acme'"));
    write(old.home.join("acme/CLAUDE.md"), "mark_layer");
    write(old.base.join("skills/own/SKILL.md"), described("mark_skill"));
    old.script(&old.base.join("hooks/start.sh"), "echo ran > ~/hook-ran");
    let hooks = hook("SessionStart", &format!("{home}/.claude/hooks/start.sh"));
    write(old.base.join("settings.json"), json!({"hooks": hooks}).to_string());
    old.script(&old.base.join("server.sh"), SERVER);
    old.run(&personal, ["mcp", "add", "--scope", "user", "own", &format!("{home}/.claude/server.sh")]).ok();
    old.install_plugin();
    old.log_in("--account work auth login", "work");
    old.ask(&shop, &["-p", "mark_first"]);
    old.ask(&personal, &["-p", "mark_personal"]);

    let new = Real::new();
    for project in ["clients/acme/shop", "personal"] {
        new.git(&new.home, &format!("clone -q {home}/{project} {project}"));
    }
    new.sh(&new.home, &format!("cp -a {home}/market .")).ok();
    let file = new.dir.join("laptop.tgz");
    old.command(&old.home, ["--backup"]).arg(&file).arg("--setup").run().ok();
    // Nothing may work only because the old paths still do.
    remove(&old.home);
    let restored = new.command(&new.home, ["--restore"]).arg(&file).args(["--setup", "--yes"]).run().ok().quiet();
    let restored = restored.prints("  claudebox --account work auth login\n");
    new.log_in("--account work auth login", "work");

    let shop = new.home.join("clients/acme/shop");
    let personal = new.home.join("personal");
    let theirs = transcripts(&new.instance(&personal)).remove(0);
    let snoop = mock::call("Read", json!({"file_path": theirs}));
    let sent = new.ask(&shop, &["-c", "-p", &snoop, "--allowedTools=Read"]);
    assert_eq!(new.last_sender(), "work");
    assert!(new.tool_result().contains("denied"), "{}", new.tool_result());
    let sent = marks(&sent);
    for mark in ["first", "layer", "server", "skill"] {
        assert!(sent.contains(mark), "{mark} in {sent:?}");
    }
    assert!(!sent.contains("personal"), "{sent:?}");
    assert!(new.home.join("hook-ran").exists());

    let plugin_steps = restored.out.lines().filter(|line| line.starts_with("  claudebox plugin "));
    new.sh(&new.home, &Vec::from_iter(plugin_steps).join(" && ")).ok();
    assert!(read(new.base.join("plugins/installed_plugins.json")).contains("plug@market"));
    let sent = marks(&new.ask(&personal, &["-p", "ping"]));
    assert_eq!(new.last_sender(), "home");
    assert!(sent.contains("plugin"), "{sent:?}");
    assert!(!sent.contains("layer"), "{sent:?}");
}

#[test]
#[ignore = "needs Claude Code"]
fn forget_finds_the_logs_that_claude_writes_for_a_server() {
    let w = Real::new();
    let client = w.repo("client");
    w.script(&w.bin.join("server"), "echo mark_customer >&2");
    w.run(&client, ["mcp", "add", "crm", "server"]).ok();
    w.ask(&client, &["-p", "ping"]);
    let logs = || contents(&w.home).into_keys().filter(|file| file.to_string_lossy().contains("mcp-logs-")).count();
    assert_ne!(logs(), 0);
    w.run(&w.home, ["--forget", "client", "--yes"]).ok();
    assert_eq!(logs(), 0);
}
