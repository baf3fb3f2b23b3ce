//! What the releases so far stored and documented. Every later one has to pass these unchanged.

mod released;

use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

use crate::support::history::*;
use crate::support::*;

/// An instance in store format 1, spelled out here so that it owes nothing to today's code.
struct Stored {
    dir: PathBuf,
    root: PathBuf,
}

impl Stored {
    /// Holds the conversation `number`.
    fn new(w: &World, root: &Path, name: Option<&str>, base: Option<&Path>, number: u32) -> Self {
        let mut ingredients = root.to_str().unwrap().to_owned();
        if name.is_some() || base.is_some() {
            ingredients += &format!("\0{}\0{}", name.unwrap_or(""), base.unwrap_or(Path::new("")).display());
        }
        let dir = w.store.join("instances").join(hex::encode(&Sha256::digest(ingredients)[..8]));
        let git_dir = root.join(".git").metadata().unwrap();
        let born = git_dir.created().unwrap().duration_since(UNIX_EPOCH).unwrap();
        let host = if cfg!(target_os = "macos") { "macos".into() } else { w.sh(root, "uname -n").ok().out };
        let is_a_mount = |dir: &&Path| dir.parent().is_none_or(|it| it.metadata().unwrap().dev() != git_dir.dev());
        let mount = root.ancestors().find(is_a_mount);
        let fields = json!({
            "format": 1, "name": name, "temp": false,
            "base": base.map_or(json!({"default": w.base}), |base| json!({"custom": base})),
            "spelling": base.unwrap_or(Path::new("")), "scope": "repo", "isolate": [], "share": [],
            "host": host.trim(), "mount": mount, "unsettled": false, "errand": null,
            "identity": {"path": root.join(".git"), "inode": git_dir.ino(), "born": [born.as_secs(), born.subsec_nanos()]},
        });
        write(record(&dir), fields.to_string());
        write(dir.join("project-root"), format!("{}\n", root.display()));
        write(w.store.join(".gitignore"), "*\n");
        symlink(base.unwrap_or(&w.base).join("settings.json"), dir.join("settings.json")).unwrap();
        talk(&dir, root, number, &["stored"]);
        Self { dir, root: root.into() }
    }

    fn usual(w: &World, project: &str, number: u32) -> Self {
        Self::new(w, &w.repo(project), None, None, number)
    }

    fn with(self, key: &str, value: Value) -> Self {
        edit(record(&self.dir), |fields| fields[key] = value);
        self
    }

    fn trash(self, w: &World, reason: &str) -> Self {
        write(self.dir.join(".claudebox/trashed.json"), json!(reason).to_string());
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        rename(&self.dir, w.store.join(format!("trash/{}-{seconds}", name(&self.dir))));
        self
    }
}

#[test]
fn usual_named_and_other_base_instances_open() {
    let w = World::new();
    let app = w.repo("app");
    let other_base = w.folder(".claude-work");
    let usual = Stored::new(&w, &app, None, None, 1);
    let named = Stored::new(&w, &app, Some("review"), None, 2);
    let other = Stored::new(&w, &app, None, Some(&other_base), 3);
    let rows = w.run(&w.home, ["--list", "--json"]).json();
    assert_eq!(rows.as_array().unwrap().len(), 3);
    for row in rows.as_array().unwrap() {
        assert_eq!(row["status"], "present");
        assert_eq!(row["conversations"], 1);
    }

    let launches = [
        (usual, w.run(&app, NO_ARGS)),
        (named, w.run(&app, ["--instance", "review"])),
        (other, w.command(&app, NO_ARGS).env("CLAUDE_CONFIG_DIR", &other_base).run()),
    ];
    for (number, (stored, run)) in (1..).zip(launches) {
        assert_eq!(run.quiet().call().path("CLAUDE_CONFIG_DIR"), stored.dir);
        assert_eq!(numbers(&stored.dir), [number]);
    }
}

#[test]
fn a_merge_goes_on_from_the_stored_ancestor() {
    let w = World::new();
    let stored = Stored::usual(&w, "app", 1).with("identity", json!({"path": [47, 255], "inode": 1, "born": [1, 2]}));
    let units =
        json!([[{"key": "gone"}, "17718788abe14c19000326e7547dd6aa"], [{"server": "s"}, "00"], ["account", "00"]]);
    let ancestor = json!({"base_started": "t", "instance_started": "t", "units": units});
    write(stored.dir.join(".claudebox/ancestor.json"), ancestor.to_string());
    write(stored.dir.join(".claudebox/marks"), [7; 32]);
    write(state(&stored.dir), r#"{"firstStartTime": "t"}"#);
    write(w.base_state(), r#"{"firstStartTime": "t", "gone": {"b": 1, "a": 2}, "new": 1}"#);

    assert_eq!(w.run(&stored.root, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR"), stored.dir);
    assert_eq!(read_json(w.base_state()), json!({"firstStartTime": "t", "new": 1}));
}

#[test]
fn isolated_servers_stay_private_and_those_set_aside_return() {
    let w = World::new();
    let isolating = Stored::usual(&w, "work/a", 1).with("isolate", json!(["mcp"]));
    let sharing = Stored::usual(&w, "work/b", 2);
    let servers = |name: &str| json!({"firstStartTime": "t", "mcpServers": {name: {}}}).to_string();
    write(w.base_state(), servers("shared"));
    write(state(&isolating.dir), servers("private"));
    write(state(&sharing.dir), servers("shared"));
    write(sharing.dir.join(".claudebox/private-servers.json"), r#"{"mcpServers": {"private": {}}}"#);
    w.config("[[project]]\npath = '~/work'\nisolate = ['mcp']");
    for stored in [isolating, sharing] {
        assert_eq!(read_json(state(&w.launch(&stored.root)))["mcpServers"], json!({"private": {}}));
    }
    assert_eq!(read_json(w.base_state())["mcpServers"], json!({"shared": {}}));
}

#[test]
fn each_kind_of_trash_entry_keeps_its_meaning() {
    for (reason, returns) in [("lost", true), ("idle", true), ("removed", false), ("moved", false)] {
        let w = World::new();
        let stored = Stored::usual(&w, "app", 1).trash(&w, reason);
        if reason == "removed" {
            write(w.store.join(format!("removed-{}", name(&stored.dir))), "");
            talk(&w.base, &stored.root, 2, &["not to be imported"]);
        }
        assert_eq!(w.run(&w.home, ["--list", "--json"]).json()[0]["days_left"], 30);
        assert_eq!(w.launch(&stored.root), stored.dir);
        assert_eq!(numbers(&stored.dir).len(), usize::from(returns), "{reason}");
        if !returns {
            w.run(&stored.root, ["--adopt", name(&stored.dir)]).ok();
        }
        assert_eq!(numbers(&stored.dir), [1], "{reason}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_window_is_open_while_its_process_lives() {
    let w = World::new();
    let stored = Stored::usual(&w, "app", 1);
    let mut process = w.program(w.bin.join("sleep"), &w.home).arg("600").start();
    let pid = process.id();
    let host = w.sh(&w.home, "uname -n").ok().out;
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap();
    let realm = hex::encode(&Sha256::digest(format!("{} {}", host.trim(), namespace.display()))[..4]);
    let stat = read(format!("/proc/{pid}/stat"));
    let start = stat.rsplit_once(") ").unwrap().1.split(' ').nth(19).unwrap();
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
    let scratch = mkdir(w.store.join(format!("windows/{}.{realm}.{pid}.{start}.{micros}", name(&stored.dir))));
    let details = json!({"host": host.trim(), "root": stored.root, "cwd": stored.root, "tty": null, "pane": "%3"});
    write(scratch.with_added_extension("json"), details.to_string());

    assert_eq!(w.run(&w.home, ["--windows", "--json", "--pane", "%3"]).json()[0]["dir"], json!(scratch));
    remove(&stored.root);
    assert_eq!(w.gc(&["--now"])[0]["action"], "keep");
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(w.gc(&[])[0]["action"], "trash");
    assert!(!scratch.exists());
}

#[test]
fn an_unfinished_move_is_finished() {
    for finish in [&[][..], &["--gc", "--now"]] {
        let w = World::new();
        let old = Stored::usual(&w, "app", 1).with("unsettled", json!(true));
        let root = rename(&old.root, w.home.join("far/away"));
        let new = Stored::new(&w, &root, None, None, 2).with("unsettled", json!(true));
        w.run(&root, finish).ok();
        assert_eq!((numbers(&new.dir), old.dir.exists()), (vec![1, 2], false));
        w.run(&root, NO_ARGS).ok().quiet();
    }
}

#[test]
fn an_unfinished_import_or_adoption_is_finished() {
    let w = World::new();
    let source = Stored::usual(&w, "source", 1);
    let no_such_process = 4_194_305;
    let importing = Stored::usual(&w, "a", 2).with("errand", json!({"pid": no_such_process, "source": null}));
    let adopting =
        Stored::usual(&w, "b", 3).with("errand", json!({"pid": no_such_process, "source": name(&source.dir)}));
    talk(&w.base, &importing.root, 4, &["in the base"]);
    for (stored, expected) in [(importing, [2, 4]), (adopting, [1, 3])] {
        assert_eq!(numbers(&w.launch(&stored.root)), expected);
        w.run(&stored.root, NO_ARGS).ok().quiet();
    }
}

/// Runs `line`, which must succeed, and returns the arguments that Claude got if it was started.
#[track_caller]
fn passed_on(w: &World, cwd: &Path, line: &str) -> Option<String> {
    let log = w.dir.join("arguments");
    let mut command = w.command(cwd, line.split(' '));
    let run = command.env("THEN", format!(r#"printf %s "$*" > {}"#, log.display())).run();
    assert_eq!(run.code, Some(0), "{line}: {run}");
    let arguments = log.exists().then(|| read(&log))?;
    remove(log);
    Some(arguments)
}

#[test]
fn every_flag_of_a_launch_is_still_taken() {
    let w = World::new();
    let app = w.repo("app");
    w.add_account("work");
    let flags = "--instance a; --instance=a; --temp; --plain; --exec claude; --instance a --exec claude; \
        --temp --exec claude; --account work; --account=default; --account work --plain; --account work --instance a";
    for flags in flags.split("; ") {
        assert_eq!(passed_on(&w, &app, &format!("{flags} -p hi")).as_deref(), Some("-p hi"), "{flags}");
    }
    for line in ["-p --gc", "-v", "update", "upgrade", "install", "migrate-installer", "--version"] {
        assert_eq!(passed_on(&w, &app, line).as_deref(), Some(line));
    }
    w.run(&app, ["--help"]).ok().prints("--adopt");
    w.run(&app, ["--version"]).ok().prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_flag_of_a_command_is_still_taken() {
    let w = World::new();
    let app = w.repo("app");
    let other = w.launch(&w.repo("other"));
    talk(&w.launch(&app), &app, 1, &["hello"]);
    w.run(&app, ["--instance", "a"]).ok();
    w.add_account("work");
    let window = Held::start(w.command(&w.home, NO_ARGS).env("TMUX_PANE", "%1"));
    let lines = "--info; --info --json; --instance a --info; --account work --info; --list; --list --json; \
        --list --paths; --list . --sort size; --windows; --windows --json --all; --windows --pane %1; --find; \
        --find hello --here --since 1d --limit 5 --tools --json; --accounts; --accounts --json; --accounts --remove work; \
        --gc; --gc --dry-run --idle 90d --json; --gc --idle 12h; --gc --now; --backup ../h.tgz; --backup ../h.tgz .; \
        --restore ../h.tgz; --restore ../h.tgz --map /a=/b --dry-run; --import; --import --dry-run; --export; \
        --export --dry-run; --export --all; --export ID; --adopt ../other; --adopt=../other --dry-run; --adopt ID; \
        --instance a --import; --instance a --export; --instance a --adopt ID; --instance a --remove; --remove ID; \
        --forget . --dry-run; purge --dry-run; project purge . --dry-run; --remove; --forget . --yes; --install-shim; \
        --shell-init bash; --generate bash; --generate zsh; --generate=fish; --generate man";
    for line in lines.replace("ID", name(&other)).split("; ") {
        let logout = line.starts_with("--accounts --remove").then(|| "auth logout".into());
        assert_eq!(passed_on(&w, &app, line), logout, "{line}");
    }
    w.run(&app, ["--windows", "--tty", "/dev/null"]).exits(1);
    drop(window);
    for line in ["--uninstall --dry-run", "--uninstall --yes"] {
        assert_eq!(passed_on(&w, &app, line), None, "{line}");
    }
}

#[test]
fn every_json_field_is_still_there() {
    let w = World::new();
    let _window = w.hold(&w.home, &[]);
    w.launch(&w.folder("gone"));
    remove(w.home.join("gone"));
    let shapes = [
        ("--info", "root id name instance exists base login claude store config scope isolate args env sources"),
        ("--list", "id root name path status windows conversations bytes last_used reason days_left"),
        ("--windows", "id pid host root name instance dir cwd tty pane started"),
        ("--gc", "id root action reason bytes"),
        ("--doctor", "check status detail fix"),
    ];
    for (mode, fields) in shapes {
        let document: Value = serde_json::from_str(&w.run(&w.home, [mode, "--json"]).out).unwrap();
        let object = if mode == "--info" { &document } else { &document[0] };
        for field in fields.split(' ') {
            assert!(object.get(field).is_some(), "{mode} lacks {field}: {document}");
        }
    }
}

#[test]
fn every_variable_and_config_key_still_counts() {
    let w = World::new();
    let app = w.repo("app");
    let store = w.dir.join("store");
    let base = w.folder("base");
    write(base.join("extra"), "shared");
    let keys = "claude = '/no/claude'\ntrash-days = 1\nimport = false\n[[project]]\npath = '~'\n\
                base = '~/base'\nisolate = ['skills', 'mcp']\nscope = 'worktree'\nargs = ['--x=1']\nenv = { A = 'b', C = false }";
    let mut command = w.command(&app, NO_ARGS);
    command.env("CLAUDEBOX_HOME", &store).env("CLAUDEBOX_CONFIG", write(w.dir.join("config.toml"), keys));
    let call = command.env("CLAUDEBOX_CLAUDE", stand_in()).env("C", "d").run().quiet().call();

    let instance = call.path("CLAUDE_CONFIG_DIR");
    assert!(instance.starts_with(&store));
    assert_eq!(instance, call.path("CLAUDEBOX_INSTANCE"));
    assert_eq!((call.path("CLAUDEBOX_ROOT"), read(instance.join("extra"))), (app, "shared".into()));
    assert_eq!(name(&call.path("CLAUDEBOX_WINDOW_DIR")), call.var("CLAUDEBOX_WINDOW").unwrap());
    assert_eq!(call.path("CLAUDE_SECURESTORAGE_CONFIG_DIR"), base);
    assert_eq!(call.path("CLAUDE_CODE_PLUGIN_CACHE_DIR"), base.join("plugins"));
    assert_eq!(call.var("CLAUDE_CODE_RESUME_HINT_COMMAND"), Some("claudebox"));
    assert_eq!((call.var("A"), call.var("C"), &call.args[..]), (Some("b"), None, &["--x=1".into()][..]));
}

#[test]
fn every_exit_code_keeps_its_meaning() {
    let w = World::new();
    w.command(&w.home, NO_ARGS).env("THEN", "exit 42").run().exits(42);
    w.run(&w.folder("new"), ["--export"]).exits(1);
    w.run(&w.home, ["--gc", "--nope"]).exits(2);
    w.command(&w.home, NO_ARGS).env_remove("HOME").run().exits(2);
    w.command(&w.home, ["--exec"]).arg(write(w.dir.join("text"), "")).run().exits(126);
    w.run(&w.home, ["--exec", "no-such-command"]).exits(127);
    w.config("nonsense = 1");
    w.run(&w.home, NO_ARGS).exits(2);
}
