//! `--generate`: a shell's completion script, or the man page.

use anyhow::Result;
use clap::{ArgMatches, Command, ValueEnum};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};

use super::modes::{self, Mode, ModeKind};
use super::shell::Shell;
use crate::failure::ExitStatus;
use crate::ui;

pub fn run(matches: &ArgMatches) -> Result<ExitStatus> {
    // The one value that is not a shell is `man`.
    match matches.get_one::<String>("WHAT").and_then(|what| Shell::from_str(what, false).ok()) {
        Some(shell) => ui::print(shell.completion())?,
        None => ui::print(man_page()?)?,
    }
    Ok(ExitStatus::Success)
}

/// The modes come from their table, and the other sections from `sections.roff`.
fn man_page() -> Result<String> {
    let man = Man::new(Command::new("claudebox").about(modes::TAGLINE).long_about(modes::DESCRIPTION))
        .source(concat!("claudebox ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;

    let modes = Mode::documented().map(|mode| (mode, mode.definition())).collect::<Vec<_>>();
    let mut synopsis = Roff::new();
    synopsis.control("SH", ["SYNOPSIS"]).text([bold("claudebox"), roman(" ["), italic("ARGS"), roman("]")]);
    for (mode, definition) in &modes {
        synopsis.control("br", []).text([bold(format!("claudebox {}", mode.flag)), roman(usage(mode, definition))]);
    }
    synopsis.to_writer(&mut page)?;
    man.render_description_section(&mut page)?;

    let mut section = Roff::new();
    section.control("SH", ["MODES"]);
    for (mode, definition) in &modes {
        let about = definition.get_long_about().or(definition.get_about()).cloned().unwrap_or_default();
        section.control("TP", []).text([bold(mode.flag), roman(usage(mode, definition))]);
        section.text([roman(about.to_string().trim_end_matches('.').replace("\n\n", ". ") + ".")]);
        for note in mode.notes() {
            section.control("br", []).text([roman(note)]);
        }
        for option in definition.get_arguments().filter(|arg| !arg.is_positional()) {
            let help = option.get_help().cloned().unwrap_or_default();
            section.control("RS", []).control("TP", []).text([bold(modes::spelled(option))]);
            section.text([roman(format!("{help}."))]).control("RE", []);
        }
    }
    section.to_writer(&mut page)?;
    Ok(String::from_utf8(page)? + include_str!("sections.roff"))
}

fn usage(mode: &Mode, definition: &Command) -> String {
    let own: String = definition.get_arguments().map(modes::usage_of).collect();
    if matches!(mode.kind, ModeKind::Launch(_)) { own + " [ARGS]" } else { own }
}
