//! What a project has for itself stays its own, and nothing reaches the base on a guess.

use crate::support::history::*;
use crate::support::*;

const OWN: [&str; 3] = ["agent-memory/bot/MEMORY.md", "hooks/deploy.sh", "skills/own/SKILL.md"];

/// `clients/acme` has made files and a server under a rule. The base has files of the same kinds.
fn isolated(w: &World) -> PathBuf {
    write(w.base.join("agent-memory/bot/MEMORY.md"), "shared");
    w.config("[[project]]\npath = '~/clients'\nisolate = ['agent-memory', 'hooks', 'skills', 'mcp']");
    let acme = w.repo("clients/acme");
    let instance = w.launch(&acme);
    OWN.iter().for_each(|file| _ = write(instance.join(file), "private"));
    write(state(&instance), r#"{"mcpServers": {"private": {}}}"#);
    talk(&instance, &acme, 1, &["hello"]);
    acme
}

#[track_caller]
fn assert_still_own(w: &World, project: &Path) {
    w.launch(project);
    w.gc(&["--now"]);
    let instance = w.launch(project);
    assert_eq!(OWN.map(|file| read(instance.join(file))), ["private"; 3]);
    assert!(read(instance.join(".claudebox/private-servers.json")).contains("private"));
    let other = w.launch(&w.folder("other"));
    let outside =
        contents(&w.home).into_keys().filter(|file| !file.starts_with(&instance) && !file.starts_with(project));
    let outside: Vec<_> = outside.chain(OWN.map(|file| other.join(file))).filter(|file| file.exists()).collect();
    assert!(outside.len() > 1);
    assert_eq!(outside.iter().find(|file| read(file).contains("private")), None);
}

#[test]
fn they_stay_its_own_when_it_moves_out_from_under_the_rule() {
    let w = World::new();
    assert_still_own(&w, &rename(isolated(&w), w.home.join("acme")));
}

#[test]
fn they_stay_its_own_through_an_adoption() {
    let w = World::new();
    isolated(&w);
    w.sh(&w.home, "cp -a clients/acme acme && rm -rf clients/acme").ok();
    let acme = w.home.join("acme");
    w.launch(&acme);
    w.run(&acme, ["--adopt", "../clients/acme"]).ok();
    assert_still_own(&w, &acme);
}

#[test]
fn they_are_in_its_backup() {
    let old = World::new();
    let new = World::new();
    isolated(&old);
    old.run(&old.home, ["--backup", "../b.tgz"]).ok();
    old.sh(&old.home, &format!("cp -a clients {}", new.home.display())).ok();
    new.command(&new.home, ["--restore"]).arg(old.dir.join("b.tgz")).run().ok();
    assert_still_own(&new, &new.home.join("clients/acme"));
}

#[test]
fn after_the_rule_has_ended_they_stop_an_uninstall_until_they_are_kept() {
    let w = World::new();
    let acme = isolated(&w);
    w.config("");
    let instance = w.launch(&acme);
    remove(instance.join(".claudebox/private-servers.json"));
    for file in OWN {
        w.run(&w.home, ["--uninstall", "--yes"]).exits(1).says(file.split('/').next().unwrap());
        write(w.base.join(file), "private");
    }
    w.run(&w.home, ["--uninstall", "--yes"]).ok();
}

#[test]
fn only_what_the_shared_set_up_runs_or_imports_is_published() {
    let hook = |command: &str| json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}).to_string();
    let cases = [
        ("CLAUDE.md", "Decisions go in docs/notes, or ask @notes about it.".into(), false),
        ("CLAUDE.md", "\u{feff}@notes/a.md\r\n".into(), true),
        ("settings.json", hook("cat docs/notes/a.md $CLAUDE_CONFIG_DIR/notes-2"), false),
        ("settings.json", hook("cat \"$CLAUDE_CONFIG_DIR\"/notes/a.md"), false),
        ("settings.json", hook("cat >> $CLAUDE_CONFIG_DIR/notes/a.md"), false),
        ("settings.json", hook("sh ${CLAUDE_CONFIG_DIR:-${HOME}/.claude}/notes/a.md"), true),
    ];
    for (file, text, is_published) in cases {
        let w = World::new();
        write(w.base.join(file), &text);
        let instance = w.launch(&w.folder("app"));
        write(instance.join("notes/a.md"), "made here");
        write(instance.join("hooks/unnamed.sh"), "made here");
        let other = w.launch(&w.folder("other"));
        assert_eq!(other.join("notes/a.md").exists(), is_published, "{text}");
        assert!(instance.join("notes/a.md").exists());
        assert!(!other.join("hooks").exists());
    }
}

fn with_hook(w: &World, command: &str) {
    write(w.base.join("settings.json"), json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}).to_string());
}

#[test]
fn a_program_is_published_without_the_data_beside_it() {
    let w = World::new();
    with_hook(&w, "sh $CLAUDE_CONFIG_DIR/tool/run $CLAUDE_CONFIG_DIR/tool/said.txt");
    let instance = w.launch(&w.folder("app"));
    let files = ["tool/run", "tool/lib/util.sh", "tool/said.txt"];
    files.iter().for_each(|file| _ = write(instance.join(file), "made here"));
    let other = w.run(&w.folder("other"), NO_ARGS).says("~/.claude/tool/run").call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(files.map(|file| other.join(file).exists()), [true, true, false]);
    w.run(&w.folder("app"), NO_ARGS).ok().quiet();
    assert_eq!(files.map(|file| read(instance.join(file))), ["made here"; 3]);
}

#[test]
fn a_hooks_log_is_each_projects_own_even_where_plain_claude_has_one() {
    let w = World::new();
    let logs = ["said.txt", "by-a-script.log", "by-a-script.jsonl"];
    logs.iter().for_each(|log| _ = write(w.base.join(log), "under plain Claude"));
    w.launch(&w.folder("app"));
    with_hook(&w, "cat >> \"$CLAUDE_CONFIG_DIR/said.txt\"");
    let instance = w.launch(&w.folder("app"));
    logs.iter().for_each(|log| append(&instance.join(log), "private"));
    let other = w.run(&w.folder("other"), NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR");
    assert!(logs.iter().all(|log| !other.join(log).exists() && read(w.base.join(log)) == "under plain Claude"));
    assert!(!w.run(&w.home, ["--doctor"]).out.contains("said.txt"));
}

#[test]
fn an_accounts_folder_keeps_its_own_changes_and_they_stop_its_removal() {
    let w = World::new();
    write(w.base_state(), r#"{"firstStartTime": "t", "mcpServers": {"old": {}}}"#);
    let dir = w.add_account("work");
    let plain = || w.run(&w.home, ["--account", "work", "--plain"]).ok().quiet();
    plain();
    edit(state(&dir), |state| state["mcpServers"]["own"] = json!({}));
    edit(w.base_state(), |state| state["mcpServers"] = json!({"new": {}}));
    plain();
    plain();
    assert_eq!(read_json(state(&dir))["mcpServers"], json!({"new": {}, "own": {}}));
    assert_eq!(read_json(w.base_state())["mcpServers"], json!({"new": {}}));

    let memory = write(dir.join(OWN[0]), "private");
    let remove_account = || w.run(&w.home, ["--accounts", "--remove", "work"]);
    remove_account().exits(1).says("agent-memory").says("MCP servers");
    remove(memory);
    remove(dir.join("agent-memory"));
    edit(w.base_state(), |state| state["mcpServers"]["own"] = json!({}));
    remove_account().ok();
}

#[test]
fn agent_memory_that_never_reached_the_base_stops_an_uninstall() {
    let w = World::new();
    let instance = w.launch(&w.repo("app"));
    write(instance.join(OWN[0]), "written last");
    write(record(&instance), "{");
    w.run(&w.home, ["--uninstall", "--yes"]).exits(1).says("has no copy");
    assert!(instance.join(OWN[0]).exists());
}
