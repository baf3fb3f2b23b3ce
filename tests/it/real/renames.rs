//! What Claude needs of a renamed project, while another project is at its old path. Rewind is in `terminal.rs`.

use super::*;
use crate::support::history::{id, transcripts};

#[test]
#[ignore = "needs Claude Code"]
fn a_conversation_in_claudes_own_worktree_enters_it_again() {
    let w = Real::new();
    let app = w.repo("app");
    let begin = |app: &Path, number| {
        w.ask(app, &["-p", &bash("touch work"), "--session-id", &id(number), "-w", "tree", "--allowedTools=Bash"]);
    };
    begin(&app, 1);
    let moved = rename(&app, w.home.join("moved"));
    w.git(&moved, "worktree repair .claude/worktrees/tree");
    let stranger = w.repo("app");
    begin(&stranger, 2);

    w.ask(&moved, &["-p", &bash("touch later"), "--resume", &id(1), "--allowedTools=Bash"]);
    assert!(moved.join(".claude/worktrees/tree/later").exists());
    assert!(!stranger.join(".claude/worktrees/tree/later").exists());
    assert_eq!(transcripts(&w.instance(&stranger)).len(), 1);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_resumed_conversation_saves_memory_where_the_next_one_loads_it() {
    let w = Real::new();
    let app = w.repo("app");
    write(memory_folder(&w.ask(&app, &["-p", "ping"])).join("MEMORY.md"), "mark_before");
    let instance = w.instance(&app);
    let moved = rename(&app, w.home.join("moved"));
    let stranger = w.repo("app");
    assert!(!w.ask(&stranger, &["-p", "ping"]).contains("mark_before"));

    // A resumed conversation replays its system prompt, and may write unasked only to the present memory folder.
    let folder = memory_folder(&w.ask(&moved, &["-c", "-p", "ping"]));
    let note = json!({"file_path": folder.join("note.md"), "content": "saved"});
    w.ask(&moved, &["-c", "-p", &mock::call("Write", note)]);
    let sent = w.ask(&moved, &["-p", "ping"]);
    assert!(sent.contains("mark_before"));
    assert_eq!(read(memory_folder(&sent).join("note.md")), "saved");
    assert!(folder.starts_with(instance));
    assert!(!memory_folder(&w.ask(&stranger, &["-p", "ping"])).join("note.md").exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn a_background_job_is_still_reached_and_its_conversation_follows() {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    w.run(&app, ["--bg", "mark_job"]).ok();
    eventually(|| "a request".into(), || !w.mock.log().requests.is_empty());
    let instance = w.instance(&app);
    eventually(|| "a transcript".into(), || transcripts(&instance).iter().any(|file| read(file).contains("pong")));
    let job = w.run(&w.home, ["--windows", "--json", "--all"]).json()[0]["id"].as_str().unwrap().to_owned();
    let moved = rename(&app, w.home.join("moved"));
    let stranger = w.repo("app");

    // Nothing is asserted until the daemon has stopped, so that a failure leaves none running.
    let listed = [&moved, &stranger].map(|cwd| w.run(cwd, ["agents", "--json"]));
    let reached = ["logs", "stop"].map(|command| w.run(&moved, [command, &job]));
    w.plain(&w.home, &["daemon", "stop", "--any"]).env("CLAUDE_CONFIG_DIR", &instance).run().ok();
    assert_eq!(listed.map(|run| run.ok().out.contains(&job)), [true, false]);
    reached.into_iter().for_each(|run| _ = run.ok());

    let windows = || w.run(&w.home, ["--windows", "--json", "--all"]).json();
    eventually(|| windows().to_string(), || windows() == json!([]));
    assert!(!w.ask(&stranger, &["-c", "-p", "ping"]).contains("mark_job"));
    assert!(w.ask(&moved, &["-c", "-p", "ping"]).contains("mark_job"));
    assert_eq!(w.instance(&moved), instance);
}
