//! `--generate` and `--shell-init`. The shell scripts know no flag: each asks `--complete`.

mod man;

use anyhow::{Result, bail};
use clap::ArgMatches;

use super::ui;

struct ShellScripts {
    completion: &'static str,
    /// Makes `claude` run claudebox.
    claude: &'static str,
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "man" => ui::print(man::render()?)?,
        shell => ui::print(scripts(shell)?.completion)?,
    }
    Ok(0)
}

pub fn shell_init(matches: &ArgMatches) -> Result<u8> {
    let ShellScripts { completion, claude } = scripts(matches.get_one::<String>("SHELL").map_or("", String::as_str))?;
    ui::print(format!("{completion}\n{claude}"))?;
    Ok(0)
}

fn scripts(shell: &str) -> Result<ShellScripts> {
    let (completion, claude) = match shell {
        "bash" => (include_str!("../../../completions/claudebox.bash"), include_str!("init/claude.sh")),
        "zsh" => (include_str!("../../../completions/_claudebox"), include_str!("init/claude.sh")),
        "fish" => (include_str!("../../../completions/claudebox.fish"), include_str!("init/claude.fish")),
        "nushell" => (include_str!("../../../completions/claudebox.nu"), include_str!("init/claude.nu")),
        _ => bail!("there is no script for the shell {shell}"),
    };
    Ok(ShellScripts { completion, claude })
}
