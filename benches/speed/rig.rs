//! The programs under test, and a scratch home.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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
    if (!fork()) return freopen("/dev/null", "w", stdout) ? execvp(argv[1], argv + 1) : 1;
    wait3(&status, 0, &usage);
    printf("%ld", usage.ru_maxrss);
    return status != 0;
}"#;

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// The release that a launch is compared with, and its commit.
pub const BASELINE: (&str, &str) = ("0.3.0", "88ffffe");

pub struct Tools {
    /// Holds `claudebox`, `claude`, `floor` and `peak`.
    pub bin: PathBuf,
}

impl Tools {
    pub fn today() -> Self {
        Self::build("today", "CLAUDEBOX", |_| CHECKOUT.into())
    }

    pub fn baseline() -> Self {
        let (version, commit) = BASELINE;
        Self::build(version, "CLAUDEBOX_BASELINE", |dir| {
            let script = r#"mkdir -p "$1" && git archive "$0" | tar -x -C "$1""#;
            succeed(Command::new("sh").args(["-c", script, commit]).arg(dir.join("source")).current_dir(CHECKOUT));
            dir.join("source")
        })
    }

    /// Takes the claudebox that `variable` names, or else installs it from `source`.
    fn build(name: &str, variable: &str, source: impl Fn(&Path) -> PathBuf) -> Self {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed").join(name);
        let bin = dir.join("bin");
        fs::create_dir_all(&bin).unwrap();
        if let Some(built) = std::env::var_os(variable) {
            fs::copy(built, bin.join("claudebox")).unwrap();
        } else {
            let mut install = Command::new(env!("CARGO"));
            install.args(["install", "--quiet", "--locked", "--force", "--path"]).arg(source(&dir));
            succeed(install.arg("--root").arg(&dir).arg("--target-dir").arg(dir.join("target")));
        }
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

    /// A launch whose notes are of no interest.
    pub fn launch_in(&self, cwd: &Path) -> Command {
        let mut launch = self.claudebox(&[]);
        launch.current_dir(cwd).stderr(Stdio::null());
        launch
    }

    /// A program from this machine's PATH.
    pub fn tool(&self, name: &str, args: &[&str]) -> Command {
        let mut command = self.command(on_path(name));
        command.args(args);
        command
    }

    pub fn store(&self) -> PathBuf {
        self.dir.join(".claude/claudebox")
    }

    pub fn instance(&self) -> PathBuf {
        let info: Value = serde_json::from_str(&output(&mut self.claudebox(&["--info", "--json"]))).unwrap();
        info["instance"].as_str().unwrap().into()
    }

    /// claudebox's peak resident memory, in MiB.
    pub fn peak(&self, args: &[&str]) -> f64 {
        output(self.command("peak").arg("claudebox").args(args)).parse::<f64>().unwrap() / 1024.0
    }

    /// The base's folder for the conversations in `cwd`.
    pub fn history_of(&self, cwd: &Path) -> PathBuf {
        self.dir.join(".claude/projects").join(folder_name(cwd))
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

pub fn output(command: &mut Command) -> String {
    let output = command.stdout(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Keeps the disk's backlog out of the next run's time.
pub fn sync() {
    nix::unistd::sync();
}

pub fn folder_name(cwd: &Path) -> String {
    cwd.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub fn transcript_name(number: usize) -> String {
    format!("{number:08}-0000-4000-8000-000000000000.jsonl")
}

/// Whether a program to compare with is installed. If not, its cases are left out, and this says so.
pub fn has(program: impl AsRef<OsStr>) -> bool {
    let is_there = which::which(&program).is_ok();
    if !is_there {
        println!("Skipped, since it is not installed: `{}`\n", program.as_ref().display());
    }
    is_there
}

fn on_path(program: impl AsRef<OsStr>) -> PathBuf {
    which::which(&program).unwrap_or_else(|_| panic!("{} is not on PATH", program.as_ref().display()))
}
