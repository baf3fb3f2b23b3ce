//! The shells that `--shell-init` and `--generate` have scripts for. The scripts know no flag: each asks `--complete`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use clap::{ArgMatches, ValueEnum};

use crate::commands::context::Context;
use crate::commands::shim;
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

    /// The script that keeps the folder `@SHIM_DIR@` first on PATH.
    fn path_script(self) -> &'static str {
        match self {
            Self::Bash => concat!(include_str!("init/path.sh"), include_str!("init/hooks.bash")),
            Self::Zsh => concat!(include_str!("init/path.sh"), include_str!("init/hooks.zsh")),
            Self::Fish => include_str!("init/path.fish"),
            Self::Nushell => include_str!("init/path.nu"),
        }
    }

    fn quote(self, path: &Path) -> Vec<u8> {
        let mark = if matches!(self, Self::Nushell) { b'"' } else { b'\'' };
        let mut quoted = vec![mark];
        for &byte in path.as_os_str().as_bytes() {
            match self {
                Self::Bash | Self::Zsh if byte == mark => quoted.extend(br"'\''"),
                Self::Fish | Self::Nushell if byte == mark || byte == b'\\' => quoted.extend([b'\\', byte]),
                _ => quoted.push(byte),
            }
        }
        quoted.push(mark);
        quoted
    }
}

/// `--shell-init`.
pub fn init(matches: &ArgMatches) -> Result<ExitStatus> {
    let shell = matches.get_one::<Shell>("SHELL").context("no shell was named")?;
    ui::print(shell.completion())?;
    let installed = Context::without_config().and_then(|cx| shim::install(&cx));
    let shim_dir = installed.context("`claude` will start Claude without claudebox")?;
    let parts: Vec<_> = shell.path_script().split("@SHIM_DIR@").map(str::as_bytes).collect();
    ui::print(parts.join(&*shell.quote(&shim_dir)))?;
    Ok(ExitStatus::Success)
}
