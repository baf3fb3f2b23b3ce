//! The right party pays, however a launch comes to a conversation or to a rule's folder.

use std::time::Duration;

use crate::accounts::{account_of, begun_by_work};
use crate::support::history::*;
use crate::support::*;

const RULE: &str = "[[project]]\npath = '~/acme'\naccount = 'work'\n";

fn with_rule() -> World {
    let w = World::new();
    w.add_account("work");
    w.config(RULE);
    w
}

fn sign(transcript: &Path, login: &str) {
    append(transcript, format!("{}\n", json!({"type": "session-owner", "accountUuid": login})));
}

#[test]
fn with_several_owners_continue_and_a_name_go_by_the_conversation_and_the_list_asks() {
    let (w, app, works) = begun_by_work();
    append(&works, format!("{}\n", json!({"type": "custom-title", "customTitle": "Billing"})));
    let instance = w.launch(&app);
    let own = talk(&instance, &app, 2, &["my own"]);
    age(&works, Duration::from_secs(60));
    assert_eq!(account_of(w.run(&app, ["-c"]).quiet()), "default");
    assert_eq!(account_of(w.run(&app, ["--resume", "billing"])), "work");
    age(&own, Duration::from_secs(120));
    assert_eq!(account_of(w.run(&app, ["-c"])), "work");
    assert_eq!(account_of(w.run(&mkdir(app.join("sub")), ["-c"]).quiet()), "default");
    assert_eq!(account_of(w.run(&app, NO_ARGS).quiet()), "default");

    for args in [&["--resume"][..], &["-r", "bill"]] {
        w.run(&app, args).exits(2).says("default and work").says("--account");
    }
    w.run(&app, ["--account", "default", "--resume"]).ok().quiet();
    assert_eq!(account_of(w.run(&rename(app, w.home.join("renamed")), ["-c"])), "work");
}

#[test]
fn continue_asks_where_a_script_of_another_account_came_last() {
    let (w, app, works) = begun_by_work();
    age(&works, Duration::from_secs(60));
    let line = turn(&id(2), &app, "from a hook").replacen('{', r#"{"entrypoint":"sdk-cli","#, 1);
    append(&transcript(&w.launch(&app), &app, 2), line);
    w.run(&app, ["-c"]).exits(2).says("--account");
    assert_eq!(account_of(w.run(&app, ["-c", "-p"])), "default");
}

#[test]
fn continue_asks_where_a_background_job_of_another_account_came_last() {
    let (w, app, works) = begun_by_work();
    age(&works, Duration::from_secs(60));
    let instance = w.launch(&app);
    talk(&instance, &app, 2, &["a job"]);
    write(instance.join("jobs/00000002/state.json"), json!({"sessionId": id(2)}).to_string());
    w.run(&app, ["-c"]).exits(2).says("default and work");
}

#[test]
fn a_resume_keeps_the_payer_of_a_rule_over_only_its_worktree_or_subfolder() {
    let w = World::new();
    let app = w.repo("app");
    let folders = [w.worktree(&app, "acme/tree"), mkdir(app.join("client"))];
    let rule = |path| format!("[[project]]\npath = '{path}'\nenv = {{ ANTHROPIC_AUTH_TOKEN = 'acme' }}\n");
    w.config(rule("~/acme") + &rule("~/app/client"));
    for (number, folder) in (1..).zip(&folders) {
        talk(&w.launch(folder), folder, number, &["hello"]);
        let args = ["--resume", &id(number)];
        w.run(&app, args).exits(2).says("without the rule's ANTHROPIC_AUTH_TOKEN").says("resume it in ~/a");
        w.command(&app, ["--account", "default"]).args(args).run().ok();
        for cwd in [folder, &w.home] {
            assert_eq!(w.run(cwd, args).call().var("ANTHROPIC_AUTH_TOKEN"), Some("acme"));
        }
    }
}

#[test]
fn a_name_and_the_list_ask_where_claude_may_pick_a_conversation_of_a_ruled_subfolder() {
    for (key, lost) in
        [("env = { ANTHROPIC_AUTH_TOKEN = 'acme' }", "ANTHROPIC_AUTH_TOKEN"), ("account = 'work'", "work")]
    {
        let w = World::new();
        w.add_account("work");
        w.config(format!("[[project]]\npath = '~/app/client'\n{key}"));
        let app = w.repo("app");
        let client = mkdir(app.join("client"));
        let instance = w.launch(&app);
        talk(&instance, &app, 1, &["own"]);
        w.run(&app, ["--resume"]).ok().quiet();

        talk(&instance, &client, 2, &["billing"]);
        for args in [&["--resume"][..], &["-r", "billing"], &["-r", "bill"]] {
            w.run(&app, args).exits(2).says(lost).says("resume it in ~/app/client").says("--account default");
            w.run(&client, args).ok().quiet();
            w.command(&app, ["--account", "default"]).args(args).run().ok();
        }
        for args in [&["-c"][..], &["-r", "own"]] {
            w.run(&app, args).ok().quiet();
        }
    }
}

#[test]
fn the_worktree_flag_gets_the_rule_over_that_worktree() {
    let w = with_rule();
    let [app, own] = ["app", "own"].map(|name| w.repo(name));
    w.config(
        RULE.replace("~/acme", "~/app/.claude/worktrees/acme") + &RULE.replace("~/acme", "~/own/.claude/worktrees"),
    );
    for (cwd, args, account) in
        [(&app, "-w acme", "work"), (&app, "-w other", "default"), (&app, "-c", "default"), (&own, "-w", "work")]
    {
        assert_eq!(account_of(w.run(cwd, args.split(' ')).quiet()), account, "{args}");
    }
}

#[test]
fn a_rule_that_has_followed_its_folder_is_left_with_the_keys_that_it_has_now() {
    let w = with_rule();
    let config = |key| format!("[[project]]\npath = '~/acme'\n{key}\n[[project]]\npath = '~/own'\nrecall = false");
    w.config(config("recall = false"));
    w.launch(&w.repo("acme/shop"));
    let renamed = rename(w.home.join("acme"), w.home.join("corp"));
    w.run(&renamed.join("shop"), NO_ARGS).ok().says("its rule still applies");
    w.config(config("account = 'work'"));
    w.run(&rename(renamed, w.home.join("own")).join("shop"), NO_ARGS).exits(2).says("without the account work");
}

#[test]
fn continue_goes_by_a_conversation_that_this_launch_is_about_to_copy() {
    let w = World::new();
    let app = w.repo("app");
    let old = w.folder(".claude-old");
    w.config("[accounts]\nold = '~/.claude-old'");
    age(&talk(&w.base, &app, 1, &["my own"]), Duration::from_secs(60));
    talk(&old, &app, 2, &["names no login"]);
    for _ in 0..2 {
        assert_eq!(account_of(w.run(&app, ["-c"])), "old");
    }
    age(&transcript(&w.launch(&app), &app, 2), Duration::from_secs(30));
    let later = talk(&w.base, &app, 3, &["in the editor"]);
    assert_eq!(account_of(w.run(&app, ["-c"])), "default");
    // What the user has removed from the instance does not come back, so Claude cannot pick it.
    remove(transcript(&w.launch(&app), &app, 3));
    assert!(later.exists());
    assert_eq!(account_of(w.run(&app, ["-c"])), "old");
}

#[test]
fn continue_asks_once_the_account_that_began_it_has_been_removed() {
    let (w, app, _) = begun_by_work();
    w.launch(&app);
    remove(w.store.join("accounts/work"));
    w.run(&app, ["-c"]).exits(2).says("a login that none of your accounts has now");
    w.run(&app, ["--account", "default", "-c"]).ok();
}

#[test]
fn with_a_single_login_continue_asks_nothing() {
    let w = World::new();
    let app = w.repo("app");
    write(w.base_state(), json!({"oauthAccount": {"accountUuid": "now"}}).to_string());
    sign(&talk(&w.launch(&app), &app, 1, &["hello"]), "before");
    for args in ["-c", "--resume"] {
        w.run(&app, [args]).ok().quiet();
    }
    w.run(&app, ["--resume", &id(1)]).ok().says("none of your accounts");
}

#[test]
fn a_launch_inside_a_rules_folder_gets_the_rule_wherever_the_root_is() {
    let w = with_rule();
    let library = w.repo("library");
    symlink(&library, w.folder("acme").join("link")).unwrap();
    w.git(&w.home, "init -q --separate-git-dir apart.git acme/apart");
    w.git(&w.home, "clone -q --bare library bare.git");
    w.worktree(&w.home.join("bare.git"), "acme/tree");
    w.git(&w.repo("super"), &format!("submodule add -q {} s", library.display()));
    w.config(format!("{RULE}{}scope = 'path'", RULE.replace("~/acme", "~/super/s")));
    mkdir(library.join("src"));
    let launch = |dir: &str| w.command(&w.home.join(dir), NO_ARGS).env("PWD", w.home.join(dir)).run();
    for dir in ["acme/link", "acme/link/src", "acme/apart", "acme/tree", "super/s"] {
        assert_eq!(account_of(launch(dir)), "work", "{dir}");
    }
    for dir in ["library", "super"] {
        assert_eq!(account_of(launch(dir).quiet()), "default", "{dir}");
    }
    let stale = w.command(&library, NO_ARGS).env("PWD", w.home.join("acme")).run();
    assert_eq!(account_of(stale), "default");

    let moved = rename(w.home.join("acme/apart"), w.home.join("apart"));
    w.run(&moved, NO_ARGS).exits(2).says("this project moved out of ~/acme");
    w.run(&moved, ["--account", "default"]).ok();
    w.run(&moved, NO_ARGS).ok().quiet();
}

#[test]
fn a_worktree_among_another_clients_projects_asks_who_pays() {
    let w = with_rule();
    w.add_account("globex");
    let others = "[[project]]\npath = '~/globex'\naccount = 'globex'\n[[project]]\npath = '~/own'\naccount = 'default'";
    w.config(format!("{RULE}{others}"));
    let shop = w.repo("acme/shop");
    let tree = w.worktree(&shop, "globex/tree");
    w.run(&tree, NO_ARGS).exits(2).says("whose rules name different payers");
    assert_eq!(account_of(w.run(&tree, ["--account", "globex"])), "globex");
    assert_eq!(account_of(w.run(&w.worktree(&shop, "own/tree"), NO_ARGS)), "work");
}

#[test]
fn a_terminal_with_another_config_does_not_drop_the_rule() {
    let w = with_rule();
    let shop = w.repo("acme/shop");
    let launch = |cwd: &Path, args: &[&str]| w.command(cwd, args).env("XDG_CONFIG_HOME", w.home.join("flatpak")).run();
    launch(&shop, &[]).exits(2).says("CLAUDEBOX_CONFIG=~/.config/claudebox/config.toml");
    w.launch(&shop);
    write(w.home.join("flatpak/claudebox/config.toml"), "trash-days = 7");
    for cwd in [&shop, &w.repo("acme/new")] {
        launch(cwd, &["--account", "default"]).ok();
        launch(cwd, &[]).exits(2).says("the account work");
    }
    launch(&w.repo("own"), &[]).ok().quiet();

    let moved = rename(shop, w.home.join("shop"));
    launch(&moved, &[]).exits(2).says("the account work");
    remove(w.home.join(".config/claudebox/config.toml"));
    launch(&moved, &[]).ok();
}

#[test]
fn only_another_payer_takes_the_place_of_a_payer_and_nothing_that_of_a_restriction() {
    let work = "account = 'work'";
    let moves = [
        (work, "env = { TEAM = 'x' }", 2),
        (work, "env = { AWS_PROFILE = 'own' }", 2),
        (work, "layer = '~/harmless/layer'", 2),
        (work, "env = { CLAUDE_CODE_USE_BEDROCK = '1' }", 0),
        (work, "account = 'default'", 0),
        ("layer = '~/deny/layer'", "layer = '~/harmless/layer'", 2),
        ("args = ['--disallowedTools=Bash']", "args = ['--model=opus']", 2),
        ("args = ['--disallowedTools=Bash', '--verbose']", "args = ['--disallowedTools=Bash']", 0),
    ];
    for (before, after, code) in moves {
        let w = with_rule();
        write(w.home.join("harmless/layer/settings.json"), r#"{"env": {"TEAM": "x"}}"#);
        write(w.home.join("deny/layer/settings.json"), r#"{"permissions": {"deny": ["Bash"]}}"#);
        let everywhere = "[[project]]\npath = '~'\naccount = 'default'";
        w.config(format!("{everywhere}\n[[project]]\npath = '~/acme'\n{before}\n[[project]]\npath = '~/own'\n{after}"));
        let shop = w.repo("acme/shop");
        w.launch(&shop);
        let run = w.run(&rename(shop, w.home.join("own/shop")), NO_ARGS).says("moved out of ~/acme");
        assert_eq!(run.code, Some(code), "{before} to {after}: {}", run.err);
    }
}

#[test]
fn a_fork_keeps_the_payer_that_the_originals_rule_chose() {
    let w = with_rule();
    let [shop, clone] = ["acme/shop", "clone"].map(|name| w.repo(name));
    talk(&w.launch(&shop), &shop, 1, &["hello"]);
    let fork = || w.run(&clone, ["--resume", &id(1), "--fork-session"]);
    assert_eq!(account_of(fork()), "work");
    w.config("[[project]]\npath = '~/acme'\nenv = { CLAUDE_CODE_USE_BEDROCK = '1' }");
    fork().exits(2).says("fork it in ~/acme/shop");
}
