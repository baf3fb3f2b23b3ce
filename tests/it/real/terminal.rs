//! Interactive launches, in tmux.

use super::*;
use crate::support::tmux::Tmux;

const READY: &str = "shift+tab to cycle";

fn onboard(tmux: &Tmux) {
    for screen in ["Dark mode", "Security notes"] {
        tmux.see(screen);
        pause();
        tmux.press("Enter");
    }
    trust(tmux);
}

fn trust(tmux: &Tmux) {
    tmux.see("Yes, I trust");
    pause();
    tmux.press("Down");
    tmux.see("❯ Yes, I trust");
    tmux.press("Enter");
    tmux.see(READY);
}

/// Claude ignores keys for a moment after it opens a dialog.
fn pause() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

fn continue_and_rewind(tmux: &Tmux) {
    tmux.enter("claudebox -c");
    tmux.see(READY);
    tmux.enter("/rewind");
    tmux.see("(current)");
    pause();
    tmux.press("Up");
    tmux.press("Enter");
    tmux.see("Restore code and conversation");
    pause();
    tmux.press("Enter");
}

/// Leaves with Ctrl-C, and returns the screen.
fn quit(w: &World, tmux: &Tmux) -> String {
    let is_idle = || tmux.command(&["display", "-p", "#{pane_current_command}"]).trim() == "bash";
    let interrupt = || {
        tmux.press("C-c");
        std::thread::sleep(std::time::Duration::from_millis(200));
    };
    eventually(|| tmux.screen(), || is_idle() || (interrupt(), false).1);
    assert_eq!(w.run(&w.home, ["--windows", "--json"]).json(), json!([]));
    let screen = tmux.screen();
    tmux.command(&["send-keys", "-R", "C-l"]);
    screen
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn onboarding_happens_once_and_job_control_works() {
    let w = Real::new();
    let first = w.repo("first");
    let _ = w.repo("second");
    let tmux = Tmux::shell(&w, &first);
    tmux.enter("claudebox");
    onboard(&tmux);
    quit(&w, &tmux);

    tmux.enter("cd ../second && claudebox");
    trust(&tmux);
    tmux.press("C-z");
    tmux.see("Stopped");
    w.run(&w.home, ["--windows"]).ok().prints("1 window");
    tmux.enter("fg");
    pause();
    tmux.enter("still there");
    tmux.see("pong");
    let farewell = quit(&w, &tmux);
    w.assert_every_entry_is_known();
    assert!(farewell.contains("claudebox --resume"), "{farewell}");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn show_tells_a_rewind_from_a_second_window() {
    let w = Real::new();
    let app = w.repo("app");
    let tmux = Tmux::shell(&w, &app);
    let shown = || {
        let found = w.run(&app, ["--find", "--json"]).json();
        w.run(&app, ["--show", found[0]["id"].as_str().unwrap()]).ok().out
    };
    let say = |prompt: &str| {
        tmux.enter(prompt);
        eventually(|| tmux.screen(), || w.run(&app, ["--find", prompt, "pong"]).code == Some(0));
        eventually(shown, || shown().ends_with(&format!("{prompt}\n\n## Claude\n\npong\n")));
    };
    tmux.enter("claudebox");
    onboard(&tmux);
    say("first words");
    w.run(&app, ["-c", "-p", "from elsewhere"]).ok();
    say("second words");
    say("regretted words");
    pause();
    tmux.enter("/rewind");
    tmux.see("(current)");
    pause();
    tmux.press("Up");
    tmux.press("Enter");
    tmux.see("Restore conversation");
    pause();
    tmux.press("Enter");
    pause();
    tmux.press("C-u");
    say("better words");
    eventually(shown, || shown().contains("1 turn that you rewound"));
    let shown = shown();
    assert!(
        shown.contains("from elsewhere") && shown.contains("second words") && !shown.contains("regretted"),
        "{shown}"
    );
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn trust_up_arrow_and_rewind_survive_the_switch_and_a_rename() {
    let w = Real::new();
    let app = w.repo("app");
    let tmux = Tmux::shell(&w, &app);
    tmux.enter("claude --permission-mode acceptEdits");
    onboard(&tmux);
    tmux.enter(&mock::call("Write", json!({"file_path": app.join("made.txt"), "content": "x"})));
    tmux.see("pong");
    quit(&w, &tmux);
    assert!(app.join("made.txt").exists());

    // No dialog may come between the command and the prompt.
    for command in ["claudebox", "cd && mv app moved && cd moved && claudebox"] {
        tmux.enter(command);
        tmux.see(READY);
        pause();
        tmux.press("Up");
        tmux.see("CALL Write");
        quit(&w, &tmux);
    }
    let strangers = write(w.repo("app").join("made.txt"), "another project's");
    continue_and_rewind(&tmux);
    eventually(|| tmux.screen(), || !w.home.join("moved/made.txt").exists());
    quit(&w, &tmux);
    assert_eq!(read(strangers), "another project's");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_submodule_and_a_hub_stay_trusted() {
    let w = Real::new();
    write(w.base_state(), r#"{"hasCompletedOnboarding": true}"#);
    for cwd in [w.submodule(), w.hub()] {
        let tmux = Tmux::shell(&w, &cwd);
        tmux.enter("claude");
        trust(&tmux);
        quit(&w, &tmux);
        tmux.enter("claudebox");
        tmux.see(READY);
        quit(&w, &tmux);
    }
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn the_picker_goes_back_to_a_conversation_and_windows_says_when_it_waits() {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    write(w.base.join("settings.json"), r#"{"permissions": {"defaultMode": "default"}}"#);
    w.ask(&app, &["-p", "about the Walrus"]);
    w.ask(&w.repo("other"), &["-p", &bash("echo walrus"), "--allowedTools=Bash"]);
    // Claude repeats every prompt in several kinds of record, and its system prompt is there too.
    w.run(&w.home, ["--find", "system-reminder"]).exits(1);
    let tmux = Tmux::shell(&w, &w.home);
    tmux.enter("claudebox --find 'the walrus'");
    tmux.see("hidden");
    tmux.press("C-t");
    tmux.see("you: about the Walrus");
    tmux.press("Enter");
    tmux.see("pong");
    tmux.enter(&bash("touch x"));
    let row = || w.run(&w.home, ["--windows", "--json"]).json()[0].clone();
    eventually(|| row().to_string(), || row()["status"] == "waiting");
    assert_eq!((&row()["waiting_for"], &row()["cwd"]), (&json!("permission prompt"), &json!(app)));
    assert!(row()["title"].is_string());
    assert!(row()["conversation"].is_string());

    tmux.command(&["new-window", "-d", "sleep 600"]);
    tmux.command(&["next-window"]);
    w.run(&w.home, ["--windows", "--jump"]).ok();
    assert_eq!(json!(tmux.command(&["display", "-p", "#{pane_id}"]).trim()), row()["pane"]);
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn continue_up_arrow_rewind_and_memory_survive_a_backup_and_a_restore_under_another_home() {
    let old = Real::new();
    let new = Real::new();
    let app = old.repo("src/app");
    let tmux = Tmux::shell(&old, &app);
    tmux.enter("claudebox --permission-mode acceptEdits");
    onboard(&tmux);
    tmux.enter(&mock::call("Write", json!({"file_path": app.join("made.txt"), "content": "x"})));
    tmux.see("pong");
    quit(&old, &tmux);
    write(memory_folder(&old.ask(&app, &["--no-session-persistence", "-p", "ping"])).join("MEMORY.md"), "mark_memory");
    old.run(&app, ["--backup", "~/backup.tgz"]).ok().quiet();

    new.onboard(&[]);
    write(new.base.join("settings.json"), r#"{"tui": "default"}"#);
    new.command(&new.home, ["--restore"]).arg(old.home.join("backup.tgz")).run().ok().quiet();
    old.sh(&old.home, &format!("cp -a src {}", new.home.display())).ok();
    let old_app = app;
    let app = new.home.join("src/app");
    assert!(new.ask(&app, &["--no-session-persistence", "-p", "ping"]).contains("mark_memory"));
    let tmux = Tmux::shell(&new, &app);
    tmux.enter("claudebox -c");
    tmux.see(READY);
    pause();
    tmux.press("Up");
    tmux.see("CALL Write");
    quit(&new, &tmux);
    continue_and_rewind(&tmux);
    eventually(|| tmux.screen(), || !app.join("made.txt").exists());
    quit(&new, &tmux);
    assert!(old_app.join("made.txt").exists());
}
