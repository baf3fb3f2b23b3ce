//! Every command gives the same answer to whose something is.

use crate::support::history::*;
use crate::support::*;

/// Conversation 1 in a project that has gone from `api` to `api-v1`, unseen, and 2 in a newcomer at `api`.
fn renamed_and_replaced(w: &World) -> (PathBuf, PathBuf) {
    renamed_and_replaced_at(w, w.repo("api"))
}

fn renamed_and_replaced_at(w: &World, api: PathBuf) -> (PathBuf, PathBuf) {
    talk(&w.base, &api, 1, &["the old one"]);
    w.launch(&api);
    let renamed = rename(&api, w.home.join("api-v1"));
    talk(&w.launch(&w.repo("api")), &api, 2, &["the newcomer"]);
    (renamed, api)
}

#[test]
fn a_path_means_the_project_that_is_there_now() {
    for command in ["--forget api --yes", "purge api -y", "--remove api"] {
        let w = World::new();
        let (renamed, api) = renamed_and_replaced(&w);
        for (path, number) in [("api", 2), ("api-v1", 1)] {
            assert_eq!(w.run(&w.home, ["--list", path, "--json"]).json().as_array().unwrap().len(), 1);
            w.run(&w.home, ["--export", path, "--dry-run"]).ok().prints(&id(number));
            let rows = found(&w, &w.home.join(path), &["--here"]);
            assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["id"])), [&json!(id(number))]);
            assert_eq!(rows[0]["root"], json!(w.home.join(path)));
        }
        w.run(&w.home, command.split(' ')).ok();
        assert_eq!(numbers(&w.base), [1], "{command}");
        assert_eq!(numbers(&w.launch(&api)), [0; 0], "{command}");
        assert_eq!(numbers(&w.launch(&renamed)), [1], "{command}");
    }
}

#[test]
fn an_import_leaves_out_what_an_earlier_project_at_the_path_took_along() {
    let w = World::new();
    let (renamed, api) = renamed_and_replaced(&w);
    w.launch(&renamed);
    talk(&w.base, &api, 3, &["the newcomer, under plain Claude"]);
    w.run(&api, ["--import"]).ok();
    assert_eq!(numbers(&w.launch(&api)), [2, 3]);
}

#[test]
fn a_backup_between_a_rename_and_the_next_launch_restores_to_the_new_path() {
    let old = World::new();
    let new = World::new();
    renamed_and_replaced(&old);
    old.run(&old.home, ["--backup", "../b.tgz"]).ok();
    old.sh(&old.home, &format!("cp -a api api-v1 {}", new.home.display())).ok();
    new.command(&new.home, ["--restore"]).arg(old.dir.join("b.tgz")).run().ok();
    let renamed = new.home.join("api-v1");
    assert!(transcript(&new.launch(&renamed), &renamed, 1).exists());
    assert_eq!(numbers(&new.launch(&new.home.join("api"))), [2]);
}

#[test]
fn a_restore_gives_a_stranger_without_a_remote_neither_history_nor_trust() {
    let old = World::new();
    let app = old.repo("app");
    live_in(&old, &app, &app);
    old.run(&old.home, ["--backup", "../b.tgz"]).ok();
    for is_there_first in [false, true] {
        let w = World::new();
        let early = is_there_first.then(|| w.repo("app"));
        w.command(&w.home, ["--restore"]).arg(old.dir.join("b.tgz")).run().ok();
        let stranger = early.unwrap_or_else(|| w.repo("app"));
        let instance = w
            .run(&stranger, NO_ARGS)
            .says("had another remote, or has no commit in common")
            .call()
            .path("CLAUDE_CONFIG_DIR");
        assert_eq!(numbers(&instance), [0; 0]);
        assert!(!state(&instance).exists());
    }
}

#[test]
fn a_second_restore_with_a_map_takes_over_from_the_copy_that_waited() {
    let old = World::new();
    let new = World::new();
    let app = old.repo("app");
    live_in(&old, &app, &app);
    old.run(&old.home, ["--backup", "../b.tgz"]).ok();
    old.sh(&old.home, &format!("cp -a app {}/code", new.home.display())).ok();
    for map in [&[][..], &["--map", "~/app=~/code"]] {
        new.command(&new.home, ["--restore"]).arg(old.dir.join("b.tgz")).args(map).run().ok();
    }
    let code = new.home.join("code");
    assert_arrived(&new.launch(&code), &code, &code);
    assert_eq!(entries(new.store.join("instances")), [new.launch(&code)]);
    assert_eq!(new.run(&new.home, ["--resume", &id(1)]).call().path("CLAUDEBOX_ROOT"), code);
}

#[test]
fn a_repository_without_a_reflog_is_known_by_a_commit() {
    let w = World::new();
    let make = |name: &str| {
        let dir = w.repo(name);
        remove(dir.join(".git/logs"));
        w.git(&dir, "pack-refs --all");
        dir
    };
    let app = make("app");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    w.sh(&w.home, "cp -a app copy && rm -rf app").ok();
    assert_eq!(numbers(&w.launch(&make("app"))), [0; 0]);
    w.sh(&w.home, "rm -rf app && cp -a copy app").ok();
    assert_eq!(numbers(&w.launch(&app)), [1]);
}

#[test]
fn an_id_names_one_instance() {
    let w = World::new();
    let api = w.repo("api");
    let mut removed = Vec::new();
    for number in [1, 2] {
        removed.push(w.launch(&api));
        talk(&w.launch(&api), &api, number, &["hello"]);
        w.run(&api, ["--remove"]).ok();
    }
    let renamed = rename(&api, w.home.join("api-v1"));
    assert_ne!(w.launch(&w.repo("api")), removed[0]);

    let rows = w.run(&w.home, ["--list", "--json"]).json();
    let ids: Vec<_> = rows.as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect();
    assert_eq!(std::collections::HashSet::<&&str>::from_iter(&ids).len(), 3);
    w.run(&renamed, ["--adopt", name(&removed[0])]).exits(2).says(ids[1]).says(ids[2]);
    w.run(&renamed, ["--adopt", ids[2]]).ok();
    assert_eq!(numbers(&w.launch(&renamed)), [1]);
}

#[test]
fn of_two_copies_the_live_one_wins() {
    let w = World::new();
    let api = w.repo("acme/api");
    let old = w.launch(&api);
    talk(&old, &api, 1, &["hello"]);
    w.config("[[project]]\npath = '~/acme'\nscope = 'path'");
    w.run(&api, ["--adopt", name(&old)]).ok();
    age(&w.launch(&api), DAY);
    assert_eq!(found(&w, &w.home, &[])[0]["instance"], json!(w.launch(&api)));
    assert_eq!(w.run(&w.home, ["--resume", &id(1)]).call().path("CLAUDE_CONFIG_DIR"), w.launch(&api));
}

#[test]
fn a_damaged_instance_is_found_and_goes_to_no_stranger() {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    write(record(&instance), "");
    assert_eq!(found(&w, &w.home, &["hello"])[0]["id"], id(1));
    assert_eq!(w.run(&w.home, ["--resume", &id(1)]).call().path("CLAUDE_CONFIG_DIR"), instance);

    write(record(&instance), "");
    rename(&app, w.home.join("away"));
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert_eq!(numbers(&w.launch(&w.repo("app"))), [0; 0]);
}

#[test]
fn a_resume_copies_one_conversation_and_nothing_else() {
    let w = World::new();
    let app = w.repo("app");
    w.config("import = false");
    let usual = w.launch(&app);
    write(state(&usual), r#"{"theme": "dark"}"#);
    write(w.base_state(), json!({"projects": {app.to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string());
    talk(&w.base, &app, 1, &["plain"]);
    talk(&usual, &app, 2, &["usual"]);
    for (flag, number) in [("--temp", 1), ("--temp", 2), ("--instance=trial", 2)] {
        let used = w.run(&w.home, [flag, "--resume", &id(number)]).call().path("CLAUDE_CONFIG_DIR");
        assert_ne!(used, usual);
        assert_eq!(numbers(&used), [number]);
    }
    assert_eq!(numbers(&usual), [2]);
    w.run(&app, ["--resume", &id(1)]).ok();
    assert_eq!(numbers(&usual), [1, 2]);
    assert_eq!(read_json(state(&usual))["projects"], Value::Null);
}

#[test]
#[cfg(target_os = "linux")]
fn a_session_on_another_host_is_not_dead() {
    let w = World::new();
    let app = w.repo("app");
    let domain = format!("linux:{}:{}", "7".repeat(32), std::fs::read_link("/proc/self/ns/pid").unwrap().display());
    let session = json!({"pid": 3_999_999, "kind": "bg", "pidDomain": domain});
    write(w.launch(&app).join("sessions/3999999.json"), session.to_string());
    w.run(&app, ["--forget", ".", "--yes"]).exits(1).says("in use");
}

#[test]
fn worktrees_keep_their_conversations_through_a_swap_a_chain_and_a_rename() {
    let w = World::new();
    let app = w.repo("app");
    let [red, blue] = ["red", "blue"].map(|name| w.worktree(&app, name));
    let instance = w.launch(&app);
    for (number, cwd) in [(1, &red), (2, &blue)] {
        talk(&instance, cwd, number, &["hello"]);
        prompt(&instance, cwd, number.into(), "typed");
    }
    let window = w.hold(&red, &[]);
    talk(&instance, &red, 1, &["with the window open"]);
    let step = |moves: &[&str]| moves.iter().for_each(|pair| w.git(&app, &format!("worktree move {pair}")));
    step(&["../red ../spare", "../blue ../red", "../spare ../blue"]);
    w.launch(&app);
    step(&["../blue ../green"]);
    talk(&w.launch(&w.worktree(&app, "blue")), &blue, 3, &["at a reused path"]);
    let renamed = rename(&app, w.home.join("renamed"));
    w.git(&renamed, "worktree repair");
    w.launch(&renamed);
    talk(&instance, &red, 1, &["late"]);
    drop(window);

    let instance = w.launch(&renamed);
    let green = w.home.join("green");
    let expected = [transcript(&instance, &blue, 3), transcript(&instance, &green, 1), transcript(&instance, &red, 2)];
    assert_eq!(transcripts(&instance), expected);
    assert!(read(&expected[1]).contains("late"));
    let project = |line: &str| line.parse::<Value>().unwrap()["project"].clone();
    assert_eq!(Vec::from_iter(read(instance.join("history.jsonl")).lines().map(project)), [json!(green), json!(red)]);
}

#[test]
fn what_a_base_has_of_an_earlier_project_at_a_path_never_reaches_the_newcomer() {
    let old = World::new();
    let new = World::new();
    let api = old.repo("api");
    write(memory(&old.base, &api), "the old one's");
    write(old.base_state(), json!({"projects": {api.to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string());
    let (renamed, _) = renamed_and_replaced_at(&old, api.clone());
    old.launch(&renamed);
    old.gc(&["--now"]);
    old.run(&api, ["--import"]).ok().prints("nothing new");
    old.run(&old.home, ["--backup", "../b.tgz"]).ok();
    old.sh(&old.home, &format!("cp -a api api-v1 {}", new.home.display())).ok();
    new.command(&new.home, ["--restore"]).arg(old.dir.join("b.tgz")).run().ok();
    let api = new.home.join("api");
    let instance = new.launch(&api);
    assert_eq!(numbers(&instance), [2]);
    assert!(!memory(&instance, &api).exists());
    assert_eq!(walk(&instance).iter().find(|file| file.is_file() && read(file).contains("hasTrust")), None);
}

#[test]
fn a_project_at_a_worktrees_old_path_imports_only_what_came_after_it() {
    let w = World::new();
    let app = w.repo("app");
    let path = w.worktree(&app, "spare");
    age(&talk(&w.base, &path, 1, &["the worktree's"]), std::time::Duration::from_secs(60));
    assert_eq!(numbers(&w.launch(&app)), [1]);
    w.git(&app, "worktree remove ../spare");
    w.repo("spare");
    talk(&w.base, &path, 2, &["the newcomer's"]);
    assert_eq!(numbers(&w.launch(&path)), [2]);
}

#[test]
fn forget_reaches_what_a_base_has_under_a_path_from_before_the_trash_was_emptied() {
    let w = World::new();
    let first = w.repo("first");
    let note = write(memory(&w.base, &first), "the client's");
    prompt(&w.base, &first, 1, "the client's");
    w.launch(&first);
    let second = rename(&first, w.home.join("second"));
    w.launch(&second);
    w.gc(&["--now"]);
    w.run(&w.home, ["--forget", "second", "--yes"]).ok();
    assert!(!note.exists());
    assert_eq!(prompts(&w.base), [] as [&str; 0]);
}

#[test]
fn a_new_worktree_is_offered_only_history_that_is_its_own() {
    let w = World::new();
    let app = w.repo("app");
    let old = w.worktree(&app, "old");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["in the main checkout"]);
    talk(&instance, &old, 2, &["in a worktree"]);
    w.config("[[project]]\npath = '~'\nscope = 'worktree'");
    w.launch(&app);
    w.run(&w.worktree(&app, "new"), NO_ARGS).ok().quiet();
    w.run(&old, NO_ARGS).ok().says("--adopt");
}

#[test]
fn a_deleted_worktrees_conversation_stays_when_another_project_has_its_path_also_after_a_restore() {
    let w = World::new();
    let app = w.repo("app");
    let other = w.repo("other");
    let tree = w.worktree(&app, "tree");
    let instance = w.launch(&tree);
    talk(&instance, &tree, 1, &["in the worktree"]);
    w.git(&app, &format!("worktree remove {}", tree.display()));
    w.worktree(&other, "tree");
    w.launch(&other);
    let backup = w.dir.join("backup.tgz");
    w.run(&w.home, ["--backup".as_ref(), backup.as_os_str()]).ok();

    // As version 0.2.0 left it, which kept no list of former checkouts.
    w.launch(&app);
    edit(record(&instance), |record| record["former_checkouts"] = json!([]));
    age(&write(instance.join(".claudebox/strays-checked"), ""), std::time::Duration::from_secs(3600));
    w.gc(&[]);
    assert_eq!(numbers(&instance), [1]);

    let new = World::new();
    let [app, other] = [app, other].map(|repo| {
        new.git(&new.home, &format!("clone -q {}", repo.display()));
        new.home.join(name(&repo))
    });
    let tree = new.worktree(&other, "tree");
    new.launch(&tree);
    new.run(&new.home, ["--restore".as_ref(), backup.as_os_str()]).ok();
    talk(&new.launch(&app), &tree, 1, &["resumed"]);
    new.gc(&[]);
    assert_eq!(numbers(&new.launch(&app)), [1]);
    assert!(numbers(&new.launch(&other)).is_empty());
}

#[test]
fn a_pruned_projects_originals_go_to_its_clone_and_to_no_stranger() {
    for is_a_clone in [true, false] {
        let w = World::new();
        w.repo("origin");
        w.git(&w.home, "clone -q origin app");
        let app = w.home.join("app");
        talk(&w.base, &app, 1, &["hello"]);
        write(
            w.base_state(),
            json!({"projects": {app.to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string(),
        );
        w.launch(&app);
        remove(&app);
        w.gc(&["--now"]);
        if is_a_clone {
            w.git(&w.home, "clone -q origin app");
        } else {
            w.repo("app");
        }
        let instance = w.launch(&app);
        assert_eq!(numbers(&instance).len(), usize::from(is_a_clone));
        assert_eq!(read(state(&instance)).contains("hasTrustDialogAccepted"), is_a_clone);
    }
}

#[test]
fn a_stranger_cloned_into_an_emptied_folder_starts_clean() {
    let w = World::new();
    let app = w.repo("app");
    w.repo("stranger");
    talk(&w.base, &app, 2, &["original"]);
    write(memory(&w.base, &app), "known");
    talk(&w.launch(&app), &app, 1, &["hello"]);
    talk(&w.base, &app, 3, &["never imported"]);
    remove(app.join(".git"));
    w.git(&w.home, "clone -q stranger app");
    let run = w.run(&app, NO_ARGS).says("--adopt");
    assert_eq!(history_in(&run.call().path("CLAUDE_CONFIG_DIR")), []);
}

#[test]
fn what_a_project_left_in_the_base_goes_to_no_project_around_its_old_path_or_inside_that() {
    for newcomer in ["notes", "notes/client/api"] {
        let w = World::new();
        let client = w.repo("notes/client");
        let api = mkdir(client.join("api"));
        w.launch(&client);
        talk(&w.base, &api, 1, &["for the client"]);
        prompt(&w.base, &api, 1, "for the client");
        rename(client, w.home.join("client"));
        assert_eq!(history_in(&w.launch(&w.repo(newcomer))), [], "{newcomer}");
    }
}

#[test]
fn forget_spares_what_may_be_from_the_folder_that_was_moved_into_the_old_path() {
    let w = World::new();
    let [app, next] = ["app", "next"].map(|name| w.repo(name));
    w.launch(&app);
    let old = rename(&app, w.home.join("old"));
    rename(next, &app);
    let only_copy = talk(&w.base, &app, 1, &["the newcomer's"]);
    w.sh(&app, "sleep 0.02; touch new-file").ok();
    w.launch(&app);
    w.command(&w.home, ["--forget", "--yes"]).arg(old).run().ok();
    assert!(only_copy.exists());
}

#[test]
fn a_pruned_projects_clone_imports_nothing_after_a_stranger_or_a_removal() {
    for had_a_stranger in [true, false] {
        let w = World::new();
        w.repo("origin");
        let app = w.home.join("app");
        let clone = || w.git(&w.home, "clone -q origin app");
        let use_and_delete = |number| {
            talk(&w.base, &app, number, &["hello"]);
            w.launch(&app);
            remove(&app);
            w.gc(&["--now"]);
        };
        clone();
        use_and_delete(1);
        if had_a_stranger {
            w.repo("app");
            use_and_delete(2);
            clone();
        } else {
            clone();
            w.launch(&app);
            w.run(&app, ["--remove"]).ok();
        }
        assert!(numbers(&w.launch(&app)).is_empty());
    }
}

#[test]
fn an_instance_is_unreachable_once_a_second_clone_at_its_path_has_its_own() {
    let w = World::new();
    w.repo("origin");
    w.git(&w.home, "clone -q origin app");
    let app = w.home.join("app");
    let first = w.launch(&app);
    talk(&first, &app, 1, &["hello"]);
    w.sh(&w.home, "mv app app.old; git clone -q origin app").ok();
    w.launch(&app);
    remove(w.home.join("app.old"));
    w.run(&app, ["--list"]).ok().prints("unreachable");
    w.run(&app, ["--doctor"]).prints(&format!("--adopt {}", name(&first)));
}
