//! What the commands have in common.

use anyhow::Result;
use clap::Args;

use crate::resolve::Choice;

pub trait Run: Args {
    /// Whether `--instance NAME` may come first.
    const ACTS_ON_ONE_INSTANCE: bool = false;

    /// Returns the exit code.
    fn run(self, choice: &Choice) -> Result<u8>;
}

#[derive(Args)]
pub struct Json {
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

pub const SEE_LIST: &str = "`claudebox --list` shows them";
