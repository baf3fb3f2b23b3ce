//! A launch that a release would have stopped, since another login would pay, still stops.

use super::*;

const RULE: &str = "[[project]]\npath = '~/clients'\naccount = 'work'\n";

/// Launches `clients/shop` under `config`, and moves it out of that folder. Returns its new root.
pub fn leave_the_rule(w: &World, config: &str) -> PathBuf {
    w.add_account("work");
    w.config(format!("{RULE}{config}"));
    let shop = w.repo("clients/shop");
    assert_eq!(w.run(&shop, NO_ARGS).call().var("CLAUDEBOX_ACCOUNT"), Some("work"));
    rename(shop, w.home.join("shop"))
}

#[track_caller]
fn assert_stops_until_told(w: &World, shop: &Path) {
    for args in [&[][..], &["--plain"], &[]] {
        w.run(shop, args).exits(2).says("--account");
    }
    for args in [&["--account", "default"][..], &[]] {
        assert_eq!(w.run(shop, args).call().var("CLAUDEBOX_ACCOUNT"), Some("default"));
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_project_that_left_its_accounts_rule_unseen() {
    for release in since("0.2.0") {
        let w = world_of(release);
        let shop = leave_the_rule(&w, "");
        upgrade(&w);
        assert_stops_until_told(&w, &shop);
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_project_that_a_release_has_stopped_already() {
    for release in since("0.3.0") {
        for config in ["", "scope = 'path'"] {
            let w = world_of(release);
            let shop = leave_the_rule(&w, config);
            w.run(&shop, NO_ARGS).exits(2);
            // An import follows the rename, and settles nothing.
            w.run(&shop, ["--import"]);
            w.run(&shop, NO_ARGS).exits(2);
            upgrade(&w);
            assert_stops_until_told(&w, &shop);
        }
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_project_that_was_restored_where_no_rule_names_its_account() {
    for release in since("0.3.0") {
        let old = world_of(release);
        let shop = rename(leave_the_rule(&old, ""), old.home.join("clients/shop"));
        talk(&old.launch(&shop), &shop, 1, &["hello"]);
        old.run(&old.home, ["--backup", "h.tgz"]).ok();
        for is_restored_by_the_release in [true, false] {
            let new = if is_restored_by_the_release { world_of(release) } else { World::new() };
            new.sh(&new.home, &format!("cp -a {}/clients .", old.home.display())).ok();
            new.command(&new.home, ["--restore"]).arg(old.home.join("h.tgz")).run().ok();
            upgrade(&new);
            assert_stops_until_told(&new, &new.home.join("clients/shop"));
        }
    }
}

/// No release noted which folder a rule named, so the rule cannot follow it.
#[test]
#[ignore = "needs the released binaries"]
fn a_rules_folder_that_is_renamed_before_its_first_launch_after_the_upgrade() {
    for release in since("0.2.0") {
        let w = world_of(release);
        rename(leave_the_rule(&w, ""), w.home.join("clients/shop"));
        upgrade(&w);
        w.launch(&w.repo("other"));
        let shop = rename(w.home.join("clients"), w.home.join("customers")).join("shop");
        w.run(&shop, NO_ARGS).exits(2).says("--account");
    }
}

#[test]
#[ignore = "needs the released binaries"]
fn a_project_that_never_had_a_rule_is_not_stopped() {
    for release in since("0.2.0") {
        let w = world_of(release);
        w.add_account("work");
        w.config(RULE);
        let hobby = w.repo("hobby");
        w.launch(&hobby);
        upgrade(&w);
        w.launch(&w.repo("other"));
        w.launch(&rename(hobby, w.home.join("renamed")));
    }
}
