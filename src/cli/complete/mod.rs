//! `--complete`: what a shell offers at the Tab key. This file reads the line, and [`values`] fetches
//! names and ids.

mod values;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Arg, ArgMatches, ValueHint};

use self::values::Words;
use super::modes::{Mode, ModeKind};
use crate::claude::args::RESUME_FLAGS;
use crate::claude::help::HelpItem;
use crate::commands::context::Context;
use crate::failure::ExitStatus;
use crate::launch::ask;
use crate::ui;

struct Completions {
    words: Words,
    from_shell: ShellWords,
}

impl Completions {
    const FILES: Self = Self { words: Vec::new(), from_shell: ShellWords::Files };

    fn only(words: Words) -> Self {
        Self { words, from_shell: ShellWords::Nothing }
    }
}

/// What the shell is to offer by itself, besides our words.
#[derive(Clone, Copy)]
enum ShellWords {
    Nothing,
    Files,
    Directories,
    Commands,
}

impl ShellWords {
    /// The first line of the output, as the scripts in `completions/` read it.
    fn keyword(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Files => "file",
            Self::Directories => "directory",
            Self::Commands => "command",
        }
    }
}

pub fn run(matches: &ArgMatches) -> Result<ExitStatus> {
    let cx = Context::load()?;
    let output: String = match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "names" => values::instance_names(&cx)?.into_iter().map(|(name, _)| name + "\n").collect(),
        "ids" => values::instance_ids(&cx)?.iter().map(|(id, project)| output_line(id, project)).collect(),
        _ => {
            let typed = matches.get_many::<OsString>("WORDS").into_iter().flatten();
            complete_line(&cx, typed.map(|word| word.to_str().unwrap_or("?")).collect())?
        }
    };
    ui::print(output)?;
    Ok(ExitStatus::Success)
}

/// The last of the `typed` words is the one to complete.
fn complete_line(cx: &Context, mut typed: Vec<&str>) -> Result<String> {
    let last = typed.pop().unwrap_or_default();
    let mut before: Vec<_> = typed.into_iter().flat_map(without_equals_sign).collect();
    let mut current = last;
    if let Some((flag, value)) = split_value(last) {
        before.push(flag);
        current = value;
    }
    let Completions { words, from_shell } = offer(cx, &before, current)?;
    let prefix = &last[..last.len() - current.len()];
    let mut output = format!("{}\n", from_shell.keyword());
    for (word, description) in words.iter().filter(|(word, _)| word.starts_with(current)) {
        output += &output_line(&format!("{prefix}{word}"), description);
    }
    Ok(output)
}

fn output_line(word: &str, description: &str) -> String {
    format!("{word}\t{}\n", ui::printable(description))
}

fn split_value(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|_| word.starts_with("--"))
}

fn without_equals_sign(word: &str) -> Vec<&str> {
    split_value(word).map_or(vec![word], |(flag, value)| vec![flag, value])
}

fn offer(cx: &Context, mut before: &[&str], current: &str) -> Result<Completions> {
    let mut chosen = Vec::new();
    while let Some(mode) = before.first().and_then(|flag| Mode::named(flag)).filter(|mode| mode.may_follow(&chosen)) {
        before = match (mode.kind, &before[1..]) {
            (ModeKind::Launch(None), rest) => rest,
            (ModeKind::Launch(Some("COMMAND")), [_, ..]) => return Ok(Completions::FILES),
            (ModeKind::Launch(Some(_)), [_, rest @ ..]) => rest,
            (_, rest) => return for_mode(cx, mode, rest, current),
        };
        chosen.push(mode.flag);
    }
    let mut offer = for_claude(cx, before, current)?;
    if before.is_empty() {
        let ours = Mode::documented().filter(|mode| mode.may_follow(&chosen));
        let ours = ours.filter(|mode| mode.flag.starts_with('-') == current.starts_with('-'));
        offer.words.retain(|(word, _)| Mode::named(word).is_none_or(|mode| !mode.may_follow(&chosen)));
        offer.words.splice(..0, ours.map(|mode| (mode.flag.into(), mode.summary.into())));
    }
    Ok(offer)
}

fn for_mode(cx: &Context, mode: &Mode, before: &[&str], current: &str) -> Result<Completions> {
    let definition = mode.definition();
    let options = || definition.get_arguments().filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg)));
    let with_value = |word: &str| options().find(|(flag, arg)| flag == word && arg.get_action().takes_values());
    if let Some((_, option)) = before.last().and_then(|last| with_value(last)) {
        return for_value(cx, option, current);
    }
    let is_positional =
        |at: &usize| !before[*at].starts_with('-') && (*at == 0 || with_value(before[at - 1]).is_none());
    let next = definition.get_positionals().nth((0..before.len()).filter(is_positional).count());
    if let Some(positional) = next.filter(|_| !current.starts_with('-')) {
        return for_value(cx, positional, current);
    }
    let help = |arg: &Arg| arg.get_help().map(ToString::to_string).unwrap_or_default();
    Ok(Completions::only(options().map(|(flag, arg)| (flag, help(arg))).collect()))
}

fn for_value(cx: &Context, arg: &Arg, current: &str) -> Result<Completions> {
    let words = match arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str()) {
        "ACCOUNT" => values::accounts(cx),
        "NAME" => values::instance_names(cx)?,
        // `--pane` takes an id of another kind, and says so by its hint.
        "ID" if arg.get_value_hint() == ValueHint::Unknown => values::conversations(cx, current)?,
        crate::commands::PATH_OR_INSTANCE => values::instance_ids(cx)?,
        _ => arg.get_possible_values().iter().map(|value| (value.get_name().into(), String::new())).collect(),
    };
    let from_shell = match arg.get_value_hint() {
        ValueHint::DirPath => ShellWords::Directories,
        ValueHint::AnyPath => ShellWords::Files,
        ValueHint::CommandName => ShellWords::Commands,
        _ => ShellWords::Nothing,
    };
    Ok(Completions { words, from_shell })
}

fn for_claude(cx: &Context, before: &[&str], current: &str) -> Result<Completions> {
    let is_flag = current.starts_with('-');
    if !is_flag && before.last().is_some_and(|last| RESUME_FLAGS.contains(last)) {
        return values::conversations(cx, current).map(Completions::only);
    }
    // Without Claude, our own words are still worth offering.
    let help_of = |subcommand: &[&str]| ask::help(cx.ws(), subcommand).unwrap_or_default();
    let mut help = help_of(&[]);
    let mut subcommand = Vec::new();
    let mut words = before.iter();
    while let Some(&word) = words.next() {
        if let Some(flag) = help.flag(word).filter(|flag| flag.needs_value()) {
            if words.next().is_none() {
                let choices: Words = flag.choices().map(|choice| (choice.into(), String::new())).collect();
                return Ok(if choices.is_empty() { Completions::FILES } else { Completions::only(choices) });
            }
        } else if help.has_subcommand(word) {
            subcommand.push(word);
            help = help_of(&subcommand);
        }
    }
    let spellings = |item: &HelpItem| Vec::from_iter(item.names.iter().map(|n| (n.clone(), item.summary().into())));
    let items = if is_flag { &help.flags } else { &help.subcommands };
    let words: Words = items.iter().flat_map(spellings).filter(|(word, _)| word.starts_with(current)).collect();
    Ok(if words.is_empty() && !is_flag { Completions::FILES } else { Completions::only(words) })
}
