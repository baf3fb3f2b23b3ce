//! `--forget` and `purge`.

use std::collections::BTreeMap;

use crate::support::history::*;
use crate::support::tmux::Tmux;
use crate::support::*;

/// Gives a config dir every kind of trace of a project, each with `mark` in it.
fn leave_traces(dir: &Path, state_file: &Path, cwd: &Path, number: u32, mark: &str) {
    let file = talk(dir, cwd, number, &[mark]);
    append(&file, format!("{}\n", json!({"type": "user", "uuid": "p", "slug": format!("plan-{number}")})));
    let others = [
        "file-history/ID/a@v1",
        "tasks/ID/1.json",
        "debug/ID.txt",
        "todos/ID-agent.json",
        "plans/plan-N.md",
        "paste-cache/N.txt",
    ];
    others
        .iter()
        .for_each(|name| _ = write(dir.join(name.replace("ID", &id(number)).replace('N', &number.to_string())), mark));
    write(file.with_extension("").join("tool-results/out.txt"), mark);
    write(memory(dir, cwd), mark);
    let pastes = json!({"1": {"contentHash": number.to_string()}});
    let line = json!({"display": mark, "pastedContents": pastes, "project": cwd, "sessionId": id(number)});
    append(&dir.join("history.jsonl"), format!("{line}\n"));
    if !state_file.exists() {
        write(state_file, "{}");
    }
    edit(state_file, |state| {
        state["projects"][cwd.to_str().unwrap()] = json!({"lastPrompt": mark});
        state["githubRepoPaths"][format!("org/{mark}")] = json!([cwd]);
    });
}

/// How often each file under the home folder has `mark` in its path or its content.
fn holding(w: &World, mark: &str) -> BTreeMap<PathBuf, usize> {
    let files = contents(&w.home).into_keys().filter(|file| !file.iter().any(|part| part == ".git"));
    let counted = files
        .map(|file| (read(&file).matches(mark).count() + usize::from(file.to_string_lossy().contains(mark)), file));
    counted.filter(|(count, _)| *count > 0).map(|(count, file)| (file, count)).collect()
}

#[test]
fn a_project_is_erased_from_every_place_and_nothing_else_is_touched() {
    let w = World::new();
    let first = w.repo("secret-old");
    let neighbour = w.repo("client-2");
    let second_base = w.folder("second-base");
    write(w.base_state(), r#"{"firstStartTime": "t", "theme": "dark"}"#);
    leave_traces(&w.base, &w.base_state(), &first, 1, "secret");
    leave_traces(&w.base, &w.base_state(), &neighbour, 2, "innocent");
    edit(state(&w.launch(&first)), |state| state["theme"] = json!("light"));
    w.launch(&neighbour);
    let app = rename(first, w.home.join("client/secret"));
    w.launch(&app);
    leave_traces(&w.base, &w.base_state(), &w.worktree(&app, "secret-linked"), 3, "secret");
    leave_traces(&second_base, &state(&second_base), &app, 4, "secret");
    w.command(&app, NO_ARGS).env("CLAUDE_CONFIG_DIR", &second_base).run().ok();
    talk(&w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &app, 5, &["secret"]);
    w.run(&app, ["--instance", "review", "--remove"]).ok();
    leave_traces(&w.base, &w.base_state(), &w.home.join("client/secret-gone"), 6, "secret");
    let claudes_own = write(w.base.join("backups/.claude.json.backup.1"), read(w.base_state()));
    assert!(holding(&w, "secret").keys().any(|file| file.starts_with(w.store.join("backups"))));

    let before = contents(&w.home);
    let innocent = holding(&w, "innocent");
    w.run(&w.home, ["--forget", "client", "--dry-run"]).ok().prints("the trashed instance").prints("3 prompts in");
    w.run(&w.home, ["--forget", "client"]).exits(2).says("--yes");
    assert_eq!(contents(&w.home), before);
    w.run(&w.home, ["--forget", "client/", "--yes"])
        .ok()
        .prints("Not ours to erase: ~/.claude/backups/.claude.json.backup.1");
    assert_eq!(Vec::from_iter(holding(&w, "secret").into_keys()), [claudes_own]);
    assert_eq!(holding(&w, "innocent"), innocent);
    assert_eq!(&read_json(w.base_state())["theme"], &json!("light"));
    assert!(transcripts(&w.launch(&app)).is_empty());
}

#[test]
fn what_may_be_another_projects_stays_and_is_named() {
    let w = World::new();
    let ours = w.repo("a-b");
    let theirs = w.repo("a_b");
    let adopter = w.repo("adopter");
    talk(&w.base, &ours, 1, &["ours"]);
    talk(&w.base, &theirs, 2, &["theirs"]);
    let shared = write(memory(&w.base, &ours), "whose?");
    let notes = write(w.home.join("notes/MEMORY.md"), "linked");
    symlink(notes.parent().unwrap(), folder(&w.launch(&ours), &ours).join("memory")).unwrap();
    w.run(&adopter, ["--adopt", "../a-b"]).ok();

    w.run(&mkdir(ours.join("sub")), ["--forget", ".", "--yes"]).exits(1).says("a part of the project ~/a-b");
    let run = w.run(&w.home, ["--forget", "a-b", "--yes"]).ok();
    run.prints("whose path gives the same name").prints("~/notes: only the link").prints("another project has copies");
    assert!(shared.exists());
    assert!(notes.exists());
    assert_eq!(numbers(&w.base), [2]);
    assert_eq!(numbers(&w.launch(&adopter)), [1]);
}

#[test]
fn a_project_in_use_is_refused() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["hello"]);
    let window = w.hold(&app, &["--instance", "review"]);
    w.run(&app, ["--forget", ".", "--yes"]).exits(1).says("in use");
    drop(window);
    let session = json!({"pid": std::process::id(), "cwd": app});
    write(w.base.join(format!("sessions/{}.json", std::process::id())), session.to_string());
    w.run(&app, ["purge", "-y", "."]).exits(1).says("in use by Claude");
    assert_eq!(numbers(&w.base), [1]);
}

#[test]
fn purge_takes_one_project_or_all_from_any_folder() {
    let w = World::new();
    let app = w.repo("app");
    let nested = w.repo("app/nested");
    let other = w.repo("other");
    write(w.base.join("CLAUDE.md"), "set-up");
    for (number, (cwd, mark)) in (1..).zip([(&app, "alpha"), (&nested, "beta"), (&other, "gamma")]) {
        leave_traces(&w.base, &w.base_state(), cwd, number, mark);
        w.launch(cwd);
    }
    w.run(&app, ["purge", "-y"]).exits(2).says("needs a path");
    w.run(&app, ["purge", "--all", "."]).exits(2);
    w.command(&other, ["purge", "-y"]).arg(mkdir(app.join("sub"))).run().ok();
    assert_eq!(["alpha", "beta", "gamma"].map(|mark| holding(&w, mark).is_empty()), [true, false, false]);
    w.run(&nested, ["project", "purge", "-y", "."]).ok();
    assert_eq!(["beta", "gamma"].map(|mark| holding(&w, mark).is_empty()), [true, false]);
    w.run(&other, ["purge", "--all", "--yes"]).ok();
    assert!(holding(&w, "gamma").is_empty());
    assert!(w.base.join("CLAUDE.md").exists());
    assert_eq!(w.run(&app, ["--plain", "purge"]).call().args, ["purge"]);
    assert_eq!(w.run(&app, ["--plain", "project", "purge"]).call().args, ["project", "purge"]);
}

#[test]
fn in_an_instance_of_several_projects_only_the_one_is_erased() {
    let w = World::new();
    let a = w.repo("all/a");
    let b = w.repo("all/b");
    w.config("[[project]]\npath = '~/all'\nscope = 'path'");
    let instance = w.launch(&a);
    leave_traces(&instance, &state(&instance), &a, 1, "secret");
    leave_traces(&instance, &state(&instance), &b, 2, "innocent");
    let innocent = holding(&w, "innocent");
    let window = w.hold(&a, &[]);
    w.run(&a, ["purge", "-y", "."]).exits(1).says("in use");
    drop(window);
    w.run(&a, ["purge", "-y", "."]).ok();
    assert_eq!(holding(&w, "secret").len(), 0);
    assert_eq!(holding(&w, "innocent"), innocent);
}

#[test]
#[ignore = "needs tmux"]
fn on_a_terminal_it_asks() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["hello"]);
    let instance = w.launch(&app);
    let answer = |command: &str, answers: &[(&str, &str)], end: &str| {
        let tmux = Tmux::shell(&w, &app);
        tmux.enter(command);
        for (question, answer) in answers {
            tmux.see(question);
            tmux.command(&["send-keys", answer, "Enter"]);
        }
        tmux.see(end);
        (numbers(&w.base).len(), instance.exists())
    };
    assert_eq!(answer("claudebox --forget .", &[("[y/N]", "")], "nothing was erased"), (1, true));
    assert_eq!(answer("claudebox purge -i", &[("[y/N]", "y"), ("Erase the instance", "n")], "Erased 1"), (0, true));
    assert_eq!(answer("claudebox purge", &[("[y/N]", "y")], "Erased 1"), (0, false));
}

#[test]
fn a_second_run_erases_an_instance_that_was_half_deleted() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["SECRET"]);
    rename(&instance, w.store.join("tmp/0123456789abcdef-0123456789abcdef"));

    w.run(&w.home, ["--forget", "app", "--dry-run"]).ok().prints("left by a run that was cut short");
    assert_eq!(holding(&w, "SECRET").len(), 1);
    w.run(&w.home, ["--forget", "app", "--yes"]).ok();
    assert!(holding(&w, "SECRET").is_empty());
}

#[test]
fn the_logs_of_its_servers_go_too_and_what_stays_is_named_last() {
    let mut w = World::new();
    w.env.push(("XDG_CACHE_HOME", w.home.join("cache").into()));
    w.config("[[project]]\npath = '~/client'\naccount = 'acme'\nlayer = '~/layer'\n[[project]]\npath = '~/other'");
    w.folder("layer");
    w.add_account("acme");
    let app = w.repo("client/app");
    let namesake = w.repo("client-app");
    w.launch(&app);
    let logs =
        w.home.join(if cfg!(target_os = "macos") { "Library/Caches" } else { "cache" }).join("claude-cli-nodejs");
    let log = |cwd: &Path, number: u32| {
        let file = logs.join(name(&folder(&w.base, cwd))).join(format!("mcp-logs-crm/{number}.jsonl"));
        write(file, format!("{}\n", json!({"error": "from the server", "cwd": cwd})))
    };
    log(&app, 1);
    log(&mkdir(app.join("sub")), 2);
    let kept = log(&namesake, 3);

    let out = w.run(&w.home, ["--forget", "client", "--yes"]).ok().out;
    assert_eq!(Vec::from_iter(contents(&logs).into_keys()), [kept]);
    assert_eq!(entries(&logs).len(), 1);
    let remains = "Still there:\n  the rule for ~/client, at ~/.config/claudebox/config.toml:2\n  the layer ~/layer\n  \
                   the login of the account acme; to delete it: claudebox --accounts --remove acme\n";
    assert!(out.ends_with(remains), "{out}");
}

#[test]
fn logs_go_from_a_rules_cache_folder_and_by_the_cwd_in_an_array() {
    let w = World::new();
    let cache = w.home.join("client-cache");
    w.config(format!("[[project]]\npath = '~/acme'\nenv = {{ XDG_CACHE_HOME = '{}' }}", cache.display()));
    let shop = w.repo("acme/shop");
    let log = |cwd: &Path, file: &str| {
        let dir = cache.join("claude-cli-nodejs").join(name(&folder(&w.base, cwd))).join("mcp-logs-db");
        write(dir.join(file), format!("{:#}", json!([{"error": "x", "sessionId": id(9), "cwd": cwd}])))
    };
    talk(&w.launch(&shop), &shop, 1, &["hello"]);
    let own = [log(&shop, "1.txt"), log(&w.folder("acme/shop/sub"), "2.txt")];
    let others = log(&w.repo("acme-shop"), "3.txt");
    w.run(&w.home, ["--forget", "acme/shop", "--yes"]).ok();
    assert_eq!(own.map(|file| file.exists()), [false, false]);
    assert!(others.exists());
}

#[test]
fn after_a_folder_is_renamed_each_of_its_names_leads_to_the_other() {
    let w = World::new();
    let shop = w.repo("acme/shop");
    talk(&w.launch(&shop), &shop, 1, &["hello"]);
    let sibling = talk(&w.base, &w.repo("acme/api"), 2, &["under plain Claude"]);
    rename(w.home.join("acme"), w.home.join("corp"));
    w.run(&w.home, ["--forget", "acme", "--dry-run"]).ok().prints("its project has moved away");
    w.run(&w.home, ["--forget", "corp", "--yes"]).ok().prints("~/acme: these projects were in this folder");
    w.run(&w.home, ["--forget", "acme", "--yes"]).ok();
    assert!(!sibling.exists());
}

#[test]
fn it_erases_what_the_base_has_under_a_former_worktrees_path() {
    let w = World::new();
    let app = w.repo("app");
    let tree = w.worktree(&app, "tree");
    w.launch(&tree);
    let original = talk(&w.base, &tree, 1, &["with plain Claude"]);
    w.git(&app, "worktree remove ../tree");
    w.launch(&app);
    w.run(&w.home, ["--forget", "app", "--yes"]).ok();
    assert!(!original.exists());
}
