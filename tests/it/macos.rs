//! What a Mac does differently, staged on any system.

use crate::support::history::*;
use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn without_pid_namespaces_a_containers_session_is_in_use_and_a_reused_pid_is_not() {
    let w = World::new();
    let app = w.repo("app");
    let claudebox = |args: &str| {
        w.sh(&app, &format!("unshare -m sh -c 'mount -t tmpfs none /proc/$$/ns && exec claudebox {args}'"))
    };
    let instance = claudebox("").call().path("CLAUDE_CONFIG_DIR");
    let with_session = |pid: u32, mut session: Value| {
        session["pid"] = json!(pid);
        let file = write(instance.join(format!("sessions/{pid}.json")), session.to_string());
        let run = claudebox("--forget . --dry-run");
        remove(file);
        run
    };
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    with_session(3_999_999, json!({"pidDomain": "linux::pid:[4026532999]"})).exits(1).says("in use");
    with_session(std::process::id(), json!({"startedAt": now})).exits(1).says("in use");
    with_session(std::process::id(), json!({"startedAt": now - DAY.as_millis() as u64})).ok();
}
