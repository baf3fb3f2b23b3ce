//! `--doctor`.

use crate::support::history::*;
use crate::support::*;

/// A Claude of this version, which is logged in if the shell test `logged_in` holds.
fn claude(w: &World, version: &str, logged_in: &str) {
    let status = format!(r#"{logged_in} && is=true || is=false; echo "{{\"loggedIn\": $is, \"email\": \"hush\"}}""#);
    w.script(
        &w.bin.join("claude"),
        &format!("case $1 in --version) echo '{version} (Claude Code)';; *) {status};; esac"),
    );
}

#[test]
fn a_healthy_installation_passes_and_nothing_is_created() {
    let mut w = World::new();
    claude(&w, "2.1.144", "true");
    let shims = mkdir(w.dir.join("shims"));
    symlink(BINARY, shims.join("claude")).unwrap();
    w.env.push(("PATH", std::env::join_paths([&shims, &w.bin]).unwrap()));
    w.snapshot("doctor_healthy", w.run(&w.repo("app"), ["--doctor"]));
    assert!(!w.base.exists());
}

#[test]
fn advice_is_not_failure() {
    let w = World::new();
    let app = w.repo("app");
    let lost = w.folder("lost");
    let instance = w.launch(&app);
    w.launch(&lost);
    remove(lost);
    claude(&w, "3.0.0", "false");
    remove(instance.join("agents"));
    write(instance.join("agents/own.md"), "");
    write(w.base.join("statusline.sh"), "");
    talk(&w.base, &app, 1, &["only in the base"]);
    age(&talk(&instance, &app, 2, &["nearly a month ago"]), DAY * 27);
    write(instance.join("scripts/installed.sh"), "");
    write(w.home.join(".agents/k/SKILL.md"), "");
    symlink("../../../../../.agents/k", w.base.join("skills/k")).unwrap();
    write(w.base.join("usage.py"), r#"open(os.environ["CLAUDE_CONFIG_DIR"] + "/.credentials.json")"#);
    let hook = |command: &str| json!([{"hooks": [{"command": command}]}]);
    let settings = json!({
        "permissions": {"deny": ["Read(~/.claude/skills/**)"]},
        "statusLine": {"command": "python3 ${CLAUDE_CONFIG_DIR:-$HOME/.claude}/usage.py"},
        "hooks": {"Stop": hook("TOKEN=hush du ~/.claude/projects"), "SessionStart": hook(&format!("{}/hooks/x", instance.display()))},
    });
    write(w.base.join("settings.json"), settings.to_string());
    w.run(&app, ["--install-shim"]).ok();
    w.snapshot("doctor_advice", w.run(&app, ["--doctor"]).ok());
}

#[test]
fn failures_come_with_fixes_and_without_secrets() {
    let w = World::new();
    let instance = w.launch(&w.home);
    let damaged = w.launch(&w.folder("damaged"));
    claude(&w, "2.1.358", r#"[ -z "$CLAUDE_CONFIG_DIR" ]"#);
    rename(write(w.dir.join("own"), "{}"), instance.join("settings.json"));
    remove(instance.join(".claudebox/linked"));
    write(record(&damaged), "");
    write(w.base.join("settings.json"), r#"{"env": {"CLAUDE_CONFIG_DIR": "hush", "TOKEN": "hush"}}"#);
    write(w.base_state(), r#"{"primaryApiKey": "hush"}"#);
    let run = w.run(&w.home, ["--doctor", "--json"]).exits(1);
    assert!(!run.to_string().contains("hush"));
    w.snapshot("doctor_json", run);
}

#[test]
fn a_bad_config_and_an_old_or_missing_claude_fail() {
    let w = World::new();
    claude(&w, "2.1.143", "true");
    w.config("nonsense = 1");
    w.run(&w.home, ["--doctor"]).exits(1).prints("config.toml:1: unknown field").prints("2.1.144 or later");
    w.config("");
    remove(w.bin.join("claude"));
    w.run(&w.home, ["--doctor"]).exits(1).prints("npm install");
}

#[test]
#[ignore = "waits for a timeout of 10 seconds"]
fn a_hung_claude_fails() {
    let w = World::new();
    w.script(&w.bin.join("claude"), "sleep 600");
    w.run(&w.home, ["--doctor"]).exits(1).prints("timed out");
}

#[test]
fn a_claude_that_is_too_old_for_a_layer_is_named() {
    let w = World::new();
    write(w.home.join("layer/skills/one/SKILL.md"), "Text.");
    w.config("[[project]]\npath = '~/app'\nlayer = '~/layer'");
    for (version, is_named) in [("2.1.278", true), ("2.1.280", false)] {
        claude(&w, version, "true");
        assert_eq!(w.run(&w.home, ["--doctor"]).ok().out.contains("ignores a layer's skills"), is_named);
    }
}

#[test]
fn a_profile_that_claude_stores_when_asked_is_not_another_login() {
    let w = World::new();
    let state = r#"state=${CLAUDE_CONFIG_DIR:-$HOME}/.claude.json; had=$(grep -sc oauthAccount "$state")"#;
    claude(&w, "2.1.144", &format!(r#"{state}; echo '{{"oauthAccount": {{}}}}' > "$state"; [ "$had" != 1 ]"#));
    w.run(&w.home, ["--doctor"]).ok().prints("the same under claudebox as under plain Claude");
}

#[test]
fn a_claude_that_does_not_reach_claudebox_is_named_with_the_line_that_mends_it() {
    let mut w = World::new();
    w.add_account("work");
    claude(&w, "2.1.358", "true");
    w.config("[[project]]\npath = '~'\naccount = 'work'");
    w.env.push(("SHELL", "/bin/zsh".into()));
    let doctor = |w: &World| w.run(&w.home, ["--doctor"]);
    doctor(&w).prints("with your default login and not as work").prints("end ~/.zshrc with: eval");
    let rc = write(w.home.join(".zshrc"), "eval \"$(claudebox --shell-init zsh)\"\n");
    doctor(&w).prints("open a new shell");
    w.run(&w.home, ["--shell-init", "zsh"]).ok();
    w.env.push(("PATH", std::env::join_paths([&w.store.join("bin"), &w.bin]).unwrap()));
    doctor(&w).prints("`claude` runs claudebox");
    append(&rc, "alias claude=\"$HOME/.claude/local/claude\"\n");
    doctor(&w).prints("the alias at ~/.zshrc:2 starts Claude without claudebox");
}
