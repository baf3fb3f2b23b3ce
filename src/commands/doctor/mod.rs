//! `--doctor`: checks, each with its fix. It changes nothing, and prints no secret.

mod check;
mod claude;
mod links;
mod rules;
mod setup;
mod store;

use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use console::style;

use self::check::{Check, Severity};
use super::context::{self, Context};
use super::run::{JsonFlag, Run};
use crate::claude::HOW_TO_INSTALL;
use crate::failure::{ExitStatus, Failure};
use crate::launch::probe::Probe;
use crate::launch::{ExecChain, LaunchPlan, Program, Request};
use crate::resolve::Choice;
use crate::resolve::account::ChosenAccount;
use crate::ui;

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    json: JsonFlag,
}

impl Run for Doctor {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let checks = run_checks(choice)?;
        if self.json.on {
            ui::print_json(&checks)?;
        } else {
            ui::print(text(&checks)?)?;
        }
        Ok(ExitStatus::failure_if(checks.iter().any(|check| check.status == Severity::Fail)))
    }
}

fn run_checks(choice: &Choice) -> Result<Vec<Check>> {
    let mut cx = Context::without_config()?;
    let loaded = cx.load_config();
    let mut target = cx.target(choice)?;
    let account = ChosenAccount::new(&cx.resolver, &cx.store, &target.project, choice.account.as_ref(), false);
    target.account = account.as_ref().ok().cloned();
    let mut checks = vec![config(&cx, &loaded)];

    let found = ExecChain::inherited(&cx.resolver.env).find(&cx.resolver);
    let mut probe = None;
    match &found {
        Ok((program, source)) => {
            let candidate = Probe { program, user: &cx.resolver.env, target: &target };
            match claude::version(&cx, &candidate, source) {
                Ok(passed) => {
                    checks.extend(passed);
                    probe = Some(candidate);
                }
                Err(failed) => checks.push(failed),
            }
        }
        Err(e) => checks.push(Check::fail("claude", e, HOW_TO_INSTALL)),
    }
    // Without the config, there is no telling which account to ask about.
    if loaded.is_ok() && account.is_ok() {
        checks.extend(probe.as_ref().map(claude::login));
    }
    checks.push(rules::account(&cx, account));
    checks.extend(rules::checks(&cx, &target, probe.as_ref()));
    let request = Request { choice: choice.clone(), program: Program::Claude, args: Vec::new() };
    match LaunchPlan::new(cx.ws(), request, &context::cwd()?) {
        Ok(plan) => checks.extend(plan.command.requirements.iter().map(|it| rules::of_requirement(&cx, it))),
        Err(e) if checks.iter().any(|check| check.detail == format!("{e:#}")) => {}
        Err(e) => {
            let fix = "until that is put right, start Claude without claudebox's separate history: claudebox --plain";
            checks.push(Check::fail("launch", e, fix));
        }
    }
    checks.extend(setup::checks(&cx, &target));
    checks.push(claude::shim(&cx, &target));
    checks.extend(store::checks(&cx, &target)?);
    Ok(checks)
}

fn config(cx: &Context, loaded: &Result<(), Failure>) -> Check {
    let fix = "correct that file; until then claudebox does not start Claude, and the checks below ignore it";
    match (loaded, &cx.resolver.config.file) {
        (Ok(()), Some(file)) => Check::ok("config", cx.short(file)),
        (Ok(()), None) => Check::ok("config", "none, and none is needed"),
        (Err(e), _) => Check::fail("config", e, fix),
    }
}

fn text(checks: &[Check]) -> Result<String> {
    let mut text = String::new();
    for Check { check, status, detail, fix } in checks {
        let status = match status {
            Severity::Ok => style("ok").green(),
            Severity::Advice => style("advice").yellow(),
            Severity::Fail => style("FAIL").red(),
        };
        writeln!(text, "{status:8}{check:13}{}", ui::printable(detail))?;
        if let Some(fix) = fix {
            writeln!(text, "{:21}fix: {}", "", ui::printable(fix))?;
        }
    }
    Ok(text)
}
