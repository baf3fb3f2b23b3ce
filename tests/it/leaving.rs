//! `--export ID`, `--export --all` and `--uninstall`.

use crate::support::history::*;
use crate::support::*;

/// One conversation in an instance of each status, numbered from 1, and number 9 in one that was removed.
fn one_of_each(w: &World) -> Vec<PathBuf> {
    let names = ["present", "other-host", "trashed", "lost", "moved", "damaged", "named", "temp", "removed"];
    let launch = |(number, name): (u32, &str)| {
        let args: &[_] = match name {
            "named" => &["--instance", "review"],
            "temp" => &["--temp"],
            _ => &[],
        };
        let instance = w.run(&w.repo(name), args).call().path("CLAUDE_CONFIG_DIR");
        talk(&instance, &w.home.join(name), number, &["hello"]);
        instance
    };
    let instances: Vec<_> = (1..).zip(names).map(launch).collect();
    edit(record(&instances[1]), |record| record["host"] = json!("elsewhere"));
    remove(w.home.join("trashed"));
    w.gc(&[]);
    remove(w.home.join("lost"));
    rename(w.home.join("moved"), w.home.join("renamed"));
    write(record(&instances[5]), "{");
    w.run(&w.home, ["--remove", "removed"]).ok();
    instances
}

#[test]
fn export_reaches_every_instance_whatever_its_status() {
    let w = World::new();
    let instances = one_of_each(&w);
    w.run(&w.home, ["--export", "--all", "--dry-run"]).ok().prints("Would copy: 8 conversations");
    w.run(&w.home, ["--export", name(&instances[1])]).ok().prints("Copied to ~/.claude: 1 conversation");
    assert_eq!(numbers(&w.base), [2]);
    w.snapshot("export_all", w.run(&w.home, ["--export", "--all"]));
    assert_eq!(numbers(&w.base), Vec::from_iter(1..=8));
    assert!(transcript(&w.base, &w.home.join("renamed"), 5).exists());
    w.run(&w.home, ["--export", name(&instances[8])]).ok().prints("1 conversation");
}

#[test]
fn uninstalling_takes_all_history_back_and_says_what_is_left_to_do() {
    let w = World::new();
    write(w.base_state(), r#"{"firstStartTime": "t"}"#);
    let instances = one_of_each(&w);
    talk(&w.add_account("work"), &w.home, 10, &["under --plain"]);
    edit(state(&instances[0]), |state| state["mcpServers"] = json!({"late": {}}));
    w.run(&w.home, ["--install-shim"]).ok();
    write(w.home.join(".zshrc"), "# mine\r\neval \"$(claudebox --shell-init zsh)\"\r\n");

    let before = contents(&w.home);
    w.run(&w.home, ["--uninstall", "--dry-run"]).ok().prints("Would then delete ~/.claude/claudebox");
    w.run(&w.home, ["--uninstall"]).exits(2).says("--yes");
    assert_eq!(contents(&w.home), before);
    w.snapshot("uninstall", w.run(&w.home, ["--uninstall", "--yes"]));
    assert!(!w.store.exists());
    assert!(read_json(w.base_state())["mcpServers"]["late"].is_object());
    assert_eq!(numbers(&w.base), [1, 2, 3, 4, 5, 6, 7, 8, 10]);
    w.run(&w.home, ["--uninstall", "--yes"]).ok().prints("no history to copy back");
}

#[test]
fn uninstalling_stops_before_anything_is_lost() {
    let w = World::new();
    let app = w.repo("app");
    w.config("[[project]]\npath = '~/app'\nisolate = ['skills', 'mcp']");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    let stops = |why: &str| {
        w.run(&w.home, ["--uninstall", "--yes"]).exits(1).says(why);
        assert_eq!(numbers(&instance), [1]);
    };
    let window = w.hold(&app, &[]);
    stops("in use");
    drop(window);
    let skill = write(instance.join("skills/own/SKILL.md"), "mine");
    stops("skills: not part of any conversation");
    remove(skill.parent().unwrap());
    write(state(&instance), r#"{"mcpServers": {"private": {}}}"#);
    stops("MCP servers");
    write(state(&instance), "{}");
    let in_the_way = write(w.base.join("projects"), "a file");
    stops("would be lost");
    remove(in_the_way);
    edit(record(&instance), |record| record["format"] = json!(3));
    stops("newer claudebox");
    edit(record(&instance), |record| record["format"] = json!(2));
    w.run(&w.home, ["--uninstall", "--yes"]).ok();
}

#[test]
fn of_a_store_that_shares_its_folder_only_our_files_go() {
    let mut w = World::new();
    let shared = w.folder("shared");
    let theirs =
        ["bin/tool", "tmp/scratch", "backups/photos.tar", "cache/x", "notes"].map(|it| write(shared.join(it), "x"));
    w.env.push(("CLAUDEBOX_HOME", shared.clone().into()));
    w.launch(&w.repo("app"));
    w.run(&w.home, ["--install-shim"]).ok();
    w.run(&w.home, ["--uninstall", "--yes"]).ok().prints("Kept ~/shared/notes");
    let left = walk(&shared).into_iter().filter(|path| !path.is_dir());
    assert_eq!(std::collections::BTreeSet::from_iter(left), theirs.into());
}

#[test]
fn what_two_instances_both_have_is_counted_once_before_and_after() {
    let w = World::new();
    let app = w.repo("app");
    let usual = live_in(&w, &app, &app);
    w.run(&app, ["--instance", "review", "--adopt", name(&usual)]).ok();
    talk(&w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &app, 1, &["more"]);
    let total = "1 conversation, 1 memory file, 1 prompt, 1 project setting\n";
    w.run(&w.home, ["--uninstall", "--yes"])
        .ok()
        .prints(&format!("To copy: {total}"))
        .prints(&format!("Copied: {total}"));
}

#[test]
fn a_server_whose_name_the_base_gives_to_another_stops_an_uninstall() {
    let w = World::new();
    let app = w.repo("app");
    let servers = |command: &str| json!({"mcpServers": {"db": {"command": command}}});
    let local = |command: &str| json!({"projects": {app.to_str().unwrap(): servers(command)}});
    w.config("[[project]]\npath = '~/app'\nisolate = ['mcp']");
    let instance = w.launch(&app);
    for shape in [&servers as &dyn Fn(&str) -> Value, &local] {
        write(w.base_state(), shape("shared").to_string());
        write(state(&instance), shape("own").to_string());
        w.run(&w.home, ["--uninstall", "--yes"]).exits(1).says("the MCP server db");
        assert!(read(state(&instance)).contains("own"));
    }
}

#[test]
fn an_uninstall_keeps_each_projects_named_task_list_and_files_a_moved_conversation_under_its_new_root() {
    let w = World::new();
    let [a, b] = ["a", "b"].map(|name| w.repo(name));
    for project in [&b, &a] {
        write(w.launch(project).join("tasks/main/1.json"), name(project));
    }
    let instance = w.launch(&a);
    talk(&instance, &a, 1, &["hello"]);
    relocate(&instance, &a, 1, &b);
    w.launch(&a);
    let renamed = rename(&b, w.home.join("c"));
    w.run(&w.home, ["--uninstall", "--yes"]).ok();
    let mut tasks: Vec<_> = entries(w.base.join("tasks/main")).iter().map(read).collect();
    tasks.sort();
    assert_eq!(tasks, ["a", "b"]);
    assert!(transcript(&w.base, &renamed, 1).exists());
}
