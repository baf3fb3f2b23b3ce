//! Renames and restores under a rule with `scope` or `base`.

use crate::support::history::*;
use crate::support::*;

const CLIENT: &str = "[[project]]\npath = '~/acme'\nscope = 'path'\naccount = 'work'\n";

/// `acme/shop`, with conversation 1 and a memory in the instance for all of `acme`.
fn client(w: &World) -> PathBuf {
    w.add_account("work");
    w.config(CLIENT);
    let shop = w.repo("acme/shop");
    let instance = w.launch(&shop);
    talk(&instance, &shop, 1, &["hello"]);
    write(memory(&instance, &shop), "remembered");
    shop
}

#[test]
fn a_repository_that_leaves_its_path_rule_behind_stops_before_another_login() {
    for (script, there) in [("mv acme acme-corp", "acme-corp/shop"), ("mv acme/shop store", "store")] {
        let w = World::new();
        client(&w);
        w.sh(&w.home, script).ok();
        w.run(&w.home.join(there), NO_ARGS).exits(2).says("the account work");
        w.run(&w.home.join(there), ["--account", "default"]).ok();
        w.run(&w.home.join(there), NO_ARGS).ok().quiet();
    }
}

#[test]
fn so_does_one_that_is_restored_without_the_rule_but_not_one_whose_rule_was_taken_out() {
    let w = World::new();
    let shop = client(&w);
    w.run(&w.home, ["--backup", "all.tgz"]).ok();
    w.config("");
    w.run(&shop, NO_ARGS).ok().says("--adopt");
    remove(&w.store);
    w.run(&w.home, ["--restore", "all.tgz"]).ok();
    w.run(&shop, NO_ARGS).exits(2).says("the account work");
}

#[test]
fn a_repository_that_is_renamed_under_a_path_rule_has_its_history_and_memory() {
    let w = World::new();
    let shop = client(&w);
    let api = w.repo("acme/api");
    let store = rename(shop, w.home.join("acme/store"));
    w.launch(&api);
    let instance = w.launch(&store);
    assert_eq!(transcripts(&instance), [transcript(&instance, &store, 1)]);
    assert_eq!(read(memory(&instance, &store)), "remembered");
}

#[test]
fn a_repository_that_is_moved_under_a_path_rule_is_offered_its_history_once() {
    let w = World::new();
    client(&w);
    let spike = w.repo("spike");
    let old = w.launch(&spike);
    talk(&old, &spike, 2, &["a spike"]);
    write(memory(&old, &spike), "of the spike");
    let spike = rename(spike, w.home.join("acme/spike"));
    w.run(&spike, NO_ARGS).says(&format!("--adopt {}", name(&old)));
    w.run(&spike, NO_ARGS).ok().quiet();
    w.run(&spike, ["--gc"]).ok().prints("its folder now belongs to");
    w.run(&spike, ["--adopt", name(&old)]).ok();
    let instance = w.launch(&spike);
    assert!(transcript(&instance, &spike, 2).exists());
    assert_eq!(read(memory(&instance, &spike)), "of the spike");
}

#[test]
fn a_worktree_with_an_instance_of_its_own_has_its_memory_after_the_repository_is_renamed() {
    for (script, repo, tree) in
        [("mv src/app src/shop", "src/shop", "src/tree"), ("mv src code", "code/app", "code/tree")]
    {
        let w = World::new();
        w.config("[[project]]\npath = '~/'\nscope = 'worktree'\n");
        let app = w.repo("src/app");
        write(memory(&w.launch(&w.worktree(&app, "src/tree")), &app), "remembered");
        w.sh(&w.home, &format!("{script}; git -C {repo} worktree repair ~/{tree}")).ok();
        assert_eq!(read(memory(&w.launch(&w.home.join(tree)), &w.home.join(repo))), "remembered");
    }
}

#[test]
fn the_end_of_a_worktree_scope_offers_the_worktrees_history() {
    let w = World::new();
    w.config("[[project]]\npath = '~/app'\nscope = 'worktree'\n");
    let app = w.repo("app");
    w.launch(&app);
    let own = w.launch(&w.worktree(&app, "tree"));
    w.config("");
    w.run(&app, NO_ARGS).says(&format!("--adopt {}", name(&own)));
    w.run(&app, NO_ARGS).ok().quiet();
}

#[test]
fn a_project_that_leaves_its_base_rule_behind_stops_if_that_base_has_a_login() {
    for (has_login, code) in [(true, 2), (false, 0)] {
        let w = World::new();
        w.config("[[project]]\npath = '~/acme'\nbase = '~/.claude-work'\n");
        if has_login {
            write(w.home.join(".claude-work/.credentials.json"), "{}");
        }
        w.launch(&w.repo("acme/shop"));
        let shop = rename(w.home.join("acme"), w.home.join("acme-corp")).join("shop");
        w.run(&shop, NO_ARGS).exits(code).says("this does not hold: the base");
        w.run(&shop, ["--account", "default"]).ok();
        w.run(&shop, NO_ARGS).ok().quiet();
    }
}
