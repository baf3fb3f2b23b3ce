//! `--doctor`: checks, each with its fix. It changes nothing, and prints no secret.

mod check;
mod claude;
mod rules;
mod setup;
mod store;

use std::fmt::Write;

use anyhow::Result;
use check::{Check, Outcome};
use clap::Args;
use console::style;

use super::run::{Json, Run};
use crate::cli::context::Context;
use crate::cli::ui;
use crate::resolve::Choice;
use crate::resolve::account::ChosenAccount;

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    json: Json,
}

impl Run for Doctor {
    fn run(self, choice: &Choice) -> Result<u8> {
        let mut cx = Context::without_config()?;
        let loaded = cx.load_config();
        let mut target = cx.target(choice)?;
        let account = ChosenAccount::new(&cx.resolver, &cx.store, &target.project, choice.account.as_ref(), false);
        let mut checks = vec![match &loaded {
            Ok(()) => {
                Check::ok("config", cx.resolver.config.file.as_ref().map_or("none".into(), |file| cx.short(file)))
            }
            Err(e) => {
                Check::fail("config", e, "mend the file; nothing launches until then, and the checks below ignore it")
            }
        }];
        target.account = account.as_ref().ok().cloned();
        checks.extend(claude::checks(&cx, &target, loaded.is_ok() && account.is_ok()));
        checks.extend(rules::checks(&cx, &target, account));
        checks.extend(setup::checks(&cx, &target));
        checks.extend(store::checks(&cx, &target)?);

        if self.json.on { ui::print_json(&checks) } else { ui::print(text(&checks)?) }?;
        Ok(checks.iter().any(|check| check.status == Outcome::Fail).into())
    }
}

fn text(checks: &[Check]) -> Result<String> {
    let mut text = String::new();
    for Check { check, status, detail, fix } in checks {
        let status = match status {
            Outcome::Ok => style("ok").green(),
            Outcome::Advice => style("advice").yellow(),
            Outcome::Fail => style("FAIL").red(),
        };
        writeln!(text, "{status:8}{check:13}{}", ui::printable(detail))?;
        if let Some(fix) = fix {
            writeln!(text, "{:21}fix: {}", "", ui::printable(fix))?;
        }
    }
    Ok(text)
}
