//! A private world for each test: its own home and PATH, and nothing else in the environment.

pub mod files;
pub mod history;
pub mod tmux;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
pub use std::os::unix::fs::symlink;
pub use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::statvfs::statvfs;

pub use files::*;
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_claudebox");
pub const NO_ARGS: [&str; 0] = [];

/// The machine's own PATH may hold a real `claude`, so each world links just these.
const TOOLS: &str = "bash bwrap cat chmod cp env fish git grep gzip head ln ls mkdir mkfifo mount mv node ps rm sed seq sh socat sleep strace \
                     tmux tar taskset touch true umount uname unshare zsh";

/// Where the worlds are made. claudebox syncs the file system before it deletes a source, which on a disk also
/// flushes the build's output. So this is Linux's tmpfs, unless `TMPDIR` is set or the tmpfs lacks something.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let tmpfs = Path::new("/dev/shm");
    let has_birth_times = tmpfs.metadata().and_then(|it| it.created()).is_ok();
    // A container's has 64 MB, and runs no scripts.
    let has_room = statvfs(tmpfs).is_ok_and(|it| it.blocks_available() as f64 * it.fragment_size() as f64 > 1e9);
    let runs_scripts = std::fs::read_to_string("/proc/mounts")
        .is_ok_and(|mounts| !mounts.lines().any(|mount| mount.contains(" /dev/shm ") && mount.contains("noexec")));
    if std::env::var_os("TMPDIR").is_none() && has_birth_times && has_room && runs_scripts {
        tmpfs.into()
    } else {
        std::env::temp_dir()
    }
});

pub struct World {
    pub dir: PathBuf,
    pub home: PathBuf,
    pub base: PathBuf,
    pub store: PathBuf,
    pub bin: PathBuf,
    /// Given to every command.
    pub env: Vec<(&'static str, OsString)>,
    _temp: tempfile::TempDir,
}

impl World {
    pub fn new() -> Self {
        Self::new_in(&SCRATCH)
    }

    pub fn new_in(parent: &Path) -> Self {
        let temp = tempfile::Builder::new().prefix("cb").tempdir_in(parent).unwrap();
        let dir = temp.path().canonicalize().unwrap();
        let home = mkdir(dir.join("home"));
        let bin = mkdir(dir.join("bin"));
        for tool in TOOLS.split_whitespace() {
            which::which(tool).into_iter().for_each(|path| symlink(path, bin.join(tool)).unwrap());
        }
        symlink(BINARY, bin.join("claudebox")).unwrap();
        symlink(stand_in(), bin.join("claude")).unwrap();
        let env = vec![("HOME", home.clone().into()), ("PATH", bin.clone().into())];
        Self { base: home.join(".claude"), store: home.join(".claude/claudebox"), dir, home, bin, env, _temp: temp }
    }

    pub fn program(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().cloned()).current_dir(cwd).stdin(Stdio::null());
        command
    }

    pub fn command(&self, cwd: &Path, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = self.program(self.bin.join("claudebox"), cwd);
        command.args(args);
        command
    }

    pub fn run(&self, cwd: &Path, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.command(cwd, args).run()
    }

    pub fn sh(&self, cwd: &Path, script: &str) -> Run {
        self.program(self.bin.join("sh"), cwd).args(["-c", script]).run()
    }

    pub fn git(&self, cwd: &Path, args: &str) {
        let options = "-c user.name=test -c user.email=test@example.invalid -c protocol.file.allow=always";
        let mut git = self.program(self.bin.join("git"), cwd);
        git.env("GIT_CONFIG_NOSYSTEM", "1").args(options.split(' ').chain(args.split(' '))).run().ok();
    }

    pub fn folder(&self, name: impl AsRef<Path>) -> PathBuf {
        mkdir(self.home.join(name))
    }

    /// A repository with one commit, under the home folder.
    pub fn repo(&self, name: impl AsRef<Path>) -> PathBuf {
        let dir = self.folder(name);
        self.git(&dir, "init -q -b main");
        // Repositories made within one second would otherwise have the same commit.
        self.git(&dir, &format!("commit -q --allow-empty -m first-{}", fastrand::u64(..)));
        dir
    }

    pub fn worktree(&self, repo: &Path, name: &str) -> PathBuf {
        let dir = self.home.join(name);
        self.git(repo, &format!("worktree add -q --detach {}", dir.display()));
        dir
    }

    /// `super/s`, a submodule's checkout.
    pub fn submodule(&self) -> PathBuf {
        let library = self.repo("library");
        let outer = self.repo("super");
        self.git(&outer, &format!("submodule add -q {} s", library.display()));
        outer.join("s")
    }

    /// `hub/main`, a worktree of `hub/.bare`.
    pub fn hub(&self) -> PathBuf {
        let origin = self.repo("origin");
        let hub = self.folder("hub");
        self.git(&hub, &format!("clone -q --bare {} .bare", origin.display()));
        write(hub.join(".git"), "gitdir: ./.bare\n");
        self.worktree(&hub, "hub/main")
    }

    pub fn config(&self, text: impl AsRef<[u8]>) -> PathBuf {
        write(self.home.join(".config/claudebox/config.toml"), text)
    }

    /// An executable. Another process writes it, since one that we forked might still hold it open.
    pub fn script(&self, path: &Path, body: &str) {
        mkdir(path.parent().unwrap());
        let write = r#"rm -f "$0"; printf '#!/bin/sh\n%s\n' "$1" > "$0"; chmod +x "$0""#;
        self.program(self.bin.join("sh"), &self.dir).args(["-c", write]).arg(path).arg(body).run().ok();
    }

    /// Launches in `cwd`, and returns the instance.
    pub fn launch(&self, cwd: &Path) -> PathBuf {
        self.run(cwd, NO_ARGS).call().path("CLAUDE_CONFIG_DIR")
    }

    pub fn info(&self, cwd: &Path) -> Value {
        self.run(cwd, ["--info", "--json"]).json()
    }

    /// A window that stays open until it is dropped.
    pub fn hold(&self, cwd: &Path, args: &[&str]) -> Held {
        Held::start(&mut self.command(cwd, args))
    }

    pub fn gc(&self, args: &[&str]) -> Vec<Value> {
        let rows = self.run(&self.home, ["--gc", "--json"].iter().chain(args)).json();
        serde_json::from_value(rows).unwrap()
    }

    /// Every first argument of ours that `--help` lists.
    pub fn modes(&self) -> Vec<String> {
        let help = self.command(&self.home, ["--help"]).env("CLAUDEBOX_CLAUDE", "/no/claude").run().ok().out;
        let flags = help.lines().filter_map(|line| line.strip_prefix("  --")?.split(' ').next());
        let modes: Vec<_> = flags.map(|flag| format!("--{flag}")).collect();
        assert!(modes.len() > 10, "{help}");
        modes
    }

    /// An account whose profile, key and policy each hold its name.
    pub fn add_account(&self, name: &str) -> PathBuf {
        self.run(&self.home, ["--account", name, "auth", "login"]).ok();
        let dir = self.store.join("accounts").join(name);
        write(dir.join("remote-settings.json"), format!("{name}-policy"));
        let profile = json!({"emailAddress": format!("{name}@example.invalid")});
        write(
            state(&dir),
            json!({"firstStartTime": name, "oauthAccount": profile, "primaryApiKey": format!("{name}-key")})
                .to_string(),
        );
        dir
    }

    /// Makes the locks that a kill left behind as stale as they will be ten seconds from now.
    pub fn expire_locks(&self) {
        for lock in walk(&self.home).iter().filter(|path| name(path).ends_with(".lock")) {
            age(lock, Duration::from_secs(11));
        }
    }

    pub fn base_state(&self) -> PathBuf {
        self.home.join(".claude.json")
    }

    /// Compares with a snapshot, less whatever differs from one run to the next.
    pub fn snapshot(&self, name: &str, text: impl ToString) {
        let mut settings = insta::Settings::clone_current();
        settings.add_filter(r"[0-9a-f]{16}\.[0-9a-f]{8}[.0-9]*[0-9]", "[window]");
        settings.add_filter(r"[0-9a-f]{16}-[0-9]{10}", "[id]-[time]");
        settings.add_filter(r"\b[0-9a-f]{16}\b", "[id            ]");
        settings.add_filter(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "[time]");
        settings.add_filter(r#""(pid|bytes|host)": [^,\n]+"#, r#""$1": [varies]"#);
        settings.add_filter(r"temp-[0-9a-f]{8}", "temp-[random]");
        settings.add_filter(r"projects/-[-\w]*?-cb\w{6}-", "projects/[world]-");
        settings.set_snapshot_path("../snapshots");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let text = text.to_string().replace(self.dir.to_str().unwrap(), "[world]");
        settings.bind(|| insta::assert_snapshot!(name, text));
    }
}

/// A number from the environment, for a longer run or another seed.
pub fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}

pub fn stand_in() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/support/claude")
}

pub trait Runnable {
    fn run(&mut self) -> Run;
    fn start(&mut self) -> Child;
}

impl Runnable for Command {
    fn run(&mut self) -> Run {
        Run::of(self.start())
    }

    fn start(&mut self) -> Child {
        self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
    raw: Vec<u8>,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr), raw: output.stdout }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn quiet(self) -> Self {
        assert_eq!(self.err, "");
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "expected {text:?} in {self}");
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "expected {text:?} in {self}");
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }

    /// What the stand-in got.
    #[track_caller]
    pub fn call(self) -> Call {
        let raw = self.ok().raw;
        let mut fields = raw.split(|&b| b == 0);
        let mut number = || str::from_utf8(fields.next().unwrap()).unwrap().parse::<u32>().unwrap();
        let pid = number();
        let count = number();
        let mut args: Vec<OsString> =
            fields.by_ref().take(count as usize).map(|arg| OsStr::from_bytes(arg).into()).collect();
        let generated = |arg: &OsString| {
            let file = Path::new(OsStr::from_bytes(arg.as_bytes().strip_prefix(b"--settings=")?));
            file.parent()?.ends_with(".claudebox/generated").then(|| file.to_owned())
        };
        let settings = args.iter().find_map(generated);
        args.retain(|arg| generated(arg).is_none());
        let variable = |field: &[u8]| {
            let (name, value) = field.split_at(field.iter().position(|&b| b == b'=')?);
            Some((String::from_utf8_lossy(name).into(), OsStr::from_bytes(&value[1..]).into()))
        };
        Call { pid, args, settings, env: fields.filter_map(variable).collect() }
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "exit: {}\n--- stdout\n{}--- stderr\n{}", self.code.unwrap_or(-1), self.out, self.err)
    }
}

pub struct Call {
    pub pid: u32,
    /// Without the flag for `settings`.
    pub args: Vec<OsString>,
    /// The file that claudebox generated for `--settings`.
    pub settings: Option<PathBuf>,
    pub env: BTreeMap<String, OsString>,
}

impl Call {
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn path(&self, name: &str) -> PathBuf {
        self.env[name].clone().into()
    }
}

pub struct Held {
    pub child: Child,
    pub instance: PathBuf,
    pub scratch: PathBuf,
}

impl Held {
    pub fn start(command: &mut Command) -> Self {
        command.env("THEN", r#"printf '%s\n' "$CLAUDE_CONFIG_DIR" "$CLAUDEBOX_WINDOW_DIR"; read -r _"#);
        let mut child = command.stdin(Stdio::piped()).start();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(|line| line.unwrap().into());
        match (lines.next(), lines.next()) {
            (Some(instance), Some(scratch)) => Self { child, instance, scratch },
            _ => panic!("the window did not open: {}", Run::of(child)),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Closes its stdin, which ends it.
        _ = self.child.wait();
    }
}
