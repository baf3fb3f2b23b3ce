//! `--doctor`: checks, each with its fix. It changes nothing, and prints no secret.

mod claude;
mod setup;
mod store;

use std::fmt::{Display, Write};
use std::path::Path;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::claude::state::StateFile;
use crate::context::Context;
use crate::target::{Choice, Target};
use crate::ui;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Ok,
    Advice,
    Fail,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    status: Outcome,
    detail: String,
    fix: Option<String>,
}

impl Check {
    fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, status: Outcome::Ok, detail: format!("{detail:#}"), fix: None }
    }

    fn advice(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Outcome::Advice, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    fn fail(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Outcome::Fail, ..Self::advice(check, detail, fix) }
    }
}

/// The findings, or `all_well` if there are none.
fn or_else(findings: impl IntoIterator<Item = Check>, all_well: Check) -> Vec<Check> {
    let findings: Vec<_> = findings.into_iter().collect();
    if findings.is_empty() { vec![all_well] } else { findings }
}

fn unparseable(check: &'static str, state_file: &Path) -> Option<Check> {
    let error = StateFile::read(state_file).and_then(|file| file.parse().map(drop)).err()?;
    Some(Check::fail(check, error, "mend it, or delete it and claudebox will rebuild its user-wide part"))
}

pub fn run(mut cx: Context, json: bool) -> Result<u8> {
    let loaded = cx.load_config();
    let target = Target::here(&cx, &Choice::Usual)?;
    let mut checks = vec![match &loaded {
        Ok(()) => Check::ok("config", cx.config.file.as_ref().map_or("none".into(), |file| cx.short(file))),
        Err(e) => {
            Check::fail("config", e, "mend the file; nothing launches until then, and the checks below ignore it")
        }
    }];
    checks.extend(claude::checks(&cx, &target, loaded.is_ok()));
    checks.extend(setup::checks(&cx, &target));
    checks.extend(store::checks(&cx, &target)?);

    if json { ui::print_json(&checks) } else { ui::print(text(&checks)?) }?;
    Ok(checks.iter().any(|check| check.status == Outcome::Fail).into())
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
