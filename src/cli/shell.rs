//! The shells that `--shell-init` and `--generate` have scripts for. The scripts know no flag: each asks `--complete`.

use anyhow::{Context, Result};
use clap::{ArgMatches, ValueEnum};

use crate::failure::ExitStatus;
use crate::ui;

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Nushell,
}

impl Shell {
    pub fn completion(self) -> &'static str {
        match self {
            Self::Bash => include_str!("../../completions/claudebox.bash"),
            Self::Zsh => include_str!("../../completions/_claudebox"),
            Self::Fish => include_str!("../../completions/claudebox.fish"),
            Self::Nushell => include_str!("../../completions/claudebox.nu"),
        }
    }

    /// The shell function that makes `claude` run claudebox.
    fn claude_function(self) -> &'static str {
        match self {
            Self::Bash | Self::Zsh => include_str!("generate/init/claude.sh"),
            Self::Fish => include_str!("generate/init/claude.fish"),
            Self::Nushell => include_str!("generate/init/claude.nu"),
        }
    }
}

/// `--shell-init`.
pub fn init(matches: &ArgMatches) -> Result<ExitStatus> {
    let shell = matches.get_one::<Shell>("SHELL").context("no shell was named")?;
    ui::print(format!("{}\n{}", shell.completion(), shell.claude_function()))?;
    Ok(ExitStatus::Success)
}
