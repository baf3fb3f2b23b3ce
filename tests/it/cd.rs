//! What Claude's `/cd` has taken to another project goes there, and nothing else does.

use crate::support::history::*;
use crate::support::*;

/// As Claude does on `/cd`: conversation 1 goes from `spike` to `shop`, inside `spike`'s instance.
fn change_directory(w: &World, instance: &Path) -> PathBuf {
    let shop = w.home.join("shop");
    let file = talk(instance, &w.home.join("spike"), 1, &["moving"]);
    append(&file, format!("{}\n", json!({"type": "relocated", "relocatedCwd": shop})));
    write(instance.join("file-history").join(id(1)).join("a@v1"), "rewind point");
    rename(file, transcript(instance, &shop, 1))
}

#[test]
fn a_conversation_follows_cd_once_its_window_has_closed() {
    let w = World::new();
    let [spike, shop] = ["spike", "shop"].map(|name| w.repo(name));
    let window = w.hold(&spike, &[]);
    let holder = window.instance.clone();
    change_directory(&w, &holder);
    assert_eq!(found(&w, &spike, &["--here"])[0]["root"], json!(spike));
    assert_eq!(numbers(&w.launch(&shop)), [0; 0]);

    drop(window);
    w.run(&shop, ["--find", "--here"]).says("to ~/shop, where /cd had gone").prints("moving");
    let instance = w.launch(&shop);
    assert!(transcript(&instance, &shop, 1).exists());
    assert_eq!(read(instance.join("file-history").join(id(1)).join("a@v1")), "rewind point");
    assert_eq!(history_in(&holder), []);
}

#[test]
fn what_cd_took_away_outlives_its_old_project_and_goes_with_its_new_one() {
    let survives =
        ["claudebox --forget spike -y", "rm -rf spike; claudebox --gc --now", "claudebox --gc; mv shop shop2"];
    for script in survives.into_iter().chain(["claudebox --forget shop -y"]) {
        let w = World::new();
        let [spike, shop] = ["spike", "shop"].map(|name| w.repo(name));
        w.launch(&shop);
        change_directory(&w, &w.launch(&spike));
        w.sh(&w.home, script).ok();
        let shop = if shop.exists() { shop } else { w.home.join("shop2") };
        assert_eq!(transcript(&w.launch(&shop), &shop, 1).exists(), survives.contains(&script), "{script}");
        assert_eq!(found(&w, &w.home, &[]).len(), usize::from(survives.contains(&script)), "{script}");
    }
}

#[test]
fn a_path_that_another_project_has_taken_since_makes_no_stray() {
    let w = World::new();
    let [ours, theirs] = ["ours", "theirs"].map(|name| w.repo(name));
    w.worktree(&theirs, "older");
    let linked = w.worktree(&ours, "linked");
    talk(&w.launch(&linked), &linked, 1, &["ours"]);
    w.git(&ours, "worktree remove ../linked");
    w.launch(&ours);
    w.git(&theirs, "worktree move ../older ../linked");
    w.gc(&[]);
    assert_eq!(numbers(&w.launch(&linked)), [0; 0]);
    assert_eq!(numbers(&w.launch(&ours)), [1]);
}

#[test]
fn a_window_that_follows_a_rename_with_cd_is_not_stranded_by_the_next() {
    for last in ["c", "a"] {
        let w = World::new();
        let a = w.repo("a");
        let window = w.hold(&a, &[]);
        let file = talk(&window.instance, &a, 1, &["before"]);
        let b = rename(&a, w.home.join("b"));
        w.launch(&b);
        w.run(&b, ["--remove"]).exits(1).says("in use");
        assert_eq!(entries(w.store.join("instances")).len(), 2);
        append(&file, format!("{}\n", json!({"type": "relocated", "relocatedCwd": b})));
        rename(file, transcript(&window.instance, &b, 1));
        talk(&window.instance, &b, 1, &["after"]);
        let root = rename(&b, w.home.join(last));
        drop(window);
        let instance = w.launch(&root);
        assert_eq!(transcripts(&instance), [transcript(&instance, &root, 1)]);
        assert!(read(transcript(&instance, &root, 1)).contains("after"));
    }
}

#[test]
fn a_conversation_that_entered_its_own_worktree_stays_when_another_project_takes_the_path() {
    let w = World::new();
    let [spike, other] = ["spike", "other"].map(|name| w.repo(name));
    w.worktree(&other, "older");
    w.worktree(&spike, "shop");
    let instance = w.launch(&spike);
    change_directory(&w, &instance);
    w.git(&spike, "worktree remove ../shop");
    w.git(&other, "worktree move ../older ../shop");
    w.launch(&spike);
    talk(&instance, &w.home.join("shop"), 1, &["resumed"]);
    assert_eq!(numbers(&w.launch(&other)), [0; 0]);
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn a_conversation_begun_by_clear_after_cd_is_the_other_projects_too() {
    let w = World::new();
    let first = w.repo("first");
    let second = w.repo("second");
    let nested = w.repo("first/vendor/nested");
    let holder = w.launch(&first);
    talk(&holder, &second, 1, &["after clear"]);
    talk(&holder, &first, 2, &["before cd"]);
    relocate(&holder, &first, 2, &nested);
    talk(&holder, &nested, 3, &["after another clear"]);
    w.gc(&[]);
    assert_eq!(numbers(&w.launch(&second)), [1]);
    assert_eq!(numbers(&w.launch(&nested)), [2, 3]);
    assert_eq!(numbers(&holder), [] as [u32; 0]);
}

#[test]
fn cd_is_followed_to_a_worktree_of_the_project_that_has_taken_the_windows_root() {
    let w = World::new();
    let app = w.repo("app");
    let window = w.hold(&app, &[]);
    talk(&window.instance, &app, 1, &["hello"]);
    let old = rename(&app, w.home.join("app-v1"));
    let tree = w.worktree(&w.repo("app"), "tree");
    relocate(&window.instance, &app, 1, &tree);
    drop(window);
    assert_eq!(numbers(&w.launch(&tree)), [1]);
    assert!(numbers(&w.launch(&old)).is_empty());
}

#[test]
fn a_cd_to_a_worktree_takes_back_nothing_that_was_adopted_from_there() {
    let w = World::new();
    let [app, fork] = ["app", "fork"].map(|name| w.repo(name));
    let tree = w.worktree(&app, "tree");
    let source = w.launch(&tree);
    talk(&source, &tree, 1, &["hello"]);
    talk(&source, &app, 2, &["hello"]);
    relocate(&source, &app, 2, &tree);
    w.launch(&tree);
    w.run(&fork, ["--adopt", "../app"]).ok();
    w.gc(&[]);
    assert!(numbers(&w.launch(&fork)).contains(&1));
}

#[test]
fn a_repository_around_the_project_takes_no_conversation_of_its_removed_worktree() {
    let w = World::new();
    w.launch(&w.repo(""));
    let app = w.repo("src/app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    let tree = w.worktree(&app, "src/fix");
    relocate(&instance, &app, 1, &tree);
    w.git(&app, &format!("worktree remove {}", tree.display()));
    w.gc(&[]);
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn an_unrepaired_worktree_takes_nothing_from_its_renamed_repository() {
    for tree in ["src/app/.claude/worktrees/tree", "src/tree"] {
        let w = World::new();
        let app = w.repo("src/app");
        let instance = w.launch(&w.worktree(&app, tree));
        talk(&instance, &app, 1, &["entered"]);
        relocate(&instance, &app, 1, &w.home.join(tree));
        talk(&instance, &w.home.join(tree), 2, &["begun there"]);
        let app = rename(w.home.join("src"), w.home.join("code")).join("app");
        let instance = w.launch(&app);
        w.run(&app, NO_ARGS).ok().quiet();
        w.gc(&[]);
        assert_eq!(numbers(&instance), [1, 2], "{tree}");
    }
}

#[test]
fn a_project_that_takes_an_unrepaired_worktrees_path_gets_nothing() {
    let w = World::new();
    let other = w.repo("other");
    let tree = w.worktree(&w.repo("src/app"), "src/tree");
    talk(&w.launch(&tree), &tree, 1, &["hello"]);
    let code = rename(w.home.join("src"), w.home.join("code"));
    let instance = w.launch(&code.join("app"));
    remove(code.join("tree"));
    assert!(numbers(&w.launch(&rename(other, code.join("tree")))).is_empty());
    assert_eq!(numbers(&instance), [1]);
}

#[test]
fn the_prompts_and_the_memory_folder_follow_cd_and_a_move_also_through_a_backup() {
    let moved = format!("claudebox --move {} tree", id(1));
    let restored = "claudebox --backup all.tgz; rm -r .claude/claudebox; claudebox --restore all.tgz";
    for script in ["true", restored, &moved] {
        let w = World::new();
        let [spike, shop] = ["spike", "shop"].map(|name| w.repo(name));
        let tree = w.worktree(&shop, "tree");
        let holder = w.launch(&spike);
        let attachment = json!({"systemPrompt": format!("Your memory is in {}", memory(&holder, &spike).display())});
        append(&talk(&holder, &spike, 1, &["hello"]), format!("{}\n", json!({"attachment": attachment})));
        let line = json!({"display": "hello", "timestamp": 1, "project": spike, "sessionId": id(1)});
        write(holder.join("history.jsonl"), format!("{line}\n"));
        if script != moved {
            relocate(&holder, &spike, 1, &tree);
        }
        w.sh(&w.home, script).ok();

        let instance = w.launch(&tree);
        assert_eq!(read_json(instance.join("history.jsonl"))["project"], json!(tree), "{script}");
        let text = read(transcript(&instance, &tree, 1));
        assert!(text.contains(memory(&instance, &shop).to_str().unwrap()), "{script}: {text}");
    }
}

#[test]
fn a_worktree_with_an_instance_of_its_own_keeps_its_memory_after_cd_to_the_main_checkout() {
    let w = World::new();
    let app = w.repo("app");
    let tree = w.worktree(&app, "tree");
    w.config("[[project]]\npath = '~/app'\nscope = 'worktree'\n");
    let holder = w.launch(&tree);
    write(memory(&holder, &app), "the worktree's own");
    talk(&holder, &tree, 1, &["hello"]);
    relocate(&holder, &tree, 1, &app);
    let main = w.launch(&app);
    assert_eq!(numbers(&main), [1]);
    assert!(memory(&holder, &app).exists());
    assert!(!memory(&main, &app).exists());
}

#[test]
fn cd_is_followed_between_projects_whose_letters_give_one_folder_name() {
    let w = World::new();
    let [spike, shop] = ["试验", "商店"].map(|name| w.repo(name));
    let holder = w.launch(&spike);
    talk(&holder, &spike, 1, &["goes"]);
    talk(&holder, &spike, 2, &["stays"]);
    relocate(&holder, &spike, 1, &shop);
    assert_eq!(numbers(&w.launch(&shop)), [1]);
    assert_eq!(numbers(&w.launch(&shop)), [1]);
    assert_eq!(numbers(&holder), [2]);
    let renamed = rename(shop, w.home.join("shop"));
    assert!(transcript(&w.launch(&renamed), &renamed, 1).exists());
}

#[test]
fn it_stays_with_the_line_that_moves_it_if_its_destination_has_moved_since() {
    let scripts = [
        "mv code/shop code/store",
        "mv code/shop code/store; git init -q code/shop",
        "mv code/shop code/store; mv next/shop code/shop",
        "mv code old; mv next code",
    ];
    for script in scripts {
        let w = World::new();
        w.repo("next/shop");
        let shop = w.repo("code/shop");
        w.launch(&shop);
        let spike = w.repo("spike");
        let holder = w.launch(&spike);
        talk(&holder, &spike, 1, &["hello"]);
        relocate(&holder, &spike, 1, &shop);
        w.sh(&w.home, &format!("sleep .05; {script}")).ok();
        w.run(&spike, NO_ARGS).says(&format!("claudebox --move {} PATH", id(1)));
        w.run(&spike, NO_ARGS).ok().quiet();
        assert_eq!(numbers(&holder), [1], "{script}");
    }
}

#[test]
fn forgetting_its_new_project_erases_the_original_too() {
    let w = World::new();
    let [spike, _] = ["spike", "shop"].map(|name| w.repo(name));
    talk(&w.base, &spike, 1, &["imported"]);
    talk(&w.base, &spike, 2, &["stays"]);
    change_directory(&w, &w.launch(&spike));
    w.run(&w.home, ["--forget", "shop", "--yes"]).ok();
    assert_eq!(numbers(&w.base), [2]);
}

#[test]
fn a_folder_that_an_earlier_cd_left_behind_hides_no_later_one() {
    let w = World::new();
    let [spike, shop] = ["spike", "shop"].map(|name| w.repo(name));
    let holder = w.launch(&spike);
    for cwd in [&spike, &shop] {
        mkdir(folder(&holder, cwd));
    }
    age(&holder.join("projects"), DAY);
    let window = w.hold(&spike, &[]);
    change_directory(&w, &holder);
    drop(window);
    assert_eq!(numbers(&w.launch(&shop)), [1]);
}
