//! Telling our arguments from Claude's. Only the first can be ours, and a launch never starts clap.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::commands::{AS_CLAUDE, AS_EXEC};
use super::modes::{Builtin, Kind, Mode};
use crate::claude;
use crate::failure::Failure;
use crate::launch::{ExecChain, Program, Request};
use crate::resolve::Choice;
use crate::resolve::env::Env;

pub enum Invocation {
    Launch(Request),
    /// A mode of ours that launches nothing, with its arguments for clap.
    Mode(&'static Mode, Choice, Vec<OsString>),
}

impl Invocation {
    pub fn parse(argv: Vec<OsString>) -> Result<Self, Failure> {
        let mut args = Args(argv.into());
        let called = args.0.pop_front().unwrap_or_default();
        let called = Path::new(&called).file_name().unwrap_or_default();
        if called == AS_EXEC {
            return if args.starts_with_a_command() {
                args.exec(Choice::Usual)
            } else {
                Ok(args.launch(Some(Choice::Usual)))
            };
        }
        let first = args.mode();
        // A shim has handed back what we meant for Claude. Only how to launch can be its own addition.
        if ExecChain::inherited(&Env::default()).is_callback()
            && !first.is_some_and(|mode| matches!(mode.kind, Kind::Launch(_)))
        {
            return Ok(args.launch(Some(Choice::Usual)));
        }
        let is_about = first.is_some_and(|mode| matches!(mode.kind, Kind::Builtin(Builtin::Help | Builtin::Version)));
        if (is_about && called == AS_CLAUDE) || claude::args::is_about_itself(args.peek()) || args.take("--plain") {
            return Ok(args.launch(None));
        }
        let choice = if args.take("--instance") {
            let name = args.0.pop_front().ok_or(Failure::usage("--instance needs a name"))?;
            let invalid = |rule| Failure::usage(format!("`{}` cannot name an instance: {rule}", name.display()));
            Choice::Named(name.to_string_lossy().parse().map_err(invalid)?)
        } else if args.take("--temp") {
            Choice::Temp
        } else {
            Choice::Usual
        };
        if args.take("--exec") {
            return args.exec(choice);
        }
        let may_follow = |mode: &&Mode| match (mode.kind, &choice) {
            (Kind::Launch(_), _) | (_, Choice::Temp) => false,
            (_, Choice::Usual) => true,
            (kind, Choice::Named(_)) => matches!(kind, Kind::Command { acts_on_one_instance: true, .. }),
        };
        Ok(match args.mode().filter(may_follow).filter(|mode| args.take(mode.flag)) {
            Some(mode) => Self::Mode(mode, choice, args.0.into()),
            None => args.launch(Some(choice)),
        })
    }
}

struct Args(VecDeque<OsString>);

impl Args {
    /// The next argument, if it is text.
    fn peek(&self) -> &str {
        self.0.front().and_then(|next| next.to_str()).unwrap_or_default()
    }

    /// The mode that the next argument names, as `--flag` or `--flag=value`.
    fn mode(&self) -> Option<&'static Mode> {
        Mode::named(str::from_utf8(self.0.front()?.as_bytes().split(|&byte| byte == b'=').next()?).ok()?)
    }

    /// Takes the flag if it is next, and leaves any `=value` as the next argument.
    fn take(&mut self, flag: &str) -> bool {
        let Some(next) = self.mode().filter(|mode| mode.flag == flag).and_then(|_| self.0.pop_front()) else {
            return false;
        };
        if let Some(value) = next.as_bytes().get(flag.len() + 1..) {
            self.0.push_front(OsStr::from_bytes(value).into());
        }
        true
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
        Ok(Invocation::Launch(Request {
            instance: Some(choice),
            program: Program::Other(command),
            args: self.0.into(),
        }))
    }

    fn launch(self, instance: Option<Choice>) -> Invocation {
        Invocation::Launch(Request { instance, program: Program::Claude, args: self.0.into() })
    }
}
