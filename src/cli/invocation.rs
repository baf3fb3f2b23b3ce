//! Telling our arguments from Claude's. Only those in front can be ours, and a launch never starts clap.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::modes::{ACCOUNT, EXEC, HELP, INSTANCE, Mode, ModeKind, PLAIN, PURGE, TEMP};
use crate::claude;
use crate::commands::shim::{AS_CLAUDE, AS_EXEC};
use crate::failure::Failure;
use crate::launch::{ExecChain, Program, Request};
use crate::model::Name;
use crate::resolve::env::Env;
use crate::resolve::{Choice, Wanted};

pub enum Invocation {
    Launch(Request),
    /// A mode of ours that launches nothing or is asked for its help, with its arguments for clap.
    Mode(&'static Mode, Choice, Vec<OsString>),
}

impl Invocation {
    pub fn parse(argv: Vec<OsString>) -> Result<Self, Failure> {
        let mut args = Args(argv);
        let program_name = args.next().unwrap_or_default();
        let program_name = Path::new(&program_name).file_name().unwrap_or_default();
        if program_name == AS_EXEC {
            return if args.starts_with_a_command() {
                args.exec(Choice::default())
            } else {
                Ok(args.launch(Choice::default()))
            };
        }
        let first = args.mode();
        // The `claude` that a launch ran may be a script which calls claudebox back. The arguments are then
        // meant for Claude, unless the script has put a launch mode in front.
        let is_callback = ExecChain::inherited(&Env::default()).is_callback();
        if is_callback && !first.is_some_and(|mode| matches!(mode.kind, ModeKind::Launch(_))) {
            return Ok(args.launch(Choice::default()));
        }
        if (first.is_none() || program_name == AS_CLAUDE) && claude::args::is_about_itself(&args.0) {
            return Ok(args.launch(Choice { instance: Wanted::Installation, account: None }));
        }

        let mut choice = Choice::default();
        let mut earlier = Vec::new();
        while let Some(mode) = args.mode().filter(|mode| !mode.is_claudes_after(&earlier)) {
            check_prefixes(mode, &earlier)?;
            args.take(mode)?;
            match mode.flag {
                _ if args.starts_with_help() && !is_callback => return Ok(Self::Mode(mode, choice, args.0)),
                ACCOUNT => choice.account = Some(args.take_name(mode.flag, "an account")?),
                INSTANCE => choice.instance = Wanted::Named(args.take_name(mode.flag, "an instance")?),
                TEMP => choice.instance = Wanted::Temp,
                PLAIN => choice.instance = Wanted::Plain,
                EXEC => return args.exec(choice),
                _ => return Ok(Self::Mode(mode, choice, args.0)),
            }
            earlier.push(mode.flag);
        }
        Ok(args.launch(choice))
    }
}

/// A prefix that was ignored would widen a command: `--account work purge --all` is not about one account.
fn check_prefixes(mode: &Mode, earlier: &[&str]) -> Result<(), Failure> {
    let flag = mode.flag;
    let Some(prefix) = mode.refused_prefix(earlier) else { return Ok(()) };
    if prefix == flag {
        return Err(Failure::usage(format!("{flag} is given twice")));
    }
    let failure = Failure::usage(format!("{prefix} does not apply to {flag}, so nothing was done"));
    Err(failure.hint(format!("`claudebox {flag} --help` says what it acts on, and what it takes")))
}

/// The arguments that are not yet taken.
struct Args(Vec<OsString>);

impl Args {
    fn next(&mut self) -> Option<OsString> {
        if self.0.is_empty() { None } else { Some(self.0.remove(0)) }
    }

    fn starts_with_help(&self) -> bool {
        self.0.first().is_some_and(|first| first == HELP || first == "-h")
    }

    /// The mode that comes next, as `--flag` or `--flag=value`. `purge` is found wherever Claude would find it.
    fn mode(&self) -> Option<&'static Mode> {
        if self.starts_with_help() {
            return Mode::named(HELP);
        }
        let flag = self.0.first()?.as_bytes().split(|&byte| byte == b'=').next()?;
        let named = str::from_utf8(flag).ok().filter(|flag| flag.starts_with("--")).and_then(Mode::named);
        named.or_else(|| claude::args::of_purge(&self.0).and(Mode::named(PURGE)))
    }

    /// Takes the mode that comes next, and leaves any `=value` as the next argument.
    fn take(&mut self, mode: &Mode) -> Result<(), Failure> {
        if mode.flag == PURGE {
            self.0 = claude::args::of_purge(&self.0).unwrap_or_default().to_vec();
        } else if let Some(value) = self.next().unwrap_or_default().as_bytes().get(mode.flag.len() + 1..) {
            if !mode.takes_a_value() {
                return Err(Failure::usage(format!("{} takes no value", mode.flag)));
            }
            self.0.insert(0, OsStr::from_bytes(value).into());
        }
        Ok(())
    }

    fn take_name(&mut self, flag: &str, of_what: &str) -> Result<Name, Failure> {
        let missing = || Failure::usage(format!("{flag} needs a name, as in `claudebox {flag} work`"));
        let name = self.next().ok_or_else(missing)?;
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
        self.0.first().is_some_and(is_command)
    }

    fn exec(mut self, choice: Choice) -> Result<Invocation, Failure> {
        let command = self.next().ok_or(Failure::usage("--exec needs a command, as in `claudebox --exec code .`"))?;
        Ok(Invocation::Launch(Request { choice, program: Program::Other(command), args: self.0 }))
    }

    fn launch(self, choice: Choice) -> Invocation {
        Invocation::Launch(Request { choice, program: Program::Claude, args: self.0 })
    }
}
