//! `--complete`: what a shell offers at the Tab key. This file reads the line, and [`values`] fetches
//! names and ids.

mod values;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Arg, ArgMatches, ValueHint};

use super::context::Context;
use super::modes::{Kind, Mode};
use super::ui;
use crate::claude::args::RESUME_FLAGS;
use crate::claude::help::{Entry, Help};
use crate::launch::ask;

/// Words, each with a description.
type Words = Vec<(String, String)>;

struct Offer {
    words: Words,
    /// What the shell is to add itself: `nothing`, `file`, `directory` or `command`.
    more: &'static str,
}

impl Offer {
    const FILES: Self = Self { words: Vec::new(), more: "file" };

    fn only(words: Words) -> Self {
        Self { words, more: "nothing" }
    }
}

pub fn run(matches: &ArgMatches) -> Result<u8> {
    let cx = Context::load()?;
    let line = |word: &str, description: &str| format!("{word}\t{}\n", ui::printable(description));
    let lines: String = match matches.get_one::<String>("WHAT").map_or("", String::as_str) {
        "names" => values::instance_names(&cx)?.into_iter().map(|(name, _)| name + "\n").collect(),
        "ids" => values::instance_ids(&cx)?.iter().map(|(id, project)| line(id, project)).collect(),
        _ => {
            let typed = matches.get_many::<OsString>("WORDS").into_iter().flatten();
            let mut before: Vec<_> = typed.map(|word| word.to_str().unwrap_or("?")).collect();
            let last = before.pop().unwrap_or_default();
            let (flag, current) = split_value(last).map_or((None, last), |(flag, value)| (Some(flag), value));
            let mut before: Vec<_> = before.into_iter().flat_map(without_equals_sign).collect();
            before.extend(flag);
            let Offer { words, more } = offer(&cx, &before, current)?;
            let prefix = &last[..last.len() - current.len()];
            let words = words.iter().filter(|(word, _)| word.starts_with(current));
            format!("{more}\n{}", String::from_iter(words.map(|(word, about)| line(&format!("{prefix}{word}"), about))))
        }
    };
    ui::print(lines)?;
    Ok(0)
}

fn split_value(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|_| word.starts_with("--"))
}

fn without_equals_sign(word: &str) -> Vec<&str> {
    split_value(word).map_or(vec![word], |(flag, value)| vec![flag, value])
}

fn offer(cx: &Context, mut before: &[&str], current: &str) -> Result<Offer> {
    let mut chosen = Vec::new();
    while let Some(mode) = before.first().and_then(|flag| Mode::named(flag)).filter(|mode| mode.may_follow(&chosen)) {
        before = match (mode.kind, &before[1..]) {
            (Kind::Launch(None), rest) => rest,
            (Kind::Launch(Some("COMMAND")), [_, ..]) => return Ok(Offer::FILES),
            (Kind::Launch(Some(_)), [_, rest @ ..]) => rest,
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

fn for_mode(cx: &Context, mode: &Mode, before: &[&str], current: &str) -> Result<Offer> {
    let definition = mode.definition();
    let options = || definition.get_arguments().filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg)));
    let with_value = |word: &str| options().find(|(flag, arg)| flag == word && arg.get_action().takes_values());
    if let Some((_, option)) = before.last().and_then(|last| with_value(last)) {
        return for_value(cx, option);
    }
    let is_positional =
        |at: &usize| !before[*at].starts_with('-') && (*at == 0 || with_value(before[at - 1]).is_none());
    let next = definition.get_positionals().nth((0..before.len()).filter(is_positional).count());
    if let Some(positional) = next.filter(|_| !current.starts_with('-')) {
        return for_value(cx, positional);
    }
    let help = |arg: &Arg| arg.get_help().map(ToString::to_string).unwrap_or_default();
    Ok(Offer::only(options().map(|(flag, arg)| (flag, help(arg))).collect()))
}

fn for_value(cx: &Context, arg: &Arg) -> Result<Offer> {
    let words = match arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str()) {
        "ACCOUNT" => values::accounts(cx),
        "NAME" => values::instance_names(cx)?,
        "PATH_OR_ID" => values::instance_ids(cx)?,
        _ => arg.get_possible_values().iter().map(|value| (value.get_name().into(), String::new())).collect(),
    };
    let more = match arg.get_value_hint() {
        ValueHint::DirPath => "directory",
        ValueHint::AnyPath => "file",
        ValueHint::CommandName => "command",
        _ => "nothing",
    };
    Ok(Offer { words, more })
}

fn for_claude(cx: &Context, before: &[&str], current: &str) -> Result<Offer> {
    let is_flag = current.starts_with('-');
    if !is_flag && before.last().is_some_and(|last| RESUME_FLAGS.contains(last)) {
        return values::conversations(cx, current).map(Offer::only);
    }
    // Without Claude, our own words are still worth offering.
    let help_of = |subcommand: &[&str]| ask::help(cx.ws(), subcommand).unwrap_or_default();
    let (mut help, mut subcommand): (Help, _) = (help_of(&[]), Vec::new());
    let mut words = before.iter();
    while let Some(&word) = words.next() {
        if let Some(flag) = help.flag(word).filter(|flag| flag.needs_value()) {
            if words.next().is_none() {
                let choices: Words = flag.choices().map(|choice| (choice.into(), String::new())).collect();
                return Ok(if choices.is_empty() { Offer::FILES } else { Offer::only(choices) });
            }
        } else if help.has_subcommand(word) {
            subcommand.push(word);
            help = help_of(&subcommand);
        }
    }
    let spellings = |entry: &Entry| Vec::from_iter(entry.names.iter().map(|n| (n.clone(), entry.summary().into())));
    let entries = if is_flag { &help.flags } else { &help.subcommands };
    let words: Words = entries.iter().flat_map(spellings).filter(|(word, _)| word.starts_with(current)).collect();
    Ok(if words.is_empty() && !is_flag { Offer::FILES } else { Offer::only(words) })
}
