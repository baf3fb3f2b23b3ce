//! The command line: the table of modes, parsing, completion and the man page.

mod complete;
mod generate;
mod help;
mod invocation;
mod modes;
mod shell;
mod typos;

use std::ffi::OsString;

use anyhow::{Result, bail};
use invocation::Invocation;
use modes::{Builtin, ModeKind};

use crate::commands::context::Context;
use crate::commands::launching;
use crate::failure::{ExitStatus, Failure};
use crate::resolve::env::Env;
use crate::ui;

/// Returns the exit status, unless the process has become another program.
pub fn run(argv: Vec<OsString>) -> ExitStatus {
    ui::debug_log::start();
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
            ModeKind::Command(handler) => {
                let matches = mode.parse(args);
                check_confinement(mode.flag, handler.is_read_only)?;
                (handler.run)(&choice, &matches)
            }
            ModeKind::Launch(_) => help::of_mode(mode),
            ModeKind::Builtin(Builtin::Help) => help::help(),
            ModeKind::Builtin(Builtin::Version) => help::version(),
            ModeKind::Builtin(Builtin::Generate) => generate::run(&mode.parse(args)),
            ModeKind::Builtin(Builtin::ShellInit) => shell::init(&mode.parse(args)),
            ModeKind::Builtin(Builtin::Complete) => {
                check_confinement(mode.flag, true)?;
                complete::run(&mode.parse(args))
            }
        },
    }
}

/// Inside a window that has the guard or `recall`, says what a read-only command will see, and refuses any other.
fn check_confinement(flag: &str, is_read_only: bool) -> Result<()> {
    let Some(confinement) = Env::default().confinement() else { return Ok(()) };
    let cx = Context::without_config()?;
    let limit = confinement.describe(|path| cx.short(path));
    if !is_read_only {
        bail!(
            Failure::usage(format!("{limit}, and {flag} needs to see them all"))
                .hint("run it in a terminal of its own, outside Claude")
        );
    }
    ui::note(limit);
    Ok(())
}
