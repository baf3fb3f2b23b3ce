//! Whatever works under plain Claude works under claudebox.

use super::parity::{CONFIG_DIR, same};
use super::*;
use crate::support::history::{folder, id, transcripts};

fn read_call(file: PathBuf) -> String {
    mock::call("Read", json!({"file_path": file, "limit": 3}))
}

#[test]
#[ignore = "needs Claude Code"]
fn the_whole_setup_reaches_the_model() {
    same(&["memory import rule skill agent command hook dotfile plugin server style", "started"], |s| {
        write(s.base.join("CLAUDE.md"), "mark_memory @notes/more.md");
        write(s.base.join("notes/more.md"), "mark_import");
        write(s.base.join("rules/rule.md"), "mark_rule");
        write(s.base.join("skills/one/SKILL.md"), described("mark_skill"));
        write(s.base.join("agents/one.md"), described("mark_agent"));
        write(s.base.join("commands/two.md"), described("mark_command"));
        write(s.base.join("output-styles/terse.md"), "---\nname: terse\n---\nmark_style");
        write(s.base.join(".tool.json"), "mark_dotfile");
        s.script(&s.base.join("bin/start"), &format!("echo mark_hook; cat {CONFIG_DIR}/.tool.json"));
        s.settings(json!({"outputStyle": "terse", "hooks": hook("SessionStart", &format!("{CONFIG_DIR}/bin/start"))}));
        s.install_plugin();
        s.script(&s.bin.join("server"), SERVER);
        s.sh(&s.home, "claude mcp add -s user server -- server").ok();
        s.model(&s.a, &["ping"]);
        s.file("plugin-hook");
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn a_hook_in_a_folder_of_the_users_own_blocks_and_a_skill_reaches_its_sibling() {
    same(&["denied", "sibling"], |s| {
        s.script(&s.base.join("scripts/guard.sh"), "echo blocked >&2; exit 2");
        s.settings(json!({"hooks": hook("PreToolUse", &format!("{CONFIG_DIR}/scripts/guard.sh"))}));
        s.tool(&s.a, &["--allowedTools=Bash"], &bash("echo mark_ran"));
        write(s.base.join("shared/notes.md"), "mark_sibling");
        write(
            s.base.join("skills/s/SKILL.md"),
            "---\nname: s\ndescription: d\n---\n@${CLAUDE_SKILL_DIR}/../../shared/notes.md\n",
        );
        s.model(&s.a, &["/s"]);
    });
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_status_line_finds_a_plugin_under_the_config_dir() {
    same(&["line"], |s| {
        s.settings(json!({"statusLine": {"type": "command", "command": format!("exec {CONFIG_DIR}/plugins/cache/*/plug/*/line.sh")}}));
        s.install_plugin();
        s.screen(&s.a, "mark_line");
    });
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_teammate_in_a_pane_has_its_leads_plugins() {
    same(&["started"], |s| {
        s.settings(json!({"env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}}));
        s.install_plugin();
        let tmux = s.terminal(&s.a, "--teammate-mode tmux --permission-mode=default --allowedTools=Agent");
        eventually(|| tmux.screen(), || s.home.join("plugin-hook").exists() && tmux.screen().contains('❯'));
        remove(s.home.join("plugin-hook"));
        tmux.enter(&mock::call("Agent", json!({"description": "d", "prompt": "hi", "name": "mate"})));
        eventually(|| tmux.screen(), || s.home.join("plugin-hook").metadata().is_ok_and(|log| log.len() > 0));
        assert_eq!(tmux.command(&["list-panes"]).lines().count(), 2);
        s.file("plugin-hook");
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn the_organisations_policy_holds_in_a_new_project_while_its_server_is_down() {
    same(&["denied", "denied"], |s| {
        s.mock.log().policies.insert("home".into(), Some(json!({"permissions": {"deny": ["Bash(echo:*)"]}})));
        s.tool(&s.a, &["--allowedTools=Bash"], &bash("echo mark_ran"));
        s.mock.log().policies.insert("home".into(), None);
        s.tool(&s.b, &["--allowedTools=Bash"], &bash("echo mark_ran"));
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn permission_rules_that_name_the_base_hold() {
    same(&["denied", "denied", "denied", "denied", "open", "ran", "denied"], |s| {
        ["private", "open"]
            .into_iter()
            .for_each(|name| _ = write(s.base.join("skills").join(name), format!("mark_{name}")));
        write(s.base.join("notes/x"), "mark_note");
        s.script(&s.base.join("skills/run.sh"), "echo mark_ran");
        let deny = [
            "Read(~/.claude.json)",
            "Read(~/.claude/projects/**)",
            "Read(~/.claude/skills/private)",
            "Read(/notes/**)",
        ];
        s.settings(json!({"permissions": {"allow": ["Read", format!("Bash({}/skills/run.sh:*)", s.base.display())], "deny": deny}}));
        s.prompt(&s.a, &["ping"]);
        let dir = s.config_dir(&s.a);
        let state_file = if dir == s.base { s.base_state() } else { state(&dir) };
        for file in [
            state_file,
            transcripts(&dir).remove(0),
            dir.join("skills/private"),
            s.base.join("notes/x"),
            dir.join("skills/open"),
        ] {
            s.tool(&s.a, &[], &read_call(file));
        }
        s.tool(&s.a, &[], &bash(&format!("{}/skills/run.sh", dir.display())));
        s.tool(&s.a, &["--settings", r#"{"model": "opus"}"#], &read_call(dir.join("skills/private")));
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn an_installer_run_from_inside_claude_works_in_the_next_project() {
    same(&["hook tool notes"], |s| {
        s.settings(json!({}));
        let command = format!("sh {CONFIG_DIR}/hooks/h.sh; sh {CONFIG_DIR}/tool/t.sh");
        write(s.home.join("new.json"), json!({"hooks": hook("UserPromptSubmit", &command)}).to_string());
        let install = "mkdir hooks tool; echo 'echo mark_hook' > hooks/h.sh; echo 'echo mark_tool' > tool/t.sh; \
                       cat ~/new.json > settings.json; echo mark_notes > TOOL.md; echo @TOOL.md >> CLAUDE.md";
        s.script(&s.bin.join("install"), &format!("cd {CONFIG_DIR}; {install}"));
        s.prompt(&s.a, &[&bash("install"), "--allowedTools=Bash"]);
        s.model(&s.b, &["ping"]);
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn an_agent_with_user_memory_saves_unasked_and_remembers_in_the_next_project() {
    same(&["", "learnt"], |s| {
        write(s.base.join("agents/x.md"), "---\nname: x\ndescription: d\nmemory: user\n---\nhello\n");
        mkdir(s.base.join("agent-memory"));
        let file = s.config_dir(&s.a).join("agent-memory/x/MEMORY.md");
        s.tool(&s.a, &["--agent=x"], &mock::call("Write", json!({"file_path": file, "content": "mark_learnt"})));
        s.model(&s.b, &["--agent=x", "ping"]);
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn history_whose_folder_was_renamed_by_hand_continues() {
    same(&["early", "below"], |s| {
        let old = s.repo("old");
        s.ask_plain(&old, &["-p", "mark_early"]);
        s.ask_plain(&mkdir(old.join("sub.dir")), &["-p", "mark_below"]);
        let new = rename(&old, s.home.join("new"));
        for (from, to) in [(old.clone(), new.clone()), (old.join("sub.dir"), new.join("sub.dir"))] {
            rename(folder(&s.base, &from), folder(&s.base, &to));
        }
        [new.clone(), new.join("sub.dir")].iter().for_each(|cwd| s.model(cwd, &["-c", "ping"]));
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn the_old_name_of_the_state_file_counts() {
    same(&["server"], |s| {
        s.script(&s.bin.join("server"), SERVER);
        write(s.base.join(".config.json"), json!({"mcpServers": {"server": {"command": "server"}}}).to_string());
        s.model(&s.a, &["ping"]);
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn after_a_rename_a_conversation_is_still_in_its_worktree_and_has_its_saved_output() {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    w.ask_plain(
        &app,
        &["-p", &bash("touch work; seq 200000"), "--session-id", &id(1), "-w", "foo", "--allowedTools=Bash"],
    );
    w.ask(&app, &["-p", "ping"]);
    let moved = rename(&app, w.home.join("moved"));
    w.git(&moved, "worktree repair .claude/worktrees/foo");
    let sent = w.ask(&moved, &["-p", &bash("pwd"), "--resume", &id(1), "--allowedTools=Bash"]);
    assert!(w.tool_result().contains("/moved/.claude/worktrees/foo"), "{}", w.tool_result());
    let saved = Path::new(sent.split("Full output saved to: ").nth(1).unwrap().split('\\').next().unwrap());
    assert!(saved.starts_with(w.instance(&moved)), "{}", saved.display());
    assert!(saved.exists(), "{}", saved.display());
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn sessions_see_each_other_only_within_a_project() {
    let w = Real::new();
    let a = w.repo("a");
    let b = w.repo("b");
    w.onboard(&[&a, &b]);
    let tmux = crate::support::tmux::Tmux::start(&w, &a, "claudebox --name mark_peer");
    tmux.see("Claude Code");
    let sees_it = |cwd: &Path| {
        (w.ask(cwd, &["-p", &mock::call("ListAgents", json!({}))]), w.tool_result().contains("mark_peer")).1
    };
    assert!((0..10).any(|_| sees_it(&a)), "{}", w.tool_result());
    assert!(!sees_it(&b));
}
