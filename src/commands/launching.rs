//! A launch, from the request to the `exec`.

use std::convert::Infallible;
use std::path::Path;

use anyhow::Result;

use super::context::{self, Context};
use super::events;
use crate::catalog::TranscriptCopy;
use crate::claude::args;
use crate::launch::{self, ExecChain, LaunchPlan, Program, Request};
use crate::ownership::route;
use crate::resolve::Choice;
use crate::resolve::account::AccountSource;
use crate::resolve::env::Env;
use crate::ui;

/// Returns only on failure.
pub fn run(cx: &Context, request: Request) -> Result<Infallible> {
    let mut chain = ExecChain::inherited(&cx.resolver.env);
    let is_prepared = chain.is_callback() && request.program == Program::Claude && request.choice == Choice::default();
    let program = chain.advance(&cx.resolver, request.program.clone())?;
    if is_prepared || chain.is_question {
        // The `claude` that a launch ran was a shim, which has called claudebox back with everything in place.
        return Err(chain.exec(Env::default(), &program, &request.args));
    }
    if request.resumed().is_some() {
        // The plan goes by where the conversation is.
        super::run::catch_up(cx);
    }
    start(cx, LaunchPlan::new(cx.ws(), request, &context::cwd()?)?, &chain, &program)
}

/// Resumes this very version of a conversation, in its own folder.
pub fn resume(choice: &Choice, version: &TranscriptCopy) -> Result<Infallible> {
    let cx = &Context::for_launch()?;
    let args = vec!["--resume".into(), version.transcript.id().unwrap_or_default().into()];
    let request = Request { choice: choice.clone(), program: Program::Claude, args };
    let mut chain = ExecChain::inherited(&cx.resolver.env);
    let program = chain.advance(&cx.resolver, Program::Claude)?;
    let route = route::to_conversation(cx.ws(), version, &context::cwd().unwrap_or(cx.store.home.clone()))?;
    start(cx, LaunchPlan::for_route(cx.ws(), request, route)?, &chain, &program)
}

fn start(cx: &Context, plan: LaunchPlan, chain: &ExecChain, program: &Path) -> Result<Infallible> {
    cx.warn_if_broken(&plan.target);
    let mut program = program.to_owned();
    if plan.is_elsewhere {
        tell_where(cx, &plan);
        program = std::path::absolute(program)?;
        fs_err::metadata(&plan.cwd).and_then(|_| std::env::set_current_dir(&plan.cwd))?;
    }
    if let Some(chosen) = &plan.target.account
        && chosen.source == AccountSource::Conversation
        && plan.refusal().is_none()
    {
        ui::note(format_args!(
            "going on under the account {}, which began this conversation; --account NAME chooses another",
            chosen.name()
        ));
    }
    let name = plan.target.key.name.clone();
    let mut happened = Vec::new();
    let ready = launch::apply(cx.ws(), plan, &mut happened);
    events::tell(cx, name.as_ref(), happened);
    let ready = ready?;
    Err(chain.exec(ready.env, &program, &ready.args))
}

fn tell_where(cx: &Context, plan: &LaunchPlan) {
    let what = if args::names_a_job(&plan.request.args) { "job" } else { "conversation" };
    let project = cx.short(&plan.target.project.root);
    let place = match &plan.preparation {
        Some(_) => format!("in {project}"),
        None => format!("only in {}", cx.short(plan.target.base().dir())),
    };
    if plan.refusal().is_some() {
        return ui::note(format_args!("that {what} is {place}"));
    }
    let named = plan.target.key.name.as_deref().map(|name| format!(", in the instance {name}")).unwrap_or_default();
    let going = match &plan.missing_folder {
        Some(gone) if gone.exists() => {
            format!("another project is at {} now, so Claude starts in the current folder", cx.short(gone))
        }
        Some(gone) => format!("{} is gone, so Claude starts in the current folder", cx.short(gone)),
        None => format!("launching in {}", cx.short(&plan.cwd)),
    };
    ui::note(format_args!("that {what} is {place}; {going}{named}"));
}
