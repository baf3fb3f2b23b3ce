//! A project's own set-up, on top of the shared one.

use crate::support::history::{id, talk};
use crate::support::*;

const RULES: &str =
    "[[project]]\npath = '~/acme'\nlayer = '~/layers/acme/'\n[[project]]\npath = '~/acme/api'\nlayer = '~/layers/api'";

fn layered() -> (World, PathBuf, [PathBuf; 2]) {
    let w = World::new();
    w.config(RULES);
    let layers = ["acme", "api"].map(|name| {
        let dir = w.folder("layers").join(name);
        for file in
            ["CLAUDE.md", "rules/r.md", "skills/both/SKILL.md", "agents/both.md", &format!("commands/deep/{name}.md")]
        {
            write(dir.join(file), name);
        }
        write(
            dir.join(".mcp.json"),
            json!({"mcpServers": {"both": {"env": {"TOKEN": "hush"}, "command": name}}}).to_string(),
        );
        let settings =
            json!({"model": name, "env": {"TOKEN": "hush"}, "permissions": {"deny": [format!("Bash({name})")]}});
        write(dir.join("settings.json"), format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
        dir
    });
    let api = w.repo("acme/api");
    (w, api, layers)
}

/// The generated settings, less what keeps every project apart. `apart.rs` tests that.
pub fn settings_of(call: &Call) -> Value {
    fn prune(value: &mut Value) -> bool {
        let is_for_history = |text: &str| {
            let ends = ["/instances", "/trash", "/accounts", "/backups", "/projects", "/history.jsonl", "/paste-cache"];
            let mut ends = ends.iter().chain(&["/file-history", "/.credentials.json", "home/.claude.json", "]*/**"]);
            text.starts_with("Cd(") || ends.any(|end| text.trim_end_matches(')').ends_with(end))
        };
        match value {
            Value::Object(object) if !object.is_empty() => {
                object.retain(|key, inner| ["hooks", "denyRead"].contains(&key.as_str()) || prune(inner));
                !object.is_empty()
            }
            Value::Array(items) => {
                items.retain(|item| !item.as_str().is_some_and(is_for_history));
                !items.is_empty()
            }
            _ => true,
        }
    }
    let mut settings = call.settings.as_ref().map_or(json!({}), read_json);
    prune(&mut settings);
    settings
}

/// Each file that Claude would find under `dir`, with its content.
fn seen_under(dir: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(dir).follow_links(true).sort_by_file_name().into_iter().flatten();
    files
        .filter(|file| file.file_type().is_file())
        .map(|file| format!("{}: {}", file.path().strip_prefix(dir).unwrap().display(), read(file.path())))
        .collect()
}

#[test]
fn layers_add_up_the_deeper_wins_and_the_user_wins_over_both() {
    let (w, api, _) = layered();
    write(w.base.join("rules/shared.md"), "shared");
    let before = (contents(&w.home.join("layers")), contents(&api));
    let call = w.run(&api, ["fix"]).quiet().call();
    assert_eq!(
        settings_of(&call),
        json!({"model": "api", "env": {"TOKEN": "hush"}, "permissions": {"deny": ["Bash(acme)", "Bash(api)"]}})
    );
    let plugins = std::env::split_paths(&call.env["CLAUDE_CODE_PLUGIN_DIRS"]).next().unwrap().with_file_name("");
    w.snapshot(
        "layers",
        [seen_under(&call.path("CLAUDE_CONFIG_DIR").join("rules")), seen_under(&plugins)].concat().join("\n"),
    );
    assert!(!call.args.iter().chain(call.env.values()).any(|text| text.to_str().unwrap().contains("hush")));

    let own = w.run(&api, ["-p", "--settings", r#"{"model": "mine", "permissions": {"deny": ["Read"]}}"#]).call();
    assert_eq!(
        (&settings_of(&own)["model"], &settings_of(&own)["permissions"]["deny"][2], own.args.len()),
        (&json!("mine"), &json!("Read"), 1)
    );
    assert_eq!(((contents(&w.home.join("layers")), contents(&api)), entries(w.base.join("rules")).len()), (before, 1));
    w.snapshot("info_layers", w.run(&api, ["--info"]));
}

#[test]
fn an_edit_holds_at_the_next_launch_and_all_goes_with_the_rule() {
    let (w, api, [_, layer]) = layered();
    let instance = w.launch(&api);
    write(layer.join("agents/both.md"), "edited");
    let call = w.run(&api, NO_ARGS).call();
    assert_eq!(
        read(std::env::split_paths(&call.env["CLAUDE_CODE_PLUGIN_DIRS"]).last().unwrap().join("agents/both.md")),
        "edited"
    );

    let other = w.command(&api, NO_ARGS).env("THEN", "cd; claudebox").run().call();
    assert_eq!((other.var("CLAUDE_CODE_PLUGIN_DIRS"), other.args.len()), (None, 0));
    w.run(&api, ["--export"]).ok().quiet();
    w.config("");
    let call = w.run(&api, NO_ARGS).quiet().call();
    assert_eq!(call.args, NO_ARGS);
    assert_eq!(call.var("CLAUDE_CODE_PLUGIN_DIRS"), None);
    assert!(instance.join("rules").is_symlink());
    assert!(!contents(&w.store).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("hush")));
}

#[test]
fn a_project_that_moves_out_from_under_a_rule_takes_nothing_of_the_layer() {
    let (w, _, _) = layered();
    let web = w.repo("acme/web");
    w.launch(&web);
    let instance = w.run(&rename(web, w.home.join("web")), ["--account", "default"]).call().path("CLAUDE_CONFIG_DIR");
    assert!(instance.join("rules").is_symlink());
    assert!(!walk(&instance).iter().any(|path| name(path).contains("claudebox-") || name(path).contains(".from-")));
}

#[test]
fn a_missing_or_broken_layer_refuses_the_launch_and_quotes_nothing() {
    let (w, api, [outer, inner]) = layered();
    let refused = |message: &str| {
        let run = w.run(&api, NO_ARGS).exits(2).says(message);
        let doctor = w.run(&w.home, ["--doctor"]).exits(1).prints(message);
        assert_eq!(run.out, "");
        assert!(!(run.err + &doctor.out).contains("hush"));
    };
    write(inner.join("settings.json"), "{\n\"env\": {\"TOKEN\": \"hush\",}\n}");
    refused("api/settings.json:2:");
    write(inner.join("settings.json"), r#"{"permissions": {"deny": "hush"}}"#);
    refused("`permissions.deny` is not a list");
    write(inner.join("settings.json"), r#"{"sandbox": {"filesystem": "hush"}}"#);
    refused("`sandbox.filesystem` is not an object");
    write(inner.join("settings.json"), r#"{"env": {"CLAUDE_CONFIG_DIR": "hush"}}"#);
    refused("leads Claude out of the instance");
    remove(inner.join("settings.json"));
    symlink("nowhere", inner.join("agents/lost.md")).unwrap();
    refused("agents/lost.md");
    remove(inner.join("agents/lost.md"));
    symlink("nowhere", inner.join("settings.json")).unwrap();
    refused("api/settings.json");
    remove(outer);
    refused("config.toml:2: the layer");
}

#[test]
fn the_editors_wrapper_carries_the_settings_and_another_command_says_that_it_cannot() {
    let (w, api, _) = layered();
    w.run(&api, ["--install-shim"]).ok();
    let call = w.program(w.store.join("bin/claudebox-exec"), &api).arg(stand_in()).arg("-p").run().quiet().call();
    assert_eq!(settings_of(&call)["model"], "api");
    w.run(&api, ["--exec", "env"])
        .ok()
        .prints("CLAUDE_CODE_PLUGIN_DIRS=")
        .says("so Claude starts without")
        .says("layers/api/settings.json");
    w.run(&api, ["--plain"]).ok().says("uses your ordinary config").says("the layer ");
}

/// A project with the guard and the empty layer `~/acme`.
fn guarded() -> (World, PathBuf, PathBuf) {
    let w = World::new();
    w.config("[[project]]\npath = '~/app'\nlayer = '~/acme'\nguard = true");
    let app = w.repo("app");
    let layer = w.folder("acme");
    (w, app, layer)
}

#[test]
fn rules_and_matchers_get_the_names_that_things_have_in_a_plugin() {
    let (w, app, layer) = guarded();
    w.config("[[project]]\npath = '~/app'\nlayer = '~/acme'");
    write(layer.join(".mcp.json"), r#"{"mcpServers": {"db": {}, "my.api": {}}}"#);
    write(layer.join("skills/deploy/SKILL.md"), "");
    write(layer.join("agents/team/rev.md"), "---\r\ndisallowedTools:\r\n  - mcp__db__wipe\r\n---\r\nmcp__db__wipe");
    write(w.base.join("settings.json"), r#"{"permissions": {"deny": ["mcp__db__drop"], "allow": ["mcp__db"]}}"#);
    let groups = |matchers: &[&str]| Value::from_iter(matchers.iter().map(|it| json!({"matcher": it, "hooks": []})));
    let settings = json!({
        "permissions": {
            "deny": ["mcp__db__wipe", "mcp__dbx__wipe", "Agent(rev)", "Skill(deploy *)"],
            "ask": ["mcp__my_api"],
            "allow": ["mcp__db__get_*", "mcp__plugin_acme_db__list"],
        },
        "hooks": {
            "PreToolUse": groups(&["", "*", "Bash", "Edit|mcp__db__wipe", "^mcp__(db|x)__.*"]),
            "PostToolUse": [{"hooks": [{"if": "mcp__db__wipe"}]}],
            "SubagentStop": groups(&["rev", "^rev$"]),
        },
    });
    write(layer.join("settings.json"), settings.to_string());
    let launch = || {
        let call = w.run(&app, NO_ARGS).quiet().call();
        let plugins = call.path("CLAUDE_CODE_PLUGIN_DIRS");
        let agent = read(plugins.join("agents/team/rev.md"));
        format!("plugin {}\n{agent:?}\n{:#}", name(&plugins), settings_of(&call))
    };
    w.snapshot("layer_names", launch());

    write(w.base.join("plugins/installed_plugins.json"), r#"{"plugins": {"acme@market": []}}"#);
    let renamed = launch();
    assert!(renamed.starts_with("plugin acme-layer\n"), "{renamed}");
    assert!(renamed.contains("mcp__plugin_acme-layer_db__wipe"), "{renamed}");
    assert!(renamed.contains("mcp__plugin_acme-layer_db__list"), "{renamed}");
    w.run(&app, ["--info"]).prints("as the plugin acme-layer, since acme is taken");
}

#[test]
fn a_layers_output_style_is_chosen_by_its_short_name_and_what_no_layer_can_give_is_named() {
    let (w, app, layer) = guarded();
    write(layer.join("output-styles/terse.md"), "---\r\nname: 'Few words'\r\n---\r\nBe brief.");
    write(layer.join("output-styles/bare.md"), "Be bare.");
    for (chosen, given) in [("Few words", "acme:Few words"), ("bare", "acme:bare"), ("Learning", "Learning")] {
        write(layer.join("settings.json"), json!({"outputStyle": chosen}).to_string());
        let call = w.run(&app, NO_ARGS).quiet().call();
        assert_eq!(settings_of(&call)["outputStyle"], given);
        assert_eq!(read(call.path("CLAUDE_CODE_PLUGIN_DIRS").join("output-styles/bare.md")), "Be bare.");
    }
    write(layer.join("keybindings.json"), "{}");
    write(layer.join("hooks/check.sh"), "");
    w.run(&app, NO_ARGS).quiet().ok();
    w.run(&app, ["--info"]).prints("off       keybindings.json in ~/acme: ");
}

#[test]
fn what_a_plugin_cannot_carry_is_named() {
    let (w, app, layer) = guarded();
    write(layer.join("agents/plain.md"), "---\nname: plain\n---\nhooks: are only mentioned here");
    write(layer.join("agents/safe.md"), "\u{feff}---\r\nhooks:\r\n  Stop: []\r\npermissionMode: plan\r\n---\r\n");
    w.snapshot("incomplete_agent", w.run(&app, NO_ARGS).ok().err);
    write(layer.join("CLAUDE.md"), "");
    w.run(&app, ["--setting-sources=project"]).ok().says("without the instructions in");
    w.run(&app, ["--doctor"]).prints("hooks and permissionMode in ~/acme/agents/safe.md");
}

/// Installs a Claude that rejects settings with the word `bad` in them. It adds each question to the returned file.
pub fn strict_claude(w: &World, path: &Path) -> PathBuf {
    let body = format!(
        r#"file=${{1#--settings=}}
case "$2 $3" in
    'auth status') grep -q bad "$file" || echo '{{"apiKeySource": "apiKeyHelper"}}' ;;
    'doctor ') echo "- $file › statusLine.type: Invalid value: hush" ;;
    *) exec {} "$@" ;;
esac
echo "$2$ANTHROPIC_API_KEY" >> ~/questions"#,
        stand_in().display()
    );
    w.script(path, &body);
    write(w.home.join("questions"), "")
}

#[test]
fn claude_is_asked_about_settings_only_after_they_or_claude_have_changed() {
    let (mut w, app, layer) = guarded();
    w.env.push(("ANTHROPIC_API_KEY", "hush".into()));
    let log = strict_claude(&w, &w.bin.join("claude"));
    let questions = |cwd: &Path, args: &[&str]| {
        write(&log, "");
        w.run(cwd, args).quiet().ok();
        read(&log)
    };
    assert_eq!(questions(&app, &[]), "");
    assert_eq!(questions(&w.repo("unruled"), &[]), "");

    write(layer.join("settings.json"), r#"{"effortLevel": "xhigh", "sandbox": {"aNewKey": 1}}"#);
    assert_eq!([questions(&app, &[]), questions(&app, &[])], ["auth\n", ""]);
    let given = ["--settings", r#"{"model": "opus"}"#];
    assert_eq!([questions(&app, &given), questions(&app, &[]), questions(&app, &given)], ["auth\n", "", ""]);
    strict_claude(&w, &w.bin.join("claude"));
    assert_eq!([questions(&app, &[]), questions(&app, &[])], ["auth\n", ""]);

    let in_agent_view = settings_of(&w.run(&app, ["agents"]).quiet().call());
    assert_eq!([&in_agent_view["effortLevel"], &in_agent_view["sandbox"]["aNewKey"]], [&json!("xhigh"), &json!(1)]);
}

#[test]
fn settings_that_claude_rejects_refuse_the_launch() {
    let (w, app, layer) = guarded();
    strict_claude(&w, &w.bin.join("claude"));
    for given in [r#"{"model": "bad"}"#, r#"{"permissions": null}"#, r#"{"sandbox": 1}"#, "{", "gone"] {
        assert_eq!(w.run(&app, ["--settings", given]).exits(2).out, "", "{given}");
    }
    write(layer.join("settings.json"), r#"{"statusLine": {"type": "bad"}}"#);
    w.snapshot("rejected_layer", w.run(&app, NO_ARGS));
    let info = w.run(&app, ["--info"]).ok().prints("refused   the settings in ~/acme/settings.json").out;
    assert!(!info.contains("holds     the settings in"), "{info}");
}

#[test]
fn the_question_reaches_an_editors_claude_and_one_behind_a_shim() {
    let (w, app, layer) = guarded();
    write(layer.join("settings.json"), r#"{"model": "bad"}"#);
    let bundled = w.home.join(".local/bin/claude");
    strict_claude(&w, &bundled);
    w.run(&app, [Path::new("--exec"), &bundled]).exits(2).says("Claude rejects");
    for shim in ["exec claudebox", "claudebox --instance shim"] {
        w.script(&w.bin.join("claude"), &format!(r#"{shim} "$@""#));
        w.run(&app, NO_ARGS).exits(2).says("Claude rejects");
    }
    assert!(!w.store.exists());
}

#[test]
fn settings_in_doubt_refuse_a_guarded_launch_and_cost_any_other_a_warning() {
    let (w, app, layer) = guarded();
    write(layer.join("settings.json"), r#"{"model": "bad"}"#);
    let unguarded = w.repo("unguarded");
    w.config("[[project]]\npath = '~'\nlayer = '~/acme'\n[[project]]\npath = '~/app'\nguard = true");
    w.script(&w.bin.join("claude"), &format!(r#"[ $# = 1 ] && exec {} "$@""#, stand_in().display()));
    for message in ["Claude gave no answer", "Claude rejects"] {
        w.run(&app, NO_ARGS).exits(2).says(message);
        let call = w.run(&unguarded, NO_ARGS).says(message).says("acme/settings.json").call();
        assert_eq!(settings_of(&call)["model"], "bad");
        strict_claude(&w, &w.bin.join("claude"));
    }
}

#[test]
fn only_a_real_use_of_the_settings_flag_is_merged() {
    let (w, app, _) = guarded();
    let kept = ["--plugin-dir", "--settings=x", "--", "--settings", "y"];
    let given = ["--settings", r#"{"model": "first"}"#, r#"--settings={"model": "last"}"#];
    let call = w.run(&app, given.iter().chain(&kept)).quiet().call();
    assert_eq!(settings_of(&call)["model"], "last");
    assert_eq!(call.args, kept);
}

#[test]
fn settings_are_read_as_claude_reads_them() {
    let (w, app, layer) = guarded();
    write(layer.join("settings.json"), b"{\"env\": {\"WHO\": \"Jos\xe9\", \"HALF\": \"\\ud83d\"}}");
    let env = &settings_of(&w.run(&app, NO_ARGS).quiet().call())["env"];
    assert_eq!([&env["WHO"], &env["HALF"]], ["Jos\u{fffd}", "\u{fffd}"]);

    let own = write(w.base.join("settings.json"), b"{\"env\": {\"WHO\": \"Jos\xe9\"}, \"cleanupPeriodDays\": 365}");
    w.run(&app, ["--keep-history"]).ok();
    assert_eq!(std::fs::read(own).unwrap(), b"{\"env\": {\"WHO\": \"Jos\xe9\"}, \"cleanupPeriodDays\": 3650}");
}

#[test]
fn a_policy_that_voids_the_guard_refuses_and_one_that_forbids_part_of_a_layer_warns() {
    let (w, app, layer) = guarded();
    write(layer.join("skills/deploy/SKILL.md"), "");
    write(layer.join("settings.json"), r#"{"hooks": {}}"#);
    let policy = w.base.join("remote-settings.json");
    write(&policy, r#"{"disableSideloadFlags": true, "allowManagedHooksOnly": true}"#);
    let run = w.run(&app, NO_ARGS);
    w.snapshot("policy_warning", &run.err);
    assert_eq!(run.call().var("CLAUDE_CODE_PLUGIN_DIRS"), None);

    write(&policy, r#"{"allowManagedPermissionRulesOnly": true}"#);
    w.snapshot("policy_refusal", w.run(&app, NO_ARGS));
    w.run(&app, ["--info"]).ok().prints("refused   the guard: your organisation's policy");
    w.run(&app, ["--doctor"]).exits(1).prints("FAIL    guard");
    // Another account has another organisation.
    w.add_account("work");
    w.run(&app, ["--account", "work"]).quiet().ok();
}

#[test]
fn a_rules_variables_go_into_settings_only_where_the_environment_would_not_do() {
    let w = World::new();
    let app = w.repo("app");
    w.config("[[project]]\npath = '~/app'\nenv = { TOKEN = 'hush', PROFILE = false }");
    assert_eq!(settings_of(&w.run(&app, NO_ARGS).quiet().call()), json!({}));
    let in_tmux = w.run(&app, ["-w", "feat", "--tmux"]).quiet().call();
    let env = &settings_of(&in_tmux)["env"];
    assert_eq!([&env["TOKEN"], &env["PROFILE"], &env["CLAUDEBOX_ACCOUNT"]], ["hush", "", "default"]);
    assert_eq!(mode(in_tmux.settings.as_ref().unwrap()), 0o600);
    assert_eq!(settings_of(&w.run(&app, ["--bg", "task"]).call()), json!({"env": {"TOKEN": "hush"}}));

    write(w.base.join("settings.json"), r#"{"env": {"PROFILE": "private"}}"#);
    assert_eq!(settings_of(&w.run(&app, NO_ARGS).quiet().call()), json!({"env": {"PROFILE": ""}}));
    w.run(&app, ["--exec", "true"]).ok().says("without the rule's PROFILE");
    write(w.base.join("settings.json"), r#"{"env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}}"#);
    assert_eq!(settings_of(&w.run(&app, NO_ARGS).quiet().call())["env"]["TOKEN"], "hush");
}

#[test]
fn a_deny_flag_and_a_matcher_without_the_prefix_reach_the_layers_server() {
    let (w, app, layer) = guarded();
    w.config("[[project]]\npath = '~/app'\nlayer = '~/acme'\nargs = ['--disallowedTools=Bash(a b),mcp__db__wipe']");
    write(layer.join(".mcp.json"), r#"{"mcpServers": {"db": {}}}"#);
    write(layer.join("settings.json"), r#"{"hooks": {"PreToolUse": [{"matcher": ".*__db__wipe", "hooks": []}]}}"#);
    let settings = settings_of(&w.run(&app, ["--disallowed-tools", "Edit", "mcp__db__drop"]).quiet().call());
    assert_eq!(settings["permissions"]["deny"], json!(["mcp__plugin_acme_db__wipe", "mcp__plugin_acme_db__drop"]));
    let matcher = regex::Regex::new(settings["hooks"]["PreToolUse"][0]["matcher"].as_str().unwrap()).unwrap();
    let tools = ["mcp__db__wipe", "mcp__plugin_acme_db__wipe", "mcp__plugin_acme_db__list", "mcp__mydb__wipe"];
    assert_eq!(tools.map(|tool| matcher.is_match(tool)), [true, true, false, false]);
}

#[test]
fn another_projects_conversation_does_not_go_on_in_a_guarded_one() {
    let (w, app, _) = guarded();
    let other = w.repo("other");
    let file = talk(&w.launch(&other), &other, 1, &["of another client"]);
    for resume in [format!("--resume {}", file.display()), format!("-pr {}", id(1))] {
        w.command(&app, NO_ARGS).env("THEN", format!("claudebox {resume}")).run().exits(2).says("this window");
    }
    remove(other);
    w.run(&app, ["--resume", &id(1)]).exits(2).says("without the guard of");
    w.run(&w.folder("open"), ["--resume", &id(1)]).ok().says("~/other is gone; starting in ~/open");
}
