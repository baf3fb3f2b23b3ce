//! What the command line asks a launch for.

use std::ffi::OsString;
use std::path::Path;

use crate::claude;
use crate::claude::args::Resumed;
use crate::resolve::Choice;

#[derive(Clone)]
pub struct Request {
    pub choice: Choice,
    pub program: Program,
    pub args: Vec<OsString>,
}

impl Request {
    /// Where claudebox can put a flag among the arguments, if the program is a Claude that takes flags.
    pub fn flags_at(&self) -> Option<usize> {
        // An editor hands its wrapper the path of the Claude that it bundles, which may be a script for Node.js.
        let is_claude = |program: &OsString| claude::is_its_path(Path::new(program));
        let first = match &self.program {
            Program::Claude => 0,
            Program::Other(program) if is_claude(program) => 0,
            Program::Other(program) if Path::new(program).ends_with("node") && is_claude(self.args.first()?) => 1,
            Program::Other(_) => return None,
        };
        if claude::args::takes_flags_in_front(&self.args[first..]) { Some(first) } else { None }
    }

    /// The arguments from there on. There are none for any other program.
    pub fn claude_args(&self) -> &[OsString] {
        self.flags_at().map_or(&[], |at| &self.args[at..])
    }

    pub fn resumed(&self) -> Option<Resumed<'_>> {
        claude::args::resumed(self.claude_args())
    }

    /// Whether it is `claude auth login` or `claude auth logout`.
    pub fn changes_login(&self) -> bool {
        self.program == Program::Claude && claude::args::changes_login(&self.args)
    }
}

#[derive(Clone, PartialEq)]
pub enum Program {
    Claude,
    Other(OsString),
}
