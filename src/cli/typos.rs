//! Catching what a person meant for us, before it reaches Claude as a prompt or an unknown flag.

use std::io::{self, IsTerminal};

use super::context::Context;
use super::modes::Mode;
use super::ui;
use crate::claude::args;
use crate::failure::Failure;
use crate::launch::{Program, Request, ask};
use crate::resolve::Choice;

/// Does nothing unless on a terminal, so that scripts see no change.
pub fn check(cx: &Context, request: &Request) -> Result<(), Failure> {
    let is_usual = request.program == Program::Claude && request.choice == Choice::default();
    let Some(word) = request.args.first().and_then(|first| first.to_str()).filter(|_| is_usual) else { return Ok(()) };
    let is_typed = || io::stdin().is_terminal() && io::stdout().is_terminal();
    // If Claude cannot be asked, the launch that follows says why.
    let claudes_help = || ask::help(cx.ws(), &[]).unwrap_or_default();

    let lone = Mode::documented().find(|mode| request.args.len() == 1 && mode.flag.strip_prefix("--") == Some(word));
    if let Some(mode) = lone.filter(|_| !args::SUBCOMMANDS_LIKE_OURS.contains(&word))
        && is_typed()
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
        && is_typed()
        && claudes_help().flag(word).is_none()
    {
        ui::note(format_args!("did you mean `claudebox {}`? Passing {word} on to Claude", mode.flag));
    }
    Ok(())
}
