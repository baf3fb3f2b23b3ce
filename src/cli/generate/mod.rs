//! `--generate` and `--shell-init`.

mod man;

use anyhow::{Context, Result};
use clap::{ArgMatches, ValueEnum};

use super::shell::Shell;
use crate::failure::ExitStatus;
use crate::ui;

pub fn run(matches: &ArgMatches) -> Result<ExitStatus> {
    // The one value that is not a shell is `man`.
    match matches.get_one::<String>("WHAT").and_then(|what| Shell::from_str(what, false).ok()) {
        Some(shell) => ui::print(shell.completion())?,
        None => ui::print(man::render()?)?,
    }
    Ok(ExitStatus::Success)
}

pub fn shell_init(matches: &ArgMatches) -> Result<ExitStatus> {
    let shell = matches.get_one::<Shell>("SHELL").context("no shell was named")?;
    ui::print(format!("{}\n{}", shell.completion(), shell.claude_function()))?;
    Ok(ExitStatus::Success)
}
