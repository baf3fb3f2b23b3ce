//! Several logins, with one set-up and the same conversations.

use crate::layers::settings_of;
use crate::support::history::*;
use crate::support::*;

/// A base that is logged in as `home`, and the account `work`.
fn two() -> (World, PathBuf, PathBuf) {
    let w = World::new();
    let state = json!({
        "firstStartTime": "t", "hasCompletedOnboarding": true, "oauthAccount": {"emailAddress": "home@example.invalid"},
        "primaryApiKey": "home-key", "modelAccessCache": "home-cache", "clientDataCacheSlots": "home-slots",
    });
    write(w.base_state(), state.to_string());
    write(w.base.join("remote-settings.json"), "home-policy");
    let work = w.add_account("work");
    let app = w.repo("app");
    (w, work, app)
}

/// Which accounts' profile, key, caches or policy a config dir holds.
fn traces(state_file: PathBuf, dir: &Path) -> Vec<&'static str> {
    let text = read(state_file) + &std::fs::read_to_string(dir.join("remote-settings.json")).unwrap_or_default();
    ["home", "work"]
        .into_iter()
        .filter(|name| ["@", "-"].iter().any(|end| text.contains(&format!("{name}{end}"))))
        .collect()
}

#[test]
fn a_switch_changes_the_login_and_nothing_else() {
    let (w, work, app) = two();
    for (args, account) in
        [("--account work", "work"), ("", "home"), ("--account=work", "work"), ("--account default", "home")]
    {
        let call = w.run(&app, args.split_whitespace()).quiet().call();
        let instance = call.path("CLAUDE_CONFIG_DIR");
        assert_eq!(
            (traces(state(&instance), &instance), &instance),
            (vec![account], &w.info(&app)["instance"].as_str().unwrap().into())
        );
        let expected = if account == "work" { [work.to_str().unwrap(), "work"] } else { ["", "default"] };
        assert_eq!(
            ["CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDEBOX_ACCOUNT"].map(|name| call.var(name).unwrap()),
            expected
        );
        edit(state(&instance), |state| {
            (state["theme"], state["oauthAccount"]["seen"]) = (json!(args), json!(true));
            (state["additionalModelOptions"], state["cachedUsageUtilization"]) =
                (json!(format!("{account}-models")), json!(format!("{account}-usage")));
        });
        write(instance.join("remote-settings.json"), format!("{account}-policy, refreshed"));
    }
    w.gc(&[]);
    assert_eq!([traces(w.base_state(), &w.base), traces(state(&work), &work)], [["home"], ["work"]]);
    assert_eq!(
        (read(work.join("remote-settings.json")), &read_json(state(&work))["oauthAccount"]["seen"]),
        ("work-policy, refreshed".into(), &json!(true))
    );
    assert_eq!(read_json(w.base_state())["theme"], "--account default");
}

#[test]
fn with_both_open_in_one_project_each_starts_as_itself_and_neither_writes_to_the_other() {
    let (w, work, app) = two();
    let as_work = w.hold(&app, &["--account", "work"]);
    let instance = as_work.instance.clone();
    claude_session(&instance, as_work.child.id(), "interactive");
    let as_home = w.hold(&app, &[]);
    claude_session(&instance, as_home.child.id(), "interactive");
    assert_eq!(traces(state(&instance), &instance), ["home"]);
    let windows = w.run(&app, ["--windows", "--json"]).json();
    assert_eq!([&windows[0]["account"], &windows[1]["account"]], ["work", "default"]);

    // The work window refreshes its profile and policy, and then logs out.
    write(instance.join("remote-settings.json"), "work-policy");
    edit(state(&instance), |state| {
        (state["oauthAccount"], state["hasCompletedOnboarding"]) = (json!("work@"), json!(false))
    });
    drop(as_work);
    w.launch(&w.folder("other"));
    assert_eq!(
        (traces(w.base_state(), &w.base), &read_json(w.base_state())["hasCompletedOnboarding"]),
        (vec!["home"], &json!(true))
    );
    assert_eq!((traces(state(&w.launch(&app)), &instance), traces(state(&work), &work)), (vec!["home"], vec!["work"]));

    write(instance.join("remote-settings.json"), "home-policy, refreshed");
    w.launch(&app);
    assert_eq!(read(w.base.join("remote-settings.json")), "home-policy, refreshed");
}

#[test]
fn a_logged_out_account_gets_no_key_and_its_logout_stays_its_own() {
    let (w, work, app) = two();
    let instance = w.run(&app, ["--account", "work"]).call().path("CLAUDE_CONFIG_DIR");
    write(state(&instance), r#"{"firstStartTime": "t", "hasCompletedOnboarding": false}"#);
    remove(instance.join("remote-settings.json"));
    let other = w.run(&w.folder("other"), ["--account", "work"]).call().path("CLAUDE_CONFIG_DIR");
    assert!(traces(state(&other), &other).is_empty());
    assert!(traces(state(&work), &work).is_empty());
    assert_eq!(
        (&read_json(w.base_state())["primaryApiKey"], &read_json(w.base_state())["hasCompletedOnboarding"]),
        (&json!("home-key"), &json!(true))
    );
}

#[test]
fn the_flag_beats_the_rule_and_a_nested_launch_keeps_it_only_in_the_same_project() {
    let (w, _, app) = two();
    w.add_account("client");
    w.repo("other");
    w.config("[[project]]\npath = '~/app'\naccount = 'client'");
    let account = |args: &str, inner: Option<&str>| {
        let mut command = w.command(&app, args.split_whitespace());
        command.envs(inner.map(|inner| ("THEN", inner))).run().call().var("CLAUDEBOX_ACCOUNT").unwrap().to_owned()
    };
    assert_eq!(account("", None), "client");
    for args in [
        "--account work --temp",
        "--instance a --account work",
        "--account work --plain",
        "--account work --exec claude",
    ] {
        assert_eq!([account(args, None), account(args, Some("claudebox"))], ["work"; 2], "{args}");
    }
    assert_eq!(account("--account default", Some("claudebox")), "default");
    let elsewhere = w.command(&app, NO_ARGS).env("THEN", "cd ../other; claudebox").run().call();
    assert_eq!(
        ["CLAUDEBOX_ACCOUNT", "CLAUDE_SECURESTORAGE_CONFIG_DIR"].map(|name| elsewhere.var(name)),
        [Some("default"), Some("")]
    );
    w.run(&app, ["--info"]).prints("client (from the rule for ~/app, line 2)");
    assert_eq!(w.run(&app, ["--account", "work", "--info", "--json"]).json()["account"], "work");
}

#[test]
fn plain_runs_in_the_accounts_own_folder_with_the_shared_setup() {
    let (w, work, app) = two();
    write(w.base.join("settings.json"), "{}");
    let call = w.run(&app, ["--account", "work", "--plain"]).quiet().call();
    assert_eq!(
        [call.path("CLAUDE_CONFIG_DIR"), call.path("CLAUDE_SECURESTORAGE_CONFIG_DIR")],
        [work.clone(), work.clone()]
    );
    assert_eq!((read(work.join("settings.json")), traces(state(&work), &work)), ("{}".into(), vec!["work"]));
    assert_eq!(read_json(state(&work))["hasCompletedOnboarding"], true);
}

#[test]
fn an_unknown_account_or_a_busy_lock_refuses_the_launch() {
    let (w, _, app) = two();
    assert_eq!(w.run(&app, ["--account", "wrok"]).exits(2).says("default, work").out, "");
    w.config("[[project]]\npath = '~'\naccount = 'gone'");
    w.run(&app, NO_ARGS).exits(2).says("claudebox --account gone auth login");
    w.run(&app, ["--doctor"]).exits(1).prints("there is no account `gone`");
    w.run(&app, ["update"]).ok();
    w.run(&app, ["--account", "default"]).ok();
    mkdir(w.home.join(".claude.json.lock"));
    assert_eq!(w.run(&app, ["--account", "work"]).exits(1).says("cannot switch").out, "");
}

#[test]
fn accounts_are_listed_and_one_can_be_deleted() {
    let (w, work, app) = two();
    write(w.home.join(".claude-old/.claude.json"), r#"{"oauthAccount": {"emailAddress": "old@example.invalid"}}"#);
    w.config("[accounts]\nold = '~/.claude-old/'\n[[project]]\npath = '~/app'\naccount = 'work'");
    assert!(
        w.run(&app, ["--account", "old"])
            .call()
            .var("CLAUDE_SECURESTORAGE_CONFIG_DIR")
            .unwrap()
            .ends_with(".claude-old/")
    );
    let held = w.hold(&app, &[]);
    w.snapshot("accounts", w.run(&app, ["--accounts"]));
    w.snapshot("accounts_json", w.run(&app, ["--accounts", "--json"]));

    w.run(&app, ["--accounts", "--remove", "work"]).exits(1).says("in use");
    w.run(&app, ["--accounts", "--remove", "old"]).exits(2).says("your own folder");
    drop(held);
    talk(&work, &app, 1, &["under --plain"]);
    w.run(&app, ["--accounts", "--remove", "work"]).ok().says("names another account");
    assert!(!work.exists());
    assert_eq!(numbers(&w.base), [1]);
    assert!(!contents(&w.home).values().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains("work-key")));
}

#[test]
fn inherited_credentials_go_only_for_a_named_account_and_only_unless_the_rule_sets_them() {
    let (mut w, _, app) = two();
    let names = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK", "ANTHROPIC_API_KEY"];
    w.env.extend(names.map(|name| (name, "hush".into())));
    w.config("[[project]]\npath = '~/app'\nenv = { ANTHROPIC_API_KEY = 'rule' }");
    let given = |args: &str| {
        let call = w.run(&app, args.split_whitespace()).quiet().call();
        names.map(|name| call.var(name).unwrap_or("-").to_owned())
    };
    for args in
        ["--account work", "--account work --plain", "--account work --exec claude", "--account work auth login"]
    {
        assert_eq!(given(args), ["-", "-", "-", "rule"], "{args}");
    }
    for args in ["", "--account default"] {
        assert_eq!(given(args), ["hush", "hush", "hush", "rule"], "{args}");
    }
    w.run(&app, ["--account", "work", "--info"]).prints("the rule's env sets ANTHROPIC_API_KEY");
}

#[test]
fn a_proxy_and_headers_that_hold_no_credential_stay() {
    let (mut w, _, app) = two();
    w.env.extend([("ANTHROPIC_BASE_URL", "proxy".into()), ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a".into())]);
    let call = w.run(&app, ["--account", "work"]).quiet().call();
    assert_eq!(call.var("ANTHROPIC_BASE_URL"), Some("proxy"));
    assert_eq!(call.var("ANTHROPIC_CUSTOM_HEADERS"), Some("X-Team: a"));
}

#[test]
fn a_credential_in_settings_is_overridden_or_else_refuses_the_launch() {
    let (w, _, app) = two();
    let work = |args: &[&str]| w.run(&app, ["--account", "work"].iter().chain(args));
    write(w.base.join("settings.json"), r#"{"apiKeyHelper": "echo hush"}"#);
    write(app.join(".claude/settings.local.json"), r#"{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}"#);
    let overrides = json!({"apiKeyHelper": "", "env": {"CLAUDE_CODE_USE_VERTEX": ""}});
    assert_eq!(settings_of(&work(&[]).quiet().call()), overrides);
    assert_eq!(settings_of(&work(&["--settings", r#"{"apiKeyHelper": "echo hush"}"#]).call()), overrides);
    assert_eq!(work(&["--plain"]).quiet().call().args, [&*format!("--settings={overrides}")]);
    assert_eq!(w.run(&app, NO_ARGS).quiet().call().args, NO_ARGS);
    w.snapshot("info_account", work(&["--info"]));

    for args in [&["--exec", "true"][..], &["remote-control"], &["--plain", "--settings", "{}"]] {
        let run = work(args).exits(2).says("/settings.json sets apiKeyHelper");
        assert!(!run.to_string().contains("hush"), "{run}");
    }
}

const CLIENT: &str =
    "[[project]]\npath = '~/client'\naccount = 'work'\nguard = true\nlayer = '~/acme'\nisolate = ['skills']";

/// A project with one conversation, launched once under all that a rule can protect it with.
fn client() -> (World, PathBuf) {
    let (w, _, _) = two();
    let app = w.repo("client/app");
    w.folder("acme");
    w.config(CLIENT);
    talk(&w.launch(&app), &app, 1, &["for the client"]);
    (w, app)
}

pub fn account_of(run: Run) -> String {
    run.call().var("CLAUDEBOX_ACCOUNT").unwrap().into()
}

#[test]
fn a_move_away_from_the_rule_refuses_until_an_account_is_chosen_once() {
    let (w, app) = client();
    let moved = rename(app, w.home.join("moved"));
    w.snapshot("moved_from_rule", w.run(&moved, NO_ARGS));
    for args in [&["--temp"][..], &["--resume", &id(1)], &["--exec", "true"]] {
        w.run(&moved, args).exits(2).says("the account work");
    }
    w.run(&moved, ["--doctor"]).exits(1).prints("the account work");
    // Another command carries the history over, and the project moves on before any launch.
    w.run(&moved, ["--import"]).ok();
    let moved = rename(moved, w.home.join("again"));
    // Naming the account is good for one launch, and for those inside it.
    let nested = w.command(&moved, ["--account", "work"]).env("THEN", "claudebox").run();
    assert_eq!(account_of(nested), "work");
    w.run(&moved, NO_ARGS).exits(2).says("the account work");

    w.snapshot("moved_from_rule_settled", w.run(&moved, ["--account", "default"]).ok().err);
    assert_eq!(account_of(w.run(&moved, NO_ARGS).quiet()), "default");
    assert_eq!(numbers(&w.launch(&moved)), [1]);
}

#[test]
fn mending_the_rule_or_editing_the_config_needs_nothing_more() {
    let (w, app) = client();
    let moved = rename(app, w.home.join("moved"));
    w.config(CLIENT.replace("~/client", "~/mvoed"));
    w.run(&moved, NO_ARGS).exits(2);
    w.config(CLIENT.replace("~/client", "~/moved"));
    let mended = w.run(&moved, NO_ARGS);
    assert!(!mended.err.contains("warning"), "{mended}");
    assert_eq!(account_of(mended), "work");
    w.config("");
    assert_eq!(account_of(w.run(&moved, NO_ARGS).quiet()), "default");
    w.run(&rename(moved, w.home.join("again")), NO_ARGS).ok();
}

#[test]
fn a_move_to_a_rule_with_another_account_gets_one_warning() {
    let (w, app) = client();
    w.add_account("own");
    w.config(format!("{CLIENT}\n[[project]]\npath = '~/moved'\naccount = 'own'\nguard = true"));
    let moved = rename(app, w.home.join("moved"));
    assert_eq!(account_of(w.run(&moved, NO_ARGS).says("the account work")), "own");
    w.run(&moved, NO_ARGS).quiet().ok();
}

#[test]
fn a_backup_and_an_adoption_carry_the_rules_account() {
    let (old, app) = client();
    old.run(&app, ["--backup", "~/all.tgz"]).ok();
    let new = World::new();
    new.command(&new.home, ["--restore"]).arg(old.home.join("all.tgz")).run().ok();
    old.sh(&old.home, &format!("cp -a client {}", new.home.display())).ok();
    new.run(&new.home.join("client/app"), NO_ARGS).exits(2).says("the account work");
    new.run(&new.home.join("client/app"), ["--account", "default"]).ok().says("the guard");

    let copy = old.repo("copy");
    old.run(&copy, ["--adopt", "~/client/app"]).ok();
    old.run(&copy, NO_ARGS).exits(2).says("the account work");
}

#[test]
fn a_conversation_goes_on_under_the_account_that_began_it_unless_a_flag_or_a_rule_chooses() {
    let (w, work, app) = two();
    // One person, in two organisations.
    let login = |organization: &str| json!({"accountUuid": "person", "organizationUuid": organization});
    edit(w.base_state(), |state| state["oauthAccount"] = login("home"));
    edit(state(&work), |state| state["oauthAccount"] = login("work"));
    let instance = w.launch(&app);
    for (number, organization) in [(1, "work"), (2, "home"), (3, "gone")] {
        let mut owner = login(organization);
        owner["type"] = json!("session-owner");
        append(&talk(&instance, &app, number, &["hello"]), format!("{owner}\n"));
    }
    let resume = |cwd: &Path, number| w.run(cwd, ["--resume", &id(number)]);
    for cwd in [&app, &w.home] {
        assert_eq!(account_of(resume(cwd, 1).says("going on under the account work")), "work");
    }
    assert_eq!(account_of(resume(&app, 2).quiet()), "default");
    resume(&app, 3).exits(2).says("a login that none of your accounts has now");
    assert_eq!(account_of(w.run(&app, ["--account", "default", "--resume", &id(1)]).quiet()), "default");
    w.config("[[project]]\npath = '~/app'\naccount = 'default'");
    assert_eq!(account_of(resume(&app, 1).quiet()), "default");
}

#[test]
fn a_listed_folder_brings_its_history_and_a_conversation_there_resumes_in_the_instance() {
    let (w, _, app) = two();
    let old = w.folder(".claude-old");
    w.config("[accounts]\nold = '~/.claude-old'\n[[project]]\npath = '~/app'\nenv = { RULE = 'holds' }");
    talk(&w.base, &app, 1, &["in the base"]);
    talk(&old, &app, 2, &["in the account's folder"]);
    talk(&old, &w.repo("other"), 3, &["of another project"]);
    let instance = w.launch(&app);
    assert_eq!(numbers(&instance), [1, 2]);

    talk(&old, &app, 4, &["later"]);
    assert_eq!(numbers(&w.launch(&app)), [1, 2, 4]);
    talk(&old, &app, 5, &["later still"]);
    let call = w.run(&w.home, ["--resume", &id(5)]).call();
    assert_eq!(call.path("CLAUDE_CONFIG_DIR"), instance);
    assert_eq!([call.var("RULE"), call.var("CLAUDEBOX_ACCOUNT")], [Some("holds"), Some("old")]);
    assert_eq!(numbers(&instance), [1, 2, 4, 5]);
}

#[test]
fn an_address_goes_with_a_key_from_any_other_source() {
    let (w, _, app) = two();
    let work = |name, value| w.command(&app, ["--account", "work"]).env(name, value).run().quiet().call();
    write(w.base.join("settings.json"), r#"{"apiKeyHelper": "echo hush"}"#);
    assert_eq!(work("ANTHROPIC_BASE_URL", "gateway").var("ANTHROPIC_BASE_URL"), None);

    write(w.base.join("settings.json"), r#"{"env": {"ANTHROPIC_BASE_URL": "gateway"}}"#);
    assert_eq!(work("UNRELATED", "").args, NO_ARGS);
    assert_eq!(settings_of(&work("ANTHROPIC_AUTH_TOKEN", "hush")), json!({"env": {"ANTHROPIC_BASE_URL": ""}}));
    write(app.join(".claude/settings.json"), r#"{"apiKeyHelper": "echo hush"}"#);
    assert_eq!(settings_of(&work("UNRELATED", ""))["env"]["ANTHROPIC_BASE_URL"], "");
}

#[test]
fn a_worktrees_settings_do_not_outrank_the_account() {
    let (w, _, app) = two();
    w.config("[[project]]\npath = '~/app'\naccount = 'work'\nenv = { PROFILE = 'rule' }");
    write(app.join(".claude/worktrees/feat/.claude/settings.json"), r#"{"env": {"PROFILE": "branch"}}"#);
    for args in ["-w feat", "--worktree=feat", "-pwfeat"] {
        assert_eq!(settings_of(&w.run(&app, args.split(' ')).quiet().call())["env"]["PROFILE"], "rule", "{args}");
    }
    let unborn = settings_of(&w.run(&app, ["-w"]).quiet().call());
    assert_eq!([&unborn["apiKeyHelper"], &unborn["env"]["ANTHROPIC_AUTH_TOKEN"]], ["", ""]);
}

#[test]
fn settings_are_read_as_loosely_as_claude_reads_them_or_else_named() {
    let (w, _, app) = two();
    let file = w.base.join("settings.json");
    for text in [&b"fran\xe7ais"[..], br"\ud83d", br"\\ud83d \ud83d\ude00 \ude00"] {
        write(&file, [br#"{"apiKeyHelper": "echo hush", "language": ""#, text, br#""}"#].concat());
        assert_eq!(settings_of(&w.run(&app, ["--account", "work"]).quiet().call()), json!({"apiKeyHelper": ""}));
    }
    write(&file, r#"{"apiKeyHelper": "echo hush", "x": 1e999}"#);
    w.run(&app, ["--account", "work"]).ok().says("settings.json:1: not a valid JSON object");
    w.run(&app, ["--account", "work", "--plain"]).ok().says("settings.json:1: not a valid JSON object");
    w.run(&app, NO_ARGS).quiet().ok();
}

#[test]
fn resuming_a_project_that_cannot_be_found_neither_drops_nor_settles_its_rules() {
    let (w, app) = client();
    let moved = rename(app, w.folder(".hidden/away").join("moved"));
    let other = w.repo("other");
    for more in ["", "\n[[project]]\npath = '~'\nrecall = false"] {
        w.config(CLIENT.replace("~/client", "~/elsewhere") + more);
        w.run(&other, ["--resume", &id(1)]).exits(2).says("the config has no rule for that path now");
        w.run(&other, ["--account", "work", "--resume", &id(1)]).ok();
    }
    w.run(&moved, NO_ARGS).exits(2).says("the account work");
}

#[test]
fn a_rule_follows_its_own_folder_with_all_its_keys_until_it_is_mended() {
    let (w, _) = client();
    let rule = format!("{CLIENT}\nenv = {{ AWS_PROFILE = 'acme' }}\nargs = ['--model=opus']");
    w.config(&rule);
    w.repo("client/unlaunched");
    let top = rename(w.home.join("client"), w.home.join("archive/corp"));
    for project in ["app", "unlaunched", "app"] {
        let run = w.run(&top.join(project), NO_ARGS).says("where its rule still applies").says("config.toml:2");
        assert!(run.out.contains("--model=opus") && run.out.contains("CLAUDEBOX_ONLY_ROOT"), "{run}");
        let call = run.call();
        assert_eq!([call.var("CLAUDEBOX_ACCOUNT"), call.var("AWS_PROFILE")], [Some("work"), Some("acme")]);
    }
    assert_eq!(account_of(w.run(&w.repo("client/newcomer"), NO_ARGS).quiet()), "work");
    w.config(rule.replace("~/client", "~/archive/corp"));
    assert_eq!(account_of(w.run(&top.join("app"), NO_ARGS).quiet()), "work");
}

#[test]
fn leaving_a_rule_stops_the_launch_only_for_a_payer_or_a_restriction() {
    let stakes = [
        ("env = { AWS_PROFILE = 'acme' }", 2),
        ("layer = '~/key'", 2),
        ("guard = true", 2),
        ("args = ['--disallowedTools=Bash']", 2),
        ("layer = '~/notes'", 0),
        ("env = { TEAM = 'x' }", 0),
        ("args = ['--model=opus']", 0),
        ("recall = true", 0),
    ];
    for (key, code) in stakes {
        let w = World::new();
        write(w.home.join("key/settings.json"), r#"{"apiKeyHelper": "pass show acme"}"#);
        write(w.home.join("notes/CLAUDE.md"), "Be brief.");
        w.config(format!("[[project]]\npath = '~/client'\n{key}"));
        let app = w.repo("client/app");
        w.launch(&app);
        let moved = rename(app, w.home.join("app"));
        w.run(&moved, NO_ARGS).exits(code).says("this project moved out of ~/client");
        w.run(&moved, ["--account", "default"]).ok();
        w.run(&moved, NO_ARGS).ok().quiet();
    }
}

#[test]
fn plain_after_a_move_away_from_the_rule_needs_an_account_too() {
    let (w, app) = client();
    let moved = rename(app, w.home.join("moved"));
    w.run(&moved, ["--plain"]).exits(2).says("the account work");
    w.run(&moved, ["--account", "default", "--plain"]).quiet().ok();
    w.run(&moved, ["--account", "default"]).ok();
    w.run(&moved, ["--plain"]).quiet().ok();
}

#[test]
fn a_lookalike_of_a_project_with_an_account_needs_one_chosen_once() {
    let (old, app) = client();
    old.run(&app, ["--backup", "~/all.tgz"]).ok();
    let new = World::new();
    new.command(&new.home, ["--restore"]).arg(old.home.join("all.tgz")).run().ok();
    old.sh(
        &old.home,
        &format!("cp -a client/app {}/copy; cp -a client/app copy; rm -rf client/app", new.home.display()),
    )
    .ok();
    for (w, offer) in [(&old, "~/client/app is gone"), (&new, "restored history is waiting for ~/client/app")] {
        let copy = w.home.join("copy");
        for args in [&[][..], &["--temp"], &["--plain"]] {
            w.run(&copy, args).exits(2).says("the account work");
        }
        w.run(&copy, ["--account", "default"]).ok().says("this looks like the project").says("the guard").says(offer);
        w.run(&copy, NO_ARGS).quiet().ok();
        w.run(&copy, ["--temp"]).quiet().ok();
    }
}

/// Conversation 1, begun by `work`, whose profile so far only the instance has.
pub fn begun_by_work() -> (World, PathBuf, PathBuf) {
    let (w, _, app) = two();
    let instance = w.run(&app, ["--account", "work"]).call().path("CLAUDE_CONFIG_DIR");
    edit(state(&instance), |state| state["oauthAccount"] = json!({"accountUuid": "worker"}));
    let file = talk(&instance, &app, 1, &["hello"]);
    append(&file, format!("{}\n", json!({"type": "session-owner", "accountUuid": "worker"})));
    (w, app, file)
}

#[test]
fn each_spelling_of_resume_keeps_the_account() {
    let (w, app, file) = begun_by_work();
    for args in [format!("-pr {}", id(1)), format!("-r{}", id(1)), format!("--resume {}", file.display())] {
        assert_eq!(account_of(w.run(&app, args.split(' '))), "work", "{args}");
    }
    for args in ["-c", "--continue", "-pc", "-cp", "--resume -p", "--resume billing", "--from-pr 7"] {
        assert_eq!(account_of(w.run(&app, args.split(' '))), "work", "{args}");
    }
}

#[test]
fn a_moved_conversation_has_its_account_from_the_first_resume() {
    let (w, _, _) = begun_by_work();
    w.repo("blog");
    w.run(&w.home, ["--move", &id(1), "blog"]).ok();
    for _ in 0..2 {
        assert_eq!(account_of(w.run(&w.home, ["--resume", &id(1)])), "work");
    }
}

#[test]
fn a_refused_launch_does_not_say_that_it_goes_on() {
    let (w, app, _) = begun_by_work();
    w.add_account("client");
    w.config("[[project]]\npath = '~/clients'\naccount = 'client'");
    let app = rename(app, w.home.join("clients/app"));
    w.launch(&app);
    rename(app, w.home.join("moved"));
    let run = w.run(&w.home, ["--resume", &id(1)]).exits(2).says("the account client");
    assert!(!run.err.contains("going on"), "{run}");
    assert!(!run.err.contains("starting"), "{run}");
}

#[test]
fn the_start_of_an_id_is_enough_to_resume() {
    let (w, app, file) = begun_by_work();
    let call = w.run(&w.home, ["-p", "--resume", "00000001", "go"]).says("under the account work").call();
    assert_eq!(call.args, ["-p", "--resume", &id(1), "go"]);
    assert_eq!(w.run(&app, ["-pr00000001-00"]).call().args, [&*format!("-pr{}", id(1))]);
    for name in ["00000", "deadbeef"] {
        assert_eq!(w.run(&app, ["-r", name]).call().args, ["-r", name]);
    }
    write(file.with_file_name("00000001-ffff-4000-8000-000000000000.jsonl"), read(&file));
    w.run(&app, ["--resume=00000001"]).exits(1).says("2 conversations have an id that starts with");
}

#[test]
fn a_change_of_plan_between_two_answers_is_not_another_login() {
    let w = World::new();
    let answer = r#"echo "{\"loggedIn\": true, \"subscriptionType\": \"plan-$$\"}""#;
    w.script(&w.bin.join("claude"), &format!(r#"[ "$1" = auth ] && {answer} || echo 2.1.358"#));
    w.run(&w.repo("app"), ["--doctor"]).prints("the same under claudebox as under plain Claude");
}

#[test]
fn a_repository_that_is_moved_into_a_new_folder_still_misses_its_rule() {
    let (w, _) = client();
    w.sh(&w.home, "mkdir new && mv client/app/.git new").ok();
    w.run(&w.home.join("new"), NO_ARGS).exits(2).says("the account work");
}

#[test]
fn a_rule_is_missed_also_where_it_has_been_given_another_path_since() {
    let (w, _) = client();
    let customer = rename(w.home.join("client"), w.home.join("customer"));
    w.config(format!("[[project]]\npath = '~'\nrecall = true\n{}", CLIENT.replace("~/client", "~/customer")));
    w.run(&rename(customer.join("app"), w.home.join("moved")), NO_ARGS).exits(2).says("the account work");
}

#[test]
fn no_value_in_a_rules_args_reaches_the_store_or_a_backup() {
    let (w, app) = client();
    w.config(format!("{CLIENT}\nargs = ['--mcp-config=hush']"));
    w.launch(&app);
    w.run(&app, ["--backup", "~/all.tgz"]).ok();
    w.sh(&w.folder(".claude/unpacked"), "tar xzf ~/all.tgz").ok();
    assert!(!contents(&w.base).keys().any(|file| read(file).contains("hush")));
}

#[test]
fn an_account_that_becomes_someone_else_is_reported_until_that_is_confirmed() {
    let w = World::new();
    let [acme, _] = ["acme", "globex"].map(|name| w.add_account(name));
    let launch = || w.run(&w.home, ["--account", "acme"]).ok();
    let log_in = |email: &str| edit(state(&acme), |state| state["oauthAccount"] = json!({"emailAddress": email}));
    assert!(!launch().err.contains("warning"));

    log_in("globex@example.invalid");
    let change = "acme was acme@example.invalid, and is now logged in as globex@example.invalid";
    let twins = "acme and globex are both logged in as";
    for _ in 0..2 {
        launch().says(change).says(twins);
    }
    w.run(&w.home, ["--doctor"]).prints(change).prints(twins);

    log_in("new@example.invalid");
    w.run(&w.home, ["--accounts"]).ok().says("--accounts --confirm acme");
    w.run(&w.home, ["--accounts", "--confirm", "acme"]).ok().prints("new@example.invalid");
    assert!(!launch().err.contains("warning"));

    w.run(&w.home, ["--accounts", "--remove", "acme"]).ok();
    w.add_account("acme");
    assert!(!launch().err.contains("warning"));
}
