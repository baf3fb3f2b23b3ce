//! A worktree whose repository has been renamed, before `git worktree repair`.

use crate::support::history::*;
use crate::support::*;

#[test]
fn it_stays_its_repositorys_through_the_repair() {
    let layouts = [
        ("wt/tree", "mv src/app src/shop", "src/shop", "wt/tree"),
        ("src/tree", "mv src code", "code/app", "code/tree"),
        ("src/app/nested/tree", "mkdir -p far/away; mv src/app far/away", "far/away/app", "far/away/app/nested/tree"),
    ];
    for (tree, script, repo, tree_now) in layouts {
        let w = World::new();
        let tree = w.worktree(&w.repo("src/app"), tree);
        talk(&w.launch(&tree), &tree, 1, &["before"]);
        w.sh(&w.home, script).ok();
        let [repo, tree] = [repo, tree_now].map(|path| w.home.join(path));
        let run = w.run(&tree, NO_ARGS).says("git cannot use this worktree");
        let repair = run.err.lines().find_map(|line| line.strip_prefix("  hint: git -C")).unwrap().to_owned();
        let instance = run.call().path("CLAUDE_CONFIG_DIR");
        talk(&instance, &tree, 2, &["meanwhile"]);
        w.sh(&w.home, &format!("git -C{repair}")).ok();
        w.run(&tree, NO_ARGS).ok().quiet();
        assert_eq!(w.launch(&repo), instance, "{script}");
        assert_eq!([1, 2].map(|number| transcript(&instance, &tree, number).exists()), [true; 2], "{script}");
    }
}

#[test]
fn a_launch_in_its_repository_does_not_forget_it() {
    let moves = [
        ("mv src/app src/shop; mv src/tree src/shop-tree; cd src/shop; claudebox", "src/shop", "src/shop-tree"),
        ("mv src code; (cd code/app; claudebox; claudebox); mv code dev; cd dev/app; claudebox", "dev/app", "dev/tree"),
    ];
    for (script, repo, tree_now) in moves {
        let w = World::new();
        let tree = w.worktree(&w.repo("src/app"), "src/tree");
        talk(&w.launch(&tree), &tree, 1, &["before"]);
        w.sh(&w.home, &format!("({script}); git -C {repo} worktree repair ~/{tree_now}")).ok();
        let tree = w.home.join(tree_now);
        assert!(transcript(&w.launch(&tree), &tree, 1).exists(), "{script}");
    }
}

#[test]
fn it_joins_no_copy_of_its_repository_and_no_stranger() {
    let w = World::new();
    let tree = w.worktree(&w.repo("app"), "tree");
    w.worktree(&w.repo("stranger"), "other/tree");
    w.sh(&w.home, "sleep .05; cp -a app copy; rm -rf app other").ok();
    assert_eq!(w.run(&tree, NO_ARGS).says("a project of its own").call().path("CLAUDEBOX_ROOT"), tree);
}

#[test]
fn it_never_runs_under_another_login() {
    let scripts =
        [("mv acme/app acme/shop", Some("work")), ("mv acme acme-corp", Some("work")), ("mv acme/app far/away", None)];
    for (script, account) in scripts {
        let w = World::new();
        w.add_account("work");
        w.folder("far/away");
        w.config("[[project]]\npath = '~/acme'\naccount = 'work'\n");
        let tree = w.worktree(&w.repo("acme/app"), "tree");
        w.launch(&tree);
        w.sh(&w.home, script).ok();
        let run = w.run(&tree, NO_ARGS);
        match account {
            Some(_) => assert_eq!(run.call().var("CLAUDEBOX_ACCOUNT"), account),
            None => _ = run.exits(2).says("the account work"),
        }
    }
}

#[test]
fn nor_does_one_that_git_has_lost_for_good() {
    let w = World::new();
    w.add_account("work");
    w.config("[[project]]\npath = '~/acme'\naccount = 'work'\n");
    let app = w.repo("acme/app");
    let tree = w.worktree(&app, "tree");
    w.launch(&tree);
    remove(app.join(".git/worktrees"));
    w.launch(&app);
    w.run(&tree, NO_ARGS).exits(2).says("the account work");
}

#[test]
fn one_that_is_set_aside_leaves_its_history_to_the_worktree_that_replaces_it() {
    for replace in ["git -C app worktree prune; git -C app worktree add -q --detach ../tree", "cp -a aside tree"] {
        let w = World::new();
        let tree = w.worktree(&w.repo("app"), "tree");
        let conversation = talk(&w.launch(&tree), &tree, 1, &["before"]);
        w.sh(&w.home, &format!("mv tree aside; {replace}")).ok();
        assert_eq!(transcripts(&w.launch(&tree)), [conversation], "{replace}");
    }
}
