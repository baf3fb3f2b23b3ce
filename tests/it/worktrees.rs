//! The folder in which a resumed or forked conversation goes on.

use crate::accounts::begun_by_work;
use crate::support::history::*;
use crate::support::*;

/// What the launch said, and where Claude started.
fn resume(w: &World, cwd: &Path, more: &[&str]) -> (String, PathBuf) {
    let run = w.command(cwd, ["--resume", &id(1)]).args(more).env("THEN", "pwd -P").run().ok();
    (run.err.clone(), run.out.trim_end().into())
}

/// Conversation 1 as Claude leaves it after `-w feat`, `/exit` and "Keep worktree". Returns the worktree.
fn keep_a_worktree(w: &World, app: &Path) -> PathBuf {
    let tree = w.worktree(app, "app/.claude/worktrees/feat");
    let instance = w.launch(app);
    let state = |session: Value| format!("{}\n", json!({"type": "worktree-state", "worktreeSession": session}));
    append(&transcript(&instance, &tree, 1), state(json!({"worktreePath": tree})));
    talk(&instance, &tree, 1, &["hello"]);
    append(&relocate(&instance, &tree, 1, app), state(Value::Null));
    tree
}

#[test]
fn a_conversation_goes_back_into_its_kept_worktree_until_it_has_gone_on_outside() {
    let w = World::new();
    let app = w.repo("app");
    let tree = keep_a_worktree(&w, &app);
    let said = "claudebox: this conversation ran in the worktree ~/app/.claude/worktrees/feat; starting there\n";
    for cwd in [&app, &w.home] {
        assert_eq!(resume(&w, cwd, &["-p"]), (said.into(), tree.clone()));
        assert_eq!(resume(&w, cwd, &[]), (said.into(), app.clone()));
        assert_eq!(w.run(cwd, ["--resume", &id(1)]).call().args, ["--worktree=feat", "--resume", &id(1)]);
    }
    assert_eq!(resume(&w, &tree, &[]), (String::new(), tree));
    for args in [&["--fork-session"][..], &["-w", "other"]] {
        assert_eq!(resume(&w, &app, args), (String::new(), app.clone()));
    }

    let app = rename(app, w.home.join("renamed"));
    assert_eq!(resume(&w, &app, &[]).1, app.join(".claude/worktrees/feat"));
    talk(&w.launch(&app), &app, 1, &["in the main checkout"]);
    assert_eq!(resume(&w, &app, &[]), (String::new(), app));
}

#[test]
fn claude_prints_its_own_exit_hint_where_that_leads_to_the_same_instance() {
    let w = World::new();
    let app = w.repo("app");
    w.run(&app, ["--install-shim"]).ok();
    let path = format!("{}:{}:/usr/bin:/bin", w.store.join("bin").display(), w.bin.display());
    for (args, hint) in [(&[][..], None), (&["--instance", "x"], Some("claudebox --instance x"))] {
        let call = w.command(&app, args).env("PATH", &path).run().call();
        assert_eq!(call.var("CLAUDE_CODE_RESUME_HINT_COMMAND"), hint);
    }
}

#[test]
fn a_worktree_that_is_gone_is_named() {
    for name in ["app/.claude/worktrees/feat", "app-oauth"] {
        let w = World::new();
        let app = w.repo("app");
        if name == "app-oauth" {
            let tree = w.worktree(&app, name);
            talk(&w.launch(&tree), &tree, 1, &["hello"]);
        } else {
            keep_a_worktree(&w, &app);
        }
        w.git(&app, &format!("worktree remove ../{name}"));
        let said = format!("claudebox: this conversation's worktree ~/{name} is gone; starting in ~/app\n");
        for cwd in [&w.home, &app] {
            assert_eq!(resume(&w, cwd, &[]), (said.clone(), app.clone()));
        }
    }
}

#[test]
fn a_fork_runs_where_it_was_typed_on_a_copy_that_names_this_projects_memory() {
    let (w, app, original) = begun_by_work();
    let output = original.with_extension("").join("tool-results/long.txt");
    let prompt = json!({"systemPrompt": memory(&w.launch(&app), &app), "savedTo": output});
    append(&original, format!("{}\n", json!({"type": "attachment", "attachment": prompt})));
    let before = read(&original);
    let clone = w.repo("clone");
    assert_eq!(resume(&w, &clone, &["--fork-session"]).1, clone);

    let call = w.run(&clone, ["--resume", &id(1), "--fork-session"]).call();
    let instance = call.path("CLAUDE_CONFIG_DIR");
    assert_eq!(call.var("CLAUDEBOX_ACCOUNT"), Some("work"));
    let copy = call.path("CLAUDEBOX_WINDOW_DIR").join(id(1) + ".jsonl");
    assert!(call.args.contains(&copy.clone().into()));
    assert!(read(&copy).contains(memory(&instance, &clone).to_str().unwrap()));
    assert!(read(&copy).contains(output.to_str().unwrap()));
    assert_eq!((w.launch(&clone), read(&original)), (instance.clone(), before));
    assert!(!copy.exists() && transcripts(&instance).is_empty());
    assert_eq!(resume(&w, &clone, &[]).1, app);
}
