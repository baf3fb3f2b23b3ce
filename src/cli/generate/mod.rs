//! `--generate` and `--help`, from the definition in `cli`.

mod man;

use anyhow::Result;
use clap::{Arg, ArgAction, Command};
use clap_complete::Shell;

use super::context::{self, Context};
use super::modes::{self, Mode};
use super::ui;
use crate::model::Id;
use crate::store as instance;

pub fn run(matches: &clap::ArgMatches) -> Result<u8> {
    let script = |shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut flat(), "claudebox", &mut script);
        String::from_utf8(script)
    };
    // clap's scripts know the flags. The additions ask `--complete` for ids and names, and cover the alias.
    ui::print(match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "bash" => script(Shell::Bash)? + include_str!("values.bash"),
        "fish" => script(Shell::Fish)? + include_str!("values.fish"),
        "zsh" => script(Shell::Zsh)?
            .replacen("#compdef claudebox\n", concat!("#compdef claudebox\n\n", include_str!("values.zsh")), 1)
            .replace(":NAME:_default", ":NAME:_claudebox_names")
            .replace(":PATH_OR_ID:_files -/", ":PATH_OR_ID:_claudebox_sources"),
        _ => man::render()?,
    })?;
    Ok(0)
}

/// This project's instance names, or every id with its project after a tab.
pub fn values(cx: &Context, matches: &clap::ArgMatches) -> Result<u8> {
    let lines: Vec<String> = match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "names" => {
            let root = cx.resolver.project_at(&context::cwd()?).root;
            let ours = cx.store.instances()?.into_iter().filter(|instance| instance.root == root);
            ours.filter_map(|instance| Some(format!("{}\n", &*instance.record.which.name?))).collect()
        }
        _ => {
            let dirs = cx.store.live_and_trashed_dirs()?.into_iter();
            let project = |dir: &_| instance::recorded_root(dir).map_or("?".into(), |root| cx.short(&root));
            dirs.filter_map(|dir| Some(format!("{}\t{}\n", Id::at(&dir)?, project(&*dir)))).collect()
        }
    };
    ui::print(lines.concat())?;
    Ok(0)
}

pub fn help() -> String {
    let usage = "claudebox [CLAUDE'S ARGUMENTS]\n       claudebox MODE [OPTIONS]";
    let about = format!("{}\n\n{}", modes::TAGLINE, modes::DESCRIPTION);
    let mut command = flat().about(about).override_usage(usage).max_term_width(100);
    let help = command.render_help();
    format!("{}\n", if console::colors_enabled() { help.ansi().to_string() } else { help.to_string() })
}

/// The modes as the flags that they look like, followed by their options.
fn flat() -> Command {
    let modes = Mode::documented().map(Mode::definition).collect::<Vec<_>>();
    let flag = |mode: &Command| {
        let name = mode.get_name().trim_start_matches('-').to_owned();
        let flag = Arg::new(name.clone()).long(name).help(mode.get_about().cloned().unwrap_or_default());
        let flag = flag.help_heading("Modes");
        let Some(value) = mode.get_positionals().next() else { return flag.action(ArgAction::SetTrue) };
        flag.value_name(man::value_name(value))
            .value_parser(value.get_value_parser().clone())
            .value_hint(value.get_value_hint())
            .num_args(usize::from(value.is_required_set())..=1)
    };
    let mut options: Vec<Arg> = Vec::new();
    for option in modes.iter().flat_map(Command::get_arguments).filter(|arg| !arg.is_positional()) {
        if !options.iter().any(|known| known.get_id() == option.get_id()) {
            let takes_it = |mode: &&Command| mode.get_arguments().any(|arg| arg.get_id() == option.get_id());
            let users: Vec<_> = modes.iter().filter(takes_it).map(Command::get_name).collect();
            let help = format!("{} ({})", option.get_help().cloned().unwrap_or_default(), users.join(", "));
            options.push(option.clone().help(help).help_heading("Their options").display_order(options.len()));
        }
    }
    Command::new("claudebox").disable_help_flag(true).args(modes.iter().map(flag)).args(options)
}
