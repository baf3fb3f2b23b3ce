//! `--generate` and `--shell-init`. The shell scripts know no flag: each asks `--complete`.

mod man;

use anyhow::Result;
use clap::ArgMatches;

use super::ui;

pub fn run(matches: &ArgMatches) -> Result<u8> {
    match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "man" => ui::print(man::render()?)?,
        shell => ui::print(scripts(shell).0)?,
    }
    Ok(0)
}

pub fn shell_init(matches: &ArgMatches) -> Result<u8> {
    let (completion, alias) = scripts(matches.get_one::<String>("SHELL").map_or("", String::as_str));
    ui::print(format!("{completion}{alias}\n"))?;
    Ok(0)
}

fn scripts(shell: &str) -> (&'static str, &'static str) {
    match shell {
        "bash" => (include_str!("../../../completions/claudebox.bash"), "alias claude=claudebox"),
        "zsh" => (include_str!("../../../completions/_claudebox"), "alias claude=claudebox"),
        _ => (
            include_str!("../../../completions/claudebox.fish"),
            "function claude --wraps claudebox; claudebox $argv; end",
        ),
    }
}
