//! History follows a project that is renamed.

use sha2::{Digest, Sha256};

use crate::support::history::*;
use crate::support::*;

#[test]
fn a_renamed_project_takes_everything_along_even_from_the_trash() {
    for gc_between in [false, true] {
        let w = World::new();
        let old_root = w.repo("app");
        w.config("[[project]]\npath = '~'\nisolate = ['skills', 'mcp']");
        let old = live_in(&w, &old_root, &old_root);
        edit(state(&old), |state| state["mcpServers"] = json!({"private": {}}));
        let extras = ["skills/own/SKILL.md", "todos/x.json", "unknown", "plans/orphan.md"];
        extras.iter().for_each(|name| _ = write(old.join(name), name));

        talk(&w.run(&old_root, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &old_root, 2, &["named"]);

        let root = rename(&old_root, w.home.join("archive/re\"named"));
        if gc_between {
            assert_eq!(w.gc(&[]).len(), 2);
        }
        let run = w.run(&root, NO_ARGS);
        assert_eq!(run.err, "claudebox: followed this project's history from ~/app\n");
        let new = run.call().path("CLAUDE_CONFIG_DIR");
        assert_arrived(&new, &root, &root);
        assert_eq!(extras.map(|name| read(new.join(name))), extras);
        assert!(read_json(state(&new))["mcpServers"]["private"].is_object());
        assert_eq!((&new, entries(w.store.join("trash")).len()), (&old, 0));
        let hash = hex::encode(&Sha256::digest(root.to_str().unwrap())[..8]);
        assert_eq!(read(w.store.join("instances").join(hash).join("project-root")), format!("{}\n", root.display()));
        let named = w.run(&root, ["--instance", "review"]).quiet().call().path("CLAUDE_CONFIG_DIR");
        assert!(transcript(&named, &root, 2).exists());

        w.run(&root, NO_ARGS).ok().quiet();
        assert_eq!(numbers(&w.launch(&w.repo("app"))), [0; 0], "a new project at the old path starts clean");
    }
}

#[test]
fn paths_are_rewritten_and_nothing_else_is() {
    let w = World::new();
    let old_root = w.repo("app");
    let old = w.launch(&old_root);
    let lines = |root: &Path, instance: &Path| {
        let (was, root, memory) = (old_root.display(), root.display(), folder(instance, root).join("memory/"));
        let memory = memory.display();
        format!(
            r#"{{"cwd": "{root}", "n": 1.50, "message": {{"cwd": "{was}", "content": "\u00e9 {was}"}}, "toolUseResult": {{"cwd": "{was}"}}}}
{{"cwd":"{root}/sub"}}
{{"cwd":"{was}-2"}}
{{"type":"file-history-delta","trackingPath":"{root}/a","backup":{{"realParentDir":"{root}"}}}}
{{"type":"file-history-snapshot","snapshot":{{"trackedFileBackups":{{"a":{{"realParentDir":"{root}/sub"}}}}}}}}
{{"type":"file-history-snapshot","snapshot":{{"trackedFileBackups":{{"new":{{"backupFileName":null,"version":1,"realParentDir":"{root}"}},"gone":{{"backupFileName":null,"version":3,"realParentDir":"{was}"}}}}}}}}
{{"attachment":{{"type":"prompt_snapshot","systemPrompt":["keep","memory at `{memory}`."]}},"cwd":"{root}"}}
{{"cwd":"{was}","torn"#
        )
    };
    write(transcript(&old, &old_root, 1), lines(&old_root, &old));
    let root = rename(&old_root, w.home.join("new"));
    let new = w.launch(&root);
    assert_eq!(read(transcript(&new, &root, 1)), lines(&root, &new));
}

#[test]
fn submodules_hubs_and_plain_folders_are_followed() {
    let w = World::new();
    w.submodule();
    w.hub();
    w.folder("notes");
    for (top, cwd, key) in [("super", "s", "s"), ("hub", "main", ".bare"), ("notes", "", "")] {
        let paths = |top: &Path| [cwd, key].map(|inner| top.join(inner).components().collect::<PathBuf>());
        let [old_cwd, old_key] = paths(&w.home.join(top));
        live_in(&w, &old_cwd, &old_key);
        let moved = rename(w.home.join(top), w.home.join(format!("{top}2")));
        if top == "hub" {
            w.git(&moved, "worktree repair main");
        }
        let [cwd, key] = paths(&moved);
        assert_arrived(&w.launch(&cwd), &cwd, &key);
    }
}

#[test]
fn worktrees_that_moved_with_their_repository_are_followed_and_others_stay() {
    let w = World::new();
    let app = w.repo("src/app");
    let beside = w.worktree(&app, "src/beside");
    let outside = w.worktree(&app, "outside");
    let old = w.launch(&app);
    talk(&old, &beside, 1, &["beside"]);
    talk(&old, &outside, 2, &["outside"]);
    let code = rename(w.home.join("src"), w.home.join("code"));
    let new = w.launch(&code.join("app"));
    assert!(transcript(&new, &code.join("beside"), 1).exists());
    assert!(transcript(&new, &outside, 2).exists());
}

#[test]
fn a_link_left_at_the_old_path_is_still_a_move() {
    let w = World::new();
    let app = w.repo("app");
    live_in(&w, &app, &app);
    let root = rename(&app, w.home.join("new"));
    symlink(&root, &app).unwrap();
    assert_arrived(&w.launch(&app), &root, &root);
}

#[test]
fn adopt_finds_an_old_path_that_is_now_a_link() {
    let w = World::new();
    let app = w.repo("app");
    let root = w.home.join("copy");
    live_in(&w, &app, &app);
    w.sh(&w.home, "cp -a app copy && rm -rf app && ln -s copy app").ok();
    w.run(&root, ["--adopt", "../app"]).ok();
    assert_arrived(&w.launch(&root), &root, &root);
}

#[test]
fn a_copy_starts_clean_and_a_new_clone_gets_its_paths_instance() {
    let w = World::new();
    let app = w.repo("app");
    let instance = live_in(&w, &app, &app);
    w.sh(&w.home, "cp -a app copy && rm -rf app").ok();
    assert_eq!(history_in(&w.launch(&w.home.join("copy"))), []);
    w.git(&w.home, "clone -q copy app");
    assert_eq!((w.launch(&app), numbers(&instance)), (instance, vec![1]));
}

#[test]
fn what_an_open_window_writes_after_the_move_arrives_later() {
    for finish in [&[][..], &["--gc", "--now"]] {
        let w = World::new();
        let app = w.repo("app");
        let old = live_in(&w, &app, &app);
        let held = w.hold(&app, &[]);
        let root = rename(&app, w.home.join("new"));
        let new = w.launch(&root);
        assert_arrived(&new, &root, &root);
        w.run(&root, NO_ARGS).ok().quiet();
        w.gc(&["--now"]);

        talk(&old, &app, 3, &["late"]);
        w.launch(&root);
        assert!(transcript(&old, &app, 3).exists(), "an open conversation waits");
        talk(&old, &app, 2, &["later"]);
        write(memory(&old, &app).with_file_name("late.md"), "late");
        edit(state(&old), |state| state["projects"][app.to_str().unwrap()] = json!({"mcpServers": {"late": {}}}));
        drop(held);
        w.run(&root, finish).ok();
        assert!(read(transcript(&new, &root, 3)).contains("late"));
        assert!(!folder(&old, &app).exists());
        assert_eq!(
            (numbers(&new), read(memory(&new, &root).with_file_name("late.md"))),
            (vec![1, 2, 3], "late".into())
        );
        assert!(read_json(state(&new))["projects"][root.to_str().unwrap()]["mcpServers"]["late"].is_object());
    }
}

#[test]
fn a_project_can_move_back() {
    for window_open in [false, true] {
        let w = World::new();
        let app = w.repo("app");
        live_in(&w, &app, &app);
        let _held = window_open.then(|| w.hold(&app, &[]));
        let away = rename(&app, w.home.join("away"));
        talk(&w.launch(&away), &away, 2, &["while away"]);
        rename(away, &app);
        let back = w.launch(&app);
        assert_arrived(&back, &app, &app);
        assert_eq!(numbers(&back), [1, 2]);
    }
}

#[test]
fn a_file_that_cannot_be_moved_is_named_and_holds_up_no_other() {
    let w = World::new();
    let app = w.repo("app");
    let instance = live_in(&w, &app, &app);
    w.sh(&folder(&instance, &app), "mkfifo bad.jsonl").ok();
    let root = rename(&app, w.home.join("new"));
    w.run(&root, NO_ARGS).ok().says("bad.jsonl");
    assert_arrived(&instance, &root, &root);
    assert_eq!(entries(folder(&instance, &app)), [folder(&instance, &app).join("bad.jsonl")]);
    remove(folder(&instance, &app).join("bad.jsonl"));
    w.launch(&root);
    assert!(!folder(&instance, &app).exists());
}

#[test]
fn nor_does_one_beside_a_conversation_or_among_the_memory() {
    let w = World::new();
    let app = w.repo("app");
    let instance = live_in(&w, &app, &app);
    talk(&instance, &app, 2, &["held up"]);
    write(transcript(&instance, &app, 3), "");
    write(folder(&instance, &app).join(id(3)).join("result.txt"), "of an empty one");
    w.sh(&folder(&instance, &app), &format!("mkdir {0}; mkfifo {0}/bad memory/bad", id(2))).ok();
    let root = rename(&app, w.home.join("new"));
    w.run(&root, NO_ARGS).ok().says("bad");
    remove(transcript(&instance, &root, 1));
    remove(memory(&instance, &root));
    w.launch(&root);
    assert!(!transcript(&instance, &root, 1).exists() && !memory(&instance, &root).exists());
    assert!(!folder(&instance, &app).join(id(3)).exists() && folder(&instance, &root).join(id(3)).exists());
}

#[test]
fn what_is_removed_after_a_rename_stays_removed_when_an_older_window_closes() {
    let w = World::new();
    let app = w.repo("app");
    let instance = live_in(&w, &app, &app);
    let window = w.hold(&app, &[]);
    let root = rename(&app, w.home.join("new"));
    w.launch(&root);
    remove(memory(&instance, &root));
    remove(transcript(&instance, &root, 1));
    edit(state(&instance), |state| state["projects"] = json!({}));
    drop(window);
    w.run(&root, NO_ARGS).ok().quiet();
    assert!(numbers(&instance).is_empty() && !memory(&instance, &root).exists());
    assert_eq!(read_json(state(&instance))["projects"], json!({}));
}

#[test]
fn a_conversation_that_keeps_its_folder_names_the_renamed_root_too() {
    let w = World::new();
    let app = w.repo("app");
    let tree = w.worktree(&app, "tree");
    let instance = w.launch(&tree);
    let file = talk(&instance, &tree, 1, &["hello"]);
    append(&file, format!("{}\n", json!({"attachment": {"systemPrompt": memory(&instance, &app)}})));
    let root = rename(&app, w.home.join("new"));
    w.launch(&root);
    assert!(read(&file).contains(memory(&instance, &root).to_str().unwrap()));
}

#[test]
fn an_original_that_a_clone_has_replaced_has_its_history_or_is_told_where_that_is() {
    for (away, is_found) in [("archive/2025/app", true), (".hidden/2025/app", false)] {
        let w = World::new();
        w.repo("origin");
        w.sh(&w.home, "git clone -q origin src/app").ok();
        let app = w.home.join("src/app");
        let instance = w.launch(&app);
        talk(&instance, &app, 1, &["hello"]);
        let original = rename(&app, w.home.join(away));
        w.sh(&w.home, "git clone -q origin src/app").ok();
        assert_eq!(w.launch(&app) != instance, is_found);
        if !is_found {
            w.run(&original, NO_ARGS).says(&format!("--adopt {}", name(&instance)));
            w.run(&original, ["--adopt", name(&instance)]).ok();
        }
        assert_eq!(numbers(&w.launch(&original)), [1]);
    }
}

#[test]
fn gc_finds_a_project_that_was_moved_far() {
    let w = World::new();
    let app = w.repo("src/app");
    let instance = live_in(&w, &app, &app);
    let root = rename(&app, w.home.join("archive/2025/clients/acme/app"));
    assert_eq!(w.gc(&["--now"])[0]["action"], "keep");
    assert_eq!(w.launch(&root), instance);
    assert_arrived(&instance, &root, &root);
}

#[test]
fn a_clone_carries_on_only_if_git_fetches_it_from_the_same_place() {
    let template = "git remote add upstream https://example.invalid/starter";
    let shop = "git remote add origin git@example.invalid:acme/shop";
    let cases = [
        (format!("{shop}; git remote set-url --add origin git@mirror.invalid:shop"), shop.to_owned(), true),
        ("git remote add origin acme:shop".into(), shop.into(), true),
        (
            format!("{template}; {shop}"),
            format!("{template}; git remote add origin git@example.invalid:globex/site"),
            false,
        ),
    ];
    for (first, second, carries_on) in cases {
        let w = World::new();
        write(w.home.join(".config/git/config"), "[url \"git@example.invalid:acme/\"]\ninsteadOf = acme:\n");
        w.repo("seed");
        let app = w.home.join("app");
        let launch_in_a_clone = |remotes: &str| {
            w.sh(&w.home, &format!("rm -rf app; git clone -q seed app; cd app; git remote remove origin; {remotes}"))
                .ok();
            w.launch(&app)
        };
        assert_eq!(launch_in_a_clone(&first) == launch_in_a_clone(&second), carries_on, "{first}");
    }
}

#[test]
fn adopt_does_the_same_by_hand_into_a_project_with_history() {
    let w = World::new();
    let app = w.repo("app");
    let old = live_in(&w, &app, &app);
    talk(&w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &app, 3, &["named"]);
    w.sh(&w.home, "cp -a app copy").ok();
    let copy = w.home.join("copy");
    let new = w.launch(&copy);
    talk(&new, &copy, 2, &["own"]);
    let defaults = json!({"hasTrustDialogAccepted": false, "mcpServers": {}});
    write(state(&new), json!({"projects": {copy.to_str().unwrap(): defaults}}).to_string());

    w.run(&copy, ["--adopt", "../nowhere"]).exits(1).says("no other history");
    w.run(&copy, ["--adopt", "../app/", "--dry-run"]).ok().prints("Would copy from ~/app: 1 conversation");
    assert_eq!(numbers(&new), [2]);
    w.run(&copy, ["--adopt", "../app/"]).ok();
    assert_arrived(&new, &copy, &copy);
    assert_eq!(numbers(&new), [1, 2], "its project is still there");
    assert!(old.exists(), "its project is still there");
    assert_eq!(numbers(&w.run(&copy, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR")), [3]);

    remove(app);
    let once = history_in(&new);
    w.snapshot("adopt_again", w.run(&copy, ["--adopt", name(&old)]));
    w.run(&copy, ["--adopt", "../app"]).ok().prints("nothing new");
    assert_eq!(history_in(&new), once);
    assert!(!old.exists());
}

#[test]
fn a_rename_names_the_command_that_repairs_the_worktrees_inside() {
    let w = World::new();
    let app = w.repo("app");
    w.launch(&w.worktree(&app, "app/.claude/worktrees/fix"));
    let renamed = rename(&app, w.home.join("renamed"));
    let said = w.run(&renamed, NO_ARGS).ok().err;
    let (_, paths) = said.trim_end().split_once("git worktree repair ").unwrap_or_else(|| panic!("{said}"));
    w.git(&renamed, &format!("worktree repair {paths}"));
    w.run(&renamed.join(".claude/worktrees/fix"), NO_ARGS).ok().quiet();
}
