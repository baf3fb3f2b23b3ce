//! A project's own set-up, on top of the shared one.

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

fn settings_of(call: &Call) -> Value {
    read_json(call.args[0].to_str().unwrap().strip_prefix("--settings=").unwrap())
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
        (&json!("mine"), &json!("Read"), 2)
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
    assert!(
        call.args.is_empty() && call.var("CLAUDE_CODE_PLUGIN_DIRS").is_none() && instance.join("rules").is_symlink()
    );
    assert!(!contents(&w.store).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("hush")));
}

#[test]
fn a_project_that_moves_out_from_under_a_rule_takes_nothing_of_the_layer() {
    let (w, api, _) = layered();
    w.launch(&api);
    let instance = w.launch(&rename(api, w.home.join("api")));
    assert!(
        instance.join("rules").is_symlink()
            && !walk(&instance).iter().any(|path| name(path).contains("claudebox-") || name(path).contains(".from-"))
    );
}

#[test]
fn a_missing_or_broken_layer_refuses_the_launch_and_quotes_nothing() {
    let (w, api, [outer, inner]) = layered();
    let refused = |message: &str| {
        let run = w.run(&api, NO_ARGS).exits(2).says(message);
        let doctor = w.run(&w.home, ["--doctor"]).exits(1).prints(message);
        assert!(run.out.is_empty() && !(run.err + &doctor.out).contains("hush"));
    };
    write(inner.join("settings.json"), "{\n\"env\": {\"TOKEN\": \"hush\",}\n}");
    refused("api/settings.json:2:");
    write(inner.join("settings.json"), r#"{"permissions": {"deny": "hush"}}"#);
    refused("`permissions.deny` is not a list");
    remove(inner.join("settings.json"));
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
        .says("do not hold")
        .says("layers/api/settings.json");
    w.run(&api, ["--plain"]).ok().says("layers and guard do not apply");
}
