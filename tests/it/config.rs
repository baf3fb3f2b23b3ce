//! The config file and its rules.

use crate::support::history::*;
use crate::support::*;

const RULES: &str = r#"import = true

[[project]]
path = "~/work/app"
args = ["--model=opus", "--verbose"]
env = { REGION = "inner" }

[[project]]
path = "~/work"
base = "~/.claude-work/"
isolate = ["skills", "mcp"]
args = ["--model=sonnet"]
env = { REGION = "outer", TOKEN = "hush", ANTHROPIC_API_KEY = false }
"#;

#[test]
fn deeper_rules_override_key_by_key_and_info_says_which() {
    let mut w = World::new();
    let app = w.repo("work/app");
    w.config(RULES);
    w.env.extend([("ANTHROPIC_API_KEY", "mine".into()), ("CLAUDE_SECURESTORAGE_CONFIG_DIR", "/mine".into())]);
    write(w.home.join(".claude-work/statusline.sh"), "line");
    write(w.home.join(".claude-work/skills/shared"), "");
    w.snapshot("info", w.run(&app, ["--info"]));
    w.snapshot("info_json", w.run(&app, ["--instance", "review", "--info", "--json"]));

    let call = w.run(&w.worktree(&app, "outside"), ["fix it"]).quiet().call();
    assert_eq!(call.args, ["--model=opus", "--verbose", "fix it"]);
    assert_eq!(
        ["REGION", "TOKEN", "ANTHROPIC_API_KEY"].map(|name| call.var(name)),
        [Some("inner"), Some("hush"), None]
    );
    assert_eq!(call.var("CLAUDE_SECURESTORAGE_CONFIG_DIR").unwrap(), format!("{}/.claude-work/", w.home.display()));
    let instance = call.path("CLAUDE_CONFIG_DIR");
    assert_eq!(read(instance.join("statusline.sh")), "line");
    assert!(instance.join("skills").is_dir());
    assert!(entries(instance.join("skills")).is_empty());

    assert_eq!(w.run(&app, ["stop", "ID"]).call().args, ["stop", "ID"]);
    assert!(w.run(&app, ["--exec", "claude"]).call().args.is_empty());
    let plain = w.run(&app, ["--plain"]).call();
    assert_eq!((plain.path("CLAUDE_CONFIG_DIR"), plain.var("TOKEN")), (w.home.join(".claude-work"), Some("hush")));
    assert_eq!(plain.var("CLAUDE_SECURESTORAGE_CONFIG_DIR"), None);
    assert_eq!(w.run(&w.repo("workshop"), NO_ARGS).call().var("TOKEN"), None);
}

#[test]
fn a_rule_can_name_the_default_base() {
    let w = World::new();
    let usual = w.launch(&w.home);
    w.config("[[project]]\npath = '~'\nbase = '~/.claude/'");
    let call = w.command(&w.home, NO_ARGS).env("CLAUDE_CONFIG_DIR", w.home.join("other")).run().call();
    assert_eq!((call.path("CLAUDE_CONFIG_DIR"), call.var("CLAUDE_SECURESTORAGE_CONFIG_DIR")), (usual, Some("")));
}

#[test]
fn isolating_and_sharing_again_keep_what_the_project_made() {
    let w = World::new();
    write(w.base.join("extra"), "");
    let instance = w.launch(&w.home);
    w.config("[[project]]\npath = '~'\nisolate = ['skills', 'agents', 'CLAUDE.md', 'extra']");
    w.launch(&w.home);
    assert!(["skills", "agents", "CLAUDE.md", "extra"].iter().all(|name| !instance.join(name).is_symlink()));
    let own = write(instance.join("skills/own"), "kept");
    w.config("");
    w.launch(&w.home);
    assert!(instance.join("agents").is_symlink());
    assert!(instance.join("CLAUDE.md").is_symlink());
    assert!(own.exists());
    assert!(entries(w.base.join("skills")).is_empty());
}

#[test]
fn scope_splits_or_joins_projects_and_the_old_history_can_be_adopted() {
    let w = World::new();
    let app = w.repo("src/app");
    let lib = w.repo("src/lib");
    let linked = w.worktree(&app, "linked");
    let old = w.launch(&app);
    talk(&old, &app, 1, &["main"]);
    talk(&old, &linked, 2, &["linked"]);
    write(memory(&old, &app), "known");
    let adopt = format!("claudebox --adopt {}", name(&old));

    for (scope, root, expected) in [("worktree", &linked, &[2][..]), ("path", &w.home.join("src"), &[1, 2])] {
        w.config(format!("[[project]]\npath = '~/src'\nscope = '{scope}'"));
        let call = w.run(&linked, NO_ARGS).says(&adopt).call();
        w.sh(&linked, &adopt).ok();
        let instance = call.path("CLAUDE_CONFIG_DIR");
        assert_eq!((&call.path("CLAUDEBOX_ROOT"), &*numbers(&instance)), (root, expected));
        assert!(transcript(&instance, &linked, 2).exists());
        assert!(memory(&instance, &app).exists());
        assert!(old.exists());
    }
    assert_eq!(w.launch(&lib), w.launch(&app));
}

#[test]
fn a_new_base_prints_the_adopt_line_once() {
    let w = World::new();
    let old = w.launch(&w.home);
    w.config("[[project]]\npath = '~'\nbase = '~/work'");
    w.run(&w.home, NO_ARGS).says(&format!("claudebox --adopt {}\n", name(&old)));
    w.run(&w.home, NO_ARGS).ok().quiet();
}

#[test]
fn a_config_works_as_people_save_it() {
    let w = World::new();
    let app = w.repo("work/app");
    symlink(w.home.join("work"), w.home.join("link")).unwrap();
    let rule = |path: &str| format!("[[project]]\npath = '{path}'\nargs = ['--yes']\n");
    let clean = rule("~/work");
    let absolute = rule(w.home.join("work").to_str().unwrap());
    for text in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), rule("~/work/"), rule("~/link"), absolute] {
        w.config(&text);
        assert_eq!(w.run(&app, NO_ARGS).quiet().call().args, ["--yes"], "{text:?}");
    }
}

#[test]
fn the_config_is_found_by_its_variables_and_never_in_the_project() {
    let w = World::new();
    let app = w.repo("app");
    let rule = |flag: &str| format!("[[project]]\npath = '/'\nargs = ['--{flag}']");
    write(app.join("claudebox/config.toml"), rule("project"));
    write(w.dir.join("claudebox/config.toml"), rule("xdg"));
    let chosen = write(w.dir.join("chosen.toml"), rule("chosen"));
    w.config(rule("home"));
    let launch = |name, value: &Path| w.command(&app, NO_ARGS).env(name, value).run();
    assert_eq!(launch("XDG_CONFIG_HOME", &w.dir).call().args, ["--xdg"]);
    assert_eq!(launch("XDG_CONFIG_HOME", Path::new(".")).call().args, ["--home"]);
    assert_eq!(launch("CLAUDEBOX_CONFIG", &chosen).call().args, ["--chosen"]);
    assert!(launch("CLAUDEBOX_CONFIG", Path::new("/dev/null")).call().args.is_empty());
    launch("CLAUDEBOX_CONFIG", Path::new("/no/such.toml")).exits(2).says("/no/such.toml");
    launch("CLAUDEBOX_HOME", Path::new("relative")).exits(2).says("CLAUDEBOX_HOME");
}

#[test]
fn a_rules_trouble_stops_only_the_launches_that_it_applies_to() {
    let w = World::new();
    let client = w.repo("client");
    let other = w.repo("other");
    for (line, cause) in
        [("isolate = ['skils']", "cannot isolate `skils`"), ("base = '~/.claude/claudebox/x'", "a base cannot")]
    {
        w.config(format!("[[project]]\npath = '~/client'\n{line}"));
        w.run(&client, NO_ARGS).exits(2).says("config.toml:2").says(cause);
        w.run(&other, NO_ARGS).ok().quiet();
    }
    w.config("[[project]]\npath = '~/client'\nisolate = ['snippets']");
    w.run(&client, ["--plain"]).ok();
    write(w.base.join("snippets/a.md"), "shared");
    w.launch(&client);
    remove(w.base.join("snippets"));
    w.run(&client, NO_ARGS).ok().quiet();
}

#[test]
fn no_launch_goes_ahead_on_a_bad_config() {
    let w = World::new();
    let top =
        ["improt = true", "\ntrash-days = '30'", "trash-days = -1", "claude = 'bin/claude'", "[[project]]", "a = ["];
    let retired = "import = true\nshare = ['statusline.sh']".to_owned();
    let in_rule = [
        "bsae = '~/x'",
        "base = 'work'",
        "base = '~/.claude/claudebox/instances/x'",
        "scope = 'branch'",
        "isolate = ['settings.json']",
        "isolate = ['.credentials.json']",
        "isolate = ['claudebox']",
        "isolate = ['../.ssh']",
        "args = ['--model', 'opus']",
        "env = 'TOKEN=hush'",
        "env = { TOKEN = ['hush'] }",
        "env = { TOKEN = hush }",
        "env = { CLAUDE_CONFIG_DIR = 'hush' }",
    ];
    let in_rule = in_rule.map(|line| format!("[[project]]\npath = '~'\n{line}"));
    let odd = [b"\xff\xfei\0".to_vec(), vec![b'#'; (1 << 20) + 1], format!("a = {}", "[".repeat(100_000)).into()];
    let mut messages = String::new();
    for text in top.map(String::from).into_iter().chain([retired]).chain(in_rule).map(String::into_bytes).chain(odd) {
        w.config(text);
        messages += &w.run(&w.home, NO_ARGS).exits(2).err;
        assert_eq!(w.run(&w.home, ["--plain"]).exits(2).out, "");
    }
    assert!(!messages.contains("hush"));
    assert!(!w.base.exists());
    w.snapshot("bad_configs", messages);

    symlink(&w.store, w.home.join("link")).unwrap();
    let file = w.config("[[project]]\npath = '~'\nbase = '~/link/x'");
    w.run(&w.home, NO_ARGS).exits(2).says("config.toml:2: a base cannot");
    remove(&file);
    symlink("unmounted/config.toml", &file).unwrap();
    w.run(&w.home, NO_ARGS).exits(2).says("config.toml");
}

#[test]
fn the_debug_log_says_how_a_launch_chose_and_holds_no_secret() {
    let w = World::new();
    let app = w.repo("work/app");
    w.add_account("work");
    write(w.home.join("acme/settings.json"), r#"{"env": {"IN_LAYER": "hush"}}"#);
    w.config(
        "[[project]]\npath = '~/other'\nguard = true\n[[project]]\npath = '~/work'\naccount = 'work'\nlayer = '~/acme'\n\
         env = { TOKEN = 'hush' }\nargs = ['--append-system-prompt=hush']",
    );
    let launch =
        |level| w.command(&app, ["hush"]).env("CLAUDEBOX_LOG", level).env("ANTHROPIC_API_KEY", "hush").run().ok();
    let log = launch("debug").err;
    assert!(!log.contains("hush"), "{log}");
    w.snapshot("debug_log", log);
    launch("").quiet();
    launch("yes").says("set it to `debug`");
}
