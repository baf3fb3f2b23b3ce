//! What keeps projects apart with no config, and what else a launch adds that nobody asked for.

use std::ffi::OsStr;

use gix::glob::wildmatch;

use crate::layers::strict_claude;
use crate::support::history::{id, talk};
use crate::support::*;

fn generated(call: &Call) -> Value {
    let inline = call.args.iter().find_map(|arg| serde_json::from_str(arg.to_str()?.strip_prefix("--settings=")?).ok());
    call.settings.as_ref().map(read_json).or(inline).unwrap_or(json!({}))
}

/// Whether a rule for `tool` in one of the permission lists covers `path`.
fn covers(settings: &Value, list: &str, tool: &str, path: &Path) -> bool {
    let rules = settings["permissions"][list].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut patterns = rules.filter_map(|rule| rule.strip_prefix(tool)?.strip_prefix("(/")?.strip_suffix(')'));
    let matches = |pattern: &str, path: &Path| {
        let (pattern, path) = (pattern.trim_end_matches("/**"), path.to_str().unwrap());
        wildmatch(pattern.into(), path.into(), wildmatch::Mode::NO_MATCH_SLASH_LITERAL)
    };
    patterns.any(|pattern| path.ancestors().any(|path| matches(pattern, path)))
}

fn asks(w: &World, cwd: &Path, args: &[&str], file: &Path) -> bool {
    covers(&generated(&w.run(cwd, args).quiet().call()), "ask", "Read", file)
}

#[test]
fn claude_asks_about_everyone_elses_history_and_nothing_of_a_renamed_projects_own() {
    let w = World::new();
    let theirs = w.launch(&w.repo("other"));
    let own = w.launch(&w.repo("app"));
    let settings = generated(&w.run(&rename(w.home.join("app"), w.home.join("shop")), NO_ARGS).call());
    let link = entries(w.store.join("instances")).into_iter().find(|entry| entry.is_symlink()).unwrap();
    for tool in ["Read", "Edit"] {
        let in_store = ["trash/x", "accounts/work/.credentials.json", "backups/x"].map(|file| w.store.join(file));
        let in_base = ["projects/x", "history.jsonl"].map(|file| w.base.join(file));
        for file in in_store.iter().chain(&in_base).chain([&theirs.join("projects/x")]) {
            assert!(covers(&settings, "ask", tool, file), "{}", file.display());
        }
        for dir in [&own, &link, &w.base.join("skills"), &w.base.join("plans"), &w.base_state()] {
            assert!(!covers(&settings, "ask", tool, &dir.join("x")), "{}", dir.display());
        }
    }
    assert_eq!(settings["permissions"]["deny"], Value::Null);
    let protected = settings["sandbox"]["filesystem"]["denyWrite"].as_array().unwrap();
    assert!(protected.contains(&json!(w.store.join("instances"))));
    assert!(protected.iter().all(|path| Path::new(path.as_str().unwrap()).exists()));
}

#[test]
fn the_default_yields_to_a_rule_of_the_users_that_names_the_history() {
    let w = World::new();
    let app = w.repo("app");
    let instances = ["one", "two"].map(|name| w.launch(&w.repo(name)));
    let files = [w.base.join("projects/x"), instances[0].join("x"), instances[1].join("x")];
    let asked = |args: &[&str]| files.each_ref().map(|file| asks(&w, &app, args, file));
    let allow = |file: PathBuf, rule: &str| write(file, json!({"permissions": {"allow": [rule]}}).to_string());
    for (rule, expected) in [
        ("Read(~/.claude/projects/**)", [false, true, true]),
        ("Read(/projects/**/*.jsonl)", [false, true, true]),
        ("Read(~/.claude/claudebox/instances/*/projects/**)", [true, false, false]),
        (&format!("Read(/{}/**)", instances[0].display()), [true, false, true]),
        ("Read(~/.claude/**)", [false; 3]),
        ("Read(~/.claude/skills/**)", [true; 3]),
        ("Read(~/.claude/*.md)", [true; 3]),
        ("Read(~/.claude/**/SKILL.md)", [true; 3]),
        ("Read(~/.claude/claudebox/*.json)", [true; 3]),
        ("Read(~/**)", [true; 3]),
        ("Read", [true; 3]),
    ] {
        allow(w.base.join("settings.json"), rule);
        assert_eq!(asked(&[]), expected, "{rule}");
    }
    assert_eq!(asked(&["--allowedTools", "Bash", "Read(~/.claude/projects/**)"]), [false, true, true]);
    assert_eq!(asked(&["--add-dir", "../.claude/projects"]), [false, true, true]);
    allow(app.join(".claude/settings.json"), "Read(~/.claude/**)");
    assert_eq!(asked(&[]), [true; 3]);
    allow(app.join(".claude/settings.local.json"), "Read(~/.claude/**)");
    assert_eq!(asked(&[]), [false; 3]);
}

#[test]
fn a_rule_for_one_folder_of_the_history_opens_no_other() {
    let w = World::new();
    let app = w.repo("app");
    let files =
        ["-notes", "-notes-old", "-shop"].map(|name| write(w.base.join("projects").join(name).join("memory/x"), ""));
    for args in
        [["--allowedTools", "Read(~/.claude/projects/-notes/**)"], ["--add-dir", "../.claude/projects/-notes/memory"]]
    {
        assert_eq!(files.each_ref().map(|file| asks(&w, &app, &args, file)), [false, true, true], "{args:?}");
    }
}

#[test]
fn a_folder_that_the_sandbox_may_write_in_the_base_is_open_in_this_instance_alone() {
    let w = World::new();
    let theirs = w.launch(&w.repo("other"));
    write(w.base.join("settings.json"), r#"{"sandbox": {"filesystem": {"allowWrite": ["~/.claude/plans"]}}}"#);
    let call = w.run(&w.repo("app"), NO_ARGS).quiet().call();
    let settings = generated(&call);
    let protected = settings["sandbox"]["filesystem"]["denyWrite"].as_array().unwrap();
    let is_protected = |path: PathBuf| protected.iter().any(|folder| path.starts_with(folder.as_str().unwrap()));
    assert_eq!([theirs, call.path("CLAUDE_CONFIG_DIR")].map(|dir| is_protected(dir.join("plans"))), [true, false]);
}

#[test]
fn guard_false_turns_the_default_off_in_a_rule_or_above_them() {
    let w = World::new();
    let app = w.repo("app");
    for config in ["guard = false", "[[project]]\npath = '~'\nguard = false"] {
        w.config(config);
        assert_eq!(w.run(&app, NO_ARGS).quiet().call().settings, None, "{config}");
    }
    for config in ["guard = true", "guard = false\n[[project]]\npath = '~'\nguard = true"] {
        w.config(config);
        let settings = generated(&w.run(&app, NO_ARGS).quiet().call());
        assert!(covers(&settings, "deny", "Read", &w.base.join("projects/x")), "{config}");
        assert_eq!([&settings["permissions"]["ask"], &w.info(&app)["guard"]], [&Value::Null, &json!(true)]);
    }
}

#[test]
fn the_default_is_left_out_silently_where_it_would_change_the_command_line() {
    let w = World::new();
    let app = w.repo("app");
    let questions = strict_claude(&w, &w.bin.join("claude"));
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["a job"]);
    write(instance.join("jobs/00000001/state.json"), json!({"sessionId": id(1)}).to_string());
    let is_left_alone = |args: &[&str]| {
        let call = w.run(&app, args).quiet().call();
        call.settings.is_none() && call.args == args.iter().map(OsStr::new).collect::<Vec<_>>()
    };
    for args in [&["mcp", "list"][..], &["daemon", "run"], &["--update"], &["--resume", &id(1), "--bg"]] {
        assert!(is_left_alone(args), "{args:?}");
    }
    assert_eq!(read(&questions), "");
    for given in [r#"{"model": "bad"}"#, r#"{"permissions": 1}"#, "{", "gone"] {
        assert!(is_left_alone(&["--settings", given]), "{given}");
    }

    let own = write(app.join("conf/own.json"), r#"{"model": "m", "sandbox": {"filesystem": {"denyRead": ["./x"]}}}"#);
    let settings = generated(&w.run(&app, ["--settings", "conf/own.json"]).quiet().call());
    assert_eq!(settings["model"], "m");
    assert_eq!(settings["sandbox"]["filesystem"]["denyRead"], json!([own.with_file_name("x")]));
    write(&questions, "");
    assert!(asks(&w, &app, &["--settings", "conf/own.json"], &w.base.join("projects")));
    assert_eq!(read(&questions), "");

    w.script(&w.bin.join("claude"), &format!(r#"[ "$1" = -p ] && exec {} "$@""#, stand_in().display()));
    assert!(is_left_alone(&["-p", "--settings", "conf/own.json"]));
}

#[test]
fn inline_settings_stay_off_the_disk_and_a_rules_stay_off_the_command_line() {
    let w = World::new();
    let app = w.repo("app");
    let launch = || w.run(&app, ["--settings", r#"{"env": {"TOKEN": "hush"}}"#]).quiet().call();
    let call = launch();
    assert!(call.args.len() == 1 && !call.path("CLAUDE_CONFIG_DIR").join(".claudebox/generated").exists());
    assert_eq!(generated(&call)["env"]["TOKEN"], "hush");
    assert!(covers(&generated(&call), "ask", "Read", &w.base.join("projects/x")));

    write(w.home.join("layer/settings.json"), r#"{"env": {"KEY": "secret"}}"#);
    w.config("[[project]]\npath = '~'\nlayer = '~/layer'");
    assert!(launch().args.is_empty());
}

#[test]
fn a_policy_that_may_void_permission_rules_refuses_the_guard_and_only_info_names_it_for_the_default() {
    let w = World::new();
    let app = w.repo("app");
    for policy in [json!({"allowManagedPermissionRulesOnly": true}), json!({"policyHelper": {"path": "/x"}})] {
        write(w.base.join("remote-settings.json"), policy.to_string());
        w.config("");
        w.run(&app, NO_ARGS).quiet().ok();
        w.run(&app, ["--info"]).prints("off       a permission prompt before Claude opens another project's history");
        w.config("guard = true");
        w.run(&app, NO_ARGS).exits(2).says("would start without the guard");
    }
}

#[test]
fn a_restriction_that_names_the_base_holds_wherever_it_is_written() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    let launch = |args: &[&str]| generated(&w.run(&app, args).quiet().call());
    let is_denied = |args: &[&str]| covers(&launch(args), "deny", "Read", &instance.join("projects/x"));
    for pattern in ["~/.claude/projects/**", "//**/.claude/projects/**", "~/.cl*/projects"] {
        let rule = format!("Read({pattern})");
        let settings = json!({"permissions": {"deny": [rule]}}).to_string();
        assert!(is_denied(&["--disallowedTools", &rule]) && is_denied(&["--settings", &settings]), "{rule}");
        for file in [app.join(".claude/settings.json"), w.base.join("remote-settings.json")] {
            write(&file, &settings);
            assert!(is_denied(&[]), "{rule} in {}", file.display());
            write(file, "{}");
        }
    }

    let permissions = json!({"deny": ["Read(//**/.env)", "Read(**/*.pem)"], "allow": ["Edit(~/.claude/hooks/**)"]});
    let excludes = ["**/.claude/CLAUDE.md", "**/node_modules/**"];
    write(
        app.join(".claude/settings.json"),
        json!({"permissions": permissions, "claudeMdExcludes": excludes}).to_string(),
    );
    let settings = launch(&[]);
    assert_eq!([&settings["permissions"]["deny"], &settings["permissions"]["allow"]], [&Value::Null; 2]);
    assert_eq!(settings["claudeMdExcludes"], json!([instance.join("CLAUDE.md")]));
}

#[test]
fn a_wrapper_that_calls_claudebox_back_leaves_the_projects_own_history_open() {
    let w = World::new();
    let call = w.command(&w.repo("app"), NO_ARGS).env("THEN", r#"claudebox --settings "$SETTINGS""#).run().call();
    assert!(!covers(&generated(&call), "ask", "Read", &call.path("CLAUDE_CONFIG_DIR").join("projects/x")));
}

#[test]
fn cd_stays_among_the_folders_with_the_same_payer_base_and_guard() {
    let w = World::new();
    w.add_account("work");
    let rules = [
        ("work", "account = 'work'"),
        ("work/oss", "account = 'default'"),
        ("also", "account = 'work'"),
        ("based", "base = '~/base'"),
        ("cloud", "env = { CLAUDE_CODE_USE_BEDROCK = '1' }"),
        ("guarded", "guard = true"),
        ("rival", "guard = true"),
        ("open", "guard = false"),
    ];
    w.config(rules.map(|(path, key)| format!("[[project]]\npath = '~/{path}'\n{key}\n")).concat());
    let reached = |from: &str| {
        let settings = generated(&w.run(&w.repo(format!("{from}/app")), NO_ARGS).quiet().call());
        let may_enter = |folder: &&str| {
            let [allow, deny] = ["allow", "deny"].map(|list| covers(&settings, list, "Cd", &w.home.join(folder)));
            !deny && (allow || settings["permissions"]["allow"].is_null())
        };
        rules.map(|(path, _)| path).into_iter().chain(["own"]).filter(may_enter).collect::<Vec<_>>()
    };
    assert_eq!(reached("own"), ["open", "own"]);
    assert_eq!(reached("work"), ["work", "also"]);
    assert_eq!(reached("work/oss"), ["work/oss", "open"]);
    assert_eq!(reached("cloud"), ["cloud"]);
    assert_eq!(reached("guarded"), ["guarded"]);
}

#[test]
fn cd_stays_out_of_a_clients_worktrees_wherever_they_lie() {
    let w = World::new();
    w.add_account("work");
    let rules = [("acme", "work"), ("acme/oss", "default"), ("solo", "work")];
    w.config(rules.map(|(path, name)| format!("[[project]]\npath = '~/{path}'\naccount = '{name}'\n")).concat());
    let [shop, solo, oss, own] = ["acme/web/shop", "solo", "acme/oss", "own"].map(|name| w.repo(name));
    w.git(&w.home, "clone -q --bare own acme/bare.git");
    let repositories = [&shop, &solo, &w.home.join("acme/bare.git"), &oss, &own];
    let trees = repositories.map(|repository| w.worktree(repository, &format!("trees/{}", name(repository))));
    let settings = generated(&w.run(&own, NO_ARGS).quiet().call());
    assert_eq!(trees.each_ref().map(|tree| covers(&settings, "deny", "Cd", tree)), [true, true, true, false, false]);
    assert!(!covers(&generated(&w.run(&trees[0], NO_ARGS).quiet().call()), "deny", "Cd", &trees[0]));
}

#[test]
fn a_window_is_told_once_what_the_launch_said_and_other_launches_add_nothing() {
    let w = World::new();
    let app = w.repo("it's \"$(true)\" 100%\\n");
    w.add_account("work");
    let launch = |args: &[&str]| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut command = w.command(&app, args);
        command.env("THEN", r#"cp "$SETTINGS" ~/given; printf %s "$CLAUDEBOX_WINDOW_DIR" > ~/window"#);
        assert!(command.stdout(terminal.slave).output().unwrap().status.success());
        read_json(w.home.join("given"))["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().map(String::from)
    };
    assert_eq!(launch(&[]), None);
    assert!(launch(&["-c"]).is_some());
    let notice = Path::new(&read(w.home.join("window"))).join(".claudebox-notice.json");
    assert!(read(notice).contains("using the account default"));
    assert_eq!(launch(&["--account", "work", "-p", "ping"]), None);

    write(app.join(".claude/settings.json"), "{");
    let hook = launch(&["--account", "work"]).unwrap();
    let window = read(w.home.join("window"));
    let run_hook = || w.program("sh", &app).args(["-c", &hook]).env("CLAUDEBOX_WINDOW_DIR", &window).run().quiet();
    let shown = run_hook().json()["systemMessage"].as_str().unwrap().to_owned();
    assert!(shown.contains("using the account work\nwarning: ") && shown.contains(name(&app)), "{shown}");
    assert_eq!(run_hook().ok().out, "");
}
