//! What an instance is made of.

use std::collections::BTreeSet;

use crate::support::history::*;
use crate::support::*;

#[test]
fn a_home_with_no_claude_files_works() {
    let w = World::new();
    let instance = w.run(&w.repo("app"), NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR");
    let line = |entry: &PathBuf| match entry.read_link() {
        Ok(target) => format!("{} -> {}{}\n", name(entry), target.display(), if target.is_dir() { "/" } else { "" }),
        Err(_) => format!("{}\n", name(entry)),
    };
    w.snapshot("new_instance", entries(&instance).iter().map(line).collect::<String>());
    assert_eq!((mode(&w.store), read(w.store.join(".gitignore"))), (0o700, "*\n".into()));
}

#[test]
fn thirty_two_first_launches_make_one_whole_instance() {
    let w = World::new();
    let app = w.repo("app");
    write(w.base_state(), r#"{"theme": "dark"}"#);
    talk(&w.base, &app, 1, &["a"]);
    let whole = r#"cd "$CLAUDE_CONFIG_DIR" && test -f project-root -a -L settings.json -a -d skills -a -f projects/*/*.jsonl &&
        grep -q dark .claude.json && echo "$CLAUDEBOX_WINDOW" && read -r _ || true"#;
    let start = |_| w.command(&app, NO_ARGS).env("THEN", whole).stdin(std::process::Stdio::piped()).start();
    let children: Vec<_> = (0..32).map(start).collect();
    eventually(|| "32 windows".into(), || w.run(&app, ["--windows", "--json"]).json().as_array().unwrap().len() == 32);

    let runs: Vec<_> = children.into_iter().map(|child| Run::of(child).ok()).collect();
    assert_eq!(runs.iter().map(|run| &run.out).filter(|id| !id.is_empty()).collect::<BTreeSet<_>>().len(), 32);
    assert_eq!(runs.iter().map(|run| &*run.err).collect::<String>().lines().count(), 1, "one launch imports");
    assert_eq!((entries(w.store.join("instances")).len(), entries(w.store.join("tmp")).len()), (1, 0));
}

#[test]
fn links_lead_straight_to_the_dotfiles() {
    let w = World::new();
    let real = write(w.home.join("dotfiles/settings.json"), "{}");
    let not_yet = w.home.join("dotfiles/CLAUDE.md");
    symlink(&real, w.home.join("middle")).unwrap();
    symlink("../middle", mkdir(&w.base).join("settings.json")).unwrap();
    symlink(&not_yet, w.base.join("CLAUDE.md")).unwrap();
    // Claude saves by following one link and renaming over what it finds.
    let instance = w.launch(&w.home);
    rename(write(w.home.join("new"), "saved"), instance.join("settings.json").read_link().unwrap());

    assert!(w.base.join("settings.json").is_symlink());
    assert!(w.home.join("middle").is_symlink());
    assert_eq!(read(real), "saved");
    assert_eq!(instance.join("CLAUDE.md").read_link().unwrap(), not_yet);
}

#[test]
fn links_follow_the_base_from_launch_to_launch() {
    let w = World::new();
    write(w.base.join(".credentials.json"), "secret");
    let instance = w.launch(&w.home);
    assert!(!instance.join("hooks").is_symlink());
    assert!(!instance.join(".credentials.json").exists());

    write(w.base.join("hooks/start.sh"), "hook");
    symlink(rename(w.base.join("skills"), w.home.join("dotfiles/skills")), w.base.join("skills")).unwrap();
    w.launch(&w.home);
    assert_eq!(read(instance.join("hooks/start.sh")), "hook");
    assert_eq!(instance.join("skills").read_link().unwrap(), w.home.join("dotfiles/skills"));

    remove(w.base.join("hooks"));
    w.launch(&w.home);
    assert!(!instance.join("hooks").is_symlink());
}

#[test]
fn the_seed_holds_no_other_project_and_no_trust_that_was_not_given() {
    let w = World::new();
    let app = w.repo("src/app");
    let notes = w.folder("src/notes");
    let src = w.home.join("src");
    let key = |path: &Path| path.to_str().unwrap().to_owned();
    let base = json!({
        "firstStartTime": "then", "numStartups": 7, "unknown": [1], "githubRepoPaths": {"a/b": ["/secret"]},
        "projects": {
            key(&src): {"hasTrustDialogAccepted": true, "mcpServers": {"theirs": {}}},
            key(&w.home): {"hasTrustDialogAccepted": false},
            key(&app): {"mcpServers": {"ours": {}}},
            key(&src.join("app-2")): {"hasTrustDialogAccepted": true},
        },
    });
    write(w.base_state(), base.to_string());
    let seed = |projects| json!({"firstStartTime": "then", "numStartups": 7, "unknown": [1], "projects": projects});
    assert_eq!(read_json(state(&w.launch(&app))), seed(json!({key(&app): {"mcpServers": {"ours": {}}}})));
    assert_eq!(read_json(state(&w.launch(&notes))), seed(json!({key(&src): {"hasTrustDialogAccepted": true}})));
    assert_eq!(mode(&state(&w.launch(&app))), 0o600);
    assert_eq!(read(w.base_state()), base.to_string());
}

#[test]
fn named_instances_and_temps_have_the_projects_settings_and_their_own_history() {
    let w = World::new();
    let app = w.repo("app");
    write(w.base_state(), r#"{"theme": "dark"}"#);
    talk(&w.base, &app, 1, &["a"]);
    let usual = w.launch(&app);
    let projects = json!({app.to_str().unwrap(): {"hasTrustDialogAccepted": true, "mcpServers": {"local": {}}}});
    edit(state(&usual), |state| state["projects"] = projects.clone());

    let mut seen = BTreeSet::from([usual]);
    for args in [&["--instance", "review"][..], &["--temp"], &["--temp", "--exec", "claude"]] {
        let call = w.run(&app, args).quiet().call();
        let instance = call.path("CLAUDE_CONFIG_DIR");
        assert_eq!((&read_json(state(&instance))["projects"], numbers(&instance)), (&projects, vec![]));
        assert_eq!(call.var("CLAUDE_SECURESTORAGE_CONFIG_DIR"), Some(""));
        let hint = call.var("CLAUDE_CODE_RESUME_HINT_COMMAND").unwrap();
        assert_eq!(w.sh(&app, hint).call().path("CLAUDE_CONFIG_DIR"), instance);
        assert!(seen.insert(instance));
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    write(record(&instance), r#"{"format": 3, "anything": "else"}"#);
    let before = contents(&instance);
    for args in [&[][..], &["--remove"], &["--import"], &["--export"]] {
        w.run(&app, args).exits(1).says("needs a newer claudebox");
    }
    remove(app);
    assert_eq!(w.gc(&["--now"])[0]["action"], "keep");
    assert_eq!(contents(&instance), before);
}
