//! The programs under test, a scratch home, and interleaved timing.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const STAND_IN: &str = r#"#include <unistd.h>
int main(int argc, char **argv) { char c; return argc > 1 && write(1, "", 1) && read(0, &c, 1); }"#;
const FLOOR: &str = r#"#include <unistd.h>
int main(int argc, char **argv) { return execvp("claude", argv); }"#;
/// A child inherits its parent's peak, so the parent has to be small.
const PEAK: &str = r#"#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct rusage usage; int status;
    if (!fork()) return execvp(argv[1], argv + 1);
    wait3(&status, 0, &usage);
    printf("%ld", usage.ru_maxrss);
    return status != 0;
}"#;

pub struct Tools {
    /// Holds `claudebox`, `claudebox-static`, `claude`, `floor` and `peak`.
    pub bin: PathBuf,
}

impl Tools {
    pub fn build() -> Self {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed");
        let bin = dir.join("bin");
        let install = |root: &Path| {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["install", "--quiet", "--locked", "--force", "--path", env!("CARGO_MANIFEST_DIR"), "--root"]);
            cargo.arg(root).arg("--target-dir").arg(root.join("target"));
            cargo
        };
        succeed(&mut install(&dir));
        let mut fixed = install(&dir.join("static"));
        succeed(fixed.args(["--target", "host-tuple"]).env("RUSTFLAGS", "-C target-feature=+crt-static"));
        fs::copy(dir.join("static/bin/claudebox"), bin.join("claudebox-static")).unwrap();
        for (name, source, linking) in
            [("claude", STAND_IN, "-static"), ("floor", FLOOR, "-pie"), ("peak", PEAK, "-static")]
        {
            let source = write(dir.join(format!("{name}.c")), source);
            succeed(Command::new("cc").args(["-O2", linking, "-o"]).arg(bin.join(name)).arg(source));
        }
        Self { bin }
    }
}

/// A home with a config file, a 1 MB base, and a repository with a worktree.
pub struct Home {
    pub dir: PathBuf,
    /// A subfolder of the worktree.
    pub cwd: PathBuf,
    pub bin: PathBuf,
    _temp: tempfile::TempDir,
}

impl Home {
    pub fn new(tools: &Tools) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().canonicalize().unwrap();
        let home = Self { cwd: dir.join("src/linked/crates/core"), dir, bin: tools.bin.clone(), _temp: temp };
        let app = home.folder("src/app");
        let git = "git init -q && git -c user.name=b -c user.email=b@example.invalid commit -q --allow-empty -m first \
                   && git worktree add -q ../linked && mkdir -p ../linked/crates/core";
        succeed(home.command("/bin/sh").current_dir(app).args(["-c", git]));
        let rules = "trash-days = 14\n[[project]]\npath = '~/src'\nenv = { TEAM = 'core' }\n\
                     [[project]]\npath = '~/work'\nbase = '~/.claude-work'\n";
        write(home.dir.join(".config/claudebox/config.toml"), rules);
        home.folder("work");
        write(home.dir.join(".claude.json"), state(900_000, 0));
        home
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.dir.join(name)).unwrap();
        self.dir.join(name)
    }

    /// A bare name is one of the tools.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().env("HOME", &self.dir).env("PATH", format!("{}:/usr/bin:/bin", self.bin.display()));
        command.current_dir(&self.cwd).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    pub fn claudebox(&self, args: &[&str]) -> Command {
        let mut command = self.command("claudebox");
        command.args(args);
        command
    }

    pub fn store(&self) -> PathBuf {
        self.dir.join(".claude/claudebox")
    }

    pub fn instance(&self) -> PathBuf {
        let info = self.claudebox(&["--info", "--json"]).stdout(Stdio::piped()).output().unwrap();
        serde_json::from_slice::<Value>(&info.stdout).unwrap()["instance"].as_str().unwrap().into()
    }

    /// The peak resident memory of a launch, in MiB.
    pub fn peak(&self) -> f64 {
        let output = self.command("peak").arg("claudebox").stdout(Stdio::piped()).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

/// A `.claude.json` with 100 KB of caches and user-wide keys, and about `projects` bytes of projects.
pub fn state(projects: usize, startups: u64) -> String {
    let gate = |n| (format!("feature_gate_number_{n}"), json!({"enabled": true, "variant": "control"}));
    let server =
        |n| (format!("server{n}"), json!({"type": "stdio", "command": "npx", "args": ["-y", "server"], "env": {}}));
    let project = |n| (format!("/other/{n}"), json!({"hasTrustDialogAccepted": true, "notes": "x".repeat(910)}));
    let mut state: Value = (0..60).map(|n| (format!("hasSeenDialog{n}"), json!(true))).collect();
    state["firstStartTime"] = json!("2026-01-01T00:00:00.000Z");
    state["numStartups"] = json!(startups);
    state["mcpServers"] = (0..10).map(server).collect();
    state["cachedGrowthBookFeatures"] = (0..1050).map(gate).collect();
    state["projects"] = (0..projects / 1000).map(project).collect();
    format!("{state:#}")
}

pub fn write(file: PathBuf, content: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file
}

pub fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

pub fn find(program: impl AsRef<OsStr>) -> PathBuf {
    which::which(&program).unwrap_or_else(|_| panic!("{} is not on PATH", program.as_ref().display()))
}

/// Prepares one run, outside the clock.
pub type Case<'a> = (&'a str, Box<dyn FnMut() -> Command + 'a>);

pub fn case<'a>(name: &'a str, prepare: impl FnMut() -> Command + 'a) -> Case<'a> {
    (name, Box::new(prepare))
}

/// Runs the cases in a new order each round, and prints each median against that of the first case.
pub fn race(rounds: usize, mut cases: Vec<Case>) {
    let (mut times, mut order) = (vec![Vec::<Duration>::new(); cases.len()], Vec::from_iter(0..cases.len()));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        for &index in &order {
            let mut command = cases[index].1();
            let clock = Instant::now();
            succeed(&mut command);
            times[index].push(clock.elapsed());
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    let median = |times: &[Duration]| times[rounds / 2].as_secs_f64() * 1000.0;
    println!("| Case | Median of {rounds} | Ratio |\n|---|--:|--:|");
    for ((name, _), own) in cases.iter().zip(&times) {
        println!("| {name} | {:.2} ms | {:.2} |", median(own), median(own) / median(&times[0]));
    }
    println!();
}
