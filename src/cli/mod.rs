//! The command line: the table of modes, parsing, completion and the man page.

mod complete;
mod confined;
mod generate;
mod help;
mod invocation;
mod modes;
mod shell;
mod typos;

use std::ffi::OsString;

use anyhow::Result;
use invocation::Invocation;
use modes::{Builtin, ModeKind};

use crate::commands::context::Context;
use crate::commands::launching;
use crate::failure::ExitStatus;
use crate::ui;

/// Returns the exit code, unless the process has become another program.
pub fn run(argv: Vec<OsString>) -> ExitStatus {
    dispatch(argv).unwrap_or_else(|error| ui::report(&error))
}

fn dispatch(argv: Vec<OsString>) -> Result<ExitStatus> {
    match Invocation::parse(argv)? {
        Invocation::Launch(request) => {
            let cx = Context::for_launch()?;
            typos::check(&cx, &request)?;
            match launching::run(&cx, request)? {}
        }
        Invocation::Mode(mode, choice, args) => match mode.kind {
            ModeKind::Command { run, .. } => {
                let matches = mode.parse(args);
                confined::admit(mode.flag)?;
                run(&choice, &matches)
            }
            ModeKind::Builtin(Builtin::Help) | ModeKind::Launch(_) => help::help(),
            ModeKind::Builtin(Builtin::Version) => help::version(),
            ModeKind::Builtin(Builtin::Generate) => generate::run(&mode.parse(args)),
            ModeKind::Builtin(Builtin::ShellInit) => generate::shell_init(&mode.parse(args)),
            ModeKind::Builtin(Builtin::Complete) => {
                confined::admit(mode.flag)?;
                complete::run(&mode.parse(args))
            }
        },
    }
}
