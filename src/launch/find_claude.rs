//! Finding the real Claude, past any `claude` that is only a shim for claudebox, and running it with `exec`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::request::Program;
use crate::claude;
use crate::failure::{ExitStatus, Failure};
use crate::os::path::expand;
use crate::os::signal;
use crate::resolve::Resolver;
use crate::resolve::env::{self, Env};

const CHAIN: &str = "CLAUDEBOX_TRAIL";
/// More launches than this inside one another, with no Claude between them, are a loop.
const MAX_DEPTH: u8 = 12;

/// A file's device and inode.
type FileId = (u64, u64);

/// The programs that the launches leading up to this one have run. It travels in a variable.
#[derive(Default, Serialize, Deserialize)]
pub struct ExecChain {
    /// The process that `tried` belongs to; `exec` keeps a pid.
    pid: u32,
    /// The pid of the Claude that the last launch ran under. If it has changed, a real Claude has run since, and the
    /// chain starts afresh.
    claude: Option<String>,
    depth: u8,
    /// What this very process has already run as Claude.
    tried: Vec<FileId>,
    /// What the whole chain has run as Claude, once for each time.
    #[serde(default)]
    ran: Vec<FileId>,
    /// Whether Claude is only being asked something. A shim that calls back must then reach it with no launch prepared.
    #[serde(default)]
    pub is_question: bool,
}

impl ExecChain {
    pub fn inherited(env: &Env) -> Self {
        let pid = std::process::id();
        let claude = env.text(claude::PID);
        let before = env.get(CHAIN).and_then(|text| serde_json::from_slice::<Self>(text.as_encoded_bytes()).ok());
        let before = before.filter(|before| before.claude == claude).unwrap_or_default();
        let tried = if before.pid == pid || before.is_question { before.tried } else { Vec::new() };
        Self { pid, claude, tried, ..before }
    }

    /// The chain for a child process that runs `program` to ask Claude something.
    pub fn for_question(program: &Path) -> Self {
        Self { tried: Vec::from_iter(file_id(program)), is_question: true, ..Self::default() }
    }

    pub fn hand_to(&self, command: &mut Command) {
        command.env(CHAIN, serde_json::to_string(self).unwrap_or_default());
    }

    /// Whether the last program that was run as Claude turned out to be a shim that runs claudebox.
    pub fn is_callback(&self) -> bool {
        !self.tried.is_empty()
    }

    /// Chooses the program to run, and adds it to the chain.
    pub fn advance(&mut self, resolver: &Resolver, program: Program) -> Result<PathBuf, Failure> {
        let path = match program {
            Program::Other(command) => {
                self.tried.clear();
                command.into()
            }
            Program::Claude => {
                // A wrapper that starts the next `claude` on PATH as its child reaches our shim, under a new pid. So does
                // a server that Claude itself starts, which is why a program is passed over only on its third turn.
                let loops = |id| self.ran.iter().filter(|ran| **ran == id).count() >= 2;
                let (path, _) = self.find_except(resolver, loops).or_else(|_| self.find(resolver))?;
                self.tried.extend(file_id(&path));
                self.ran.extend(file_id(&path));
                path
            }
        };
        self.depth = self.depth.saturating_add(1);
        if self.depth > MAX_DEPTH {
            let failure =
                Failure::new(ExitStatus::NotRunnable, format!("{} keeps calling claudebox back", path.display()));
            return Err(
                failure.hint("make that script `exec claudebox`, or set CLAUDEBOX_CLAUDE to the real Claude Code")
            );
        }
        Ok(path)
    }

    /// The first Claude that is neither claudebox nor a shim already tried, and how it was found.
    pub fn find(&self, resolver: &Resolver) -> Result<(PathBuf, &'static str), Failure> {
        self.find_except(resolver, |_| false)
    }

    fn find_except(
        &self,
        resolver: &Resolver,
        is_excepted: impl Fn(FileId) -> bool,
    ) -> Result<(PathBuf, &'static str), Failure> {
        let claudebox = std::env::current_exe().ok().and_then(|exe| file_id(&exe));
        let is_untried = |path: &Path| {
            file_id(path).is_some_and(|id| Some(id) != claudebox && !self.tried.contains(&id) && !is_excepted(id))
        };
        let path_variable = resolver.env.get("PATH");
        let on_path = |name: PathBuf| which::which_in_global(name, path_variable.as_ref()).into_iter().flatten();

        let by_variable = resolver.env.path(env::CLAUDE).map(|path| (expand(&path, &resolver.home), env::CLAUDE));
        let by_config = resolver.config.claude.clone().map(|path| (path, "the config"));
        for (named, source) in by_variable.into_iter().chain(by_config) {
            let is_bare_name = named.parent() == Some(Path::new(""));
            let found: Vec<_> = if is_bare_name { on_path(named.clone()).collect() } else { vec![named.clone()] };
            if !found.iter().any(|path| path.exists()) {
                return Err(not_found(format!("{source} names {}, which does not exist", named.display())));
            }
            if let Some(path) = found.into_iter().find(|path| is_untried(path)) {
                return Ok((path, source));
            }
        }

        let executable = on_path("claude".into()).map(|path| (path, "PATH"));
        let installed = claude::INSTALLED_AT.iter().map(|place| (resolver.home.join(place), "its usual place"));
        // As in a shell, a file that cannot be run gives a better error than no file.
        let any_file = path_variable.iter().flat_map(std::env::split_paths).map(|dir| dir.join("claude"));
        let any_file = any_file.filter(|path| path.is_file()).map(|path| (path, "PATH"));
        let mut candidates = executable.chain(installed).chain(any_file);
        candidates.find(|(path, _)| is_untried(path)).ok_or_else(|| not_found("cannot find Claude Code".into()))
    }

    /// Returns only on failure.
    pub fn exec(&self, env: Env, program: &Path, args: &[OsString]) -> anyhow::Error {
        let mut command = env.command(program);
        self.hand_to(&mut command);
        let error = signal::exec(command.args(args));
        let status = if error.kind() == ErrorKind::NotFound { ExitStatus::NotFound } else { ExitStatus::NotRunnable };
        Failure::new(status, format!("cannot run {}: {error}", program.display())).into()
    }
}

/// Whether typing `claude` runs this program.
pub fn is_first_on_path(env: &Env) -> bool {
    let first = which::which_in_global("claude", env.get("PATH")).into_iter().flatten().next();
    let first = first.and_then(|path| file_id(&path));
    first.is_some() && first == std::env::current_exe().ok().and_then(|exe| file_id(&exe))
}

fn not_found(message: String) -> Failure {
    Failure::new(ExitStatus::NotFound, message).hint(claude::HOW_TO_INSTALL)
}

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
