//! `--help` and `--version`.

use std::fmt::Write;

use anyhow::Result;
use console::style;

use super::modes::{Group, Mode};
use crate::commands::context::{self, Context};
use crate::commands::launching;
use crate::failure::ExitStatus;
use crate::launch::{ExecChain, Program, Request};
use crate::resolve::{Choice, Wanted};
use crate::ui;

const INTRODUCTION: &str = "\
claudebox starts Claude Code with each project's conversations and memory kept
apart. Your login and set-up stay shared. Type it where you typed claude:

  claudebox -c               Go on with this project's last conversation
  claudebox --find webhook   Go back to where that word came up, in any project

Its own flags come first, and all other arguments are Claude's.
";

pub fn help() -> Result<ExitStatus> {
    let mut text = INTRODUCTION.to_owned();
    let width = Mode::documented().map(|mode| mode.short_usage().len()).max().unwrap_or(0);
    for (group, heading) in Group::HEADINGS {
        writeln!(text, "\n{}:", style(heading).bold())?;
        for mode in Mode::documented().filter(|mode| mode.group == group) {
            writeln!(text, "  {:width$}  {}", mode.short_usage(), mode.summary)?;
        }
    }
    writeln!(text, "\nEach has options and an example: `claudebox --find --help`.")?;
    writeln!(text, "For Claude's own flags: `claude --help`.")?;
    ui::print(text)?;
    Ok(ExitStatus::Success)
}

/// For a launch mode, whose arguments clap never reads.
pub fn of_mode(mode: &Mode) -> Result<ExitStatus> {
    let usage = format!("claudebox {} [ARGS]", mode.short_usage());
    let mut definition = mode.definition().override_usage(usage).help_template("{about}\n\nUsage: {usage}{after-help}");
    ui::print(definition.render_long_help().to_string())?;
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
