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
    for (script, there) in [("mkdir own; mv acme/shop own", "own/shop"), ("mv acme/shop store", "store")] {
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
fn it_has_them_also_where_another_takes_its_path_and_is_launched_first() {
    let w = World::new();
    let shop = client(&w);
    let next = w.repo("acme/next");
    talk(&w.launch(&next), &next, 2, &["the rewrite"]);
    w.sh(&w.home, "mv acme/shop acme/legacy; mv acme/next acme/shop").ok();
    let instance = w.launch(&shop);
    let legacy = w.home.join("acme/legacy");
    assert_eq!(transcripts(&instance), [transcript(&instance, &legacy, 1), transcript(&instance, &shop, 2)]);
    assert_eq!(read(memory(&instance, &legacy)), "remembered");
}

#[test]
fn and_after_the_rules_folder_has_moved() {
    let w = World::new();
    client(&w);
    w.launch(&w.repo("acme/api"));
    w.sh(&w.home, "mkdir -p far/away; mv acme far/away").ok();
    w.config(CLIENT.replace("acme", "far/away/acme"));
    let acme = w.home.join("far/away/acme");
    w.launch(&acme.join("api"));
    let store = rename(acme.join("shop"), acme.join("store"));
    assert!(transcript(&w.launch(&store), &store, 1).exists());
}

#[test]
fn commands_know_of_a_rename_under_a_path_rule_before_any_launch() {
    let renamed = || {
        let w = World::new();
        let store = rename(client(&w), w.home.join("acme/store"));
        (w, store)
    };
    let (w, store) = renamed();
    assert_eq!(w.run(&w.home, ["--resume", &id(1)]).call().path("PWD"), store);

    let (w, store) = renamed();
    w.run(&w.home, ["--backup", "all.tgz"]).ok();
    remove(w.store.join("instances"));
    w.run(&w.home, ["--restore", "all.tgz"]).ok();
    assert!(transcript(&w.launch(&store), &store, 1).exists());

    let (w, _) = renamed();
    w.run(&w.home, ["--forget", "acme/store", "--yes"]).ok();
    assert_eq!(found(&w, &w.home, &[]).len(), 0);
}

#[test]
fn forget_tells_a_renamed_repository_from_the_one_that_took_its_path() {
    for (forgotten, left) in [("acme/shop", 2), ("acme/legacy", 1)] {
        let w = World::new();
        let shop = client(&w);
        talk(&w.run(&shop, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &shop, 2, &["a review"]);
        rename(shop, w.home.join("acme/legacy"));
        let shop = w.repo("acme/shop");
        let newcomers = talk(&w.launch(&shop), &shop, 3, &["the rewrite"]);
        w.run(&w.home, ["--forget", forgotten, "--yes"]).ok();
        assert_eq!((found(&w, &w.home, &[]).len(), newcomers.exists()), (left, left == 1), "{forgotten}");
    }
}

#[test]
fn a_path_rule_follows_its_own_folder_with_its_instance() {
    let w = World::new();
    let instance = w.launch(&client(&w));
    let shop = rename(w.home.join("acme"), w.home.join("acme-corp")).join("shop");
    assert_eq!(w.run(&shop, NO_ARGS).call().var("CLAUDEBOX_ACCOUNT"), Some("work"));
    assert_eq!(transcripts(&instance), [transcript(&instance, &shop, 1)]);
}

#[test]
fn a_repository_that_leaves_an_account_rule_within_a_path_rule_stops_and_no_other_does() {
    let moves = [
        ("mv src/acme/shop src; mv src/blog src/site", "src", "src/site", "src/shop"),
        ("mv src/acme/shop src; cd src/shop; claudebox --import", "src", "src/blog", "src/shop"),
        ("mv src/blog src/acme/shop .; git init -q src/acme/shop; cd src/acme/shop; claudebox", "src", "blog", "shop"),
    ];
    for (script, top, blog, shop) in moves {
        let w = World::new();
        w.add_account("work");
        let config = |top| {
            let account = "[[project]]\npath = '~/src/acme'\naccount = 'work'\n";
            w.config(format!("[[project]]\npath = '~/{top}'\nscope = 'path'\n{account}"));
        };
        config("src");
        w.launch(&w.repo("src/blog"));
        w.launch(&w.repo("src/acme/shop"));
        w.sh(&w.home, script).ok();
        config(top);
        w.launch(&w.home.join(blog));
        let shop = w.home.join(shop);
        w.run(&shop, ["--plain"]).exits(2).says("the account work");
        w.run(&shop, NO_ARGS).exits(2).says("the account work");
        w.run(&shop, ["--account", "default"]).ok();
        w.run(&shop, NO_ARGS).ok().quiet();
    }
}

#[test]
fn so_does_one_that_joins_a_path_rule_without_its_account() {
    let w = World::new();
    let shop = client(&w);
    w.config(format!("{CLIENT}[[project]]\npath = '~/own'\nscope = 'path'\n"));
    w.launch(&w.repo("own/blog"));
    w.run(&rename(shop, w.home.join("own/shop")), NO_ARGS).exits(2).says("the account work");
}

#[test]
fn so_does_a_worktree_with_an_instance_of_its_own_whose_repository_has_left_the_rule() {
    let scripts = ["mv acme/work/shop acme/store; git -C acme/store worktree repair", "mv acme/work/shop far/away"];
    for scope_at in ["~/", "~/acme"] {
        for script in scripts {
            let w = World::new();
            w.add_account("work");
            w.folder("far/away");
            let account = "[[project]]\npath = '~/acme/work'\naccount = 'work'\n";
            w.config(format!("[[project]]\npath = '{scope_at}'\nscope = 'worktree'\n{account}"));
            let tree = w.worktree(&w.repo("acme/work/shop"), "tree");
            w.launch(&tree);
            w.sh(&w.home, script).ok();
            w.run(&tree, NO_ARGS).exits(2).says("the account work");
        }
    }
}

#[test]
fn one_choice_serves_the_worktrees_that_are_added_later() {
    let w = World::new();
    w.add_account("work");
    w.config("[[project]]\npath = '~/'\nscope = 'worktree'\n[[project]]\npath = '~/acme'\naccount = 'work'\n");
    let shop = w.repo("acme/shop");
    w.launch(&w.worktree(&shop, "old"));
    let shop = rename(shop, w.home.join("shop"));
    w.run(&shop, NO_ARGS).exits(2).says("the account work");
    w.run(&shop, ["--account", "default"]).ok();
    w.run(&w.worktree(&shop, "new"), NO_ARGS).ok();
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
fn a_project_that_leaves_its_base_rule_behind_stops() {
    let w = World::new();
    let shop = leave_the_base(&w, "");
    w.run(&shop, NO_ARGS).exits(2).says("without the base");
    w.run(&shop, ["--account", "default"]).ok();
    w.run(&shop, NO_ARGS).ok().quiet();
}

/// `acme/shop` has conversation 1 on a base with a login, and is then moved out from under that rule.
fn leave_the_base(w: &World, other_rules: &str) -> PathBuf {
    w.config(format!("{other_rules}[[project]]\npath = '~/acme'\nbase = '~/.claude-work'\n"));
    write(w.home.join(".claude-work/.credentials.json"), "{}");
    let shop = w.repo("acme/shop");
    talk(&w.launch(&shop), &shop, 1, &["hello"]);
    rename(shop, w.home.join("other/shop"))
}

#[test]
fn it_still_stops_after_a_resume_on_that_base_and_with_the_variable_set() {
    let w = World::new();
    let shop = leave_the_base(&w, "");
    w.sh(&shop, "CLAUDE_CONFIG_DIR=~/own claudebox").exits(2).says("without the base");
    w.run(&w.home, ["--resume", &id(1)]).ok();
    w.run(&shop, NO_ARGS).exits(2).says("without the base");
}

#[test]
fn it_is_warned_where_a_rule_gives_another_base() {
    let w = World::new();
    let shop = leave_the_base(&w, "[[project]]\npath = '~/other'\nbase = '~/own'\n");
    w.run(&shop, NO_ARGS).ok().says("without the base");
    w.run(&shop, NO_ARGS).ok().quiet();
}

/// `wt/tree`, a worktree of `acme/shop` with an instance of its own, which has conversation 1.
fn outside_worktree(w: &World) -> PathBuf {
    w.add_account("work");
    w.config("[[project]]\npath = '~/acme'\nscope = 'worktree'\naccount = 'work'\n");
    let tree = w.worktree(&w.repo("acme/shop"), "wt/tree");
    talk(&w.launch(&tree), &tree, 1, &["hello"])
}

#[test]
fn gc_asks_git_where_a_worktree_with_an_instance_of_its_own_has_gone() {
    let w = World::new();
    let conversation = outside_worktree(&w);
    w.git(&w.home.join("acme/shop"), "worktree move ../../wt/tree ../fix");
    w.run(&w.home, ["--gc", "--now"]).ok();
    assert!(conversation.exists());
}

#[test]
fn such_a_worktree_goes_by_its_repositorys_rule_also_once_it_is_removed() {
    let w = World::new();
    let reply = json!({"id": "m", "model": "claude-sonnet-4-5", "role": "assistant", "usage": {"output_tokens": 7}});
    let reply = json!({"type": "assistant", "requestId": "r", "timestamp": "2026-01-01T00:00:00Z", "message": reply});
    append(&outside_worktree(&w), format!("{reply}\n"));
    w.run(&w.home, ["--usage", "--by", "rule"]).ok().prints("~/acme");
    w.git(&w.home.join("acme/shop"), "worktree remove ../../wt/tree");
    w.run(&w.home, ["--usage", "--by", "rule"]).ok().prints("~/acme");
    assert_eq!(w.run(&w.home, ["--resume", &id(1)]).call().var("CLAUDEBOX_ACCOUNT"), Some("work"));
}

#[test]
fn a_base_from_before_an_edit_of_the_config_troubles_no_rename_and_no_resume() {
    let w = World::new();
    let shop = w.repo("acme/shop");
    for (number, base) in [(1, ".claude"), (2, "first"), (3, "second")] {
        write(w.home.join(base).join(".credentials.json"), "{}");
        w.config(format!("[[project]]\npath = '~/acme'\nbase = '~/{base}'\n"));
        talk(&w.launch(&shop), &shop, number, &["hello"]);
    }
    let store = rename(shop, w.home.join("acme/store"));
    let said = w.run(&store, NO_ARGS).ok().err;
    assert!(!said.contains(" without "), "{said}");
    w.run(&store, ["--resume", &id(1)]).ok();
}

#[test]
fn a_path_rule_that_is_mended_wrongly_stops_the_launch() {
    let w = World::new();
    client(&w);
    w.sh(&w.home, "mv acme corp").ok();
    w.config(CLIENT.replace("acme", "crop"));
    w.run(&w.home.join("corp/shop"), NO_ARGS).exits(2).says("the account work");
}

#[test]
fn forget_spares_the_original_of_a_repository_that_had_the_path_earlier() {
    let w = World::new();
    w.config("[[project]]\npath = '~/src'\nscope = 'path'\n");
    let new = w.repo("src/new");
    let original = talk(&w.base, &new, 1, &["alpha's"]);
    w.launch(&new);
    w.launch(&rename(&new, w.home.join("src/alpha")));
    let betas = talk(&w.launch(&w.repo("src/new")), &new, 2, &["beta's"]);
    rename(new, w.home.join("src/beta"));
    w.run(&w.home, ["--forget", "src/beta", "--yes"]).ok();
    assert!(original.exists());
    assert!(!betas.exists());
}
