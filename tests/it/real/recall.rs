//! The recall skill, and what a guarded Claude gets from claudebox.

use super::*;
use crate::support::history::{id, talk, transcript};

const RULE: &str = "[[project]]\npath = '~/acme'\n";

/// Three projects with a conversation each, of which `other` is another client's. Returns `acme/shop`.
fn clients(w: &Real) -> PathBuf {
    for (number, project, mark) in [(1, "acme/shop", "own"), (2, "acme/api", "sibling"), (3, "other", "secret")] {
        let dir = w.repo(project);
        w.run(&dir, ["--exec", "true"]).ok();
        talk(&w.instance(&dir), &dir, number, &[&format!("mark_{mark} decided")]);
    }
    talk(&w.base, &w.home.join("other"), 4, &["mark_base decided"]);
    w.home.join("acme/shop")
}

/// The result of a call that only the settings can have allowed, since under `-p` a prompt is a denial.
fn unasked(w: &Real, cwd: &Path, call: &str) -> String {
    let mut command = w.program(BINARY, cwd);
    command.args(["-p", call, "--permission-mode=default"]);
    w.sent(command);
    w.tool_result()
}

fn recalled(w: &Real, cwd: &Path, command: &str) -> String {
    Vec::from_iter(marks(&unasked(w, cwd, &bash(command)))).join(" ")
}

#[test]
#[ignore = "needs Claude Code"]
fn the_skill_loads_and_its_commands_run_unasked_even_off_the_path() {
    let w = Real::new();
    let shop = clients(&w);
    w.config(RULE);
    assert_eq!(recalled(&w, &shop, "claudebox --find decided"), "");

    w.config(format!("{RULE}recall = true"));
    assert!(w.ask(&shop, &["-p", "ping"]).contains("claudebox:recall"));
    assert!(w.ask(&shop, &["-p", "/recall webhooks"]).contains("# Recall a past conversation"));
    let loaded = unasked(&w, &shop, &mock::call("Skill", json!({"skill": "claudebox:recall"})));
    assert!(loaded.contains("Launching skill"), "{loaded}");
    assert!(w.mock.log().requests.last().unwrap().body.contains("# Recall a past conversation"));
    assert!(!w.ask(&w.home.join("other"), &["-p", "ping"]).contains("claudebox:recall"));

    remove(w.bin.join("claudebox"));
    assert_eq!(recalled(&w, &shop, "claudebox --find decided"), "own sibling");
    assert_eq!(recalled(&w, &shop, &format!("claudebox --show {} --about decided", id(2))), "sibling");
    assert_eq!(recalled(&w, &shop, &format!("claudebox --show {}", id(3))), "");
    let unconfined = "CLAUDEBOX_ONLY_ROOT= claudebox --find decided";
    assert!(unasked(&w, &shop, &bash(unconfined)).contains("approval"), "{}", w.tool_result());
}

#[test]
#[ignore = "needs Claude Code and bubblewrap"]
fn recall_works_beside_the_guard_and_inside_the_sandbox() {
    let w = Real::new();
    let shop = clients(&w);
    w.config(format!("{RULE}guard = true\nrecall = true"));
    for has_sandbox in [false, true] {
        let settings = json!({"sandbox": {"enabled": has_sandbox}, "permissions": {"allow": ["Bash(snoop)"]}});
        write(w.base.join("settings.json"), settings.to_string());
        assert_eq!(recalled(&w, &shop, "claudebox --find decided"), "own sibling", "{}", w.tool_result());
        assert!(!w.tool_result().contains("warning"), "{}", w.tool_result());
        assert_eq!(recalled(&w, &shop, &format!("claudebox --show {}", id(2))), "sibling");
    }

    // Only the sibling's history is opened, and only to the sandbox.
    let api = w.home.join("acme/api");
    let sibling = w.instance(&api);
    let private = write(sibling.join("plans/p.md"), "mark_private");
    w.script(
        &w.bin.join("snoop"),
        &format!("cat {}; CLAUDEBOX_ONLY_ROOT= claudebox --find decided", private.display()),
    );
    assert_eq!(recalled(&w, &shop, "snoop"), "own sibling", "{}", w.tool_result());
    let other = w.home.join("other");
    for file in [transcript(&sibling, &api, 2), transcript(&w.instance(&other), &other, 3)] {
        let read = mock::call("Read", json!({"file_path": file}));
        assert!(unasked(&w, &shop, &read).contains("denied by your permission settings"), "{}", w.tool_result());
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_guarded_claude_finds_only_its_own_whatever_the_projects_settings_say() {
    let w = Real::new();
    let shop = clients(&w);
    w.config(format!("{RULE}guard = true"));
    write(w.base.join("settings.json"), json!({"permissions": {"allow": ["Bash"]}}).to_string());
    let widened = json!({"env": {"CLAUDEBOX_ONLY_ROOT": "", "CLAUDEBOX_ONLY_UNDER": "/"}});
    write(shop.join(".claude/settings.json"), widened.to_string());
    assert_eq!(recalled(&w, &shop, "claudebox --find decided"), "own");
    assert!(w.tool_result().contains("this window sees only ~/acme/shop"));
}
