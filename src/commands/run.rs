//! What the commands have in common.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use clap::Args;

use crate::failure::Failure;
use crate::resolve::Choice;
use crate::ui;

pub trait Run: Args {
    /// Whether `--instance NAME` may come first.
    const ACTS_ON_ONE_INSTANCE: bool = false;

    /// Returns the exit code.
    fn run(self, choice: &Choice) -> Result<u8>;
}

#[derive(Args)]
pub struct JsonFlag {
    /// Print one JSON document
    #[arg(long = "json", id = "json")]
    pub on: bool,
}

#[derive(Args)]
pub struct DryRun {
    /// Say what would happen, and change nothing
    #[arg(long = "dry-run", id = "dry_run")]
    pub on: bool,
}

#[derive(Args)]
pub struct Yes {
    /// Do not ask
    #[arg(short = 'y', long = "yes", id = "yes")]
    pub on: bool,
}

impl Yes {
    /// Asks, unless the flag has answered already. Without a terminal there is nobody to ask.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        if !self.on && !std::io::stdin().is_terminal() {
            let failure = Failure::usage("nothing was changed, since there is no terminal to ask on");
            bail!(failure.hint("to go ahead, add --yes"));
        }
        Ok(self.on || ui::ask(question)?)
    }
}

/// The name of a value that is a project's path or an instance's id, by which completion knows it too.
pub const PATH_OR_INSTANCE: &str = "PATH|INSTANCE_ID";
