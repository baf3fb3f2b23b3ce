//! Catching what a person meant for us, before it reaches Claude as a prompt or an unknown flag.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};

use super::modes::{Builtin, Mode, ModeKind};
use crate::claude::args;
use crate::claude::help::{Help, HelpItem};
use crate::commands::context::Context;
use crate::failure::Failure;
use crate::launch::{Program, Request, ask};
use crate::resolve::{Choice, Wanted};
use crate::ui;

/// Does nothing unless on a terminal, so that scripts see no change.
pub fn check(cx: &Context, request: &Request) -> Result<(), Failure> {
    let is_typed = || io::stdin().is_terminal() && io::stdout().is_terminal();
    if request.program != Program::Claude || request.args.is_empty() || !is_typed() {
        return Ok(());
    }
    // If Claude cannot be asked, the launch that follows says why.
    let claudes_help = || ask::help(cx.ws(), &[]).unwrap_or_default();
    if request.choice == Choice::default() {
        check_first_word(&request.args, claudes_help)?;
    }
    // Claude is asked only once there is a flag that may be ours.
    if request.args.iter().skip(1).any(|arg| flag_of_ours(arg).is_some())
        && let Some((flag, line)) = in_right_order(request, &claudes_help())
    {
        ui::note(format_args!("{flag} is claudebox's only in front of Claude's arguments. Passing it on to Claude"));
        ui::hint(format_args!("did you mean: claudebox {}", Vec::from_iter(line.iter().map(ui::quote)).join(" ")));
    }
    Ok(())
}

fn check_first_word(args: &[OsString], claudes_help: impl Fn() -> Help) -> Result<(), Failure> {
    let Some(word) = args.first().and_then(|first| first.to_str()) else { return Ok(()) };
    let lone = Mode::documented().find(|mode| args.len() == 1 && mode.flag.strip_prefix("--") == Some(word));
    if let Some(mode) = lone.filter(|_| !args::SUBCOMMANDS_LIKE_OURS.contains(&word))
        && !claudes_help().has_subcommand(word)
    {
        let failure = Failure::usage(format!("did you mean `claudebox {}`?", mode.flag));
        return Err(failure.hint(format!("to send \"{word}\" as a prompt: claudebox -- {word}")));
    }
    // Claude has flags that its help leaves out, so a near miss is only noted. `--gc` is left out, since
    // too many words are one letter away from it.
    let is_near = |mode: &&Mode| mode.flag.len() > "--gc".len() && strsim::osa_distance(mode.flag, word) == 1;
    if word.starts_with('-')
        && word.len() < 20
        && let Some(mode) = Mode::documented().find(is_near)
        && claudes_help().flag(word).is_none()
    {
        ui::note(format_args!("did you mean `claudebox {}`? Passing {word} on to Claude", mode.flag));
    }
    Ok(())
}

/// The mode that `--flag` or `--flag=value` names, unless Claude knows that flag too.
fn flag_of_ours(arg: &OsStr) -> Option<&'static Mode> {
    let flag = arg.to_str()?.split('=').next().filter(|flag| flag.starts_with("--"))?;
    let mode = Mode::documented().find(|mode| mode.flag == flag)?;
    (!matches!(mode.kind, ModeKind::Builtin(Builtin::Help | Builtin::Version))).then_some(mode)
}

/// The first flag of ours that stands among Claude's arguments, and the arguments that would work.
fn in_right_order(request: &Request, claudes: &Help) -> Option<(&'static str, Vec<OsString>)> {
    let (mut flags, mut ours) = as_typed(&request.choice);
    let mut misplaced = None;
    let mut theirs = Vec::new();
    let mut rest = request.args.iter().cloned();
    // A subcommand has flags of its own, which may be spelled like our commands.
    let has_subcommand = request.args.first()?.to_str().is_some_and(|first| claudes.has_subcommand(first));
    while let Some(arg) = rest.next() {
        let mode = flag_of_ours(&arg).filter(|mode| mode.may_follow(&flags) && claudes.flag(mode.flag).is_none());
        match mode.map(|mode| (mode.flag, mode.kind)) {
            Some((flag, ModeKind::Launch(value))) if flag != "--exec" => {
                let has_separate_value = value.is_some() && arg == flag;
                misplaced = misplaced.or(Some(flag));
                flags.push(flag);
                ours.push(arg);
                if has_separate_value {
                    ours.extend(rest.next());
                }
            }
            // Any other mode takes the rest of the line, and none of Claude's flags.
            Some((flag, _)) if !has_subcommand => {
                return Some((flag, ours.into_iter().chain([arg]).chain(rest).collect()));
            }
            _ if arg == "--" => theirs.extend([arg].into_iter().chain(rest.by_ref())),
            _ => {
                let takes_next = arg.to_str().and_then(|flag| claudes.flag(flag)).is_some_and(HelpItem::needs_value);
                theirs.push(arg);
                if takes_next {
                    theirs.extend(rest.next());
                }
            }
        }
    }
    Some((misplaced?, [ours, theirs].concat()))
}

/// The flags that make this choice, and the same with their values.
fn as_typed(choice: &Choice) -> (Vec<&'static str>, Vec<OsString>) {
    let account = choice.account.as_ref().map(|name| ("--account", Some(name)));
    let instance = match &choice.instance {
        Wanted::Named(name) => Some(("--instance", Some(name))),
        Wanted::Temp => Some(("--temp", None)),
        Wanted::Plain => Some(("--plain", None)),
        Wanted::Usual | Wanted::Installation => None,
    };
    let mut flags = Vec::new();
    let mut words = Vec::new();
    for (flag, value) in account.into_iter().chain(instance) {
        flags.push(flag);
        words.push(flag.into());
        words.extend(value.map(|name| name.to_string().into()));
    }
    (flags, words)
}
