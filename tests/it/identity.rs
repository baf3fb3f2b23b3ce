//! An instance belongs to one project, not to whatever is at its path.

use crate::support::history::*;
use crate::support::*;

/// A repository with the conversation `number`, and its instance.
fn project(w: &World, name: &str, number: u32) -> (PathBuf, PathBuf) {
    let dir = w.repo(name);
    let instance = w.launch(&dir);
    talk(&instance, &dir, number, &["hello"]);
    let entry = json!({"hasTrustDialogAccepted": true, "mcpServers": {format!("server{number}"): {}}});
    write(state(&instance), json!({"projects": {dir.to_str().unwrap(): entry}}).to_string());
    (dir, instance)
}

fn row(w: &World, instance: &Path) -> Value {
    let rows = w.run(&w.home, ["--list", "--json"]).json();
    rows.as_array().unwrap().iter().find(|row| row["path"] == json!(instance)).unwrap().clone()
}

#[test]
fn after_a_swap_each_history_follows_its_project_in_any_order() {
    for order in [["app", "old"], ["old", "app"]] {
        for gc_between in [false, true] {
            let w = World::new();
            let ((app, _), (new, _)) = (project(&w, "app", 1), project(&w, "new", 2));
            rename(&app, w.home.join("old"));
            rename(new, app);
            for dir in order.repeat(2) {
                if gc_between {
                    w.gc(&["--now"]);
                }
                let instance = w.launch(&w.home.join(dir));
                let number = if dir == "old" { 1 } else { 2 };
                assert_eq!(numbers(&instance), [number]);
                assert!(transcript(&instance, &w.home.join(dir), number).exists());
                assert!(!read(state(&instance)).contains(&format!("server{}", 3 - number)));
            }
        }
    }
}

#[test]
fn an_unrelated_repository_at_an_old_path_starts_clean_even_from_the_trash() {
    for gc_between in [false, true] {
        let w = World::new();
        let (app, old) = project(&w, "app", 1);
        talk(&w.base, &app, 2, &["from before claudebox"]);
        write(w.base_state(), read(state(&old)));
        remove(&app);
        if gc_between {
            w.gc(&[]);
        }
        let adopt = format!("claudebox --adopt {}", name(&old));
        let new = w.run(&w.repo("app"), NO_ARGS).says(&adopt).call().path("CLAUDE_CONFIG_DIR");
        let named = w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR");
        assert_eq!(numbers(&new), [0; 0]);
        assert!(!read(state(&new)).contains("server1"));
        assert!(!read(state(&named)).contains("server1"));
        assert!(!w.gc(&[]).iter().any(|row| row["action"] != "keep"));
        w.run(&app, NO_ARGS).ok().quiet();
        w.sh(&app, &adopt).ok();
        assert_eq!(numbers(&new), [1]);
    }
}

#[test]
fn the_next_project_at_a_path_gets_nothing_from_the_base_of_the_one_that_left() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["a"]);
    w.launch(&app);
    assert_eq!(numbers(&w.launch(&rename(&app, w.home.join("moved")))), [1]);
    w.gc(&["--now"]);
    assert_eq!(numbers(&w.launch(&w.repo("app"))), [0; 0]);
}

#[test]
fn a_fresh_clone_of_the_same_remote_and_a_restored_copy_inherit() {
    let w = World::new();
    let (app, instance) = project(&w, "app", 1);
    w.sh(&w.home, "cp -a app saved && rm -rf app && mv saved app").ok();
    assert_eq!(w.run(&app, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR"), instance);

    w.git(&app, "remote add origin https://user:hush@example.invalid/org/app.git");
    w.launch(&app);
    assert!(!read(record(&instance)).contains("hush"));
    w.sh(&w.home, "cp -a app template && rm -rf app").ok();
    w.git(&w.repo("app"), "remote add origin git@example.invalid:org/app");
    assert_eq!(w.run(&app, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR"), instance);

    remove(&app);
    w.git(&rename(w.home.join("template"), &app), "remote set-url origin https://example.invalid/org/other");
    assert_ne!(w.launch(&app), instance);
}

#[test]
fn a_copy_put_in_the_place_of_a_renamed_project_does_not_take_its_history() {
    let w = World::new();
    let (app, _) = project(&w, "app", 1);
    w.sh(&w.home, "mv app old && cp -a old app").ok();
    assert_eq!((numbers(&w.launch(&app)), numbers(&w.launch(&w.home.join("old")))), (vec![], vec![1]));
}

#[test]
fn git_init_keeps_a_folders_history_and_names_that_of_the_folders_below() {
    for was_launched in [false, true] {
        let w = World::new();
        let top = w.folder("p");
        let sub = w.folder("p/sub");
        let old = w.launch(&sub);
        talk(&old, &sub, 1, &["early"]);
        let before = was_launched.then(|| w.launch(&top));
        w.repo("p");
        assert_eq!(row(&w, &old)["status"], "unreachable");
        let adopt = format!("claudebox --adopt {}", name(&old));
        let instance = w.run(&sub, NO_ARGS).says(&adopt).call().path("CLAUDE_CONFIG_DIR");
        w.sh(&sub, &adopt).ok();
        assert!(transcript(&instance, &sub, 1).exists());
        assert!(before.is_none_or(|before| before == instance));
    }
}

#[test]
fn git_init_below_a_root_names_the_instance_that_has_the_folders_history() {
    let w = World::new();
    let (app, outer) = project(&w, "app", 1);
    talk(&outer, &mkdir(app.join("lib")), 2, &["in the library"]);
    let lib = w.repo("app/lib");
    let adopt = format!("claudebox --adopt {}", name(&outer));
    let instance = w.run(&lib, NO_ARGS).says(&adopt).call().path("CLAUDE_CONFIG_DIR");
    w.sh(&lib, &adopt).ok();
    assert_eq!(numbers(&instance), [2]);
    w.run(&w.repo("app/other"), NO_ARGS).ok().quiet();
}

#[test]
fn a_new_base_rule_says_how_to_reach_the_history_in_the_default_base() {
    let w = World::new();
    let ((_, old), app) = (project(&w, "work/b", 2), w.repo("work/a"));
    talk(&w.base, &app, 1, &["a"]);
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'");
    let run = w.run(&app, NO_ARGS);
    w.sh(&app, run.err.split_once("copy it: ").unwrap().1).ok();
    assert_eq!(numbers(&run.call().path("CLAUDE_CONFIG_DIR")), [1]);

    assert_eq!((&row(&w, &old)["status"], &row(&w, &old)["base"]), (&json!("unreachable"), &json!(w.base)));
    w.run(&app, ["--list"]).prints("is unreachable: its base is ~/.claude");
    w.run(&app, ["--doctor"]).prints("the history of ~/work/b is not in use: its base is ~/.claude");
}

#[test]
fn a_move_into_another_base_says_how_to_fetch_the_history() {
    let w = World::new();
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'");
    let moved = rename(project(&w, "app", 1).0, w.home.join("work/app"));
    let run = w.run(&moved, NO_ARGS);
    assert!(!run.err.contains("followed"), "{run}");
    w.sh(&moved, run.err.split_once("copy it: ").unwrap().1).ok();
    assert!(transcript(&w.launch(&moved), &moved, 1).exists());
}

#[test]
fn adopt_by_path_takes_the_instance_that_a_launch_there_would_use() {
    let w = World::new();
    let (app, _) = project(&w, "work/app", 1);
    w.config("[[project]]\npath = '~/work'\nbase = '~/.claude-work'");
    talk(&w.launch(&app), &app, 2, &["current"]);
    for (name, is_gone) in [("first", false), ("second", true)] {
        if is_gone {
            remove(&app);
        }
        w.run(&w.repo(name), ["--adopt", "../work/app"]).ok();
        w.run(&w.home.join(name), ["--account", "default"]).ok().says("the base");
        assert_eq!(numbers(&w.launch(&w.home.join(name))), [2]);
    }
}

#[test]
fn a_checkout_that_moves_without_its_git_dir_is_followed() {
    let w = World::new();
    let app = w.repo("app");
    let linked = w.worktree(&app, "linked");
    let submodule = w.submodule();
    talk(&w.launch(&linked), &linked, 1, &["a"]);
    live_in(&w, &submodule, &submodule);
    w.git(&app, "worktree move ../linked ../elsewhere");
    w.git(&w.home.join("super"), "mv s t");

    let moved = w.home.join("elsewhere");
    let instance =
        w.run(&moved, NO_ARGS).says("followed this project's history from ~/linked").call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(transcripts(&instance), [transcript(&instance, &moved, 1)]);
    let by_hand = rename(moved, w.home.join("by-hand"));
    assert_eq!(transcripts(&w.launch(&by_hand)), [transcript(&instance, &by_hand, 1)]);
    let checkout = w.home.join("super/t");
    assert_arrived(&w.launch(&checkout), &checkout, &checkout);
}

#[test]
fn gc_finds_a_project_under_a_renamed_component_and_at_the_cwd() {
    let renames = [
        ("src/a", "src/b", "src/b", ""),
        ("src", "code", "code/a", ""),
        ("src/a", "far/off/b", "far/off/b", "far/off/b"),
    ];
    for (from, to, now, cwd) in renames {
        let w = World::new();
        let (_, old) = project(&w, "src/a", 1);
        rename(w.home.join(from), w.home.join(to));
        w.folder("src");
        w.run(&w.home.join(cwd), ["--gc", "--now"]).ok().prints(&format!("has moved to ~/{now}"));
        assert!(!cwd.is_empty() || row(&w, &old)["status"] == "moved");
        assert_eq!(numbers(&w.launch(&w.home.join(now))), [1]);
    }
}

#[test]
fn info_tells_of_an_import_and_of_a_move_before_they_happen() {
    let w = World::new();
    let app = w.repo("src/api");
    (1..=12).for_each(|number| _ = talk(&w.base, &app, number, &["a"]));
    w.run(&app, ["--info"]).ok().prints("would import 12 conversations from ~/.claude");
    w.launch(&app);
    let moved = rename(&app, w.home.join("backend"));
    let before = contents(&w.store);
    w.run(&moved, ["--info"]).ok().prints("would follow a move from ~/src/api: 12 conversations");
    assert_eq!((&w.info(&moved)["step"], contents(&w.store)), (&json!("relocate"), before));
}

#[test]
fn a_linked_memory_folder_stays_a_link() {
    let w = World::new();
    let app = w.repo("app");
    let kept = write(w.home.join("vault/MEMORY.md"), "known");
    symlink("../../../vault", mkdir(folder(&w.base, &app)).join("memory")).unwrap();
    assert_eq!(memory(&w.launch(&app), &app).canonicalize().unwrap(), kept);
    w.run(&app, ["--export"]).ok().prints("nothing new");
    let moved = rename(app, w.home.join("moved"));
    assert_eq!(memory(&w.launch(&moved), &moved).canonicalize().unwrap(), kept);
}

#[test]
fn no_name_of_a_transcript_leads_a_copy_out_of_its_folder() {
    let w = World::new();
    write(w.base.join(".credentials.json"), "login");
    ["file-history", "tasks"]
        .into_iter()
        .for_each(|dir| _ = write(w.base.join(dir).join("other/x"), "another project's"));
    let lines = read(talk(&w.base, &w.home, 1, &["a"]));
    ["...jsonl", "..jsonl", ".jsonl", "other.jsonl"]
        .into_iter()
        .for_each(|name| _ = write(folder(&w.base, &w.home).join(name), &lines));
    assert!(!walk(&w.launch(&w.home)).iter().any(|path| [".credentials.json", "x"].contains(&name(path))));
}

#[test]
fn with_a_torn_base_the_history_comes_now_and_the_trust_later() {
    let w = World::new();
    let app = w.repo("app");
    talk(&w.base, &app, 1, &["a"]);
    write(w.base_state(), "{torn");
    let instance = w.run(&app, NO_ARGS).says("not a whole JSON object").call().path("CLAUDE_CONFIG_DIR");
    assert_eq!(numbers(&instance), [1]);
    write(w.base_state(), json!({"projects": {app.to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string());
    w.run(&app, NO_ARGS).ok().quiet();
    assert!(read(state(&instance)).contains("hasTrustDialogAccepted"));
}

#[test]
fn a_store_in_a_folder_that_holds_other_things_changes_none_of_them() {
    let mut w = World::new();
    let theirs = w.folder("documents");
    ["notes.txt", "tmp/draft", "backups/2020-tax.claude.json", "trash/x", "windows/x.json"]
        .into_iter()
        .for_each(|file| _ = write(theirs.join(file), file));
    symlink(stand_in(), mkdir(theirs.join("bin")).join("claude")).unwrap();
    let before = (contents(&theirs), mode(&theirs));
    w.env.push(("CLAUDEBOX_HOME", theirs.clone().into()));
    w.launch(&w.home);
    w.run(&w.home, ["--install-shim"]).exits(1).says("not a link to claudebox");
    w.gc(&["--now", "--idle", "0s"]);
    let mut after = contents(&theirs);
    after.retain(|file, _| {
        !["instances.index", "format"].contains(&name(file)) && !file.starts_with(theirs.join("claims"))
    });
    assert_eq!(((after, mode(&theirs)), theirs.join("bin/claude").read_link().unwrap()), (before, stand_in()));
}
