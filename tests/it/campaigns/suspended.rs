//! Ctrl-Z on a command that may hold a lock.

use std::fs::File;
use std::process::Child;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::support::history::*;
use crate::support::*;

/// A process that is killed if the test fails before it has ended.
struct Running(Child);

impl Running {
    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    fn exit_code(&mut self, what: &str) -> Option<i32> {
        eventually(|| what.into(), || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.0.kill().unwrap();
            self.0.wait().unwrap();
        }
    }
}

/// Lets it run in short bursts, and leaves it stopped as soon as it `is_busy`. `None` if it ends first.
fn suspend_when(running: Running, is_busy: impl Fn() -> bool) -> Option<Running> {
    loop {
        kill(running.pid(), Signal::SIGSTOP).unwrap();
        let WaitStatus::Stopped(..) = waitpid(running.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap() else {
            return None;
        };
        if is_busy() {
            return Some(running);
        }
        kill(running.pid(), Signal::SIGCONT).unwrap();
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Suspends `args` while it `is_busy` with the project's instance. A launch must start all the same, also one
/// that has news for the record, and both must leave the history whole.
fn a_launch_gets_past(args: &[&str], is_busy: fn(&World, &Path) -> bool) {
    let attempt = |_| {
        let w = World::new();
        let app = w.repo("app");
        let instance = w.launch(&app);
        for number in 0..20 {
            talk(&instance, &app, number, &[&"long ".repeat(2000)]);
            talk(&w.base, &app, number, &[&"long ".repeat(2000), "later"]);
        }
        let holder = suspend_when(Running(w.command(&app, args).start()), || is_busy(&w, &instance))?;
        Some((holder, w, app, instance))
    };
    let (mut holder, w, app, instance) = (0..20).find_map(attempt).expect("it was never caught at work");

    w.git(&app, "remote add origin https://example.invalid/app");
    let mut launch = Running(w.command(&app, NO_ARGS).env("THEN", "exit 42").start());
    assert_eq!(launch.exit_code("the launch"), Some(42));

    kill(holder.pid(), Signal::SIGCONT).unwrap();
    assert_eq!(holder.exit_code("the command"), Some(0));
    assert_eq!(w.launch(&app), instance);
    assert_eq!(numbers(&instance), Vec::from_iter(0..20));
}

#[test]
fn a_suspended_backup() {
    a_launch_gets_past(&["--backup", "../h.tgz"], |w, _| {
        entries(&w.home).iter().any(|file| name(file).starts_with(".claudebox-draft"))
    });
}

#[test]
fn a_suspended_import() {
    a_launch_gets_past(&["--import"], |_, instance| File::open(instance).unwrap().try_lock().is_err());
}

#[test]
fn a_holder_of_the_stores_lock_that_never_lets_go() {
    let w = World::new();
    write(w.base_state(), r#"{"firstStartTime": "t"}"#);
    let known = w.repo("known");
    w.launch(&known);
    edit(w.base_state(), |state| state["theme"] = json!("light"));
    let lock = File::open(&w.store).unwrap();
    lock.lock().unwrap();
    for project in [known, w.repo("new")] {
        let mut launch = Running(w.command(&project, NO_ARGS).env("THEN", "exit 42").start());
        assert_eq!(launch.exit_code("the launch"), Some(42));
    }
}
