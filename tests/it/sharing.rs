//! What all projects share beyond the links: the policy, agents' memory, and rules that name the base.

use crate::support::history::*;
use crate::support::*;

#[test]
fn everything_of_the_users_is_linked_and_nothing_of_claudes() {
    let w = World::new();
    let linked = [".tool.json", "bun.lock", "hud", "loop.md", "notes.md"];
    let kept = [
        ".git",
        ".credentials.json",
        ".device-keys.json",
        "daemon.log",
        "debug",
        "history.jsonl.lock",
        "sessions",
        "teams",
    ];
    linked.iter().chain(&kept).for_each(|name| _ = write(w.base.join(name).join("x"), ""));
    let instance = w.launch(&w.home);
    assert!(linked.iter().all(|name| instance.join(name).is_symlink()));
    assert!(kept.iter().chain(&["claudebox"]).all(|name| instance.join(name).symlink_metadata().is_err()));

    symlink(mkdir(w.home.join("dotfiles")), w.base.join("linked")).unwrap();
    symlink(&w.home, instance.join("the-users-own")).unwrap();
    w.launch(&w.home);
    ["linked", "hud"].into_iter().for_each(|name| remove(w.base.join(name)));
    w.launch(&w.home);
    assert_eq!(["linked", "hud", "the-users-own"].map(|name| instance.join(name).is_symlink()), [false, false, true]);
}

#[test]
fn the_latest_policy_and_its_approval_reach_every_instance_and_a_logout_removes_them() {
    let w = World::new();
    let a = w.hold(&w.folder("a"), &[]);
    let b = w.folder("b");
    let files = ["remote-settings.json", "remote-settings-consent.json", "policy-limits.json"];
    files.iter().for_each(|file| _ = write(a.instance.join(file), "first"));
    assert!(files.iter().all(|file| read(w.launch(&b).join(file)) == "first"));
    write(w.base.join(files[0]), "the second");
    assert_eq!(read(w.run(&b, ["--temp"]).call().path("CLAUDE_CONFIG_DIR").join(files[0])), "the second");

    files.iter().for_each(|file| remove(a.instance.join(file)));
    drop(a);
    assert!(files.iter().all(|file| !w.launch(&b).join(file).exists() && !w.base.join(file).exists()));
}

#[test]
fn agents_memory_is_a_real_folder_that_is_kept_in_step_and_loses_no_version() {
    let w = World::new();
    let file = "agent-memory/x/MEMORY.md";
    let projects = ["a", "b"].map(|name| w.folder(name));
    write(w.base.join(file), "start");
    // As version 0.1.0 had it.
    let instance = w.launch(&projects[0]);
    ["agent-memory", ".claudebox/agent-memory.json"].into_iter().for_each(|name| remove(instance.join(name)));
    symlink(w.base.join("agent-memory"), instance.join("agent-memory")).unwrap();

    let held = projects.each_ref().map(|dir| w.hold(dir, &[]));
    assert!(!instance.join("agent-memory").is_symlink());
    held.iter().zip(["from a", "and from b"]).for_each(|(held, text)| _ = write(held.instance.join(file), text));
    drop(held);
    let mut versions: Vec<_> = entries(w.launch(&w.folder("c")).join("agent-memory/x")).iter().map(read).collect();
    versions.sort();
    assert_eq!(versions, ["and from b", "from a"]);

    remove(w.launch(&projects[0]).join(file));
    w.run(&projects[0], ["--remove"]).ok();
    assert!(!w.base.join(file).exists());
    assert_eq!(entries(w.base.join("agent-memory/x")).len(), 1);
}

#[test]
fn isolated_agent_memory_starts_empty_and_never_reaches_the_base() {
    let w = World::new();
    write(w.base.join("agent-memory/x/MEMORY.md"), "shared");
    let instance = w.launch(&w.home);
    w.config("[[project]]\npath = '~'\nisolate = ['agent-memory', 'hooks']");
    assert_eq!(entries(w.launch(&w.home).join("agent-memory")), [] as [PathBuf; 0]);
    let own = ["agent-memory/y/MEMORY.md", "hooks/own.sh"];
    own.iter().for_each(|file| _ = write(instance.join(file), "private"));
    w.launch(&w.home);
    w.config("");
    w.launch(&w.home);
    assert!(own.iter().all(|file| instance.join(file).exists() && !w.base.join(file).exists()));
    assert_eq!(read(w.base.join("agent-memory/x/MEMORY.md")), "shared");
}

#[test]
fn rules_that_name_the_base_get_counterparts_or_are_named_as_dead() {
    let w = World::new();
    let permissions = json!({
        "allow": ["Bash(~/.claude/skills/s/run.sh:*)", "Edit(~/.claude/plans/**)", "Bash(ls)"],
        "deny": ["Read(~/.claude.json)", "Edit(/notes/**)", "Read(~/.claude/**)", "Read(~/.ssh/**)", "Read(./.env)"],
    });
    write(
        w.base.join("settings.json"),
        json!({"permissions": permissions, "sandbox": {"filesystem": {"denyRead": ["~/.claude/projects"]}}})
            .to_string(),
    );
    let own = write(
        w.home.join("own/settings.json"),
        r#"{"env": {"TOKEN": "hush"}, "permissions": {"deny": ["Read(/secret)"]}}"#,
    );
    let call = w.run(&w.home, ["--settings", own.to_str().unwrap(), "hello"]).quiet().call();
    let file = call.settings.clone().unwrap();
    assert_eq!((&call.args[..], mode(&file)), (&["hello".into()][..], 0o600));
    w.snapshot("counterparts", format!("{:#}", crate::layers::settings_of(&call)));

    w.run(&w.home, ["--exec", "true"]).ok().says("without the rule Read(~/.claude.json), the rule Edit(/notes/**)");
    assert!(!file.exists());
    for args in [&["stop", "x"][..], &["--setting-sources=project"]] {
        assert_eq!(w.run(&w.home, args).quiet().call().args, args);
    }
}

#[test]
fn pruning_an_instance_that_chrome_starts_its_helper_from_says_so() {
    let w = World::new();
    let manifest = json!({"path": w.launch(&w.folder("app")).join("chrome/chrome-native-host")});
    let browsers = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    write(
        w.home.join(browsers).join("chromium/NativeMessagingHosts/com.anthropic.claude_code.json"),
        manifest.to_string(),
    );
    remove(w.home.join("app"));
    w.run(&w.home, ["--gc"]).ok().says("claudebox --plain --chrome");
    w.run(&w.home, ["--doctor"]).prints("claudebox --plain --chrome");
}

#[test]
fn only_conversations_are_counted_and_scratch_files_go_unmentioned() {
    let w = World::new();
    let lines = read(talk(&w.base, &w.home, 1, &["a"]));
    let folder = folder(&w.base, &w.home);
    write(folder.join("agent-1234.jsonl"), lines);
    write(transcript(&w.base, &w.home, 2), "");
    write(transcript(&w.base, &w.home, 3), "{\"type\":\"summary\",\"summary\":\"s\"}\n");
    write(folder.join("sessions-index.json"), "{}");
    assert_eq!(
        w.run(&w.home, NO_ARGS).ok().err,
        "claudebox: imported this project's history: 1 conversation, 1 other file\n"
    );
    assert_eq!(w.run(&w.home, ["--list", "--json"]).json()[0]["conversations"], 1);
    write(w.launch(&w.home).join("session-env").join(id(9)).join("x"), "");
    w.run(&w.home, ["--export"]).ok().quiet();
}

#[test]
fn the_editors_wrapper_runs_the_usual_claude_when_it_is_given_none() {
    let w = World::new();
    w.run(&w.home, ["--install-shim"]).ok();
    for args in [&["--output-format", "stream-json"][..], &["auth", "status"], &["/review"], &[]] {
        let call = w.program(w.store.join("bin/claudebox-exec"), &w.home).args(args).run().call();
        assert_eq!(call.args, args);
        assert!(call.var("CLAUDEBOX_INSTANCE").is_some());
    }
}

#[test]
fn a_rules_args_reach_one_word_prompts_and_the_subcommands_that_take_them() {
    let w = World::new();
    w.config("[[project]]\npath = '~'\nargs = ['--model=opus']");
    let counts = ["fix", "agents", "attach", "daemon"].map(|first| w.run(&w.home, [first]).call().args.len());
    assert_eq!(counts, [2, 2, 1, 1]);
}

/// Saves as `sed -i` does, which puts a file in the place of a link.
fn save_by_rename(file: &Path, content: &str) {
    rename(write(file.with_extension("new"), content), file);
}

fn spare_versions(w: &World) -> Vec<String> {
    entries(&w.base).iter().filter(|file| name(file).contains(".from-")).map(read).collect()
}

#[test]
fn an_edit_that_replaces_a_link_reaches_the_base_and_the_link_returns() {
    let w = World::new();
    let dotfile = write(w.home.join("dotfiles/settings.json"), "{}");
    symlink(&dotfile, mkdir(&w.base).join("settings.json")).unwrap();
    age(&dotfile, DAY);
    w.launch(&w.folder("other"));
    let instance = w.launch(&w.folder("app"));
    save_by_rename(&instance.join("settings.json"), r#"{"model": "opus"}"#);
    save_by_rename(&instance.join("CLAUDE.md"), "new");
    assert!(!w.run(&w.home, ["--doctor"]).out.contains("its own"));
    w.run(&w.folder("other"), NO_ARGS).ok().says("inside Claude to ~/.claude/settings.json");
    assert_eq!([read(dotfile), read(w.base.join("CLAUDE.md"))], [r#"{"model": "opus"}"#, "new"]);
    assert!([instance.join("settings.json"), instance.join("CLAUDE.md")].iter().all(|link| link.is_symlink()));
    assert!(w.base.join("settings.json").is_symlink());
    assert_eq!(spare_versions(&w), ["{}"]);
    w.run(&w.folder("app"), NO_ARGS).ok().quiet();
}

#[test]
fn an_edit_that_replaced_a_link_in_the_last_window_does_not_stop_an_uninstall() {
    let w = World::new();
    let settings = write(w.base.join("settings.json"), "{}");
    age(&settings, DAY);
    save_by_rename(&w.launch(&w.folder("app")).join("settings.json"), r#"{"model": "opus"}"#);
    w.run(&w.home, ["--uninstall", "--yes"]).ok();
    assert_eq!(read_json(settings)["model"], "opus");
}

#[test]
fn where_the_base_has_changed_too_both_versions_are_kept() {
    for is_base_later in [true, false] {
        let w = World::new();
        let instance = w.launch(&w.home);
        let mut edits = [(&w.base, "outside"), (&instance, "inside")];
        edits.rotate_left(is_base_later.into());
        edits.iter().for_each(|(dir, text)| save_by_rename(&dir.join("CLAUDE.md"), text));
        w.run(&w.home, NO_ARGS).ok().says("CLAUDE.from-");
        let mut versions = [vec![read(instance.join("CLAUDE.md"))], spare_versions(&w)].concat();
        assert!(!is_base_later || versions[0] == "outside");
        versions.sort();
        assert_eq!(versions, ["inside", "outside"]);
        assert!(instance.join("CLAUDE.md").is_symlink());
    }
}

#[test]
fn a_file_that_cannot_go_to_the_base_stays_the_projects_own() {
    let w = World::new();
    let shared = write(w.base.join("settings.json"), "{}");
    w.sh(&w.base, "chmod 444 settings.json").ok();
    let instance = w.launch(&w.home);
    w.launch(&w.home);
    save_by_rename(&instance.join("settings.json"), "{ }");
    w.run(&w.home, NO_ARGS).ok().says("is read-only");
    w.run(&w.home, NO_ARGS).ok().says("do not apply here");
    assert_eq!([read(shared), read(instance.join("settings.json"))], ["{}", "{ }"]);
}

#[test]
fn a_record_that_cannot_be_read_is_not_taken_for_a_missing_one() {
    let w = World::new();
    write(w.base.join("agent-memory/x/MEMORY.md"), "shared");
    write(w.base_state(), r#"{"firstStartTime": "t", "mcpServers": {"removed": {}}}"#);
    let instance = w.launch(&w.home);
    remove(w.base.join("agent-memory/x/MEMORY.md"));
    edit(w.base_state(), |state| state["mcpServers"] = json!({}));
    let records = ["agent-memory.json", "ancestor.json"].map(|name| instance.join(".claudebox").join(name));
    for record in &records {
        rename(record, record.with_extension("aside"));
        symlink(record, record).unwrap();
    }
    w.run(&w.home, NO_ARGS).ok().says("agent-memory.json").says("ancestor.json");
    records.iter().for_each(|record| _ = rename(record.with_extension("aside"), record));
    w.launch(&w.home);
    assert!(!w.base.join("agent-memory/x/MEMORY.md").exists());
    assert_eq!(read_json(w.base_state())["mcpServers"], json!({}));
}

#[test]
fn a_program_is_not_published_over_a_link_that_leads_nowhere() {
    let w = World::new();
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"command": "$CLAUDE_CONFIG_DIR/hooks/stop.sh"}]}]}});
    write(w.base.join("settings.json"), hooks.to_string());
    write(w.launch(&w.home).join("hooks/stop.sh"), "installed inside Claude");
    let link = mkdir(w.base.join("hooks")).join("stop.sh");
    symlink(w.home.join("unmounted/stop.sh"), &link).unwrap();
    w.launch(&w.home);
    assert!(link.is_symlink());
}
