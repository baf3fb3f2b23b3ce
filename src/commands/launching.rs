//! A launch, from the request to the `exec`.

use std::convert::Infallible;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::context::{self, Context};
use super::events;
use crate::catalog::TranscriptCopy;
use crate::claude::args::{self, Resumed};
use crate::launch::{self, ExecChain, FormerFolder, LaunchPlan, Program, Request};
use crate::model::Account;
use crate::ownership::route;
use crate::resolve::Choice;
use crate::resolve::account::{self, AccountSource};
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
    tell_where(cx, &plan);
    if plan.is_elsewhere {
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
    let account = account_to_name(cx, &plan);
    let opens_window = plan.request.flags_at().is_some() && args::is_interactive(plan.request.claude_args());
    let mut happened = Vec::new();
    let ready = launch::apply(cx.ws(), plan, &mut happened);
    events::tell(cx, name.as_ref(), happened);
    let mut ready = ready?;

    let notice = if opens_window && ui::is_stdout_a_terminal() { notice(cx, account) } else { String::new() };
    let mut happened = Vec::new();
    let finished = ready.finish(&cx.store, &notice, &mut happened);
    events::tell(cx, name.as_ref(), happened);
    finished?;
    Err(chain.exec(std::mem::take(&mut ready.command.env), &program, &ready.command.args))
}

/// A resumed conversation may show an earlier window's notice of another account, so there the default is named too.
fn account_to_name(cx: &Context, plan: &LaunchPlan) -> Option<String> {
    if let Some(account) = plan.target.named_account() {
        return Some(account.name.to_string());
    }
    plan.request.resumed()?;
    if account::has_only_default(&cx.resolver, &cx.store) { None } else { Some(Account::DEFAULT.into()) }
}

/// The account and the launch's messages, for Claude's window. Claude saves that text with the conversation and shows it
/// again on a resume, so it says when it was true.
fn notice(cx: &Context, account: Option<String>) -> String {
    let told = ui::told_so_far();
    let account = account.map(|name| format!("using the account {name}"));
    let lines = account.as_deref().into_iter().chain(told.lines().map(|line| line.trim_start_matches("claudebox: ")));
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() {
        return text;
    }
    let time = Timestamp::try_from(cx.store.now)
        .map(|now| TimeZone::system().to_datetime(now).strftime(", %-d %b %H:%M").to_string());
    format!("claudebox{}: {text}", time.unwrap_or_default())
}

fn tell_where(cx: &Context, plan: &LaunchPlan) {
    if !plan.is_elsewhere && plan.former_folder.is_none() {
        return;
    }
    let what = if args::names_a_job(&plan.request.args) { "job" } else { "conversation" };
    let subject = match (&plan.former_folder, &plan.missing_folder) {
        (Some(FormerFolder::KeptWorktree(dir)), _) => format!("this {what} ran in the worktree {}", cx.short(dir)),
        (Some(FormerFolder::GoneWorktree(dir)), _) => format!("this {what}'s worktree {} is gone", cx.short(dir)),
        (_, Some(dir)) if dir.exists() => format!("this {what} ran in {}, where another project is now", cx.short(dir)),
        (Some(FormerFolder::GoneSubfolder(dir)), _) | (_, Some(dir)) => {
            format!("this {what}'s folder {} is gone", cx.short(dir))
        }
        (None, None) => format!("this {what} belongs to {}", cx.short(&plan.target.project.root)),
    };
    if plan.refusal().is_some() {
        return ui::note(subject);
    }
    let is_named_already = match &plan.former_folder {
        Some(former) => matches!(former, FormerFolder::KeptWorktree(_)),
        None => plan.missing_folder.is_none() && plan.cwd == plan.target.project.root,
    };
    let place = if is_named_already { "there".into() } else { format!("in {}", cx.short(&plan.cwd)) };
    let config_dir = match (&plan.preparation, &plan.target.key.name) {
        (None, _) => format!(", as plain Claude on {}", cx.short(plan.target.base().dir())),
        (Some(_), Some(name)) => format!(", in the instance {name}"),
        (Some(_), None) => String::new(),
    };
    ui::note(format_args!("{subject}; starting {place}{config_dir}"));
    if let (None, Some(_), Some(Resumed::Id(id))) = (&plan.preparation, &plan.missing_folder, plan.request.resumed()) {
        ui::hint(format_args!("to give it this project's memory, close it and run: claudebox --move {id}"));
    }
}
