//! The user-wide part of `.claude.json` flows between projects.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::*;

fn base() -> String {
    format!(
        "{:#}",
        json!({"firstStartTime": "then", "theme": "dark", "numStartups": 1, "mcpServers": {"old": {"a": 1}}})
    )
}

/// Two projects, each launched once, with the paths of their state files.
fn two() -> (World, [(PathBuf, PathBuf); 2]) {
    let w = World::new();
    write(w.base_state(), base());
    let projects = ["a", "b"].map(|name| w.folder(name)).map(|dir| (state(&w.launch(&dir)), dir));
    (w, projects.map(|(file, dir)| (dir, file)))
}

/// A session in `project` that makes this change.
fn session(w: &World, project: &Path, change: impl FnOnce(&mut Value)) {
    edit(state(&w.launch(project)), change);
}

fn servers(file: impl AsRef<Path>) -> Vec<String> {
    read_json(file)["mcpServers"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
}

fn without(state: &mut Value, key: &str) {
    state.as_object_mut().unwrap().remove(key);
}

#[test]
fn changes_reach_the_next_project_and_the_base_but_counters_and_projects_stay() {
    let (w, [(a, _), (b, in_b)]) = two();
    session(&w, &a, |state| {
        state["mcpServers"] = json!({"new": {}});
        state["someFutureFlag"] = json!(true);
        for local in ["numStartups", "tipsHistory", "cachedGates", "s1mAccessCache", "skillUsage", "userID", "projects"]
        {
            state[local] = json!({"n": 99});
        }
    });
    w.run(&b, NO_ARGS).ok().quiet();
    let expected = json!({"firstStartTime": "then", "theme": "dark", "numStartups": 1, "mcpServers": {"new": {}}, "someFutureFlag": true});
    assert_eq!([read_json(in_b), read_json(w.base_state())], [expected.clone(), expected]);
}

#[test]
fn plain_gc_and_remove_all_merge_first() {
    for args in ["--plain", "--gc", "--remove", "--gc --now --idle 0s"] {
        let (w, [(a, _), _]) = two();
        session(&w, &a, |state| state["theme"] = json!("light"));
        w.run(&a, args.split(' ')).ok();
        assert_eq!(read_json(w.base_state())["theme"], "light", "{args}");
    }
}

#[test]
fn servers_merge_one_by_one_and_the_later_file_wins_a_conflict() {
    for later in [0, 1] {
        let (w, projects) = two();
        let held = projects.each_ref().map(|(dir, _)| w.hold(dir, &[]));
        for (index, (_, file)) in projects.iter().enumerate() {
            edit(file, |state| (state["theme"], state["mcpServers"][format!("s{index}")]) = (json!(index), json!({})));
        }
        age(&projects[1 - later].1, DAY);
        drop(held);
        w.launch(&w.folder("c"));
        assert_eq!(read_json(w.base_state())["theme"], later);
        assert_eq!(servers(w.base_state()), ["old", "s0", "s1"]);
    }
}

#[test]
fn the_account_moves_as_one() {
    let (w, [(a, in_a), _]) = two();
    session(&w, &a, |state| (state["primaryApiKey"], state["oauthAccount"]) = (json!("key"), json!("console")));
    age(&in_a, DAY);
    edit(w.base_state(), |state| state["oauthAccount"] = json!("subscription"));
    w.launch(&a);
    let merged = read_json(in_a);
    assert_eq!((&merged["oauthAccount"], &merged["primaryApiKey"]), (&json!("subscription"), &Value::Null));
}

#[test]
fn someone_who_never_ran_plain_claude_is_onboarded_once() {
    let w = World::new();
    let first = w.hold(&w.folder("a"), &[]);
    write(state(&first.instance), r#"{"firstStartTime": "t", "hasCompletedOnboarding": true, "projects": {"/a": {}}}"#);
    let second = read_json(state(&w.launch(&w.folder("b"))));
    assert_eq!((&second["hasCompletedOnboarding"], &second["projects"]), (&json!(true), &Value::Null));
    assert_eq!(mode(&w.base_state()), 0o600);
}

#[test]
fn a_torn_or_empty_file_is_left_alone_and_blocks_nothing() {
    for damage in ["", r#"{"theme": "li"#, "[]", r#"{"mcpServers": 1}"#] {
        let (w, [(a, in_a), _]) = two();
        for (damaged, other) in [(in_a.clone(), w.base_state()), (w.base_state(), in_a)] {
            let whole = read(&damaged);
            let before = read(&other);
            write(&damaged, damage);
            w.run(&a, NO_ARGS).ok().says(damaged.to_str().unwrap());
            assert_eq!([read(&damaged), read(&other)], [damage, &before]);
            write(&damaged, whole);
        }
    }
}

#[test]
fn a_missing_or_reset_file_deletes_nothing() {
    for fresh in [None, Some("{}"), Some(r#"{"firstStartTime": "now", "theme": "default", "fresh": 1}"#)] {
        for reset_base in [false, true] {
            let (w, [(a, in_a), (b, in_b)]) = two();
            // Only b and the base know of this one.
            session(&w, &b, |state| state["mcpServers"]["late"] = json!({}));
            w.run(&b, ["--plain"]).ok();
            let file = if reset_base { w.base_state() } else { in_a.clone() };
            fresh.map_or_else(|| remove(&file), |text| _ = write(&file, text));
            [&a, &b, &a].into_iter().for_each(|dir| _ = w.run(dir, NO_ARGS).ok().quiet());
            for file in [&in_a, &in_b, &w.base_state()] {
                assert_eq!(
                    (servers(file), &read_json(file)["theme"]),
                    (vec!["late".into(), "old".into()], &json!("dark"))
                );
            }
        }
    }
}

#[test]
fn an_instance_started_while_the_base_was_torn_only_adds() {
    let w = World::new();
    write(w.base_state(), "{torn");
    let file = state(&w.launch(&w.home));
    age(&write(w.base_state(), r#"{"firstStartTime": "2026-01", "theme": "mine"}"#), DAY);
    write(&file, r#"{"firstStartTime": "2026-12", "theme": "default", "new": 1}"#);
    w.launch(&w.home);
    assert_eq!(read_json(w.base_state()), json!({"firstStartTime": "2026-01", "theme": "mine", "new": 1}));
}

#[test]
fn without_its_ancestor_a_merge_deletes_nothing() {
    let (w, [(a, in_a), _]) = two();
    session(&w, &a, |state| without(state, "mcpServers"));
    remove(in_a.with_file_name(".claudebox/ancestor.json"));
    w.launch(&a);
    assert_eq!([servers(in_a), servers(w.base_state())], [["old"], ["old"]]);
}

#[test]
fn a_held_lock_puts_the_merge_off_and_a_stale_one_is_taken_over() {
    let (w, [(a, _), (b, in_b)]) = two();
    session(&w, &a, |state| state["theme"] = json!("light"));
    let lock = mkdir(w.home.join(".claude.json.lock"));
    w.run(&a, NO_ARGS).ok().says(".claude.json.lock: locked");
    assert_eq!(read(w.base_state()), base());
    age(&lock, DAY);
    w.run(&b, NO_ARGS).ok().quiet();
    assert_eq!(read_json(in_b)["theme"], "light");
    assert!(!lock.exists());
}

#[test]
fn a_launch_that_changes_nothing_writes_neither_file_and_takes_no_lock() {
    let (w, [(a, in_a), _]) = two();
    session(&w, &a, |state| state["numStartups"] = json!(2));
    edit(w.base_state(), |state| state["numStartups"] = json!(3));
    mkdir(w.home.join(".claude.json.lock"));
    let stamps = || [&in_a, &w.base_state()].map(|file| (file.metadata().unwrap().ino(), modified(file)));
    let before = stamps();
    w.run(&a, NO_ARGS).ok().quiet();
    assert_eq!(stamps(), before);
}

#[test]
fn a_write_goes_through_a_link_and_keeps_mode_order_and_spelling() {
    let w = World::new();
    let real = write(
        w.home.join("dotfiles/claude.json"),
        "\u{feff}{\"z\": 1.50, \"firstStartTime\": \"t\",\r\n\"a\": \"\\ud800\"}",
    );
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, w.base_state()).unwrap();
    let file = state(&w.launch(&w.home));
    write(&file, read(&file).replacen('{', r#"{"new": true,"#, 1));
    w.launch(&w.home);
    assert_eq!(
        read(&real),
        "{\n  \"z\": 1.50,\n  \"firstStartTime\": \"t\",\n  \"a\": \"\\ud800\",\n  \"new\": true\n}"
    );
    assert!(w.base_state().is_symlink());
    assert_eq!(mode(&real), 0o640);
}

#[test]
fn the_last_five_bases_are_kept_without_the_api_key() {
    let (w, [(a, _), _]) = two();
    session(&w, &a, |state| state["primaryApiKey"] = json!("sk-secret"));
    w.launch(&a);
    assert!(!w.store.join("backups").exists(), "an addition needs no copy");
    (0..8).for_each(|round| session(&w, &a, |state| state["theme"] = json!(round)));
    w.launch(&a);
    let copies = entries(w.store.join("backups"));
    assert_eq!(copies.iter().map(|copy| read_json(copy)["theme"].clone()).collect::<Vec<_>>(), [2, 3, 4, 5, 6]);
    for copy in &copies {
        assert_eq!(mode(copy), 0o600);
        assert!(!read(copy).contains("sk-secret"));
    }
}

#[test]
fn an_instance_merges_only_with_its_own_base() {
    let (w, [(a, _), (b, _)]) = two();
    let work = write(w.home.join("work/.claude.json"), r#"{"firstStartTime": "t"}"#);
    w.config("[[project]]\npath = '~/a'\nbase = '~/work'");
    session(&w, &a, |state| state["primaryApiKey"] = json!("work"));
    w.config("");
    w.launch(&b);
    assert_eq!((read(w.base_state()), &read_json(work)["primaryApiKey"]), (base(), &json!("work")));
}

#[test]
fn changing_isolate_sends_nothing_and_loses_nothing() {
    let (w, [(a, in_a), (b, in_b)]) = two();
    let launch_isolating = |list: &str| {
        w.config(format!("[[project]]\npath = '~/a'\nisolate = [{list}]"));
        [&a, &b].into_iter().for_each(|dir| _ = w.run(dir, NO_ARGS).ok().quiet());
        assert_eq!([servers(&in_b), servers(w.base_state())], [["old"], ["old"]]);
        servers(&in_a)
    };
    assert_eq!(launch_isolating("'mcp'"), [""; 0]);
    session(&w, &a, |state| (state["mcpServers"], state["theme"]) = (json!({"private": {}}), json!("light")));
    assert_eq!(launch_isolating("'mcp'"), ["private"]);
    assert_eq!(launch_isolating(""), ["old"]);
    assert_eq!(launch_isolating("'mcp'"), ["private"]);
    assert_eq!(read_json(in_b)["theme"], "light");
}

#[test]
fn claudes_first_start_is_left_to_claude_and_is_no_reset() {
    let w = World::new();
    write(w.base_state(), r#"{"mcpServers": {"a": {}, "b": {}}}"#);
    session(&w, &w.home, |state| {
        assert_eq!(state["firstStartTime"], Value::Null);
        state["firstStartTime"] = json!("2030-01-01T00:00:00.000Z");
        without(&mut state["mcpServers"], "a");
    });
    w.launch(&w.home);
    assert_eq!(servers(w.base_state()), ["b"]);
    assert_eq!(read_json(w.base_state())["firstStartTime"], Value::Null);
}
