//! Telling our arguments from Claude's. Only those in front can be ours, and a launch never starts clap.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::modes::{Builtin, Mode, ModeKind};
use crate::claude;
use crate::commands::shim::{AS_CLAUDE, AS_EXEC};
use crate::failure::Failure;
use crate::launch::{ExecChain, Program, Request};
use crate::model::Name;
use crate::resolve::env::Env;
use crate::resolve::{Choice, Wanted};

pub enum Invocation {
    Launch(Request),
    /// A mode of ours that launches nothing, with its arguments for clap.
    Mode(&'static Mode, Choice, Vec<OsString>),
}

impl Invocation {
    pub fn parse(argv: Vec<OsString>) -> Result<Self, Failure> {
        let mut args = Args(argv.into());
        let program_name = args.0.pop_front().unwrap_or_default();
        let program_name = Path::new(&program_name).file_name().unwrap_or_default();
        if program_name == AS_EXEC {
            return if args.starts_with_a_command() {
                args.exec(Choice::default())
            } else {
                Ok(args.launch(Choice::default()))
            };
        }
        let first = args.mode().map(|mode| mode.kind);
        // The `claude` that a launch ran may be a script which calls claudebox back. The arguments are then
        // meant for Claude, unless the script has put a launch mode in front.
        if ExecChain::inherited(&Env::default()).is_callback() && !matches!(first, Some(ModeKind::Launch(_))) {
            return Ok(args.launch(Choice::default()));
        }
        let is_help_or_version = matches!(first, Some(ModeKind::Builtin(Builtin::Help | Builtin::Version)));
        if (is_help_or_version && program_name == AS_CLAUDE) || claude::args::is_about_itself(args.peek()) {
            return Ok(args.launch(Choice { instance: Wanted::Installation, account: None }));
        }

        let mut choice = Choice::default();
        let mut earlier = Vec::new();
        while let Some(mode) = args.mode().filter(|mode| mode.may_follow(&earlier)) {
            args.take(mode.flag);
            match mode.flag {
                "--account" => choice.account = Some(args.take_name(mode.flag, "an account")?),
                "--instance" => choice.instance = Wanted::Named(args.take_name(mode.flag, "an instance")?),
                "--temp" => choice.instance = Wanted::Temp,
                "--plain" => choice.instance = Wanted::Plain,
                "--exec" => return args.exec(choice),
                _ => return Ok(Self::Mode(mode, choice, args.0.into())),
            }
            earlier.push(mode.flag);
        }
        Ok(args.launch(choice))
    }
}

/// The arguments that are not yet taken.
struct Args(VecDeque<OsString>);

impl Args {
    /// The next argument, if it is text.
    fn peek(&self) -> &str {
        self.0.front().and_then(|next| next.to_str()).unwrap_or_default()
    }

    /// The mode that the next argument names, as `--flag` or `--flag=value`.
    fn mode(&self) -> Option<&'static Mode> {
        let flag = self.0.get(self.flag_at())?.as_bytes().split(|&byte| byte == b'=').next()?;
        Mode::named(str::from_utf8(flag).ok()?)
    }

    /// A mode's flag comes first, but in `project purge` second.
    fn flag_at(&self) -> usize {
        usize::from(self.0.iter().take(2).eq(claude::args::OLD_PURGE))
    }

    /// Takes the flag that is next, and leaves any `=value` as the next argument.
    fn take(&mut self, flag: &str) {
        let next = self.0.drain(..=self.flag_at()).next_back().unwrap_or_default();
        if let Some(value) = next.as_bytes().get(flag.len() + 1..) {
            self.0.push_front(OsStr::from_bytes(value).into());
        }
    }

    fn take_name(&mut self, flag: &str, of_what: &str) -> Result<Name, Failure> {
        let name = self.0.pop_front().ok_or_else(|| Failure::usage(format!("{flag} needs a name")))?;
        let invalid = |rule| Failure::usage(format!("`{}` cannot name {of_what}: {rule}", name.display()));
        name.to_string_lossy().parse().map_err(invalid)
    }

    /// An editor that bundles no Claude gives its wrapper only Claude's arguments.
    fn starts_with_a_command(&self) -> bool {
        let is_command = |first: &OsString| {
            let is_path = first.as_bytes().contains(&b'/')
                && Path::new(first).parent().is_some_and(|dir| dir != "/" && dir.is_dir());
            is_path || which::which(first).is_ok()
        };
        self.0.front().is_some_and(is_command)
    }

    fn exec(mut self, choice: Choice) -> Result<Invocation, Failure> {
        let command = self.0.pop_front().ok_or(Failure::usage("--exec needs a command to run"))?;
        Ok(Invocation::Launch(Request { choice, program: Program::Other(command), args: self.0.into() }))
    }

    fn launch(self, choice: Choice) -> Invocation {
        Invocation::Launch(Request { choice, program: Program::Claude, args: self.0.into() })
    }
}
