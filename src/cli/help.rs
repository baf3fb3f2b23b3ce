//! `--help` and `--version`, each with Claude's own if it is installed.

use std::fmt::Write;

use anyhow::Result;
use console::style;

use super::modes::{self, Group, Mode};
use crate::commands::context::{self, Context};
use crate::commands::launching;
use crate::failure::ExitStatus;
use crate::launch::{ExecChain, Program, Request, ask};
use crate::resolve::{Choice, Wanted};
use crate::ui;

/// Claude's help is long, so ours comes last and stays on the screen.
pub fn help() -> Result<ExitStatus> {
    let mut text = String::new();
    if launch_context().is_some() {
        match ask::help_text(&[]) {
            Ok(claudes) if claudes.is_empty() => {}
            Ok(claudes) => text = claudes + "\n",
            Err(e) => ui::warn(e),
        }
    }
    writeln!(text, "{}: {}", style("claudebox").bold(), modes::TAGLINE)?;
    writeln!(text, "Type it where you typed claude. Only its first arguments can be one of these:")?;
    let width = Mode::documented().map(|mode| mode.short_usage().len()).max().unwrap_or(0);
    for (group, heading) in Group::HEADINGS {
        writeln!(text, "\n{}:", style(heading).bold())?;
        for mode in Mode::documented().filter(|mode| mode.group == group) {
            writeln!(text, "  {:width$}  {}", mode.short_usage(), mode.summary)?;
        }
    }
    writeln!(text, "\nFor a mode's options: `claudebox --find --help`, or `man claudebox`.")?;
    ui::print(text)?;
    Ok(ExitStatus::Success)
}

pub fn version() -> Result<ExitStatus> {
    ui::print(format!("claudebox {}\n", env!("CARGO_PKG_VERSION")))?;
    let Some(cx) = launch_context() else { return Ok(ExitStatus::Success) };
    let choice = Choice { instance: Wanted::Installation, account: None };
    match launching::run(&cx, Request { choice, program: Program::Claude, args: vec!["--version".into()] })? {}
}

/// `None` where Claude cannot be launched.
fn launch_context() -> Option<Context> {
    let cx = Context::for_launch().inspect_err(|e| ui::warn(e)).ok()?;
    let has_claude = ExecChain::inherited(&cx.resolver.env).find(&cx.resolver).is_ok();
    if has_claude && context::cwd().is_ok() { Some(cx) } else { None }
}
