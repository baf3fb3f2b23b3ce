//! `--backup --setup` and `--restore --setup`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::support::history::*;
use crate::support::tmux::Tmux;
use crate::support::*;

const KEY: &str = "sk-ant-api03-SECRETSECRET";

fn with_mode(file: PathBuf, mode: u32) -> PathBuf {
    std::fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
    file
}

/// A laptop with a client's rule, a layer, a login, a plugin and every kind of set-up.
fn furnished() -> World {
    let w = World::new();
    let home = w.home.display();
    w.config(format!(
        "# mine\n[[project]]\npath = '~/clients/acme'\naccount = 'acme'\nguard = true\nlayer = '{home}/layers/acme'\n"
    ));
    write(w.home.join("layers/acme/CLAUDE.md"), format!("Read {home}/notes.md. Not {home}2 or /mnt{home}."));
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": format!("{home}/.claude/hooks/stop.sh")}]}]});
    let settings = json!({"hooks": hooks, "permissions": {"deny": [format!("Read(/{home}/private/**)")]}});
    symlink(write(w.home.join("dotfiles/settings.json"), settings.to_string()), mkdir(&w.base).join("settings.json"))
        .unwrap();
    with_mode(write(w.base.join("hooks/stop.sh"), "#!/bin/sh\n"), 0o750);
    with_mode(write(w.base.join("CLAUDE.md"), "instructions"), 0o444);
    for name in ["skills/one/SKILL.md", "agents/rev.md", "agent-memory/rev/MEMORY.md", "commands/ship.md"] {
        write(w.base.join(name), name);
    }
    let servers = json!({"db": {"command": format!("{home}/bin/db")}});
    write(w.base_state(), json!({"firstStartTime": "t", "primaryApiKey": "SECRET", "mcpServers": servers}).to_string());
    write(w.base.join(".credentials.json"), "SECRET");
    write(w.base.join("plugins/cache/market/plug/big.js"), "SECRET");
    let installed = json!({"plugins": {"plug@market": [{"scope": "user"}], "theirs@market": [{"scope": "project"}]}});
    write(w.base.join("plugins/installed_plugins.json"), installed.to_string());
    let known = json!({"market": {"source": {"source": "github", "repo": "acme/market"}}});
    write(w.base.join("plugins/known_marketplaces.json"), known.to_string());
    w.add_account("acme");
    let shop = w.repo("clients/acme/shop");
    talk(&w.launch(&shop), &shop, 1, &["hello"]);
    w
}

fn back_up(w: &World) -> PathBuf {
    w.run(&w.home, ["--backup", "../backup.tgz", "--setup"]).ok();
    w.dir.join("backup.tgz")
}

fn unpacked(w: &World) -> PathBuf {
    back_up(w);
    w.sh(&w.dir, "mkdir unpacked && tar -xpzf backup.tgz -C unpacked").ok();
    w.dir.join("unpacked")
}

fn restore(w: &World, file: &Path, more: &[&str]) -> Run {
    w.command(&w.home, ["--restore"]).arg(file).arg("--setup").args(more).run()
}

#[test]
fn the_whole_setup_arrives_with_its_modes_and_the_new_home() {
    let old = furnished();
    let new = World::new();
    let file = back_up(&old);
    restore(&new, &file, &["--dry-run"]).ok().prints("hooks/stop.sh  (runs code)").prints("Would restore");
    restore(&new, &file, &[]).exits(2).says("add --yes");
    assert_eq!(entries(&new.home), [] as [PathBuf; 0]);

    new.snapshot("restore_setup", restore(&new, &file, &["--yes"]).ok());
    let home = new.home.display();
    let untouched = old.home.display();
    assert_eq!(
        read(new.home.join("layers/acme/CLAUDE.md")),
        format!("Read {home}/notes.md. Not {untouched}2 or /mnt{untouched}.")
    );
    let settings = read_json(new.base.join("settings.json"));
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], format!("{home}/.claude/hooks/stop.sh"));
    assert_eq!(settings["permissions"]["deny"][0], format!("Read(/{home}/private/**)"));
    assert_eq!(read_json(new.base_state()), json!({"mcpServers": {"db": {"command": format!("{home}/bin/db")}}}));
    assert_eq!(mode(&new.base.join("hooks/stop.sh")), 0o750);
    assert_eq!(mode(&new.base.join("CLAUDE.md")), 0o444);
    restore(&new, &file, &[]).ok().quiet().prints("nothing to add").prints("Restored: nothing new");

    new.sh(&new.home, &format!("cp -a {untouched}/clients .")).ok();
    let shop = new.home.join("clients/acme/shop");
    new.run(&shop, NO_ARGS).exits(2).says("claudebox --account acme auth login");
    new.add_account("acme");
    assert!(!restore(&new, &file, &[]).ok().out.contains("--account acme"));
    let call = new.run(&shop, NO_ARGS).quiet().call();
    assert_eq!(call.var("CLAUDEBOX_ACCOUNT"), Some("acme"));
    assert_eq!(numbers(&call.path("CLAUDE_CONFIG_DIR")), [1]);
}

#[test]
fn a_config_with_the_former_key_share_arrives_without_it() {
    let old = furnished();
    let backup = unpacked(&old);
    let config = backup.join("setup/config.toml");
    let rules = "[[project]]\npath = '~/clients/acme'\nlayer = '~/layers/acme'\nenv = { share = 'kept' }\n";
    for (before, share) in [("", "share = ['notes']\n"), ("\u{feff}", "'share' = [\r\n  'a]',\r\n] # why\r\n")] {
        write(&config, format!("{before}{share}{rules}"));
        let new = World::new();
        restore(&new, &backup, &["--yes"]).ok().says("its key `share`");
        assert_eq!(read(new.home.join(".config/claudebox/config.toml")), format!("{before}{rules}"));
        restore(&new, &backup, &[]).ok().prints("nothing to add");
    }
}

#[test]
fn without_the_flag_both_say_what_they_leave_out() {
    let old = furnished();
    let new = World::new();
    let out = old.run(&old.home, ["--backup", "../history.tgz"]).ok().out;
    assert!(out.lines().last().unwrap().contains("--setup"), "{out}");
    assert!(!old.sh(&old.dir, "tar -tzf history.tgz").ok().out.contains("setup/"));
    restore(&new, &old.dir.join("history.tgz"), &[]).ok().says("restores only the history");
    new.command(&new.home, ["--restore"]).arg(back_up(&old)).run().ok().prints("Left out: the set-up");
    assert!(!new.base.join("settings.json").exists());
}

#[test]
fn it_holds_no_login_key_or_plugin_cache_wherever_links_lead() {
    let w = furnished();
    write(w.base.join("key-helper.sh"), format!("echo {KEY}"));
    write(w.base.join("skills/one/blob"), [b"\xff", KEY.as_bytes()].concat());
    write(w.base.join("skills/one/.git/config"), "SECRET");
    write(w.base.join("work-login.json"), r#"{"claudeAiOauth": {"accessToken": "SECRET"}}"#);
    write(w.home.join("layers/acme/.credentials.json"), "SECRET");
    let targets = [w.base.join(".credentials.json"), w.base_state(), w.store.clone(), w.home.clone(), "/gone".into()];
    for (number, target) in targets.iter().chain([&w.base.join("plugins"), &w.base.join("skills")]).enumerate() {
        symlink(target, w.base.join(format!("skills/link-{number}"))).unwrap();
    }
    let run = w.run(&w.home, ["--backup", "../backup.tgz", "--setup"]).ok().prints("may hold other secrets");
    for name in ["key-helper.sh", "blob", ".git", "acme/.credentials.json", "link-0", "link-3", "link-4", "link-6"] {
        assert!(run.err.contains(name), "{name} in {run}");
    }
    let all = w.sh(&w.dir, "gzip -dc backup.tgz").ok().out;
    assert!(!all.contains("SECRET"));
    assert!(!all.contains("acme-key"));
    restore(&World::new(), &w.dir.join("backup.tgz"), &["-y"]).ok().prints("put your key in place of sk-ant-left-out");
}

#[test]
fn what_is_here_stays_and_nothing_is_written_through_a_link() {
    let old = furnished();
    let new = World::new();
    write(new.base.join("settings.json"), "{}");
    write(new.base_state(), r#"{"theme": "dark", "mcpServers": {"db": {"command": "mine"}}}"#);
    symlink(new.home.join("dangling"), new.base.join("CLAUDE.md")).unwrap();
    symlink(new.folder("elsewhere"), new.base.join("skills")).unwrap();
    let before = contents(&new.home);
    restore(&new, &back_up(&old), &["--yes"])
        .ok()
        .prints("~/.claude/settings.json  (in the backup: setup/base/settings.json)")
        .prints("kept as it is:")
        .says("skills: this folder is a link here");
    let after = contents(&new.home);
    assert!(before.iter().all(|(file, content)| after[file] == *content));
    assert!(!new.home.join("dangling").exists());
    assert!(entries(new.home.join("elsewhere")).is_empty());
}

#[test]
fn a_map_moves_the_rule_and_a_ruled_base_comes_along() {
    let old = World::new();
    let mut new = World::new();
    old.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'\nscope = 'path'\nlayer = '~/empty'");
    old.folder("empty");
    write(old.home.join(".claude-work/CLAUDE.md"), "work");
    let app = old.folder("work/app");
    talk(&old.launch(&app), &app, 1, &["hello"]);
    let config = new.home.join("own.toml");
    new.env.push(("CLAUDEBOX_CONFIG", config.clone().into()));
    let moved = new.folder("job/app");
    restore(&new, &back_up(&old), &["-y", "--map", "~/work=~/job"]).ok().prints(".claude-work claudebox auth login");
    assert!(read(config).contains("path = '~/job'"));
    let instance = new.launch(&moved);
    assert_eq!(numbers(&instance), [1]);
    assert_eq!(read(instance.join("CLAUDE.md")), "work");
}

#[test]
fn a_server_that_a_window_has_just_added_is_in_it() {
    let w = World::new();
    write(w.base_state(), r#"{"firstStartTime": "t"}"#);
    edit(state(&w.launch(&w.repo("app"))), |state| state["mcpServers"] = json!({"fresh": {"command": "x"}}));
    restore(&World::new(), &back_up(&w), &["--dry-run"]).ok().prints("the MCP server fresh");
}

#[test]
fn an_altered_backup_reaches_only_the_config_the_base_and_its_layers() {
    let old = furnished();
    let dir = unpacked(&old);
    let manifest = dir.join("claudebox-backup.json");
    let planted = [".credentials.json", ".Credentials.json", "claudebox/bin/claude", "plugins/x", "skills/.git/config"];
    for name in planted {
        write(dir.join("setup/base").join(name), "PLANTED");
    }
    symlink(write(old.dir.join("private"), "PLANTED"), dir.join("setup/base/skills/link")).unwrap();
    with_mode(dir.join("setup/base/hooks/stop.sh"), 0o4777);
    let new = World::new();
    restore(&new, &dir, &["-y"]).exits(1).says("so it is not set-up").says("is a link");
    assert!(contents(&new.home).values().all(|(content, _)| content != b"PLANTED"));
    assert_eq!(new.base.join("hooks/stop.sh").metadata().unwrap().permissions().mode() & 0o7777, 0o775);

    let refused = |layer: &str, in_config: &str, why: &str| {
        let new = World::new();
        edit(&manifest, |it| it["setup"]["folders"][1]["path"] = json!(old.home.join(layer)));
        write(dir.join("setup/config.toml"), format!("[[project]]\npath = '~/x'\nlayer = '~/{in_config}'"));
        restore(&new, &dir, &["-y"]).exits(1).says(why);
        assert!(!new.home.join(layer).join("CLAUDE.md").exists(), "{layer}");
    };
    refused(".ssh", "layer", "no rule in the backup's config names it");
    refused("../outside", "layer", "no rule in the backup's config names it");
    refused("", "", "holds a config dir");
    refused("missing/..", "missing/..", "`..`");
    refused(".claude/claudebox/bin", ".claude/claudebox/bin", "not set-up");
    refused(".claude/projects", ".claude/projects", "not set-up");

    let new = World::new();
    write(dir.join("setup/config.toml"), "unknown = 1");
    restore(&new, &dir, &["-y"]).exits(1).says("setup/config.toml:1");
    edit(&manifest, |it| it["setup"]["folders"][1]["folder"] = json!("setup/../.."));
    restore(&new, &dir, &["-y"]).exits(1).says("leads outside");
    assert!(entries(&new.home).is_empty());
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_it_asks_and_a_no_or_ctrl_c_leaves_nothing() {
    let old = furnished();
    let new = World::new();
    let command = format!("claudebox --restore {} --setup; echo code $?", back_up(&old).display());
    // Each question has a terminal of its own, so that an earlier one is never taken for it.
    let asking = || {
        let tmux = Tmux::shell(&new, &new.home);
        tmux.enter(&command);
        tmux.see("[y/N]");
        tmux
    };
    let interrupted = asking();
    interrupted.press("C-c");
    eventually(|| "the draft to go".into(), || entries(&new.home).is_empty());
    let tmux = Tmux::shell(&new, &new.home);
    tmux.enter("claudebox --backup -; claudebox --restore -");
    tmux.see("not written to a terminal");
    tmux.see("not read from a terminal");
    for (answer, outcome) in [("n", "code 1"), ("y", "code 0")] {
        assert!(entries(&new.home).is_empty());
        let tmux = asking();
        tmux.command(&["send-keys", answer, "Enter"]);
        tmux.see(outcome);
    }
    assert!(new.base.join("hooks/stop.sh").exists());
}

/// Launches with `CLAUDE_CONFIG_DIR`, and returns the instance.
fn launch_on(w: &World, base: &str, cwd: &Path) -> PathBuf {
    w.command(cwd, NO_ARGS).env("CLAUDE_CONFIG_DIR", w.home.join(base)).run().call().path("CLAUDE_CONFIG_DIR")
}

#[test]
fn a_base_that_the_variable_chose_keeps_its_history_and_its_setup_is_named() {
    let old = World::new();
    let new = World::new();
    let app = old.folder("app");
    for (number, base) in [(1, ".claude-work"), (2, "odd")] {
        write(old.home.join(base).join("CLAUDE.md"), base);
        talk(&launch_on(&old, base, &app), &app, number, &["hello"]);
    }
    let app = new.folder("app");
    old.run(&old.home, ["--backup", "../named.tgz", "--setup"]).ok().says(".claude-work: its own set-up");
    restore(&new, &back_up(&old), &["-y"])
        .ok()
        .says("stays with the config dir")
        .says("odd, and goes on under the login of");
    let instance = launch_on(&new, ".claude-work", &app);
    assert_eq!(numbers(&instance), [1]);
    assert_eq!(numbers(&new.launch(&app)), [2]);
    assert!(!new.home.join("odd").exists());
}

#[test]
fn two_bases_never_share_a_folder() {
    let mut old = World::new();
    old.config("[[project]]\npath = '~/work'\nbase = '~/.claude'");
    old.env.push(("CLAUDE_CONFIG_DIR", old.home.join(".claude-own").into()));
    write(old.home.join(".claude-own/CLAUDE.md"), "own");
    write(old.base.join("CLAUDE.md"), "work");
    let file = back_up(&old);
    let new = World::new();
    restore(&new, &file, &["-y"]).ok();
    assert_eq!(read(new.home.join(".claude-own/CLAUDE.md")), "own");
    assert_eq!(read(new.base.join("CLAUDE.md")), "work");
    restore(&World::new(), &file, &["-y", "--map", "~/.claude-own=~/.claude"]).ok().says("goes to the same folder");
}

#[test]
fn a_project_that_only_the_base_had_keeps_its_rules_account() {
    let old = furnished();
    let new = World::new();
    talk(&old.base, &old.folder("clients/acme/api"), 2, &["under plain Claude"]);
    new.command(&new.home, ["--restore"]).arg(back_up(&old)).run().ok().prints("waits for its folder");
    new.run(&new.folder("clients/acme/api"), NO_ARGS).exits(2).says("the account acme");
}

#[test]
fn a_projects_own_keys_are_left_out_and_a_restore_here_changes_nothing() {
    let w = World::new();
    w.config("[[project]]\npath = '~/app'\nisolate = ['mcp', 'skills']\nenv = { ANTHROPIC_AUTH_TOKEN = 'SECRET' }");
    let keyed = json!({"command": "x", "env": {"ANTHROPIC_API_KEY": "SECRET"}});
    write(w.base.join("settings.json"), keyed.to_string());
    write(w.base.join("env.sh"), "ANTHROPIC_API_KEY=\"$FROM_ELSEWHERE\"");
    write(w.base_state(), json!({"firstStartTime": "t", "mcpServers": {"shared": keyed}}).to_string());
    let app = w.repo("app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["sk-ant-api03-saidaloud"]);
    edit(state(&instance), |state| {
        state["mcpServers"] = json!({"isolated": keyed, "plain-isolated": {}});
        state["projects"] = json!({app.to_str().unwrap(): {"mcpServers": {"local": keyed, "plain-local": {}}}});
    });
    write(instance.join("skills/s/.env"), KEY);
    write(instance.join("login.json"), r#"{"claudeAiOauth": "SECRET"}"#);
    let run = w.run(&w.home, ["--backup", "../backup.tgz", "--setup"]).ok();
    run.says("server isolated").says("server local").says("s/.env").says("login.json").says("config.toml");
    let all = w.sh(&w.dir, "gzip -dc backup.tgz").ok();
    assert!(!all.out.contains("SECRET"));
    all.prints("plain-isolated").prints("plain-local").prints("saidaloud").prints("$FROM_ELSEWHERE");
    let run = restore(&w, &w.dir.join("backup.tgz"), &[]).ok().quiet().prints("nothing to add").prints("nothing new");
    assert!(!run.out.contains("Different"), "{run}");
}

#[test]
fn a_backup_of_the_setup_alone_says_that_it_has_no_history() {
    let w = World::new();
    write(w.home.join(".claude/CLAUDE.md"), "Be brief.");
    w.run(&w.home, ["--backup", "../backup.tgz", "--setup"]).ok().prints("): no history").prints("Set-up: 1 file");
}

#[test]
fn setup_that_stays_behind_is_named() {
    let w = World::new();
    write(w.base.join("Plans/q3.md"), "mine");
    let account = w.add_account("work");
    write(account.join("notes.md"), "mine");
    edit(state(&account), |state| state["mcpServers"] = json!({"own": {}}));
    for name in ["bin/block it.sh", "bin/line.sh", "notes/style.md", "private.txt", ".claude/hooks/in.sh"] {
        write(w.home.join(name), "");
    }
    write(w.base.join("CLAUDE.md"), "See @~/notes/style.md.");
    let hook = format!("~/.claude/hooks/in.sh && '{}/bin/block it.sh'", w.home.display());
    let settings = json!({
        "hooks": {"Stop": [{"hooks": [{"command": hook}]}]},
        "statusLine": {"command": "\"$HOME\"/bin/line.sh -v"},
        "permissions": {"deny": ["Read(~/private.txt)"]},
    });
    write(w.base.join("settings.json"), settings.to_string());
    let run = w.run(&w.home, ["--backup", "../backup.tgz", "--setup"]).ok();
    assert_eq!(run.err.lines().count(), 5, "{run}");
    run.says("Plans").says("work: its own set-up").says("it.sh").says("line.sh").says("style.md");
}

#[test]
fn old_paths_are_mapped_in_each_spelling_and_named_in_a_projects_servers() {
    let old = World::new();
    let new = World::new();
    let settings = |home: &Path, work: &str| {
        let command = format!("set -e\n{}/a; $HOME/{work}/b; scp c host:{}/d", home.display(), old.home.display());
        json!({"apiKeyHelper": command})
    };
    write(old.base.join("settings.json"), settings(&old.home, "work").to_string());
    let app = old.folder("app");
    let instance = old.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    let servers = json!({"moved": {"command": app.join("serve")}, "fine": {"command": "npx"}});
    write(state(&instance), json!({"projects": {app.to_str().unwrap(): {"mcpServers": servers}}}).to_string());
    let file = back_up(&old);
    let run = restore(&new, &file, &["-y", "--map", "~/work=~/job"]).ok().prints("settings.json  (runs code)");
    assert!(!run.says("the MCP server moved").err.contains("server fine"));
    assert_eq!(read_json(new.base.join("settings.json")), settings(&new.home, "job"));

    let run = restore(&new, &file, &["-y"]).ok();
    let command = run.out.split_once("to see the backup's: ").unwrap().1;
    new.sh(&new.home, command).ok().prints("$HOME/work/b");
}

#[test]
fn each_providers_key_is_masked_in_settings_and_a_script_is_listed() {
    let w = World::new();
    let env = json!({
        "AWS_BEARER_TOKEN_BEDROCK": "!SECRET", "ANTHROPIC_FOUNDRY_API_KEY": "a\"SECRET", "AWS_REGION": "eu-west-1",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a\nAuthorization: Bearer SECRET", "ANTHROPIC_API_KEY": "${ELSEWHERE}",
    });
    write(w.base.join("settings.json"), json!({"env": env}).to_string());
    write(w.base.join("env.sh"), "export AWS_SESSION_TOKEN=a-long-SECRET\nset -x AWS_SESSION_TOKEN as-it-is");
    write(w.base.join("skills/s/.env"), "OTHER=as-it-is");
    w.config("[[project]]\npath = '~/x'\nlayer = '~/layer'");
    write(w.home.join("layer/settings.json"), r#"{"apiKeyHelper": "~/layer/print.sh"}"#);
    write(w.home.join("layer/print.sh"), "echo as-it-is");
    let run = w.sh(&w.dir, "umask 022; claudebox --backup - --setup > b.tgz").ok();
    assert!(!run.err.contains(".claude/settings.json may hold"), "{run}");
    run.says("env.sh may hold a key").says(".env may hold a key").says("print.sh may hold a key");
    assert_eq!(mode(&w.dir.join("b.tgz")), 0o600);
    let all = w.sh(&w.dir, "gzip -dc b.tgz").prints("eu-west-1").prints("${ELSEWHERE}").prints("TOKEN as-it-is");
    assert!(!all.out.contains("SECRET"));
}

#[test]
fn a_skill_is_one_item_and_keeps_its_inner_links() {
    let old = World::new();
    let skill = old.home.join("dotfiles/tool");
    for number in 0..20 {
        write(skill.join(format!("lib/{number}.js")), "code");
    }
    write(old.home.join("dotfiles/outside.md"), "outside");
    let links = [("bin/run", "../lib/1.js"), ("bin/lib", "../lib"), ("bin/top", "..")];
    for (link, target) in links.into_iter().chain([("bin/outside.md", "../../outside.md")]) {
        mkdir(skill.join("bin"));
        symlink(target, skill.join(link)).unwrap();
    }
    symlink(&skill, mkdir(old.base.join("skills")).join("tool")).unwrap();
    let dir = unpacked(&old);
    let new = World::new();
    let abandoned = write(new.home.join(".claudebox-draft-2147483646-0/setup/big"), "from a killed restore");
    mkdir(&new.store);
    restore(&new, &old.dir.join("backup.tgz"), &["-y"]).ok().prints("skills/tool/, 24 files").prints("Added 1 item");
    assert!(!abandoned.exists());
    let restored = new.base.join("skills/tool");
    for (link, target) in links {
        assert_eq!(restored.join(link).read_link().unwrap(), Path::new(target));
    }
    assert_eq!(read(restored.join("bin/outside.md")), "outside");
    restore(&new, &dir, &[]).ok().quiet().prints("nothing to add");

    for (path, target) in
        [("skills/a", "../.credentials.json"), ("skills/a", "/etc"), ("skills/a", "b/../.."), ("../a/b", "c")]
    {
        edit(dir.join("claudebox-backup.json"), |it| {
            it["setup"]["folders"][0]["links"] = json!([{"path": path, "target": target}])
        });
        restore(&new, &dir, &["-y"]).exits(1).says("a link out of its folder");
    }
}
