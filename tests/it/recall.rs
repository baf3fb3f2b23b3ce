//! What commands see inside a window that has the guard or `recall`.

use crate::support::history::{id, talk};
use crate::support::*;

const RULES: &str = "[[project]]\npath = '~/rival'\nenv = { A = 'b' }\n[[project]]\npath = '~/acme'\n";

/// Each project has a conversation in its instance and one that only the base holds. Returns `acme/shop`.
fn clients(w: &World, keys: &str) -> PathBuf {
    w.config(format!("{RULES}{keys}"));
    for (number, name) in [(1, "acme/shop"), (2, "acme/api"), (3, "rival")] {
        let dir = w.repo(name);
        talk(&w.launch(&dir), &dir, number, &[&format!("decided in {name}")]);
        talk(&w.base, &dir, 10 + number, &[&format!("decided before {name}")]);
    }
    w.home.join("acme/shop")
}

/// Runs a shell line as a window's Claude would.
fn inside(w: &World, cwd: &Path, line: &str) -> Run {
    w.command(cwd, NO_ARGS).env("THEN", line).run()
}

fn found(w: &World, cwd: &Path, line: &str) -> Vec<u32> {
    let rows: Vec<Value> = serde_json::from_str(&inside(w, cwd, &format!("{line} --json")).out).unwrap();
    let mut numbers: Vec<_> = rows.iter().map(|row| row["id"].as_str().unwrap()[..8].parse().unwrap()).collect();
    numbers.sort();
    numbers
}

#[test]
fn every_command_in_a_guarded_window_says_so_and_shows_and_changes_nothing_of_the_others() {
    let w = World::new();
    let shop = clients(&w, "guard = true");
    let rival = w.home.join("rival");
    let removed = w.repo("rival/removed");
    w.launch(&removed);
    w.run(&removed, ["--remove"]).ok();
    let window = w.hold(&rival, &[]);
    let before = history::history_in(&window.instance);
    let without_store =
        ["--account", "--instance", "--temp", "--exec", "--help", "--version", "--generate", "--shell-init"];
    for mode in w.modes().iter().filter(|mode| !without_store.contains(&mode.as_str())) {
        let args = match mode.as_str() {
            "--show" | "--move" => id(3),
            "--backup" | "--restore" => "~/all.tar.gz".into(),
            "--adopt" | "--forget" => "~/rival".into(),
            _ => String::new(),
        };
        let run = inside(&w, &shop, &format!("claudebox {mode} {args}")).says("this window sees only ");
        for hidden in ["rival", "api", name(&window.instance)] {
            assert!(!run.to_string().contains(hidden), "{mode}: {run}");
        }
    }
    assert_eq!(history::history_in(&window.instance), before);
    let packed = w.sh(&w.home, "tar xzOf all.tar.gz").prints("decided in acme/shop").prints("decided before acme/shop");
    assert!(!packed.out.contains("rival"), "{packed}");
    assert!(!packed.out.contains("acme/api"), "{packed}");
    inside(&w, &shop, "claudebox --backup ~/all.tar.gz")
        .exits(2)
        .says("may hold projects that this window does not see");
    inside(&w, &shop, "claudebox --backup ~/all.tar.gz .").ok();
    inside(&w, &shop, "claudebox purge --all --yes").exits(2).says("purge needs to see them all");
    inside(&w, &shop, "claudebox --windows").ok().prints("~/acme/shop").prints("1 window");
    inside(&w, &shop, "claudebox --list").ok().prints("1 instance");
}

#[test]
fn no_path_folder_or_id_widens_what_a_guarded_window_sees() {
    let w = World::new();
    let shop = clients(&w, "guard = true");
    let nested = w.repo("acme/shop/vendor");
    talk(&w.base, &nested, 20, &["decided in a nested repository"]);
    for line in ["claudebox --find", "claudebox --find --under ~", "cd ~/rival; claudebox --find decided"] {
        assert_eq!(found(&w, &shop, line), [1, 11], "{line}");
    }
    assert_eq!(found(&w, &shop, "cd ~/rival; claudebox --find --here"), [0; 0]);
    for line in ["--find --under ~/rival", "--usage ~/rival", "--list ~/acme/api", "--backup ~/x ~/rival"] {
        inside(&w, &shop, &format!("claudebox {line}")).exits(1).says("this window sees no project at");
    }
    inside(&w, &shop, "cd ~/rival; claudebox --doctor").exits(1).says("sees no project at ~/rival");
    inside(&w, &shop, &format!("claudebox --show {}", id(13))).exits(1).says("no conversation has the id");
    for words in ["line -- --show ''", "line -- --resume ''", "line -- --remove ''"] {
        let offered = inside(&w, &shop, &format!("cd ~/rival; claudebox --complete {words}")).ok().prints("shop");
        assert!(!offered.out.contains("rival"), "{offered}");
    }
    assert_eq!(found(&w, &w.home.join("rival"), "claudebox --find").len(), 7);
}

#[test]
fn a_conversation_that_was_moved_to_another_client_is_not_seen_in_the_base() {
    let w = World::new();
    let shop = clients(&w, "guard = true");
    w.run(&w.home.join("rival"), ["--move", &id(11)]).ok();
    assert_eq!(found(&w, &shop, "claudebox --find"), [1]);
}

#[test]
fn a_launch_inside_a_guarded_window_stays_in_its_project_and_stays_confined() {
    let w = World::new();
    let shop = clients(&w, "guard = true");
    let resumes = [3, 13].map(|number| format!("claudebox --resume {}", id(number)));
    let others = ["cd ~/rival; claudebox -c", "cd ../api; claudebox --exec true", "cd ~/rival; claudebox --info"];
    for line in others.into_iter().chain(resumes.iter().map(String::as_str)) {
        let refused = inside(&w, &shop, line).exits(2).says("would reach another project's history");
        assert!(!refused.err.contains("rival"), "{refused}");
    }
    inside(&w, &shop, "claudebox --plain").exits(2).says("would reach your ordinary config");
    inside(&w, &shop, &format!("claudebox --resume {}", id(1))).ok().quiet();
    inside(&w, &shop, "cd; claudebox --version").ok();
    assert_eq!(found(&w, &shop, "claudebox --temp --exec claudebox --find"), [1, 11]);
    assert_eq!(found(&w, &shop, "CLAUDEBOX_CONFIG=/dev/null claudebox --exec claudebox --find"), [1, 11]);
}

#[test]
fn recall_sees_the_projects_under_its_rule_with_or_without_the_guard() {
    for guard in [false, true] {
        let w = World::new();
        let shop = clients(&w, &format!("recall = true\nguard = {guard}"));
        assert_eq!(found(&w, &shop, "claudebox --find decided"), [1, 2, 11, 12]);
        assert_eq!(found(&w, &shop, "claudebox --find --under ~"), [1, 2, 11, 12]);
        assert_eq!(found(&w, &shop, "claudebox --find --under ../api"), [2, 12]);
        inside(&w, &shop, "claudebox --list").says("sees only the projects under ~/acme").prints("2 instances");
        inside(&w, &shop, "cd ../api; claudebox").ok();
        inside(&w, &shop, "cd ~/rival; claudebox").exits(2);
    }
}

#[test]
fn a_deeper_rule_can_take_recall_away() {
    let w = World::new();
    let shop = clients(&w, "recall = true\nguard = true\n[[project]]\npath = '~/acme/api'\nrecall = false");
    assert_eq!(found(&w, &w.home.join("acme/api"), "claudebox --find"), [2, 12]);
    assert_eq!(found(&w, &shop, "cd ../api; claudebox --exec claudebox --find"), [2, 12]);
    assert_eq!(w.run(&w.home.join("acme/api"), NO_ARGS).call().var("CLAUDE_CODE_PLUGIN_DIRS"), None);
}

#[test]
fn the_skill_is_a_plugin_that_info_shows_and_a_policy_can_defeat() {
    let w = World::new();
    let shop = clients(&w, "recall = true");
    let plugin = w.run(&shop, NO_ARGS).quiet().call().path("CLAUDE_CODE_PLUGIN_DIRS");
    assert!(read(plugin.join("skills/recall/SKILL.md")).contains("name: recall"));
    w.run(&shop, ["--info"])
        .prints("recall    on (from the rule for ~/acme, line 5)")
        .prints("holds     the recall skill, as claudebox:recall, for the projects under ~/acme");
    w.run(&shop, ["--plain"]).ok().says("without the recall skill");

    let policy = w.base.join("remote-settings.json");
    write(&policy, r#"{"allowManagedPermissionRulesOnly": true}"#);
    w.run(&shop, NO_ARGS).ok().says("without the permission to use recall unasked");
    write(&policy, r#"{"disableSideloadFlags": true}"#);
    let call = w.run(&shop, NO_ARGS).says("without the recall skill").call();
    assert_eq!(call.var("CLAUDE_CODE_PLUGIN_DIRS"), None);
    assert_eq!(found(&w, &shop, "claudebox --find"), [1, 2, 11, 12]);
}

#[test]
fn with_recall_the_output_is_cut_to_size_and_the_rest_can_be_had() {
    let w = World::new();
    let shop = clients(&w, "recall = true");
    let instance = w.launch(&shop);
    (100..130).for_each(|number| _ = talk(&instance, &shop, number, &["decided again"]));
    let table = inside(&w, &shop, "claudebox --find decided").says("these are the latest 20");
    assert_eq!(table.out.lines().count(), 21);
    assert_eq!(found(&w, &shop, "claudebox --find decided").len(), 34);

    talk(&instance, &shop, 50, &[&"é".repeat(20_000)]);
    let show = format!("claudebox --show {}", id(50));
    inside(&w, &shop, &show).says("page 1 of 3; --page 2 gives the next");
    let pages = [1, 2, 3].map(|page| inside(&w, &shop, &format!("{show} --page {page}")).ok().out);
    assert!(pages.iter().all(|page| page.len() < 16_100));
    assert_eq!(pages.concat().replace('\n', ""), w.run(&shop, ["--show", &id(50)]).out.replace('\n', ""));
    inside(&w, &shop, &format!("{show} --page 4")).exits(1).says("it has 3 pages");
}

#[test]
fn a_guarded_window_sees_nothing_of_the_project_that_had_its_path_nor_the_set_up() {
    let w = World::new();
    w.config("[[project]]\npath = '~/site'\nguard = true");
    let site = w.repo("site");
    talk(&w.base, &site, 1, &["of the earlier project"]);
    w.launch(&site);
    w.launch(&rename(&site, w.home.join("earlier")));
    talk(&w.launch(&w.repo("site")), &site, 2, &["of this one"]);
    assert_eq!(found(&w, &site, "claudebox --find"), [2]);
    inside(&w, &site, "claudebox --backup all.tgz --setup").exits(2).says("other projects' rules");
}
