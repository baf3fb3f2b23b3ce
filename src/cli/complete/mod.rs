//! `--complete`: what a shell offers at the Tab key. This file reads the line, and [`values`] fetches
//! names and ids.

mod values;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Arg, ArgMatches, ValueHint};
use itertools::Itertools;

use self::values::Words;
use super::modes::{Mode, ModeKind};
use crate::claude::args::RESUME_FLAGS;
use crate::claude::help::HelpItem;
use crate::commands::context::Context;
use crate::commands::run::PATH_OR_INSTANCE;
use crate::failure::ExitStatus;
use crate::launch::ask;
use crate::ui;

struct Completions {
    words: Words,
    from_shell: ShellWords,
}

impl Completions {
    const FILES: Self = Self { words: Vec::new(), from_shell: ShellWords::File };

    fn only(words: Words) -> Self {
        Self { words, from_shell: ShellWords::Nothing }
    }
}

/// What the shell is to offer by itself, besides our words.
/// Its name is the first line of the output, which the scripts in `completions/` read.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum ShellWords {
    Nothing,
    File,
    Directory,
    Command,
}

pub fn run(matches: &ArgMatches) -> Result<ExitStatus> {
    let typed = matches.get_many::<OsString>("WORDS").into_iter().flatten();
    let typed = typed.map(|word| word.to_str().unwrap_or("?")).collect();
    ui::print(complete_line(&Context::load()?, typed)?)?;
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
    let mut output = format!("{from_shell}\n");
    for (word, description) in words.iter().filter(|(word, _)| word.starts_with(current)) {
        output += &format!("{prefix}{word}\t{}\n", ui::printable(description));
    }
    Ok(output)
}

/// The two halves of `--flag=value`.
fn split_value(word: &str) -> Option<(&str, &str)> {
    if word.starts_with("--") { word.split_once('=') } else { None }
}

fn without_equals_sign(word: &str) -> Vec<&str> {
    split_value(word).map_or(vec![word], |(flag, value)| vec![flag, value])
}

/// Passes over the launch modes in `before`, to the mode or to Claude's arguments that `current` belongs to.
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
    if let Some(positional) = next
        && !current.starts_with('-')
    {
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
        PATH_OR_INSTANCE => values::instance_ids(cx)?,
        _ => arg.get_possible_values().iter().map(|value| (value.get_name().into(), String::new())).collect(),
    };
    let from_shell = match arg.get_value_hint() {
        ValueHint::DirPath => ShellWords::Directory,
        ValueHint::AnyPath => ShellWords::File,
        ValueHint::CommandName => ShellWords::Command,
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
    let spellings = |item: &HelpItem| item.names.iter().map(|name| (name.clone(), item.summary().into())).collect_vec();
    let items = if is_flag { &help.flags } else { &help.subcommands };
    let words: Words = items.iter().flat_map(spellings).filter(|(word, _)| word.starts_with(current)).collect();
    Ok(if words.is_empty() && !is_flag { Completions::FILES } else { Completions::only(words) })
}
