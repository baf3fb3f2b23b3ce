//! Catching what a person meant for claudebox, before it reaches Claude as a prompt or an unknown flag.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};

use itertools::Itertools;

use super::modes::{Builtin, Mode, ModeKind};
use crate::claude::args;
use crate::claude::help::{Help, HelpItem};
use crate::commands::context::Context;
use crate::failure::Failure;
use crate::launch::{Program, Request, ask};
use crate::resolve::Wanted;
use crate::ui;

/// Does nothing unless on a terminal, so that scripts see no change.
pub fn check(cx: &Context, request: &Request) -> Result<(), Failure> {
    let is_typed = || io::stdin().is_terminal() && ui::is_stdout_a_terminal();
    if request.program != Program::Claude || request.args.is_empty() || !is_typed() {
        return Ok(());
    }
    // If Claude cannot be asked, the launch that follows says why.
    let claudes_help = || ask::help(cx.ws(), &[]).unwrap_or_default();
    if request.choice.instance == Wanted::Usual {
        check_first_word(request, claudes_help)?;
    }
    if let Some(flag) = misplaced_flag(&request.args, claudes_help) {
        ui::note(format_args!("passing {flag} on to Claude"));
        ui::hint(format_args!("if it is meant for claudebox, put `{flag}` before Claude's arguments"));
    }
    Ok(())
}

/// Refuses a mode's name without its dashes, and notes a flag that is one letter away from a mode's. Claude takes only
/// one argument as its prompt, so it would get nothing but that name.
fn check_first_word(request: &Request, claudes_help: impl Fn() -> Help) -> Result<(), Failure> {
    let Some((first, rest)) = request.args.split_first() else { return Ok(()) };
    let Some(word) = first.to_str() else { return Ok(()) };
    if let Some(mode) = Mode::documented().find(|mode| mode.flag.strip_prefix("--") == Some(word))
        && !args::SUBCOMMANDS_LIKE_OURS.contains(&word)
        && !claudes_help().has_subcommand(word)
    {
        let account = request.choice.account.iter().map(|name| format!(" --account {name}")).join("");
        let words = rest.iter().map(|word| format!(" {}", ui::quote(word))).join("");
        let failure = Failure::usage(format!("did you mean `claudebox{account} {}{words}`?", mode.flag));
        let prompt = request.args.join(OsStr::new(" "));
        return Err(failure.hint(format!("to send it as a prompt: claudebox{account} -- {}", ui::quote(prompt))));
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

/// The first of claudebox's flags that stands among Claude's arguments, and that Claude has no use for.
fn misplaced_flag(args: &[OsString], claudes_help: impl Fn() -> Help) -> Option<&'static str> {
    let words = args.iter().map(|arg| arg.to_str().unwrap_or_default()).take_while(|word| *word != "--");
    let candidates = words.tuple_windows().filter_map(|(before, word)| Some((before, mode_of(word)?))).collect_vec();
    // Asking Claude takes time, so only a line with such a flag pays for it.
    if candidates.is_empty() {
        return None;
    }
    let help = claudes_help();
    let has_subcommand = args[0].to_str().is_some_and(|first| help.has_subcommand(first));
    let is_for_claude = |(before, mode): &(&str, &Mode)| {
        let is_a_value = help.flag(before).is_some_and(HelpItem::needs_value);
        // A subcommand has flags of its own, which may be spelled like claudebox's commands.
        let may_be_subcommands = has_subcommand && !matches!(mode.kind, ModeKind::Launch(_));
        is_a_value || may_be_subcommands || help.flag(mode.flag).is_some()
    };
    candidates.iter().find(|candidate| !is_for_claude(candidate)).map(|(_, mode)| mode.flag)
}

/// The mode that `--flag` or `--flag=value` names. `--help` and `--version` are Claude's too.
fn mode_of(word: &str) -> Option<&'static Mode> {
    let flag = word.split('=').next().filter(|flag| flag.starts_with("--"))?;
    let is_shared = |mode: &Mode| matches!(mode.kind, ModeKind::Builtin(Builtin::Help | Builtin::Version));
    Mode::documented().find(|mode| mode.flag == flag && !is_shared(mode))
}
