//! Telling our arguments from Claude's. Only the first can be ours, and a launch never starts clap.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::claude;
use crate::env::Env;
use crate::launch::program::Trail;
use crate::launch::{Program, Request};
use crate::target::Choice;
use crate::ui::Failure;

/// The names under which `--install-shim` links us.
pub const AS_CLAUDE: &str = "claude";
pub const AS_EXEC: &str = "claudebox-exec";

pub const LAUNCH_FLAGS: [&str; 4] = ["--instance", "--temp", "--plain", "--exec"];
/// The commands that act on one instance, so that `--instance NAME` may come first.
const INSTANCE_TOOLS: [&str; 5] = ["--info", "--import", "--export", "--adopt", "--remove"];
const STORE_TOOLS: [&str; 7] =
    ["--list", "--windows", "--gc", "--doctor", "--install-shim", "--generate", "--complete"];

pub enum Invocation {
    Launch(Request),
    /// `--help` or `--version`.
    About(OsString),
    /// A command of ours, with its arguments for clap.
    Tool(Choice, Vec<OsString>),
}

impl Invocation {
    pub fn parse(argv: Vec<OsString>) -> Result<Self, Failure> {
        let mut args = Args(argv.into());
        let called = args.0.pop_front().unwrap_or_default();
        let called = Path::new(&called).file_name().unwrap_or_default();
        if called == AS_EXEC {
            return args.exec(Choice::Usual);
        }
        // A shim has handed back what we meant for Claude. Only how to launch can be its own addition.
        if Trail::inherited(&Env::default()).is_callback() && !LAUNCH_FLAGS.contains(&args.peek()) {
            return Ok(args.launch(Some(Choice::Usual), Program::Claude));
        }
        args.split_value();
        let first = args.peek().to_owned();
        let is_about = matches!(&*first, "--help" | "--version");
        if is_about && called != AS_CLAUDE {
            return Ok(Self::About(first.into()));
        }
        if is_about || claude::is_about_itself(&first) || args.take("--plain") {
            return Ok(args.launch(None, Program::Claude));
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
        let next = args.peek();
        let is_tool = match choice {
            Choice::Usual => INSTANCE_TOOLS.contains(&next) || STORE_TOOLS.contains(&next),
            Choice::Named(_) => INSTANCE_TOOLS.contains(&next),
            Choice::Temp => false,
        };
        if is_tool {
            Ok(Self::Tool(choice, args.0.into()))
        } else if args.take("--exec") {
            args.exec(choice)
        } else {
            Ok(args.launch(Some(choice), Program::Claude))
        }
    }
}

struct Args(VecDeque<OsString>);

impl Args {
    /// Makes two arguments of `--flag=value`, where that is a flag of ours.
    fn split_value(&mut self) {
        let split = |flag: &'static str| {
            let value = self.0.front()?.as_bytes().strip_prefix(flag.as_bytes())?.strip_prefix(b"=")?;
            Some((flag, OsStr::from_bytes(value).to_owned()))
        };
        if let Some((flag, value)) = ["--instance", "--adopt", "--remove", "--generate"].into_iter().find_map(split) {
            self.0[0] = value;
            self.0.push_front(flag.into());
        }
    }

    /// The next argument, if it is text.
    fn peek(&self) -> &str {
        self.0.front().and_then(|next| next.to_str()).unwrap_or_default()
    }

    fn take(&mut self, flag: &str) -> bool {
        self.0.pop_front_if(|next| next == flag).is_some()
    }

    fn exec(mut self, choice: Choice) -> Result<Invocation, Failure> {
        let command = self.0.pop_front().ok_or(Failure::usage("--exec needs a command to run"))?;
        Ok(self.launch(Some(choice), Program::Other(command)))
    }

    fn launch(self, instance: Option<Choice>, program: Program) -> Invocation {
        Invocation::Launch(Request { instance, program, args: self.0.into() })
    }
}
