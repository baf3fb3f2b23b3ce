//! What the user removed from `.claude.json` stays removed, and what a merge removes has a backup.

use std::time::SystemTime;

use crate::support::*;

const KEY: &str = "sk-ant-api03-hush";

/// Two launched projects, under a base with a Console login and two servers.
fn logged_in() -> (World, [PathBuf; 2]) {
    let w = World::new();
    let state = json!({
        "firstStartTime": "2026-06-01T00:00:00.000Z", "primaryApiKey": KEY, "oauthAccount": {"accountUuid": "u"},
        "mcpServers": {"db": {"command": "old"}, "gone": {}},
    });
    write(w.base_state(), state.to_string());
    let projects = ["a", "b"].map(|name| w.folder(name));
    projects.iter().for_each(|dir| _ = w.launch(dir));
    (w, projects)
}

fn log_out(state: &mut Value) {
    state.as_object_mut().unwrap().retain(|key, _| !["primaryApiKey", "oauthAccount"].contains(&key.as_str()));
}

fn files_with(w: &World, text: &str) -> Vec<PathBuf> {
    contents(&w.home)
        .into_iter()
        .filter(|(_, (bytes, _))| String::from_utf8_lossy(bytes).contains(text))
        .map(|(file, _)| file)
        .collect()
}

#[test]
fn after_the_base_is_reset_an_idle_project_brings_nothing_back() {
    let older = r#"{"firstStartTime": "2025-01-01T00:00:00.000Z", "mcpServers": {"db": {"command": "new"}}}"#;
    for replacement in [None, Some(r#"{"firstStartTime": "2026-12-01T00:00:00.000Z"}"#), Some(older)] {
        for idle_first in [false, true] {
            let (w, [a, idle]) = logged_in();
            edit(state(&w.launch(&a)), |state| {
                (log_out(state), state["mcpServers"] = json!({"db": {"command": "new"}})).0
            });
            w.launch(&a);
            replacement.map_or_else(|| remove(w.base_state()), |text| _ = write(w.base_state(), text));
            for dir in if idle_first { [&idle, &a] } else { [&a, &idle] } {
                let file = state(&w.launch(dir));
                assert_eq!(read_json(file)["mcpServers"], json!({"db": {"command": "new"}}), "{replacement:?}");
            }
            assert_eq!(files_with(&w, KEY), [] as [PathBuf; 0]);
        }
    }
}

#[test]
fn a_login_that_was_current_survives_a_reset_of_the_base() {
    let (w, _) = logged_in();
    remove(w.base_state());
    assert_eq!(read_json(state(&w.launch(&w.folder("new"))))["primaryApiKey"], KEY);
}

#[test]
fn a_logout_beats_a_later_touch_of_the_account_but_not_a_later_login() {
    for later_key in [KEY, "another"] {
        let (w, projects) = logged_in();
        let [a, b] = projects.map(|dir| w.hold(&dir, &[]));
        edit(state(&a.instance), log_out);
        age(&state(&a.instance), DAY);
        edit(state(&b.instance), |state| {
            (state["oauthAccount"]["displayName"], state["primaryApiKey"]) = (json!("U"), json!(later_key))
        });
        w.launch(&w.folder("c"));
        assert_eq!(read_json(w.base_state())["primaryApiKey"].as_str(), Some(later_key).filter(|key| *key != KEY));
    }
}

#[test]
fn what_a_merge_takes_from_an_instance_is_backed_up() {
    let (w, [a, _]) = logged_in();
    let file = state(&w.launch(&a));
    edit(&file, |state| state["mcpServers"]["db"] = json!({"command": "only-here"}));
    age(&file, DAY);
    edit(w.base_state(), |state| state["mcpServers"] = json!({}));
    w.launch(&a);
    let copies = files_with(&w, "only-here");
    assert_eq!(copies.len(), 1);
    assert!(copies[0].starts_with(w.store.join("backups")));
    assert!(!read(&copies[0]).contains(KEY));
}

#[test]
fn after_a_logout_and_gc_no_file_holds_the_key() {
    let (w, [a, idle]) = logged_in();
    let instances = [&idle, &w.folder("removed"), &w.folder("lost")].map(|dir| w.launch(dir));
    for instance in &instances {
        for copy in ["backups/.claude.json.backup.1", ".claude.json.tmp.12.34", ".claudebox-draft-4194305-x"] {
            write(instance.join(copy), read(state(instance)));
        }
    }
    w.run(&w.home.join("removed"), ["--remove"]).ok();
    remove(w.home.join("lost"));
    w.gc(&[]);
    edit(state(&w.launch(&a)), log_out);
    w.gc(&[]);
    assert_eq!(files_with(&w, KEY), [] as [PathBuf; 0]);
}

#[test]
fn an_instance_back_from_the_trash_is_logged_in_and_logs_nobody_out() {
    let (w, [a, _]) = logged_in();
    w.gc(&["--idle", "0s"]);
    assert_eq!(files_with(&w, KEY), [w.base_state()]);
    assert_eq!(files_with(&(w.launch(&a), w).1, KEY).len(), 2);
}

#[test]
fn a_launch_that_cannot_isolate_its_servers_is_refused() {
    let (w, [a, _]) = logged_in();
    w.config("[[project]]\npath = '~/a'\nisolate = ['mcp']");
    let lock = mkdir(w.home.join(".claude.json.lock"));
    assert_eq!(w.run(&a, NO_ARGS).exits(1).says("cannot isolate").out, "");
    remove(lock);
    assert_eq!(read_json(state(&w.launch(&a)))["mcpServers"], Value::Null);
}

#[test]
fn a_lock_or_a_backup_dated_in_the_future_costs_nothing_lasting() {
    let (w, [a, _]) = logged_in();
    let change = |theme: u32| {
        edit(state(&w.run(&a, NO_ARGS).quiet().call().path("CLAUDE_CONFIG_DIR")), |state| state["theme"] = json!(theme))
    };
    (0..8).for_each(change);
    for (n, copy) in entries(w.store.join("backups")).iter().enumerate() {
        rename(copy, copy.with_file_name(format!("{}-400000000000000{n}.claude.json", &name(copy)[..8])));
    }
    std::fs::File::open(mkdir(w.home.join(".claude.json.lock")))
        .unwrap()
        .set_modified(SystemTime::now() + DAY * 365)
        .unwrap();
    change(8);
    assert!(entries(w.store.join("backups")).iter().any(|copy| read_json(copy)["theme"] == 6));
    assert_eq!(read_json(w.base_state())["theme"], 7);
}
