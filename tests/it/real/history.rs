//! History that Claude itself wrote.

use super::*;
use crate::support::history::{history_in, id, transcripts};

#[test]
#[ignore = "needs Claude Code"]
fn a_conversation_resumes_from_anywhere_even_when_its_folder_is_gone() {
    let w = Real::new();
    let app = w.repo("app");
    w.ask(&app, &["-p", "in main", "--session-id", &id(1)]);
    assert!(w.ask(&w.worktree(&app, "linked"), &["-p", "ping", "--resume", &id(1)]).contains("in main"));
    let sent = w.ask(&w.repo("other"), &["-p", &bash("pwd"), "--resume", &id(1), "--allowedTools=Bash"]);
    assert!(sent.contains("in main"));
    assert!(w.tool_result().contains(app.to_str().unwrap()));
    assert!(!w.instance(&w.home.join("other")).exists());

    w.ask_plain(&w.folder("gone"), &["-p", "only in the base", "--session-id", &id(2)]);
    ["gone", "app", "linked"].into_iter().for_each(|name| remove(w.home.join(name)));
    for (number, said) in [(1, "in main"), (2, "only in the base")] {
        assert!(w.ask(&w.home, &["-p", "ping", "--resume", &id(number)]).contains(said));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_moved_conversation_goes_on_in_its_new_project_and_can_be_erased() {
    let w = Real::new();
    let wrong = w.repo("wrong");
    let right = w.repo("right");
    w.ask_plain(&wrong, &["-p", "begun here", "--session-id", &id(1)]);
    w.ask(&wrong, &["-p", &bash("touch work"), "--session-id", &id(2), "-w", "tree", "--allowedTools=Bash"]);
    w.ask(&right, &["-p", "later than both"]);

    for (number, said) in [(1, "begun here"), (2, "touch work")] {
        w.run(&w.home, ["--move", &id(number), "right"]).ok();
        let sent = w.ask(&right, &["-p", &bash("pwd"), "--continue", "--allowedTools=Bash"]);
        assert!(sent.contains(said));
        assert!(w.tool_result().contains(right.to_str().unwrap()), "{}", w.tool_result());
    }
    w.run(&wrong, ["--import"]).ok();
    assert!(!w.ask(&wrong, &["-p", "ping", "--continue"]).contains("begun here"));

    w.run(&w.home, ["--forget", "--conversation", &id(1), "--yes"]).ok();
    let holds_it =
        |file: &PathBuf| String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).contains("begun here");
    assert_eq!(Vec::from_iter(walk(&w.home).into_iter().filter(holds_it)), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs Claude Code"]
fn projects_whose_folder_names_collide_share_no_memory() {
    let w = Real::new();
    let dash = w.repo("a-b");
    let underscore = w.repo("a_b");
    write(memory_folder(&w.ask(&dash, &["-p", "ping"])).join("MEMORY.md"), "mark_memory");
    assert!(w.ask(&dash, &["-p", "ping"]).contains("mark_memory"));
    assert!(!w.ask(&underscore, &["-p", "ping"]).contains("mark_memory"));
}

#[test]
#[ignore = "needs Claude Code"]
fn continue_works_after_the_switch_and_after_the_switch_back() {
    let w = Real::new();
    let app = w.repo("my-app");
    let places = [app.clone(), mkdir(app.join("sub")), w.worktree(&app, "linked")];
    write(memory_folder(&w.ask_plain(&app, &["-p", "older"])).join("MEMORY.md"), "mark_memory");
    places.iter().for_each(|cwd| _ = w.ask_plain(cwd, &["-p", &format!("said in {}", name(cwd))]));
    for stranger in ["my-app-2", "my-app/nested"] {
        w.ask_plain(&w.repo(stranger), &["-p", "a stranger"]);
    }
    let before = history_in(&w.base);

    for cwd in &places {
        let sent = w.ask(cwd, &["-c", "-p", "through claudebox"]);
        assert!(sent.contains(&format!("said in {}", name(cwd))));
        assert!(memory_folder(&sent).starts_with(w.instance(&app)));
    }
    assert!(w.ask(&app, &["-p", "the latest"]).contains("mark_memory"));
    assert_eq!(history_in(&w.base), before);
    assert_eq!(transcripts(&w.instance(&app)).len(), 5);

    w.run(&app, ["--export"]).ok().quiet();
    w.run(&app, ["--export"]).ok().prints("nothing new");
    w.run(&app, ["--import"]).ok().prints("nothing new");
    let sent = w.ask_plain(&app, &["-c", "-p", "ping"]);
    assert!(sent.contains("the latest"));
    assert!(memory_folder(&sent).starts_with(w.base.join("projects")));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_submodule_and_a_hub_keep_their_memory_and_local_servers() {
    let w = Real::new();
    let checkout = w.submodule();
    for cwd in [w.worktree(&checkout, "linked"), checkout, w.hub(), w.home.join("hub")] {
        let mark = format!("mark_{}", name(&cwd));
        write(memory_folder(&w.ask_plain(&cwd, &["-p", "ping"])).join("MEMORY.md"), &mark);
        w.plain(&cwd, &["mcp", "add", &mark, "--", "cat", "/dev/null"]).run().ok();
        assert!(w.ask(&cwd, &["-p", "ping"]).contains(&mark));
        w.run(&cwd, ["mcp", "list"]).ok().prints(&mark);
        remove(&w.store);
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_project_keeps_everything_through_renames_and_adoption() {
    let w = Real::new();
    let mut app = w.repo("app");
    write(memory_folder(&w.ask(&app, &["-p", "before the move"])).join("MEMORY.md"), "mark_memory");
    w.run(&app, "mcp add local -- cat /dev/null".split(' ')).ok();
    let arrived = |app: &Path| {
        let sent = w.ask(app, &["-c", "-p", "ping"]);
        assert!(sent.contains("before the move"));
        assert_eq!(read(memory_folder(&sent).join("MEMORY.md")), "mark_memory");
        assert!(memory_folder(&sent).starts_with(w.instance(app)));
        w.run(app, ["mcp", "list"]).ok().prints("local:");
    };
    for name in ["renamed".to_owned(), format!("{0}/{0}/größe-🦀", "long".repeat(30))] {
        app = rename(app, w.home.join(name));
        w.gc(&[]);
        arrived(&app);
        assert!(w.ask(&app, &["--no-session-persistence", "-p", "ping"]).contains("mark_memory"));
    }
    w.program(w.bin.join("cp"), &w.home).arg("-a").arg(&app).arg("copy").run().ok();
    let copy = w.home.join("copy");
    assert!(!w.ask(&copy, &["--no-session-persistence", "-c", "-p", "ping"]).contains("before the move"));
    w.command(&copy, ["--adopt"]).arg(&app).run().ok();
    arrived(&copy);
}

#[test]
#[ignore = "needs Claude Code"]
fn where_both_sides_went_on_both_conversations_resume() {
    let w = Real::new();
    let app = w.repo("app");
    w.ask_plain(&app, &["-p", "start", "--session-id", &id(1)]);
    w.ask(&app, &["-c", "-p", "in the instance"]);
    w.ask_plain(&app, &["-c", "-p", "in the base"]);
    let told = w.run(&app, ["--import"]).ok().err;
    w.run(&app, ["--import"]).ok().prints("nothing new");
    for (id, said) in [(&*id(1), "in the instance"), (told.split_whitespace().last().unwrap(), "in the base")] {
        assert!(w.ask(&app, &["-p", "ping", "--resume", id]).contains(said));
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn purge_leaves_nothing_that_claude_wrote_and_uninstall_leaves_the_rest_to_plain_claude() {
    let w = Real::new();
    let secret = w.repo("secret");
    let app = w.repo("app");
    w.ask_plain(&secret, &["-p", &bash("echo mark_secret"), "--allowedTools=Bash", "--debug"]);
    w.ask(&secret, &["-c", "-p", "mark_secret"]);
    w.ask(&app, &["-p", "mark_kept"]);
    w.run(&app, ["purge", "-y", "../secret"]).ok();
    let left: Vec<_> = contents(&w.home).into_keys().filter(|file| read(file).contains("mark_secret")).collect();
    assert!(left.is_empty(), "{left:?}");

    // Each flag of Claude's own purge has to be one of ours.
    let help = ["project", "purge", "--help"];
    let ours = w.run(&app, help).ok().out;
    let claudes = w.plain(&app, &help).run().ok().out;
    let words = claudes.lines().filter(|line| line.starts_with("  -")).flat_map(|line| line.split([' ', ',']));
    let flags: Vec<_> = words.filter(|word| word.starts_with('-')).collect();
    assert!(flags.contains(&"--dry-run"), "{claudes}");
    assert!(flags.iter().all(|flag| ours.contains(flag)), "{claudes}");

    w.run(&app, ["--uninstall", "--yes"]).ok();
    assert!(w.ask_plain(&app, &["-c", "-p", "ping"]).contains("mark_kept"));
    assert!(!w.store.exists());
}
