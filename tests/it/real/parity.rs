//! The harness that runs one scenario twice, under plain Claude and under claudebox, and compares what the
//! model, the hooks and the screen got. A scenario plants words that start with `mark_`.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::*;
use crate::support::tmux::Tmux;

/// For hooks and scripts that find their way under either.
pub const CONFIG_DIR: &str = "${CLAUDE_CONFIG_DIR:-$HOME/.claude}";

/// One of the two runs, with the trusted repositories `a` and `b`.
pub struct Side {
    real: Real,
    pub program: &'static str,
    pub a: PathBuf,
    pub b: PathBuf,
    /// What each step showed.
    seen: RefCell<Vec<BTreeSet<String>>>,
}

impl std::ops::Deref for Side {
    type Target = Real;

    fn deref(&self) -> &Real {
        &self.real
    }
}

/// `expected` has the marks of each step, so that two runs which both show nothing do not pass.
#[track_caller]
pub fn same(expected: &[&str], scenario: impl Fn(&Side)) {
    let expected: Vec<BTreeSet<_>> =
        expected.iter().map(|step| step.split_whitespace().map(String::from).collect()).collect();
    for program in ["claude", "claudebox"] {
        let real = Real::new();
        let side = Side { program, a: real.repo("a"), b: real.repo("b"), real, seen: RefCell::default() };
        side.onboard(&[&side.a, &side.b]);
        scenario(&side);
        assert_eq!(*side.seen.borrow(), expected, "under {program}");
        if program == "claudebox" {
            side.assert_every_entry_is_known();
        }
    }
}

impl Side {
    pub fn settings(&self, settings: Value) {
        write(self.base.join("settings.json"), settings.to_string());
    }

    /// Runs with `-p`, and returns all that reached the model. Not a step.
    pub fn prompt(&self, cwd: &Path, args: &[&str]) -> String {
        let mut command = self.real.program(self.bin.join(self.program), cwd);
        command.args(["-p", "--permission-mode=default"]).args(args);
        self.sent(command)
    }

    /// A step: the marks that reach the model.
    pub fn model(&self, cwd: &Path, args: &[&str]) {
        self.note(&self.prompt(cwd, args));
    }

    /// A step: the marks in the result of one tool call, and `denied` if it was refused.
    pub fn tool(&self, cwd: &Path, args: &[&str], call: &str) {
        self.prompt(cwd, &[&[call], args].concat());
        let result = self.tool_result();
        let is_denied = ["denied", "permission", "approval", "blocked"].iter().any(|word| result.contains(word));
        self.note(if is_denied { "mark_denied" } else { &result });
    }

    /// A step: the marks in a file under the home folder, to which hooks write.
    pub fn file(&self, name: &str) {
        self.note(&std::fs::read_to_string(self.home.join(name)).unwrap_or_default());
    }

    pub fn terminal(&self, cwd: &Path, args: &str) -> Tmux<'_> {
        Tmux::start(self, cwd, &format!("{} {args}", self.program))
    }

    /// A step: the marks on the screen, once `text` shows.
    pub fn screen(&self, cwd: &Path, text: &str) {
        self.note(&self.terminal(cwd, "").see(text));
    }

    /// The config dir that Claude uses there.
    pub fn config_dir(&self, cwd: &Path) -> PathBuf {
        if self.program == "claude" { self.base.clone() } else { self.instance(cwd) }
    }

    pub fn note(&self, text: &str) {
        self.seen.borrow_mut().push(marks(text));
    }
}
